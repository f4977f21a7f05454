//! Privileges, volumes, processes and performance counters.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, HandleOrNull, OwnedHandle};
use std::path::Path;
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::{FILETIME, GetLastError};
use windows_sys::Win32::Security::*;
use windows_sys::Win32::Storage::FileSystem::{GetDiskFreeSpaceExW, QueryDosDeviceW};
use windows_sys::Win32::System::Performance::*;
use windows_sys::Win32::System::ProcessStatus::*;
use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX};
use windows_sys::Win32::System::Threading::*;

use super::ffi::{Aligned, check, narrow, wide};
use crate::etw::Reading;

const MOST_PROCESSES: usize = 1 << 16;

pub fn enable_privilege(name: &str) -> io::Result<()> {
    let mut token = null_mut();
    let mut privileges = TOKEN_PRIVILEGES { PrivilegeCount: 1, ..Default::default() };
    privileges.Privileges[0].Attributes = SE_PRIVILEGE_ENABLED;
    // SAFETY: every pointer is to a local of the right type, and the token is ours once it is open.
    unsafe {
        if LookupPrivilegeValueW(null(), wide(name).as_ptr(), &mut privileges.Privileges[0].Luid) == 0
            || OpenProcessToken(GetCurrentProcess(), TOKEN_ADJUST_PRIVILEGES, &mut token) == 0
        {
            return Err(io::Error::last_os_error());
        }
        let token = OwnedHandle::from_raw_handle(token);
        // It succeeds even if the privilege is not held, and only the last error tells.
        AdjustTokenPrivileges(token.as_raw_handle(), 0, &privileges, 0, null_mut(), null_mut());
        check(GetLastError())
    }
}

pub fn volumes() -> Vec<(String, String)> {
    let drive = |letter| {
        let mut device = [0; 1024];
        // SAFETY: the name ends with a NUL, and the length is the buffer's.
        let length =
            unsafe { QueryDosDeviceW(wide(&format!("{letter}:")).as_ptr(), device.as_mut_ptr(), 1024) };
        (length > 0).then(|| (format!("{}\\", narrow(&device)), format!("{letter}:\\")))
    };
    let root = std::env::var("SystemRoot").ok().map(|root| (r"\SystemRoot\".into(), format!("{root}\\")));
    let fixed = [
        (r"\Device\Mup\", r"\\"),
        (r"\Device\LanmanRedirector\", r"\\"),
        (r"\Device\vmsmb\", r"\\?\VMSMB\"),
        (r"\DriverStore\Nodes\", r"\\?\GLOBALROOT\DriverStore\Nodes\"),
        (r"\GLOBAL??\", r"\\?\"),
        (r"\??\", ""),
    ];
    let fixed = fixed.map(|(nt, dos)| (nt.into(), dos.into()));
    ('A'..='Z').filter_map(drive).chain(root).chain(fixed).collect()
}

pub fn free_bytes(folder: &Path) -> Option<u64> {
    let folder = wide(&folder.to_string_lossy());
    let mut free = 0;
    // SAFETY: the name ends with a NUL, and the other two results may be left out.
    (unsafe { GetDiskFreeSpaceExW(folder.as_ptr(), &mut free, null_mut(), null_mut()) } != 0).then_some(free)
}

pub fn memory_bytes() -> Option<u64> {
    let mut status = MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..Default::default() };
    // SAFETY: it gives its own size.
    (unsafe { GlobalMemoryStatusEx(&mut status) } != 0).then_some(status.ullTotalPhys)
}

/// An open handle keeps a process's pid from reuse, and its times readable after its end.
#[derive(Default)]
pub struct Processes(HashMap<u32, (OwnedHandle, String)>);

fn open_process(pid: u32) -> Option<(OwnedHandle, String)> {
    let rights = PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_SYNCHRONIZE;
    // SAFETY: the call gives a handle of our own, or null.
    let process =
        OwnedHandle::try_from(unsafe { HandleOrNull::from_raw_handle(OpenProcess(rights, 0, pid)) }).ok()?;
    let mut path = [0; 1024];
    let mut length = 1024;
    // SAFETY: the length is the buffer's.
    unsafe { QueryFullProcessImageNameW(process.as_raw_handle(), 0, path.as_mut_ptr(), &mut length) };
    Some((process, Path::new(&narrow(&path)).file_stem().unwrap_or_default().to_string_lossy().into()))
}

fn read_process(pid: u32, (process, name): &(OwnedHandle, String)) -> Reading {
    let process = process.as_raw_handle();
    let mut memory = PROCESS_MEMORY_COUNTERS_EX2::default();
    let [mut start, mut end, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: the handle is open, and each size is within `memory`, which begins as the shorter structure does.
    let (has_ended, is_whole) = unsafe {
        let mut read_memory =
            |size: usize| K32GetProcessMemoryInfo(process, (&raw mut memory).cast(), size as u32) != 0;
        let is_whole = read_memory(size_of::<PROCESS_MEMORY_COUNTERS_EX2>());
        _ = is_whole || read_memory(size_of::<PROCESS_MEMORY_COUNTERS>());
        let has_ended = WaitForSingleObject(process, 0) == 0;
        GetProcessTimes(process, &mut start, &mut end, &mut kernel, &mut user);
        (has_ended, is_whole)
    };
    let in_ticks = |time: FILETIME| u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime);
    let in_ns = |time: FILETIME| 100 * in_ticks(time) as i64;
    Reading {
        pid,
        name: name.clone(),
        created: in_ticks(start),
        cpu_ns: in_ns(kernel) + in_ns(user),
        working_set_bytes: memory.WorkingSetSize as u64,
        private_bytes: Some(memory.PrivateWorkingSetSize as u64).filter(|&bytes| is_whole && bytes > 0),
        has_ended,
    }
}

impl Processes {
    pub fn read(&mut self) -> Vec<Reading> {
        let mut pids = vec![0; MOST_PROCESSES];
        let mut used = 0;
        // SAFETY: the size is the buffer's, in bytes.
        unsafe { K32EnumProcesses(pids.as_mut_ptr(), 4 * MOST_PROCESSES as u32, &mut used) };
        for &pid in &pids[..used as usize / 4] {
            if !self.0.contains_key(&pid) {
                self.0.extend(open_process(pid).map(|process| (pid, process)));
            }
        }
        let readings: Vec<_> = self.0.iter().map(|(&pid, process)| read_process(pid, process)).collect();
        readings
            .iter()
            .filter(|reading| reading.has_ended)
            .for_each(|reading| _ = self.0.remove(&reading.pid));
        readings
    }
}

/// A query and its counters, which last as long as the process. The handles are kept as numbers, to be `Send`.
#[derive(Default)]
pub struct Counters {
    query: usize,
    counters: HashMap<&'static str, usize>,
}

fn sum_of_instances(counter: PDH_HCOUNTER) -> Option<f64> {
    let mut size = 0;
    let mut count = 0;
    // SAFETY: the first call only gives the size, and the second fills a buffer of that size with `count` items.
    unsafe {
        PdhGetFormattedCounterArrayW(counter, PDH_FMT_DOUBLE, &mut size, &mut count, null_mut());
        let mut buffer = Aligned::zeroed(Some(size as usize).filter(|&size| size > 0)?);
        check(PdhGetFormattedCounterArrayW(counter, PDH_FMT_DOUBLE, &mut size, &mut count, buffer.pointer()))
            .ok()?;
        let items =
            std::slice::from_raw_parts(buffer.pointer::<PDH_FMT_COUNTERVALUE_ITEM_W>(), count as usize);
        let valid = items.iter().filter(|item| item.FmtValue.CStatus <= PDH_CSTATUS_NEW_DATA);
        valid.map(|item| item.FmtValue.Anonymous.doubleValue).reduce(|sum, value| sum + value)
    }
}

impl Counters {
    pub fn read(&mut self, paths: &[&'static str]) -> Vec<Option<f64>> {
        let mut query = self.query as PDH_HQUERY;
        // SAFETY: the result goes to a local.
        if paths.is_empty() || query.is_null() && unsafe { PdhOpenQueryW(null(), 0, &mut query) } != 0 {
            return Vec::new();
        }
        self.query = query as usize;
        for path in paths {
            self.counters.entry(path).or_insert_with(|| {
                let mut counter = null_mut();
                // SAFETY: the query is open, and the path ends with a NUL.
                unsafe { PdhAddEnglishCounterW(query, wide(path).as_ptr(), 0, &mut counter) };
                counter as usize
            });
        }
        // SAFETY: the query is open.
        unsafe { PdhCollectQueryData(query) };
        let handles = paths.iter().map(|path| self.counters[path] as PDH_HCOUNTER);
        handles
            .map(|counter| Some(counter).filter(|counter| !counter.is_null()).and_then(sum_of_instances))
            .collect()
    }
}

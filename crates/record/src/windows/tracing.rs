//! The calls of evntrace.h.
#![allow(unsafe_code)]

use std::io;
use std::mem::offset_of;
use std::path::Path;
use std::sync::mpsc::SyncSender;

use tracewell_etl::Census;
use windows_sys::Win32::System::Diagnostics::Etw::*;

use super::ffi::{Aligned, check, native, ours, wide};
use crate::etw::Event;
use crate::etw::structures::{Enable, at, class, control, filter, mode, property};

const MOST_SESSIONS: usize = 256;

// What `structures` writes is what the system's headers declare.
const _: () = {
    type Properties = EVENT_TRACE_PROPERTIES;
    assert!(size_of::<Properties>() == at::END && offset_of!(Properties, Wnode.Guid) == at::GUID);
    assert!(
        offset_of!(Properties, Wnode.Flags) == at::BUFFER_SIZE - 4
            && offset_of!(Properties, BufferSize) == at::BUFFER_SIZE
    );
    assert!(
        offset_of!(Properties, LogFileMode) == at::MODE
            && offset_of!(Properties, EnableFlags) == at::MODE + 8
    );
    assert!(
        offset_of!(Properties, EventsLost) == at::EVENTS_LOST
            && offset_of!(Properties, LogBuffersLost) == at::EVENTS_LOST + 8
    );
    assert!(offset_of!(Properties, LogFileNameOffset) == at::FILE_NAME_OFFSET);
    assert!(size_of::<CLASSIC_EVENT_ID>() == 24 && size_of::<TRACE_PROFILE_INTERVAL>() == 8);
    assert!(offset_of!(PROFILE_SOURCE_INFO, Description) == 24);
    assert!(
        offset_of!(EVENT_FILTER_EVENT_ID, Events) == 4 && offset_of!(EVENT_FILTER_EVENT_NAME, Names) == 20
    );
    assert!(
        mode::SEQUENTIAL == EVENT_TRACE_FILE_MODE_SEQUENTIAL
            && mode::CIRCULAR == EVENT_TRACE_FILE_MODE_CIRCULAR
    );
    assert!(mode::REAL_TIME == EVENT_TRACE_REAL_TIME_MODE && mode::IN_MEMORY == EVENT_TRACE_BUFFERING_MODE);
    assert!(
        mode::SYSTEM_LOGGER == EVENT_TRACE_SYSTEM_LOGGER_MODE && control::QUERY == EVENT_TRACE_CONTROL_QUERY
    );
    assert!(control::STOP == EVENT_TRACE_CONTROL_STOP && control::FLUSH == EVENT_TRACE_CONTROL_FLUSH);
    assert!(
        control::ENABLE == EVENT_CONTROL_CODE_ENABLE_PROVIDER
            && control::CAPTURE_STATE == EVENT_CONTROL_CODE_CAPTURE_STATE
    );
    assert!(class::STACKS == TraceStackTracingInfo && class::GROUP_MASKS == TraceSystemTraceEnableFlagsInfo);
    assert!(
        class::INTERVAL == TraceSampledProfileIntervalInfo
            && class::SAMPLED_COUNTERS == TraceProfileSourceConfigInfo
    );
    assert!(
        class::COUNTER_LIST == TraceProfileSourceListInfo
            && property::STACK == EVENT_ENABLE_PROPERTY_STACK_TRACE
    );
    assert!(
        property::USER_SID == EVENT_ENABLE_PROPERTY_SID
            && property::TERMINAL_SESSION == EVENT_ENABLE_PROPERTY_TS_ID
    );
    assert!(filter::PIDS == EVENT_FILTER_TYPE_PID && filter::PROGRAMS == EVENT_FILTER_TYPE_EXECUTABLE_NAME);
    assert!(
        filter::EVENT_IDS == EVENT_FILTER_TYPE_EVENT_ID && filter::STACK_IDS == EVENT_FILTER_TYPE_STACKWALK
    );
    assert!(filter::EVENT_NAMES == EVENT_FILTER_TYPE_EVENT_NAME);
    assert!(offset_of!(Properties, Wnode.Anonymous1) == at::HANDLE);
    assert!(
        mode::INDEPENDENT == EVENT_TRACE_INDEPENDENT_SESSION_MODE
            && mode::COMPRESSED == EVENT_TRACE_COMPRESSED_MODE
    );
    assert!(
        control::UPDATE == EVENT_TRACE_CONTROL_UPDATE
            && control::DISABLE == EVENT_CONTROL_CODE_DISABLE_PROVIDER
    );
    assert!(
        class::EVENTS_WITH_COUNTERS == TracePmcEventListInfo
            && class::COUNTERS_ON_EVENTS == TracePmcCounterListInfo
    );
    assert!(class::STACK_CACHE == TraceStackCachingInfo);
    assert!(
        size_of::<TRACE_STACK_CACHING_INFO>() == 12 && offset_of!(TRACE_STACK_CACHING_INFO, CacheSize) == 4
    );
};

fn handle(value: u64) -> CONTROLTRACE_HANDLE {
    CONTROLTRACE_HANDLE { Value: value }
}

pub fn start(name: &str, properties: &[u8]) -> io::Result<u64> {
    let mut session = handle(0);
    let mut properties = Aligned::of(properties);
    // SAFETY: the name ends with a NUL, and the properties give their own size.
    check(unsafe { StartTraceW(&mut session, wide(name).as_ptr(), properties.pointer()) })?;
    Ok(session.Value)
}

pub fn control(name: &str, properties: &mut [u8], control: u32) -> io::Result<()> {
    let mut copy = Aligned::of(properties);
    // SAFETY: as for `start`.
    check(unsafe { ControlTraceW(handle(0), wide(name).as_ptr(), copy.pointer(), control) })?;
    properties.copy_from_slice(&copy.bytes());
    Ok(())
}

pub fn set_information(session: u64, class: i32, data: &[u8]) -> io::Result<()> {
    let mut copy = Aligned::of(data);
    // SAFETY: the length is the buffer's.
    check(unsafe { TraceSetInformation(handle(session), class, copy.pointer(), data.len() as u32) })
}

pub fn query_information(class: i32, data: &mut [u8]) -> io::Result<()> {
    if is_wine() {
        return Err(io::ErrorKind::Unsupported.into());
    }
    let mut copy = Aligned::of(data);
    let mut used = 0;
    // SAFETY: the length is the buffer's.
    check(unsafe { TraceQueryInformation(handle(0), class, copy.pointer(), data.len() as u32, &mut used) })?;
    data.copy_from_slice(&copy.bytes());
    Ok(())
}

pub fn enable_provider(session: u64, control: u32, request: &Enable) -> io::Result<()> {
    let mut data: Vec<_> = request.filters.iter().map(|(kind, bytes)| (*kind, Aligned::of(bytes))).collect();
    let describe = |(kind, data): &mut (u32, Aligned)| EVENT_FILTER_DESCRIPTOR {
        Ptr: data.pointer::<u8>() as u64,
        Size: data.1 as u32,
        Type: *kind,
    };
    let mut filters: Vec<_> = data.iter_mut().map(describe).collect();
    let parameters = ENABLE_TRACE_PARAMETERS {
        Version: ENABLE_TRACE_PARAMETERS_VERSION_2,
        EnableProperty: request.properties,
        EnableFilterDesc: if filters.is_empty() { std::ptr::null_mut() } else { filters.as_mut_ptr() },
        FilterDescCount: filters.len() as u32,
        ..Default::default()
    };
    let provider = native(request.provider);
    let &Enable { level, keywords, timeout_ms, .. } = request;
    // SAFETY: the filters and their data outlive the call.
    check(unsafe {
        EnableTraceEx2(handle(session), &provider, control, level, keywords, 0, timeout_ms, &parameters)
    })
}

pub fn sessions(blank: &[u8]) -> Vec<Vec<u8>> {
    let mut all: Vec<_> = (0..MOST_SESSIONS).map(|_| Aligned::of(blank)).collect();
    let mut pointers = Vec::from_iter(all.iter_mut().map(Aligned::pointer));
    let mut count = 0;
    // Before Windows 10 1709, more than 64 are refused.
    let is_listed = [MOST_SESSIONS as u32, 64].into_iter().any(|room| {
        // SAFETY: there are that many properties, and each gives its own size.
        unsafe { QueryAllTracesW(pointers.as_mut_ptr(), room, &mut count) == 0 }
    });
    all.iter().take(if is_listed { count as usize } else { 0 }).map(Aligned::bytes).collect()
}

/// # Safety
/// `start` must point to `len` items, unless that is 0.
unsafe fn items<'a, T>(start: *const T, len: u16) -> &'a [T] {
    // SAFETY: the caller's promise.
    if len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, len.into()) } }
}

unsafe extern "system" fn receive(record: *mut EVENT_RECORD) {
    // SAFETY: for the time of this call Windows gives a whole record, whose context `listen` set and keeps.
    let (record, events) = unsafe { (&*record, &*(*record).UserContext.cast::<SyncSender<Event>>()) };
    // SAFETY: a record gives the lengths of its parts.
    let (extended, payload) = unsafe {
        (
            items(record.ExtendedData, record.ExtendedDataCount),
            items(record.UserData.cast::<u8>(), record.UserDataLength),
        )
    };
    let copy = |item: &EVENT_HEADER_EXTENDED_DATA_ITEM| {
        // SAFETY: so does each item.
        (item.ExtType, unsafe { items(item.DataPtr as *const u8, item.DataSize) }.to_vec())
    };
    let header = &record.EventHeader;
    _ = events.try_send(Event {
        unix_ns: tracewell_etl::filetime_to_unix_ns(header.TimeStamp).unwrap_or(0),
        provider: ours(header.ProviderId),
        id: header.EventDescriptor.Id,
        version: header.EventDescriptor.Version,
        opcode: header.EventDescriptor.Opcode,
        pid: header.ProcessId,
        tid: header.ThreadId,
        is_64_bit: u32::from(header.Flags) & EVENT_HEADER_FLAG_32_BIT_HEADER == 0,
        items: extended.iter().map(copy).collect(),
        payload: payload.to_vec(),
    });
}

pub fn listen(session: &str, events: SyncSender<Event>) -> io::Result<()> {
    let mut name = wide(session);
    let events = Box::new(events);
    let mut log = EVENT_TRACE_LOGFILEW { LoggerName: name.as_mut_ptr(), ..Default::default() };
    log.Context = std::ptr::from_ref(&*events).cast_mut().cast();
    log.Anonymous1.ProcessTraceMode = PROCESS_TRACE_MODE_REAL_TIME | PROCESS_TRACE_MODE_EVENT_RECORD;
    log.Anonymous2.EventRecordCallback = Some(receive);
    // SAFETY: the name ends with a NUL.
    let trace = unsafe { OpenTraceW(&mut log) };
    if trace.Value as usize == usize::MAX {
        return Err(io::Error::last_os_error());
    }
    let consume = move || {
        // SAFETY: the handle is open, and `events` is kept until the last callback has returned.
        unsafe {
            ProcessTrace(&trace, 1, std::ptr::null(), std::ptr::null());
            CloseTrace(trace);
        }
        drop((events, name));
    };
    std::thread::Builder::new().name("events".into()).spawn(consume).map(drop)
}

unsafe extern "system" fn count(record: *mut EVENT_RECORD) {
    // SAFETY: Windows gives a whole record, on the thread in which `census` waits and has lent its counts.
    let (header, counts) = unsafe { (&(*record).EventHeader, &mut *(*record).UserContext.cast::<Census>()) };
    *counts.entry((ours(header.ProviderId), header.EventDescriptor.Opcode)).or_default() += 1;
}

pub fn census(file: &Path) -> io::Result<Census> {
    let mut name = wide(&file.to_string_lossy());
    let mut counts = Census::default();
    let mut log = EVENT_TRACE_LOGFILEW { LogFileName: name.as_mut_ptr(), ..Default::default() };
    log.Context = (&raw mut counts).cast();
    log.Anonymous1.ProcessTraceMode = PROCESS_TRACE_MODE_EVENT_RECORD;
    log.Anonymous2.EventRecordCallback = Some(count);
    // SAFETY: the name ends with a NUL, and it and the counts outlive the handle.
    unsafe {
        let trace = OpenTraceW(&mut log);
        if trace.Value as usize == usize::MAX {
            return Err(io::Error::last_os_error());
        }
        let outcome = check(ProcessTrace(&trace, 1, std::ptr::null(), std::ptr::null()));
        CloseTrace(trace);
        outcome?;
    }
    Ok(counts)
}

/// There, `TraceQueryInformation` ends the process.
fn is_wine() -> bool {
    use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleA, GetProcAddress};
    // SAFETY: both names end with a NUL, and every process has ntdll.
    unsafe { GetProcAddress(GetModuleHandleA(c"ntdll".as_ptr().cast()), c"wine_get_version".as_ptr().cast()) }
        .is_some()
}

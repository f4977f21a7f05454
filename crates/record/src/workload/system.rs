//! What the workload needs of its system.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::CStr;
use std::time::Duration;

/// One that every installation has, and that this program does not load by itself.
pub const LIBRARY: &CStr = if cfg!(windows) { c"cabinet.dll" } else { c"libresolv.so.2" };

/// Takes a block from the system's heap, past this program's own allocator, and never frees it.
#[inline(always)]
pub fn leak(bytes: usize) {
    if let Ok(layout) = Layout::from_size_align(bytes.max(1), 8) {
        // SAFETY: the size is not zero, and the block is never touched.
        std::hint::black_box(unsafe { System.alloc(layout) });
    }
}

#[cfg(windows)]
pub fn load_library() -> bool {
    // SAFETY: the name ends with a NUL, and is that of a library of the system's.
    !unsafe { windows_sys::Win32::System::LibraryLoader::LoadLibraryA(LIBRARY.as_ptr().cast()) }.is_null()
}

#[cfg(windows)]
pub fn thread_cpu_time() -> Duration {
    use windows_sys::Win32::Foundation::FILETIME;
    use windows_sys::Win32::System::Threading::{GetCurrentThread, GetThreadTimes};
    let [mut start, mut end, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: each result goes to a local.
    unsafe { GetThreadTimes(GetCurrentThread(), &mut start, &mut end, &mut kernel, &mut user) };
    let ticks = |time: FILETIME| u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime);
    Duration::from_nanos(100 * (ticks(kernel) + ticks(user)))
}

#[cfg(unix)]
pub fn load_library() -> bool {
    // SAFETY: the name ends with a NUL, and is that of a library of the system's.
    !unsafe { libc::dlopen(LIBRARY.as_ptr(), libc::RTLD_NOW) }.is_null()
}

#[cfg(unix)]
pub fn thread_cpu_time() -> Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// Only that thread may ask.
pub fn main_thread_id() -> u32 {
    #[cfg(windows)]
    // SAFETY: it has no arguments.
    return unsafe { windows_sys::Win32::System::Threading::GetCurrentThreadId() };
    #[cfg(not(windows))]
    std::process::id()
}

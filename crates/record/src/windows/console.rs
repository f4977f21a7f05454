//! The console, and the processes that are to outlive it.
#![allow(unsafe_code)]

use std::ffi::OsStr;
use std::io;
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};
use windows_sys::Win32::System::Console::{
    CTRL_BREAK_EVENT, CTRL_C_EVENT, FreeConsole, SetConsoleCtrlHandler,
};
use windows_sys::Win32::System::Threading::CREATE_BREAKAWAY_FROM_JOB;

use crate::etw::Interruption;

static KEY_CAME: AtomicBool = AtomicBool::new(false);
static IS_CLOSING: AtomicBool = AtomicBool::new(false);

/// Leaves the console, so that closing it does not end this process.
pub fn detach() -> Result<(), crate::Error> {
    // SAFETY: it has no arguments.
    unsafe { FreeConsole() };
    Ok(())
}

/// Starts a process outside our job if that is allowed, since sshd ends its session's job with the session.
pub fn spawn_to_outlive(command: &mut Command) -> io::Result<Child> {
    // A child gets every handle that can be inherited, and one that held our output would keep its reader waiting.
    for stream in [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()] {
        // SAFETY: it changes only a flag, and fails for a handle that is not open.
        unsafe { SetHandleInformation(stream, HANDLE_FLAG_INHERIT, 0) };
    }
    command.creation_flags(CREATE_BREAKAWAY_FROM_JOB).spawn().or_else(|_| command.creation_flags(0).spawn())
}

/// For any event but a key, Windows ends the process as soon as this returns.
pub(super) extern "system" fn handle(event: u32) -> i32 {
    if [CTRL_C_EVENT, CTRL_BREAK_EVENT].contains(&event) {
        KEY_CAME.store(true, Ordering::SeqCst);
    } else {
        IS_CLOSING.store(true, Ordering::SeqCst);
        crate::unsaved::wait_for_all();
    }
    1
}

pub fn interruption() -> Option<Interruption> {
    static HANDLER: Once = Once::new();
    // SAFETY: the handler runs on a thread of its own, and touches only atomics.
    HANDLER.call_once(|| _ = unsafe { SetConsoleCtrlHandler(Some(handle), 1) });
    let closing = IS_CLOSING.load(Ordering::SeqCst).then_some(Interruption::Closing);
    closing.or(KEY_CAME.load(Ordering::SeqCst).then_some(Interruption::Key))
}

/// With each ending of `PATHEXT`, on the `PATH` and last of all in the current folder.
pub fn find_program(name: &OsStr) -> Option<PathBuf> {
    let here = std::env::current_dir().ok()?;
    which::which(name).or_else(|_| which::which_in(name, Some(&here), &here)).ok()
}

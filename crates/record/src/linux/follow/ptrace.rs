//! The calls that a tracer makes, as ptrace(2) documents them. All but `try_tracing` belong to the tracer's thread.
//!
//! A request fails only if its thread was killed meanwhile, which the next wait reports. So failures are ignored.
#![allow(unsafe_code)]

use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

/// Without `PTRACE_O_EXITKILL`, so the kernel lets every thread go if the recorder dies.
const OPTIONS: i32 = libc::PTRACE_O_TRACEFORK
    | libc::PTRACE_O_TRACEVFORK
    | libc::PTRACE_O_TRACECLONE
    | libc::PTRACE_O_TRACEEXEC
    | libc::PTRACE_O_TRACEEXIT;
/// Threads and processes alike, but not the children of the recorder's other threads.
const WHOSE: i32 = libc::__WALL | libc::__WNOTHREAD;

/// Only for requests that take `address` and `data` as numbers.
macro_rules! request {
    ($request:ident, $tid:expr, $address:expr, $data:expr) => {{
        let (tid, address, data): (u32, usize, usize) = ($tid, $address, $data);
        // SAFETY: the request touches no memory of ours.
        unsafe { libc::ptrace(libc::$request, tid, address, data) }
    }};
}

fn seize_with(tid: u32, options: i32) -> io::Result<()> {
    if request!(PTRACE_SEIZE, tid, 0, options as usize) == 0 {
        Ok(())
    } else {
        Err(io::Error::last_os_error())
    }
}

pub fn seize(pid: u32) -> io::Result<()> {
    seize_with(pid, OPTIONS)
}

/// Without the threads and processes that it starts.
pub fn seize_alone(tid: u32) -> io::Result<()> {
    seize_with(tid, libc::PTRACE_O_TRACEEXEC | libc::PTRACE_O_TRACEEXIT)
}

/// Finds out whether children can be traced, on one that does nothing.
pub fn try_tracing() -> io::Result<()> {
    // SAFETY: the child makes only calls that are safe after a fork, and never returns.
    let child = unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::sleep(10);
            libc::_exit(0);
        }
        child
    };
    let pid = Pid::from_raw(child.max(0)).ok_or_else(io::Error::last_os_error)?;
    let is_seized = request!(PTRACE_SEIZE, child.cast_unsigned(), 0, 0) == 0;
    let outcome = if is_seized { Ok(()) } else { Err(io::Error::last_os_error()) };
    kill_process(pid, Signal::KILL)?;
    let is_stop = |(_, status): (_, rustix::process::WaitStatus)| status.stopped();
    while waitpid(Some(pid), WaitOptions::empty()).is_ok_and(|status| status.is_some_and(is_stop)) {}
    outcome
}

/// Has the command send its pid on the returned stream before its exec, and wait for a byte.
pub fn hold_before_exec(command: &mut Command) -> io::Result<UnixStream> {
    let (ours, mut theirs) = UnixStream::pair()?;
    let inherited = ours.as_raw_fd();
    // SAFETY: between fork and exec the closure only makes system calls. It closes the child's copy of our end,
    // which nothing there uses, so that the wait ends if we do.
    unsafe {
        command.pre_exec(move || {
            libc::close(inherited);
            theirs.write_all(&std::process::id().to_ne_bytes())?;
            theirs.read_exact(&mut [0]).map_err(|_| io::Error::from_raw_os_error(libc::EPERM))
        });
    }
    Ok(ours)
}

pub enum Stop {
    /// About to take this signal.
    Signal(i32),
    /// Stopped with its whole process, as by Ctrl-Z.
    Job,
    /// New, interrupted by us, or continued after a job stop.
    Trap,
    Forked,
    Executed,
    Exiting,
    Ended {
        wait_status: i32,
    },
}

/// Waits for a thread to stop or end, and gives `None` after a tick. The report is left in place: a signal that we
/// had collected would be lost if we died before passing it on, and a thread that has ended can still be read.
pub fn next_stop() -> io::Result<Option<(u32, Stop)>> {
    look_for_stop(libc::P_ALL, 0, 0)
}

/// The same for one thread, without waiting.
pub fn stop_of(tid: u32) -> io::Result<Option<Stop>> {
    Ok(look_for_stop(libc::P_PID, tid, libc::WNOHANG)?.map(|(_, stop)| stop))
}

fn look_for_stop(kind: libc::idtype_t, id: u32, options: i32) -> io::Result<Option<(u32, Stop)>> {
    // SAFETY: the structure holds only integers, and the call fills in those that are read here.
    let (tid, code, status) = unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        if libc::waitid(kind, id, &mut info, libc::WEXITED | libc::WNOWAIT | WHOSE | options) != 0 {
            let error = io::Error::last_os_error();
            return if error.kind() == io::ErrorKind::Interrupted { Ok(None) } else { Err(error) };
        }
        (info.si_pid().cast_unsigned(), info.si_code, info.si_status())
    };
    let stop = match (code, status >> 8, status & 0xff) {
        _ if tid == 0 => return Ok(None),
        (libc::CLD_EXITED, _, code) => Stop::Ended { wait_status: code << 8 },
        (libc::CLD_KILLED | libc::CLD_DUMPED, _, signal) => Stop::Ended { wait_status: signal },
        (_, 0, signal) => Stop::Signal(signal),
        (_, libc::PTRACE_EVENT_STOP, libc::SIGTRAP) => Stop::Trap,
        (_, libc::PTRACE_EVENT_STOP, _) => Stop::Job,
        (_, libc::PTRACE_EVENT_EXEC, _) => Stop::Executed,
        (_, libc::PTRACE_EVENT_EXIT, _) => Stop::Exiting,
        _ => Stop::Forked,
    };
    if matches!(stop, Stop::Executed) {
        // A thread that took over its process's id obeys no request until this report has been collected.
        // SAFETY: as above.
        unsafe {
            libc::waitid(libc::P_PID, tid, &mut std::mem::zeroed(), libc::WSTOPPED | libc::WNOHANG | WHOSE)
        };
    }
    Ok(Some((tid, stop)))
}

/// Lets the thread do what it would have done untraced. One that has ended is handed to its parent.
pub fn release(tid: u32, stop: &Stop) {
    match *stop {
        Stop::Signal(signal) => _ = request!(PTRACE_CONT, tid, 0, signal as usize),
        Stop::Job => _ = request!(PTRACE_LISTEN, tid, 0, 0),
        Stop::Ended { .. } => {
            // SAFETY: the status may be null.
            _ = unsafe { libc::waitpid(tid.cast_signed(), std::ptr::null_mut(), libc::WNOHANG | WHOSE) }
        }
        _ => _ = request!(PTRACE_CONT, tid, 0, 0),
    }
}

/// Lets a stopped thread go for good, with the signal that it was about to take.
pub fn detach(tid: u32, stop: &Stop) {
    let signal = if let Stop::Signal(signal) = *stop { signal } else { 0 };
    request!(PTRACE_DETACH, tid, 0, signal as usize);
}

pub fn interrupt(tid: u32) {
    request!(PTRACE_INTERRUPT, tid, 0, 0);
}

/// The new thread after a fork, and the caller's former tid after an exec.
pub fn other_tid(tid: u32) -> Option<u32> {
    let mut message: libc::c_ulong = 0;
    // SAFETY: the kernel writes one word to the local.
    let result = unsafe { libc::ptrace(libc::PTRACE_GETEVENTMSG, tid, 0usize, &raw mut message) };
    (result == 0).then_some(message as u32)
}

/// `None` for a 32-bit program.
fn registers(tid: u32) -> Option<libc::user_regs_struct> {
    // SAFETY: the structure holds only integers, and the kernel writes no more than the length that it is given.
    unsafe {
        let mut registers: libc::user_regs_struct = std::mem::zeroed();
        let mut place =
            libc::iovec { iov_base: (&raw mut registers).cast(), iov_len: size_of_val(&registers) };
        let result = libc::ptrace(libc::PTRACE_GETREGSET, tid, libc::NT_PRSTATUS as usize, &raw mut place);
        (result == 0 && place.iov_len == size_of_val(&registers)).then_some(registers)
    }
}

/// The program counter, the stack pointer, the frame pointer and the spare register.
pub fn position(tid: u32) -> Option<[u64; 4]> {
    let registers = registers(tid)?;
    #[cfg(target_arch = "x86_64")]
    return Some([registers.rip, registers.rsp, registers.rbp, registers.rdi]);
    #[cfg(target_arch = "aarch64")]
    return Some([registers.pc, registers.sp, registers.regs[29], registers.regs[30]]);
}

/// Where a thread's own data lies, which on x86-64 is just above its stack.
pub fn thread_data(tid: u32) -> Option<u64> {
    #[cfg(target_arch = "x86_64")]
    return registers(tid).map(|registers| registers.fs_base);
    #[cfg(not(target_arch = "x86_64"))]
    return registers(tid).and(None);
}

/// Calls such as `epoll_wait` fail with EINTR when a traced thread is interrupted, or gets a signal that it ignores.
/// This has the kernel make the call again, unless a handler runs.
pub fn undo_interruption(tid: u32) {
    #[cfg(target_arch = "x86_64")]
    if let Some(registers) = registers(tid) {
        const ERESTARTNOHAND: isize = 514;
        let call = registers.orig_rax.cast_signed();
        let result = registers.rax.cast_signed();
        if call >= 0 && call != libc::SYS_close && result == -i64::from(libc::EINTR) {
            let place = std::mem::offset_of!(libc::user_regs_struct, rax);
            request!(PTRACE_POKEUSER, tid, place, (-ERESTARTNOHAND).cast_unsigned());
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = tid;
}

/// Ends this thread's waits at intervals.
pub struct Ticker(libc::timer_t);

/// It is ignored by default, which is what the command's exec restores.
const SIGNAL: i32 = libc::SIGURG;

impl Ticker {
    /// For a thread of ours that has one.
    pub fn tick_now(tid: u32) {
        // SAFETY: the call takes only numbers, and the signal's handler does nothing.
        unsafe { libc::syscall(libc::SYS_tgkill, std::process::id(), tid, SIGNAL) };
    }

    pub fn start(interval: Duration) -> io::Result<Self> {
        extern "C" fn do_nothing(_: i32) {}
        let interval =
            libc::timespec { tv_sec: interval.as_secs() as _, tv_nsec: interval.subsec_nanos().into() };
        let times = libc::itimerspec { it_interval: interval, it_value: interval };
        // SAFETY: zero is valid for each structure, each pointer is to a live local, and the handler does nothing.
        unsafe {
            let (mut action, mut event): (libc::sigaction, libc::sigevent) = std::mem::zeroed();
            action.sa_sigaction = do_nothing as extern "C" fn(i32) as usize;
            libc::sigaddset(&mut action.sa_mask, SIGNAL);
            libc::sigaction(SIGNAL, &action, std::ptr::null_mut());
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &action.sa_mask, std::ptr::null_mut());
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, SIGNAL);
            event.sigev_notify_thread_id = rustix::thread::gettid().as_raw_pid();
            let mut timer = std::ptr::null_mut();
            if libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer) != 0 {
                return Err(io::Error::last_os_error());
            }
            libc::timer_settime(timer, 0, &times, std::ptr::null_mut());
            Ok(Self(timer))
        }
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        // SAFETY: the timer is ours, and is deleted once.
        unsafe { libc::timer_delete(self.0) };
    }
}

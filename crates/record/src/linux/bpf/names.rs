//! Asks the kernel for the names of its own addresses. `bpf/names.h` answers.

use aya::maps::{Array, MapData};
use aya::programs::{RawTracePoint, RawTracePointRunOptions, TestRun};

/// `struct name`.
type Name = [u8; 640];

/// On x86-64, a system call with no arguments has one function under three names, and the kernel gives the first.
const CALLS_WITHOUT_ARGUMENTS: &str = "fork vfork rt_sigreturn restart_syscall pause sched_yield sync setsid getpid gettid \
    getppid getpgrp getuid geteuid getgid getegid munlockall vhangup inotify_init uprobe uretprobe ni_syscall";

/// The name in what the kernel answered.
fn name_in(answer: &str) -> Option<String> {
    let name = answer.split(' ').next().filter(|name| !name.starts_with("0x"))?;
    let call = ["__ia32_sys_", "__do_sys_"].iter().find_map(|prefix| name.strip_prefix(prefix));
    match call.filter(|call| CALLS_WITHOUT_ARGUMENTS.split(' ').any(|known| known == *call)) {
        Some(call) if cfg!(target_arch = "x86_64") => Some(format!("__x64_sys_{call}")),
        _ => Some(tracewell_symbols::demangle(name)),
    }
}

pub struct Namer {
    program: RawTracePoint,
    answer: Array<MapData, Name>,
}

impl Namer {
    /// `None` if this kernel cannot.
    pub(super) fn new(program: RawTracePoint, answer: Array<MapData, Name>) -> Option<Self> {
        Some(Self { program, answer }).filter(|namer| namer.ask(0).is_some())
    }

    /// A name and perhaps a module, or else the address in hexadecimal.
    fn ask(&self, address: u64) -> Option<String> {
        let mut options = RawTracePointRunOptions::default();
        options.args[0] = address;
        self.program.test_run(options).ok().filter(|run| run.return_value == 1)?;
        Some(tracewell_base::Cursor::new(&self.answer.get(&0, 0).ok()?).utf8())
    }

    pub fn name_at(&self, address: u64) -> Option<String> {
        name_in(&self.ask(address)?)
    }
}

#[cfg(test)]
mod tests {
    use super::name_in;

    #[test]
    fn an_answer_gives_the_name_that_the_kernels_list_would() {
        assert_eq!(name_in("ext4_read [ext4]").as_deref(), Some("ext4_read"));
        assert_eq!(name_in("0xffffffffc0001000"), None);
        assert_eq!(name_in("__ia32_sys_read").as_deref(), Some("__ia32_sys_read"));
        #[cfg(target_arch = "x86_64")]
        assert_eq!(name_in("__ia32_sys_vfork").as_deref(), Some("__x64_sys_vfork"));
    }
}

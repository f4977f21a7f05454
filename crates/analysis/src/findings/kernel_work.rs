//! What the kernel was doing for a thread, as its stack tells.

use tracewell_model::StackId;

use crate::Analysis;
use crate::place::Origin;

const FAULT_FRAMES: &[&str] =
    &["exc_page_fault", "do_page_fault", "do_mem_abort", "KiPageFault", "MmAccessFault"];
const ENTRY_FRAMES: &[&str] = &[
    "entry_SYSCALL",
    "do_syscall_",
    "syscall_exit",
    "syscall_return",
    "x64_sys_call",
    "el0_svc",
    "el0t_64_sync",
    "KiSystemService",
    "KiSystemCall",
];
const CALL_PREFIXES: &[&str] = &["__x64_sys_", "__arm64_sys_", "__do_sys_", "__se_sys_", "ksys_"];
const MAPPING_CALLS: &[&str] = &["mmap", "mmap_pgoff", "munmap", "mremap", "mprotect", "madvise", "brk"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum KernelWork<'a> {
    None,
    /// A page fault, or a change of mappings that leads to more of them.
    Paging,
    /// `is_overhead` if it was only on its way in or out.
    Call {
        name: Option<&'a str>,
        is_overhead: bool,
    },
}

impl<'a> KernelWork<'a> {
    pub fn of(analysis: &'a Analysis, stack: StackId) -> Self {
        let calls = analysis.calls(stack);
        let in_kernel = calls.iter().take_while(|call| call.origin == Origin::Kernel);
        let names: Vec<&str> = in_kernel.filter_map(|call| call.name.function()).collect();
        let is_any = |name: &str, parts: &[&str]| parts.iter().any(|part| name.contains(part));
        let call = names.iter().rev().find_map(|name| {
            CALL_PREFIXES
                .iter()
                .find_map(|prefix| name.strip_prefix(prefix))
                .or(name.starts_with("Nt").then_some(name))
        });
        if call.is_some_and(|call| MAPPING_CALLS.contains(&call)) {
            Self::Paging
        } else if names.iter().any(|name| is_any(name, ENTRY_FRAMES)) {
            Self::Call { name: call, is_overhead: call.is_none() }
        } else if names.iter().any(|name| is_any(name, FAULT_FRAMES)) {
            Self::Paging
        } else {
            Self::None
        }
    }
}

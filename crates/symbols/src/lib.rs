//! Turns a code address into names. It knows binaries and their debug files, and nothing of traces.
//!
//! Internal to Tracewell: nothing here is a stable interface.

mod demangle;
pub mod elf;
mod kallsyms;
mod table;

pub use demangle::demangle;
pub use kallsyms::KernelSymbols;

/// One function that covers an address. A look-up gives a list of these, outermost first, since functions
/// can be inlined into each other; the list is empty where nothing is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    pub name: String,
    pub file: Option<String>,
    pub line: Option<u32>,
}

//! Turns a code address into names. It knows binaries and their debug files, and nothing of traces.
//!
//! Internal to Tracewell: nothing here is a stable interface.

mod demangle;
pub mod elf;
mod jit;
mod kallsyms;
mod pdb;
mod search;
mod sizes;
mod source;
mod table;

pub use demangle::demangle;
pub use jit::{perf_map_line, read_perf_map};
pub use kallsyms::KernelSymbols;
pub use search::{
    Archived, Attempt, Binary, HeldBinary, KernelPlace, MICROSOFT_SERVER, Patience, PdbId, Place, Search,
    Store, parse_symbol_path, perfs_copies, without_password,
};
pub use source::{Source, SourcePath, checksum_of_source};

/// One function that covers an address. A look-up gives a list of these, outermost first, since functions
/// can be inlined into each other; the list is empty where nothing is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    pub name: String,
    pub file: Option<String>,
    pub line: Option<u32>,
}

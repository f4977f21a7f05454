//! Turns a code address into names. It knows binaries and their debug files, and nothing of traces.
//!
//! Internal to Tracewell: nothing here is a stable interface.

mod attempt;
mod binary;
mod demangle;
pub mod elf;
mod jit;
mod kallsyms;
mod paths;
mod pdb;
mod search;
mod sizes;
mod source;
mod source_facts;
mod symbol;
mod table;

pub use attempt::Attempt;
pub use binary::{Binary, KernelPlace, PdbId, Place};
pub use demangle::demangle;
pub use jit::{perf_map_line, read_perf_map};
pub use kallsyms::KernelSymbols;
pub use pdb::message_formats;
pub use search::linux::perfs_copies;
pub use search::{
    Archived, HeldBinary, MICROSOFT_SERVER, Patience, Search, Store, parse_symbol_path, without_password,
};
pub use source::{Source, SourcePath, checksum_of_source};
pub use symbol::Symbol;

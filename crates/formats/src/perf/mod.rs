//! What Linux's `perf` writes: its own file, the text of `perf script`, and the maps that name JIT code.

pub mod data;
mod jit;
mod names;
pub mod script;

pub use jit::{JitMaps, is_jit_map};

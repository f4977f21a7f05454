//! The library's face. It only translates: no type of another crate shows through.

pub mod error;
pub mod filter;
pub mod recorder;
pub mod rows;
pub mod stacks;
pub mod trace;

//! The counted stacks that DTrace and bpftrace print: a frame on each line, the innermost first.

pub mod bpftrace;
pub mod dtrace;
mod frames;

//! The kernel's tracepoints as perf gives them, for kernels that refuse our BPF programs.
//!
//! A hit holds only the tracepoint's own fields and a copy of the stack. So what a descriptor stands for must be worked out
//! afterwards, which `descriptors` does.

mod calls;
mod choice;
mod decode;
mod descriptors;
mod state;

pub use calls::{Calls, Entered};
pub use choice::{Offer, offer};
pub use decode::Hit;
pub use state::Hits;

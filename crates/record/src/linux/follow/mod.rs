//! Follows processes where perf events or BPF are refused: through ptrace, or failing that by polling /proc.

mod news;
mod poller;
mod ptrace;
mod sampler;
mod standstill;
mod states;
mod tracer;

pub use news::{News, Snapshot, State};
pub use poller::Poller;
pub use ptrace::try_tracing;
pub use sampler::HIGHEST_HZ;
pub use standstill::{Requests, Standstill, Stopper};
pub use tracer::{Duties, Tracer};

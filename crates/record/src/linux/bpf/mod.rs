//! The programs in `bpf/`: loading them, and what they send.

pub mod calls;
mod event;
mod names;
mod numbering;
mod programs;
pub mod registers;
mod sources;
mod types;

pub use event::{Event, Kind, Task, UserHalf, needs_programs, take_path};
pub use names::Namer;
pub use programs::{KnownStack, LAYOUT_BYTES, Lost, MOST_SUBMISSIONS, MOST_WITNESSES, Programs, Settings};

//! Every table of a trace. These declarations are the stored format: add tables and optional columns
//! freely, but never rename or retype one.
//!
//! A table of rows in time begins with its start, `time_ns`.

mod annotations;
mod heap;
mod io;
mod managed;
mod memory;
mod names;
mod scheduling;
mod sets;
mod timed;
mod totals;

pub use annotations::*;
pub use heap::*;
pub use io::*;
pub use managed::*;
pub use memory::*;
pub use names::*;
pub use scheduling::*;
pub use sets::*;
pub use timed::*;
pub use totals::*;

use crate::{Row, Table, TimedRow};

macro_rules! timed_tables {
    ($($row:ident),* $(,)?) => {
        enum Position { $($row),* }

        /// The tables of rows in time.
        pub const TIMED: &[&Table] = &[$($row::TABLE),*];

        $(impl TimedRow for $row {
            const INDEX: usize = Position::$row as usize;
        })*
    };
}

timed_tables!(
    Sample,
    Event,
    Slice,
    Wait,
    Interrupt,
    Syscall,
    DiskIo,
    FileIo,
    Network,
    Registry,
    Fault,
    Allocation,
    Span,
    Counter,
    Mark,
    HeapObject,
    HeapReference,
    Cost,
    Gc,
    Compilation,
    Exception,
    Contention,
    Task,
    DriverCall,
    GcGeneration,
);

/// Finds a table of rows in time by its name.
pub fn timed(name: &str) -> Option<&'static Table> {
    TIMED.iter().copied().find(|table| table.name == name)
}

//! The tables of a trace, and the writer that fills them. Internal: use the `tracewell` crate.
//!
//! Every reader and recorder writes through a [`TraceWriter`]; sealing it gives a [`Trace`]. Nothing here
//! knows a file format or an operating system.

mod capabilities;
mod code;
mod column;
mod diagnostic;
mod error;
mod id;
mod late_fields;
mod late_names;
mod manifest;
mod meaning;
mod names;
mod rows;
mod scheduler;
mod schema;
mod seal;
mod stack_tree;
pub mod tables;
mod tasks;
mod trace;
mod translator;
mod unsealed;
mod writer;

pub use capabilities::{Capabilities, StackStarts};
pub use code::{Code, Region};
pub use column::{Batch, ByteColumn, Column, NULL};
pub use diagnostic::{DiagnosticKind, Severity};
pub use error::{Error, Result};
pub use id::*;
pub use late_fields::SpellerId;
pub use manifest::{Machine, Manifest, Part};
pub use meaning::{Role, Unit};
pub use names::Names;
pub use rows::{RowBlock, RowRef};
pub use scheduler::{Departure, Scheduler, Wake};
pub use schema::{Address, Cell, ColumnDef, Kind, Row, Table, Target, TimedRow};
pub use trace::{GroupInfo, RowStore, TimeRange, Trace};
pub use translator::Translator;
pub use writer::{BROKEN, TraceWriter};

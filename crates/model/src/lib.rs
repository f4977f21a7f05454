//! The tables of a trace, and the writer that fills them. Internal: use the `tracewell` crate.
//!
//! Every reader and recorder writes through a [`TraceWriter`]; sealing it gives a [`Trace`]. Nothing here
//! knows a file format or an operating system.

mod capabilities;
mod code;
mod column;
mod diagnostic;
mod error;
pub mod flags;
mod id;
mod kind;
mod late_fields;
mod late_names;
mod manifest;
mod meaning;
mod names;
mod rows;
mod scheduler;
mod schema;
mod seal;
mod shared;
mod stack_tree;
mod table;
pub mod tables;
mod text;
mod time_range;
mod trace;
mod translator;
mod unsealed;
mod writer;

pub use capabilities::{Capabilities, StackStarts};
pub use code::{Code, Region};
pub use column::{Batch, ByteColumn, Column, NULL};
pub use diagnostic::{DiagnosticKind, Severity};
pub use error::{Error, Result};
pub use id::{EventTypeId, FrameId, Id, IdVec, ModuleId, NameId, ProcessId, SampleKindId, StackId, ThreadId};
pub use kind::{Kind, Target};
pub use late_fields::SpellerId;
pub use manifest::{Followed, Machine, Manifest, Part, PidHolder};
pub use meaning::{Role, Unit};
pub use names::Names;
pub use rows::{RowBlock, RowRef};
pub use scheduler::{Awaited, Departure, Scheduler, Wake};
pub use schema::{Address, Cell, Row, TimedRow};
pub use shared::Shared;
pub use table::{ColumnDef, Table};
pub use text::{LongText, UnreadTexts};
pub use time_range::TimeRange;
pub use trace::{GroupInfo, RowStore, Trace};
pub use translator::IdTranslator;
pub use writer::{BROKEN, TraceWriter};

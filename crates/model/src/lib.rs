//! The tables of a trace, and the writer that fills them. Internal: use the `tracewell` crate.
//!
//! Every reader and recorder writes through a [`TraceWriter`]; sealing it gives a [`Trace`]. Nothing here
//! knows a file format or an operating system.

mod allowance;
mod code;
mod column;
mod contained;
mod cursor;
mod diagnostic;
mod error;
mod frame_names;
mod guid;
mod id;
mod id_cache;
mod input;
mod late_fields;
mod late_names;
mod manifest;
mod names;
mod progress;
mod rows;
mod scheduler;
mod schema;
mod seal;
mod stack_tree;
pub mod tables;
mod tasks;
mod text_file;
mod trace;
mod translator;
mod typed;
mod unsealed;
mod wide_text;
mod writer;

pub use allowance::Allowance;
pub use code::{Code, Region};
pub use column::{Batch, ByteColumn, Column, NULL};
pub use contained::{contained, silence_contained_panics};
pub use cursor::Cursor;
pub use diagnostic::{DiagnosticKind, Severity};
pub use error::{Error, Result};
pub use frame_names::FrameNames;
pub use guid::{Guid, hex};
pub use id::*;
pub use id_cache::{CacheKey, IdCache};
pub use input::{Input, InputReader, folder_of};
pub use late_fields::SpellerId;
pub use manifest::{Machine, Manifest};
pub use names::Names;
pub use progress::Progress;
pub use rows::{RowBlock, RowRef};
pub use scheduler::{Departure, Scheduler, Wake};
pub use schema::{Address, Cell, ColumnDef, Kind, Row, Table, Target, TimedRow};
pub use text_file::{decode_text, read_text};
pub use trace::{GroupInfo, RowStore, TimeRange, Trace};
pub use translator::Translator;
pub use typed::{natural_order, parse_amount, parse_time, parse_whole};
pub use wide_text::{push_utf16, terminated_utf16, utf16};
pub use writer::{BROKEN, TraceWriter};

/// The hash map for hot paths: quick, and seeded so that a file cannot choose its collisions.
pub type FastMap<K, V> = hashbrown::HashMap<K, V, foldhash::fast::RandomState>;
/// The set that goes with [`FastMap`].
pub type FastSet<T> = hashbrown::HashSet<T, foldhash::fast::RandomState>;

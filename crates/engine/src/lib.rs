//! Opens any supported files as one trace. Internal: use the `tracewell` crate.
//!
//! A file is told by its content, never by its name, and is never changed. Nothing here knows how an answer
//! is shown.

mod archive;
mod build_folder;
mod cache;
mod compression;
mod copy;
mod error;
mod export;
mod format;
mod import;
mod live_heap;
mod notes;
mod open;
mod options;
mod overwriting;
mod own_views;
mod same_data;
mod same_mapping;
mod same_process;
mod scenarios;
mod scrub;
pub mod set;
mod size;
mod stack_tags;
mod symbols;
mod unpack;
mod unread;

pub use copy::{CopyOptions, combine};
pub use error::{Error, Result};
pub use export::{Contents, Export, save};
pub use format::is_twl;
pub use import::{compared_in, open_compared};
pub use live_heap::save_live_heap;
pub use notes::Notes;
pub use open::open;
pub use options::{OpenOptions, Recorder};
pub use overwriting::{OutputKind, Overwriting, StagedFiles};
pub use own_views::own_views;
pub use same_data::{Likeness, RunIdentity, mark_as_copy};
pub use scrub::scrub;
pub use size::measure_size;
pub use stack_tags::read_stack_tags;
pub use symbols::stored::store_local_symbols;
pub use symbols::{Attempt, ModuleReport, Source, SymbolOptions, Symbolizer};
pub use tracewell_etl::Options as EtlOptions;
pub use tracewell_formats::counter_log;

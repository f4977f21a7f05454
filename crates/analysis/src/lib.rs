//! The views of a trace, computed once for every front end. Internal: use the `tracewell` crate.
//!
//! Every answer is a [`Relation`], so a front end needs one way to show a table. Nothing here knows a file
//! format or how an answer is shown.

pub mod build;
mod cancel;
pub mod chain;
mod column_cache;
pub mod findings;
pub mod fleet;
pub mod graph;
pub mod heap;
pub mod human;
mod named_stacks;
pub mod pivot;
mod process_tree;
pub mod relation;
mod selection;
mod spread;
pub mod sql;
pub mod stacks;
mod summary;
pub mod views;

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use tracewell_base::FastMap;
use tracewell_model::{FrameNames, Table, Trace};

pub use cancel::with_cancellation;
pub use relation::{Field, FieldKind, Relation, Rows, Unit, Value};
pub use selection::{Moment, Selection};
pub use summary::{Summary, ViewStatus};
pub use tracewell_base::parse_time;

/// Enough for the row groups that one question reads more than once.
const DEFAULT_CACHE_BYTES: usize = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The question does not fit this trace, or any trace.
    #[error("{0}")]
    Request(String),
    /// The question is sound, and the trace has nothing that it selects.
    #[error("{0}")]
    NoMatch(String),
    #[error("the question was withdrawn")]
    Cancelled,
    #[error(transparent)]
    Pattern(#[from] tracewell_stacks::PatternError),
    #[error(transparent)]
    Model(#[from] tracewell_model::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    fn unknown<'a>(what: &str, name: &str, choices: impl IntoIterator<Item = &'a str>) -> Self {
        let choices: Vec<&str> = choices.into_iter().collect();
        Self::Request(format!("there is no {what} `{name}`; choose from: {}", choices.join(", ")))
    }
}

/// A trace, and what has been worked out about it so far. Clones share both.
#[derive(Clone)]
pub struct Analysis {
    pub trace: Arc<Trace>,
    known: Arc<Known>,
}

#[derive(Default)]
struct Known {
    frame_names: OnceLock<FrameNames>,
    named_stacks: OnceLock<named_stacks::NamedStacks>,
    task_fields: relation::TaskFields,
    tables: Mutex<FastMap<&'static str, Arc<relation::Stored>>>,
    /// The rows of the views that are made from names alone.
    lists: Mutex<FastMap<&'static str, Arc<dyn Relation>>>,
    snapshots: OnceLock<Arc<Vec<heap::Objects>>>,
    /// The latest one, and the processes that were chosen for it.
    build: Mutex<Option<(Vec<String>, Arc<build::Build>)>>,
}

impl Analysis {
    pub fn new(trace: Trace) -> Self {
        Self::with_cache(trace, DEFAULT_CACHE_BYTES)
    }

    /// Keeps up to `bytes` of decoded columns, for a front end that asks many questions.
    pub fn with_cache(trace: Trace, bytes: usize) -> Self {
        let store = Box::new(column_cache::ColumnCache::new(trace.store, bytes));
        Self { trace: Arc::new(Trace { store, ..trace }), known: Arc::default() }
    }

    /// The same rows under a manifest and names that `change` may add to, as finding symbols does.
    pub fn changed<T>(&self, change: impl FnOnce(&mut Trace) -> T) -> (Self, T) {
        let store = Box::new(column_cache::SharedRows(self.trace.clone()));
        let mut trace =
            Trace { manifest: self.trace.manifest.clone(), names: self.trace.names.clone(), store };
        let outcome = change(&mut trace);
        (Self { trace: Arc::new(trace), known: Arc::default() }, outcome)
    }

    pub(crate) fn stored(&self, table: &'static Table) -> Arc<relation::Stored> {
        let mut tables = self.known.tables.lock().unwrap_or_else(PoisonError::into_inner);
        tables.entry(table.name).or_insert_with(|| Arc::new(relation::Stored::new(self, table))).clone()
    }
}

//! The views of a trace, computed once for every front end. Internal: use the `tracewell` crate.
//!
//! Every answer is a [`Relation`], so a front end needs one way to show a table. Nothing here knows a file
//! format or how an answer is shown.

mod frame_names;
pub mod relation;
mod selection;
pub mod stacks;
mod summary;
pub mod views;

use std::sync::OnceLock;

use tracewell_model::Trace;

pub use relation::{Field, FieldKind, Relation, Rows, Unit, Value};
pub use selection::Selection;
pub use summary::{Summary, ViewStatus};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The question does not fit this trace, or any trace.
    #[error("{0}")]
    Request(String),
    /// The question is sound, and the trace has nothing that it selects.
    #[error("{0}")]
    NoMatch(String),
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

/// A trace, and what has been worked out about it so far.
pub struct Analysis {
    pub trace: Trace,
    frame_names: OnceLock<tracewell_model::FrameNames>,
}

impl Analysis {
    pub fn new(trace: Trace) -> Self {
        Self { trace, frame_names: OnceLock::new() }
    }
}

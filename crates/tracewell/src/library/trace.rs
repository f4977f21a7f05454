use std::path::{Path, PathBuf};
use std::sync::Arc;

use tracewell_analysis::{Selection, views};
use tracewell_answers::listing::Listing;
use tracewell_answers::{LANDMARKS, Opening, Question, Subject, TableQuery};
use tracewell_base::Progress;
use tracewell_engine::SymbolOptions;

use crate::{Error, Events, Filter, Result, Rows, StackQuery, StackView};

/// A table that can be asked for by name.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct View {
    /// What [`Trace::rows`] and SQL call it.
    pub name: String,
    /// The question that it answers.
    pub question: String,
    /// Its columns, in the order of a row's values.
    pub columns: Vec<Column>,
    /// If it has no rows: why, and how to record some.
    pub why_empty: Option<String>,
}

/// A column of a [`View`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Column {
    /// Its name, which ends in its unit, such as `_ns` or `bytes`.
    pub name: String,
    /// What it holds.
    pub description: String,
}

/// Something that was lost, skipped or doubtful while a trace was recorded or read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Diagnostic {
    /// A fixed name for the kind of problem.
    pub name: String,
    /// How much it matters.
    pub severity: Severity,
    /// How many times it happened.
    pub count: u64,
    /// What happened, for people.
    pub message: String,
    /// What to do about it.
    pub remedy: Option<String>,
}

/// How much a [`Diagnostic`] matters. A graver one compares greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Severity {
    /// Nothing is wrong.
    Info,
    /// An answer may mislead.
    Warning,
    /// Data is missing.
    Loss,
}

/// An open trace. Its rows stay on the disk if they are many. Clones share it, and threads may too.
#[derive(Clone)]
pub struct Trace {
    subject: Arc<Subject>,
}

impl std::fmt::Debug for Trace {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_tuple("Trace").field(&self.subject.files).finish()
    }
}

impl Trace {
    /// Opens a file of any supported format, or a set's folder. A damaged one gives what it holds, and [`Self::diagnostics`].
    ///
    /// A large import is kept in the command line's cache, whose folder `TRACEWELL_CACHE` can name.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_all([path])
    }

    /// Opens several files as one trace on one clock.
    pub fn open_all(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        let files: Vec<PathBuf> = paths.into_iter().map(|path| path.as_ref().into()).collect();
        let loaded = Opening::default().load(&files, &Progress::default()).map_err(Error::of_file)?;
        Ok(Self { subject: loaded.into_subject().into() })
    }

    /// The same trace, with its frames named from symbol files. They are looked for beside the binaries and the trace,
    /// in `symbol_path`, which is written like `_NT_SYMBOL_PATH` and may be empty, and where the environment says.
    pub fn with_symbols(&self, symbol_path: &str) -> Result<Self> {
        let options = SymbolOptions::from_environment().searching_first(symbol_path);
        let (subject, _) =
            self.subject.with_symbols(&options, &Progress::default()).map_err(Error::of_file)?;
        Ok(Self { subject: subject.into() })
    }

    /// How long it lasts.
    pub fn duration_ns(&self) -> i64 {
        self.subject.analysis.trace.manifest.duration_ns
    }

    /// The wall-clock time of its start, in nanoseconds since 1970 UTC, if it has a clock.
    pub fn start_unix_ns(&self) -> Option<i64> {
        self.subject.analysis.trace.manifest.origin_unix_ns
    }

    /// How many events its recording lost.
    pub fn lost_events(&self) -> u64 {
        self.subject.analysis.trace.manifest.lost_events
    }

    /// Its problems, the gravest first.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        let all = self.subject.analysis.trace.names.diagnostics.iter();
        all.map(|each| Diagnostic {
            name: each.name.clone(),
            severity: match each.level() {
                tracewell_model::Severity::Info => Severity::Info,
                tracewell_model::Severity::Warning => Severity::Warning,
                tracewell_model::Severity::Loss => Severity::Loss,
            },
            count: each.count.try_into().unwrap_or(0),
            message: each.message.clone(),
            remedy: each.remedy.clone(),
        })
        .collect()
    }

    /// Every view, also those that are empty.
    pub fn views(&self) -> Result<Vec<View>> {
        let analysis = &self.subject.analysis;
        let describe = |view: &views::View| {
            let columns = view.columns(analysis)?.into_iter();
            Ok(View {
                name: view.name.into(),
                question: view.question.into(),
                columns: columns
                    .map(|field| Column { name: field.name.into(), description: field.description.into() })
                    .collect(),
                why_empty: view.is_empty(analysis)?.then(|| view.why_empty(analysis).to_string()),
            })
        };
        views::all().map(describe).collect::<tracewell_answers::Result<_>>().map_err(Error::of_question)
    }

    /// The rows of a view, such as `processes` or `file_io`. Only `columns` are read; none means all.
    pub fn rows(&self, view: &str, columns: &[&str], filter: &Filter) -> Result<Rows<'_>> {
        let view = views::find(view).map_err(Error::of_question)?;
        let columns = columns.iter().map(|&name| name.into()).collect();
        let table = self.subject.table(&TableQuery { columns, ..TableQuery::rows(view, filter.0.clone()) });
        table.and_then(|table| Rows::new(table.listing)).map_err(Error::of_question)
    }

    /// Records of every kind, in time order. A condition may name one of their fields.
    pub fn events(&self, filter: &Filter) -> Result<Events<'_>> {
        self.rows(LANDMARKS.records, &Events::COLUMNS, filter).map(Events)
    }

    /// Runs a query in SQLite's dialect, in which each view is a table.
    pub fn sql(&self, query: &str) -> Result<Rows<'_>> {
        let rows = self.subject.rows(&Question::Sql { query: query.into(), selection: Selection::default() });
        rows.and_then(|rows| Rows::new(Listing::of(rows, &[]))).map_err(Error::of_question)
    }

    /// Sums a view's stacks.
    pub fn stacks(&self, query: &StackQuery) -> Result<StackView> {
        query.run(&self.subject).map_err(Error::of_question)
    }
}

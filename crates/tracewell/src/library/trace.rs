use std::path::{Path, PathBuf};

use tracewell_analysis::{Analysis, Selection, views};
use tracewell_base::Progress;
use tracewell_engine::{OpenOptions, SymbolOptions, Symbolizer};

use crate::{Error, Events, Result, Rows, StackQuery, StackView};

/// Which rows a question is about. A new one chooses them all.
#[derive(Clone, Debug, Default)]
pub struct Filter(pub(crate) Selection);

impl Filter {
    /// Chooses every row.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only this process, by its pid or its name. Each call adds one.
    pub fn process(mut self, pid_or_name: impl ToString) -> Self {
        self.0.processes.push(pid_or_name.to_string());
        self
    }

    /// Only what lasts until this time or later.
    pub fn start_ns(mut self, time_ns: i64) -> Self {
        self.0.from_ns = Some(time_ns);
        self
    }

    /// Only what begins by this time.
    pub fn end_ns(mut self, time_ns: i64) -> Self {
        self.0.to_ns = Some(time_ns);
        self
    }

    /// Only the rows for which `COLUMN OP VALUE` holds, as in `bytes > 4096`. All conditions must.
    pub fn condition(mut self, condition: impl Into<String>) -> Self {
        self.0.conditions.push(condition.into());
        self
    }
}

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
    analysis: Analysis,
    files: Vec<PathBuf>,
}

impl std::fmt::Debug for Trace {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_tuple("Trace").field(&self.files).finish()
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
        let trace = tracewell_engine::open(&files, &OpenOptions::default(), &Progress::default())
            .map_err(Error::of_file)?;
        Ok(Self { analysis: Analysis::new(trace), files })
    }

    /// The same trace, with its frames named from symbol files. They are looked for beside the binaries and the trace,
    /// in `symbol_path`, which is written like `_NT_SYMBOL_PATH` and may be empty, and where the environment says.
    pub fn with_symbols(&self, symbol_path: &str) -> Result<Self> {
        let options = SymbolOptions::from_environment().searching_first(symbol_path);
        let (analysis, named) = self.analysis.changed(|trace| {
            Symbolizer::new(trace, &self.files, &options).name_frames(trace, &Progress::default())
        });
        named.map(|_| Self { analysis, files: self.files.clone() }).map_err(Error::of_file)
    }

    /// How long it lasts.
    pub fn duration_ns(&self) -> i64 {
        self.analysis.trace.manifest.duration_ns
    }

    /// The wall-clock time of its start, in nanoseconds since 1970 UTC, if it has a clock.
    pub fn start_unix_ns(&self) -> Option<i64> {
        self.analysis.trace.manifest.origin_unix_ns
    }

    /// How many events its recording lost.
    pub fn lost_events(&self) -> u64 {
        self.analysis.trace.manifest.lost_events
    }

    /// Its problems, the gravest first.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        let all = self.analysis.trace.names.diagnostics.iter();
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
        let describe = |view: &views::View| {
            let (shape, advice) = (
                view.shape(&self.analysis)?,
                view.is_empty(&self.analysis)?.then(|| view.why_empty(&self.analysis)),
            );
            let fields = shape.offered().into_iter().map(|field| &shape.fields()[field]);
            Ok(View {
                name: view.name.into(),
                question: view.question.into(),
                columns: fields
                    .map(|field| Column {
                        name: field.name.to_string(),
                        description: field.description.to_string(),
                    })
                    .collect(),
                why_empty: advice.map(|advice| format!("{} {}", advice.why, advice.remedy)),
            })
        };
        views::all().map(describe).collect::<tracewell_analysis::Result<_>>().map_err(Error::of_analysis)
    }

    /// The rows of a view, such as `processes` or `file_io`. Only `columns` are read; none means all.
    pub fn rows(&self, view: &str, columns: &[&str], filter: &Filter) -> Result<Rows<'_>> {
        let opened = views::find(view).and_then(|view| view.open(&self.analysis, &filter.0, columns));
        opened.and_then(|opened| Rows::new(opened, columns)).map_err(Error::of_analysis)
    }

    /// Records of every kind, in time order. A condition may name one of their fields.
    pub fn events(&self, filter: &Filter) -> Result<Events<'_>> {
        self.rows(views::ALL_EVENTS.name, &Events::COLUMNS, filter).map(Events)
    }

    /// Runs a query in SQLite's dialect, in which each view is a table.
    pub fn sql(&self, query: &str) -> Result<Rows<'_>> {
        let rows = self.analysis.sql(query, &Selection::default());
        rows.and_then(|rows| Rows::new(views::Opened::whole(&self.analysis, rows), &[]))
            .map_err(Error::of_analysis)
    }

    /// Sums a view's stacks.
    pub fn stacks(&self, query: &StackQuery) -> Result<StackView> {
        query.run(&self.analysis).map_err(Error::of_analysis)
    }
}

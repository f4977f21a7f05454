//! The traces that the page shows.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use tracewell_analysis::Selection;
use tracewell_answers::{Following, Pair, Stage, Subject};
use tracewell_base::Progress;
use tracewell_engine::{Notes, SymbolOptions};

use crate::notebook::{Notebook, NotesRequest};

/// How long one request waits for a recording to grow.
const PATIENCE: Duration = Duration::from_secs(2);

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// How the traces were opened, which a command needs so as to give the same answers.
#[derive(Clone, Default)]
pub struct Reading {
    /// Where the page may have symbols and sources looked for.
    pub symbols: SymbolOptions,
    /// Options of the command line, apart from those of `selection`.
    pub options: Vec<String>,
    /// What they were narrowed to.
    pub selection: Selection,
}

/// What is open at one moment. A change replaces it as a whole, and with it every answer that was kept.
pub(crate) struct Open {
    /// One trace, or two to compare.
    pub subjects: Vec<Arc<Subject>>,
    pub reading: Reading,
    /// Rises with each change.
    pub version: u32,
    pair: Option<Pair>,
    /// The same with the heap priorities that were last asked for.
    with_priorities: Mutex<Option<(String, Arc<Open>)>>,
}

impl Open {
    fn new(subjects: Vec<Subject>, reading: Reading, version: u32) -> Arc<Self> {
        let subjects: Vec<_> = subjects.into_iter().map(Arc::new).collect();
        let pair = match &subjects[..] {
            [base, test] => Some(Pair::new(base.clone(), test.clone())),
            _ => None,
        };
        Arc::new(Self { subjects, reading, version, pair, with_priorities: Mutex::default() })
    }

    pub fn pair(&self) -> Result<&Pair> {
        self.pair.as_ref().context("there is no second trace")
    }

    pub fn subject(&self, trace: usize) -> Result<&Arc<Subject>> {
        self.subjects.get(trace).context("there is no second trace")
    }

    pub fn with_priorities(&self, list: &str) -> Result<Arc<Self>> {
        let mut latest = lock(&self.with_priorities);
        if let Some((_, open)) = latest.as_ref().filter(|(known, _)| known == list) {
            return Ok(open.clone());
        }
        let subjects = self.subjects.iter().map(|subject| subject.with_priorities(list));
        let open = Self::new(subjects.collect::<Result<_, _>>()?, self.reading.clone(), self.version);
        *latest = Some((list.into(), open.clone()));
        Ok(open)
    }
}

/// A recording that the page follows. What is open changes only when the page asks, so it holds still under a user who
/// looks closer.
struct Live {
    following: Following,
    stage: Stage,
    /// What is newer than what is open.
    waiting: Option<Subject>,
}

pub struct Viewer {
    open: Mutex<Arc<Open>>,
    live: Option<Mutex<Live>>,
    notes: Mutex<Notebook>,
    pub(crate) progress: Progress,
}

impl Viewer {
    pub fn new(subjects: Vec<Subject>, reading: Reading, notes: Notes) -> Self {
        let open = Mutex::new(Open::new(subjects, reading, 0));
        Self { open, live: None, notes: Mutex::new(Notebook::new(notes)), progress: Progress::default() }
    }

    /// Waits until the recording has something to show.
    pub fn following(mut following: Following, mut reading: Reading) -> Result<Self> {
        let (stage, subject) = loop {
            match following.wait(PATIENCE)? {
                (stage, Some(subject)) => break (stage, subject),
                (Stage::Over, None) => anyhow::bail!("the recording ended, and left no trace to show"),
                _ => {}
            }
        };
        let manifest = &subject.analysis.trace.manifest;
        reading.selection = Self::time_of(stage, &subject);
        let notes = Notes::of(manifest, &subject.files);
        let live = (stage != Stage::Over).then(|| Mutex::new(Live { following, stage, waiting: None }));
        Ok(Self { live, ..Self::new(vec![subject], reading, notes) })
    }

    /// A command would read all of a recording, of which the page has only the end.
    fn time_of(stage: Stage, subject: &Subject) -> Selection {
        let span = Some(subject.analysis.span(&Selection::default())).filter(|_| stage != Stage::Over);
        Selection {
            from_ns: span.map(|span| span.from_ns),
            to_ns: span.map(|span| span.to_ns),
            ..Selection::default()
        }
    }

    pub(crate) fn open(&self) -> Arc<Open> {
        lock(&self.open).clone()
    }

    pub(crate) fn replace(&self, subjects: Vec<Subject>, reading: Reading) -> Arc<Open> {
        let mut open = lock(&self.open);
        *open = Open::new(subjects, reading, open.version + 1);
        open.clone()
    }

    pub(crate) fn is_live(&self) -> bool {
        self.live.is_some()
    }

    /// Waits a little for the recording to grow, and tells whether there is something newer to open.
    pub(crate) fn await_growth(&self) -> Result<(Stage, bool)> {
        let Some(mut live) = self.live.as_ref().map(lock) else { return Ok((Stage::Over, false)) };
        if live.stage != Stage::Over {
            let patience = if live.waiting.is_some() { Duration::ZERO } else { PATIENCE };
            let (stage, subject) = live.following.wait(patience)?;
            (live.stage, live.waiting) = (stage, subject.or(live.waiting.take()));
        }
        Ok((live.stage, live.waiting.is_some()))
    }

    pub(crate) fn open_latest(&self) -> Arc<Open> {
        let latest =
            self.live.as_ref().map(lock).and_then(|mut live| Some((live.stage, live.waiting.take()?)));
        let Some((stage, subject)) = latest else { return self.open() };
        let reading = Reading { selection: Self::time_of(stage, &subject), ..self.open().reading.clone() };
        self.replace(vec![subject], reading)
    }

    pub(crate) fn notes(&self) -> Option<String> {
        lock(&self.notes).read()
    }

    pub(crate) fn write_notes(&self, asked: NotesRequest) -> Result<Vec<String>> {
        lock(&self.notes).write(asked).context("the notes cannot be kept; save a copy to keep them")
    }
}

//! The traces that the page shows.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use tracewell_answers::{Pair, Subject};
use tracewell_base::Progress;
use tracewell_engine::SymbolOptions;

/// What is open at one moment. Loading symbols replaces it as a whole, and with it every answer that was kept.
pub(crate) struct Open {
    /// One trace, or two to compare.
    pub subjects: Vec<Arc<Subject>>,
    pair: Option<Pair>,
}

impl Open {
    fn new(subjects: Vec<Arc<Subject>>) -> Arc<Self> {
        let pair = match &subjects[..] {
            [base, test] => Some(Pair::new(base.clone(), test.clone())),
            _ => None,
        };
        Arc::new(Self { subjects, pair })
    }

    pub fn pair(&self) -> Result<&Pair> {
        self.pair.as_ref().context("there is no second trace")
    }
}

pub struct Viewer {
    open: Mutex<Arc<Open>>,
    pub(crate) symbols: SymbolOptions,
    pub(crate) progress: Progress,
}

impl Viewer {
    /// `symbols` say where the page may have symbols and sources looked for.
    pub fn new(subjects: Vec<Subject>, symbols: SymbolOptions) -> Self {
        let open = Open::new(subjects.into_iter().map(Arc::new).collect());
        Self { open: Mutex::new(open), symbols, progress: Progress::default() }
    }

    pub(crate) fn open(&self) -> Arc<Open> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn replace(&self, trace: usize, subject: Subject) {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        let mut subjects = open.subjects.clone();
        subjects[trace] = Arc::new(subject);
        *open = Open::new(subjects);
    }
}

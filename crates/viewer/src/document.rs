//! An open trace, and the answers about it that the page asks for again and again.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use tracewell_analysis::graph::Summary;
use tracewell_analysis::pivot::Tallies;
use tracewell_analysis::stacks::{Comparison, StackView, Stacks};
use tracewell_analysis::{Analysis, Result, Rows};
use tracewell_model::Trace;

const COLUMN_CACHE_BYTES: usize = 2 << 30;

/// The latest few answers, by the text of their questions. Panels ask the same thing at once, so a second asker
/// waits for the first.
pub(crate) struct Recent<T, const KEPT: usize = 4>(Mutex<VecDeque<(String, Slot<T>)>>);

type Slot<T> = Arc<Mutex<Option<Arc<T>>>>;

impl<T, const KEPT: usize> Default for Recent<T, KEPT> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T, const KEPT: usize> Recent<T, KEPT> {
    pub fn get(&self, question: impl std::fmt::Debug, answer: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let question = format!("{question:?}");
        let slot = {
            let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            let known = kept
                .iter()
                .position(|(known, _)| *known == question)
                .and_then(|position| kept.remove(position));
            let entry = known.unwrap_or_else(|| (question, Slot::default()));
            let slot = entry.1.clone();
            kept.push_front(entry);
            kept.truncate(KEPT);
            slot
        };
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        match &*slot {
            Some(known) => Ok(known.clone()),
            None => Ok(slot.insert(Arc::new(answer()?)).clone()),
        }
    }
}

/// Replaced as a whole when symbols are loaded.
pub(crate) struct Loaded {
    pub analysis: Analysis,
    pub stacks: Recent<Stacks>,
    pub views: Recent<StackView>,
    pub comparisons: Recent<Comparison>,
    pub results: Recent<Rows>,
    pub tallies: Recent<Tallies, 64>,
    pub tiles: Recent<Summary, 24>,
}

pub struct Document {
    pub(crate) title: String,
    pub(crate) files: Vec<PathBuf>,
    loaded: Mutex<Arc<Loaded>>,
}

fn loaded(analysis: Analysis) -> Arc<Loaded> {
    Arc::new(Loaded {
        analysis,
        stacks: Recent::default(),
        views: Recent::default(),
        comparisons: Recent::default(),
        results: Recent::default(),
        tallies: Recent::default(),
        tiles: Recent::default(),
    })
}

impl Document {
    /// `files` are those that `trace` was opened from.
    pub fn new(trace: Trace, title: String, files: Vec<PathBuf>) -> Self {
        Self { title, files, loaded: Mutex::new(loaded(Analysis::with_cache(trace, COLUMN_CACHE_BYTES))) }
    }

    pub(crate) fn loaded(&self) -> Arc<Loaded> {
        self.loaded.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn replace(&self, analysis: Analysis) {
        *self.loaded.lock().unwrap_or_else(PoisonError::into_inner) = loaded(analysis);
    }
}

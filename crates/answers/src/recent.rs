//! The latest few answers of one kind.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use crate::Result;

type Slot<T> = Arc<Mutex<Option<Arc<T>>>>;

/// Panels ask the same thing at once, so a second asker waits for the first.
pub(crate) struct Recent<Question, T, const KEPT: usize = 4>(Mutex<VecDeque<(Question, Slot<T>)>>);

impl<Question, T, const KEPT: usize> Default for Recent<Question, T, KEPT> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<Question: Clone + PartialEq, T, const KEPT: usize> Recent<Question, T, KEPT> {
    fn slot(&self, question: &Question) -> Slot<T> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known =
            kept.iter().position(|(known, _)| known == question).and_then(|position| kept.remove(position));
        let (question, slot) = known.unwrap_or_else(|| (question.clone(), Slot::default()));
        kept.push_front((question, slot.clone()));
        kept.truncate(KEPT);
        slot
    }

    pub fn get(&self, question: &Question, answer: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let slot = self.slot(question);
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        match &*slot {
            Some(known) => Ok(known.clone()),
            None => Ok(slot.insert(Arc::new(answer()?)).clone()),
        }
    }
}

//! Stacks as SQL sees them: JSON arrays of names, so that `like` and `json_each` work on them.
//!
//! Each stack is spelled once and remembered by a hash of its text. So a function that is given that text need not
//! read it, and a result's column can become stacks again.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tracewell_base::FastMap;
use tracewell_model::Column;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::{FieldKind, Scan, StackNames};

/// Past either of these, what was kept is dropped, and is worked out again when it is needed.
const MAX_TEXT_BYTES: usize = 64 << 20;
const MAX_VERDICTS: usize = 1 << 20;

pub(super) const NOT_A_STACK: &str = "its first argument is not a stack";

/// The test of `stack_has`.
fn holding(part: &str) -> impl Fn(&str) -> bool + use<> {
    let part = part.to_lowercase();
    move |name| name.to_lowercase().contains(&part)
}

/// Keeps the rows for which `stack_has` holds of a field.
pub(super) fn keep_holding(scan: &mut Scan, field: usize, part: &str) {
    let has_it = match &scan.field(field).kind {
        FieldKind::Stack(stacks) => stacks.tree().by_stack(&stacks.tree().nodes_with(holding(part))),
        _ => Vec::new(),
    };
    scan.keep_marked(field, has_it);
}

#[derive(Default)]
struct Known {
    names: Option<Arc<dyn StackNames>>,
    texts: FastMap<usize, Box<str>>,
    text_bytes: usize,
    stack_of_text: FastMap<u128, usize>,
    /// What `stack_has` gave, by the hashes of its two arguments.
    verdicts: FastMap<(u128, u64), bool>,
}

#[derive(Default)]
pub(super) struct StackTexts(Mutex<Known>);

impl StackTexts {
    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn with_text<T>(&self, names: &Arc<dyn StackNames>, stack: usize, read: impl FnOnce(&str) -> T) -> T {
        let known = &mut *self.known();
        if known.text_bytes > MAX_TEXT_BYTES {
            known.texts.clear();
            known.text_bytes = 0;
        }
        read(known.texts.entry(stack).or_insert_with(|| {
            let text = serde_json::to_string(&names.frames(stack)).unwrap_or_default();
            known.names.get_or_insert_with(|| names.clone());
            known.stack_of_text.insert(xxh3_128(text.as_bytes()), stack);
            known.text_bytes += text.len();
            text.into()
        }))
    }

    /// `None` if the text is no array of names.
    pub fn with_frames<T>(&self, text: &[u8], read: impl FnOnce(&[&str]) -> T) -> Option<T> {
        let known = self.known();
        if let (Some(names), Some(&stack)) = (&known.names, known.stack_of_text.get(&xxh3_128(text))) {
            return Some(read(&names.frames(stack)));
        }
        let frames: Vec<String> = serde_json::from_slice(text).ok()?;
        Some(read(&frames.iter().map(String::as_str).collect::<Vec<_>>()))
    }

    /// `None` if the text is no array of names.
    pub fn has(&self, text: &[u8], part: &[u8]) -> Option<bool> {
        let arguments = (xxh3_128(text), xxh3_64(part));
        if let Some(&verdict) = self.known().verdicts.get(&arguments) {
            return Some(verdict);
        }
        let holds = holding(&String::from_utf8_lossy(part));
        let verdict = self.with_frames(text, |frames| frames.iter().any(|name| holds(name)))?;
        let verdicts = &mut self.known().verdicts;
        if verdicts.len() >= MAX_VERDICTS {
            verdicts.clear();
        }
        verdicts.insert(arguments, verdict);
        Some(verdict)
    }

    /// The stack of each cell, if each is null or the text of one.
    pub fn ids_of(&self, column: &Column) -> Option<Vec<Option<usize>>> {
        let known = self.known();
        let stack_in = |row| match column.bytes(row) {
            Some(text) => known.stack_of_text.get(&xxh3_128(text)).copied().map(Some),
            None if column.number(row).is_some() => None,
            None => Some(None),
        };
        (0..column.len()).map(stack_in).collect()
    }
}

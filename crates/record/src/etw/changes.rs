//! Changes to the registry that can be undone by another process, even after a restart.
//!
//! How to undo each is noted before it is made. The notes are in the registry too, and not in a journal: whoever
//! could write them could have an administrator's `stop` change any key.

use std::io;

use serde::{Deserialize, Serialize};

use super::registry::{Listing, Registry, Value};

const NOTES: &str = r"SOFTWARE\Tracewell";

#[derive(PartialEq, Serialize, Deserialize)]
enum Undo {
    /// With what it was, if it existed.
    Value { key: String, name: String, earlier: Option<Value> },
    /// It was made on the way to a value, and stays if another program has put something in it.
    KeyIfEmpty(String),
    /// It is ours, with whatever Windows has added.
    Key(String),
}

/// Those of one owner.
#[derive(Clone, Copy)]
pub struct Changes<'a> {
    pub registry: &'a dyn Registry,
    pub owner: &'a str,
}

/// Those whose changes have not been undone.
pub fn owners(registry: &dyn Registry) -> Vec<String> {
    registry.list_key(NOTES).unwrap_or_default().values
}

pub fn remove_if_empty(registry: &dyn Registry, key: &str) -> io::Result<()> {
    if registry.list_key(key) == Some(Listing::default()) { registry.remove_key(key) } else { Ok(()) }
}

impl Changes<'_> {
    fn notes(&self) -> Vec<Undo> {
        let noted = self.registry.read_value(NOTES, self.owner);
        noted.and_then(|noted| serde_json::from_str(&noted.as_text()).ok()).unwrap_or_default()
    }

    fn note(&self, more: impl IntoIterator<Item = Undo>) -> io::Result<()> {
        let mut notes = self.notes();
        notes.extend(more);
        self.registry.write_value(NOTES, self.owner, &Value::text(&serde_json::to_string(&notes)?))
    }

    /// The outermost first.
    fn missing_keys(&self, key: &str) -> Vec<Undo> {
        let above = std::iter::successors(Some(key), |key| Some(key.rsplit_once('\\')?.0));
        let missing: Vec<_> = above.take_while(|key| self.registry.list_key(key).is_none()).collect();
        missing.into_iter().rev().map(|key| Undo::KeyIfEmpty(key.into())).collect()
    }

    /// A value that is so already is left to whoever set it.
    pub fn set(&self, key: &str, name: &str, value: &Value) -> io::Result<()> {
        let earlier = self.registry.read_value(key, name);
        if earlier.as_ref() == Some(value) {
            return Ok(());
        }
        let undo = Undo::Value { key: key.into(), name: name.into(), earlier };
        self.note(self.missing_keys(key).into_iter().chain([undo]))?;
        self.registry.write_value(key, name, value)
    }

    /// Takes a key that does not exist yet. What is then written in it goes with it.
    pub fn claim(&self, key: &str) -> io::Result<()> {
        if self.registry.list_key(key).is_some() {
            return Err(io::Error::new(io::ErrorKind::AlreadyExists, format!("{key} exists")));
        }
        self.note(self.missing_keys(key).into_iter().chain([Undo::Key(key.into())]))
    }

    pub fn undo(&self) -> io::Result<()> {
        let registry = self.registry;
        if registry.read_value(NOTES, self.owner).is_none() {
            return Ok(());
        }
        for undo in self.notes().iter().rev() {
            let outcome = match undo {
                Undo::Value { key, name, earlier: Some(earlier) } => registry.write_value(key, name, earlier),
                Undo::Value { key, name, earlier: None } => registry.remove_value(key, name),
                Undo::KeyIfEmpty(key) => remove_if_empty(registry, key),
                Undo::Key(key) => registry.remove_key(key),
            };
            outcome
                .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
        }
        registry.remove_value(NOTES, self.owner)?;
        remove_if_empty(registry, NOTES)
    }
}

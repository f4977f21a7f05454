//! Which of the names in a question are events' own fields.

use std::sync::Arc;

use tracewell_query::event_fields::{self, Key, WithFields};
use tracewell_query::{Field, Relation, Unit};

use crate::Result;

/// The unit that a name declares by its end, where whoever chose the name can declare it in no other way: a
/// provider for its fields, and a user for the computed columns of a view.
pub(super) fn unit_in_name(name: &str) -> Option<Unit> {
    let name = name.to_lowercase();
    let ends = [("_ns", Unit::Duration), ("bytes", Unit::Bytes), ("percent", Unit::Percent)];
    ends.into_iter().find(|(end, _)| name.ends_with(end)).map(|(_, unit)| unit)
}

/// Each of `names` that may mean a field beside these `columns`, once, with the key that finds it.
pub(super) fn keys_of<'a>(names: &[&'a str], columns: &[Field]) -> Vec<(&'a str, Key)> {
    let mut keys: Vec<(&str, Key)> = Vec::new();
    for name in names.iter().map(|name| name.trim()) {
        if keys.iter().all(|&(known, _)| known != name) {
            keys.extend(Key::of_name(name, columns).map(|key| (name, key)));
        }
    }
    keys
}

/// Makes a column of each of `names` that is no column yet, but a field of one of the events.
pub(super) fn with_event_fields(relation: Arc<dyn Relation>, names: &[&str]) -> Result<Arc<dyn Relation>> {
    let (names, keys): (Vec<&str>, Vec<Key>) = keys_of(names, relation.fields()).into_iter().unzip();
    if keys.is_empty() {
        return Ok(relation);
    }
    let are_found = event_fields::find(&relation, &keys)?;
    let mut extended = WithFields::new(relation)?;
    for ((name, key), is_found) in names.into_iter().zip(keys).zip(are_found) {
        if is_found {
            extended.add(event_fields::describe(name, unit_in_name(name)), key);
        }
    }
    Ok(Arc::new(extended))
}

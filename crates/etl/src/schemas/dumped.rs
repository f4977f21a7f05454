//! The flaws of manifests that a tool made from a registered provider, as PerfView's `DumpRegisteredManifest` does.

use roxmltree::Node;
use tracewell_base::xml::{self, attribute};

use super::types;

/// A dump gives the provider's name in place of its files'.
pub fn is_dumped(provider: Node) -> bool {
    attribute(provider, "source").is_some()
        && attribute(provider, "resourceFileName") == attribute(provider, "name")
}

/// What a dump calls an event that has no task.
pub fn is_placeholder(name: &str) -> bool {
    name.strip_prefix("task_").is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
}

/// A dump puts the name of a value into an id, with its quotes and brackets. Such a value loses only its name.
pub fn without_broken_lines(text: &str) -> String {
    let is_broken = |line: &str| {
        let line = line.trim();
        let is_name = line.starts_with("<map value=") || line.starts_with("<string id=\"map_");
        is_name && line.ends_with("/>") && line.matches("/>").count() == 1 && xml::parse(line).is_err()
    };
    text.lines().map(|line| if is_broken(line) { "" } else { line }).collect::<Vec<_>>().join("\n")
}

/// A template's members, as far as its first struct. A dump has lost that struct's members, and gives as its type
/// the place where they began: just after the last field.
pub fn described<'s, 'a>(members: &'s [Node<'a, 'a>], is_dumped: bool) -> &'s [Node<'a, 'a>] {
    let is_lost = |&member: &Node<'a, 'a>| {
        let Some(name) = attribute(member, "inType").and_then(|name| name.rsplit(':').next()) else {
            return false;
        };
        match types::in_type_named(name) {
            Some(number) => {
                is_dumped && attribute(member, "count").is_some() && usize::from(number) == members.len()
            }
            None => is_dumped || name.parse::<u16>().is_ok(),
        }
    };
    &members[..members.iter().position(is_lost).unwrap_or(members.len())]
}

//! Reads WPA's `.stacktags` files.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use roxmltree::{Document, Node};
use tracewell_stacks::{Entrypoint, Hint, StackTag};

use crate::error::InFile;
use crate::{Error, Result};

const MAX_BYTES: u64 = 16 << 20;
const MAX_NESTING: usize = 100;

pub fn read_stack_tags(path: &Path) -> Result<Vec<StackTag>> {
    let mut text = String::new();
    let read = |file: File| {
        encoding_rs_io::DecodeReaderBytes::new(file).take(MAX_BYTES + 1).read_to_string(&mut text)
    };
    if File::open(path).and_then(read).in_file(path.display())? as u64 > MAX_BYTES {
        return Err(Error::new(
            path.display(),
            format_args!("it is over the limit of {} MiB", MAX_BYTES >> 20),
        ));
    }
    parse(&text).in_file(path.display())
}

fn is(node: &Node<'_, '_>, name: &str) -> bool {
    node.tag_name().name().eq_ignore_ascii_case(name)
}

fn is_tag(node: &Node<'_, '_>) -> bool {
    is(node, "Tag") || is(node, "HintTag")
}

fn attribute<'a>(node: &Node<'a, '_>, name: &str) -> Option<&'a str> {
    node.attributes()
        .find(|attribute| attribute.name().eq_ignore_ascii_case(name))
        .map(|attribute| attribute.value().trim())
}

fn parse(text: &str) -> std::result::Result<Vec<StackTag>, String> {
    let document = Document::parse(text.trim_start_matches(['\u{feff}', ' ', '\t', '\r', '\n']))
        .map_err(|error| format!("it is not XML: {error}"))?;
    let mut tags = Vec::new();
    for node in document.descendants().filter(is_tag) {
        let line = || document.text_pos_at(node.range().start).row;
        if node.ancestors().nth(MAX_NESTING).is_some() {
            return Err(format!("line {}: tags are nested past the limit of {MAX_NESTING}", line()));
        }
        let names = node.ancestors().filter(is_tag).filter_map(|tag| attribute(&tag, "Name"));
        let mut path: Vec<String> = names.filter(|name| !name.is_empty()).map(Into::into).collect();
        path.reverse();
        let priority = attribute(&node, "Priority").unwrap_or("0");
        let priority = priority
            .parse()
            .map_err(|_| format!("line {}: the priority `{priority}` is not a whole number", line()))?;
        let entrypoints = node.children().filter(|child| is(child, "Entrypoint")).map(|entry| Entrypoint {
            module: attribute(&entry, "Module").unwrap_or("*").into(),
            method: attribute(&entry, "Method").unwrap_or("*").into(),
        });
        let hint = attribute(&node, "HintOperator").map(|operator| Hint {
            is_caller: operator.eq_ignore_ascii_case("Caller"),
            only_module: !attribute(&node, "OnlyShowModule")
                .is_some_and(|value| value.eq_ignore_ascii_case("false")),
        });
        tags.push(StackTag { path, priority, entrypoints: entrypoints.collect(), hint });
    }
    if tags.is_empty() { Err("it holds no Tag element".into()) } else { Ok(tags) }
}

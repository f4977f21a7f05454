//! Reads WPA's `.stacktags` files.

use std::path::Path;

use roxmltree::Node;
use tracewell_base::read_text;
use tracewell_base::xml::{self, attribute, is};
use tracewell_stacks::{Entrypoint, Hint, StackTag};

use crate::error::{InFile, Result};

pub fn read_stack_tags(path: &Path) -> Result<Vec<StackTag>> {
    parse(&read_text(path).in_file(path.display())?).in_file(path.display())
}

fn is_tag(node: &Node<'_, '_>) -> bool {
    is(*node, "Tag") || is(*node, "HintTag")
}

fn parse(text: &str) -> std::result::Result<Vec<StackTag>, String> {
    let document = xml::parse(text)?;
    let mut tags = Vec::new();
    for node in document.descendants().filter(is_tag) {
        let names = node.ancestors().filter(is_tag).filter_map(|tag| attribute(tag, "Name"));
        let mut path: Vec<String> = names.map(Into::into).collect();
        path.reverse();
        let priority = attribute(node, "Priority").unwrap_or("0");
        let priority = priority
            .parse()
            .map_err(|_| xml::at(node, format_args!("the priority `{priority}` is not a whole number")))?;
        let entrypoints = node.children().filter(|child| is(*child, "Entrypoint")).map(|entry| Entrypoint {
            module: attribute(entry, "Module").unwrap_or("*").into(),
            method: attribute(entry, "Method").unwrap_or("*").into(),
        });
        let hint = attribute(node, "HintOperator").map(|operator| Hint {
            is_caller: operator.eq_ignore_ascii_case("Caller"),
            only_module: !attribute(node, "OnlyShowModule")
                .is_some_and(|value| value.eq_ignore_ascii_case("false")),
        });
        tags.push(StackTag { path, priority, entrypoints: entrypoints.collect(), hint });
    }
    if tags.is_empty() { Err("it holds no Tag element".into()) } else { Ok(tags) }
}

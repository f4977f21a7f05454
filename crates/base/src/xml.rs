//! Reading hand-written XML: names match in any letter case and namespace, and errors give the line.

use std::fmt::Display;

use roxmltree::{Document, Node};

use crate::{Guid, parse_guid, parse_whole};

/// The parser recurses, so deeper documents could overflow its stack.
const MAX_DEPTH: usize = 200;

pub fn parse(text: &str) -> Result<Document<'_>, String> {
    if depth(text) > MAX_DEPTH {
        return Err(format!("its elements nest past the limit of {MAX_DEPTH}"));
    }
    // An XML declaration must come first, but editors leave blank lines above it.
    Document::parse(text.trim_start()).map_err(|cause| format!("it is not well-formed XML: {cause}"))
}

/// roxmltree has no limit on depth and cannot be stopped, so this pass, which builds nothing, comes first.
fn depth(text: &str) -> usize {
    use quick_xml::events::Event;
    let mut reader = quick_xml::Reader::from_str(text);
    let mut depth = 0usize;
    let mut deepest = 0;
    loop {
        match reader.read_event() {
            Ok(Event::Start(_)) => depth += 1,
            Ok(Event::End(_)) => depth = depth.saturating_sub(1),
            Ok(Event::Eof) | Err(_) => return deepest,
            Ok(_) => {}
        }
        deepest = deepest.max(depth);
    }
}

pub fn is(node: Node, name: &str) -> bool {
    node.tag_name().name().eq_ignore_ascii_case(name)
}

pub fn children<'a>(node: Node<'a, 'a>, name: &'static str) -> impl Iterator<Item = Node<'a, 'a>> {
    node.children().filter(move |child| is(*child, name))
}

pub fn descendants<'a>(node: Node<'a, 'a>, name: &'static str) -> impl Iterator<Item = Node<'a, 'a>> {
    node.descendants().filter(move |child| is(*child, name))
}

/// `None` if it is empty.
pub fn attribute<'a>(node: Node<'a, 'a>, name: &str) -> Option<&'a str> {
    let found = node.attributes().find(|attribute| attribute.name().eq_ignore_ascii_case(name))?;
    Some(found.value().trim()).filter(|value| !value.is_empty())
}

pub fn at(node: Node, problem: impl Display) -> String {
    format!("line {}: {problem}", node.document().text_pos_at(node.range().start).row)
}

pub fn optional_number<T: TryFrom<i128>>(node: Node, name: &str) -> Result<Option<T>, String> {
    let parse = |text| {
        parse_whole(text).ok_or_else(|| at(node, format_args!("{name}=\"{text}\" is not a number in range")))
    };
    attribute(node, name).map(parse).transpose()
}

pub fn guid(node: Node, name: &str) -> Result<Guid, String> {
    let text = attribute(node, name).unwrap_or_default();
    parse_guid(text).ok_or_else(|| at(node, format_args!("{name}=\"{text}\" is not a GUID")))
}

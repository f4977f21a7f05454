//! Instrumentation manifests: the XML in which a provider declares its events.

use std::sync::Arc;

use roxmltree::Node;
use tracewell_base::xml::{self, attribute, children, descendants, is};
use tracewell_base::{FastMap, parse_whole};
use tracewell_fields::{Amount, Field, Layout, Shown, Type, ValueNames};

use super::dumped;
use super::message::Message;
use super::schema::{Schema, SchemaSet, event_name};
use super::types;
use crate::container::record::Source;

/// The opcodes that need no declaration.
const OPCODES: [(&str, u8); 3] = [("win:Start", 1), ("win:Stop", 2), ("win:Info", 0)];

/// Adds every event of every provider.
pub fn add(schemas: &mut SchemaSet, text: &str) -> Result<(), String> {
    let mended;
    let document = match xml::parse(text) {
        Ok(document) => document,
        Err(_) => {
            mended = dumped::without_broken_lines(text);
            xml::parse(&mended)?
        }
    };
    // Of several languages English is taken, or else the first.
    let is_english =
        |node: &Node| attribute(*node, "culture").is_some_and(|culture| culture.starts_with("en"));
    let mut languages: Vec<_> = descendants(document.root(), "resources").collect();
    languages.sort_by_key(|language| !is_english(language));
    let strings = languages.into_iter().rev().flat_map(|language| descendants(language, "string"));
    let strings =
        strings.filter_map(|node| Some((attribute(node, "id")?, node.attribute("value")?))).collect();
    let providers: Vec<_> =
        descendants(document.root(), "provider").filter(|node| attribute(*node, "guid").is_some()).collect();
    if providers.is_empty() {
        return Err("it is not an instrumentation manifest: it has no <provider> with a guid".into());
    }
    providers.into_iter().try_for_each(|node| Provider::new(node, &strings).add_to(schemas))
}

struct Provider<'a> {
    node: Node<'a, 'a>,
    strings: &'a FastMap<&'a str, &'a str>,
    templates: FastMap<&'a str, Node<'a, 'a>>,
    tasks: FastMap<&'a str, Node<'a, 'a>>,
    /// Those outside any task.
    opcodes: FastMap<&'a str, Node<'a, 'a>>,
    maps: FastMap<&'a str, Arc<ValueNames>>,
}

fn by<'a>(key: &str, nodes: impl Iterator<Item = Node<'a, 'a>>) -> FastMap<&'a str, Node<'a, 'a>> {
    nodes.filter_map(|node| Some((attribute(node, key)?, node))).collect()
}

fn members_of<'a>(parent: Node<'a, 'a>) -> impl Iterator<Item = Node<'a, 'a>> {
    parent.children().filter(|node| is(*node, "data") || is(*node, "struct"))
}

fn without_prefix(name: &str) -> &str {
    name.rsplit(':').next().unwrap_or(name)
}

impl<'a> Provider<'a> {
    fn new(node: Node<'a, 'a>, strings: &'a FastMap<&'a str, &'a str>) -> Self {
        let mut provider = Self {
            node,
            strings,
            templates: by("tid", descendants(node, "template")),
            tasks: by("name", descendants(node, "task")),
            opcodes: by("name", children(node, "opcodes").flat_map(|list| children(list, "opcode"))),
            maps: FastMap::default(),
        };
        for (name, map) in by("name", descendants(node, "valueMap").chain(descendants(node, "bitMap"))) {
            let entry =
                |node| Some((parse_whole(attribute(node, "value")?)?, provider.message(node)?.trim().into()));
            let names = children(map, "map").filter_map(entry).collect();
            provider.maps.insert(name, Arc::new(ValueNames { are_bits: is(map, "bitMap"), names }));
        }
        provider
    }

    fn message(&self, node: Node<'a, 'a>) -> Option<&'a str> {
        let message = attribute(node, "message")?;
        match message.strip_prefix("$(string.") {
            Some(id) => self.strings.get(id.trim_end_matches(')')).copied(),
            None => Some(message),
        }
    }

    fn add_to(&self, schemas: &mut SchemaSet) -> Result<(), String> {
        let provider = xml::guid(self.node, "guid")?;
        let provider_name = attribute(self.node, "name").unwrap_or_default();
        schemas.providers.insert(provider, provider_name.into());
        let is_dumped = dumped::is_dumped(self.node);
        for event in descendants(self.node, "event") {
            let id = xml::optional_number(event, "value")?
                .ok_or_else(|| xml::at(event, "an event has no value"))?;
            let version = xml::optional_number(event, "version")?.unwrap_or(0);
            let task_name = attribute(event, "task");
            let opcode_name = attribute(event, "opcode");
            let task = task_name.and_then(|name| self.tasks.get(name).copied());
            let is_named = |node: &Node| attribute(*node, "name") == opcode_name;
            let opcode = task.and_then(|task| descendants(task, "opcode").find(is_named));
            let opcode = opcode.or_else(|| self.opcodes.get(opcode_name?).copied());
            let shown = |node: Option<Node<'a, 'a>>, name| node.and_then(|node| self.message(node)).or(name);
            let task_name = shown(task, task_name);
            let opcode_name = shown(opcode, opcode_name);
            let mut name = match attribute(event, "symbol").filter(|_| task_name.is_none()) {
                Some(symbol) => Some(symbol.into()),
                None => event_name(task_name, opcode_name),
            };
            name.take_if(|name| is_dumped && dumped::is_placeholder(name));
            let mut members = Vec::new();
            if let Some(tid) = attribute(event, "template") {
                let missing = || xml::at(event, format_args!("there is no template \"{tid}\""));
                members.extend(members_of(*self.templates.get(tid).ok_or_else(missing)?));
            }
            let described = dumped::described(&members, is_dumped);
            let fields = described.iter().map(|&node| self.field(node)).collect::<Result<_, _>>()?;
            let schema = Schema {
                provider: provider_name.into(),
                name: name.unwrap_or_default(),
                is_partial: described.len() < members.len(),
                layout: Some(Layout::new(fields)),
                message: self.message(event).map(|text| Message::parse(text, 1)),
                ..Schema::default()
            };
            // A classic provider's records name the task by a GUID, and the event by its opcode.
            if let Some(class) =
                task.and_then(|task| tracewell_base::parse_guid(attribute(task, "eventGUID")?))
            {
                let declared = opcode
                    .and_then(|node| parse_whole(attribute(node, "mofValue").or(attribute(node, "value"))?));
                let usual = OPCODES.iter().find(|known| Some(known.0) == opcode_name).map(|known| known.1);
                if let Some(opcode) = declared.or(usual) {
                    schemas.insert(Source::Classic { class, opcode }, version, schema.clone());
                }
            }
            schemas.insert(Source::Event { provider, id, opcode: 0 }, version, schema);
        }
        Ok(())
    }

    fn field(&self, node: Node<'a, 'a>) -> Result<Field, String> {
        let name = attribute(node, "name").unwrap_or_default().to_owned();
        let amount = |key| {
            attribute(node, key)
                .map(|text| parse_whole(text).map_or_else(|| Amount::Field(text.into()), Amount::Fixed))
        };
        if is(node, "struct") {
            return Ok(Field {
                count: amount("count"),
                ..Field::new(
                    name,
                    Type::Struct(members_of(node).map(|node| self.field(node)).collect::<Result<_, _>>()?),
                )
            });
        }
        let in_type = attribute(node, "inType").unwrap_or_default();
        let known =
            types::in_type_named(without_prefix(in_type)).and_then(|number| types::field(name, number));
        let mut field =
            known.ok_or_else(|| xml::at(node, format_args!("the inType \"{in_type}\" is unknown")))?;
        field.count = amount("count");
        field.length = amount("length").filter(|length| *length != Amount::Fixed(0)).or(field.length);
        types::show_as(&mut field, without_prefix(attribute(node, "outType").unwrap_or_default()));
        if let Some(names) = attribute(node, "map").and_then(|name| self.maps.get(name)) {
            field.shown = Shown::Named(names.clone());
        }
        Ok(field)
    }
}

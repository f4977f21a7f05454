//! `.heapsnapshot`: the heap snapshots of Chrome and Node.js.

use std::io::Read;

use serde::Deserialize;
use tracewell_base::FastMap;
use tracewell_model::TraceWriter;
use tracewell_model::tables::Process;

use super::{HeapType, Snapshot};
use crate::error::{Error, Result};

#[derive(Deserialize)]
struct File {
    snapshot: Header,
    /// The fields of each node in turn.
    nodes: Vec<u64>,
    /// The same for edges, those of the first node first.
    edges: Vec<u32>,
    strings: Vec<Text>,
}

#[derive(Deserialize)]
struct Header {
    meta: Meta,
}

#[derive(Deserialize)]
struct Meta {
    node_fields: Vec<String>,
    node_types: Vec<serde_json::Value>,
    edge_fields: Vec<String>,
    edge_types: Vec<serde_json::Value>,
}

/// A JavaScript string, which may hold half of a surrogate pair.
struct Text(String);

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        struct Lossy;
        impl serde::de::Visitor<'_> for Lossy {
            type Value = Text;

            fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                out.write_str("a string")
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> std::result::Result<Text, E> {
                Ok(Text(String::from_utf8_lossy(bytes).into_owned()))
            }
        }
        deserializer.deserialize_bytes(Lossy)
    }
}

pub fn recognises(head: &str) -> bool {
    head.trim_start().starts_with('{')
        && ["\"snapshot\"", "\"node_fields\""].iter().all(|key| head.contains(key))
}

pub fn read(text: impl Read, writer: &mut TraceWriter) -> Result<()> {
    let file: File = serde_json::from_reader(std::io::BufReader::new(text))?;
    let snapshot = graph(&file, writer).ok_or_else(|| {
        Error::Invalid("this heap snapshot's nodes, edges and strings do not fit together".into())
    })?;
    drop(file);
    writer.manifest.source = "heapsnapshot".into();
    let process = writer.add_process(Process::default());
    snapshot.write(0, process, writer)
}

/// Objects go by their constructor, and the rest by their kind. The text of a string is not kept.
fn type_name(kind: &str, name: &str) -> String {
    match (kind, name) {
        ("synthetic", "") => "[root]".into(),
        ("object" | "native" | "synthetic", _) => name.into(),
        ("closure", "") => "(anonymous function)".into(),
        ("closure", _) => format!("{name}()"),
        ("hidden", _) => "(system)".into(),
        ("code", _) => "(compiled code)".into(),
        _ => format!("({kind})"),
    }
}

/// V8 gives a WeakMap's value two edges with one name, which ends in the id of the map's table: from that table, and from
/// the key. The value lives only as long as its key does.
fn weak_table_of(edge_name: &str) -> Option<u64> {
    edge_name.strip_suffix(')')?.rsplit_once(" pair in WeakMap (table @")?.1.parse().ok()
}

fn graph(file: &File, writer: &mut TraceWriter) -> Option<Snapshot> {
    let meta = &file.snapshot.meta;
    let position = |fields: &[String], name| fields.iter().position(|field| field == name);
    let [kind, name, id, size, edge_count] =
        ["type", "name", "id", "self_size", "edge_count"].map(|name| position(&meta.node_fields, name));
    let kind = kind?;
    let name = name?;
    let id = id?;
    let size = size?;
    let edge_count = edge_count?;
    let [edge_kind, label, target] =
        ["type", "name_or_index", "to_node"].map(|name| position(&meta.edge_fields, name));
    let edge_kind = edge_kind?;
    let label = label?;
    let target = target?;
    let kinds = Vec::<&str>::deserialize(meta.node_types.get(kind)?).ok()?;
    let edge_kinds = Vec::<&str>::deserialize(meta.edge_types.get(edge_kind)?).ok()?;

    let mut snapshot = Snapshot::new(0);
    let mut types = FastMap::default();
    let mut fields = vec![None; file.strings.len()];
    let mut edges = file.edges.chunks_exact(meta.edge_fields.len());
    for (object, node) in file.nodes.chunks_exact(meta.node_fields.len()).enumerate() {
        for _ in 0..node[edge_count] {
            let edge = edges.next()?;
            let field = match *edge_kinds.get(edge[edge_kind] as usize)? {
                // A shortcut repeats a longer path, except from the root.
                "weak" => continue,
                "shortcut" if object != 0 => continue,
                "element" | "hidden" => None,
                _ => {
                    let text = &file.strings.get(edge[label] as usize)?.0;
                    let is_index = text.bytes().all(|byte| byte.is_ascii_digit());
                    let name = match weak_table_of(text) {
                        Some(table) if table == node[id] => continue,
                        Some(_) => "(its value in a WeakMap)",
                        None => text,
                    };
                    (!is_index)
                        .then(|| *fields[edge[label] as usize].get_or_insert_with(|| writer.name(name)))
                }
            };
            snapshot.graph.refer_to(edge[target] / meta.node_fields.len() as u32);
            snapshot.fields.push(field);
        }
        let kind_name = *kinds.get(node[kind] as usize)?;
        let is_named = matches!(kind_name, "object" | "native" | "synthetic" | "closure");
        let text = if is_named { &file.strings.get(node[name] as usize)?.0 } else { "" };
        let type_index = *types.entry((node[kind], is_named.then_some(node[name]))).or_insert_with(|| {
            snapshot.types.push(HeapType { name: type_name(kind_name, text), ..HeapType::default() });
            snapshot.types.len() as u32 - 1
        });
        snapshot.end_object(type_index, node[size] as i64);
        snapshot.addresses.push(node[id]);
    }
    Some(snapshot)
}

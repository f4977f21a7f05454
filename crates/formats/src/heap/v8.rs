//! `.heapsnapshot`: the heap snapshots of Chrome and Node.js.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use tracewell_base::{FastMap, Input, Progress};
use tracewell_model::TraceWriter;
use tracewell_model::tables::Process;

use super::{HeapType, Snapshot};
use crate::error::{Error, Result};
use crate::json::unread::{Fields, Items, Json};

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

pub fn read(input: &Input, writer: &mut TraceWriter, progress: &Progress) -> Result<()> {
    let whole = Json::of_file(input, progress)?;
    let snapshot = graph(&whole.fields()?, writer).map_err(|error| whole.explain(error))?;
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

fn fitting<T>(found: Option<T>) -> Result<T> {
    found.ok_or_else(|| {
        Error::Invalid("this heap snapshot's nodes, edges and strings do not fit together".into())
    })
}

/// Takes the fields of the next node or edge, and tells whether they were all there.
#[inline]
fn fill<T: DeserializeOwned + Send>(fields: &mut [T], numbers: &mut Items<T>) -> Result<bool> {
    for field in fields {
        let Some(number) = numbers.next() else { return Ok(false) };
        *field = number?;
    }
    Ok(true)
}

/// `nodes` has the fields of each node in turn. `edges` has the same for edges, those of the first node first.
fn graph(file: &Fields, writer: &mut TraceWriter) -> Result<Snapshot> {
    let Header { meta } = file.required("snapshot")?.parse()?;
    let mut nodes = file.required("nodes")?.items::<u64>()?;
    let mut edges = file.required("edges")?.items::<u32>()?;
    let strings: Vec<Text> = file.required("strings")?.items()?.collect::<Result<_>>()?;
    let position = |fields: &[String], name| fitting(fields.iter().position(|field| field == name));
    let kind = position(&meta.node_fields, "type")?;
    let name = position(&meta.node_fields, "name")?;
    let id = position(&meta.node_fields, "id")?;
    let size = position(&meta.node_fields, "self_size")?;
    let edge_count = position(&meta.node_fields, "edge_count")?;
    let edge_kind = position(&meta.edge_fields, "type")?;
    let label = position(&meta.edge_fields, "name_or_index")?;
    let target = position(&meta.edge_fields, "to_node")?;
    let kinds = fitting(meta.node_types.get(kind).and_then(|list| Vec::<&str>::deserialize(list).ok()))?;
    let edge_kinds =
        fitting(meta.edge_types.get(edge_kind).and_then(|list| Vec::<&str>::deserialize(list).ok()))?;

    let mut snapshot = Snapshot::new(0);
    let mut types = FastMap::default();
    let mut fields = vec![None; strings.len()];
    let mut node = vec![0; meta.node_fields.len()];
    let mut edge = vec![0; meta.edge_fields.len()];
    while fill(&mut node, &mut nodes)? {
        let is_root = snapshot.addresses.is_empty();
        for _ in 0..node[edge_count] {
            fitting(fill(&mut edge, &mut edges)?.then_some(()))?;
            let field = match *fitting(edge_kinds.get(edge[edge_kind] as usize))? {
                // A shortcut repeats a longer path, except from the root.
                "weak" => continue,
                "shortcut" if !is_root => continue,
                "element" | "hidden" => None,
                _ => {
                    let text = &fitting(strings.get(edge[label] as usize))?.0;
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
        let kind_name = *fitting(kinds.get(node[kind] as usize))?;
        let is_named = matches!(kind_name, "object" | "native" | "synthetic" | "closure");
        let text = if is_named { &fitting(strings.get(node[name] as usize))?.0 } else { "" };
        let type_index = *types.entry((node[kind], is_named.then_some(node[name]))).or_insert_with(|| {
            snapshot.types.push(HeapType { name: type_name(kind_name, text), ..HeapType::default() });
            snapshot.types.len() as u32 - 1
        });
        snapshot.end_object(type_index, node[size] as i64);
        snapshot.addresses.push(node[id]);
    }
    Ok(snapshot)
}

//! Heap snapshots. Each reader gives a [`Snapshot`], whose trees are worked out here as its rows are written.

pub mod gcdump;
mod serialized;
pub mod v8;

use tracewell_model::tables::{Frame, HeapObject, HeapReference, Module};
use tracewell_model::{Address, FrameId, ModuleId, NameId, ProcessId, StackId, TraceWriter};
use tracewell_stacks::heap::{Chains, DEFAULT_PRIORITIES, Graph, NO_OBJECT, Priorities, Tree, UNREACHABLE};

use crate::error::{Error, Result};

/// Objects and references are numbered with 31 bits.
const MAX_COUNT: usize = i32::MAX as usize;

#[derive(Default)]
pub struct HeapType {
    pub name: String,
    pub module: Option<String>,
    /// How many objects each one of this type stands for, in a sampled snapshot.
    pub scale: Option<f64>,
}

pub struct Snapshot {
    pub graph: Graph,
    pub types: Vec<HeapType>,
    /// For each object.
    pub object_types: Vec<u32>,
    pub bytes: Vec<i64>,
    /// 0 for what has none, such as a group of roots.
    pub addresses: Vec<u64>,
    /// For each reference, or for none.
    pub fields: Vec<Option<NameId>>,
}

/// A type's name as PerfView shows it, without the namespaces that nearly every .NET type has.
fn short_type_name(name: &str) -> String {
    const DROPPED: [&str; 5] = [
        "Collections.Generic.",
        "Collections.Concurrent.",
        "Collections.ObjectModel.",
        "Collections.",
        "Threading.",
    ];
    let mut parts = name.split("System.");
    let mut short = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        if short.ends_with(|last: char| last.is_alphanumeric() || "._".contains(last)) {
            short.extend(["System.", part]);
        } else {
            short += DROPPED.iter().find_map(|prefix| part.strip_prefix(prefix)).unwrap_or(part);
        }
    }
    short
}

/// Each object's stack of types.
fn stacks_of(
    tree: &Tree,
    types: &[u32],
    frames: &[FrameId],
    writer: &mut TraceWriter,
) -> impl Fn(usize) -> Option<StackId> + use<> {
    let chains = Chains::new(tree, types, frames.len() as u32 - 1);
    let stacks = chains.translate(|parent, label| writer.stack(parent, frames[label as usize]));
    let of_objects = chains.of_objects;
    move |object| stacks[of_objects[object] as usize]
}

impl Snapshot {
    pub fn new(root: u32) -> Self {
        let graph = Graph::new(root);
        let types = Vec::new();
        let fields = Vec::new();
        Self { graph, types, object_types: Vec::new(), bytes: Vec::new(), addresses: Vec::new(), fields }
    }

    /// Adds the object whose references were just given to `graph`.
    #[inline]
    pub fn end_object(&mut self, type_index: u32, bytes: i64) {
        self.graph.end_object();
        self.object_types.push(type_index);
        self.bytes.push(bytes.max(0));
    }

    fn check(&self) -> Result<()> {
        let count = self.graph.object_count();
        let problem = if count.max(self.graph.reference_count()) > MAX_COUNT {
            format!("it is over the limit of {MAX_COUNT} objects or references")
        } else if self.graph.root as usize >= count {
            "its root is missing".into()
        } else if let Some((source, _)) =
            self.graph.references().find(|&(_, target)| target as usize >= count)
        {
            format!("object {source} refers to one that is missing")
        } else if let Some(object) =
            self.object_types.iter().position(|&index| index as usize >= self.types.len())
        {
            format!("the type of object {object} is missing")
        } else {
            return Ok(());
        };
        Err(Error::Invalid(format!("this heap snapshot cannot be read: {problem}")))
    }

    pub fn write(self, time_ns: i64, process: ProcessId, writer: &mut TraceWriter) -> Result<()> {
        self.check()?;
        let Self { graph, types, object_types, bytes, addresses, fields } = self;
        let WrittenTypes { names, frames, priorities } = WrittenTypes::of(&types, writer)?;
        let process = Some(process);
        let mut fields = fields.into_iter();
        let owners = graph.owners(|object| priorities[object_types[object as usize] as usize]);
        let write_references = || {
            for (source, target) in graph.references() {
                let field = fields.next().flatten();
                writer.push(&HeapReference {
                    time_ns,
                    process,
                    source: source as i32,
                    target: target as i32,
                    field,
                });
            }
            stacks_of(&owners, &object_types, &frames, writer)
        };
        let (dominators, stack) = rayon::join(|| graph.dominators(&owners), write_references);
        drop((graph, fields));

        let dominator_stack = stacks_of(&dominators, &object_types, &frames, writer);
        let scale = |object: usize| types[object_types[object] as usize].scale;
        let scaled = |(object, &bytes): (usize, &i64)| {
            scale(object).map_or(bytes, |scale| (bytes as f64 * scale).round() as i64)
        };
        let retained = dominators.sum_up(bytes.iter().enumerate().map(scaled).collect());
        let reachable = owners.reachable();
        for (object, &bytes) in bytes.iter().enumerate() {
            let (name, module) = names[object_types[object] as usize];
            let parent = |tree: &Tree| {
                Some(tree.parents[object]).filter(|&parent| parent != NO_OBJECT).map(|parent| parent as i32)
            };
            writer.push(&HeapObject {
                time_ns,
                process,
                object: object as i32,
                r#type: name,
                module,
                address: addresses
                    .get(object)
                    .filter(|&&address| address != 0)
                    .map(|&address| Address(address)),
                bytes,
                scale: scale(object),
                retained_bytes: retained[object],
                reachable: reachable[object],
                owner: parent(&owners),
                dominator: parent(&dominators),
                stack: stack(object),
                dominator_stack: dominator_stack(object),
            });
        }
        writer.manifest.records += bytes.len() as u64;
        Ok(())
    }
}

/// What stands for each type in the trace.
#[derive(Default)]
struct WrittenTypes {
    names: Vec<(NameId, Option<ModuleId>)>,
    /// With one more, for what is unreachable.
    frames: Vec<FrameId>,
    priorities: Vec<f32>,
}

impl WrittenTypes {
    fn of(types: &[HeapType], writer: &mut TraceWriter) -> Result<Self> {
        let rules =
            Priorities::parse(DEFAULT_PRIORITIES).map_err(|fault| Error::Invalid(fault.to_string()))?;
        let mut written = Self::default();
        for HeapType { name, module, .. } in types {
            let short = short_type_name(name);
            let module = module.as_ref().filter(|path| !path.is_empty()).map(Module::at);
            let long_name = module.as_ref().map(|module| format!("{}!{short}", module.long_name()));
            written.priorities.push(rules.of(long_name.as_ref().unwrap_or(&short)));
            let module = module.map(|module| writer.module(&module));
            let short = writer.name(&short);
            written.names.push((writer.name(name), module));
            written.frames.push(writer.frame(Frame { module, address: None, name: Some(short) }));
        }
        written.frames.push(writer.named_frame(UNREACHABLE));
        Ok(written)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_frameworks_own_namespaces_are_dropped() {
        let name = "System.Collections.Generic.List<System.Threading.Tasks.Task<My.FileSystem.Entry>>";
        assert_eq!(super::short_type_name(name), "List<Tasks.Task<My.FileSystem.Entry>>");
    }
}

//! Names managed code, from the runtime's method and module events.
//!
//! A method names its module by a handle that may be described only later, by rundown. So a module gets its
//! row when a method first needs it, and the row is completed when the description comes.

use tracewell_base::{Cursor, FastMap, Guid, push_utf16};
use tracewell_model::tables::{Method, Module};
use tracewell_model::{Code, ModuleId, NameId, ProcessId, Region, TraceWriter};

use crate::ids::{rundown, runtime};
use crate::provider::Provider;

const METHOD_IS_DYNAMIC: u32 = 0x1;
const METHOD_IS_JITTED: u32 = 0x8;
/// The path of a module that no event describes, as in PerfView.
const UNKNOWN_MODULE: &str = "ManagedModule";

/// An event that says where managed code is.
pub struct CodeEvent<'a>(Kind<'a>);

enum Kind<'a> {
    Method {
        change: Change,
        id: u64,
        module: u64,
        start: u64,
        size: u32,
        token: u32,
        flags: u32,
        names: Cursor<'a>,
    },
    IlMap {
        method: u64,
        pairs: Vec<u8>,
    },
    Module {
        handle: u64,
        description: Module,
    },
}

#[derive(Clone, Copy)]
enum Change {
    Loaded,
    Unloaded,
    /// Listed by rundown, so loaded at some earlier time.
    Present,
}

impl<'a> CodeEvent<'a> {
    /// `None` for any other event, and for one that is cut short.
    pub fn parse(provider: Provider, id: u16, payload: Cursor<'a>) -> Option<Self> {
        let kind = match (provider, id) {
            (Provider::Runtime, runtime::METHOD_LOAD) => method(Change::Loaded, payload),
            (Provider::Runtime, runtime::METHOD_UNLOAD) => method(Change::Unloaded, payload),
            // Version 2 of the runtime had no rundown provider.
            (Provider::Rundown, rundown::METHOD_AT_START | rundown::METHOD_AT_END)
            | (Provider::Runtime, runtime::METHOD_AT_START | runtime::METHOD_AT_END) => {
                method(Change::Present, payload)
            }
            (Provider::Rundown, rundown::MODULE_AT_START | rundown::MODULE_AT_END)
            | (Provider::Runtime, runtime::MODULE_AT_START | runtime::MODULE_AT_END)
            | (Provider::Runtime, runtime::MODULE_LOAD | runtime::MODULE_UNLOAD) => module(payload),
            (Provider::Runtime, runtime::IL_MAP)
            | (Provider::Rundown, rundown::IL_MAP_AT_START | rundown::IL_MAP_AT_END) => il_map(payload),
            _ => None,
        };
        kind.map(Self)
    }

    /// Whether this is a method that was compiled ahead of time, and so lies inside an image.
    fn is_precompiled(&self) -> bool {
        matches!(self.0, Kind::Method { flags, .. } if flags & (METHOD_IS_JITTED | METHOD_IS_DYNAMIC) == 0)
    }
}

fn method(change: Change, mut fields: Cursor<'_>) -> Option<Kind<'_>> {
    let id = fields.u64()?;
    let module = fields.u64()?;
    let start = fields.u64()?;
    let size = fields.u32()?;
    Some(Kind::Method {
        change,
        id,
        module,
        start,
        size,
        token: fields.u32()?,
        flags: fields.u32()?,
        names: fields,
    })
}

fn il_map(mut fields: Cursor<'_>) -> Option<Kind<'_>> {
    let method = fields.u64()?;
    let count = usize::from(fields.skip(9)?.u16()?);
    let il = fields.bytes(4 * count)?;
    let native = fields.bytes(4 * count)?;
    let mut pairs = vec![[[0; 4]; 2]; count];
    for (pair, (&native, &il)) in pairs.iter_mut().zip(native.as_chunks().0.iter().zip(il.as_chunks().0)) {
        *pair = [native, il];
    }
    Some(Kind::IlMap { method, pairs: pairs.into_flattened().into_flattened() })
}

fn module(mut fields: Cursor<'_>) -> Option<Kind<'_>> {
    let handle = fields.u64()?;
    // An assembly is known by its own name, also when it is loaded from its native image.
    let path = fields.skip(16)?.utf16();
    let mut description = Module::at(path.replace(".ni.dll", ".dll").replace(".ni.exe", ".exe"));
    let _native_path = fields.utf16();
    let identity = fields.skip(2).and_then(|fields| Some((fields.guid()?, fields.u32()?, fields.utf16())));
    if let Some((guid, age, path)) = identity.filter(|identity| identity.0 != Guid::default()) {
        description.set_pdb(path, guid, age);
    }
    Some(Kind::Module { handle, description })
}

/// `Class.Method(parameters)`, as PerfView writes it: the signature without its return type.
fn write_method_name(name: &mut String, mut names: Cursor) {
    let class = names.utf16_bytes();
    let method = names.utf16_bytes();
    let signature = names.utf16_bytes();
    name.clear();
    push_utf16(name, class);
    if !class.is_empty() {
        name.push('.');
    }
    push_utf16(name, method);
    if let Some(start) = signature.as_chunks().0.iter().position(|unit| unit == b"(\0") {
        push_utf16(name, &signature[2 * start..]);
    }
}

#[derive(Default)]
struct KnownModule {
    description: Option<Module>,
    row: Option<ModuleId>,
}

/// Feeds [`CodeEvent`]s to a trace, so that addresses in managed code get their methods' names.
#[derive(Default)]
pub struct CodeTracker {
    /// Whether the trace has images, under which precompiled code can stay.
    pub has_images: bool,
    /// Where each method has been.
    pub regions: Vec<Region>,
    /// The module and name of the latest method.
    pub latest_method: Option<(ModuleId, NameId)>,
    modules: FastMap<(ProcessId, u64), KnownModule>,
    /// For each method, the row in `methods` and the address of its latest code.
    methods: FastMap<(ProcessId, u64), (usize, u64)>,
    /// Rundown gives a method's map before the method.
    early_maps: FastMap<(ProcessId, u64), Vec<u8>>,
    /// Kept for its capacity.
    name: String,
}

impl CodeTracker {
    pub fn apply(&mut self, writer: &mut TraceWriter, process: ProcessId, time_ns: i64, event: CodeEvent) {
        match event.0 {
            _ if self.has_images && event.is_precompiled() => {}
            Kind::Module { handle, description } => {
                let known = self.modules.entry((process, handle)).or_default();
                match (&known.description, known.row) {
                    (None, Some(row)) => writer.names.modules[row] = description.clone(),
                    (Some(earlier), _) if earlier.path != description.path => known.row = None,
                    _ => {}
                }
                known.description = Some(description);
            }
            Kind::IlMap { method, pairs } => match self.methods.get(&(process, method)) {
                Some(&(row, _)) => _ = writer.names.methods[row].il_map.get_or_insert(pairs),
                None => _ = self.early_maps.insert((process, method), pairs),
            },
            Kind::Method { change, id, module, start, size, token, names, .. } => {
                let known = self.modules.entry((process, module)).or_default();
                let module = *known.row.get_or_insert_with(|| match &known.description {
                    Some(description) => writer.module(description),
                    None => writer.names.modules.push(Module::at(UNKNOWN_MODULE)),
                });
                write_method_name(&mut self.name, names);
                let name = writer.name(&self.name);
                if self.methods.get(&(process, id)).is_none_or(|&(_, known_start)| known_start != start) {
                    self.methods.insert((process, id), (writer.names.methods.len(), start));
                    writer.names.methods.push(Method {
                        module,
                        name,
                        token,
                        il_map: self.early_maps.remove(&(process, id)),
                    });
                }
                self.latest_method = Some((module, name));
                let code = Code::Method { module: Some(module), name };
                let region = Region { start, size: size.into(), code };
                if !self.has_images {
                    self.regions.push(region);
                }
                match change {
                    Change::Loaded => writer.load(Some(process), region, Some(time_ns)),
                    Change::Present => writer.load(Some(process), region, None),
                    Change::Unloaded => writer.unload(Some(process), region, time_ns),
                }
            }
        }
    }
}

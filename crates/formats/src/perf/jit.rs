//! The maps in a PerfCollect archive, which name managed code.
//!
//! `perf-PID.map` lists JIT-compiled methods by address. `NAME.{GUID}.map` lists those of a precompiled image
//! by relative address, and `perfinfo-PID.map` says which image has which GUID.

use tracewell_base::{FastMap, Input, Progress};
use tracewell_model::tables::{Frame, Module};
use tracewell_model::{Address, FrameId, TraceWriter};

use crate::error::Result;
use crate::text;

fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\', ' ']).next().unwrap_or(path)
}

/// Whether an entry of an archive is one of these maps.
pub fn is_jit_map(path: &str) -> bool {
    let name = file_name(path);
    name.ends_with("}.map") || (name.starts_with("perf") && name.ends_with(".map"))
}

fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim().trim_start_matches("0x"), 16).ok()
}

struct Method {
    start: u64,
    size: u64,
    name: String,
}

#[derive(Default)]
pub struct JitMaps {
    /// By the map's file name, or an image's GUID; sorted by address.
    methods: FastMap<String, Vec<Method>>,
    /// By an image's file name, its GUID and the addresses at which it was loaded.
    images: FastMap<String, (String, Vec<u64>)>,
}

impl JitMaps {
    pub fn read(files: &[Input]) -> Result<Self> {
        let mut all = Self::default();
        for map in files.iter().filter(|file| is_jit_map(file.name())) {
            let name = file_name(map.name());
            let key = name.find('{').map_or(name, |brace| name[brace..].trim_end_matches(".map"));
            let mut methods = Vec::new();
            text::each_line(text::open(map, &Progress::default()), |_, line| {
                if name.starts_with("perfinfo") {
                    all.add_image(line);
                } else if let Some((start, size, name)) = tracewell_symbols::perf_map_line(line) {
                    methods.push(Method { start, size, name: name.into() });
                }
            })?;
            methods.sort_by_key(|method| method.start);
            all.methods.insert(key.to_lowercase(), methods);
        }
        Ok(all)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.methods.is_empty()
    }

    fn add_image(&mut self, line: &str) {
        if let [_, path, guid, ref rest @ ..] = line.split(';').collect::<Vec<_>>()[..] {
            let image = self.images.entry(file_name(path).into()).or_default();
            image.0 = guid.to_lowercase();
            image.1.extend(rest.first().and_then(|base| hex(base)));
        }
    }

    fn find(&self, key: &str, address: u64) -> Option<(&Method, u64)> {
        let methods = self.methods.get(key)?;
        let method = methods[..methods.partition_point(|method| method.start <= address)].last()?;
        Some((method, address - method.start)).filter(|&(method, offset)| offset < method.size)
    }

    /// The method at an address in the module at `path`, which for anonymous memory is that of its map.
    pub(super) fn frame(&self, path: &str, address: u64, writer: &mut TraceWriter) -> Option<FrameId> {
        let (method, offset) = match self.images.get(file_name(path)) {
            Some((guid, bases)) => {
                let mut relative =
                    bases.iter().filter_map(|&base| address.checked_sub(base)).chain([address]);
                relative.find_map(|address| self.find(guid, address))?
            }
            None => self.find(file_name(path), address)?,
        };
        let frame = method_frame(path, &method.name, writer);
        Some(writer.frame(Frame { address: Some(Address(offset)), ..frame }))
    }
}

/// .NET names a method `RETURN-TYPE [ASSEMBLY] METHOD`. As in PerfView, the assembly becomes its module.
pub(super) fn method_frame(path: &str, name: &str, writer: &mut TraceWriter) -> Frame {
    let assembly = name.match_indices(" [").find_map(|(at, _)| {
        let (assembly, rest) = name[at + 2..].split_once(']')?;
        Some((assembly, rest.strip_prefix(' ')?)).filter(|_| !assembly.is_empty())
    });
    let (module, name) = assembly.unwrap_or((path, name));
    Frame { module: Some(writer.module(&Module::at(module))), name: Some(writer.name(name)), address: None }
}

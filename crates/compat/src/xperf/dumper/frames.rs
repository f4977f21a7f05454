//! Stacks as xperf prints them: each frame with the address that it had in its process.

use std::collections::HashMap;

use tracewell_model::tables::Mapping;
use tracewell_model::{FrameId, ModuleId, Names, StackId};

use super::line::Frame;
use crate::xperf::lines::{UNKNOWN, pointer};

pub struct Frames<'a> {
    names: &'a Names,
    /// What to add to an address in a module, by the pid, which the kernel's modules lack.
    bases: HashMap<(Option<u32>, ModuleId), u64>,
}

impl<'a> Frames<'a> {
    pub fn new(names: &'a Names) -> Self {
        let base = |mapping: &Mapping| {
            let pid = mapping.process.and_then(|process| names.processes[process].pid);
            ((pid, mapping.module), mapping.address.0.wrapping_sub(mapping.module_address.0))
        };
        Self { names, bases: names.mappings.iter().map(base).collect() }
    }

    fn frame(&self, id: FrameId, pid: Option<u32>, is_caller: bool) -> Frame {
        let names = self.names;
        let frame = names.frames[id];
        let base_of = |module| self.bases.get(&(pid, module)).or_else(|| self.bases.get(&(None, module)));
        let base = frame.module.and_then(base_of).copied().unwrap_or(0);
        // A caller is kept as one below its return address.
        let address = frame.address.map(|own| own.0.wrapping_add(base).wrapping_add(is_caller.into()));
        let image = frame.module.map_or(UNKNOWN, |module| names.modules[module].file_name());
        let code = match names.symbols(id).first().map(|symbol| symbol.name).or(frame.name) {
            Some(function) => format!("{image}!{}", names.text(function)),
            None => format!("{image}!{}", pointer(address)),
        };
        Frame { address, code }
    }

    /// Innermost first.
    pub fn of(&self, stack: Option<StackId>, pid: Option<u32>) -> Vec<Frame> {
        let ids = stack.into_iter().flat_map(|stack| self.names.walk(stack));
        ids.enumerate().map(|(depth, id)| self.frame(id, pid, depth > 0)).collect()
    }
}

//! Code that a process generates lies at addresses that mean something else in every other process. So until a
//! recording is sealed, the frames there are in a module of that process's own, whose path says whose it is.

use std::collections::BTreeMap;

use tracewell_base::FastMap;
use tracewell_model::tables::Module;
use tracewell_model::{FrameId, ModuleId, ProcessId, TraceWriter};

/// One program in one process, in words that hold in every generation of a journal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Owner {
    pub pid: u32,
    /// A moment at which that program had the pid.
    pub unix_ns: i64,
}

impl Owner {
    pub fn module(self) -> Module {
        Module::at(format!("[generated {self}]"))
    }

    fn of_module(module: &Module) -> Option<Self> {
        Self::parse(module.path.strip_prefix("[generated ")?.strip_suffix(']')?)
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (pid, unix_ns) = text.split_once('_')?;
        Some(Self { pid: pid.parse().ok()?, unix_ns: unix_ns.parse().ok()? })
    }
}

impl std::fmt::Display for Owner {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}_{}", self.pid, self.unix_ns)
    }
}

/// Finds owners' rows.
pub struct Processes {
    origin_unix_ns: i64,
    /// By pid, in the order of their starts.
    holders: FastMap<u32, Vec<(Option<i64>, ProcessId)>>,
}

impl Processes {
    pub fn of(writer: &TraceWriter) -> Self {
        let mut holders: FastMap<u32, Vec<_>> = FastMap::default();
        for (id, row) in writer.names.processes.entries() {
            if let Some(pid) = row.pid {
                holders.entry(pid).or_default().push((row.start_ns, id));
            }
        }
        holders.values_mut().for_each(|holders| holders.sort());
        Self { origin_unix_ns: writer.manifest.origin_unix_ns.unwrap_or(0), holders }
    }

    pub fn find(&self, owner: Owner) -> Option<ProcessId> {
        let time_ns = owner.unix_ns.saturating_sub(self.origin_unix_ns);
        let holders = self.holders.get(&owner.pid)?;
        holders.iter().rfind(|(start_ns, _)| *start_ns <= Some(time_ns)).map(|&(_, id)| id)
    }
}

/// The frames in each process's generated code, with their addresses.
pub type GeneratedFrames = BTreeMap<ProcessId, Vec<(FrameId, u64)>>;

/// Makes the frames bare addresses, for their names to be filled in, and does away with the owners' modules.
pub fn take_frames(writer: &mut TraceWriter) -> GeneratedFrames {
    let modules = writer.names.modules.entries();
    let owners: FastMap<ModuleId, Owner> =
        modules.filter_map(|(id, module)| Some((id, Owner::of_module(module)?))).collect();
    let mut frames = GeneratedFrames::new();
    if owners.is_empty() {
        return frames;
    }
    let processes = Processes::of(writer);
    let owned =
        writer.names.frames.entries().filter_map(|(id, frame)| Some((id, *owners.get(&frame.module?)?)));
    for (id, owner) in owned.collect::<Vec<_>>() {
        let frame = &mut writer.names.frames[id];
        frame.module = None;
        if let Some((process, address)) = processes.find(owner).zip(frame.address) {
            frames.entry(process).or_default().push((id, address.0));
        }
    }
    // Sealing merges equal modules.
    for &module in owners.keys() {
        writer.names.modules[module] = Module::at(JIT_MODULE);
    }
    frames
}

pub const JIT_MODULE: &str = "[jit]";

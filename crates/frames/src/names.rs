//! What a trace's frames, processes and threads are called.

use tracewell_model::tables::{Module, Process, Thread};
use tracewell_model::{FrameId, Id, NameId, Names, StackId};
use tracewell_stacks::{FrameKind, FrameName};

/// The names of every frame; one in inlined code has several, outermost first.
pub struct FrameNames {
    names: Vec<FrameName>,
    starts: Vec<usize>,
    /// By stack. Empty in a trace with no script.
    is_plumbing: Vec<bool>,
}

/// For each stack, whether it ends in an interpreter's own frame that has a script's above or below it.
fn plumbing(names: &Names) -> Vec<bool> {
    if !names.modules.iter().any(|module| module.has_role(Module::SCRIPT)) {
        return Vec::new();
    }
    let ends_in = |role: &str| -> Vec<bool> {
        let modules = names.stacks.iter().map(|node| names.frames[node.frame].module);
        modules.map(|module| module.is_some_and(|module| names.modules[module].has_role(role))).collect()
    };
    let links =
        || names.stacks.iter().enumerate().filter_map(|(own, node)| Some((node.parent?.index(), own)));
    let mut is_below_script = ends_in(Module::SCRIPT);
    let mut is_above_script = is_below_script.clone();
    // A stack comes after its caller's.
    links().for_each(|(caller, own)| is_below_script[own] |= is_below_script[caller]);
    links().rev().for_each(|(caller, own)| is_above_script[caller] |= is_above_script[own]);
    let interpreters = ends_in(Module::INTERPRETER).into_iter().enumerate();
    interpreters
        .map(|(own, is_interpreters)| is_interpreters && (is_below_script[own] || is_above_script[own]))
        .collect()
}

impl FrameNames {
    pub fn new(names: &Names) -> Self {
        let mut all = Self { names: Vec::new(), starts: vec![0], is_plumbing: plumbing(names) };
        let mut symbols = names.frame_symbols.iter().peekable();
        for (id, frame) in names.frames.entries() {
            let module =
                frame.module.map(|module| names.modules[module].long_name()).filter(|name| !name.is_empty());
            let name_of = |function: Option<NameId>| match (module, function.map(|name| names.text(name))) {
                (None, Some(whole_name)) => FrameName::from_foreign(whole_name),
                (module, function) => FrameName::code(module, function),
            };
            let first = all.names.len();
            while let Some(symbol) = symbols.next_if(|symbol| symbol.frame == id) {
                all.names.push(name_of(Some(symbol.name)));
            }
            if all.names.len() == first {
                all.names.push(name_of(frame.name));
            }
            all.starts.push(all.names.len());
        }
        all
    }

    /// Whether its last frame only serves to run a script, and so is folded away unless it is asked for.
    pub fn is_plumbing(&self, stack: StackId) -> bool {
        self.is_plumbing.get(stack.index()) == Some(&true)
    }

    /// Whether some frame is that of a thread, as in another tool's export.
    pub fn has_threads(&self) -> bool {
        self.names.iter().any(|name| name.kind() == FrameKind::Thread)
    }

    /// Never empty.
    pub fn get(&self, frame: FrameId) -> &[FrameName] {
        &self.names[self.starts[frame.index()]..self.starts[frame.index() + 1]]
    }

    /// The function that was really called.
    pub fn outermost(&self, frame: FrameId) -> &FrameName {
        &self.names[self.starts[frame.index()]]
    }

    /// The last of the functions that were inlined into it, or itself.
    pub fn innermost(&self, frame: FrameId) -> &FrameName {
        &self.names[self.starts[frame.index() + 1] - 1]
    }
}

pub fn process_frame(process: &Process) -> FrameName {
    let (_, arguments) = process.program_and_arguments();
    FrameName::process(process.bits, process.name.as_deref(), process.pid, arguments)
}

pub fn thread_frame(thread: &Thread, cpu_ns: f64) -> FrameName {
    FrameName::thread(thread.tid, cpu_ns, thread.name.as_deref())
}

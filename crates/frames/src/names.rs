//! What a trace's frames, processes and threads are called.

use tracewell_model::tables::{Process, Thread};
use tracewell_model::{FrameId, Id, NameId, Names};
use tracewell_stacks::FrameName;

/// The names of every frame; one in inlined code has several, outermost first.
pub struct FrameNames {
    names: Vec<FrameName>,
    starts: Vec<usize>,
}

impl FrameNames {
    pub fn new(names: &Names) -> Self {
        let mut all = Self { names: Vec::new(), starts: vec![0] };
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

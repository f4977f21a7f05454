//! What frames are called: `folder/module!function`, with `?` for what is not known.

use crate::tables::{Process, Thread};
use crate::{FrameId, Id, Names};

/// The long names of every frame; one in inlined code has several, outermost first.
pub struct FrameNames {
    names: Vec<Box<str>>,
    starts: Vec<usize>,
}

impl FrameNames {
    pub fn new(names: &Names) -> Self {
        let mut all = Self { names: Vec::new(), starts: vec![0] };
        let mut symbols = names.frame_symbols.iter().peekable();
        for (id, frame) in names.frames.entries() {
            let module =
                frame.module.map(|module| names.modules[module].long_name()).filter(|name| !name.is_empty());
            let qualified = |function: &str| match module {
                Some(module) => format!("{module}!{function}"),
                None => function.to_owned(),
            };
            let first = all.names.len();
            while let Some(symbol) = symbols.next_if(|symbol| symbol.frame == id) {
                all.names.push(qualified(names.text(symbol.name)).into());
            }
            if all.names.len() == first {
                let unknown = || format!("{}!?", module.unwrap_or("?"));
                all.names.push(frame.name.map_or_else(unknown, |name| qualified(names.text(name))).into());
            }
            all.starts.push(all.names.len());
        }
        all
    }

    pub fn get(&self, frame: FrameId) -> &[Box<str>] {
        &self.names[self.starts[frame.index()]..self.starts[frame.index() + 1]]
    }
}

impl Names {
    /// ETW does not say whether a walk was whole, so on Windows the outermost module decides, as in PerfView.
    /// Elsewhere the source has marked its broken stacks.
    pub fn is_believable_start(&self, process: &Process, frame: FrameId) -> bool {
        let Some(module) = self.frames[frame].module.map(|module| &self.modules[module]) else {
            return !process.is_windows;
        };
        let is = |name: &str| module.short_name().eq_ignore_ascii_case(name);
        !process.is_windows
            || is("ntdll")
            || process.name.as_deref().is_some_and(is)
            || (matches!(process.pid, Some(0 | 4)) && (is("ntoskrnl") || is("ntkrnlmp") || is("ntkrnlpa")))
    }
}

impl Process {
    /// `Process64 name (pid) Args: …`, as PerfView's patterns expect.
    pub fn label(&self) -> String {
        let bits = self.bits.map_or(String::new(), |bits| bits.to_string());
        let pid = self.pid.map_or(String::new(), |pid| format!(" ({pid})"));
        let (_, arguments) = self.program_and_arguments();
        format!("Process{bits} {}{pid} Args: {arguments}", self.name.as_deref().unwrap_or("unknown"))
    }
}

impl Thread {
    /// `Thread (tid) CPU=123ms (name)`.
    pub fn label(&self, cpu_ns: f64) -> String {
        let parts = [
            Some("Thread".to_owned()),
            self.tid.map(|tid| format!("({tid})")),
            (cpu_ns > 0.0).then(|| format!("CPU={:.0}ms", cpu_ns / 1e6)),
            self.name.as_ref().filter(|name| !name.is_empty()).map(|name| format!("({name})")),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}

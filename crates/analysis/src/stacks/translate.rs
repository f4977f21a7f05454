//! Turns a trace's stacks into the engine's: named, under their process and thread, and marked if broken.

use tracewell_base::FastMap;
use tracewell_model::tables::Process;
use tracewell_model::{BROKEN, FrameId, IdVec, ModuleId, StackId, ThreadId};
use tracewell_stacks::{FrameKey, ProfileBuilder, StackKey, short_name};

use crate::Analysis;

/// A line of a function's source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    /// As `module!function`.
    pub function: String,
    pub module: Option<ModuleId>,
    pub file: String,
    pub line: u32,
}

pub(super) struct Translator<'a> {
    by_line: bool,
    pub lines: FastMap<String, SourceLine>,
    analysis: &'a Analysis,
    cpu_ns: FastMap<ThreadId, f64>,
    roots: FastMap<ThreadId, StackKey>,
    frames: IdVec<FrameId, Vec<FrameKey>>,
    /// For each stack, its translation under the thread that last needed it, and whether it is broken.
    /// Stacks mostly belong to one thread; for a shared one, the builder finds the same answer again.
    latest: IdVec<StackId, Option<(StackKey, StackKey, bool)>>,
    unseen: Vec<StackId>,
}

impl<'a> Translator<'a> {
    pub fn new(analysis: &'a Analysis, by_line: bool) -> Self {
        let names = &analysis.trace.names;
        Self {
            analysis,
            by_line,
            lines: FastMap::default(),
            cpu_ns: FastMap::default(),
            roots: FastMap::default(),
            frames: vec![Vec::new(); names.frames.len()].into(),
            latest: vec![None; names.stacks.len()].into(),
            unseen: Vec::new(),
        }
    }

    /// Counts CPU time towards a thread's name.
    pub fn add_cpu(&mut self, thread: Option<ThreadId>, cpu_ns: f64) {
        if let Some(thread) = thread {
            *self.cpu_ns.entry(thread).or_default() += cpu_ns;
        }
    }

    /// The engine's stack, and whether it is broken. It is quickest with each thread's stacks together.
    pub fn translate(
        &mut self,
        builder: &mut ProfileBuilder,
        thread: Option<ThreadId>,
        stack: Option<StackId>,
    ) -> (StackKey, bool) {
        let names = &self.analysis.trace.names;
        let root = thread.map_or(StackKey::EMPTY, |thread| self.root(builder, thread));
        let (mut key, mut is_broken, mut next) = (root, false, stack);
        while let Some(stack) = next {
            if let Some((_, known, broken)) = self.latest[stack].filter(|&(owner, ..)| owner == root) {
                (key, is_broken) = (known, broken);
                break;
            }
            self.unseen.push(stack);
            next = names.stacks[stack].parent;
        }

        while let Some(stack) = self.unseen.pop() {
            let node = names.stacks[stack];
            let long_names = self.analysis.frame_names().get(node.frame);
            // In another tool's export, it comes after the frames of the process and the thread.
            is_broken |= &*long_names[0] == BROKEN;
            if node.parent.is_none() {
                let process = thread.and_then(|thread| names.process_of(thread));
                if !is_broken
                    && process.is_some_and(|process| !names.is_believable_start(process, node.frame))
                {
                    let broken = builder.label(BROKEN);
                    (key, is_broken) = (builder.stack(key, broken), true);
                }
            }
            if self.frames[node.frame].is_empty() {
                self.frames[node.frame] = self.frame_keys(builder, node.frame);
            }
            key = self.frames[node.frame].iter().fold(key, |caller, &frame| builder.stack(caller, frame));
            self.latest[stack] = Some((root, key, is_broken));
        }
        (key, is_broken)
    }

    fn frame_keys(&mut self, builder: &mut ProfileBuilder, frame: FrameId) -> Vec<FrameKey> {
        let names = &self.analysis.trace.names;
        let symbols = if self.by_line { names.symbols(frame) } else { &[] };
        let key = |(depth, name): (usize, &str)| {
            let Some((file, line)) = symbols.get(depth).and_then(|symbol| symbol.file.zip(symbol.line))
            else {
                return builder.frame(name);
            };
            let (function, file) = (short_name(name).to_owned(), names.text(file).to_owned());
            let long_name =
                format!("{name} ({}:{line})", file.rsplit(['/', '\\']).next().unwrap_or_default());
            let source = SourceLine { function, module: names.frames[frame].module, file, line };
            self.lines.insert(short_name(&long_name).into(), source);
            builder.frame(&long_name)
        };
        self.analysis.frame_names().get(frame).iter().map(AsRef::as_ref).enumerate().map(key).collect()
    }

    fn root(&mut self, builder: &mut ProfileBuilder, id: ThreadId) -> StackKey {
        let names = &self.analysis.trace.names;
        *self.roots.entry(id).or_insert_with(|| {
            let process = names.process_of(id).map(Process::label);
            // A row that only stands for its process, as that of all outside a recording does, has no frame.
            let row = Some(&names.threads[id])
                .filter(|row| row.tid.is_some() || row.name.is_some() || process.is_none());
            let thread = row.map(|row| row.label(self.cpu_ns.get(&id).copied().unwrap_or(0.0)));
            process.into_iter().chain(thread).fold(StackKey::EMPTY, |caller, label| {
                let frame = builder.label(&label);
                builder.stack(caller, frame)
            })
        })
    }
}

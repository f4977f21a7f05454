//! From a stack of the trace to one of a profile: named, under its process and thread, and marked if broken.

use tracewell_base::FastMap;
use tracewell_model::{BROKEN, FrameId, IdVec, ModuleId, NameId, StackId, ThreadId, Trace};
use tracewell_stacks::{FrameKey, FrameName, ProfileBuilder, StackKey};

use crate::{FrameNames, process_frame, thread_frame};

#[derive(Clone, Copy, Debug, Default)]
pub struct Detail {
    /// Stacks begin with a frame for the process and one for the thread.
    pub has_task_frames: bool,
    /// Each source line is a frame of its own.
    pub has_lines: bool,
    /// An interpreter's own frames stay among those of its scripts.
    pub has_interpreter: bool,
    /// The same code from two folders is one frame.
    pub drops_folders: bool,
    /// A process's frame is without its arguments.
    pub drops_arguments: bool,
}

/// The code that a frame of the profile stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    /// Without a line.
    pub function: FrameName,
    pub module: Option<ModuleId>,
    /// Only where lines are frames.
    pub file_and_line: Option<(NameId, u32)>,
}

#[derive(Clone, Copy)]
pub struct Translated {
    pub stack: StackKey,
    /// Whether it does not reach the start of its thread.
    pub is_broken: bool,
}

/// A stack's translation under some frames.
#[derive(Clone, Copy)]
struct Latest {
    root: StackKey,
    outermost: FrameId,
    /// Whether that was found not to begin a thread of the process.
    starts_badly: bool,
    translated: Translated,
}

pub struct Translator<'a> {
    trace: &'a Trace,
    frame_names: &'a FrameNames,
    detail: Detail,
    pub origins: FastMap<FrameKey, Origin>,
    cpu_ns: FastMap<ThreadId, f64>,
    roots: FastMap<ThreadId, StackKey>,
    frames: IdVec<FrameId, Vec<FrameKey>>,
    /// Stacks mostly belong to one thread; for a shared one, the builder finds the same answer again.
    latest: IdVec<StackId, Option<Latest>>,
    unseen: Vec<StackId>,
}

impl<'a> Translator<'a> {
    pub fn new(trace: &'a Trace, frame_names: &'a FrameNames, detail: Detail) -> Self {
        Self {
            trace,
            frame_names,
            detail,
            origins: FastMap::default(),
            cpu_ns: FastMap::default(),
            roots: FastMap::default(),
            frames: vec![Vec::new(); trace.names.frames.len()].into(),
            latest: vec![None; trace.names.stacks.len()].into(),
            unseen: Vec::new(),
        }
    }

    /// Counts CPU time towards a thread's name. It must come before that thread's stacks.
    pub fn add_cpu(&mut self, thread: Option<ThreadId>, cpu_ns: f64) {
        if let Some(thread) = thread {
            *self.cpu_ns.entry(thread).or_default() += cpu_ns;
        }
    }

    /// The frames that each of a thread's stacks begins with.
    pub fn context(&mut self, builder: &mut ProfileBuilder, thread: Option<ThreadId>) -> StackKey {
        match thread {
            Some(thread) if self.detail.has_task_frames => self.root(builder, thread),
            _ => StackKey::EMPTY,
        }
    }

    /// A thread's stack below its context. It is quickest with each thread's stacks together.
    pub fn translate(
        &mut self,
        builder: &mut ProfileBuilder,
        thread: Option<ThreadId>,
        stack: Option<StackId>,
    ) -> Translated {
        let context = self.context(builder, thread);
        self.translate_below(builder, context, thread, stack)
    }

    /// The same below any `root`. Threads that are given one root share the work.
    pub fn translate_below(
        &mut self,
        builder: &mut ProfileBuilder,
        root: StackKey,
        thread: Option<ThreadId>,
        stack: Option<StackId>,
    ) -> Translated {
        let stacks = &self.trace.names.stacks;
        let mut found = None;
        let mut next = stack;
        while let Some(stack) = next {
            found = self.latest[stack].filter(|latest| {
                latest.root == root && latest.starts_badly == self.starts_badly(thread, latest.outermost)
            });
            if found.is_some() {
                break;
            }
            self.unseen.push(stack);
            next = stacks[stack].parent;
        }

        while let Some(stack) = self.unseen.pop() {
            let frame = stacks[stack].frame;
            let latest = found.get_or_insert_with(|| self.beginning(builder, root, thread, frame));
            let translated = &mut latest.translated;
            // In another tool's export, the mark comes after the frames of the process and the thread.
            translated.is_broken |= self.frame_names.outermost(frame).is_broken();
            if self.detail.has_interpreter || !self.frame_names.is_plumbing(stack) {
                translated.stack = self.call(builder, translated.stack, frame);
            }
            self.latest[stack] = found;
        }
        found.map_or(Translated { stack: root, is_broken: false }, |found| found.translated)
    }

    /// What comes before a stack's outermost frame.
    fn beginning(
        &self,
        builder: &mut ProfileBuilder,
        root: StackKey,
        thread: Option<ThreadId>,
        outermost: FrameId,
    ) -> Latest {
        let starts_badly = self.starts_badly(thread, outermost);
        let mut stack = root;
        if starts_badly {
            let broken = builder.marker(BROKEN);
            stack = builder.stack(root, broken);
        }
        Latest { root, outermost, starts_badly, translated: Translated { stack, is_broken: starts_badly } }
    }

    /// Whether a stack stops short at this frame although its source did not mark it.
    fn starts_badly(&self, thread: Option<ThreadId>, outermost: FrameId) -> bool {
        let names = &self.trace.names;
        let Some(starts) = &self.trace.manifest.capabilities.stack_starts else { return false };
        let Some(process) = thread.and_then(|thread| names.process_of(thread)) else { return false };
        let module = names.frames[outermost].module.map(|module| &names.modules[module]);
        !starts.allows(process, module) && !self.frame_names.outermost(outermost).is_broken()
    }

    /// The stack in which `caller` calls the functions at `frame`.
    pub fn call(&mut self, builder: &mut ProfileBuilder, caller: StackKey, frame: FrameId) -> StackKey {
        if self.frames[frame].is_empty() {
            self.frames[frame] = self.frame_keys(builder, frame);
        }
        self.frames[frame].iter().fold(caller, |caller, &callee| builder.stack(caller, callee))
    }

    fn frame_keys(&mut self, builder: &mut ProfileBuilder, frame: FrameId) -> Vec<FrameKey> {
        let names = &self.trace.names;
        let symbols = if self.detail.has_lines { names.symbols(frame) } else { &[] };
        let mut keys = Vec::new();
        for (depth, name) in self.frame_names.get(frame).iter().enumerate() {
            let function = self.in_detail(name);
            let file_and_line = symbols.get(depth).and_then(|symbol| symbol.file.zip(symbol.line));
            let key = match file_and_line {
                Some((file, line)) => builder.frame(&function.at_line(names.text(file), line)),
                None => builder.frame(&function),
            };
            if self.detail.has_lines {
                self.origins.entry(key).or_insert(Origin {
                    function,
                    module: names.frames[frame].module,
                    file_and_line,
                });
            }
            keys.push(key);
        }
        keys
    }

    fn in_detail(&self, name: &FrameName) -> FrameName {
        let name = if self.detail.drops_arguments { name.without_arguments() } else { name.clone() };
        if self.detail.drops_folders { name.shortened() } else { name }
    }

    /// The stack that has only the frame of a thread's process, if that is known.
    pub fn process_root(&self, builder: &mut ProfileBuilder, thread: ThreadId) -> StackKey {
        let process = self.trace.names.process_of(thread);
        process.map_or(StackKey::EMPTY, |process| {
            builder.call(StackKey::EMPTY, &self.in_detail(&process_frame(process)))
        })
    }

    fn root(&mut self, builder: &mut ProfileBuilder, id: ThreadId) -> StackKey {
        if let Some(&known) = self.roots.get(&id) {
            return known;
        }
        let thread = &self.trace.names.threads[id];
        let mut root = self.process_root(builder, id);
        if thread.has_frame() {
            let cpu_ns = self.cpu_ns.get(&id).copied().unwrap_or(0.0);
            root = builder.call(root, &self.in_detail(&thread_frame(thread, cpu_ns)));
        }
        self.roots.insert(id, root);
        root
    }
}

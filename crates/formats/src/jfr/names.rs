//! Turns a chunk's constants into threads, types and stacks, each once.

use tracewell_base::FastMap;
use tracewell_model::tables::{Module, Thread};
use tracewell_model::{FrameId, NameId, ProcessId, StackId, ThreadId, TraceWriter};

use super::bytes::Bytes;
use super::chunk::{Chunk, Record, Value};
use crate::source;

/// As in our own recordings.
const JAVA_MODULE: &str = "java";
const ENDING_THREAD: &str = "DestroyJavaVM";
/// async-profiler gives this signature to functions that are not Java's, and their library as their class.
const NATIVE_DESCRIPTOR: &str = "()L;";
const PRIMITIVES: [(&str, &str); 8] = [
    ("Z", "boolean"),
    ("B", "byte"),
    ("C", "char"),
    ("S", "short"),
    ("I", "int"),
    ("J", "long"),
    ("F", "float"),
    ("D", "double"),
];

/// The threads of all chunks. A virtual thread has only Java's id, and any other is known by the system's.
pub type Threads = FastMap<(ProcessId, Option<u32>, i64), ThreadId>;

/// As in the source: `java.lang.String[]` for `[Ljava/lang/String;`.
pub fn class_name<'a>(chunk: &Chunk<'a>, class: Value<'a>) -> Option<String> {
    let name = chunk.text(chunk.record(class)?.get("name"))?;
    let item = name.trim_start_matches('[');
    let dimensions = name.len() - item.len();
    let item = match PRIMITIVES.iter().find(|(letter, _)| *letter == item) {
        _ if dimensions == 0 => item,
        Some((_, primitive)) => primitive,
        None => item.strip_prefix('L').unwrap_or(item).trim_end_matches(';'),
    };
    Some(item.replace('/', ".") + &"[]".repeat(dimensions))
}

pub fn method_name<'a>(chunk: &Chunk<'a>, method: Value<'a>) -> Option<String> {
    let method = chunk.record(method)?;
    Some(format!("{}.{}", class_name(chunk, method.get("type"))?, chunk.text(method.get("name"))?))
}

/// The class of a stack trace's frames, and their bytes: a count, and then each frame from the innermost.
fn frames_of<'a>(trace: &Record<'a>) -> Option<(usize, Bytes<'a>)> {
    let position = trace.class.position("frames")?;
    let Value::Array(bytes) = trace.values[position] else { return None };
    Some((trace.class.fields[position].class, Bytes(bytes)))
}

pub fn innermost_method<'a>(chunk: &Chunk<'a>, stack: Value<'a>) -> Option<String> {
    let (class, mut bytes) = frames_of(&chunk.record(stack)?)?;
    let mut frame = chunk.empty_record(class);
    bytes.count().filter(|&count| count > 0)?;
    chunk.fill(&mut frame, class, &mut bytes)?;
    method_name(chunk, frame.get("method"))
}

pub fn thread_name<'a>(chunk: &Chunk<'a>, thread: Value<'a>) -> Option<String> {
    let thread = chunk.record(thread)?;
    let names = ["javaName", "osName"].into_iter().filter_map(|field| chunk.text(thread.get(field)));
    names.map(String::from).find(|name| !name.is_empty())
}

fn key_of(value: Value<'_>) -> Option<u64> {
    if let Value::Constant { key, .. } = value { Some(key) } else { None }
}

pub struct Names<'c, 'a> {
    chunk: &'c Chunk<'a>,
    process: ProcessId,
    all_threads: &'c mut Threads,
    threads: FastMap<u64, Option<ThreadId>>,
    classes: FastMap<u64, Option<NameId>>,
    /// By method and line. `None` for one that Java hides, such as the glue of a lambda.
    frames: FastMap<(u64, i64), Option<FrameId>>,
    stacks: FastMap<u64, Option<StackId>>,
}

impl<'c, 'a> Names<'c, 'a> {
    pub fn new(chunk: &'c Chunk<'a>, process: ProcessId, all_threads: &'c mut Threads) -> Self {
        let (threads, classes, frames, stacks) = Default::default();
        Self { chunk, process, all_threads, threads, classes, frames, stacks }
    }

    /// For an event of the whole process.
    pub fn stand_in(&mut self, writer: &mut TraceWriter) -> ThreadId {
        let row = Thread { process: Some(self.process), ..Thread::default() };
        *self.all_threads.entry((self.process, None, 0)).or_insert_with(|| writer.add_thread(row))
    }

    #[inline]
    pub fn thread(&mut self, value: Value<'a>, writer: &mut TraceWriter) -> Option<ThreadId> {
        *self.threads.entry(key_of(value)?).or_insert_with(|| {
            let record = self.chunk.record(value)?;
            let is_virtual = record.get("virtual").number() == Some(1);
            let tid = record.get("osThreadId").number().and_then(|tid| u32::try_from(tid).ok());
            let tid = tid.filter(|&tid| tid != 0 && !is_virtual);
            let java_id = record.get("javaThreadId").number().filter(|_| tid.is_none()).unwrap_or(0);
            let row = Thread { tid, process: Some(self.process), ..Thread::default() };
            let thread = *self
                .all_threads
                .entry((self.process, tid, java_id))
                .or_insert_with(|| writer.add_thread(row));
            let unnamed = || is_virtual.then(|| format!("virtual #{java_id}"));
            // The thread that ran `main` comes back under another name to end the JVM.
            let name = &mut writer.names.threads[thread].name;
            let own = thread_name(self.chunk, value);
            *name =
                name.take().filter(|name| name != ENDING_THREAD || own.is_none()).or(own).or_else(unnamed);
            Some(thread)
        })
    }

    #[inline]
    pub fn class(&mut self, value: Value<'a>, writer: &mut TraceWriter) -> Option<NameId> {
        *self
            .classes
            .entry(key_of(value)?)
            .or_insert_with(|| Some(writer.name(&class_name(self.chunk, value)?)))
    }

    fn new_frame(&self, method: Value<'a>, line: i64, writer: &mut TraceWriter) -> Option<FrameId> {
        let chunk = self.chunk;
        let Some(method) = chunk.record(method) else { return Some(writer.named_frame("?")) };
        (method.get("hidden").number() != Some(1)).then_some(())?;
        let name = chunk.text(method.get("name")).unwrap_or("?".into());
        let class = class_name(chunk, method.get("type")).unwrap_or_default();
        if class.is_empty()
            || chunk.text(method.get("descriptor")).is_some_and(|own| own == NATIVE_DESCRIPTOR)
        {
            let module = (!class.is_empty()).then(|| writer.module(&Module::at(class)));
            return Some(source::frame(writer, module, &tracewell_symbols::demangle(&name), "", None));
        }
        let module = writer.module(&Module { role: Some(Module::SCRIPT.into()), ..Module::at(JAVA_MODULE) });
        // A recording names no source files, so the class stands for its file.
        let line = u32::try_from(line).ok().filter(|&line| line > 0);
        Some(source::frame(writer, Some(module), &format!("{class}.{name}"), &class, line))
    }

    fn new_stack(&mut self, value: Value<'a>, writer: &mut TraceWriter) -> Option<StackId> {
        let chunk = self.chunk;
        let trace = chunk.record(value)?;
        let (class, mut bytes) = frames_of(&trace)?;
        let mut frame = chunk.empty_record(class);
        let [method, line] = ["method", "lineNumber"].map(|field| frame.class.position(field));
        let mut innermost_first = Vec::new();
        for _ in 0..bytes.count()? {
            chunk.fill(&mut frame, class, &mut bytes)?;
            let key = (key_of(frame.at(method))?, frame.at(line).number().unwrap_or(0));
            let known = self.frames.get(&key).copied().unwrap_or_else(|| {
                let new = self.new_frame(frame.at(method), key.1, writer);
                self.frames.insert(key, new);
                new
            });
            innermost_first.extend(known);
        }
        let root = (trace.get("truncated").number() == Some(1)).then(|| writer.broken_root());
        writer.stack_of(root, innermost_first.into_iter().rev())
    }

    #[inline]
    pub fn stack(&mut self, value: Value<'a>, writer: &mut TraceWriter) -> Option<StackId> {
        let key = key_of(value)?;
        self.stacks.get(&key).copied().unwrap_or_else(|| {
            let stack = self.new_stack(value, writer);
            self.stacks.insert(key, stack);
            stack
        })
    }
}

//! callgrind's profiles, which cachegrind, Xdebug and others write too: each function's costs, and those of its calls.

use std::collections::BTreeMap;
use std::io::BufRead;
use std::sync::LazyLock;

use regex::Regex;
use tracewell_base::FastMap;
use tracewell_model::tables::{Module, Sample, SampleKind};
use tracewell_model::{FrameId, ModuleId, ThreadId, TraceWriter};

use crate::call_graph::CallGraph;
use crate::error::{Error, Result};
use crate::{diagnostics, source, text};

const MAX_EVENTS: usize = 64;
const UNKNOWN: &str = "???";

pub fn recognises(head: &str) -> bool {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\A\s*# callgrind format|(?m)^events:.+\n(?s:.*)^fn=").expect("it is a constant")
    });
    START.is_match(head)
}

/// Names may be given once with a number, as `(7) name`, and then as `(7)`.
#[derive(Default)]
struct Numbered(FastMap<u64, String>);

impl Numbered {
    fn name<'a>(&'a mut self, text: &'a str) -> &'a str {
        let parts = text.strip_prefix('(').and_then(|rest| rest.split_once(')'));
        let Some((id, name)) = parts.and_then(|(id, name)| Some((id.parse().ok()?, name.trim()))) else {
            return text;
        };
        if !name.is_empty() {
            self.0.insert(id, name.into());
        }
        self.0.get(&id).map_or(UNKNOWN, String::as_str)
    }
}

/// A process's pid, and the number of one of its threads.
type Task = (Option<u32>, Option<u32>);

#[derive(Default)]
struct Reader {
    objects: Numbered,
    functions: Numbered,
    /// Every event that a part has named.
    events: Vec<String>,
    /// The positions there of this part's.
    columns: Vec<usize>,
    /// How many numbers come before a line's costs.
    positions: usize,
    task: Task,
    commands: FastMap<Option<u32>, String>,
    /// By event and task.
    graphs: BTreeMap<(usize, Task), CallGraph>,
    object: Option<ModuleId>,
    function: Option<FrameId>,
    callees_object: Option<Option<ModuleId>>,
    callee: Option<FrameId>,
    /// The next costs are those of a call.
    is_call: bool,
    costs: Vec<i64>,
}

fn number(word: &str) -> Option<i64> {
    match word.strip_prefix("0x") {
        Some(digits) => i64::from_str_radix(digits, 16).ok(),
        // cachegrind's zero.
        None if word == "." => Some(0),
        None => word.parse().ok(),
    }
}

impl Reader {
    fn add_costs(&mut self, line: &str) -> Option<()> {
        let is_call = std::mem::take(&mut self.is_call);
        self.costs.clear();
        for word in line.split_whitespace().skip(self.positions) {
            self.costs.push(number(word)?);
        }
        let callee = if is_call { Some(self.callee?) } else { None };
        for (&event, &cost) in self.columns.iter().zip(&self.costs).filter(|&(_, &cost)| cost != 0) {
            let graph = self.graphs.entry((event, self.task)).or_default();
            let function = graph.function(self.function?);
            match callee.map(|callee| graph.function(callee)) {
                Some(callee) => graph.add_call(function, callee, cost),
                None => graph.add_own(function, cost),
            }
        }
        Some(())
    }

    fn add_name(&mut self, key: &str, text: &str, writer: &mut TraceWriter) -> Option<()> {
        match key {
            "ob" | "cob" => {
                let path = self.objects.name(text);
                let module = (path != UNKNOWN && !path.is_empty()).then(|| writer.module(&Module::at(path)));
                match key {
                    "ob" => self.object = module,
                    _ => self.callees_object = Some(module),
                }
            }
            "fn" => {
                self.function = Some(source::frame(writer, self.object, self.functions.name(text), "", None))
            }
            "cfn" => {
                let module = self.callees_object.take().unwrap_or(self.object);
                self.callee = Some(source::frame(writer, module, self.functions.name(text), "", None));
            }
            "jfn" => _ = self.functions.name(text),
            "calls" => self.is_call = true,
            "fl" | "fi" | "fe" | "cfi" | "cfl" | "jfi" | "jump" | "jcnd" => {}
            _ => return None,
        }
        Some(())
    }

    fn add_header(&mut self, key: &str, text: &str) {
        match key {
            "positions" => self.positions = text.split_whitespace().count(),
            "pid" => self.task.0 = text.parse().ok(),
            "thread" => self.task.1 = text.parse().ok(),
            "cmd" => _ = self.commands.insert(self.task.0, text.into()),
            "events" => {
                self.columns.clear();
                for name in text.split_whitespace().take(MAX_EVENTS) {
                    let known = self.events.iter().position(|event| event == name);
                    self.columns.push(known.unwrap_or(self.events.len()));
                    self.events.extend(known.is_none().then(|| name.into()));
                }
            }
            _ => {}
        }
    }

    fn add_line(&mut self, line: &str, writer: &mut TraceWriter) -> Option<()> {
        if line.starts_with(|first: char| first.is_ascii_digit() || matches!(first, '+' | '-' | '*')) {
            writer.manifest.records += 1;
            return self.add_costs(line);
        }
        let (key, rest) = line.split_at(line.find(['=', ':'])?);
        match rest.split_at(1) {
            ("=", text) => return self.add_name(key, text.trim(), writer),
            (_, text) => self.add_header(key, text.trim()),
        }
        Some(())
    }

    fn thread(&self, (pid, number): Task, writer: &mut TraceWriter) -> Option<ThreadId> {
        let process = writer.process(pid?);
        if let Some(command) = self.commands.get(&pid).or(self.commands.get(&None)) {
            let row = &mut writer.names.processes[process];
            row.command_line = Some(command.clone().into());
            row.name = row.program_and_arguments().0.rsplit(['/', '\\']).next().map(Into::into);
        }
        Some(writer.thread_in(process, number.or(pid)?))
    }
}

/// Xdebug puts a unit in an event's name.
fn kind_of(event: &str) -> (SampleKind, f64) {
    match event {
        "Time_(10ns)" => (SampleKind::new(SampleKind::MEASURED, "ns"), 10.0),
        "Memory_(bytes)" => (SampleKind::new("memory", "bytes"), 1.0),
        _ => (SampleKind::new(event, "count"), 1.0),
    }
}

pub fn read(text: impl BufRead, writer: &mut TraceWriter) -> Result<()> {
    writer.manifest.source = "callgrind".into();
    let mut reader = Reader { positions: 1, ..Reader::default() };
    text::each_line(text, |number, line| {
        let line = line.trim();
        // Xdebug begins each appended run with a line of `=`.
        if !text::is_blank_or_comment(line)
            && !line.starts_with("====")
            && reader.add_line(line, writer).is_none()
        {
            writer.diagnose_with(&diagnostics::UNREAD_LINES, None, || format!("the first is line {number}"));
        }
    })?;
    if reader.events.is_empty() {
        return Err(Error::Invalid("this callgrind profile has no `events:` line".into()));
    }
    writer.diagnose(&diagnostics::ESTIMATED_STACKS, 1, None);
    let mut threads = FastMap::default();
    for ((event, task), graph) in std::mem::take(&mut reader.graphs) {
        let (kind, scale) = kind_of(&reader.events[event]);
        let kind = writer.sample_kind(&kind);
        let thread = *threads.entry(task).or_insert_with(|| reader.thread(task, writer));
        for (stack, cost) in graph.stacks(writer) {
            // Every event was counted, so a comparison must not allow for the noise of few samples.
            let count = i32::try_from(cost).unwrap_or(i32::MAX);
            writer.push(&Sample { thread, stack, count, ..Sample::new(0, kind, cost as f64 * scale) });
        }
    }
    Ok(())
}

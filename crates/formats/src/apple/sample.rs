//! The report of macOS's `sample`, and of Activity Monitor's "Sample Process": for each thread a tree of calls, in which each
//! line counts its own samples and those below it.

use std::io::BufRead;
use std::sync::LazyLock;

use regex::Regex;
use tracewell_model::tables::{Module, Process, Sample, SampleKind, Thread};
use tracewell_model::{FrameId, ProcessId, StackId, ThreadId, TraceWriter};

use crate::error::{Error, Result};
use crate::{diagnostics, source, text};

static TITLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"Analysis of sampling (.+) \(pid (\d+)\) every (\d+) (milli|micro)?second")
        .expect("it is a constant")
});

pub fn recognises(head: &str) -> bool {
    TITLE.is_match(head) || (head.contains("\nCall graph:") && head.contains(" Thread_"))
}

/// A line of the tree whose callees may not all have come.
struct Call {
    indent: usize,
    stack: Option<StackId>,
    /// Its samples, less those of its callees so far.
    own: i64,
}

struct Reader {
    process: ProcessId,
    interval_ns: Option<f64>,
    thread: Option<ThreadId>,
    open: Vec<Call>,
}

/// From `name  (in module) + 41  [0x10384b549]  main.c:7`.
fn frame(text: &str, writer: &mut TraceWriter) -> FrameId {
    let (name, module) = match text.split_once(" (in ") {
        Some((name, rest)) => (name, rest.split(") ").next().map(|module| module.trim_end_matches(')'))),
        None => (text.split(" [0x").next().unwrap_or(text), None),
    };
    let name = name.split(" (.llvm.").next().unwrap_or(name).trim();
    let module =
        module.filter(|module| !module.starts_with('<')).map(|module| writer.module(&Module::at(module)));
    let place = text.rsplit_once("] ").and_then(|(_, place)| place.trim().rsplit_once(':'));
    let (file, line) = place.map_or(("", None), |(file, line)| (file, line.parse().ok()));
    source::frame(
        writer,
        module,
        &tracewell_symbols::demangle(if name == "???" { "?" } else { name }),
        file,
        line,
    )
}

impl Reader {
    fn close(&mut self, indent: usize, writer: &mut TraceWriter) {
        while let Some(Call { stack, own, .. }) = self.open.pop_if(|call| call.indent >= indent) {
            if own < 0 {
                writer.diagnose(&diagnostics::BAD_RECORDS, 1, None);
            } else if own > 0 {
                let (name, unit) = if self.interval_ns.is_some() {
                    (SampleKind::THREAD_TIME, "ns")
                } else {
                    (SampleKind::COUNTED, "count")
                };
                let kind = writer.sample_kind(&SampleKind::new(name, unit));
                let sample = Sample::new(0, kind, own as f64 * self.interval_ns.unwrap_or(1.0));
                writer.push(&Sample { thread: self.thread, stack, count: own as i32, ..sample });
            }
        }
    }

    fn add_call(&mut self, line: &str, writer: &mut TraceWriter) -> Option<()> {
        let counted = line.trim_start_matches(|mark: char| mark.is_whitespace() || "+!:|".contains(mark));
        let indent = line[..line.len() - counted.len()].chars().count();
        let (count, rest) = counted.split_once(char::is_whitespace)?;
        let own = i64::from(count.parse::<i32>().ok()?);
        self.close(indent, writer);
        writer.manifest.records += 1;
        let stack = match self.open.last_mut() {
            Some(caller) => {
                caller.own -= own;
                let frame = frame(rest.trim(), writer);
                Some(writer.stack(caller.stack, frame))
            }
            // As in `Thread_15758523: name`, or `Thread_15758523   DispatchQueue_1: name  (serial)`.
            None => {
                let rest = rest.trim().strip_prefix("Thread_")?;
                let tid = rest.split([':', ' ']).next()?.parse().ok();
                let name =
                    rest.split_once(": ").and_then(|(_, name)| name.split("  ").next()).map(Into::into);
                self.thread = Some(writer.add_thread(Thread {
                    tid,
                    name,
                    process: Some(self.process),
                    ..Thread::default()
                }));
                None
            }
        };
        self.open.push(Call { indent, stack, own });
        Some(())
    }
}

pub fn read(text: impl BufRead, writer: &mut TraceWriter) -> Result<()> {
    writer.manifest.source = "sample".into();
    let process = writer.add_process(Process::default());
    let mut reader = Reader { process, interval_ns: None, thread: None, open: Vec::new() };
    let mut is_in_tree = false;
    let mut add_line = |number: u64, line: &str| match line.trim() {
        "" => {}
        "Call graph:" => is_in_tree = true,
        title
            if title.starts_with("Total number in stack")
                || title.starts_with("Sort by top")
                || title == "Binary Images:" =>
        {
            is_in_tree = false
        }
        _ if is_in_tree => {
            if reader.add_call(line, writer).is_none() {
                writer.diagnose_with(&diagnostics::UNREAD_LINES, None, || {
                    format!("the first is line {number}")
                });
            }
        }
        _ => {
            let Some(title) = TITLE.captures(line) else { return };
            let row = &mut writer.names.processes[process];
            (row.name, row.pid) = (Some(title[1].into()), title[2].parse().ok());
            let unit = format!("{}second", title.get(4).map_or("", |prefix| prefix.as_str()));
            let count = title[3].parse::<u32>().ok();
            reader.interval_ns = count.zip(source::ns_in(&unit)).map(|(count, ns)| f64::from(count) * ns);
        }
    };
    // These reports are often copied from a page or a mail.
    text::each_line(text, |number, line| add_line(number, &line.replace('\u{a0}', " ")))?;
    reader.close(0, writer);
    match reader.thread {
        Some(_) => Ok(()),
        None => Err(Error::Invalid("this report of `sample` has no call graph".into())),
    }
}

//! `.ninja_log`: for each output its start and end in milliseconds, its modification time, its path and a hash of its
//! command. Builds are appended, and the latest is read, with a process for each step.

mod latest;
mod step;

use std::io::BufRead;

use tracewell_base::FastSet;
use tracewell_model::TraceWriter;
use tracewell_model::tables::{Process, Span, Thread};

use crate::error::{Error, Result};
use crate::{diagnostics, text};
use step::{NS_PER_MS, Step};

const HEADER: &str = "# ninja log v";

pub fn recognises(head: &str) -> bool {
    head.trim_start().starts_with(HEADER)
}

pub fn read(text: impl BufRead, writer: &mut TraceWriter) -> Result<()> {
    writer.manifest.source = "ninja".into();
    let mut steps = Vec::new();
    let mut version = 0;
    text::each_line(text, |number, line| match Step::parse(line) {
        Some(step) => steps.push(step),
        None if let Some(number) = line.trim().strip_prefix(HEADER) => version = number.parse().unwrap_or(0),
        None if text::is_blank_or_comment(line.trim_start()) => {}
        None => {
            writer.diagnose_with(&diagnostics::UNREAD_LINES, None, || format!("the first is line {number}"))
        }
    })?;
    let mut latest = latest::build(&steps, version);
    if latest.is_empty() {
        return Err(Error::Invalid("this ninja log has no steps".into()));
    } else if latest.len() < steps.len() {
        writer.diagnose(&diagnostics::EARLIER_BUILDS, (steps.len() - latest.len()) as u64, None);
    }
    writer.manifest.records = latest.len() as u64;
    // A step has a line for each of its outputs, and is called by the shortest that tells its kind.
    latest.sort_by_key(|step| (step.start_ms, step.is_custom(), step.output.len()));
    let mut seen = FastSet::default();
    for step in latest.into_iter().filter(|step| seen.insert((step.start_ms, step.end_ms, &step.command))) {
        let (time_ns, duration_ns) = (step.start_ms * NS_PER_MS, (step.end_ms - step.start_ms) * NS_PER_MS);
        let (start_ns, end_ns) = (Some(time_ns), Some(time_ns + duration_ns));
        let command_line = Some(format!("ninja {}", step.output).into());
        let row =
            Process { name: Some(step.kind().into()), command_line, start_ns, end_ns, ..Process::default() };
        let process = Some(writer.add_process(row));
        let thread = Some(writer.add_thread(Thread { process, start_ns, end_ns, ..Thread::default() }));
        let [name, detail] = [step.kind(), &step.output].map(|text| Some(writer.name(text)));
        writer.push(&Span { time_ns, duration_ns, thread, name, detail, ..Span::default() });
    }
    Ok(())
}

//! `.ninja_log`: for each output its start and end in milliseconds, its modification time, its path and a hash of its
//! command. Builds are appended, and the latest is read, with a process for each step.

use std::io::BufRead;

use tracewell_base::FastSet;
use tracewell_model::TraceWriter;
use tracewell_model::tables::{Process, Span, Thread};

use crate::error::{Error, Result};
use crate::{diagnostics, text};

const HEADER: &str = "# ninja log v";
const OTHER: &str = "other";
const NS_PER_MS: i64 = 1_000_000;
/// File times come from a clock that may be this far behind.
const CLOCK_SLACK_MS: i64 = 20;
/// A build's first steps start within this of each other.
const TOGETHER_MS: i64 = 50;

pub fn recognises(head: &str) -> bool {
    head.trim_start().starts_with(HEADER)
}

struct Step {
    start_ms: i64,
    end_ms: i64,
    /// A moment while it ran, unless it left its output as it was. `None` if it is only known to the second.
    modified_ms: Option<i64>,
    output: String,
    command: String,
}

impl Step {
    fn parse(line: &str) -> Option<Self> {
        let [start, end, modified, output, command] = line.trim().splitn(5, '\t').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let [start_ms, end_ms] = [start.parse::<u32>().ok()?, end.parse().ok()?].map(i64::from);
        let modified_ms = match modified.parse::<i64>().ok()? {
            ns if ns % 1_000_000_000 == 0 => None,
            ns @ 100_000_000_000_000_000.. => Some(ns / NS_PER_MS),
            // Windows counts in 100 ns.
            ticks @ 100_000_000_000_000.. => Some(ticks / 10_000),
            _ => None,
        };
        (start_ms <= end_ms).then(|| Self {
            start_ms,
            end_ms,
            modified_ms,
            output: output.into(),
            command: command.into(),
        })
    }

    /// The log has no commands, so a step is called by what it makes.
    fn kind(&self) -> &'static str {
        let file = self.output.rsplit(['/', '\\']).next().unwrap_or_default();
        match file.rsplit_once('.').map(|(_, ending)| ending) {
            Some("o" | "obj" | "pch" | "gch" | "pcm") => "compile",
            Some("a" | "lib" | "rlib") => "archive",
            Some("so" | "dll" | "dylib" | "exe") => "link",
            _ if file.contains(".so.") => "link",
            _ => OTHER,
        }
    }
}

/// Steps are logged as they end, so a time that goes back begins a build. File times find the builds that this misses,
/// and the latest one in a log that ninja has rewritten in no order.
fn latest_build(steps: &[Step]) -> Vec<&Step> {
    let last_run = steps.chunk_by(|a, b| a.end_ms <= b.end_ms).next_back().unwrap_or_default();
    let began_ms = steps.iter().filter_map(|step| Some(step.modified_ms? - step.end_ms)).max();
    let is_recent = |step: &Step| {
        step.modified_ms
            .zip(began_ms)
            .is_some_and(|(at_ms, began_ms)| at_ms - step.start_ms >= began_ms - CLOCK_SLACK_MS)
    };
    let recent: Vec<&Step> = steps.iter().filter(|step| is_recent(step)).collect();
    let is_rewritten = !recent.is_sorted_by_key(|step| step.end_ms)
        && recent.iter().map(|step| &step.output).collect::<FastSet<_>>().len() == recent.len();
    if is_rewritten {
        return recent;
    }
    let (earlier, later) = last_run.split_at(last_run.iter().position(is_recent).unwrap_or(0));
    let first_start = |steps: &[Step]| steps.iter().map(|step| step.start_ms).min().unwrap_or(0);
    let is_own_build = first_start(later) <= first_start(earlier) + TOGETHER_MS;
    if is_own_build { later } else { last_run }.iter().collect()
}

/// What some steps say of the build that they were in.
#[derive(Clone, Copy)]
struct Beginning {
    /// On the clock of file times.
    began_ms: i64,
    first_start_ms: i64,
}

impl Beginning {
    /// That of the first step, of the first two, and so on. `None` if one has no exact file time.
    ///
    /// From version 6 on, a step's file time is mostly its start; before, it is mostly near its end. Either gives a bound.
    fn of_each_prefix<'a>(steps: impl Iterator<Item = &'a Step>, version: u32) -> Option<Vec<Self>> {
        let is_dated_at_start = version >= 6;
        let closer = if is_dated_at_start { i64::min } else { i64::max };
        let mut all: Vec<Self> = Vec::new();
        for step in steps {
            let dated_ms = if is_dated_at_start { step.start_ms } else { step.end_ms };
            let own = Self { began_ms: step.modified_ms? - dated_ms, first_start_ms: step.start_ms };
            let so_far = all.last().unwrap_or(&own);
            all.push(Self {
                began_ms: closer(so_far.began_ms, own.began_ms),
                first_start_ms: so_far.first_start_ms.min(own.first_start_ms),
            });
        }
        Some(all)
    }
}

/// Of builds that ran one right after another, and whose steps end later and later, the last. It began once the
/// steps before it had ended.
fn after_earlier_runs(mut steps: Vec<&Step>, version: u32) -> Vec<&Step> {
    if !steps.is_sorted_by_key(|step| step.end_ms) {
        return steps;
    }
    let from_start = Beginning::of_each_prefix(steps.iter().copied(), version);
    let from_end = Beginning::of_each_prefix(steps.iter().rev().copied(), version);
    let Some((from_start, from_end)) = from_start.zip(from_end) else { return steps };
    let begins_build = |&first: &usize| {
        let earlier = from_start[first - 1];
        let later = from_end[steps.len() - 1 - first];
        let lasted_ms = steps[first - 1].end_ms;
        lasted_ms > 2 * TOGETHER_MS
            && later.first_start_ms <= earlier.first_start_ms + TOGETHER_MS
            && later.began_ms >= earlier.began_ms + lasted_ms - CLOCK_SLACK_MS
    };
    let first = (1..steps.len()).rfind(begins_build);
    steps.split_off(first.unwrap_or(0))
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
    let mut latest = after_earlier_runs(latest_build(&steps), version);
    if latest.is_empty() {
        return Err(Error::Invalid("this ninja log has no steps".into()));
    } else if latest.len() < steps.len() {
        writer.diagnose(&diagnostics::EARLIER_BUILDS, (steps.len() - latest.len()) as u64, None);
    }
    writer.manifest.records = latest.len() as u64;
    // A step has a line for each of its outputs, and is called by one that tells its kind.
    latest.sort_by_key(|step| (step.start_ms, step.kind() == OTHER));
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

//! What the tools' recording commands share.

use std::path::PathBuf;

use anyhow::{Context, Result};
use tracewell_record::control::{self, Named};
use tracewell_record::{Etw, HZ_RANGE, Options, stack_events};

use crate::tool::{Tool, wrong};

const LONGEST_NAME: usize = 40;
/// Windows gives a sampling interval in ticks of 100 ns.
const TICKS_PER_SECOND: u32 = 10_000_000;
const SHORTEST_INTERVAL_TICKS: u32 = 1221;
/// Windows' names for the counters that Linux can sample.
const COUNTERS: [(&str, &str); 8] = [
    ("TotalCycles", "cycles"),
    ("UnhaltedCoreCycles", "cycles"),
    ("TotalIssues", "instructions"),
    ("InstructionRetired", "instructions"),
    ("BranchInstructions", "branches"),
    ("BranchMispredictions", "branch-misses"),
    ("CacheMisses", "cache-misses"),
    ("LLCMisses", "cache-misses"),
];

/// The name under which a tool's session is known to `status`. Like Windows, it ignores letter case.
pub fn name_of(tool: Tool, session: Option<&str>) -> String {
    let Some(session) = session else { return tool.name().into() };
    let session = session.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_").to_lowercase();
    let mut name = format!("{}-{session}", tool.name());
    name.truncate(LONGEST_NAME);
    name
}

/// The session in a name that [`name_of`] made, unless it is the tool's unnamed one.
pub fn session_in(tool: Tool, name: &str) -> Option<&str> {
    name.strip_prefix(tool.name())?.strip_prefix('-')
}

pub fn find(name: &str) -> Option<Named> {
    Named::find(Some(name)).ok()
}

/// For an option that has no meaning elsewhere.
pub fn on_windows(option: &str) -> Result<Etw<'static>> {
    tracewell_record::etw().with_context(|| format!("-{option} needs Windows"))
}

pub fn new_options(name: String, output: impl Into<PathBuf>) -> Options {
    Options { name: Some(name), hz: control::remembered_hz(), ..Options::new(output) }
}

/// From a sampling interval in ticks.
pub fn rate_of(interval: &str) -> Result<u32> {
    match interval.parse() {
        Ok(ticks @ SHORTEST_INTERVAL_TICKS..=TICKS_PER_SECOND) => {
            let hz = (f64::from(TICKS_PER_SECOND) / f64::from(ticks)).round() as u32;
            Ok(hz.min(*HZ_RANGE.end()))
        }
        _ => Err(wrong(format!(
            "the interval is from {SHORTEST_INTERVAL_TICKS} to {TICKS_PER_SECOND}, in units of 100 ns"
        ))),
    }
}

pub fn describe_rate() -> String {
    let ticks = TICKS_PER_SECOND / control::remembered_hz().max(1);
    let milliseconds = f64::from(ticks) * 1e3 / f64::from(TICKS_PER_SECOND);
    format!("Current Profile Interval = {ticks} [{milliseconds:.4}ms]\n")
}

fn has_counter(name: &str) -> bool {
    tracewell_record::list_counters().iter().any(|(_, known)| known.eq_ignore_ascii_case(name))
}

/// Has the counters' values logged with each of these kernel events.
pub fn read_counters_at<'a>(
    options: &mut Options,
    counters: impl IntoIterator<Item = &'a str>,
    events: impl IntoIterator<Item = &'a str>,
) -> Result<(), String> {
    for name in events {
        let event = stack_events::find(name).ok_or(format!("`{name}` is not a kernel event"))?;
        options.etw.counter_hooks.push(event.hook);
    }
    for name in counters {
        if !cfg!(windows) {
            options.leave_out("counters on events".into());
        } else if !has_counter(name) {
            options.leave_out(format!("the counter {name}"));
        } else if !options.etw.read_counters.iter().any(|known| known.eq_ignore_ascii_case(name)) {
            options.etw.read_counters.push(name.into());
        }
    }
    Ok(())
}

pub fn add_counter(options: &mut Options, name: &str, period: Option<&str>) {
    let name = match COUNTERS.iter().find(|(theirs, _)| theirs.eq_ignore_ascii_case(name)) {
        Some((_, ours)) if !cfg!(windows) => ours,
        _ => name,
    };
    if has_counter(name) {
        options.pmc.push(period.map_or(name.into(), |period| format!("{name}:{period}")));
    } else {
        options.leave_out(format!("the counter {name}"));
    }
}

pub fn describe_counters() -> String {
    let mut text = format!("{:>3} {:<32} {}\n{}\n", "Id", "Name", "Also known as", "-".repeat(60));
    for (id, name) in tracewell_record::list_counters() {
        let others: Vec<_> =
            COUNTERS.iter().filter(|(_, ours)| *ours == name).map(|(theirs, _)| *theirs).collect();
        text += format!("{id:>3} {name:<32} {}", others.join(", ")).trim_end();
        text.push('\n');
    }
    text
}

//! The part of a trace that a question is about.

use tracewell_model::tables::Process;
use tracewell_model::{IdVec, Names, ProcessId, TimeRange};

use crate::{Error, Result};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selection {
    pub from_ns: Option<i64>,
    pub to_ns: Option<i64>,
    /// Pids or names. Empty means every process.
    pub processes: Vec<String>,
    /// Each `COLUMN OP VALUE`; all must hold.
    pub conditions: Vec<String>,
}

impl Selection {
    /// Reversed ends are swapped.
    pub fn range(&self) -> TimeRange {
        let (from_ns, to_ns) = (self.from_ns.unwrap_or(i64::MIN), self.to_ns.unwrap_or(i64::MAX));
        TimeRange { from_ns: from_ns.min(to_ns), to_ns: from_ns.max(to_ns) }
    }

    /// For each process, whether it is chosen; `None` if all are, and rows with no process too.
    pub fn chosen_processes(&self, names: &Names) -> Result<Option<IdVec<ProcessId, bool>>> {
        if let Some(wanted) =
            self.processes.iter().find(|wanted| !names.processes.iter().any(matcher(wanted)))
        {
            return Err(Error::NoMatch(format!(
                "no process has the pid or name `{wanted}`; `tracewell report processes` lists them"
            )));
        }
        let matchers: Vec<_> = self.processes.iter().map(|wanted| matcher(wanted)).collect();
        let is_chosen = |process: &Process| matchers.iter().any(|matches| matches(process));
        Ok((!matchers.is_empty()).then(|| names.processes.iter().map(is_chosen).collect()))
    }
}

fn comparable(name: &str) -> String {
    let name = name.trim().to_lowercase();
    name.strip_suffix(".exe").unwrap_or(&name).to_owned()
}

fn matcher(wanted: &str) -> impl Fn(&Process) -> bool + use<> {
    let wanted = comparable(wanted);
    let pid = wanted.parse::<u32>().ok();
    move |process| {
        (pid.is_some() && process.pid == pid)
            || process.name.as_deref().is_some_and(|name| comparable(name) == wanted)
    }
}

/// Nanoseconds, from seconds or from a number with a unit.
pub fn parse_time(text: &str) -> std::result::Result<i64, String> {
    let number = text.trim().trim_end_matches(char::is_alphabetic);
    let scale = match text.trim()[number.len()..].to_lowercase().as_str() {
        "ns" => 1.0,
        "us" | "µs" | "μs" => 1e3,
        "ms" => 1e6,
        "" | "s" | "sec" => 1e9,
        "m" | "min" => 60e9,
        "h" => 3600e9,
        unit => return Err(format!("`{unit}` is not a unit of time: use ns, us, ms, s, m or h")),
    };
    let time_ns =
        number.trim().parse::<f64>().ok().map(|value| value * scale).filter(|time_ns| time_ns.abs() < 9e18);
    time_ns
        .map(|time_ns| time_ns.round() as i64)
        .ok_or_else(|| "write a time like 1.5 (seconds) or 1500ms".into())
}

#[cfg(test)]
mod tests {
    use super::parse_time;

    #[test]
    fn times_are_seconds_unless_they_have_a_unit() {
        for text in ["1.5", "1500ms", "1500 MS", "1.5s", "1500000µs", "0.025m", "1.5e9ns"] {
            assert_eq!(parse_time(text), Ok(1_500_000_000), "{text}");
        }
        for text in ["", "1,5", "ms", "3 days", "1e30", "nan"] {
            assert!(parse_time(text).is_err(), "{text}");
        }
    }
}

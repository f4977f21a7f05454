//! The part of a trace that a question is about.

use tracewell_base::parse_time;
use tracewell_model::tables::{Cost, Mark, Process, Thread};
use tracewell_model::{IdVec, Names, ProcessId, Row, TimeRange, Trace};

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
    /// A start and an end between which nothing was recorded.
    pub const NO_TIME: (Option<i64>, Option<i64>) = (Some(-1), Some(-1));

    /// Of all time, and every process.
    pub fn of_conditions(conditions: &[String]) -> Self {
        Self { conditions: conditions.into(), ..Self::default() }
    }

    pub fn without_conditions(&self) -> Self {
        Self { conditions: Vec::new(), ..self.clone() }
    }

    /// With the name of the process in place of each pid that is one of `names`, since another run has other pids.
    pub fn with_pids_as_names(&self, names: &Names) -> Self {
        let named = |wanted: &String| {
            let holders = names.processes.iter().filter(|process| process.is_called(wanted));
            // Of the programs that a process executes in turn, the busiest is the one that a user means.
            let name = holders.max_by_key(|process| process.cpu_ns).and_then(|process| process.name.clone());
            name.unwrap_or_else(|| wanted.clone())
        };
        Self { processes: self.processes.iter().map(named).collect(), ..self.clone() }
    }

    /// For one of several traces, which may lack some of the processes. If it lacks all, no time is selected.
    pub fn as_far_as_in(&self, names: &Names) -> Self {
        let mut own = self.clone();
        own.processes.retain(|wanted| names.processes.iter().any(|process| process.is_called(wanted)));
        if own.processes.is_empty() && !self.processes.is_empty() {
            (own.from_ns, own.to_ns) = Self::NO_TIME;
        }
        own
    }

    pub fn has_range(&self) -> bool {
        self.from_ns.or(self.to_ns).is_some()
    }

    /// Reversed ends are swapped.
    pub fn range(&self) -> TimeRange {
        let from_ns = self.from_ns.unwrap_or(i64::MIN);
        let to_ns = self.to_ns.unwrap_or(i64::MAX);
        TimeRange { from_ns: from_ns.min(to_ns), to_ns: from_ns.max(to_ns) }
    }

    /// For each process, whether it is chosen; `None` if all are, and rows with no process too.
    pub fn chosen_processes(&self, names: &Names) -> Result<Option<IdVec<ProcessId, bool>>> {
        if let Some(wanted) = self
            .processes
            .iter()
            .find(|wanted| !names.processes.iter().any(|process| process.is_called(wanted)))
        {
            return Err(Error::NoMatch(format!(
                "no process has the pid or name `{wanted}`; `tracewell report processes` lists them"
            )));
        }
        let is_chosen = |process: &Process| self.processes.iter().any(|wanted| process.is_called(wanted));
        Ok((!self.processes.is_empty()).then(|| names.processes.iter().map(is_chosen).collect()))
    }
}

/// Whether `wanted` is a thread's tid or its name.
pub(crate) fn is_thread_called(thread: &Thread, wanted: &str) -> bool {
    match wanted.trim().parse() {
        Ok(tid) => thread.tid == Some(tid),
        Err(_) => thread.name.as_deref().is_some_and(|name| name.eq_ignore_ascii_case(wanted.trim())),
    }
}

pub fn require_times(trace: &Trace, consequence: &str) -> Result<()> {
    if trace.has_only_totals() || trace.row_count(Cost::TABLE) > 0 {
        return Err(Error::Request(format!("this file holds totals with no times, so {consequence}")));
    }
    Ok(())
}

/// A time as a user gives it.
#[derive(Clone, Debug)]
pub enum Moment {
    AfterStart(i64),
    BeforeEnd(i64),
    /// That of the first mark with this text, in any case.
    Mark(String),
}

impl std::str::FromStr for Moment {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        match parse_time(text) {
            Ok(time_ns) if time_ns < 0 => Ok(Self::BeforeEnd(-time_ns)),
            Err(_) if text.trim().starts_with(char::is_alphabetic) => {
                Ok(Self::Mark(text.trim().to_lowercase()))
            }
            parsed => parsed.map(Self::AfterStart),
        }
    }
}

impl Moment {
    pub fn time_in(&self, trace: &Trace) -> Result<i64> {
        require_times(trace, "no range of it can be chosen")?;
        let wanted = match self {
            Self::AfterStart(time_ns) => return Ok(*time_ns),
            Self::BeforeEnd(time_ns) => return Ok(trace.manifest.duration_ns.saturating_sub(*time_ns)),
            Self::Mark(wanted) => wanted,
        };
        let mut found = None;
        trace.for_each(|mark: Mark| {
            if found.is_none() && mark.text.to_lowercase() == *wanted {
                found = Some(mark.time_ns);
            }
        })?;
        found.ok_or_else(|| {
            Error::Request(format!("`{wanted}` is neither a time, such as 1.5 or 1500ms, nor a mark that `tracewell report marks` lists"))
        })
    }
}

//! The part of a trace that a question is about.

use tracewell_base::parse_time;
use tracewell_model::tables::{Mark, Process};
use tracewell_model::{IdVec, Names, ProcessId, TimeRange, Trace};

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
    /// Of all time, and every process.
    pub fn of_conditions(conditions: &[String]) -> Self {
        Self { conditions: conditions.into(), ..Self::default() }
    }

    pub fn without_conditions(&self) -> Self {
        Self { conditions: Vec::new(), ..self.clone() }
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

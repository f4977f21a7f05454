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

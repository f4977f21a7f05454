//! The few things in a trace that matter most, each with its evidence and the way to more.
//!
//! Each kind has a threshold under which it says nothing, and a weight by which kinds are compared: roughly the
//! share of the selected time that it cost. A cause outweighs its effects, and doubt about the data outweighs both.

mod builds;
mod cpu;
mod devices;
mod managed;
mod memory;
mod trigger;
mod trust;
mod waits;

use serde::Serialize;
use tracewell_model::{IdVec, ProcessId, ThreadId, TimeRange};

use crate::{Analysis, Result, Selection};

const MAX_FINDINGS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// Worth knowing, and no alarm.
    Note,
    Problem,
}

/// Where a front end shows more.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Link {
    /// `view`, `stacks`, `chain`, `heap`, `build` or `overview`.
    pub page: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub view: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tid: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub focus: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub kind: &'static str,
    pub severity: Severity,
    pub title: String,
    pub evidence: String,
    /// A command and its arguments, less the files.
    pub command: Vec<String>,
    pub link: Link,
    weight: f64,
}

impl Finding {
    fn problem(kind: &'static str, weight: f64, title: String, evidence: String) -> Self {
        Self {
            kind,
            severity: Severity::Problem,
            title,
            evidence,
            command: Vec::new(),
            link: Link::default(),
            weight,
        }
    }

    fn shown_by(self, command: &[&str], link: Link) -> Self {
        Self { command: command.iter().map(|&word| word.into()).collect(), link, ..self }
    }

    fn shown_in(self, view: &'static str, options: &[&str]) -> Self {
        self.shown_by(
            &[&["report", view], options].concat(),
            Link { page: "view", view: Some(view), ..Link::default() },
        )
    }

    /// The command as it would be typed into a shell.
    pub fn command_line(&self, files: &[String]) -> String {
        let options =
            self.command.iter().position(|word| word.starts_with("--")).unwrap_or(self.command.len());
        let words = self.command[..options].iter().chain(files).chain(&self.command[options..]);
        words.fold("tracewell".into(), |line, word| {
            let is_plain =
                !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./,:=+@".contains(c));
            if is_plain {
                format!("{line} {word}")
            } else {
                format!("{line} '{}'", word.replace('\'', r"'\''"))
            }
        })
    }
}

/// What every kind of finding looks at.
struct Scope<'a> {
    analysis: &'a Analysis,
    selection: &'a Selection,
    span: TimeRange,
    chosen: Option<IdVec<ProcessId, bool>>,
}

impl Scope<'_> {
    fn span_ns(&self) -> f64 {
        (self.span.to_ns - self.span.from_ns).max(1) as f64
    }

    fn has(&self, thread: ThreadId) -> bool {
        let process = self.analysis.trace.names.threads[thread].process;
        self.chosen.as_ref().is_none_or(|chosen| process.is_some_and(|process| chosen[process]))
    }
}

impl Analysis {
    /// The most important first.
    pub fn findings(&self, selection: &Selection) -> Result<Vec<Finding>> {
        let scope = Scope {
            analysis: self,
            selection,
            span: self.span(selection),
            chosen: selection.chosen_processes(&self.trace.names)?,
        };
        let mut findings = Vec::new();
        for find in [
            trust::lost_events,
            cpu::of_samples,
            cpu::starvation,
            waits::long_waits,
            managed::gc_pressure,
            managed::contention,
            devices::slow_disks,
            devices::slow_files,
            devices::interrupt_storms,
            trigger::cause_of_stop,
            builds::serial_stretches,
            memory::growth,
            memory::large_retainers,
        ] {
            findings.extend(find(&scope)?);
        }
        findings.sort_by(|a, b| b.severity.cmp(&a.severity).then(b.weight.total_cmp(&a.weight)));
        findings.truncate(MAX_FINDINGS);
        let range = [("--from", selection.from_ns), ("--to", selection.to_ns)];
        for (option, time_ns) in range.into_iter().filter_map(|(option, time_ns)| Some((option, time_ns?))) {
            findings
                .iter_mut()
                .for_each(|finding| finding.command.extend([option.into(), format!("{time_ns}ns")]));
        }
        Ok(findings)
    }
}

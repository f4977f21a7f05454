//! Findings, each with the command and the link that show more.

use std::path::PathBuf;

use serde::Serialize;
use tracewell_analysis::findings::{Cost, FollowUp, Listing, Severity};
use tracewell_analysis::stacks::Direction;
use tracewell_analysis::{Selection, human};
use tracewell_query::{Condition, Value};
use ts_rs::TS;

use crate::{Command, LANDMARKS, Result, Subject};

#[derive(Serialize, TS)]
#[ts(rename = "Finding")]
pub struct Reported {
    pub kind: &'static str,
    pub severity: Severity,
    pub title: String,
    pub evidence: String,
    /// The same without what was taken from command lines and probes' arguments.
    #[serde(skip)]
    pub public_evidence: String,
    /// The time that a fix would save, where that can be told.
    pub cost_ns: Option<i64>,
    /// That as a share of the time that the user waited, or of a profile's whole.
    pub percent: Option<f64>,
    /// Both in words.
    pub cost: Option<String>,
    pub next_step: String,
    /// As it would be typed into a shell.
    pub command: String,
    pub link: Link,
}

#[derive(Clone, Copy, Default, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum LinkedPage {
    #[default]
    Overview,
    View,
    Stacks,
    Chain,
    Locks,
    Heap,
    Build,
}

/// Where the viewer shows more.
#[derive(Default, Serialize, TS)]
pub struct Link {
    pub page: LinkedPage,
    pub view: Option<&'static str>,
    pub pid: Option<u32>,
    pub tid: Option<u32>,
    /// A frame, an object, or the condition that chooses a lock.
    pub focus: Option<String>,
    /// Its start and its end.
    pub range: Option<(i64, i64)>,
}

/// The condition that chooses a lock's rows.
fn of_lock(name: &str) -> String {
    Condition::equal_to("lock", &Value::Text(name.into()))
}

impl Link {
    fn new(follow_up: &FollowUp) -> Self {
        let to = |page| Self { page, ..Self::default() };
        match follow_up {
            FollowUp::Summary => to(LinkedPage::Overview),
            FollowUp::Symbols => to(LinkedPage::Stacks),
            FollowUp::Table(listing) => {
                Self { view: Some(listing.view.name), pid: listing.pid, ..to(LinkedPage::View) }
            }
            FollowUp::Around { frame, .. } => Self { focus: Some(frame.clone()), ..to(LinkedPage::Stacks) },
            FollowUp::CallTree { view, pid } => {
                Self { view: Some(view.name), pid: *pid, ..to(LinkedPage::Stacks) }
            }
            FollowUp::Chain { tid, time } => Self {
                tid: *tid,
                range: time.map(|time| (time.from_ns, time.to_ns)),
                ..to(LinkedPage::Chain)
            },
            FollowUp::Lock(name) => Self { focus: Some(of_lock(name)), ..to(LinkedPage::Locks) },
            FollowUp::HeapObject(object) => Self { focus: Some(object.to_string()), ..to(LinkedPage::Heap) },
            FollowUp::SerialStretches => to(LinkedPage::Build),
            FollowUp::BeforeMark(_) => Self { view: Some(LANDMARKS.marks), ..to(LinkedPage::View) },
        }
    }
}

fn command_for(follow_up: &FollowUp, files: &[PathBuf]) -> Command {
    let command = |name| Command::new(&[name], files);
    let report = |view| Command::new(&["report", view], files);
    match follow_up {
        FollowUp::Summary => command("info"),
        FollowUp::Symbols => command("symbols"),
        FollowUp::Table(Listing { view, by, measures, sort, pid }) => report(view.name)
            .with_list("--by", by)
            .with_list("--measure", measures)
            .sorted(sort.as_ref())
            .with_each("--process", pid),
        FollowUp::Around { frame, direction } => {
            let view = if *direction == Direction::Callers { "callers" } else { "callees" };
            command("stacks").with("--view", view).with("--focus", frame)
        }
        FollowUp::CallTree { view, pid } => {
            command("stacks").with("--source", view.name).with("--view", "tree").with_each("--process", pid)
        }
        FollowUp::Chain { tid, .. } => command("chain").with_each("--thread", tid),
        FollowUp::Lock(name) => report(LANDMARKS.locks).with("--where", of_lock(name)),
        FollowUp::HeapObject(object) => command("heap").with("--object", object),
        FollowUp::SerialStretches => report(LANDMARKS.build_serial),
        FollowUp::BeforeMark(_) => command("explain"),
    }
}

fn cost_in_words(cost: Cost, span_ns: f64) -> Option<String> {
    match cost {
        Cost::Time { ns } => {
            let percent = 100.0 * cost.share_of(span_ns)?;
            let percent = if percent < 1.0 { "under 1".into() } else { format!("{percent:.0}") };
            Some(format!("{}, {percent}% of {}.", human::duration(ns), human::duration(span_ns)))
        }
        Cost::Unbounded => Some("It has no bound: it gets worse for as long as the program runs.".into()),
        Cost::Share(_) | Cost::None => None,
    }
}

impl Subject {
    /// The most important first.
    pub fn findings(&self, selection: &Selection) -> Result<Vec<Reported>> {
        let span = self.analysis.span(selection);
        let span_ns = (span.to_ns - span.from_ns).max(1) as f64;
        let reported = self.analysis.findings(selection)?.into_iter().map(|found| {
            let (from_ns, to_ns) = match found.follow_up {
                FollowUp::BeforeMark(time) | FollowUp::Chain { time: Some(time), .. } => {
                    (Some(time.from_ns), Some(time.to_ns))
                }
                _ => (selection.from_ns, selection.to_ns),
            };
            let command = command_for(&found.follow_up, &self.files).within(from_ns, to_ns);
            let share = found.cost.share_of(span_ns).filter(|share| share.is_finite());
            Reported {
                kind: found.kind,
                severity: found.severity,
                title: found.title,
                evidence: [Some(&*found.evidence), found.private_evidence.as_deref()]
                    .into_iter()
                    .flatten()
                    .collect::<Vec<_>>()
                    .join(" "),
                public_evidence: found.evidence,
                cost_ns: found.cost.time_ns().map(|ns| ns.round() as i64),
                percent: share.map(|share| (1e3 * share).round() / 10.0),
                cost: cost_in_words(found.cost, span_ns),
                next_step: found.next_step,
                command: command.to_string(),
                link: Link::new(&found.follow_up),
            }
        });
        Ok(reported.collect())
    }
}

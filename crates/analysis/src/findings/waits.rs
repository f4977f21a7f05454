//! Long waits and their causes.

use tracewell_model::ThreadId;

use super::finding::{Finding, FollowUp, Scope, Severity};
use super::held_up::{HeldUp, Hold};
use crate::chain::StepKind;
use crate::views::scheduling::WAITS;
use crate::{Result, human};

const CHAINS_WALKED: usize = 4;

fn stuck_threads(scope: &Scope<'_>, stuck: &[HeldUp]) -> Option<Finding> {
    let longest_ns = stuck.first()?.blocked_ns;
    let site = |wait: &HeldUp| format!("{}{}", scope.analysis.describe_thread(wait.thread), wait.place);
    let sites: Vec<String> = stuck.iter().take(CHAINS_WALKED).map(site).collect();
    let title = format!("{} waited for a lock to the end", human::counted(stuck.len() as f64, "thread"));
    let evidence =
        format!("For up to {}, which may be a deadlock: {}.", human::duration(longest_ns), sites.join("; "));
    let follow_up = FollowUp::CallTree { view: &WAITS, pid: None };
    Some(Finding::problem("long_wait", 2.0 * longest_ns / scope.span_ns(), title, evidence, follow_up))
}

/// A wait, told by the chain that explains it.
struct Told {
    culprit: ThreadId,
    depth: usize,
    finding: Finding,
}

impl Told {
    /// Threads along one chain all wait for the same culprit; the longest chain tells it best.
    fn rank(&self) -> (Severity, usize) {
        (self.finding.severity, self.depth)
    }
}

fn tell(scope: &Scope<'_>, wait: &HeldUp) -> Result<Option<Told>> {
    let analysis = scope.analysis;
    let chain = analysis.chain(wait.thread, scope.span)?;
    let Some(culprit) = chain.culprit.map(|step| &chain.steps[step]) else { return Ok(None) };
    // With neither a waker nor a place in the user's code, there is nothing to tell.
    if wait.hold == Hold::Expected && culprit.depth == 1 && !wait.is_users {
        return Ok(None);
    }
    let title = format!(
        "{} waited {}{}",
        analysis.describe_thread(wait.thread),
        human::duration(wait.blocked_ns),
        wait.place
    );
    let weight = 1.3 * culprit.duration_ns as f64 / scope.span_ns();
    let follow_up = FollowUp::Chain { tid: analysis.trace.names.threads[wait.thread].tid };
    // A thread that waits for one that sleeps, or is idle, has as a rule just nothing to do.
    let is_busy = matches!(culprit.kind, StepKind::Running | StepKind::Ready) || culprit.is_for_disk;
    let is_substantial = culprit.duration_ns as f64 >= wait.blocked_ns / 2.0;
    let is_problem = wait.hold == Hold::ByThread && is_substantial && (is_busy || wait.is_for_lock);
    let finding = Finding::problem("long_wait", weight, title, chain.verdict.clone(), follow_up)
        .note_unless(is_problem);
    Ok(Some(Told { culprit: culprit.thread, depth: culprit.depth, finding }))
}

pub(super) fn long_waits(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    let mut held = scope.analysis.held_up_threads(scope.span)?;
    held.retain(|wait| scope.has(wait.thread));
    let (stuck, others) = held.split_at(held.partition_point(|wait| wait.hold == Hold::Stuck));

    let mut all_told: Vec<Told> = Vec::new();
    for wait in others.iter().take(CHAINS_WALKED) {
        let Some(told) = tell(scope, wait)? else { continue };
        match all_told.iter_mut().find(|earlier| earlier.culprit == told.culprit) {
            Some(earlier) if earlier.rank() < told.rank() => *earlier = told,
            Some(_) => {}
            None => all_told.push(told),
        }
    }
    Ok(stuck_threads(scope, stuck).into_iter().chain(all_told.into_iter().map(|told| told.finding)).collect())
}

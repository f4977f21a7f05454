//! A tree of processes as a build, from their lifetimes and CPU time alone: no build system helps.
//!
//! A parent is taken to wait while a child runs. What is left of its life is its **own time**, which is what makes
//! a compiler a long step, and the `make` above it a short one. Its CPU time then shows when it really **worked**.

mod chain;
mod compare;
mod costs;
mod layout;
mod parallelism;
mod steps;
pub(crate) mod tables;
mod target;
mod work;

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use tracewell_model::{Names, TimeRange, Trace};

pub use compare::compare;
pub use layout::{Bar, Bars};
pub use steps::Build;
use steps::{Load, Step, add};
pub use tables::{OVERVIEW_ROWS, SECTIONS, Section};

use crate::{Analysis, Result, Selection, process_tree};

/// The chosen processes with their descendants; with no choice, those that started during the trace.
fn steps(trace: &Trace, selection: &Selection) -> Result<Vec<Step>> {
    let names = &trace.names;
    let end_ns = trace.manifest.duration_ns.max(0);
    let chosen = selection.chosen_processes(names)?;
    let step = |process, parent, life, cpu_ns| Step {
        process,
        parent,
        life,
        cpu_ns,
        total_cpu_ns: cpu_ns,
        is_background: false,
        children: Vec::new(),
        own: 0..0,
        work: 0..0,
    };
    let mut steps = vec![step(None, 0, TimeRange { from_ns: 0, to_ns: 0 }, None)];
    let mut step_of_member: Vec<Option<usize>> = Vec::new();
    for member in process_tree::members(names) {
        let row = &names.processes[member.process];
        let parent = member.parent.and_then(|parent| step_of_member[parent]);
        let is_in = parent.is_some()
            || chosen.as_ref().map_or(row.start_ns.is_some(), |chosen| chosen[member.process]);
        step_of_member.push(is_in.then_some(steps.len()));
        if is_in {
            let from_ns = row.start_ns.unwrap_or(0).clamp(0, end_ns);
            let life = TimeRange { from_ns, to_ns: row.end_ns.unwrap_or(end_ns).clamp(from_ns, end_ns) };
            steps.push(step(Some(member.process), parent.unwrap_or(0), life, row.cpu_ns));
        }
    }
    Ok(steps)
}

/// Gives each step its children and totals, and the first step its life.
fn relate(steps: &mut [Step], names: &Names) {
    let row = |step: &Step| step.process.map(|process| &names.processes[process]);
    let any_ended = steps.iter().filter_map(row).any(|process| process.end_ns.is_some());
    for child in (1..steps.len()).rev() {
        let parent = steps[child].parent;
        let process = row(&steps[child]);
        // Windows starts a console's host as a child of the program that it serves.
        let is_console = process
            .and_then(|process| process.name.as_deref())
            .is_some_and(|name| name.eq_ignore_ascii_case("conhost"));
        let outlives = match parent {
            0 => {
                any_ended
                    && steps[child].children.is_empty()
                    && process.is_some_and(|process| process.end_ns.is_none())
            }
            _ => steps[child].life.to_ns > steps[parent].life.to_ns,
        };
        steps[child].is_background = is_console || outlives;
        steps[parent].total_cpu_ns = add(steps[parent].total_cpu_ns, steps[child].total_cpu_ns);
        steps[parent].children.push(child);
    }
    for parent in 0..steps.len() {
        let mut children = std::mem::take(&mut steps[parent].children);
        children.sort_unstable_by_key(|&child| (steps[child].life.from_ns, child));
        steps[parent].children = children;
    }
    let lives = || steps[1..].iter().map(|step| step.life);
    let from_ns = lives().map(|life| life.from_ns).min().unwrap_or(0);
    steps[0].life = TimeRange { from_ns, to_ns: lives().map(|life| life.to_ns).max().unwrap_or(from_ns) };
}

/// Each step's life, less those of the children that it waited for.
fn own_times(steps: &mut [Step]) -> Vec<TimeRange> {
    let mut all = Vec::new();
    for position in 1..steps.len() {
        let step = &steps[position];
        let first = all.len();
        let waited = step.children.iter().map(|&child| &steps[child]).filter(|child| !child.is_background);
        let end = TimeRange { from_ns: step.life.to_ns, to_ns: step.life.to_ns };
        let mut from_ns = step.life.from_ns;
        for busy in waited.map(|child| child.life).chain([end]) {
            if busy.from_ns > from_ns {
                all.push(TimeRange { from_ns, to_ns: busy.from_ns });
            }
            from_ns = from_ns.max(busy.to_ns);
        }
        steps[position].own = first..all.len();
    }
    all
}

impl Build {
    fn empty(analysis: &Analysis) -> Self {
        Self {
            trace: analysis.trace.clone(),
            steps: Vec::new(),
            own_times: Vec::new(),
            work_times: Vec::new(),
            bin_ns: 1,
            uses: Default::default(),
            load: Load::default(),
            chain: Vec::new(),
            waits_on_chain: Vec::new(),
            commands: OnceLock::new(),
            layout: OnceLock::new(),
        }
    }

    fn new(analysis: &Analysis, selection: &Selection) -> Result<Self> {
        let mut steps = steps(&analysis.trace, selection)?;
        relate(&mut steps, &analysis.trace.names);
        let mut build = Self { own_times: own_times(&mut steps), steps, ..Self::empty(analysis) };
        build.find_work(analysis)?;
        build.find_chain(analysis)?;
        build.load = Load::of(&build, analysis)?;
        Ok(build)
    }
}

/// With the processes that were chosen for it.
#[derive(Default)]
struct LatestBuild(Mutex<Option<(Vec<String>, Arc<Build>)>>);

impl Analysis {
    /// The build that the selection's processes started. Its times and conditions play no part.
    pub fn build(&self, selection: &Selection) -> Result<Arc<Build>> {
        let kept = self.known.get::<LatestBuild>();
        let mut latest = kept.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((roots, build)) = &*latest
            && *roots == selection.processes
        {
            return Ok(build.clone());
        }
        let build = Arc::new(Build::new(self, selection)?);
        *latest = Some((selection.processes.clone(), build.clone()));
        Ok(build)
    }
}

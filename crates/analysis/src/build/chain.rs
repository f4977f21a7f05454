//! The chain of processes that set the total time.
//!
//! Where wake-ups were recorded, they show it. Otherwise it is inferred backwards from the end: a process was waiting for
//! the child that ended last, and that child was started when the one before it ended. A process that sat idle until
//! another finished its work was waiting for that one.

use tracewell_model::{Id, TimeRange, flags};

use super::steps::{Build, Link, Step, is_idle, length_ns};
use super::work::{TOGETHER_NS, common};
use crate::schedule::{Need, State};
use crate::{Analysis, Result};

/// A step that is being walked, with the children that may yet be chosen, the last to end last.
struct Visit {
    step: usize,
    candidates: Vec<usize>,
}

impl Visit {
    fn new(steps: &[Step], step: usize) -> Self {
        let mut candidates = steps[step].children.clone();
        candidates.retain(|&child| !steps[child].is_background);
        candidates.sort_by_key(|&child| steps[child].life.to_ns);
        Self { step, candidates }
    }

    /// The child that it was waiting for just before `now_ns`.
    fn awaited(&mut self, build: &Build, now_ns: i64) -> Option<usize> {
        let steps = &build.steps;
        let ended = self.candidates.partition_point(|&child| steps[child].life.to_ns <= now_ns);
        self.candidates.truncate(ended);
        let last = self.candidates.pop()?;
        // In `make | tee`, it is `tee` that ends last.
        let only_waits = |child: usize| {
            is_idle(steps[child].total_cpu_ns, length_ns(steps[child].life)) || build.only_copies(child)
        };
        let life = steps[last].life;
        let ended_with_it =
            |&child: &usize| steps[child].life.to_ns > life.from_ns.max(life.to_ns - TOGETHER_NS);
        if !only_waits(last) {
            return Some(last);
        }
        let others = || self.candidates.iter().copied().rev().take_while(ended_with_it);
        // If no member of a pipeline works, the rest wait for its first.
        let is_upstream =
            |&child: &usize| (0..TOGETHER_NS).contains(&(life.from_ns - steps[child].life.from_ns));
        let first = || others().filter(is_upstream).min_by_key(|&child| steps[child].life.from_ns);
        Some(others().find(|&child| !only_waits(child)).or_else(first).unwrap_or(last))
    }
}

/// In the order of time.
fn by_lives(build: &Build) -> Vec<Link> {
    let steps = &build.steps;
    let mut links = Vec::new();
    let mut now_ns = steps[0].life.to_ns;
    let mut path = vec![Visit::new(steps, 0)];
    while let Some(visit) = path.last_mut() {
        let step = visit.step;
        let child = visit.awaited(build, now_ns);
        let from_ns = child.map_or(steps[step].life.from_ns, |child| steps[child].life.to_ns).min(now_ns);
        if from_ns < now_ns {
            links.push(Link { step, time: TimeRange { from_ns, to_ns: now_ns } });
        }
        now_ns = from_ns;
        match child {
            Some(child) => path.push(Visit::new(steps, child)),
            None => _ = path.pop(),
        }
    }
    links.reverse();
    links
}

/// The parts of a link in which its step did not work.
fn idle_parts(build: &Build, link: &Link) -> Vec<TimeRange> {
    let work = build.work_times(link.step);
    let work = &work[work.partition_point(|work| work.to_ns <= link.time.from_ns)..];
    let end = TimeRange { from_ns: link.time.to_ns, ..link.time };
    let mut from_ns = link.time.from_ns;
    let mut parts = Vec::new();
    for busy in work.iter().copied().take_while(|work| work.from_ns < link.time.to_ns).chain([end]) {
        parts.extend((busy.from_ns > from_ns).then_some(TimeRange { from_ns, to_ns: busy.from_ns }));
        from_ns = busy.to_ns;
    }
    parts
}

/// Puts in the steps whose work a step of the chain sat waiting for, as a pool's parent or a compiler server's client does.
fn through_workers(build: &Build, links: Vec<Link>) -> Vec<Link> {
    let slack_ns = 2 * build.bin_ns;
    let is_server = |step: usize| {
        build.own_ns(step, TimeRange::ALL) != build.work_ns(step, TimeRange::ALL)
            && length_ns(build.steps[step].life) > slack_ns
    };
    let all = (1..build.steps.len()).filter(|&step| is_server(step));
    let mut by_end: Vec<Link> =
        all.flat_map(|step| build.work_times(step).iter().map(move |&time| Link { step, time })).collect();
    by_end.sort_unstable_by_key(|work| (work.time.to_ns, work.step));
    // The work that ended with this time, and had been going on for longest.
    let ending_at = |now_ns: i64| {
        let near =
            &by_end[by_end.partition_point(|work| work.time.to_ns < now_ns.saturating_sub(slack_ns))..];
        let near = near.iter().take_while(|work| work.time.to_ns <= now_ns.saturating_add(slack_ns));
        near.filter(|work| work.time.from_ns < now_ns.saturating_sub(slack_ns))
            .min_by_key(|work| work.time.from_ns)
    };
    let mut chain = Vec::new();
    for link in links {
        let mut from_ns = link.time.from_ns;
        for idle in idle_parts(build, &link).into_iter().filter(|&idle| length_ns(idle) > slack_ns) {
            let mut others = Vec::new();
            let mut now_ns = idle.to_ns;
            while let Some(work) = ending_at(now_ns).filter(|_| now_ns > idle.from_ns) {
                others.push(Link {
                    step: work.step,
                    time: common(TimeRange { to_ns: now_ns, ..work.time }, idle),
                });
                now_ns = work.time.from_ns.max(idle.from_ns);
            }
            chain.push(Link { time: TimeRange { from_ns, to_ns: now_ns }, ..link });
            chain.extend(others.into_iter().rev());
            from_ns = idle.to_ns;
        }
        chain.push(Link { time: TimeRange { from_ns, ..link.time }, ..link });
    }
    chain.retain(|link| length_ns(link.time) > 0);
    chain
}

/// `None` if wake-ups do not lead from the build's end to its start.
fn by_wake_ups(build: &Build, analysis: &Analysis) -> Result<Option<Vec<Link>>> {
    let (names, life) = (&analysis.trace.names, build.steps[0].life);
    let last = build.steps[0]
        .children
        .iter()
        .filter(|&&step| !build.steps[step].is_background)
        .max_by_key(|&&step| build.steps[step].life.to_ns);
    let process = last
        .and_then(|&step| build.steps[step].process)
        .filter(|_| analysis.trace.manifest.is_enabled(flags::DISPATCHER));
    let Some((thread, _)) =
        names.threads.entries().find(|(_, row)| process.is_some() && row.process == process)
    else {
        return Ok(None);
    };
    let mut step_of = vec![None; names.processes.len()];
    build
        .steps
        .iter()
        .enumerate()
        .for_each(|(position, step)| _ = step.process.map(|id| step_of[id.index()] = Some(position)));
    let step_of = |thread| step_of[names.threads[thread].process?.index()];

    let schedule = analysis.schedule()?;
    let mut links: Vec<Link> = Vec::new();
    schedule.critical_path(thread, |thread, time| {
        let first = links.len();
        schedule.descend(thread, time.within(life.into()), 0, |above, part| {
            let step = step_of(part.thread).unwrap_or(above);
            let is_held = matches!(part.state, State::Blocked(pause) if schedule.need(pause) != Need::Work);
            if is_held
                && !part.closes_circle
                && part.blamed.is_some_and(|blamed| !schedule.tracks[blamed].is_outside)
            {
                return Some(step);
            }
            match links[first..].last_mut() {
                Some(link) if link.step == step => link.time.to_ns = part.time.to_ns,
                _ => links.push(Link { step, time: part.time.into() }),
            }
            None
        });
        links[first..].reverse();
    });
    links.reverse();
    let Some((from_ns, to_ns)) =
        links.first().zip(links.last()).map(|(first, last)| (first.time.from_ns, last.time.to_ns))
    else {
        return Ok(None);
    };
    links.insert(0, Link { step: 0, time: TimeRange { to_ns: from_ns, ..life } });
    links.push(Link { step: 0, time: TimeRange { from_ns: to_ns, ..life } });
    links.retain(|link| length_ns(link.time) > 0);
    Ok((to_ns - from_ns >= length_ns(life) / 10 * 9).then_some(links))
}

impl Build {
    pub(super) fn find_chain(&mut self, analysis: &Analysis) -> Result<()> {
        self.chain = by_wake_ups(self, analysis)?.unwrap_or_else(|| through_workers(self, by_lives(self)));
        let waits = self
            .chain
            .iter()
            .flat_map(|link| idle_parts(self, link).into_iter().map(|time| Link { time, ..*link }));
        self.waits_on_chain = waits.collect();
        self.waits_on_chain.sort_by_key(|link| link.step);
        Ok(())
    }
}

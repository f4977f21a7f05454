//! The critical path: for each moment, the thread whose progress set the time at which the last one ended.
//!
//! It is found backwards. A thread that waited for work or for another's end could not have gone on sooner, however
//! quick it had been until then, so the path goes over to its waker. A wait for a lock or a reply stays on the path, since
//! what the other thread did before it made no difference.

use tracewell_base::FastMap;
use tracewell_model::{ThreadId, Trace};

use super::tracks::{Ending, Need, Pause, Schedule, Stretch};

/// A thread that was waited for during less than this part of its life may have ended only because it was told to,
/// through memory. The path then comes back from it when the waiting began.
const DECISIVE_PART: i64 = 5;
/// In a damaged trace, threads can wake each other in a circle at one moment.
const MOST_JUMPS_AT_ONCE: usize = 64;

/// A thread that the path has left, and when it comes back there at the latest.
struct Return {
    thread: ThreadId,
    time_ns: i64,
}

impl Schedule {
    /// The first thread of the command that was recorded, in its last program.
    pub fn command_thread(&self, trace: &Trace) -> Option<ThreadId> {
        trace.manifest.command.as_ref()?;
        let names = &trace.names;
        let launched =
            names.processes.iter().find(|process| process.start_ns == Some(0) && process.parent.is_none())?;
        let first =
            names.threads.entries().find(|(_, row)| row.tid == launched.pid && row.start_ns == Some(0))?.0;
        let later = names.threads.entries().filter(|(_, row)| row.tid == launched.pid);
        let last = later
            .fold(first, |last, (id, _)| if self.tracks[id].predecessor == Some(last) { id } else { last });
        (!self.tracks[last].is_outside).then_some(last)
    }

    /// The recorded thread without which it would not have gone on.
    fn releaser(&self, pause: &Pause) -> Option<ThreadId> {
        let manner = self.manner(pause.manner);
        let is_passive = matches!(manner.need, Need::Work | Need::End | Need::Sleep);
        let is_cut_short = matches!(manner.ending, Ending::Killed | Ending::Signal);
        pause.waker.filter(|&waker| (is_passive || is_cut_short) && !self.tracks[waker].is_outside)
    }

    /// The first of the waits in one place that lead up to this one, with no other kind of waiting between them.
    fn first_of_run(&self, pauses: &[Pause], last: usize) -> usize {
        let stack_of = |pause: &Pause| self.facts(pause.manner).stack;
        let is_aside = |pause: &Pause| matches!(self.need(pause), Need::Cpu | Need::Storage | Need::Lock(_));
        let earlier = pauses[..last].iter().enumerate().rev().filter(|(_, pause)| !is_aside(pause));
        let run = earlier.take_while(|(_, pause)| stack_of(pause) == stack_of(&pauses[last]));
        run.last().map_or(last, |(position, _)| position)
    }

    /// Calls `visit` with each thread's stretches on the path to the end of `last`, the latest first.
    pub fn critical_path(&self, last: ThreadId, mut visit: impl FnMut(ThreadId, Stretch)) {
        let mut thread = last;
        let mut now_ns = self.tracks[last].life.to_ns;
        let mut returns: Vec<Return> = Vec::new();
        let mut run_starts: FastMap<ThreadId, usize> = FastMap::default();
        let mut jumps_at_once = 0;
        while jumps_at_once < MOST_JUMPS_AT_ONCE {
            let track = &self.tracks[thread];
            let floor_ns = track.life.from_ns.max(returns.last().map_or(0, |back| back.time_ns)).min(now_ns);
            let before = &track.pauses[..track.pauses.partition_point(|pause| pause.woken_ns <= now_ns)];
            let within = before.iter().enumerate().rev().take_while(|(_, pause)| pause.woken_ns >= floor_ns);
            let jump = within
                .filter(|(_, pause)| {
                    pause.from_ns < now_ns || track.creator.is_some() && pause.from_ns == track.life.from_ns
                })
                .find_map(|(at, pause)| Some((at, self.releaser(pause)?)));
            let from_ns = jump.map_or(floor_ns, |(position, _)| before[position].woken_ns);
            jumps_at_once = if from_ns < now_ns { 0 } else { jumps_at_once + 1 };
            visit(thread, Stretch { from_ns, to_ns: now_ns });
            now_ns = from_ns;

            let Some((position, waker)) = jump else {
                let is_due = returns.last().is_some_and(|back| back.time_ns >= now_ns);
                match track.predecessor.filter(|_| !is_due).or_else(|| returns.pop().map(|back| back.thread))
                {
                    Some(next) => thread = next,
                    None => return,
                }
                continue;
            };
            if let Some(known) = returns.iter().rposition(|back| back.thread == waker) {
                returns.truncate(known);
            } else if before[position].from_ns > track.life.from_ns {
                let known_start = run_starts.get(&thread).copied().filter(|&start| start <= position);
                let start = known_start.unwrap_or_else(|| self.first_of_run(before, position));
                run_starts.insert(thread, start);
                let waiting_from_ns = before[start].from_ns;
                let is_decisive =
                    now_ns - waiting_from_ns >= (now_ns - self.tracks[waker].life.from_ns) / DECISIVE_PART;
                let outer_ns = returns.last().map_or(0, |back| back.time_ns);
                returns.push(Return {
                    thread,
                    time_ns: if is_decisive { outer_ns } else { waiting_from_ns.max(outer_ns) },
                });
            }
            thread = waker;
        }
    }
}

//! Which thread a chain starts from, and over what time.

use tracewell_base::FastMap;
use tracewell_model::tables::Span;
use tracewell_model::{NameId, ThreadId};

use crate::schedule::{Need, Schedule, State, Stretch};
use crate::selection::is_thread_called;
use crate::{Analysis, Error, Result, Selection, human};

/// A thread counts as held up if it was so for this part of the time.
const PARTS_OF_TIME: i64 = 200;
const LONGEST_DETAIL: usize = 200;

/// With nothing given, the thread that was held up most, over the selected time.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Start {
    /// A tid, or a thread's name.
    pub thread: Option<String>,
    /// Only the one wait that was in progress then.
    pub at_ns: Option<i64>,
    /// Only the longest span whose name or detail holds this text.
    pub span: Option<String>,
}

pub(super) struct Chosen {
    pub thread: ThreadId,
    pub time: Stretch,
    /// What the verdict begins with.
    pub lead: String,
}

/// How long a thread was blocked within some time.
#[derive(Default)]
struct Waiting {
    held_ns: i64,
    /// The part of that for which it was another held-up thread's wait too.
    awaited_ns: i64,
    all_ns: i64,
}

fn most_held_up(schedule: &Schedule, threads: &[ThreadId], time: Stretch) -> Option<(ThreadId, Waiting)> {
    let mut all: FastMap<ThreadId, Waiting> =
        threads.iter().map(|&thread| (thread, Waiting::default())).collect();
    for &thread in threads {
        for pause in schedule.pauses(thread, time) {
            let blocked_ns = pause.blocked().within(time).length_ns();
            let manner = schedule.manner(pause.manner);
            let is_held = matches!(manner.need, Need::Lock(_) | Need::Reply) || manner.is_mid_request;
            all.entry(thread).and_modify(|own| {
                own.all_ns += blocked_ns;
                own.held_ns += if is_held { blocked_ns } else { 0 };
            });
            if let Some(waker) = pause.waker.filter(|_| is_held) {
                all.entry(waker)
                    .and_modify(|other| other.awaited_ns = other.awaited_ns.saturating_add(blocked_ns));
            }
        }
    }
    // The head of a chain tells more than a thread in its middle.
    let rank = |(thread, own): &(ThreadId, Waiting)| {
        (own.held_ns - own.awaited_ns.min(own.held_ns) / 2, own.all_ns, std::cmp::Reverse(*thread))
    };
    all.into_iter().max_by_key(rank)
}

/// Where nothing shows who was held up: the thread whose longest wait came down to most running.
fn most_behind_work(schedule: &Schedule, threads: &[ThreadId], time: Stretch) -> Option<ThreadId> {
    const MOST_STUDIED: usize = 64;
    let longest_of = |&thread: &ThreadId| {
        let woken = schedule.pauses(thread, time).iter().filter(|pause| pause.waker.is_some());
        Some((thread, woken.map(|pause| pause.blocked().within(time)).max_by_key(|wait| wait.length_ns())?))
    };
    let mut longest: Vec<(ThreadId, Stretch)> = threads.iter().filter_map(longest_of).collect();
    longest.sort_by_key(|(_, wait)| -wait.length_ns());
    let behind_work = longest.into_iter().take(MOST_STUDIED).map(|(thread, wait)| {
        let mut running_ns = 0;
        schedule.descend(thread, wait, (), |(), part| {
            running_ns += if let State::Running = part.state { part.time.length_ns() } else { 0 };
            Some(())
        });
        (running_ns, thread)
    });
    let (running_ns, thread) = behind_work.max()?;
    (running_ns >= time.length_ns() / PARTS_OF_TIME).then_some(thread)
}

impl Analysis {
    pub(crate) fn describe_span(&self, span: &Span) -> String {
        let text = |name: Option<NameId>| name.map(|name| self.trace.names.text(name));
        let detail = text(span.detail).map(|detail| {
            let mark = if detail.chars().count() > LONGEST_DETAIL { "…" } else { "" };
            format!(" \"{detail:.LONGEST_DETAIL$}{mark}\"")
        });
        format!("{}{}", text(span.name).unwrap_or("A span"), detail.unwrap_or_default())
    }

    /// The longest one of the wanted threads that overlaps the time, and holds the text in any letter case.
    pub(crate) fn longest_span(
        &self,
        part: &str,
        time: Stretch,
        is_wanted: impl Fn(ThreadId) -> bool,
    ) -> Result<Option<Span>> {
        let part = part.to_lowercase();
        let holds = |name: Option<NameId>| {
            name.is_some_and(|name| self.trace.names.text(name).to_lowercase().contains(&part))
        };
        let mut longest: Option<Span> = None;
        self.trace.for_each(|span: Span| {
            if longest.is_none_or(|longest| span.duration_ns > longest.duration_ns)
                && span.time_ns < time.to_ns
                && span.time_ns.saturating_add(span.duration_ns) > time.from_ns
                && span.thread.is_some_and(&is_wanted)
                && (holds(span.name) || holds(span.detail))
            {
                longest = Some(span);
            }
        })?;
        Ok(longest)
    }

    fn threads_called(&self, wanted: Option<&str>, selection: &Selection) -> Result<Vec<ThreadId>> {
        let names = &self.trace.names;
        let chosen = selection.chosen_processes(names)?;
        let called = names
            .threads
            .entries()
            .filter(|(_, row)| wanted.is_none_or(|wanted| is_thread_called(row, wanted)));
        // A chain leads into other processes, and a tid needs none beside it.
        let is_tid = wanted.is_some_and(|wanted| wanted.trim().parse::<u32>().is_ok());
        let is_chosen =
            |process| chosen.as_ref().is_none_or(|chosen| Option::is_some_and(process, |id| chosen[id]));
        Ok(called.filter(|(_, row)| is_tid || is_chosen(row.process)).map(|(id, _)| id).collect())
    }

    pub(super) fn choose_start(&self, start: &Start, selection: &Selection) -> Result<Chosen> {
        let schedule = self.schedule()?;
        let span = Stretch::from(self.span(selection));
        let mut threads = self.threads_called(start.thread.as_deref(), selection)?;
        if let Some(part) = &start.span {
            let found = self.longest_span(part, span, |thread| threads.binary_search(&thread).is_ok())?;
            let (span, thread) = found.and_then(|span| Some((span, span.thread?))).ok_or_else(|| {
                Error::NoMatch(
                    "there is no such span in this time; `tracewell report spans` lists them".into(),
                )
            })?;
            let lead =
                format!("{} took {}. ", self.describe_span(&span), human::duration(span.duration_ns as f64));
            let time =
                Stretch { from_ns: span.time_ns, to_ns: span.time_ns.saturating_add(span.duration_ns) };
            return Ok(Chosen { thread, time, lead });
        }

        let moment = start.at_ns.map(|from_ns| Stretch { from_ns, to_ns: from_ns.saturating_add(1) });
        threads.retain(|&thread| match start.at_ns {
            Some(at_ns) => schedule.pause_at(thread, at_ns).is_some(),
            None => schedule.tracks[thread].life.within(span).length_ns() > 0,
        });
        let Some((most, waiting)) = most_held_up(&schedule, &threads, moment.unwrap_or(span)) else {
            let when = if moment.is_some() { "was waiting at that moment" } else { "lived in this time" };
            return Err(Error::NoMatch(format!(
                "no such thread {when}; `tracewell report thread_time` lists them"
            )));
        };
        let time = match start.at_ns.and_then(|at_ns| schedule.pause_at(most, at_ns)) {
            Some(pause) => Stretch { from_ns: pause.from_ns, to_ns: pause.to_ns },
            None => span,
        };
        let is_open = start.at_ns.is_none() && waiting.held_ns < span.length_ns() / PARTS_OF_TIME;
        let command = || schedule.command_thread(&self.trace).filter(|thread| threads.contains(thread));
        let other = is_open.then(|| command().or_else(|| most_behind_work(&schedule, &threads, span)));
        Ok(Chosen { thread: other.flatten().unwrap_or(most), time, lead: String::new() })
    }
}

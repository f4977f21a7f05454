//! Charges each moment of the time that the user waited to what was going on then. That is what a fix would save.
//!
//! While the recorded command makes progress, a moment goes to the end of its critical path. While it only rests, and
//! where there is no command, the moment is divided among all that had work to do, by how many threads each held up.

mod clerk;
mod demand;
mod rests;
mod ticks;

use tracewell_base::FastMap;
use tracewell_model::ThreadId;

use clerk::Clerk;
pub(super) use clerk::{Charge, crowded_locks};
pub(super) use demand::{Activity, Via};
use demand::{IsChosen, Reach, follow};
use rests::Rests;
use ticks::Heights;

use crate::schedule::{MannerId, Need, Stretch};
use crate::{Analysis, Result};

pub(super) struct Ledger {
    pub charges: Vec<Charge>,
    /// Where the command slept while nothing else had work, and for how long.
    pub sleeps: Vec<(ThreadId, MannerId, f64)>,
    /// When the time went to waiting for a CPU.
    pub starvation: Heights,
}

impl Ledger {
    /// With `is_chosen`, only some processes are asked about, and the command has no say.
    pub fn new(analysis: &Analysis, span: Stretch, is_chosen: Option<IsChosen<'_>>) -> Result<Self> {
        let (schedule, samples) = (&*analysis.schedule()?, &*analysis.samples()?);
        let mut clerk = Clerk::new(analysis, schedule, samples, span)?;
        let mut rests = Vec::new();
        let mut sleeps = Vec::new();
        let mut covered = Stretch { from_ns: span.to_ns, to_ns: span.to_ns };
        if let Some(command) = schedule.command_thread(&analysis.trace).filter(|_| is_chosen.is_none()) {
            covered.to_ns = schedule.tracks[command].life.to_ns.clamp(span.from_ns, span.to_ns);
            schedule.critical_path(command, |thread, time| {
                covered.from_ns = time.from_ns.clamp(span.from_ns, covered.to_ns);
                follow(schedule, thread, time.within(span), (Via::Nothing, Reach::Whole), |end| {
                    match end.activity {
                        Activity::Blocked(manner)
                            if end.is_rest
                                && (schedule.manner(manner).need == Need::Work
                                    || clerk.via_at(&end, end.time.middle_ns()) == end.via) =>
                        {
                            rests.push(end.time);
                            sleeps.extend(
                                (schedule.manner(manner).need == Need::Sleep)
                                    .then_some((end.thread, manner, end.time)),
                            );
                        }
                        _ => clerk.charge(&end, end.time.length_ns() as f64, |_| 1.0),
                    }
                });
            });
        }
        rests
            .extend([Stretch { to_ns: covered.from_ns, ..span }, Stretch { from_ns: covered.to_ns, ..span }]);
        let rests = Rests::new(rests);
        let load = clerk.divide_rests(schedule, span, &rests, is_chosen.unwrap_or(&|_| true))?;

        let idleness = load.heights(|load| 1.0 - load.min(1.0));
        let mut slept: FastMap<(ThreadId, MannerId), f64> = FastMap::default();
        for (thread, manner, time) in sleeps {
            let time = rests.of(time);
            *slept.entry((thread, manner)).or_default() += idleness.area(time.from_ns, time.to_ns);
        }
        let mut sleeps: Vec<_> =
            slept.into_iter().map(|((thread, manner), ns)| (thread, manner, ns)).collect();
        sleeps.sort_unstable_by_key(|&(thread, manner, _)| (thread, manner));
        let (charges, starvation) = clerk.close();
        Ok(Self { charges, sleeps, starvation })
    }
}

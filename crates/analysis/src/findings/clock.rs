//! A busy CPU whose clock was held far below what it reached at other times.

use std::collections::BTreeMap;

use super::finding::{Finding, FollowUp, Listing};
use super::scope::Scope;
use super::tally::Tally;
use crate::schedule::Stretch;
use crate::views::power::{self, CPU_FREQUENCY, State};
use crate::{Result, human};

const SLOW_SHARE: f64 = 0.6;
/// A clock is rightly slow for short bursts of work.
const SHORTEST_RUN_NS: i64 = 100_000_000;

pub(super) fn slow_clock(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    let stretches = power::stretches(scope.analysis)?;
    // CPUs of one machine differ in what they can reach.
    let mut fastest: BTreeMap<i64, Option<i64>> = BTreeMap::new();
    for own in &stretches {
        let known = fastest.entry(own.cpu).or_default();
        *known = own.frequency_mhz.max(*known);
    }
    let mut lost = Tally::default();
    let mut slow: BTreeMap<i64, Tally<i64>> = BTreeMap::new();
    for own in
        stretches.iter().filter(|own| own.state == Some(State::Running) && own.duration_ns >= SHORTEST_RUN_NS)
    {
        let Some((mhz, top)) = own.frequency_mhz.zip(fastest[&own.cpu]) else { continue };
        let share = mhz as f64 / top as f64;
        if share <= SLOW_SHARE {
            let ns = scope.selected_ns(Stretch::lasting(own.time_ns, own.duration_ns));
            lost.add(own.cpu, ns * (1.0 - share));
            slow.entry(own.cpu).or_default().add(mhz, ns);
        }
    }
    let finding = |(cpu, lost_ns): (i64, f64)| {
        let (mhz, _) = slow[&cpu].largest().filter(|_| scope.is_worth_noting(lost_ns))?;
        Some(Finding {
            title: format!("CPU {cpu} worked at {mhz} MHz, though it reaches {} MHz", fastest[&cpu]?),
            evidence: format!(
                "It was busy for {} at 60% of that or less. That happened on {}.",
                human::duration(slow[&cpu].total()),
                human::counted(slow.len() as f64, "CPU")
            ),
            next_step: "Check the power plan or the governor, the power supply and the cooling.".into(),
            ..scope.finding("slow_clock", lost_ns, FollowUp::Table(Listing::of(&CPU_FREQUENCY)))
        })
    };
    Ok(Vec::from_iter(lost.largest().and_then(finding)))
}

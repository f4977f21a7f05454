//! What a lock is called.

use tracewell_base::FastMap;
use tracewell_model::Address;

use super::groups::{Finder, Key};
use crate::Analysis;
use crate::schedule::tracks::{Lock, MannerId, Schedule};

/// The futex of a barrier or of a condition variable lies some way into it.
fn without_inner_offset<'a>(name: &'a str, kind: &str) -> &'a str {
    const LARGEST_BYTES: u64 = 48;
    let is_inner = |offset: &str| u64::from_str_radix(offset, 16).is_ok_and(|offset| offset < LARGEST_BYTES);
    match name.rsplit_once("+0x") {
        Some((variable, offset)) if matches!(kind, "barrier" | "condition") && is_inner(offset) => variable,
        _ => name,
    }
}

impl Finder<'_> {
    pub fn name_of(&self, schedule: &Schedule, key: Key, example: MannerId) -> String {
        let facts = schedule.facts(example);
        match (key, facts.object) {
            (Key::Site(..) | Key::Caller(..), _) => match schedule.signs(self.signs, example).asker {
                Some((_, function)) => format!("in {function}"),
                None => {
                    format!("in {}", self.analysis.place(facts.stack).name().unwrap_or("an unknown place"))
                }
            },
            (Key::Named(name), _) | (_, Some(name)) => without_inner_offset(
                self.analysis.trace.names.text(name),
                schedule.signs(self.signs, example).kind,
            )
            .into(),
            (Key::Address(_, Address(address)), None) => format!("{address:#x}"),
        }
    }
}

/// Tells apart the locks that would have one name.
pub(super) fn make_names_unique(locks: &mut [Lock], analysis: &Analysis) {
    let mut counts: FastMap<String, usize> = FastMap::default();
    locks.iter().for_each(|lock| *counts.entry(lock.name.clone()).or_default() += 1);
    let mut taken: FastMap<String, usize> = FastMap::default();
    for lock in locks.iter_mut().filter(|lock| counts[&lock.name] > 1) {
        let pid = lock.waiters.iter().min().and_then(|&thread| analysis.trace.names.process_of(thread)?.pid);
        let name = format!("{}, pid {}", lock.name, pid.unwrap_or(0));
        lock.name = match *taken.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1) {
            1 => name,
            number => format!("{name}, number {number}"),
        };
    }
}

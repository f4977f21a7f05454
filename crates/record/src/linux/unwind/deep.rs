//! Finishes stacks that are deeper than the kernel's copy, which cannot exceed 64 KiB.
//!
//! Outer frames change slowly, so the rest is read from the running thread a few milliseconds after the
//! sample. A wrong stack is worse than a broken one, and such a reading is used only if:
//!
//! - it agrees with the copy on the functions in the copy's outermost frames: on many of them, or on a few
//!   if a reading from before the sample gives the same callers;
//! - the walk through it reaches the start of the thread;
//! - no two readings have ever given different callers for this frame at this depth.

use foldhash::{HashMap, HashSet};

use super::{Cursor, End, Outcome, Place, StackBytes, StackCopy, Unwinder};
use crate::linux::address_space::AddressSpace;
use crate::linux::os;

const PAGE_BYTES: u64 = 4096;
const MOST_PAGES: usize = 1024;
/// How many of the copy's outermost return addresses must be found again in a lone reading, and in a pair.
const WITNESSES: usize = 32;
const FEWEST_WITNESSES: usize = 2;
const MOST_DISPUTES: usize = 4096;

/// Pages of a stack as they were at about one moment.
#[derive(Default)]
struct Reading {
    pages: HashMap<u64, Vec<u8>>,
}

impl Reading {
    /// With `live_tid`, a page that is not yet held is fetched from that thread.
    fn word(&mut self, address: u64, live_tid: Option<u32>) -> Option<u64> {
        let start = address - address % PAGE_BYTES;
        let page = match live_tid {
            Some(tid) if self.pages.len() < MOST_PAGES => self.pages.entry(start).or_insert_with(|| {
                let mut page = vec![0; PAGE_BYTES as usize];
                let length = os::read_memory(tid, start, &mut page);
                page.truncate(length);
                page
            }),
            _ => self.pages.get(&start)?,
        };
        page.get((address - start) as usize..)?.first_chunk().copied().map(u64::from_le_bytes)
    }
}

/// What is known of one thread's stack beyond its samples. It holds nothing until a walk runs out of bytes.
pub struct OuterStack {
    tid: u32,
    round: u64,
    /// Read in this round of draining, and so after the samples at hand.
    latest: Reading,
    latest_was_used: bool,
    /// The last useful reading from before them. It also serves once the thread is gone.
    earlier: Reading,
    /// Frames, by stack pointer and address, whose callers were seen to vary.
    disputed: HashSet<(u64, u64)>,
}

impl OuterStack {
    pub fn new(tid: u32) -> Self {
        let (latest, earlier, disputed) = Default::default();
        Self { tid, round: 0, latest, latest_was_used: false, earlier, disputed }
    }

    pub fn enter_round(&mut self, round: u64) {
        if std::mem::replace(&mut self.round, round) != round {
            let latest = std::mem::take(&mut self.latest);
            if std::mem::take(&mut self.latest_was_used) {
                self.earlier = latest;
            }
        }
    }

    /// Adds the callers of `last`, the outermost frame that the copy could give, if they can be trusted.
    pub(super) fn extend(
        &mut self,
        unwinder: &mut Unwinder,
        space: &AddressSpace,
        leaf: Cursor,
        last: Cursor,
        copy: StackCopy<'_>,
        places: &mut Vec<Place>,
    ) -> Outcome {
        let frame = (last.registers.sp(), last.registers.pc);
        if self.disputed.len() >= MOST_DISPUTES || self.disputed.contains(&frame) {
            return Outcome::Broken;
        }
        let witnesses = return_slots(unwinder, space, leaf, copy);
        let mut callers_in = |reading: &mut Reading, live_tid| {
            let still_holds = |&&(slot, then): &&(u64, u64)| {
                let now = reading.word(slot, live_tid);
                now.is_some_and(|now| now == then || return_to_one_function(space, now, then))
            };
            let agreeing = witnesses.iter().take_while(still_holds).count();
            if agreeing < witnesses.len().min(FEWEST_WITNESSES) {
                return None;
            }
            let mut places = Vec::new();
            let read = |address| copy.word(address).or_else(|| reading.word(address, live_tid));
            let end = unwinder.walk(space, last, copy, read, &mut places);
            matches!(end, End::ThreadStart)
                .then_some(Callers { places, all_agree: agreeing == witnesses.len() })
        };
        let after = callers_in(&mut self.latest, Some(self.tid));
        let before = callers_in(&mut self.earlier, None);
        self.latest_was_used |= after.is_some();
        let callers = match (after, before) {
            (Some(after), Some(before)) if after.places == before.places => after,
            (Some(_), Some(_)) => {
                self.disputed.insert(frame);
                return Outcome::Broken;
            }
            (Some(callers), None) | (None, Some(callers)) if callers.all_agree => callers,
            _ => return Outcome::Broken,
        };
        // Both walks give `last` itself.
        places.pop();
        places.extend(callers.places);
        Outcome::Extended
    }
}

/// What one reading says.
struct Callers {
    places: Vec<Place>,
    /// It agrees with the copy on every witness, and not only on the outermost.
    all_agree: bool,
}

fn return_to_one_function(space: &AddressSpace, one: u64, other: u64) -> bool {
    let function = |address: u64| {
        let place = space.place_of(address.checked_sub(1)?)?;
        Some((
            place.mapping,
            space.binary(place).code()?.elf.lookup(place.file_offset).into_iter().next()?.name,
        ))
    };
    function(one).is_some_and(|one| Some(one) == function(other))
}

/// The address and value of the outermost return addresses in the copy.
fn return_slots(
    unwinder: &mut Unwinder,
    space: &AddressSpace,
    leaf: Cursor,
    copy: StackCopy<'_>,
) -> Vec<(u64, u64)> {
    let mut words = Vec::new();
    let read = |address| copy.word(address).inspect(|&value| words.push((address, value)));
    unwinder.walk(space, leaf, copy, read, &mut Vec::new());
    words.into_iter().rev().filter(|&(_, value)| space.place_of(value).is_some()).take(WITNESSES).collect()
}

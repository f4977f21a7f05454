//! Finishes stacks that are deeper than the kernel's copy, which cannot exceed 64 KiB.
//!
//! A thread's memory, read later, may belong to other calls by then, so no frame is ever taken from it. It serves
//! only to learn *where* a walk looks beyond the copy. The BPF programs then read those words along with each later
//! copy, as `bpf/stacks.h` says. A stack whose walk needs a word that was not read at its own moment is broken.

use std::collections::{BTreeSet, VecDeque};

use aya::maps::MapData;
use foldhash::HashMap;
use tracewell_unwind::{End, StackBytes, Unwinder, WalkState};

use crate::linux::address_space::AddressSpace;
use crate::linux::os;
use crate::linux::stack_copy::StackCopy;

const PAGE_BYTES: u64 = 4096;
/// `MOST_OUTER_WORDS` in `bpf/event.h`.
const MOST_SLOTS: usize = 2048;
/// `struct outer_slots`.
pub type SlotList = [u8; 24 + 4 * MOST_SLOTS];
/// Samples that are on their way may have been taken with an earlier list.
const LISTS_KEPT: usize = 4;
/// From here on, a word of one copy may lie beyond the next.
const SURELY_COPIED_BYTES: u64 = 48 << 10;

/// Where walks of one thread's stack have looked. It holds nothing until a walk runs out of bytes.
#[derive(Default)]
pub struct OuterSlots {
    /// By version, the latest first. Each has its highest address first.
    lists: VecDeque<(u32, Vec<u64>)>,
    /// The stack counts as deep at this stack pointer and below.
    deep_sp: u64,
    studied_in_round: u64,
}

impl OuterSlots {
    pub fn list(&self, version: u32) -> &[u64] {
        self.lists.iter().find(|(own, _)| *own == version).map_or(&[], |(_, slots)| slots)
    }

    /// Tells whether that changes anything.
    fn add(&mut self, needed: BTreeSet<u64>, sp: u64, version: u32) -> bool {
        let known = self.lists.front().map_or(&[][..], |(_, slots)| slots);
        let mut all: BTreeSet<u64> = known.iter().chain(&needed).copied().collect();
        if needed.len() > MOST_SLOTS || all.len() == known.len() && sp <= self.deep_sp {
            return false;
        }
        if all.len() > MOST_SLOTS {
            all = needed;
        }
        self.deep_sp = self.deep_sp.max(sp.saturating_add(PAGE_BYTES));
        self.lists.push_front((version, all.into_iter().rev().collect()));
        self.lists.truncate(LISTS_KEPT);
        true
    }

    fn for_kernel(&self) -> Option<SlotList> {
        let (version, slots) = self.lists.front()?;
        let top = *slots.first()?;
        let mut bytes = [self.deep_sp, top].map(u64::to_le_bytes).concat();
        bytes.extend([slots.len() as u32, *version].map(u32::to_le_bytes).as_flattened());
        for slot in slots {
            bytes.extend(u32::try_from((top - slot) / 8).ok()?.to_le_bytes());
        }
        bytes.resize(size_of::<SlotList>(), 0);
        bytes.try_into().ok()
    }
}

/// A walk that ran out of bytes.
pub struct CutShort<'a> {
    pub pid: u32,
    pub tid: u32,
    pub space: &'a AddressSpace,
    pub copy: StackCopy<'a>,
    /// The outermost frame that it reached, and the words that it had read, each after its address.
    pub last: WalkState,
    pub words: &'a [(u64, u64)],
}

impl CutShort<'_> {
    /// Goes on through the running thread, and returns where it looked if that led to the start of the thread.
    fn slots_needed(&self, unwinder: &mut Unwinder) -> Option<BTreeSet<u64>> {
        let outer_from = self.copy.start().saturating_add(SURELY_COPIED_BYTES);
        let addresses = self.words.iter().map(|&(address, _)| address);
        let mut slots: BTreeSet<u64> = addresses.filter(|&address| address >= outer_from).collect();
        let mut pages: HashMap<u64, Vec<u8>> = HashMap::default();
        let read = |address: u64| {
            (slots.len() <= MOST_SLOTS && address.is_multiple_of(8)).then_some(())?;
            slots.insert(address);
            let start = address - address % PAGE_BYTES;
            self.copy.word(address).or_else(|| {
                let page = pages
                    .entry(start)
                    .or_insert_with(|| os::copy_memory(self.tid, start, PAGE_BYTES as usize));
                page.get((address - start) as usize..)?.first_chunk().copied().map(u64::from_le_bytes)
            })
        };
        let end = unwinder.walk(self.space, self.last, self.copy, read, |_, _| {});
        slots.retain(|slot| slot.is_multiple_of(8));
        matches!(end, End::ThreadStart).then_some(slots)
    }
}

/// The lists that the BPF programs have.
pub struct DeepStacks {
    in_kernel: aya::maps::HashMap<MapData, u64, SlotList>,
    latest_version: u32,
}

impl DeepStacks {
    pub fn new(in_kernel: aya::maps::HashMap<MapData, u64, SlotList>) -> Self {
        Self { in_kernel, latest_version: 0 }
    }

    /// Has later copies of this thread's stack bring what this one lacked. Tells whether it learnt anything.
    pub fn study(
        &mut self,
        walk: &CutShort<'_>,
        slots: &mut OuterSlots,
        round: u64,
        unwinder: &mut Unwinder,
    ) -> bool {
        if std::mem::replace(&mut slots.studied_in_round, round) == round {
            return false;
        }
        let Some(needed) = walk.slots_needed(unwinder) else { return false };
        self.latest_version = self.latest_version % u32::MAX + 1;
        let is_new = slots.add(needed, walk.copy.start(), self.latest_version);
        // Also a list that is not new, since the kernel drops old ones when many threads are deep.
        if let Some(list) = slots.for_kernel() {
            _ = self.in_kernel.insert(u64::from(walk.tid) << 32 | u64::from(walk.pid), list, 0);
        }
        is_new
    }
}

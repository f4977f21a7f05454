//! The user stacks that the BPF programs can recognise without copying them. `bpf/stacks.h` says how.

use std::collections::VecDeque;

use aya::maps::MapData;
use foldhash::HashMap;
use tracewell_model::StackId;

use super::bpf::{KnownStack, MOST_WITNESSES};
use super::os;

const SETS: u64 = 512;
const WAYS: u32 = 4;
/// Telling the kernel costs as much as a few copies do.
const SIGHTINGS_TO_TELL: u32 = 3;
const MOST_SIGHTED: usize = 1 << 15;
/// Longer than any event takes from recognising a stack to arriving.
const RETIREMENT_NS: u64 = 1_000_000_000;

pub struct Known {
    /// The instruction, and then each return address.
    pub addresses: Vec<u64>,
    /// What it came to, while the address space had this version.
    pub stack: Option<(u64, Option<StackId>)>,
}

pub struct KnownStacks {
    in_kernel: aya::maps::HashMap<MapData, u32, KnownStack>,
    by_number: HashMap<u32, Known>,
    /// The number in each slot, and how many times each set has been written.
    slots: HashMap<u32, u32>,
    writes: HashMap<u32, u32>,
    /// Numbers that the kernel no longer has, and when no more events can hold them.
    retired: VecDeque<(u64, u32)>,
    /// How often each was seen since it was last told of, and when that was.
    sighted: HashMap<(u32, u64, StackId), (u32, u64)>,
    latest_number: u32,
}

impl KnownStacks {
    pub fn new(in_kernel: aya::maps::HashMap<MapData, u32, KnownStack>) -> Self {
        Self {
            in_kernel,
            by_number: HashMap::default(),
            slots: HashMap::default(),
            writes: HashMap::default(),
            retired: VecDeque::new(),
            sighted: HashMap::default(),
            latest_number: 0,
        }
    }

    pub fn get(&mut self, number: u32) -> Option<&mut Known> {
        self.by_number.get_mut(&number)
    }

    /// Notes a stack that was copied at `time_ns`. `witnesses` are its return addresses, each after its place.
    pub fn sighted(
        &mut self,
        time_ns: u64,
        pid: u32,
        (pc, sp): (u64, u64),
        stack: StackId,
        witnesses: &[(u64, u64)],
    ) {
        if self.sighted.len() >= MOST_SIGHTED {
            self.sighted.clear();
        }
        let (count, told_ns) = self.sighted.entry((pid, sp, stack)).or_default();
        // Copies that were on their way when the kernel was told are no reason to tell it again.
        *count += u32::from(time_ns > *told_ns);
        if *count < SIGHTINGS_TO_TELL || witnesses.len() > MOST_WITNESSES {
            return;
        }
        self.latest_number = self.latest_number % (u32::MAX - 1) + 1;
        let number = self.latest_number;
        let set = (((pc ^ sp ^ u64::from(pid)).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) % SETS) as u32;
        let writes = self.writes.entry(set).or_default();
        let slot = set * WAYS + *writes % WAYS;
        *writes = writes.wrapping_add(1);

        let head = [pc, sp, u64::from(number) << 32 | u64::from(pid), witnesses.len() as u64];
        let mut words = head.into_iter().chain(witnesses.iter().flat_map(|&(place, value)| [place, value]));
        if self.in_kernel.insert(slot, std::array::from_fn(|_| words.next().unwrap_or(0)), 0).is_err() {
            return;
        }
        (*count, *told_ns) = (0, os::monotonic_ns());
        let addresses = std::iter::once(pc).chain(witnesses.iter().map(|&(_, value)| value)).collect();
        self.by_number.insert(number, Known { addresses, stack: None });
        self.retired
            .extend(self.slots.insert(slot, number).map(|replaced| (*told_ns + RETIREMENT_NS, replaced)));
        while let Some((_, number)) = self.retired.pop_front_if(|(due_ns, _)| *due_ns < time_ns) {
            self.by_number.remove(&number);
        }
    }

    pub fn forget_ids(&mut self) {
        self.sighted.clear();
        self.by_number.values_mut().for_each(|known| known.stack = None);
    }
}

//! The events between two sequence points. Each thread's are in order, and none crosses such a point in time.

use std::ops::Range;

use tracewell_base::{Cursor, FastMap, Guid};
use tracewell_fields::Decoded;

use super::header::Header;
use super::labels::Overrides;
use super::metadata::EventKind;

pub struct Event<'a> {
    pub kind: &'a EventKind,
    /// Its kind's place among those that the stream has defined.
    pub kind_number: usize,
    /// From the start of the session.
    pub time_ns: i64,
    pub pid: Option<u32>,
    pub tid: u32,
    pub cpu: Option<u16>,
    pub activity: Option<Guid>,
    pub related_activity: Option<Guid>,
    pub payload: Cursor<'a>,
    /// Addresses, innermost first.
    pub stack: Cursor<'a>,
    pub(super) stack_hash: u128,
}

impl<'a> Event<'a> {
    pub fn fields(&self) -> Option<Decoded<'a>> {
        self.kind.layout.as_ref().map(|layout| layout.decode(self.payload))
    }
}

pub(super) struct Entry {
    pub ticks: i64,
    pub kind: u32,
    pub pid: Option<u32>,
    pub tid: u32,
    pub cpu: u32,
    /// Places in the window's lists, of which the first is for none.
    pub activities: u32,
    pub stack: u32,
    pub payload: Range<u32>,
}

pub(super) struct Window {
    entries: Vec<Entry>,
    latest_ticks: i64,
    /// Whether no event that is still to come is older than any of these.
    pub is_settled: bool,
    /// The blocks that the entries point into.
    pub bytes: Vec<u8>,
    pub activities: Vec<[Guid; 2]>,
    /// From the stream's ids to places in `activities` and `stacks`.
    pub label_ids: FastMap<u32, (u32, Overrides)>,
    pub stack_ids: FastMap<u32, u32>,
    stacks: Vec<(Range<usize>, u128)>,
    addresses: Vec<u8>,
}

impl Default for Window {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            latest_ticks: i64::MIN,
            is_settled: false,
            bytes: Vec::new(),
            activities: vec![Default::default()],
            label_ids: FastMap::default(),
            stack_ids: FastMap::default(),
            stacks: vec![(0..0, 0)],
            addresses: Vec::new(),
        }
    }
}

impl Window {
    /// `is_sorted` says that nothing later in the stream is older.
    #[inline]
    pub fn add(&mut self, entry: Entry, is_sorted: bool) {
        self.latest_ticks = self.latest_ticks.max(entry.ticks);
        self.is_settled = is_sorted && entry.ticks == self.latest_ticks;
        self.entries.push(entry);
    }

    pub fn add_stack(&mut self, addresses: &[u8]) -> u32 {
        let start = self.addresses.len();
        self.addresses.extend_from_slice(addresses);
        self.stacks.push((start..self.addresses.len(), xxhash_rust::xxh3::xxh3_128(addresses)));
        self.stacks.len() as u32 - 1
    }

    pub fn add_activities(&mut self, pair: [Guid; 2]) -> u32 {
        if pair == [Guid::default(); 2] {
            return 0;
        }
        self.activities.push(pair);
        self.activities.len() as u32 - 1
    }

    /// Gives its events in time order, and forgets them.
    pub fn deliver(&mut self, header: &Header, kinds: &[EventKind], visit: &mut impl FnMut(Event)) {
        self.entries.sort_by_key(|entry| entry.ticks);
        let cursor = |bytes| Cursor::new(bytes).with_64_bit_pointers(header.is_64_bit);
        for entry in self.entries.drain(..) {
            let [activity, related_activity] = self.activities[entry.activities as usize]
                .map(|guid| Some(guid).filter(|&guid| guid != Guid::default()));
            let (addresses, stack_hash) = self.stacks[entry.stack as usize].clone();
            visit(Event {
                kind: &kinds[entry.kind as usize],
                kind_number: entry.kind as usize,
                time_ns: header.time_ns(entry.ticks),
                pid: entry.pid,
                tid: entry.tid,
                cpu: entry.cpu.try_into().ok(),
                activity,
                related_activity,
                payload: cursor(&self.bytes[entry.payload.start as usize..entry.payload.end as usize]),
                stack: cursor(&self.addresses[addresses]),
                stack_hash,
            });
        }
        self.bytes.clear();
    }

    /// Ends the meaning of stack and label ids. The events must have been delivered.
    pub fn forget_ids(&mut self) {
        self.activities.truncate(1);
        self.stacks.truncate(1);
        self.addresses.clear();
        self.label_ids.clear();
        self.stack_ids.clear();
    }
}

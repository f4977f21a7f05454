//! Writes version 6 streams, for test fixtures and benchmarks. Its clock counts nanoseconds.

use tracewell_base::{FastMap, Guid};

const BLOCK_BYTES: usize = 100_000;
const BLOCKS_BETWEEN_POINTS: usize = 100;

pub struct Writer {
    bytes: Vec<u8>,
    events: Vec<u8>,
    blocks: usize,
    kinds: u32,
    latest_ns: i64,
    sequences: FastMap<u32, u32>,
    stacks: FastMap<Vec<u64>, u32>,
    /// The activity of the events that follow, as the id of a label list.
    labels: u32,
    label_lists: u32,
}

fn varint(bytes: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
}

fn text(bytes: &mut Vec<u8>, text: &str) {
    varint(bytes, text.len() as u64);
    bytes.extend(text.as_bytes());
}

fn sized(part: &[u8]) -> Vec<u8> {
    [&(part.len() as u16).to_le_bytes(), part].concat()
}

impl Writer {
    pub fn new(pid: u32) -> Self {
        let (events, sequences, stacks) = Default::default();
        let bytes = [super::format::MAGIC, &[0, 6, 0].map(u32::to_le_bytes).concat()].concat();
        let mut writer = Self {
            bytes,
            events,
            blocks: 0,
            kinds: 0,
            latest_ns: 0,
            sequences,
            stacks,
            labels: 0,
            label_lists: 0,
        };
        let mut trace = [2024, 1, 1, 1, 0, 0, 0, 0].map(u16::to_le_bytes).concat();
        trace.extend([0, 1_000_000_000].map(i64::to_le_bytes).concat());
        trace.extend([8, 1].map(u32::to_le_bytes).concat());
        text(&mut trace, "ProcessId");
        text(&mut trace, &pid.to_string());
        writer.block(1, &trace);
        writer
    }

    fn block(&mut self, kind: u32, body: &[u8]) {
        self.bytes.extend((kind << 24 | body.len() as u32).to_le_bytes());
        self.bytes.extend(body);
    }

    /// Defines a kind of event, whose fields are names and type codes, and returns its number.
    pub fn define(
        &mut self,
        provider: &str,
        (id, version): (u32, u8),
        name: &str,
        fields: &[(&str, u8)],
    ) -> u32 {
        self.kinds += 1;
        let mut row = Vec::new();
        varint(&mut row, self.kinds.into());
        text(&mut row, provider);
        varint(&mut row, id.into());
        text(&mut row, name);
        row.extend((fields.len() as u16).to_le_bytes());
        for &(name, code) in fields {
            row.extend(sized(&[&[name.len() as u8], name.as_bytes(), &[code]].concat()));
        }
        row.extend(sized(&[9, version]));
        self.block(3, &[sized(&[]), sized(&row)].concat());
        self.kinds
    }

    /// Sets the activity of the events that follow, up to the next sequence point.
    pub fn in_activity(&mut self, activity: Guid) -> &mut Self {
        self.with_labels(&[&[0x81][..], &activity.0].concat())
    }

    /// The same with any list of labels, as the format stores one.
    pub fn with_labels(&mut self, list: &[u8]) -> &mut Self {
        self.label_lists += 1;
        self.labels = self.label_lists;
        self.block(8, &[&self.labels.to_le_bytes()[..], &1u32.to_le_bytes(), list].concat());
        self
    }

    /// Numbers events that are never written.
    pub fn lose(&mut self, tid: u32, count: u32) -> &mut Self {
        *self.sequence(tid) += count;
        self
    }

    fn sequence(&mut self, tid: u32) -> &mut u32 {
        if !self.sequences.contains_key(&tid) {
            let mut row = Vec::new();
            [tid.into(), 3, tid.into()].into_iter().for_each(|number| varint(&mut row, number));
            self.block(6, &sized(&row));
        }
        self.sequences.entry(tid).or_default()
    }

    /// The stack's innermost address comes first.
    pub fn event(&mut self, kind: u32, time_ns: i64, tid: u32, stack: &[u64], payload: &[u8]) -> &mut Self {
        if !stack.is_empty() && !self.stacks.contains_key(stack) {
            let id = self.stacks.len() as u32 + 1;
            self.stacks.insert(stack.into(), id);
            let addresses: Vec<u8> = stack.iter().flat_map(|address| address.to_le_bytes()).collect();
            self.block(
                5,
                &[[id, 1, addresses.len() as u32].map(u32::to_le_bytes).concat(), addresses].concat(),
            );
        }
        let sequence = *self.lose(tid, 1).sequence(tid);
        let stack = self.stacks.get(stack).copied().unwrap_or(0);
        let events = &mut self.events;
        events.extend([48 + payload.len() as u32, kind, sequence].map(u32::to_le_bytes).as_flattened());
        events.extend([u64::from(tid); 2].map(u64::to_le_bytes).as_flattened());
        events.extend([u32::MAX, stack].map(u32::to_le_bytes).as_flattened());
        events.extend(time_ns.to_le_bytes());
        events.extend([self.labels, payload.len() as u32].map(u32::to_le_bytes).as_flattened());
        events.extend(payload);
        self.latest_ns = time_ns;
        if events.len() > BLOCK_BYTES {
            self.flush();
            if self.blocks.is_multiple_of(BLOCKS_BETWEEN_POINTS) {
                self.sequence_point();
            }
        }
        self
    }

    fn flush(&mut self) {
        let events = std::mem::take(&mut self.events);
        self.block(2, &[&[20, 0, 0, 0][..], &[0; 16], &events].concat());
        self.blocks += 1;
    }

    fn sequence_point(&mut self) {
        let mut point =
            [&self.latest_ns.to_le_bytes()[..], &[0; 4], &(self.sequences.len() as u32).to_le_bytes()]
                .concat();
        for (&tid, &sequence) in &self.sequences {
            varint(&mut point, tid.into());
            varint(&mut point, sequence.into());
        }
        self.block(4, &point);
        self.stacks.clear();
        self.labels = 0;
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.flush();
        self.sequence_point();
        self.block(0, &[]);
        self.bytes
    }
}

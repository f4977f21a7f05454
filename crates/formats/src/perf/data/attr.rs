//! The events that were recorded. Each one's `perf_event_attr` says which fields its records have.

use tracewell_base::{Cursor, FastMap};

const IP: u64 = 1;
const TID: u64 = 1 << 1;
const TIME: u64 = 1 << 2;
const ADDR: u64 = 1 << 3;
const READ: u64 = 1 << 4;
const CALLCHAIN: u64 = 1 << 5;
const ID: u64 = 1 << 6;
const CPU: u64 = 1 << 7;
const PERIOD: u64 = 1 << 8;
const STREAM_ID: u64 = 1 << 9;
const RAW: u64 = 1 << 10;
const BRANCH_STACK: u64 = 1 << 11;
const REGS_USER: u64 = 1 << 12;
const STACK_USER: u64 = 1 << 13;
const IDENTIFIER: u64 = 1 << 16;

const BRANCH_CALL_STACK: u64 = 1 << 11;
const BRANCH_HW_INDEX: u64 = 1 << 17;
const BRANCH_COUNTERS: u64 = 1 << 19;

const HARDWARE_NAMES: &str = "cycles instructions cache-references cache-misses branches branch-misses bus-cycles \
    stalled-cycles-frontend stalled-cycles-backend ref-cycles";
const SOFTWARE_NAMES: &str = "cpu-clock task-clock page-faults context-switches cpu-migrations minor-faults \
    major-faults alignment-faults emulation-faults dummy bpf-output";

#[derive(Default)]
pub struct Attr {
    pub name: Option<String>,
    family: u32,
    pub config: u64,
    /// A period, or with `is_frequency` samples a second.
    rate: u64,
    is_frequency: bool,
    fields: u64,
    read_format: u64,
    has_trailer: bool,
    branch_fields: u64,
    pub user_registers: u64,
    /// The longest call chain that the kernel would give.
    pub most_frames: usize,
    pub samples: u64,
}

#[derive(Default)]
pub struct RawSample<'a> {
    pub ip: Option<u64>,
    /// The pid and the tid.
    pub task: Option<(u32, u32)>,
    pub time: u64,
    pub cpu: Option<u32>,
    pub period: Option<u64>,
    pub chain: &'a [u8],
    pub raw: &'a [u8],
    /// The calls that the processor's branch records held, innermost first, in 24 bytes each.
    pub calls: &'a [u8],
    pub has_64_bit_registers: bool,
    pub registers: &'a [u8],
    pub stack: &'a [u8],
}

pub fn words(bytes: &[u8]) -> impl Iterator<Item = u64> + Clone {
    bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes)
}

fn word_at(bytes: &[u8], offset: usize) -> Option<u64> {
    words(bytes.get(offset..)?).next()
}

fn array<'a>(cursor: &mut Cursor<'a>, count: u64, item_bytes: usize) -> Option<&'a [u8]> {
    cursor.bytes(usize::try_from(count).ok()?.checked_mul(item_bytes)?)
}

impl Attr {
    /// An older kernel's is shorter, and what it lacks is zero.
    fn parse(bytes: &[u8]) -> Self {
        let word = |offset| word_at(bytes, offset).unwrap_or(0);
        Self {
            family: word(0) as u32,
            config: word(8),
            rate: word(16),
            fields: word(24),
            read_format: word(32),
            is_frequency: word(40) & 1 << 10 != 0,
            has_trailer: word(40) & 1 << 18 != 0,
            branch_fields: word(72),
            user_registers: word(80),
            most_frames: match (word(104) >> 32) as u16 {
                0 => 127,
                most => most.into(),
            },
            ..Self::default()
        }
    }

    pub fn is_clock(&self) -> bool {
        self.family == 1 && self.config <= 1
    }

    pub fn is_tracepoint(&self) -> bool {
        self.family == 2
    }

    /// What to call an event that the file does not name.
    pub fn usual_name(&self) -> String {
        let names = [HARDWARE_NAMES, SOFTWARE_NAMES].get(self.family as usize).unwrap_or(&"");
        let name = names.split_whitespace().nth(self.config as usize);
        name.map_or_else(|| format!("event-{}-{:#x}", self.family, self.config), Into::into)
    }

    /// What a sample stands for if it does not say.
    pub fn usual_period(&self) -> u64 {
        match self.is_frequency {
            true if self.is_clock() => 1_000_000_000 / self.rate.max(1),
            true => 1,
            false => self.rate.max(1),
        }
    }

    #[inline]
    fn has(&self, field: u64) -> bool {
        self.fields & field != 0
    }

    #[inline]
    fn bytes_of(&self, fields: u64) -> usize {
        8 * (self.fields & fields).count_ones() as usize
    }

    #[inline]
    pub fn time_of_sample(&self, body: &[u8]) -> Option<u64> {
        word_at(body, self.bytes_of(IDENTIFIER | IP | TID)).filter(|_| self.has(TIME))
    }

    /// `None` if the record is too short for its fields.
    #[inline]
    pub fn sample<'a>(&self, body: &'a [u8]) -> Option<RawSample<'a>> {
        let mut cursor = Cursor::new(body);
        let mut word = |field| if self.has(field) { cursor.u64().map(Some) } else { Some(None) };
        let (_, ip, task, time) = (word(IDENTIFIER)?, word(IP)?, word(TID)?, word(TIME)?);
        let (_, _, _, cpu, period) = (word(ADDR)?, word(ID)?, word(STREAM_ID)?, word(CPU)?, word(PERIOD)?);
        let (task, cpu) = (task.map(|ids| (ids as u32, (ids >> 32) as u32)), cpu.map(|cpu| cpu as u32));
        let mut sample = RawSample { ip, task, time: time.unwrap_or(0), cpu, period, ..RawSample::default() };
        if self.has(READ) {
            // Bits 0 and 1 add a time each, 2 and 4 an id and a loss to each value, and 3 makes it a group's.
            let count = |bits: u64| (self.read_format & bits).count_ones() as usize;
            let values = if count(0b1000) == 1 { cursor.u64()? } else { 1 };
            array(cursor.skip(8 * count(0b11))?, values, 8 + 8 * count(0b10100))?;
        }
        if self.has(CALLCHAIN) {
            let count = cursor.u64()?;
            sample.chain = array(&mut cursor, count, 8)?;
        }
        if self.has(RAW) {
            let size = cursor.u32()?;
            sample.raw = cursor.bytes(size as usize)?;
        }
        if self.has(BRANCH_STACK) {
            let (count, bytes_of) =
                (cursor.u64()?, |field: u64| 8 * usize::from(self.branch_fields & field != 0));
            let branches = array(cursor.skip(bytes_of(BRANCH_HW_INDEX))?, count, 24)?;
            array(&mut cursor, count, bytes_of(BRANCH_COUNTERS))?;
            sample.calls = if self.branch_fields & BRANCH_CALL_STACK == 0 { &[] } else { branches };
        }
        if self.has(REGS_USER)
            && let abi @ 1.. = cursor.u64()?
        {
            sample.has_64_bit_registers = abi == 2;
            sample.registers = array(&mut cursor, self.user_registers.count_ones().into(), 8)?;
        }
        if self.has(STACK_USER)
            && let size @ 1.. = cursor.u64()?
        {
            let room = array(&mut cursor, size, 1)?;
            sample.stack = &room[..cursor.u64()?.min(size) as usize];
        }
        Some(sample)
    }
}

#[derive(Default)]
pub struct Attrs {
    pub all: Vec<Attr>,
    pub by_id: FastMap<u64, usize>,
}

impl Attrs {
    pub fn add(&mut self, attr: &[u8], ids: &[u8]) {
        self.by_id.extend(words(ids).map(|id| (id, self.all.len())));
        self.all.push(Attr::parse(attr));
    }

    /// The position of a sample's event. All events keep their id in the same place.
    #[inline]
    pub fn of_sample(&self, body: &[u8]) -> Option<usize> {
        let first = self.all.first()?;
        if self.all.len() == 1 || !first.has(IDENTIFIER | ID) {
            return Some(0);
        }
        let offset = if first.has(IDENTIFIER) { 0 } else { first.bytes_of(IP | TID | TIME | ADDR) };
        let id = word_at(body, offset)?;
        self.by_id.get(&id).copied().or((id == 0).then_some(0))
    }

    /// The time at the end of a record other than a sample; 0 for one that perf made up for what was there.
    pub fn time_in_trailer(&self, body: &[u8]) -> Option<u64> {
        let from_end = |bytes: usize| word_at(body, body.len().checked_sub(bytes)?);
        let first = self.all.first()?;
        let own = from_end(8).filter(|_| first.has(IDENTIFIER)).and_then(|id| self.by_id.get(&id));
        let attr = own.map_or(first, |&own| &self.all[own]);
        from_end(attr.bytes_of(TIME | ID | STREAM_ID | CPU | IDENTIFIER))
            .filter(|_| attr.has_trailer && attr.has(TIME))
    }
}

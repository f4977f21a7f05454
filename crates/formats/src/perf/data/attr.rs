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

/// Bits of `read_format`: what a sample holds of its counters' values.
const READ_TIMES: u64 = 0b11;
const READ_ID: u64 = 1 << 2;
const READ_GROUP: u64 = 1 << 3;
const READ_LOST: u64 = 1 << 4;

const INHERIT_FLAG: u64 = 1 << 1;
const FREQUENCY_FLAG: u64 = 1 << 10;
const SAMPLE_ID_ALL_FLAG: u64 = 1 << 18;

const HARDWARE: u32 = 0;
const SOFTWARE: u32 = 1;
const TRACEPOINT: u32 = 2;
const HARDWARE_CACHE: u32 = 3;
const TASK_CLOCK: u64 = 1;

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
    /// Whether each thread has a counter of its own under this event's ids.
    pub is_inherited: bool,
    branch_fields: u64,
    pub user_registers: u64,
    /// The longest call chain that the kernel would give.
    pub most_frames: usize,
    pub samples: u64,
}

#[derive(Clone, Copy, Default)]
pub struct RawSample<'a> {
    pub ip: Option<u64>,
    /// The pid and the tid.
    pub task: Option<(u32, u32)>,
    pub time: u64,
    pub cpu: Option<u32>,
    pub period: Option<u64>,
    /// `reading_bytes` for each counter: its value first, and its id at `id_at`.
    readings: &'a [u8],
    reading_bytes: usize,
    id_at: usize,
    pub chain: &'a [u8],
    pub raw: &'a [u8],
    /// The calls that the processor's branch records held, innermost first, in 24 bytes each.
    pub calls: &'a [u8],
    pub has_64_bit_registers: bool,
    pub registers: &'a [u8],
    pub stack: &'a [u8],
}

impl<'a> RawSample<'a> {
    /// The id and the value of each counter that was read with it, as `perf record -e '{a,b}:S'` asks.
    pub fn readings(&self) -> impl Iterator<Item = (u64, u64)> + use<'a> {
        let reading_bytes = self.reading_bytes;
        let id_at = self.id_at;
        self.readings
            .chunks_exact(reading_bytes.max(1))
            .filter_map(move |reading| word_at(reading, id_at).zip(word_at(reading, 0)))
    }

    /// From Linux 6.16 on, an off-CPU sample holds the real one as its raw data: see `__set_offcpu_sample` in perf.
    pub fn embedded(&self) -> Option<Self> {
        let mut cursor = Cursor::new(self.raw);
        let task = Some((cursor.u32()?, cursor.u32()?));
        let period = Some(cursor.u64()?);
        let count = cursor.u64()?;
        Some(Self { task, period, chain: array(&mut cursor, count, 8)?, ip: None, ..*self })
    }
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
        let family = word(0) as u32;
        Self {
            family,
            // On a hybrid CPU the high half says which kind of core counts it.
            config: if matches!(family, HARDWARE | HARDWARE_CACHE) {
                word(8) & u64::from(u32::MAX)
            } else {
                word(8)
            },
            rate: word(16),
            fields: word(24),
            read_format: word(32),
            is_frequency: word(40) & FREQUENCY_FLAG != 0,
            has_trailer: word(40) & SAMPLE_ID_ALL_FLAG != 0,
            is_inherited: word(40) & INHERIT_FLAG != 0,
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
        self.family == SOFTWARE && self.config <= TASK_CLOCK
    }

    pub fn is_tracepoint(&self) -> bool {
        self.family == TRACEPOINT
    }

    pub fn has_readings(&self) -> bool {
        self.has(READ) && self.read_format & READ_ID != 0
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
        let _ = word(IDENTIFIER)?;
        let ip = word(IP)?;
        let task = word(TID)?;
        let time = word(TIME)?;
        let _ = word(ADDR)?;
        let _ = word(ID)?;
        let _ = word(STREAM_ID)?;
        let cpu = word(CPU)?;
        let period = word(PERIOD)?;
        let task = task.map(|ids| (ids as u32, (ids >> 32) as u32));
        let cpu = cpu.map(|cpu| cpu as u32);
        let mut sample = RawSample { ip, task, time: time.unwrap_or(0), cpu, period, ..RawSample::default() };
        if self.has(READ) {
            let bytes_of = |bits: u64| 8 * (self.read_format & bits).count_ones() as usize;
            // A group's times come once, before its values. A lone counter's come between its value and its id.
            let (count, own_times) = match self.read_format & READ_GROUP {
                0 => (1, bytes_of(READ_TIMES)),
                _ => (cursor.u64().filter(|_| cursor.skip(bytes_of(READ_TIMES)).is_some())?, 0),
            };
            sample.id_at = 8 + own_times;
            sample.reading_bytes = sample.id_at + bytes_of(READ_ID | READ_LOST);
            sample.readings = array(&mut cursor, count, sample.reading_bytes)?;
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
            let count = cursor.u64()?;
            let bytes_of = |field: u64| 8 * usize::from(self.branch_fields & field != 0);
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

    /// Counts a sample for its event, and for each other whose counter it reads.
    #[inline]
    pub fn count_sample(&mut self, event: usize, body: &[u8]) {
        self.all[event].samples += 1;
        let sample =
            Some(&self.all[event]).filter(|attr| attr.has_readings()).and_then(|attr| attr.sample(body));
        for (id, value) in sample.iter().flat_map(RawSample::readings) {
            if let Some(&other) = self.by_id.get(&id).filter(|&&other| other != event && value > 0) {
                self.all[other].samples += 1;
            }
        }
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

//! The kernel's events. They come in bundles, each of one CPU, and are put in one order a few bundles at a time.

use rayon::prelude::*;
use tracewell_base::{FastSet, Input};

use super::clocks::{self, Clocks, bounded, shifted};
use super::packets::{Block, Kept};
use super::tasks::Birth;
use super::wire::Value;
use crate::error::Result;

/// The numbers of `FtraceEvent`'s fields.
mod event {
    pub const PRINT: u32 = 3;
    pub const SWITCH: u32 = 4;
    pub const CPU_FREQUENCY: u32 = 11;
    pub const CPU_IDLE: u32 = 13;
    pub const WAKEUP: u32 = 17;
    pub const BLOCKED_REASON: u32 = 18;
    pub const WAKING: u32 = 20;
    pub const SOFTIRQ_ENTRY: u32 = 24;
    pub const SOFTIRQ_EXIT: u32 = 25;
    pub const IRQ_ENTRY: u32 = 36;
    pub const IRQ_EXIT: u32 = 37;
    pub const WAKEUP_NEW: u32 = 114;
    pub const NEW_TASK: u32 = 235;
    pub const RENAME: u32 = 236;
    pub const EXIT: u32 = 238;
    pub const GPU_FREQUENCY: u32 = 332;
}

const CLONE_THREAD: u64 = 0x10000;
/// So many bytes of bundles are decoded at once, by all cores.
const BATCH_BYTES: usize = 128 << 10;

/// A task's name, which the kernel keeps in 16 bytes.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Comm([u8; 16]);

impl Comm {
    #[inline]
    fn of(text: Value<'_>) -> Self {
        let mut comm = Self::default();
        comm.0.iter_mut().zip(text.bytes).for_each(|(place, &byte)| *place = byte);
        comm
    }

    pub fn name(&self) -> Option<String> {
        Value { number: 0, bytes: self.0.split(|&byte| byte == 0).next()? }.name()
    }
}

pub enum What {
    Switch {
        state: u32,
        next: u32,
        priority: i32,
        comm: Comm,
    },
    Wake {
        tid: u32,
        flags: u8,
        comm: Comm,
    },
    BlockedOnStorage {
        tid: u32,
    },
    Rename {
        tid: u32,
        comm: Comm,
    },
    Exit {
        tid: u32,
    },
    Print(Box<str>),
    IrqEntry {
        line: i32,
        name: Box<str>,
    },
    SoftirqEntry {
        vector: u32,
    },
    InterruptExit,
    Reading {
        device: Device,
        number: u32,
        value: i64,
    },
    /// The CPU's buffer overflowed before this.
    Lost,
    Unread,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Device {
    CpuFrequency,
    CpuIdle,
    GpuFrequency,
}

pub struct KernelEvent {
    pub time_ns: i64,
    pub cpu: u16,
    /// What was running. The compact form does not say.
    pub tid: Option<u32>,
    pub what: What,
}

struct Bundle {
    bytes: Kept,
    first_ns: i64,
    clock: u32,
    /// What puts its times on `clock`, and later on the trace's.
    offset_ns: i64,
    follows_loss: bool,
}

#[derive(Default)]
pub struct Bundles {
    all: Vec<Bundle>,
    /// With the position of each one's bundle.
    births: Vec<(usize, Birth)>,
    cpus: FastSet<u32>,
    /// The latest time that a CPU's events begin, where earlier ones were overwritten; and its bundle.
    whole_from: Option<(i64, usize)>,
    /// How far a clock that no snapshot has is behind the boot clock.
    private_clock_ns: i64,
    pub has_switches: bool,
    pub has_slices: bool,
    /// `sched_wakeup` may come on the CPU of the thread that is woken, so it only stands in for `sched_waking`.
    has_wakings: bool,
    pub has_wakes: bool,
}

/// The time, the thread, the flags, the kind and the content of an `FtraceEvent`.
#[inline]
fn parts(event: Value<'_>) -> (i64, u32, u8, u32, Value<'_>) {
    let (mut time_ns, mut tid, mut flags, mut kind, mut content) = (0, 0, 0, 0, Value::default());
    for (number, value) in event.fields() {
        match number {
            1 => time_ns = bounded(value.number),
            2 => tid = value.id(),
            5 => flags = value.number as u8,
            _ => (kind, content) = (number, value),
        }
    }
    (time_ns, tid, flags, kind, content)
}

impl Bundles {
    fn survey_event(&mut self, event: Value<'_>) -> i64 {
        let (time_ns, parent_tid, _, kind, content) = parts(event);
        match kind {
            event::SWITCH => self.has_switches = true,
            event::WAKING => (self.has_wakings, self.has_wakes) = (true, true),
            event::WAKEUP => self.has_wakes = true,
            event::PRINT if !self.has_slices => self.has_slices = content.get(2).bytes.starts_with(b"B|"),
            event::NEW_TASK => {
                let [_, tid, name, flags] = content.first_fields();
                let is_process = flags.number & CLONE_THREAD == 0;
                let birth = Birth { time_ns, tid: tid.id(), parent_tid, is_process, name: name.name() };
                self.births.push((self.all.len(), birth));
            }
            _ => {}
        }
        time_ns
    }

    /// Takes an `FtraceEventBundle`.
    pub fn add(&mut self, bundle: Value<'_>, block: &Block<'_>) {
        let mut first_ns = i64::MAX;
        let mut others = [Value::default(); 11];
        for (number, value) in bundle.fields() {
            match number {
                2 => first_ns = first_ns.min(self.survey_event(value)),
                ..11 => others[number as usize] = value,
                _ => {}
            }
        }
        let [_, cpu, _, lost, compact, clock, own_time, boot_time, _, last_read, previous_end] = others;
        let [switch_ns, waking_ns] = [1, 7].map(|times| compact.get(times).packed().next().map(bounded));
        self.has_switches |= switch_ns.is_some();
        self.has_wakings |= waking_ns.is_some();
        self.has_wakes |= waking_ns.is_some();
        first_ns = switch_ns.into_iter().chain(waking_ns).fold(first_ns, i64::min);
        if boot_time.number != 0 {
            self.private_clock_ns = bounded(boot_time.number) - bounded(own_time.number);
        }
        if first_ns == i64::MAX {
            return;
        }
        let is_first = self.cpus.insert(cpu.id());
        let previous_end_ns = bounded(previous_end.number.max(last_read.number));
        if is_first && previous_end_ns > 0 {
            self.whole_from = self.whole_from.max(Some((previous_end_ns, self.all.len())));
        }
        let (clock, offset_ns) = match clock.number {
            0 => (clocks::BOOTTIME, 0),
            4 => (clocks::MONOTONIC_RAW, 0),
            _ => (clocks::BOOTTIME, self.private_clock_ns),
        };
        let follows_loss = lost.number != 0 && !is_first;
        self.all.push(Bundle { bytes: block.keep(bundle.bytes), first_ns, clock, offset_ns, follows_loss });
    }

    pub fn cpus(&self) -> Option<u32> {
        self.cpus.iter().max().map(|last| last.saturating_add(1))
    }

    /// Puts them on the trace's clock. Returns the births, and the time from which every CPU's events are there.
    pub fn align(&mut self, clocks: &Clocks) -> (Vec<Birth>, Option<i64>) {
        for bundle in &mut self.all {
            let first_ns = clocks.convert(bundle.clock, shifted(bundle.first_ns, bundle.offset_ns));
            (bundle.offset_ns, bundle.first_ns) = (first_ns - bundle.first_ns, first_ns);
        }
        let aligned = |time_ns, bundle: usize| shifted(time_ns, self.all[bundle].offset_ns);
        let births =
            self.births.drain(..).map(|(at, birth)| Birth { time_ns: aligned(birth.time_ns, at), ..birth });
        (births.collect(), self.whole_from.map(|(time_ns, bundle)| aligned(time_ns, bundle)))
    }

    /// While `visit` has one batch, the other cores prepare the next.
    pub fn in_time_order(mut self, input: &Input, mut visit: impl FnMut(KernelEvent) + Send) -> Result<()> {
        self.all.sort_by_key(|bundle| bundle.first_ns);
        let mut bundles = self.all.into_iter().peekable();
        let mut later: Vec<KernelEvent> = Vec::new();
        let (mut ready, mut next) = (Vec::new(), Vec::new());
        while bundles.peek().is_some() {
            let prepare = || {
                // What is left over is sorted again, so a batch is at least as large.
                let mut room = BATCH_BYTES.max(8 * later.len());
                let mut batch = Vec::new();
                while let Some(bundle) = bundles.next_if(|_| room > 0) {
                    room = room.saturating_sub(bundle.len());
                    batch.push(bundle);
                }
                let decoded = batch.par_iter().map(|bundle| bundle.decode(input, self.has_wakings));
                next.append(&mut later);
                decoded.collect::<Result<Vec<_>>>()?.into_iter().for_each(|events| next.extend(events));
                next.sort_by_key(|event| event.time_ns);
                let whole_until_ns = bundles.peek().map_or(i64::MAX, |bundle| bundle.first_ns);
                later.extend(next.drain(next.partition_point(|event| event.time_ns <= whole_until_ns)..));
                Result::Ok(())
            };
            rayon::join(|| ready.drain(..).for_each(&mut visit), prepare).1?;
            std::mem::swap(&mut ready, &mut next);
        }
        ready.into_iter().for_each(visit);
        Ok(())
    }
}

impl Bundle {
    fn len(&self) -> usize {
        match &self.bytes {
            Kept::InFile { length, .. } => *length,
            Kept::Unpacked(bytes) => bytes.len(),
        }
    }

    fn decode(&self, input: &Input, has_wakings: bool) -> Result<Vec<KernelEvent>> {
        let read;
        let bytes: &[u8] = match &self.bytes {
            Kept::Unpacked(bytes) => bytes,
            &Kept::InFile { offset, length } => {
                read = input.read_at_most(offset, length)?;
                &read
            }
        };
        let bundle = Value { number: 0, bytes };
        let cpu = bundle.get(1).number as u16;
        let mut events = Vec::with_capacity(bytes.len() / 32);
        if self.follows_loss {
            events.push(KernelEvent { time_ns: self.first_ns, cpu, tid: None, what: What::Lost });
        }
        let mut push = |time_ns, tid, what| {
            events.push(KernelEvent { time_ns: shifted(time_ns, self.offset_ns), cpu, tid, what });
        };
        for (number, value) in bundle.fields() {
            match number {
                2 => {
                    let (time_ns, tid, flags, kind, content) = parts(value);
                    if let Some((tid, what)) = decode_event(kind, content, tid, flags, has_wakings) {
                        push(time_ns, Some(tid), what);
                    }
                }
                4 => decode_compact(value, |time_ns, what| push(time_ns, None, what)),
                _ => {}
            }
        }
        Ok(events)
    }
}

/// With the thread that was running. `None` for what adds nothing to other events.
#[inline]
fn decode_event(
    kind: u32,
    content: Value<'_>,
    tid: u32,
    flags: u8,
    has_wakings: bool,
) -> Option<(u32, What)> {
    let [_, first, second, third, state, next_comm, next, priority] = content.first_fields();
    let what = match kind {
        event::SWITCH => {
            let (next, priority) = (next.id(), priority.number as i32);
            return Some((
                second.id(),
                What::Switch { state: state.id(), next, priority, comm: Comm::of(next_comm) },
            ));
        }
        event::NEW_TASK => return None,
        event::WAKEUP if has_wakings => return None,
        event::WAKING | event::WAKEUP | event::WAKEUP_NEW => {
            What::Wake { tid: second.id(), flags, comm: Comm::of(first) }
        }
        event::BLOCKED_REASON => (third.number != 0).then_some(What::BlockedOnStorage { tid: first.id() })?,
        event::RENAME => What::Rename { tid: content.find(1).map_or(tid, Value::id), comm: Comm::of(third) },
        event::EXIT => What::Exit { tid: second.id() },
        event::PRINT => What::Print(second.text().trim_end_matches(['\n', '\0']).into()),
        event::IRQ_ENTRY => What::IrqEntry { line: first.number as i32, name: second.text().into() },
        event::SOFTIRQ_ENTRY => What::SoftirqEntry { vector: first.id() },
        event::IRQ_EXIT | event::SOFTIRQ_EXIT => What::InterruptExit,
        event::CPU_FREQUENCY => {
            What::Reading { device: Device::CpuFrequency, number: second.id(), value: first.signed() }
        }
        // Leaving the idle state is -1, in 32 bits.
        event::CPU_IDLE => What::Reading {
            device: Device::CpuIdle,
            number: second.id(),
            value: (first.number as i32).into(),
        },
        event::GPU_FREQUENCY => {
            What::Reading { device: Device::GpuFrequency, number: first.id(), value: second.signed() }
        }
        _ => What::Unread,
    };
    Some((tid, what))
}

/// `CompactSched` has a column for each field, and each time counts from the one before.
fn decode_compact(compact: Value<'_>, mut push: impl FnMut(i64, What)) {
    let comms: Vec<Comm> = compact.all(5).map(Comm::of).collect();
    let mut columns: [Vec<u64>; 13] = Default::default();
    for (number, value) in compact.fields().filter(|&(number, _)| matches!(number, 1..=4 | 6..=8 | 11 | 12)) {
        let column = &mut columns[number as usize];
        column.reserve(value.bytes.len());
        column.extend(value.packed());
    }
    let [
        _,
        switch_steps,
        states,
        nexts,
        priorities,
        _,
        next_comms,
        wake_steps,
        woken,
        _,
        _,
        woken_comms,
        flags,
    ] = &columns;
    let cell = |column: &[u64], row: usize| column.get(row).copied().unwrap_or(0);
    let comm = |column: &[u64], row| comms.get(cell(column, row) as usize).copied().unwrap_or_default();
    let mut time_ns = 0;
    for (row, (&step, &tid)) in wake_steps.iter().zip(woken).enumerate() {
        time_ns = shifted(time_ns, bounded(step));
        push(
            time_ns,
            What::Wake { tid: tid as u32, flags: cell(flags, row) as u8, comm: comm(woken_comms, row) },
        );
    }
    time_ns = 0;
    for (row, (&step, &next)) in switch_steps.iter().zip(nexts).enumerate() {
        time_ns = shifted(time_ns, bounded(step));
        let (state, priority) = (cell(states, row) as u32, cell(priorities, row) as i32);
        push(time_ns, What::Switch { state, next: next as u32, priority, comm: comm(next_comms, row) });
    }
}

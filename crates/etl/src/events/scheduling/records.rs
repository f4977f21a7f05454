//! The payloads of context switches and wake-ups.

use tracewell_base::Cursor;

use crate::container::clock::Timebase;
use crate::container::record::Record;
use crate::ids::IDLE;

/// `KTHREAD_STATE`.
pub mod state {
    pub const READY: u8 = 1;
    pub const RUNNING: u8 = 2;
    pub const STANDBY: u8 = 3;
    pub const TERMINATED: u8 = 4;
    pub const WAITING: u8 = 5;
    pub const DEFERRED_READY: u8 = 7;
}

/// `KWAIT_REASON`, by number.
#[rustfmt::skip]
pub const WAIT_REASONS: [&str; 43] = [
    "Executive", "FreePage", "PageIn", "PoolAllocation", "DelayExecution", "Suspended", "UserRequest",
    "WrExecutive", "WrFreePage", "WrPageIn", "WrPoolAllocation", "WrDelayExecution", "WrSuspended",
    "WrUserRequest", "WrEventPair", "WrQueue", "WrLpcReceive", "WrLpcReply", "WrVirtualMemory", "WrPageOut",
    "WrRendezvous", "WrKeyedEvent", "WrTerminated", "WrProcessInSwap", "WrCpuRateControl", "WrCalloutStack",
    "WrKernel", "WrResource", "WrPushLock", "WrMutex", "WrQuantumEnd", "WrDispatchInt", "WrPreempted",
    "WrYieldExecution", "WrFastMutex", "WrGuardedMutex", "WrRundown", "WrAlertByThreadId", "WrDeferredPreempt",
    "WrPhysicalFault", "WrIoRing", "WrMdlCache", "WrRcu",
];

/// A compact entry's state field holds a wait reason if it is below this, else this plus the state.
pub const COMPACT_STATE_BIAS: u8 = 39;
/// How many threads one compact batch can name.
pub const COMPACT_THREADS: usize = 16;
pub const READY_FROM_DPC: u8 = 1;

/// How a thread left its CPU.
#[derive(Clone, Copy, Default)]
pub struct Leaving {
    pub state: u8,
    pub reason: Option<u8>,
}

pub struct SwitchRecord {
    pub new_tid: u32,
    pub old_tid: u32,
    pub new_priority: i8,
    pub has_counters: bool,
    pub leaving: Leaving,
}

impl SwitchRecord {
    /// These fields lie alike in versions 1 to 5.
    #[inline]
    pub fn parse(record: &Record) -> Option<Self> {
        let mut fields = record.fields();
        let new_tid = fields.u32()?;
        let old_tid = fields.u32()?;
        let [new_priority, _, _, _, reason, _, state] = fields.array()?;
        let leaving = Leaving { state, reason: Some(reason) };
        Some(Self {
            new_tid,
            old_tid,
            new_priority: new_priority as i8,
            has_counters: record.counters().len() > 0,
            leaving,
        })
    }
}

pub struct ReadyRecord {
    pub tid: u32,
    pub is_from_dpc: bool,
    /// The pid and tid of the thread that was running, if the header has them.
    pub writer: Option<(u32, u32)>,
}

impl ReadyRecord {
    #[inline]
    pub fn parse(record: &Record) -> Option<Self> {
        let mut fields = record.fields();
        let tid = fields.u32()?;
        let flags = fields.skip(2)?.u8()?;
        Some(Self { tid, is_from_dpc: flags & READY_FROM_DPC != 0, writer: record.writer })
    }
}

/// One switch of a compact batch. The thread that follows is that of the CPU's next entry.
pub struct CompactEntry {
    pub time_ns: i64,
    pub old_tid: u32,
    pub old_priority: Option<i32>,
    pub leaving: Leaving,
}

/// The entries of a compact batch (`PERFINFO_CCSWAP_BUFFER`), up to any that is cut short.
pub fn compact_entries(
    mut fields: Cursor<'_>,
    timebase: Timebase,
) -> Option<impl Iterator<Item = CompactEntry>> {
    let mut ticks = fields.i64()?;
    let mut tids = [0; COMPACT_THREADS];
    for tid in &mut tids {
        *tid = fields.u32()?;
    }
    let base_priorities: [u8; COMPACT_THREADS] = fields.array()?;
    Some(std::iter::from_fn(move || {
        let kind = fields.rest().first()? & 3;
        let word: u64 = match kind {
            0 => fields.u16()?.into(),
            1 | 2 => fields.u32()?.into(),
            _ => fields.u64()?,
        };
        let bits = |first: u32, count: u32| word >> first & ((1 << count) - 1);
        let (delta, thread) = match kind {
            0 | 1 => (word >> 2, None),
            2 => {
                let priority = u64::from(base_priorities[bits(2, 4) as usize]) + bits(6, 3);
                (bits(15, 17), Some((bits(2, 4), bits(9, 6) as u8, priority)))
            }
            _ => (bits(2, 30), Some((bits(32, 4), bits(36, 6) as u8, bits(42, 5)))),
        };
        ticks = ticks.saturating_add(delta as i64);
        let leaving = |code: u8| match code.checked_sub(COMPACT_STATE_BIAS) {
            Some(state) => Leaving { state, reason: None },
            None => Leaving { state: state::WAITING, reason: Some(code) },
        };
        Some(CompactEntry {
            time_ns: timebase.to_ns(ticks),
            old_tid: thread.map_or(IDLE, |(index, ..)| tids[index as usize]),
            old_priority: thread.map(|(.., priority)| priority as i32),
            leaving: thread.map(|(_, code, _)| leaving(code)).unwrap_or_default(),
        })
    }))
}

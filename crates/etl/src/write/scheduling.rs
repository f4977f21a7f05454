//! Context switches and wake-ups. The idle thread's tid is 0.

use std::io::{Seek, Write};

use super::payload::Payload;
use super::writer::EtlWriter;
use super::writer::KernelHeader::{Perfinfo, System};
use crate::events::scheduling::records::{
    COMPACT_STATE_BIAS, COMPACT_THREADS, READY_FROM_DPC, WAIT_REASONS, state,
};
use crate::ids::hook;

const PRIORITY: u8 = 8;

/// Why a thread leaves its CPU.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Leaves {
    /// With a `KWAIT_REASON` by name, such as `UserRequest`, `WrQueue` or `DelayExecution`.
    Waiting(&'static str),
    Preempted,
    Terminated,
}

impl Leaves {
    fn state_and_reason(self) -> (u8, u8) {
        let (state, reason) = match self {
            Self::Waiting(reason) => (state::WAITING, reason),
            Self::Preempted => (state::READY, "WrPreempted"),
            Self::Terminated => (state::TERMINATED, "WrTerminated"),
        };
        (state, WAIT_REASONS.iter().position(|&name| name == reason).map_or(u8::MAX, |number| number as u8))
    }
}

impl<W: Write + Seek> EtlWriter<W> {
    /// The current thread gets the current CPU from `old_tid`. A [`stack`](Self::stack) for this time says where
    /// the current thread had been waiting.
    pub fn switch_from(&mut self, old_tid: u32, leaves: Leaves) -> &mut Self {
        let (state, reason) = leaves.state_and_reason();
        let fields = self.payload().u32(self.tid).u32(old_tid);
        let fields = fields.bytes(&[PRIORITY, PRIORITY, 0, 0, reason, 1, state, 0]).zeros(8);
        self.kernel(Perfinfo, hook::SWITCH, 4, &fields)
    }

    /// The current thread makes `tid` ready. A [`stack`](Self::stack) for this time is the waker's.
    pub fn ready(&mut self, tid: u32) -> &mut Self {
        self.kernel(System, hook::READY, 2, &self.payload().u32(tid).zeros(4))
    }

    /// A DPC that interrupted the current thread makes `tid` ready.
    pub fn ready_from_dpc(&mut self, tid: u32) -> &mut Self {
        self.kernel(System, hook::READY, 2, &self.payload().u32(tid).bytes(&[0, 0, READY_FROM_DPC, 0]))
    }

    /// One compact batch of the current CPU's earlier switches: the time of each, and who left and why. It can
    /// name 16 threads, and each entry takes the shortest form that holds it.
    pub fn compact_switches(&mut self, switches: &[(i64, u32, Leaves)]) -> &mut Self {
        let first = self.ticks(switches.first().map_or(self.time_ns, |switch| switch.0));
        let mut tids = Vec::new();
        let mut entries = self.payload();
        let mut previous = first;
        for &(time_ns, tid, leaves) in switches {
            let ticks = self.ticks(time_ns);
            let delta = ticks - std::mem::replace(&mut previous, ticks);
            if tid != 0 && !tids.contains(&tid) {
                tids.push(tid);
            }
            let code = u64::from(match leaves.state_and_reason() {
                (state::WAITING, reason) => reason,
                (state, _) => state + COMPACT_STATE_BIAS,
            });
            entries = match tids.iter().position(|&known| known == tid).map(|index| index as u64) {
                None if delta < 1 << 14 => entries.u16((delta << 2) as u16),
                None => entries.u32((delta << 2 | 1) as u32),
                Some(index) if delta < 1 << 17 => {
                    entries.u32((delta << 15 | code << 9 | index << 2 | 2) as u32)
                }
                Some(index) => {
                    entries.u64(u64::from(PRIORITY) << 42 | code << 36 | index << 32 | delta << 2 | 3)
                }
            };
        }
        if tids.len() > COMPACT_THREADS {
            self.error.get_or_insert(std::io::Error::other("a compact batch names too many threads"));
        }
        tids.resize(COMPACT_THREADS, 0);
        let fields = tids.into_iter().fold(self.payload().u64(first), Payload::u32);
        self.kernel(Perfinfo, hook::COMPACT_SWITCHES, 2, &fields.bytes(&[PRIORITY; 16]).bytes(&entries))
    }
}

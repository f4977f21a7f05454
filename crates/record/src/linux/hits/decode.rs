//! Reads the fields of a hit.

use tracewell_base::Cursor;

use crate::linux::bpf::calls::place_of;
use crate::linux::perf::Sample;
use crate::linux::providers::Tracefs;

/// Bits of a record's `common_flags`.
const IN_HARD_INTERRUPT: u64 = 0x08;
const IN_SOFT_INTERRUPT: u64 = 0x10;
/// The fields that are read lie within these.
const MOST_WORDS: usize = 16;

/// Tids in the fields are those of the outermost pid namespace.
pub enum Hit {
    Switch {
        outer_tid: u32,
        state: u32,
    },
    Wake {
        outer_tid: u32,
        in_hard_interrupt: bool,
        in_soft_interrupt: bool,
    },
    /// A call is given by its place in the table of calls.
    Enter {
        call: usize,
        arguments: [u64; 6],
    },
    Exit {
        result: i64,
    },
    /// `letters` are blktrace's, such as `WS`.
    Request {
        device: u32,
        sector: u64,
        letters: String,
    },
    Completion {
        device: u32,
        sector: u64,
        sectors: u64,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tracepoint {
    Switch,
    Wake,
    Enter,
    Exit,
    Request,
    Completion,
}

impl Tracepoint {
    /// Its group, its name, and the fields that are read.
    fn spelling(self) -> (&'static str, &'static str, &'static [&'static str]) {
        match self {
            Self::Switch => ("sched", "sched_switch", &["prev_pid", "prev_state"]),
            Self::Wake => ("sched", "sched_waking", &["pid"]),
            Self::Enter => ("raw_syscalls", "sys_enter", &["id", "args"]),
            Self::Exit => ("raw_syscalls", "sys_exit", &["ret"]),
            Self::Request => ("block", "block_getrq", &["dev", "sector", "rwbs"]),
            Self::Completion => ("block", "block_rq_complete", &["dev", "sector", "nr_sector"]),
        }
    }
}

/// The tracepoints in use, each with its id and the offsets of its fields.
#[derive(Default)]
pub struct Decoder(Vec<(Tracepoint, u64, Vec<usize>)>);

impl Decoder {
    /// Returns its id.
    pub(super) fn learn(&mut self, tracepoint: Tracepoint, tracefs: &Tracefs) -> Option<u64> {
        let (group, name, fields) = tracepoint.spelling();
        let (id, offsets) = tracefs.layout(group, name, fields)?;
        self.0.push((tracepoint, id, offsets));
        Some(id)
    }

    pub fn has_calls(&self) -> bool {
        self.0.iter().any(|(tracepoint, ..)| *tracepoint == Tracepoint::Enter)
    }

    pub fn decode(&self, sample: &Sample<'_>) -> Option<Hit> {
        let mut raw = [[0; 8]; MOST_WORDS];
        let words =
            raw.iter_mut().zip(sample.raw.words()).map(|(bytes, word)| *bytes = word.to_le_bytes()).count();
        let record = raw[..words].as_flattened().get(4..)?;
        let mut common = Cursor::new(record);
        let (id, flags) = (u64::from(common.u16()?), u64::from(common.u8()?));
        let (tracepoint, _, offsets) = self.0.iter().find(|(_, known, _)| *known == id)?;
        let field = |index: usize| Cursor::new(record.get(offsets[index]..).unwrap_or_default());
        Some(match tracepoint {
            Tracepoint::Switch => Hit::Switch { outer_tid: field(0).u32()?, state: field(1).u32()? },
            Tracepoint::Wake => Hit::Wake {
                outer_tid: field(0).u32()?,
                in_hard_interrupt: flags & IN_HARD_INTERRUPT != 0,
                in_soft_interrupt: flags & IN_SOFT_INTERRUPT != 0,
            },
            Tracepoint::Enter => {
                let is_32_bit = sample.user.is_some_and(|user| user.is_32_bit);
                let mut arguments = field(1);
                Hit::Enter {
                    call: place_of(field(0).u32()? as usize, is_32_bit),
                    arguments: [(); 6].map(|()| arguments.u64().unwrap_or(0)),
                }
            }
            Tracepoint::Exit => Hit::Exit { result: field(0).u64()?.cast_signed() },
            Tracepoint::Request => {
                Hit::Request { device: field(0).u32()?, sector: field(1).u64()?, letters: field(2).utf8() }
            }
            Tracepoint::Completion => Hit::Completion {
                device: field(0).u32()?,
                sector: field(1).u64()?,
                sectors: field(2).u32()?.into(),
            },
        })
    }
}

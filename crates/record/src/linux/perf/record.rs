//! Decodes the records of the events in `event.rs`, without copying a sample's 64 KiB of stack.
//!
//! Layouts are those of `enum perf_event_type` in the kernel's `perf_event.h`. Every field that we read is
//! one 64-bit word or a half of one, and the ring wraps only between words.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use perf_event_open_sys::bindings as abi;

use tracewell_unwind::{Registers, SAMPLED_REGISTERS};

use crate::linux::changes::{Mmap, TaskChange};
use crate::linux::ring_bytes::RecordBytes;
use crate::linux::stack_copy::{OuterWords, SPARE_REGISTERS, UserStack};

pub const HEADER_BYTES: usize = 8;
/// Pid and tid, time, and CPU: a word each. They open a sample, and close every other record.
const IDENTITY_BYTES: usize = 24;

pub struct Record<'a> {
    /// On `CLOCK_MONOTONIC`.
    pub time_ns: u64,
    pub body: Body<'a>,
}

#[allow(
    clippy::large_enum_variant,
    reason = "one record is held at a time, and a box would cost each sample"
)]
pub enum Body<'a> {
    Sample(Sample<'a>),
    Switch(Switch),
    Task(TaskChange),
    Lost { records: u64 },
    Throttled,
    Unthrottled,
    Unreadable,
}

/// A thread gets a CPU, or leaves it.
pub struct Switch {
    pub pid: u32,
    pub tid: u32,
    pub cpu: u16,
    pub is_leaving: bool,
    pub is_preempted: bool,
}

pub struct Sample<'a> {
    pub pid: u32,
    pub tid: u32,
    pub cpu: u32,
    pub kernel_chain: RecordBytes<'a>,
    /// A tracepoint's record, after its length in 4 bytes. A timer's has one word in all.
    pub raw: RecordBytes<'a>,
    /// Absent where the thread has no user half.
    pub user: Option<UserStack<'a>>,
}

impl Sample<'_> {
    pub fn is_of_tracepoint(&self) -> bool {
        self.raw.len() > 8
    }

    /// The interrupted kernel address, then its return addresses. Empty for a sample in user mode.
    pub fn kernel_addresses(&self) -> impl DoubleEndedIterator<Item = u64> {
        addresses_in(self.kernel_chain)
    }
}

/// Leaves out the markers that perf puts in a call chain.
pub fn addresses_in(chain: RecordBytes<'_>) -> impl DoubleEndedIterator<Item = u64> {
    chain.words().filter(|&word| word != 0 && word < abi::PERF_CONTEXT_MAX)
}

impl<'a> Record<'a> {
    pub fn parse(bytes: RecordBytes<'a>) -> Self {
        Self::try_parse(bytes).unwrap_or(Self { time_ns: 0, body: Body::Unreadable })
    }

    fn try_parse(mut bytes: RecordBytes<'a>) -> Option<Self> {
        let (kind, misc) = bytes.take_halves()?;
        if kind == abi::PERF_RECORD_SAMPLE {
            return Some(Self { time_ns: bytes.word(8)?, body: Body::Sample(parse_sample(bytes)?) });
        }
        let mut fields = bytes.take(bytes.len().checked_sub(IDENTITY_BYTES)?)?;
        let body = match kind {
            abi::PERF_RECORD_FORK | abi::PERF_RECORD_EXIT => {
                let (pid, parent_pid) = fields.take_halves()?;
                let (tid, parent_tid) = fields.take_halves()?;
                Body::Task(match kind {
                    abi::PERF_RECORD_FORK => TaskChange::Fork { pid, tid, parent_pid, parent_tid },
                    _ => TaskChange::Exit { pid, tid },
                })
            }
            abi::PERF_RECORD_COMM => {
                let (pid, tid) = fields.take_halves()?;
                let name = String::from_utf8_lossy(&fields.until_nul()).into_owned();
                Body::Task(match misc & abi::PERF_RECORD_MISC_COMM_EXEC {
                    0 => TaskChange::Rename { pid, tid, name },
                    _ => TaskChange::Exec { pid, name },
                })
            }
            abi::PERF_RECORD_MMAP2 => Body::Task(TaskChange::Mmap(parse_mmap(fields)?)),
            abi::PERF_RECORD_READ => {
                let (pid, _tid) = fields.take_halves()?;
                Body::Task(TaskChange::CpuTime { pid, cpu_ns: fields.take_word()? })
            }
            abi::PERF_RECORD_SWITCH | abi::PERF_RECORD_SWITCH_CPU_WIDE => Body::Switch(Switch {
                pid: bytes.word(0)? as u32,
                tid: (bytes.word(0)? >> 32) as u32,
                cpu: bytes.word(16)? as u16,
                is_leaving: misc & abi::PERF_RECORD_MISC_SWITCH_OUT != 0,
                is_preempted: misc & abi::PERF_RECORD_MISC_SWITCH_OUT_PREEMPT != 0,
            }),
            abi::PERF_RECORD_LOST => Body::Lost { records: fields.word(8)? },
            abi::PERF_RECORD_THROTTLE => Body::Throttled,
            abi::PERF_RECORD_UNTHROTTLE => Body::Unthrottled,
            _ => Body::Unreadable,
        };
        Some(Self { time_ns: bytes.word(8)?, body })
    }
}

fn parse_sample(mut fields: RecordBytes<'_>) -> Option<Sample<'_>> {
    let (pid, tid) = fields.take_halves()?;
    let _time = fields.take_word()?;
    let (cpu, _) = fields.take_halves()?;
    let chain_length = fields.take_word()? as usize;
    let kernel_chain = fields.take(chain_length.checked_mul(8)?)?;
    let raw = fields.take(4 + fields.word(0)? as u32 as usize)?;
    let register_abi = fields.take_word()?;
    let registers = match register_abi {
        0 => RecordBytes::default(),
        _ => fields.take((SAMPLED_REGISTERS | SPARE_REGISTERS).count_ones() as usize * 8)?,
    };
    let stack = match fields.take_word()? as usize {
        0 => RecordBytes::default(),
        reserved => fields.take(reserved)?.slice(0, fields.take_word()? as usize)?,
    };
    let is_32_bit = register_abi == u64::from(abi::PERF_SAMPLE_REGS_ABI_32);
    // The spare registers have the lowest numbers, and the frame pointer the next.
    let mut values = registers.words();
    let [base, spare] = [(); 2].map(|()| if SPARE_REGISTERS == 0 { 0 } else { values.next().unwrap_or(0) });
    let frame_pointer = registers.word(SPARE_REGISTERS.count_ones() as usize * 8).unwrap_or(0);
    let user = Registers::from_sample(values).map(|registers| UserStack {
        registers,
        spare,
        base,
        frame_pointer,
        is_32_bit,
        bytes: stack,
        script: crate::linux::stack_copy::ScriptFrames::NotRead,
        outer: OuterWords::default(),
    });
    Some(Sample { pid, tid, cpu, kernel_chain, raw, user })
}

fn parse_mmap(mut fields: RecordBytes<'_>) -> Option<Mmap> {
    let (pid, _tid) = fields.take_halves()?;
    let mut word = || fields.take_word();
    let start = word()?;
    let length = word()?;
    let file_offset = word()?;
    let device = word()?;
    let inode = word()?;
    let inode_generation = word()?;
    let _protection = word()?;
    let path = OsString::from_vec(fields.until_nul()).into();
    Some(Mmap {
        pid,
        start,
        end: start.checked_add(length)?,
        file_offset,
        device,
        inode,
        inode_generation,
        path,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample_bytes() -> Vec<u8> {
        let mut words = vec![abi::PERF_RECORD_SAMPLE.into(), 8 << 32 | 7, 1234, 3];
        words.extend([3, abi::PERF_CONTEXT_KERNEL, 0xffff_8000_0000_0010, 0xffff_8000_0000_0020]);
        words.extend([4, abi::PERF_SAMPLE_REGS_ABI_64.into()]);
        words.extend((0..(SAMPLED_REGISTERS | SPARE_REGISTERS).count_ones()).map(u64::from));
        // Room for three words of stack, of which two were filled.
        words.extend([24, 11, 22, 0, 16]);
        words.into_iter().flat_map(u64::to_le_bytes).collect()
    }

    #[test]
    fn a_sample_reads_the_same_wherever_the_ring_wraps() {
        let bytes = sample_bytes();
        for wrap in (0..=bytes.len()).step_by(8) {
            let record = Record::parse(RecordBytes::new(&bytes[..wrap], &bytes[wrap..]));
            let Body::Sample(sample) = record.body else { panic!("no sample when wrapped at {wrap}") };
            assert_eq!((record.time_ns, sample.pid, sample.tid, sample.cpu), (1234, 7, 8, 3));
            assert!(sample.kernel_addresses().eq([0xffff_8000_0000_0010, 0xffff_8000_0000_0020]));
            assert!(sample.user.unwrap().bytes.words().eq([11, 22]));
        }
    }

    #[test]
    fn losses_and_pauses_carry_their_time() {
        let bytes = |kind: u32, fields: &[u64]| -> Vec<u8> {
            [&[kind.into()], fields, &[0, 1234, 0]].concat().into_iter().flat_map(u64::to_le_bytes).collect()
        };
        let lost = bytes(abi::PERF_RECORD_LOST, &[1, 42]);
        let paused = bytes(abi::PERF_RECORD_THROTTLE, &[1234, 1, 1]);
        let parse = |bytes| Record::parse(RecordBytes::new(bytes, &[]));
        assert!(matches!(parse(&lost), Record { time_ns: 1234, body: Body::Lost { records: 42 } }));
        assert!(matches!(parse(&paused), Record { time_ns: 1234, body: Body::Throttled }));
    }

    #[test]
    fn a_cut_record_is_unreadable() {
        let bytes = sample_bytes();
        for length in 0..bytes.len() {
            assert!(matches!(Record::parse(RecordBytes::new(&bytes[..length], &[])).body, Body::Unreadable));
        }
    }
}

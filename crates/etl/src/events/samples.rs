//! CPU samples, the interval that gives them their weight, and the CPU time of each process.

use tracewell_base::Cursor;
use tracewell_model::tables::{Sample, SampleKind};
use tracewell_model::{Id, SampleKindId, TraceWriter};

use crate::container::record::Record;
use crate::diagnostics;
use crate::ids::{IDLE, hook};
use crate::stacks::{Owner, Target};

const TIMER_SOURCE: u32 = 0;
const DEFAULT_INTERVAL_NS: i64 = 1_000_000;
const FLAG_DPC: u8 = 1;
const FLAG_INTERRUPT: u8 = 2;

pub struct SampleRecord {
    address: u64,
    tid: u32,
    count: u16,
    flags: u8,
}

impl SampleRecord {
    #[inline]
    pub fn parse(record: &Record) -> Option<Self> {
        let mut fields = record.fields();
        let address = fields.pointer()?;
        let tid = fields.u32()?;
        Some(Self { address, tid, count: fields.u16().unwrap_or(1).max(1), flags: fields.u8().unwrap_or(0) })
    }
}

#[derive(Clone, Copy, Default)]
struct Usage {
    cpu_ns: i64,
    /// Samples taken before the interval was known.
    unweighed: i64,
}

#[derive(Default)]
pub struct Samples {
    kind: Option<SampleKindId>,
    interval_ns: Option<i64>,
    /// The interval before the first record that gave one. A trace with only closing rundown gives it last.
    first_interval_ns: Option<i64>,
    /// By thread, since a thread's process may be learned only at the end.
    usage: Vec<Usage>,
}

impl Samples {
    #[inline]
    pub fn add(&mut self, writer: &mut TraceWriter, sample: &SampleRecord, time_ns: i64, cpu: u16) -> Owner {
        let kind = *self.kind.get_or_insert_with(|| writer.sample_kind(&SampleKind::cpu()));
        let thread = writer.thread(sample.tid);
        let idle = sample.tid == IDLE;
        let count = i64::from(sample.count);
        let weight_ns = self.interval_ns.map(|interval_ns| interval_ns * count);
        if idle && writer.names.threads[thread].process.is_none() {
            writer.names.threads[thread].process = Some(writer.process(IDLE));
        } else if !idle {
            if thread.index() >= self.usage.len() {
                self.usage.resize(thread.index() + 1, Usage::default());
            }
            let usage = &mut self.usage[thread.index()];
            match weight_ns {
                Some(weight_ns) => usage.cpu_ns = usage.cpu_ns.saturating_add(weight_ns),
                None => usage.unweighed += count,
            }
        }
        let context = match sample.flags & (FLAG_DPC | FLAG_INTERRUPT) {
            0 => None,
            FLAG_DPC => Some(writer.name("dpc")),
            _ => Some(writer.name("interrupt")),
        };
        let row = writer.push(&Sample {
            thread: Some(thread),
            cpu: Some(cpu),
            count: sample.count.into(),
            idle,
            context,
            ..Sample::new(time_ns, kind, weight_ns.map_or(Sample::WEIGH_AT_SEALING, |ns| ns as f64))
        });
        Owner::new(Target::Row(row), time_ns, Some(thread)).sampled_at(sample.address)
    }

    pub fn interval(&mut self, id: u16, mut fields: Cursor) -> Option<()> {
        let source = fields.u32()?;
        let new_ns = i64::from(fields.u32()?) * 100;
        let old_ns = fields.u32().filter(|&old| id == hook::INTERVAL_CHANGED && old > 0);
        if source == TIMER_SOURCE && new_ns > 0 {
            self.interval_ns = Some(new_ns);
            if self.kind.is_none() || self.first_interval_ns.is_none() {
                let old_ns = old_ns.filter(|_| self.kind.is_some());
                self.first_interval_ns = Some(old_ns.map_or(new_ns, |old| i64::from(old) * 100));
            }
        }
        Some(())
    }

    pub fn finish(self, writer: &mut TraceWriter) {
        if self.kind.is_none() {
            return;
        }
        diagnostics::count(writer, &diagnostics::ASSUMED_INTERVAL, self.first_interval_ns.is_none().into());
        let interval_ns = self.first_interval_ns.unwrap_or(DEFAULT_INTERVAL_NS);
        writer.manifest.sample_interval_ns = Some(interval_ns);
        let names = &mut writer.names;
        names.processes.iter_mut().for_each(|process| process.cpu_ns = process.cpu_ns.or(Some(0)));
        for (thread, usage) in names.threads.iter().zip(self.usage) {
            if let Some(cpu_ns) = thread.process.and_then(|process| names.processes[process].cpu_ns.as_mut())
            {
                let unweighed_ns = usage.unweighed.saturating_mul(interval_ns);
                *cpu_ns = cpu_ns.saturating_add(usage.cpu_ns).saturating_add(unweighed_ns);
            }
        }
    }
}

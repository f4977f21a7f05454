//! The processor's counters, as samples of their own kinds: taken when one overflows, or read at each switch.

use tracewell_base::FastMap;
use tracewell_fields::{Decoded, Value};
use tracewell_model::tables::{Sample, SampleKind};
use tracewell_model::{SampleKindId, TraceWriter};

use super::event::{Event, Outcome};
use super::sink::Sink;
use crate::dense::grown;
use crate::ids::IDLE;
use crate::stacks::{Owner, Target};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Counter {
    /// By the number of its profile source.
    Sampled(u64),
    /// By its place in a record's header.
    Read(usize),
}

#[derive(Default)]
pub struct Hardware {
    /// Their names may come last, so the kinds are renamed at the end.
    kinds: FastMap<Counter, SampleKindId>,
    names: FastMap<Counter, String>,
    intervals: FastMap<u64, u64>,
    /// For each CPU, the totals at its latest switch.
    totals: Vec<Vec<u64>>,
}

impl Hardware {
    fn kind(&mut self, writer: &mut TraceWriter, counter: Counter) -> SampleKindId {
        *self.kinds.entry(counter).or_insert_with(|| {
            let name = match counter {
                Counter::Sampled(source) => format!("ProfileSource({source})"),
                Counter::Read(place) => format!("Counter({place})"),
            };
            writer.sample_kind(&SampleKind::new(&name, "count"))
        })
    }

    pub fn describe_source(&mut self, fields: &Decoded) -> Option<()> {
        let source = fields.int("SampleSource")?;
        self.intervals.insert(source, fields.int("NewInterval")?);
        self.names.extend(fields.text("SourceName").map(|name| (Counter::Sampled(source), name)));
        Some(())
    }

    pub fn name_counters(&mut self, fields: &Decoded) -> Option<Outcome> {
        let (_, Value::List(names)) = fields.get("CounterNames")? else { return None };
        for (place, name) in names.iter().enumerate() {
            if let Value::Bytes(name) = name {
                self.names
                    .insert(Counter::Read(place), format!("{} at switches", tracewell_base::utf16(name)));
            }
        }
        Some(Outcome::Noted)
    }

    pub(super) fn sample(&mut self, sink: &mut Sink, event: &Event, fields: &Decoded) -> Option<Outcome> {
        let address = fields.int("InstructionPointer")?;
        let tid = fields.int("ThreadID")?;
        let source = fields.int("ProfileSource")?;
        let kind = self.kind(sink.writer, Counter::Sampled(source));
        let thread = sink.thread(Some(tid));
        let sample = Sample::new(
            event.time_ns,
            kind,
            self.intervals.get(&source).map_or(1.0, |&events| events as f64),
        );
        let row = sink.writer.push(&Sample {
            thread,
            cpu: Some(event.cpu),
            idle: tid == u64::from(IDLE),
            ..sample
        });
        sink.stacks
            .expect(sink.writer, Owner::new(Target::Row(row), event.time_ns, thread).sampled_at(address));
        Some(Outcome::Row)
    }

    /// Gives the thread that leaves a CPU what was counted since it came.
    pub fn switch(&mut self, writer: &mut TraceWriter, time_ns: i64, cpu: u16, tid: u32, totals: Vec<u64>) {
        let earlier = std::mem::take(grown(&mut self.totals, cpu.into()));
        for (place, (total, earlier)) in totals.iter().zip(earlier).enumerate() {
            let Some(count) = total.checked_sub(earlier) else { continue };
            let sample = Sample::new(time_ns, self.kind(writer, Counter::Read(place)), count as f64);
            let thread = Some(writer.thread(tid));
            writer.push(&Sample { thread, cpu: Some(cpu), idle: tid == IDLE, ..sample });
        }
        self.totals[usize::from(cpu)] = totals;
    }

    pub fn finish(mut self, writer: &mut TraceWriter) {
        for (counter, kind) in self.kinds {
            if let Some(name) = self.names.remove(&counter).filter(|name| !name.is_empty()) {
                writer.names.sample_kinds[kind].name = name;
            }
        }
    }
}

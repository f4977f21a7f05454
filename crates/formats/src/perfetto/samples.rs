//! Sampled stacks: those of `traced_perf`, of Chrome's own sampler, and of any other profiler.

use tracewell_model::tables::{Sample, SampleKind};
use tracewell_model::{SampleKindId, StackId, ThreadId, TraceWriter};

use super::interned::{AddedSymbols, inline_stack, table};
use super::output::Output;
use super::sequence::{Sequence, State};
use super::wire::Value;
use crate::diagnostics;

/// `PerfEvents.Counter`, by number.
const COUNTERS: [&str; 20] = [
    "cpu",
    "cpu",
    "page-faults",
    "cpu",
    "context-switches",
    "cpu-migrations",
    "minor-faults",
    "major-faults",
    "alignment-faults",
    "emulation-faults",
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branch-instructions",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "ref-cycles",
];
const OUT_OF_SCOPE: u64 = 4;

/// Stacks that were taken at one of the scheduler's tracepoints, with their threads and times.
#[derive(Default)]
pub struct Taken(Vec<(ThreadId, i64, StackId)>);

impl Taken {
    pub fn sort(&mut self) {
        self.0.sort_by_key(|&(thread, time_ns, _)| (thread, time_ns));
    }

    /// perf and ftrace each read the clock for themselves, so their times differ a little.
    #[inline]
    pub fn near(&self, thread: ThreadId, time_ns: i64) -> Option<StackId> {
        const NEAR_NS: u64 = 50_000;
        let next = self.0.partition_point(|&(own, own_ns, _)| (own, own_ns) < (thread, time_ns));
        let around = self.0[next.saturating_sub(1)..].iter().take(2);
        let near = around.filter(|&&(own, own_ns, _)| own == thread && own_ns.abs_diff(time_ns) <= NEAR_NS);
        near.min_by_key(|(_, own_ns, _)| own_ns.abs_diff(time_ns)).map(|&(.., stack)| stack)
    }
}

#[derive(Default)]
pub struct Samples {
    pub symbols: AddedSymbols,
    pub at_switches: Taken,
    pub at_wakes: Taken,
}

/// The kind and the weight of the samples of a `PerfEvents.Timebase`.
fn sampling(timebase: Option<Value<'_>>, writer: &mut TraceWriter) -> (SampleKindId, f64) {
    let Some(timebase) = timebase else {
        return (writer.sample_kind(&SampleKind::new(SampleKind::COUNTED, "count")), 1.0);
    };
    let [_, period, frequency, tracepoint, counter, raw] = timebase.first_fields();
    let counted = COUNTERS.get(counter.number as usize).filter(|_| raw.bytes.is_empty());
    let name = tracepoint.get(1).name().or(counted.map(|&name| name.into())).or(timebase.get(10).name());
    let name = name.unwrap_or_else(|| "raw".into());
    if name != "cpu" {
        return (writer.sample_kind(&SampleKind::new(&name, "count")), period.number.max(1) as f64);
    }
    const DEFAULT_HZ: u64 = 10;
    let hz = if frequency.number == 0 { DEFAULT_HZ } else { frequency.number };
    let interval_ns = if period.number == 0 { 1_000_000_000 / hz } else { period.number };
    writer.manifest.sample_interval_ns = i64::try_from(interval_ns).ok().filter(|&ns| ns > 0);
    (writer.sample_kind(&SampleKind::cpu()), interval_ns as f64)
}

impl Samples {
    /// A sample whose stack is missing still has its cost.
    fn stack(
        &self,
        id: Option<u64>,
        is_broken: bool,
        state: &mut State,
        output: &mut Output<'_>,
    ) -> Option<StackId> {
        let Some(id) = id else { return is_broken.then(|| output.writer.broken_root()) };
        let found = state.interned.stack(id, is_broken, &self.symbols, output.writer);
        found.unwrap_or_else(|| Some(output.writer.broken_root()))
    }

    pub fn add_perf(&mut self, content: Value<'_>, time_ns: i64, state: &mut State, output: &mut Output<'_>) {
        let (mut cpu, mut pid, mut tid, mut stack, mut is_broken) = (None, 0, None, None, false);
        for (number, value) in content.fields() {
            match number {
                1 => cpu = u16::try_from(value.number).ok(),
                2 => pid = value.id(),
                3 => tid = Some(value.id()),
                4 => stack = Some(value.number),
                17 => {
                    let lost = &mut output.writer.manifest.lost_events;
                    *lost = lost.saturating_add(value.number);
                    return output.writer.diagnose(&diagnostics::LOST_PACKETS, value.number, None);
                }
                18 if value.number == OUT_OF_SCOPE => return,
                16 | 18 => is_broken = true,
                _ => {}
            }
        }
        let Some(tid) = tid else { return };
        let (kind, weight) =
            state.sampling.unwrap_or_else(|| sampling(state.defaults().get(12).find(1), output.writer));
        state.sampling = Some((kind, weight));
        let stack = self.stack(stack, is_broken, state, output);
        let thread = (tid != 0).then(|| output.thread_in(pid, Some(tid), time_ns));
        output.include(time_ns);
        output.writer.push(&Sample {
            thread,
            cpu,
            stack,
            idle: tid == 0,
            ..Sample::new(time_ns, kind, weight)
        });
        let taken = match output.writer.names.sample_kinds[kind].name.rsplit([':', '/']).next() {
            Some("sched_switch") => &mut self.at_switches,
            Some("sched_waking") => &mut self.at_wakes,
            _ => return,
        };
        taken.0.extend(thread.zip(stack).map(|(thread, stack)| (thread, time_ns, stack)));
    }

    /// Takes a `StreamingProfilePacket`, which does not say how often it samples.
    pub fn add_streamed(&mut self, content: Value<'_>, sequence: &mut Sequence, output: &mut Output<'_>) {
        let Some((pid, tid)) = sequence.writer else { return output.bad_record() };
        let (kind, weight) = sampling(None, output.writer);
        for (stack, step) in content.all_numbers(1).zip(content.all_numbers(2)) {
            let time_ns = sequence.state.legacy_time_after(step as i64, &output.clocks);
            let thread = Some(output.thread_in(pid, Some(tid), time_ns));
            let stack = self.stack(Some(stack), false, &mut sequence.state, output);
            output.include(time_ns);
            output.writer.push(&Sample { thread, stack, ..Sample::new(time_ns, kind, weight) });
        }
    }

    /// Takes a `StackSample`, each of whose parts is either in it, or has its id in the next field.
    pub fn add_general(
        &mut self,
        content: Value<'_>,
        time_ns: i64,
        state: &mut State,
        output: &mut Output<'_>,
    ) {
        let part = |number: u32, table: u32| {
            content.find(number).or_else(|| state.interned.entry(table, content.find(number + 1)?.number))
        };
        let task = part(1, table::TASK_CONTEXTS).unwrap_or_default();
        let thread = match (task.find(2).map(Value::id), task.find(3).map(Value::id)) {
            (Some(pid), tid) => Some(output.thread_in(pid, tid, time_ns)),
            (None, tid) => tid.map(|tid| output.thread(tid, time_ns)),
        };
        let cpu =
            part(3, table::EXECUTION_CONTEXTS).and_then(|context| context.find(2)?.number.try_into().ok());
        let counter = part(9, table::SAMPLED_COUNTERS).unwrap_or_else(|| state.defaults().get(100).get(2));
        let [_, _, name, unit, _, multiplier] = counter.first_fields();
        let weight = content.find(11).map(|weight| weight.number as f64 * multiplier.number.max(1) as f64);
        let unit = match (weight, unit.number) {
            (Some(_), 1) => "ns",
            (Some(_), 4) => "bytes",
            _ => "count",
        };
        let kind = output
            .writer
            .sample_kind(&SampleKind::new(name.name().as_deref().unwrap_or(SampleKind::COUNTED), unit));
        let is_broken = content.find(7).or(content.find(8)).is_some();
        let stack = match content.find(5) {
            Some(spelled) => inline_stack(spelled, output.writer),
            None => self.stack(content.find(6).map(|id| id.number), is_broken, state, output),
        };
        output.include(time_ns);
        output.writer.push(&Sample {
            thread,
            cpu,
            stack,
            ..Sample::new(time_ns, kind, weight.unwrap_or(1.0))
        });
    }
}

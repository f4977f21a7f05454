//! perf.data, as a file or as a pipe.
//!
//! Its records come from each CPU in turn, and are not in time order. Rather than sort them all, we read the
//! file twice: first for the few records that describe processes and code, then for the samples.

mod attr;
mod header;
mod space;
mod stacks;
mod stream;
mod tasks;
mod tracepoints;
mod unwind;

use tracewell_base::{Cursor, Input, Progress};
use tracewell_model::tables::{Event, Sample, SampleKind};
use tracewell_model::{EventTypeId, SampleKindId, TraceWriter};

use super::{JitMaps, event_type};
use crate::{Result, diagnostics};
use attr::RawSample;
use header::Header;
use stacks::{Chain, Stacks};
use stream::{Record, each_run, kind};
use tasks::Tasks;

pub fn recognises(head: &[u8]) -> bool {
    head.starts_with(header::MAGIC) || head.starts_with(header::BIG_ENDIAN_MAGIC)
}

/// What the first reading finds.
#[derive(Default)]
struct Survey {
    /// The time, kind, `misc` and body of each record about a task or its code.
    changes: Vec<(u64, u32, u16, Box<[u8]>)>,
    /// The first and the last.
    times: Option<(u64, u64)>,
    latest_time: u64,
    /// perf can count one loss in two kinds of record.
    lost: [u64; 2],
}

impl Survey {
    #[inline]
    fn add(&mut self, record: Record<'_>, header: &mut Header, writer: &mut TraceWriter) -> Option<()> {
        let mut body = Cursor::new(record.body);
        let mut lose = |count: u64, tally: usize| self.lost[tally] = self.lost[tally].saturating_add(count);
        match record.kind {
            kind::SAMPLE => {
                // One that cannot be read is counted in the second reading.
                if let Some(attr) =
                    header.attrs.of_sample(record.body).map(|event| &mut header.attrs.all[event])
                {
                    attr.samples += 1;
                    self.saw(attr.time_of_sample(record.body).unwrap_or(0));
                }
            }
            kind::LOST => lose(body.skip(8)?.u64()?, 0),
            kind::LOST_SAMPLES => lose(body.u64()?, 1),
            kind::THROTTLE => writer.diagnose(&diagnostics::THROTTLED, 1, None),
            kind::UNTHROTTLE | kind::ID_INDEX => {}
            kind::AUXTRACE => writer.diagnose(&diagnostics::SKIPPED_RECORDS, 1, None),
            kind::ATTR.. => _ = header.record(record),
            _ if Tasks::is_interested_in(record) => {
                let time = header.attrs.time_in_trailer(record.body).unwrap_or(self.latest_time);
                self.saw(time);
                self.changes.push((time, record.kind, record.misc, record.body.into()));
            }
            _ => writer.diagnose(&diagnostics::SKIPPED_RECORDS, 1, None),
        }
        Some(())
    }

    #[inline]
    fn saw(&mut self, time: u64) {
        if time != 0 && time != u64::MAX {
            let (first, last) = self.times.unwrap_or((time, time));
            (self.times, self.latest_time) = (Some((first.min(time), last.max(time))), time);
        }
    }
}

/// For each event that has samples, their kind, and for a tracepoint its type too.
fn declare_events(
    header: &Header,
    writer: &mut TraceWriter,
) -> Vec<Option<(SampleKindId, Option<EventTypeId>)>> {
    let attrs = &header.attrs.all;
    let mut declared = vec![None; attrs.len()];
    let mut order: Vec<usize> = (0..attrs.len()).filter(|&event| attrs[event].samples > 0).collect();
    // Counters as they were asked for, then tracepoints from the commonest.
    order.sort_by_key(|&event| {
        attrs[event].is_tracepoint().then_some(std::cmp::Reverse(attrs[event].samples))
    });
    let mut first_clock = None;
    for event in order {
        let (attr, name) = (&attrs[event], header.event_name(event));
        let kind = if attr.is_clock() && *first_clock.get_or_insert_with(|| name.clone()) == name {
            writer.manifest.sample_interval_ns = i64::try_from(attr.usual_period()).ok();
            SampleKind::cpu()
        } else {
            SampleKind::new(&name, if attr.is_clock() { "ns" } else { "count" })
        };
        let event_type = attr.is_tracepoint().then(|| writer.event_type(&event_type(&name)));
        declared[event] = Some((writer.sample_kind(&kind), event_type));
    }
    declared
}

/// Reads all but the samples.
fn survey(data: &Input, header: &mut Header, writer: &mut TraceWriter, progress: &Progress) -> Result<Tasks> {
    let (mut survey, mut records) = (Survey::default(), 0);
    let damage = each_run(data, progress, |run| {
        for &record in run {
            records += u64::from(record.kind < kind::ATTR);
            if survey.add(record, header, writer).is_none() {
                writer.diagnose(&diagnostics::BAD_RECORDS, 1, None);
            }
        }
    })?;
    if damage.is_some() || header.is_unfinished {
        let detail = || format!("after {} bytes of records", damage.unwrap_or(data.len()));
        writer.diagnose_with(&diagnostics::CUT_SHORT, None, detail);
    }

    let (first, last) = survey.times.unwrap_or_default();
    let mut tasks = Tasks::new(first, std::mem::take(&mut header.build_ids));
    writer.manifest = tracewell_model::Manifest {
        source: "perf.data".into(),
        records,
        duration_ns: tasks.trace_time(last),
        lost_events: survey.lost[0].max(survey.lost[1]),
        origin_unix_ns: header.wall_offset_ns.and_then(|offset_ns| offset_ns.checked_add_unsigned(first)),
        ..std::mem::take(&mut header.manifest)
    };
    if writer.manifest.lost_events > 0 {
        writer.diagnose(&diagnostics::LOST_RECORDS, writer.manifest.lost_events, None);
    }
    survey.changes.sort_by_key(|&(time, ..)| time);
    for (time, kind, misc, body) in survey.changes {
        if tasks.apply(Record { kind, misc, body: &body }, time, writer).is_none() {
            writer.diagnose(&diagnostics::BAD_RECORDS, 1, None);
        }
    }
    Ok(tasks)
}

/// With the position of its event.
type Parsed<'a> = (usize, Option<Chain>, RawSample<'a>);

#[inline]
fn parse<'a>(header: &Header, body: &'a [u8]) -> Option<Parsed<'a>> {
    let event = header.attrs.of_sample(body)?;
    let sample = header.attrs.all[event].sample(body)?;
    Some((event, Chain::of(&sample), sample))
}

pub fn read(input: &Input, jit: &JitMaps, writer: &mut TraceWriter, progress: &Progress) -> Result<()> {
    let (mut header, data) = Header::read(input)?;
    progress.begin("Reading", 2 * data.len());
    let mut tasks = survey(&data, &mut header, writer, progress)?;
    let (events, mut stacks) = (declare_events(&header, writer), Stacks::new(jit));

    let mut add_sample = |parsed: &Parsed<'_>, stacks: &mut Stacks<'_>, writer: &mut TraceWriter| {
        let &(event, chain, ref sample) = parsed;
        let (attr, (kind, event_type)) = (&header.attrs.all[event], events[event]?);
        let tenure = sample.task.and_then(|task| tasks.tenure(task, sample.time, writer));
        let stack = stacks.of(sample, chain, attr, tenure.map(|tenure| tenure.space), &tasks, writer);
        let (time_ns, thread) = (tasks.trace_time(sample.time), tenure.map(|tenure| tenure.thread));
        let cpu = sample.cpu.and_then(|cpu| u16::try_from(cpu).ok());
        let weight = sample.period.unwrap_or_else(|| attr.usual_period()) as f64;
        let idle = sample.task == Some((0, 0)) && event_type.is_none();
        writer.push(&Sample { thread, cpu, stack, idle, ..Sample::new(time_ns, kind, weight) });
        if let Some(event) = event_type {
            let (fields, own_type) = header.tracepoints.decode(attr.config, sample.raw).unzip();
            let event = own_type.flatten().map_or(event, |own| writer.event_type(&own));
            let payload = (fields.is_none() && !sample.raw.is_empty()).then(|| sample.raw.to_vec());
            writer.push(&Event { time_ns, thread, cpu, event, fields, payload, stack });
        }
        Some(())
    };
    each_run(&data, progress, |run| {
        let samples = run.iter().filter(|record| record.kind == kind::SAMPLE);
        let samples: Vec<_> = samples.map(|record| parse(&header, record.body)).collect();
        samples
            .iter()
            .flatten()
            .filter_map(|&(_, chain, _)| chain)
            .for_each(|chain| stacks.anticipate(chain));
        for sample in &samples {
            if sample.as_ref().and_then(|sample| add_sample(sample, &mut stacks, writer)).is_none() {
                writer.diagnose(&diagnostics::BAD_RECORDS, 1, None);
            }
        }
    })?;
    Ok(())
}

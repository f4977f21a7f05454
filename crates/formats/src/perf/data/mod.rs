//! perf.data, as a file, a pipe, or the folder of `--threads`.
//!
//! Its records come from each CPU in turn, and are not in time order. Rather than sort them all, we read the
//! file twice: first for the few records that describe processes and code, then for the samples.
//!
//! The crate `linux-perf-data` is not used. It copies and sorts every record, trusts the sizes in a file's header, and
//! fails at damage or at a file that perf did not finish, where we return what came before.

mod attr;
mod deferred;
mod header;
mod parts;
mod samples;
mod space;
mod stacks;
mod stream;
mod tasks;
mod tracepoints;
mod unwind;

use tracewell_base::{Cursor, Input, Progress};
use tracewell_model::TraceWriter;

use super::jit::JitMaps;
use super::names::FIRST_FALSE_TIME;
use crate::diagnostics;
use crate::error::{Error, Result};
use deferred::UserChains;
use header::Header;
pub use parts::{PERF_HEADER_FILE, is_perf_part};
use samples::Samples;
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
    lost_records: u64,
    lost_samples: u64,
    user_chains: UserChains,
}

impl Survey {
    #[inline]
    fn add(&mut self, record: Record<'_>, header: &mut Header, writer: &mut TraceWriter) -> Option<()> {
        let mut body = Cursor::new(record.body);
        match record.kind {
            kind::SAMPLE => {
                // One that cannot be read is counted in the second reading.
                if let Some(event) = header.attrs.of_sample(record.body) {
                    self.saw(header.attrs.all[event].time_of_sample(record.body).unwrap_or(0));
                    header.attrs.count_sample(event, record.body);
                }
            }
            kind::LOST => self.lost_records = self.lost_records.saturating_add(body.skip(8)?.u64()?),
            kind::LOST_SAMPLES => self.lost_samples = self.lost_samples.saturating_add(body.u64()?),
            kind::CALLCHAIN_DEFERRED => self.user_chains.add(body)?,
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
        if (1..FIRST_FALSE_TIME).contains(&time) {
            let (first, last) = self.times.unwrap_or((time, time));
            self.times = Some((first.min(time), last.max(time)));
            self.latest_time = time;
        }
    }
}

/// Reads all but the samples.
fn survey(
    streams: &[Input],
    header: &mut Header,
    writer: &mut TraceWriter,
    progress: &Progress,
) -> Result<(Tasks, UserChains)> {
    let mut survey = Survey::default();
    let mut records = 0;
    for (position, data) in streams.iter().enumerate() {
        let damage = each_run(data, progress, |run| {
            for &record in run {
                records += u64::from(record.kind < kind::ATTR);
                if survey.add(record, header, writer).is_none() {
                    writer.diagnose(&diagnostics::BAD_RECORDS, 1, None);
                }
            }
        })?;
        if damage.is_some() || (header.is_unfinished && position == 0) {
            let part = if position == 0 { String::new() } else { format!(" in {}", data.name()) };
            let detail = || format!("after {} bytes of records{part}", damage.unwrap_or(data.len()));
            writer.diagnose_with(&diagnostics::CUT_SHORT, None, detail);
        }
    }

    let (first, last) = survey.times.unwrap_or_default();
    let mut tasks = Tasks::new(first, last, std::mem::take(&mut header.build_ids));
    writer.manifest = tracewell_model::Manifest {
        source: "perf.data".into(),
        records,
        duration_ns: tasks.trace_time(last),
        lost_events: survey.lost_records.max(survey.lost_samples),
        origin_unix_ns: header.wall_offset_ns.and_then(|offset_ns| offset_ns.checked_add_unsigned(first)),
        origin_on_own_clock_ns: first.try_into().ok().filter(|&first| first > 0),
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
    Ok((tasks, survey.user_chains))
}

pub fn read(input: &Input, beside: &[Input], writer: &mut TraceWriter, progress: &Progress) -> Result<()> {
    let (mut header, data) = Header::read(input)?;
    let mut streams = vec![data];
    // A recording that perf did not finish lacks the section that says so.
    if header.has_parts || header.is_unfinished {
        streams.extend(parts::in_order(beside)?);
    }
    if header.has_parts && streams.len() == 1 {
        return Err(Error::Invalid(
            "this perf.data is only the header of a `--threads` recording; give the whole folder".into(),
        ));
    }
    progress.begin("Reading", 2 * streams.iter().map(Input::len).sum::<u64>());
    let (tasks, user_chains) = survey(&streams, &mut header, writer, progress)?;
    let jit = JitMaps::read(beside)?;
    let mut samples = Samples::new(&header, tasks, user_chains, &jit, writer);
    for data in &streams {
        each_run(data, progress, |run| samples.add_run(run, writer))?;
    }
    if samples.are_all_idle() {
        writer.diagnose(&diagnostics::ONLY_IDLE, 1, None);
    }
    Ok(())
}

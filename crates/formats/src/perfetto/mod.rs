//! Perfetto's protobuf traces. Field numbers are those of its `protos/perfetto/trace`.
//!
//! Packets are in no order of time, and may use what a later one describes. So a survey finds the clocks, the tracks, the
//! tasks and where the kernel's events lie. A second pass reads the other packets, and then the kernel's events are merged.

mod annotations;
mod atrace;
mod clocks;
mod ftrace;
mod interned;
mod kernel;
mod output;
mod packets;
mod samples;
mod scripts;
mod sequence;
mod slices;
mod system;
mod tasks;
mod track_events;
mod tracks;
mod wire;

use tracewell_base::{FastMap, Input, Progress};
use tracewell_model::tables::Mark;
use tracewell_model::{TraceWriter, flags};

use crate::diagnostics;
use crate::error::Result;
use clocks::{Clocks, Snapshots};
use ftrace::Bundles;
use kernel::Kernel;
use output::Output;
pub use packets::recognises;
use packets::{Block, Packet, field};
use samples::Samples;
use scripts::ScriptProfiles;
use sequence::{Sequence, State};
use system::GpuCounters;
use tasks::Tasks;
use track_events::EventReader;
use tracks::Tracks;
use wire::Value;

#[derive(Default)]
struct Survey {
    snapshots: Snapshots,
    bundles: Bundles,
    /// Each `ProcessTree`, with its time on the boot clock.
    trees: Vec<(Option<u64>, Box<[u8]>)>,
    reader: Reader,
}

impl Survey {
    #[inline]
    fn add(&mut self, packet: &Packet<'_>, block: &Block<'_>, writer: &mut TraceWriter) {
        let content = packet.content;
        match packet.kind {
            _ if packet.is_damaged || packet.machine != 0 => {}
            field::FTRACE_EVENTS => self.bundles.add(content, block),
            field::CLOCK_SNAPSHOT => self.snapshots.add(content),
            field::PROCESS_TREE => self.trees.push((packet.timestamp, content.bytes.into())),
            field::TRACK_DESCRIPTOR => self.reader.tracks.add(content),
            field::MODULE_SYMBOLS => self.reader.samples.symbols.add(content),
            field::SYSTEM_INFO => system::describe_machine(content, &mut writer.manifest.machine),
            field::SERVICE_EVENT if content.get(1).number != 0 || content.get(2).number != 0 => {
                self.reader.started_ns = self.reader.started_ns.or(packet.timestamp.map(clocks::bounded));
            }
            _ => {}
        }
    }
}

#[derive(Default)]
struct Reader {
    sequences: FastMap<u32, Sequence>,
    tracks: Tracks,
    samples: Samples,
    scripts: ScriptProfiles,
    gpu_counters: GpuCounters,
    started_ns: Option<i64>,
}

/// What a packet holds that a user would miss.
fn unread_kind(packet: &Packet<'_>) -> Option<&'static str> {
    match packet.kind {
        _ if packet.machine != 0 => Some("another machine's packets"),
        field::HEAP_PROFILE => Some("heap profiles"),
        field::HEAP_GRAPH => Some("heap graphs"),
        field::FRAME_TIMELINE => Some("the frame timeline"),
        field::GPU_RENDER_STAGE => Some("the GPU's stages"),
        field::ETW_EVENTS => Some("ETW's events"),
        field::CHROME_EVENTS if packet.content.find(1).is_some() => {
            Some("Chrome's events from before tracks")
        }
        _ => None,
    }
}

impl Reader {
    #[inline]
    fn add(&mut self, packet: &Packet<'_>, output: &mut Output<'_>) {
        output.writer.manifest.records += u64::from(packet.kind != field::FTRACE_EVENTS);
        if packet.is_damaged {
            return output.bad_record();
        } else if let Some(kind) = unread_kind(packet) {
            output.writer.diagnose_with(&diagnostics::UNREAD_KINDS, None, || format!("the first is {kind}"));
            if packet.machine != 0 {
                return;
            }
        }
        let sequence = self.sequences.entry(packet.sequence).or_default();
        // A sequence's first packet always says that it follows a loss.
        if std::mem::replace(&mut sequence.has_packets, true) && packet.follows_loss {
            sequence.state.is_valid = false;
            output.writer.diagnose(&diagnostics::LOST_PACKETS, 1, None);
        }
        if packet.clears_state {
            sequence.state = State::default();
            sequence.state.is_valid = true;
        } else if packet.needs_state && !sequence.state.is_valid && packet.kind != field::FTRACE_EVENTS {
            return output.writer.diagnose(&diagnostics::LOST_PACKETS, 1, None);
        }
        packet.defaults.into_iter().for_each(|defaults| sequence.state.set_defaults(defaults));
        packet.interned.into_iter().for_each(|data| sequence.state.interned.add(data));
        let content = packet.content;
        if packet.kind == field::CLOCK_SNAPSHOT {
            return sequence.clocks.add(content, &output.clocks);
        }
        let clock = packet.clock.or(sequence.state.default_clock);
        let time_ns = packet.timestamp.and_then(|time| sequence.clocks.time_ns(clock, time, &output.clocks));
        // A descriptor need not have a time, and then is of the latest task with its id.
        let described_ns = time_ns.filter(|&time_ns| time_ns > 0).unwrap_or(i64::MAX);
        match (packet.kind, time_ns) {
            (field::TRACK_EVENT, _) => {
                let (tracks, scripts) = (&mut self.tracks, &mut self.scripts);
                EventReader { sequence, tracks, scripts, symbols: &self.samples.symbols, output }
                    .add(content, time_ns)
            }
            (field::TRACK_DESCRIPTOR, _) => {
                content.all(3).for_each(|process| tracks::name_process(process, described_ns, output));
                for thread in content.all(4) {
                    tracks::name_thread(thread, described_ns, output);
                    thread.all(6).for_each(|_| sequence.set_writer(thread));
                }
            }
            (field::PROCESS_DESCRIPTOR, _) => tracks::name_process(content, described_ns, output),
            (field::THREAD_DESCRIPTOR, _) => {
                tracks::name_thread(content, described_ns, output);
                sequence.set_writer(content);
            }
            (field::STREAMING_PROFILE, _) => self.samples.add_streamed(content, sequence, output),
            (field::PERF_SAMPLE, Some(time_ns)) => {
                self.samples.add_perf(content, time_ns, &mut sequence.state, output)
            }
            (field::STACK_SAMPLE, Some(time_ns)) => {
                self.samples.add_general(content, time_ns, &mut sequence.state, output)
            }
            (field::PERF_SAMPLE | field::STACK_SAMPLE, None) => output.bad_record(),
            (field::PROCESS_STATS, Some(time_ns)) => system::add_process_stats(content, time_ns, output),
            (field::SYS_STATS, Some(time_ns)) => system::add_system_stats(content, time_ns, output),
            (field::BATTERY, Some(time_ns)) => system::add_battery(content, time_ns, output),
            (field::GPU_COUNTERS, _) => {
                self.gpu_counters.add(content, time_ns.unwrap_or(0), &sequence.state.interned, output)
            }
            (field::ANDROID_LOG, _) => system::add_log(content, self.started_ns.unwrap_or(0), output),
            (field::TRIGGER, Some(time_ns)) => {
                output.include(time_ns);
                output
                    .writer
                    .push(&Mark { time_ns, text: format!("{}{}", Mark::OF_TRIGGER, content.get(1).text()) });
            }
            _ => {}
        }
    }
}

fn describe_sources(bundles: &Bundles, writer: &mut TraceWriter) {
    let manifest = &mut writer.manifest;
    manifest.source = "perfetto".into();
    manifest.machine.cpus = manifest.machine.cpus.or(bundles.cpus());
    manifest.capabilities.switches_every_thread = bundles.has_switches;
    if bundles.has_switches {
        let wakes = bundles.has_wakes.then_some(flags::DISPATCHER);
        manifest.enabled = Some([flags::CSWITCH].into_iter().chain(wakes).map(Into::into).collect());
    }
}

pub fn read(input: &Input, writer: &mut TraceWriter, progress: &Progress) -> Result<()> {
    let mut survey = Survey::default();
    let damage =
        packets::each(input, &Progress::default(), |packet, block| survey.add(packet, block, writer))?;
    if let Some(offset) = damage {
        writer.diagnose_with(&diagnostics::CUT_SHORT, None, || format!("at offset {offset}"));
    }
    let Survey { snapshots, mut bundles, trees, mut reader } = survey;
    describe_sources(&bundles, writer);
    reader.tracks.inherit();
    let clocks = Clocks::new(snapshots);
    let (births, whole_from_ns) = bundles.align(&clocks);
    let mut tasks = Tasks::new(births, writer);
    for (time, bytes) in trees {
        let time_ns = time.map_or(i64::MAX, |time| clocks.convert(clocks::BOOTTIME, clocks::bounded(time)));
        tasks.add_tree(Value { number: 0, bytes: &bytes }, time_ns, writer);
    }
    tasks.inherit(writer);

    let mut output =
        Output { writer, clocks, tasks, slices: Default::default(), first_ns: i64::MAX, last_ns: i64::MIN };
    packets::each(input, progress, |packet, _| reader.add(packet, &mut output))?;
    reader.scripts.write(output.writer)?;
    reader.samples.at_switches.sort();
    reader.samples.at_wakes.sort();
    output.slices.sort(bundles.has_switches, bundles.has_slices);
    let mut kernel = Kernel::new(&mut output, &reader.samples, whole_from_ns);
    bundles.in_time_order(input, |event| kernel.add(event))?;
    kernel.finish();

    let Output { writer, clocks, tasks, slices, first_ns, last_ns } = output;
    let (first_ns, last_ns) = if first_ns <= last_ns { (first_ns, last_ns) } else { (0, 0) };
    slices.finish(last_ns, writer);
    tasks.finish(first_ns, writer);
    writer.manifest.duration_ns = last_ns - first_ns;
    writer.manifest.origin_unix_ns = clocks.unix_ns(first_ns);
    writer.count_times_from(first_ns);
    Ok(())
}

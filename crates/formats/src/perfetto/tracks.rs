//! What `TrackDescriptor`s say: whose each track is, and what a counter's numbers mean.

use tracewell_base::FastMap;
use tracewell_model::ThreadId;
use tracewell_model::tables::Thread;

use super::output::Output;
use super::tasks::set_command;
use super::wire::Value;

const MAX_ANCESTORS: usize = 64;

#[derive(Clone, Copy, Default)]
pub struct Counting {
    /// A thread's CPU time or instructions, which come with each of its events.
    pub is_built_in: bool,
    pub is_incremental: bool,
    pub multiplier: f64,
    /// What its name ends in, since that tells its unit.
    pub ending: &'static str,
}

#[derive(Default)]
pub struct Track {
    parent: u64,
    pub name: Option<String>,
    /// Its own, or once all are known its nearest ancestor's.
    pub pid: Option<u32>,
    pub tid: Option<u32>,
    /// Whether it is its thread's own track.
    pub is_thread: bool,
    pub counting: Option<Counting>,
    stand_in: Option<ThreadId>,
}

#[derive(Default)]
pub struct Tracks(FastMap<u64, Track>);

impl Tracks {
    pub fn add(&mut self, descriptor: Value<'_>) {
        let track = self.0.entry(descriptor.get(1).number).or_default();
        for (number, value) in descriptor.fields() {
            match number {
                2 | 10 | 13 => track.name = value.name(),
                3 => track.pid = Some(value.get(1).id()),
                4 => {
                    (track.pid, track.tid, track.is_thread) =
                        (Some(value.get(1).id()), Some(value.get(2).id()), true)
                }
                5 => track.parent = value.number,
                8 => {
                    let [_, built_in, _, unit, multiplier, is_incremental] = value.first_fields();
                    track.counting = Some(Counting {
                        is_built_in: built_in.number != 0,
                        is_incremental: is_incremental.number != 0,
                        multiplier: if multiplier.number == 0 { 1.0 } else { multiplier.signed() as f64 },
                        ending: match unit.number {
                            1 => "_ns",
                            3 => "_bytes",
                            _ => "",
                        },
                    });
                }
                _ => {}
            }
        }
    }

    pub fn inherit(&mut self) {
        let owner = |track: &Track| {
            let ancestors = std::iter::successors(Some(track), |track| self.0.get(&track.parent));
            ancestors
                .take(MAX_ANCESTORS)
                .find(|track| track.pid.is_some())
                .map(|track| (track.pid, track.tid))
        };
        let owners: Vec<_> = self.0.values().map(owner).collect();
        for (track, owner) in self.0.values_mut().zip(owners) {
            (track.pid, track.tid) = owner.unwrap_or_default();
        }
    }

    #[inline]
    pub fn get(&self, uuid: u64) -> Option<&Track> {
        self.0.get(&uuid)
    }

    /// A thread for a track that has none, with the track's name.
    pub fn stand_in(&mut self, uuid: u64, time_ns: i64, output: &mut Output<'_>) -> ThreadId {
        let track = self.0.entry(uuid).or_default();
        *track.stand_in.get_or_insert_with(|| {
            let process = track.pid.map(|pid| output.process(pid, time_ns));
            output.writer.names.threads.push(Thread {
                process,
                name: track.name.clone(),
                ..Thread::default()
            })
        })
    }
}

/// Takes a `ProcessDescriptor`.
pub fn name_process(descriptor: Value<'_>, time_ns: i64, output: &mut Output<'_>) {
    let process = output.process(descriptor.get(1).id(), time_ns);
    let row = &mut output.writer.names.processes[process];
    set_command(row, descriptor.all(2));
    row.name = descriptor.get(6).name().or(row.name.take());
}

/// Takes a `ThreadDescriptor`.
pub fn name_thread(descriptor: Value<'_>, time_ns: i64, output: &mut Output<'_>) {
    let [_, pid, tid, _, _, name] = descriptor.first_fields();
    let thread = output.thread_in(pid.id(), Some(tid.id()), time_ns);
    let row = &mut output.writer.names.threads[thread];
    row.name = name.name().or(row.name.take());
}

//! One process's garbage collections.
//!
//! Pauses are counted as the runtime counts them for `GC.GetTotalPauseDuration`: from the start of a suspension to the
//! start of its restart. The rest of a restart is mostly the woken threads running before the one that woke them.
//! A background collection has two pauses, of which the runtime times the first to the restart's end. Others can run
//! inside it; one may even start within its first pause, and then takes the rest of that.
//! A background collection may also end within a pause of its own, and is then complete only at the restart.

use tracewell_fields::Decoded;
use tracewell_model::tables::Gc;
use tracewell_model::{ProcessId, ThreadId, TraceWriter};

use super::history::History;
use crate::ids::runtime as id;

const BACKGROUND: u64 = 1;
const KINDS: [&str; 3] = ["blocking", "background", "foreground"];
/// The reasons for a suspension that are a collection's. Sampling has another.
const TO_COLLECT: u64 = 1;
const TO_FINISH_MARKING: u64 = 6;
const GENERATIONS: usize = 5;

pub struct Collection {
    pub row: Gc,
    reason: Option<String>,
    kind: u64,
    has_stopped: bool,
    history: History,
}

impl Collection {
    pub fn is_background(&self) -> bool {
        self.kind == BACKGROUND
    }

    fn has_sizes(&self) -> bool {
        self.row.heap_after_bytes.is_some()
    }

    pub(super) fn write(self, writer: &mut TraceWriter, process: ProcessId) {
        let reason = self.reason.map(|text| writer.name(&text));
        let kind = KINDS.get(self.kind as usize).map(|kind| writer.name(kind));
        let mut row = Gc { process: Some(process), reason, kind, ..self.row };
        self.history.write(writer, &mut row);
        writer.push(&row);
    }
}

#[derive(Default)]
pub struct Collector {
    blocking: Option<Collection>,
    background: Option<Collection>,
    /// A background collection that has ended, and tells of its heaps only after that.
    ended: Option<Collection>,
    /// The start of the part of the present pause that no collection has been charged for.
    paused_ns: Option<i64>,
    /// When the latest suspension for a collection began.
    suspended_ns: Option<i64>,
    /// How long it took, until a collection has been charged for it.
    suspending_ns: Option<i64>,
    /// Whether that pause is a background collection's second.
    is_finishing_marking: bool,
    /// The threads that are suspending the process for some other reason.
    other_suspenders: Vec<ThreadId>,
    allocated_bytes: Option<i64>,
}

impl Collector {
    pub(super) fn allocated(&mut self, bytes: u64) {
        self.allocated_bytes = Some(self.allocated_bytes.unwrap_or(0).saturating_add_unsigned(bytes));
    }

    /// Takes an event of the runtime's provider, and returns the collection that it completes.
    pub fn add(&mut self, id: u16, thread: ThreadId, time_ns: i64, fields: &Decoded) -> Option<Collection> {
        match id {
            id::SUSPEND_START => {
                self.suspend(thread, time_ns, fields.int("Reason")?);
                return self.ended.take_if(|_| self.paused_ns.is_some());
            }
            id::GC_START => return self.start(time_ns, fields),
            id::GC_STOP => self.stop(time_ns, fields.int("Count")? as i64),
            id::SUSPEND_STOP => self.end_suspension(thread, time_ns),
            id::PER_HEAP_HISTORY => {
                self.reporting()?.history.add_heap(fields);
                return self.ended.take_if(|collection| collection.history.is_whole());
            }
            id::GLOBAL_HEAP_HISTORY => self.reporting()?.history.add_global(fields),
            id::HEAP_STATS => return self.add_sizes_after(fields),
            id::RESTART_START => self.begin_restart(thread, time_ns),
            id::RESTART_STOP => return self.restart(thread, time_ns),
            _ => {}
        }
        None
    }

    fn open(&mut self) -> impl Iterator<Item = &mut Collection> {
        self.blocking.iter_mut().chain(&mut self.background)
    }

    /// The one that a heap's history is of.
    fn reporting(&mut self) -> Option<&mut Collection> {
        self.blocking.as_mut().or(self.background.as_mut()).or(self.ended.as_mut())
    }

    fn suspend(&mut self, thread: ThreadId, time_ns: i64, reason: u64) {
        self.other_suspenders.retain(|&other| other != thread);
        if matches!(reason, TO_COLLECT | TO_FINISH_MARKING) {
            self.paused_ns = Some(time_ns);
            self.suspended_ns = Some(time_ns);
            self.suspending_ns = None;
            self.is_finishing_marking = reason == TO_FINISH_MARKING;
        } else {
            self.other_suspenders.push(thread);
        }
    }

    fn stop(&mut self, time_ns: i64, number: i64) {
        if let Some(stopped) = self.open().find(|collection| collection.row.number == Some(number)) {
            stopped.has_stopped = true;
            stopped.row.duration_ns = (time_ns - stopped.row.time_ns).max(0);
        }
    }

    fn end_suspension(&mut self, thread: ThreadId, time_ns: i64) {
        if !self.other_suspenders.contains(&thread) {
            self.suspending_ns = self.suspended_ns.map(|since_ns| (time_ns - since_ns).max(0));
        }
    }

    fn add_sizes_after(&mut self, fields: &Decoded) -> Option<Collection> {
        note_sizes(
            &mut self.open().find(|collection| collection.has_stopped && !collection.has_sizes())?.row,
            fields,
        );
        let is_pausing = |collection: &Collection| {
            self.blocking.is_none()
                && self
                    .paused_ns
                    .is_some_and(|since_ns| self.is_finishing_marking || since_ns == collection.row.time_ns)
        };
        let is_complete = self.background.as_ref().is_some_and(|own| own.has_sizes() && !is_pausing(own));
        let complete = self.background.take_if(|_| is_complete)?;
        if complete.history.is_whole() { Some(complete) } else { self.ended.replace(complete) }
    }

    fn begin_restart(&mut self, thread: ThreadId, time_ns: i64) {
        let is_first_of_background = self.blocking.is_none() && !self.is_finishing_marking;
        if !is_first_of_background && !self.other_suspenders.contains(&thread) {
            self.charge(time_ns);
        }
    }

    fn restart(&mut self, thread: ThreadId, time_ns: i64) -> Option<Collection> {
        if let Some(place) = self.other_suspenders.iter().position(|&other| other == thread) {
            self.other_suspenders.swap_remove(place);
            return None;
        }
        self.charge(time_ns);
        let suspending_ns = self.suspending_ns.take();
        if let Some((since_ns, Collection { row, .. })) = self.suspended_ns.take().zip(self.open().next()) {
            add_to(&mut row.pause_with_restart_ns, Some((time_ns - since_ns.max(row.time_ns)).max(0)));
            add_to(&mut row.suspend_ns, suspending_ns);
        }
        self.blocking.take().or_else(|| self.background.take_if(|collection| collection.has_sizes()))
    }

    /// Gives the pause so far to the innermost collection.
    fn charge(&mut self, time_ns: i64) -> Option<()> {
        let since_ns = self.paused_ns.take()?;
        let row = &mut self.open().next()?.row;
        row.pause_ns = row.pause_ns.saturating_add((time_ns - since_ns).max(0));
        row.duration_ns = row.duration_ns.max(time_ns - row.time_ns);
        Some(())
    }

    /// Returns an earlier collection whose end was lost.
    fn start(&mut self, time_ns: i64, fields: &Decoded) -> Option<Collection> {
        // .NET Framework 4.5.2 writes each start twice, in two versions.
        let number = fields.int("Count").map(|number| number as i64);
        if self.open().any(|open| open.row.number == number) {
            return None;
        }
        let start_ns = |open: &Option<Collection>| open.as_ref().map(|collection| collection.row.time_ns);
        if self.paused_ns.is_some() && self.paused_ns == start_ns(&self.background) {
            self.charge(time_ns);
            if let Some(Collection { row, .. }) = &mut self.background {
                row.pause_with_restart_ns = row.suspend_ns;
            }
        }
        let row = Gc {
            time_ns: *self.paused_ns.get_or_insert(time_ns),
            number,
            suspend_ns: self.suspending_ns.take(),
            generation: fields.int("Depth").map(|depth| depth as i32),
            allocated_bytes: self.allocated_bytes.as_mut().map(std::mem::take),
            ..Gc::default()
        };
        let collection = Collection {
            row,
            reason: fields.text("Reason"),
            kind: fields.int("Type").unwrap_or(0),
            has_stopped: false,
            history: History::default(),
        };
        if collection.is_background() { &mut self.background } else { &mut self.blocking }.replace(collection)
    }

    pub(super) fn unfinished(mut self, end_ns: i64) -> impl Iterator<Item = Collection> {
        self.charge(end_ns);
        self.blocking.into_iter().chain(self.background).chain(self.ended)
    }
}

fn add_to(sum: &mut Option<i64>, part: Option<i64>) {
    *sum = sum.iter().copied().chain(part).reduce(i64::saturating_add);
}

fn note_sizes(row: &mut Gc, fields: &Decoded) {
    let of_generations = |name: &str| -> [Option<i64>; GENERATIONS] {
        std::array::from_fn(|generation| Some(fields.int(&format!("{name}{generation}"))? as i64))
    };
    let sum = |parts: [Option<i64>; GENERATIONS]| parts.into_iter().flatten().reduce(i64::saturating_add);
    let sizes = of_generations("GenerationSize");
    [row.gen0_bytes, row.gen1_bytes, row.gen2_bytes, row.large_bytes, row.pinned_bytes] = sizes;
    row.heap_after_bytes = sum(sizes);
    row.promoted_bytes = sum(of_generations("TotalPromotedSize"));
    row.pinned_objects = fields.int("PinnedObjectCount").map(|count| count as i64);
    row.finalizable_bytes = fields.int("FinalizationPromotedSize").map(|bytes| bytes as i64);
}

//! One process's garbage collections.
//!
//! A pause runs from the start of a suspension to the end of its restart. A background collection has several,
//! and others can run inside it; one may even start within its first pause, and then takes the rest of that.
//! As in PerfView, the background one is then charged only for the suspending.

use tracewell_fields::Decoded;
use tracewell_model::tables::Gc;
use tracewell_model::{ProcessId, ThreadId, TraceWriter};

const BACKGROUND: u64 = 1;
const KINDS: [&str; 3] = ["blocking", "background", "foreground"];
/// The reasons for a suspension that are a collection's. Sampling has another.
const FOR_GC: [u64; 2] = [1, 6];

pub struct Collection {
    pub row: Gc,
    reason: Option<String>,
    kind: u64,
    has_stopped: bool,
}

impl Collection {
    pub fn is_background(&self) -> bool {
        self.kind == BACKGROUND
    }

    pub(super) fn write(self, writer: &mut TraceWriter, process: ProcessId) {
        let (reason, kind) = (
            self.reason.map(|text| writer.name(&text)),
            KINDS.get(self.kind as usize).map(|kind| writer.name(kind)),
        );
        writer.push(&Gc { process: Some(process), reason, kind, ..self.row });
    }
}

#[derive(Default)]
pub struct Collector {
    blocking: Option<Collection>,
    background: Option<Collection>,
    /// The start of the part of the present pause that no collection has been charged for.
    paused_ns: Option<i64>,
    suspended_ns: i64,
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
            9 => {
                self.other_suspenders.retain(|&other| other != thread);
                match FOR_GC.contains(&fields.int("Reason")?) {
                    true => self.paused_ns = Some(time_ns),
                    false => self.other_suspenders.push(thread),
                }
                None
            }
            8 if !self.other_suspenders.contains(&thread) => {
                self.suspended_ns = time_ns;
                None
            }
            1 => self.start(time_ns, fields),
            2 => {
                let number = Some(fields.int("Count")? as i64);
                let mut open = self.blocking.iter_mut().chain(&mut self.background);
                let stopped = open.find(|collection| collection.row.number == number)?;
                (stopped.has_stopped, stopped.row.duration_ns) =
                    (true, (time_ns - stopped.row.time_ns).max(0));
                None
            }
            204 => {
                let row = &mut self.blocking.as_mut().or(self.background.as_mut())?.row;
                let sizes = fields.members("Values").filter_map(|member| member("SizeBefore"));
                row.heap_before_bytes = sizes.fold(row.heap_before_bytes, |sum, size| {
                    Some(sum.unwrap_or(0).saturating_add_unsigned(size))
                });
                None
            }
            4 => {
                let is_waiting = |collection: &&mut Collection| {
                    collection.has_stopped && collection.row.heap_after_bytes.is_none()
                };
                note_sizes(
                    &mut self.blocking.iter_mut().chain(&mut self.background).find(is_waiting)?.row,
                    fields,
                );
                self.background.take_if(|collection| collection.row.heap_after_bytes.is_some())
            }
            3 => {
                if let Some(place) = self.other_suspenders.iter().position(|&other| other == thread) {
                    self.other_suspenders.swap_remove(place);
                    return None;
                }
                self.charge(time_ns);
                self.blocking.take()
            }
            _ => None,
        }
    }

    /// Gives the pause so far to the innermost collection.
    fn charge(&mut self, time_ns: i64) -> Option<()> {
        let since_ns = self.paused_ns.take()?;
        let row = &mut self.blocking.as_mut().or(self.background.as_mut())?.row;
        row.pause_ns = row.pause_ns.saturating_add((time_ns - since_ns).max(0));
        row.duration_ns = row.duration_ns.max(time_ns - row.time_ns);
        Some(())
    }

    /// Returns an earlier collection whose end was lost.
    fn start(&mut self, time_ns: i64, fields: &Decoded) -> Option<Collection> {
        // .NET Framework 4.5.2 writes each start twice, in two versions.
        let number = fields.int("Count").map(|number| number as i64);
        self.blocking.iter().chain(&self.background).all(|open| open.row.number != number).then_some(())?;
        let start_ns = |open: &Option<Collection>| open.as_ref().map(|collection| collection.row.time_ns);
        if self.paused_ns.is_some() && self.paused_ns == start_ns(&self.background) {
            self.charge(self.suspended_ns);
        }
        let row = Gc {
            time_ns: *self.paused_ns.get_or_insert(time_ns),
            number,
            generation: fields.int("Depth").map(|depth| depth as i32),
            allocated_bytes: self.allocated_bytes.as_mut().map(std::mem::take),
            ..Gc::default()
        };
        let collection = Collection {
            row,
            reason: fields.text("Reason"),
            kind: fields.int("Type").unwrap_or(0),
            has_stopped: false,
        };
        if collection.is_background() { &mut self.background } else { &mut self.blocking }.replace(collection)
    }

    pub(super) fn unfinished(mut self, end_ns: i64) -> impl Iterator<Item = Collection> {
        self.charge(end_ns);
        self.blocking.into_iter().chain(self.background)
    }
}

fn note_sizes(row: &mut Gc, fields: &Decoded) {
    let of_generations = |name: &str| {
        [0, 1, 2, 3, 4].map(|generation| Some(fields.int(&format!("{name}{generation}"))? as i64))
    };
    let sum = |parts: [Option<i64>; 5]| parts.into_iter().flatten().reduce(i64::saturating_add);
    let sizes = of_generations("GenerationSize");
    [row.gen0_bytes, row.gen1_bytes, row.gen2_bytes, row.large_bytes, row.pinned_bytes] = sizes;
    (row.heap_after_bytes, row.promoted_bytes) = (sum(sizes), sum(of_generations("TotalPromotedSize")));
}

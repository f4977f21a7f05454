//! Finds the processes that two recordings of one machine both saw, and joins what each says of them.

use tracewell_model::tables::Process;
use tracewell_model::{ProcessId, TimeRange};

/// The machine, the pid and the name.
pub type ProcessKey = (String, u32, Option<String>);

/// What is known of a process from the traces so far, which come in the order of their starts.
#[derive(Clone, Copy)]
pub struct Sighting {
    pub process: ProcessId,
    /// The time in which it is known to have lived.
    pub life: TimeRange,
    /// Of the rotated recording that it was last seen in.
    pub run: Option<u64>,
}

/// How a later trace's view of a process stands to an earlier one.
#[derive(Clone, Copy)]
pub enum Relation {
    /// The later goes on where the earlier stopped, so their totals add up.
    Continues,
    /// They watched it at the same time.
    Overlaps,
}

impl Sighting {
    /// `None` if the later is another process. `row` is this one's so far.
    pub fn relation(
        &self,
        row: &Process,
        later: &Process,
        life: TimeRange,
        run: Option<u64>,
    ) -> Option<Relation> {
        let is_unbroken = row.end_ns.is_none() && later.start_ns.is_none();
        if is_unbroken && (life.from_ns == self.life.to_ns || run.is_some() && run == self.run) {
            return Some(Relation::Continues);
        }
        life.overlaps(self.life.from_ns, self.life.to_ns).then_some(Relation::Overlaps)
    }
}

/// Both have times on the same clock.
pub fn join(row: &mut Process, later: &Process, relation: Relation) {
    let total = |own: Option<i64>, theirs: Option<i64>| match (relation, own.zip(theirs)) {
        (Relation::Continues, Some((own, theirs))) => Some(own.saturating_add(theirs)),
        _ => own.max(theirs),
    };
    row.cpu_ns = total(row.cpu_ns, later.cpu_ns);
    row.read_bytes = total(row.read_bytes, later.read_bytes);
    row.written_bytes = total(row.written_bytes, later.written_bytes);
    row.peak_memory_bytes = row.peak_memory_bytes.max(later.peak_memory_bytes);
    row.start_ns = row.start_ns.or(later.start_ns);
    row.end_ns = row.end_ns.or(later.end_ns);
    row.exit_code = row.exit_code.or(later.exit_code);
    row.command_line = row.command_line.take().or_else(|| later.command_line.clone());
}

//! What was wrong with the buffers of some logs. Merging writes new buffers, so it tells of that in a record.

use tracewell_base::Cursor;
use tracewell_model::TraceWriter;

use crate::container::index::Index;
use crate::container::merge::Totals;
use crate::diagnostics::{self, DAMAGED_BUFFERS, TRUNCATED, UNCOUNTED_LOSS};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Flaws {
    pub cut_files: u64,
    pub damaged_buffers: u64,
    pub uncounted_losses: u64,
    /// If a ring wrapped: the time from which it holds the records of every CPU.
    pub complete_from_ns: Option<i64>,
}

impl Flaws {
    pub fn of(index: &Index, totals: &Totals) -> Self {
        Self {
            cut_files: index.cut_files.len() as u64,
            damaged_buffers: index.damaged_buffers.count + totals.damaged_buffers.count,
            uncounted_losses: diagnostics::uncounted_losses(index),
            complete_from_ns: index.complete_from_ns,
        }
    }

    /// The payload of a record at `time_ns`. Its time counts back from there, since another merge may move the start.
    pub fn bytes(self, time_ns: i64) -> Vec<u8> {
        let whole_for_ns = self.complete_from_ns.map_or(-1, |from_ns| time_ns.saturating_sub(from_ns).max(0));
        let counts = [self.cut_files, self.damaged_buffers, self.uncounted_losses].map(u64::to_le_bytes);
        [counts.as_flattened(), &whole_for_ns.to_le_bytes()].concat()
    }

    /// Gives a trace the warnings that such a record stands for.
    pub fn report(writer: &mut TraceWriter, time_ns: i64, mut fields: Cursor) -> Option<()> {
        for kind in [&TRUNCATED, &DAMAGED_BUFFERS, &UNCOUNTED_LOSS] {
            diagnostics::count(writer, kind, fields.u64()?.min(u32::MAX.into()));
        }
        if let whole_for_ns @ 0.. = fields.i64()? {
            diagnostics::wrapped(writer, time_ns.saturating_sub(whole_for_ns).max(0));
        }
        Some(())
    }
}

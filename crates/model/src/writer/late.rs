//! Takes what a trace gives, or a reader spells out, after the rows that use it.

use crate::late_fields::FIELDS_COLUMN;
use crate::late_names::is_deferred;
use crate::tables::Event;
use crate::{NameId, Row, RowRef, SpellerId, TimedRow, TraceWriter};

impl TraceWriter {
    /// For rows whose `time_ns` is on their file's own clock: the trace begins when that reads `origin_ns`. An earlier
    /// row gets the time 0, and must have no length.
    pub fn count_times_from(&mut self, origin_ns: i64) {
        self.origin_ns = Some(origin_ns);
    }

    /// `spell` turns what was kept of an event into JSON. That must be at most some times longer, since a row
    /// group is spelled at once.
    pub fn add_speller(&mut self, spell: impl Fn(&[u8], &mut String) + Send + Sync + 'static) -> SpellerId {
        self.late_fields.add(Box::new(spell))
    }

    /// Adds an event with no `fields` and no `payload`, whose fields `speller` makes from the parts of `kept`.
    #[inline]
    pub fn push_unspelled(&mut self, row: &Event, speller: SpellerId, kept: [&[u8]; 2]) -> RowRef {
        debug_assert!(row.payload.is_none() && Event::TABLE.position("fields") == Some(FIELDS_COLUMN));
        self.rows.push(Event::INDEX, |block| {
            row.encode(block);
            block.fill_last(FIELDS_COLUMN, [&speller.opening(), kept[0], kept[1]]);
        })
    }

    /// An id for an optional column of a row in time, whose text [`Self::define_name`] gives later. One that is
    /// never defined is null.
    pub fn defer_name(&mut self) -> NameId {
        self.late_names.reserve()
    }

    /// Does nothing unless `deferred` came from [`Self::defer_name`].
    pub fn define_name(&mut self, deferred: NameId, text: &str) {
        if is_deferred(deferred) {
            let name = self.name(text);
            self.late_names.define(deferred, name);
        }
    }
}

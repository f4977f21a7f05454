//! Events whose `fields` are spelled out only when that column is read.
//!
//! Spelling is most of an event's cost. Put off, it leaves a reader's one serial thread for those that read row
//! groups, and a question about stacks never pays for it.

use crate::tables::Event;
use crate::{ByteColumn, Row, RowRef, TimedRow, TraceWriter};

/// Opens a cell that is still to be spelled. No UTF-8 text holds it.
const MARK: u8 = 0xFF;
pub(crate) const FIELDS_COLUMN: usize = 4;

type Speller = Box<dyn Fn(&[u8], &mut String) + Send + Sync>;

#[derive(Clone, Copy)]
pub struct SpellerId(u32);

#[derive(Default)]
pub(crate) struct LateFields(Vec<Speller>);

impl LateFields {
    pub fn spell(&self, cells: &mut ByteColumn) {
        if self.0.is_empty() {
            return;
        }
        let (mut spelled, mut json) = (ByteColumn::default(), String::new());
        for row in 0..cells.len() {
            match cells.get(row) {
                Some(&[MARK, a, b, c, d, ref kept @ ..]) => {
                    json.clear();
                    self.0[u32::from_le_bytes([a, b, c, d]) as usize](kept, &mut json);
                    spelled.push(Some(json.as_bytes()));
                }
                cell => spelled.push(cell),
            }
        }
        *cells = spelled;
    }
}

impl TraceWriter {
    /// `spell` turns what was kept of an event into JSON. That must be at most some times longer, since a row
    /// group is spelled at once.
    pub fn add_speller(&mut self, spell: impl Fn(&[u8], &mut String) + Send + Sync + 'static) -> SpellerId {
        self.late_fields.0.push(Box::new(spell));
        SpellerId(self.late_fields.0.len() as u32 - 1)
    }

    /// Adds an event with no `fields` and no `payload`, whose fields `speller` makes from the parts of `kept`.
    #[inline]
    pub fn push_unspelled(&mut self, row: &Event, speller: SpellerId, kept: [&[u8]; 2]) -> RowRef {
        debug_assert!(row.payload.is_none() && Event::TABLE.position("fields") == Some(FIELDS_COLUMN));
        let [a, b, c, d] = speller.0.to_le_bytes();
        self.rows.push(Event::INDEX, |block| {
            row.encode(block);
            block.fill_last(FIELDS_COLUMN, [&[MARK, a, b, c, d], kept[0], kept[1]]);
        })
    }
}

//! Events whose `fields` are spelled out only when that column is read.
//!
//! Spelling is most of an event's cost. Put off, it leaves a reader's one serial thread for those that read row
//! groups, and a question about stacks never pays for it.

use crate::ByteColumn;

/// Opens a cell that is still to be spelled. No UTF-8 text holds it.
const MARK: u8 = 0xFF;
pub(crate) const FIELDS_COLUMN: usize = 4;

type Speller = Box<dyn Fn(&[u8], &mut String) + Send + Sync>;

#[derive(Clone, Copy)]
pub struct SpellerId(u32);

impl SpellerId {
    /// The first bytes of a cell that this speller is to spell.
    #[inline]
    pub(crate) fn opening(self) -> [u8; 5] {
        let [a, b, c, d] = self.0.to_le_bytes();
        [MARK, a, b, c, d]
    }
}

#[derive(Default)]
pub(crate) struct LateFields(Vec<Speller>);

impl LateFields {
    pub fn add(&mut self, speller: Speller) -> SpellerId {
        self.0.push(speller);
        SpellerId(self.0.len() as u32 - 1)
    }

    pub fn spell(&self, cells: &mut ByteColumn) {
        if self.0.is_empty() {
            return;
        }
        let mut spelled = ByteColumn::default();
        let mut json = String::new();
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

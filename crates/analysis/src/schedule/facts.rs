//! What the rows say of waits, each thing once.

use tracewell_base::FastMap;

use super::tracks::{Facts, MannerId};

/// Each distinct set of facts once. Until needs are decided, a pause's manner is a position in it.
#[derive(Default)]
pub(super) struct FactList {
    pub all: Vec<Facts>,
    known: FastMap<Facts, MannerId>,
}

impl FactList {
    pub fn id_of(&mut self, facts: Facts) -> MannerId {
        *self.known.entry(facts).or_insert_with(|| {
            self.all.push(facts);
            MannerId(self.all.len() as u32 - 1)
        })
    }
}

//! Names that a trace gives after the rows that use them, as it does those of files and registry keys.

use crate::{Id, NameId};

/// Ids from here on are deferred. They still fit the positive half of a stored INT32.
const FIRST_DEFERRED: usize = 1 << 30;

#[derive(Default)]
pub(crate) struct LateNames(Vec<Option<NameId>>);

pub(crate) fn is_deferred(name: NameId) -> bool {
    name.index() >= FIRST_DEFERRED
}

impl LateNames {
    pub fn reserve(&mut self) -> NameId {
        self.0.push(None);
        NameId::new(FIRST_DEFERRED + self.0.len() - 1)
    }

    pub fn define(&mut self, deferred: NameId, name: NameId) {
        self.0[deferred.index() - FIRST_DEFERRED] = Some(name);
    }

    #[inline]
    pub fn get(&self, written: NameId) -> Option<NameId> {
        written.index().checked_sub(FIRST_DEFERRED).map_or(Some(written), |index| self.0[index])
    }
}

//! Names that a trace gives after the rows that use them, as it does those of files and registry keys.

use crate::{Id, NameId, TraceWriter};

/// Ids from here on are deferred. They still fit the positive half of a stored INT32.
const FIRST_DEFERRED: usize = 1 << 30;

#[derive(Default)]
pub(crate) struct LateNames(Vec<Option<NameId>>);

impl LateNames {
    #[inline]
    pub fn get(&self, written: NameId) -> Option<NameId> {
        written.index().checked_sub(FIRST_DEFERRED).map_or(Some(written), |index| self.0[index])
    }
}

impl TraceWriter {
    /// An id for an optional column of a row in time, whose text [`Self::define_name`] gives later. One that is
    /// never defined is null.
    pub fn defer_name(&mut self) -> NameId {
        self.late_names.0.push(None);
        NameId::new(FIRST_DEFERRED + self.late_names.0.len() - 1)
    }

    /// Does nothing unless `deferred` came from [`Self::defer_name`].
    pub fn define_name(&mut self, deferred: NameId, text: &str) {
        if let Some(index) = deferred.index().checked_sub(FIRST_DEFERRED) {
            self.late_names.0[index] = Some(self.name(text));
        }
    }
}

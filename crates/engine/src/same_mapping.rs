//! Tells which mappings of several traces are the same. A binary that stays loaded from one part of a recording to
//! the next is in both.

use tracewell_base::FastMap;
use tracewell_model::tables::Mapping;
use tracewell_model::{ModuleId, ProcessId};

#[derive(PartialEq, Eq, Hash)]
struct Place {
    process: Option<ProcessId>,
    module: ModuleId,
    address: u64,
    bytes: i64,
    module_address: u64,
}

impl Place {
    fn of(row: &Mapping) -> Self {
        Self {
            process: row.process,
            module: row.module,
            address: row.address.0,
            bytes: row.bytes,
            module_address: row.module_address.0,
        }
    }
}

#[derive(Default)]
pub struct MergedMappings {
    pub rows: Vec<Mapping>,
    /// Into `rows`, for the traces before the one that is being added.
    positions: FastMap<Place, Vec<usize>>,
}

impl MergedMappings {
    pub fn add_trace(&mut self, mappings: Vec<Mapping>) {
        let first_new = self.rows.len();
        for row in mappings {
            match self.find(&row) {
                Some(position) => self.rows[position].end_ns = self.rows[position].end_ns.or(row.end_ns),
                None => self.rows.push(row),
            }
        }
        for (position, row) in self.rows.iter().enumerate().skip(first_new) {
            self.positions.entry(Place::of(row)).or_default().push(position);
        }
    }

    fn find(&self, row: &Mapping) -> Option<usize> {
        let is_same = |known: &Mapping| {
            known.start_ns == row.start_ns || row.start_ns.is_none() && known.end_ns.is_none()
        };
        let candidates = self.positions.get(&Place::of(row))?;
        candidates.iter().rev().copied().find(|&position| is_same(&self.rows[position]))
    }
}

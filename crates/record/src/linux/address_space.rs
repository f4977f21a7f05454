//! The code that one process has mapped at the moment. The kernel reports no unmapping: a mapping lasts
//! until another covers it.

use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

use tracewell_unwind::{Code, CodeMap, Place};

use super::binaries::Binary;
use super::changes::Mmap;
use crate::generated_code::Owner;

#[derive(Clone)]
pub struct Mapping {
    pub start: u64,
    pub end: u64,
    pub file_offset: u64,
    pub binary: Rc<Binary>,
}

impl Mapping {
    /// Where a global variable of its binary lies.
    pub fn address_of(&self, variable: &str) -> Option<u64> {
        Some(self.start.wrapping_add(self.binary.variables()?.distance_to(self.file_offset, variable)?))
    }
}

/// Sorted, and never overlapping.
#[derive(Clone, Default)]
pub struct AddressSpace {
    mappings: Vec<Mapping>,
    /// Two address spaces with the same version have the same mappings.
    pub version: u64,
    /// Whose the code is that lies in no file.
    pub owner: Owner,
}

static VERSIONS: AtomicU64 = AtomicU64::new(1);

impl AddressSpace {
    pub fn for_owner(self, owner: Owner) -> Self {
        Self { owner, version: VERSIONS.fetch_add(1, Ordering::Relaxed), ..self }
    }

    pub fn insert(&mut self, new: Mapping) {
        self.version = VERSIONS.fetch_add(1, Ordering::Relaxed);
        let first = self.mappings.partition_point(|old| old.end <= new.start);
        let after = self.mappings.partition_point(|old| old.start < new.end).max(first);
        let covered = &self.mappings[first..after];
        let below = covered.first().filter(|old| old.start < new.start);
        let below = below.map(|old| Mapping { end: new.start, ..old.clone() });
        let above = covered.last().filter(|old| old.end > new.end).map(|old| Mapping {
            start: new.end,
            file_offset: old.file_offset.wrapping_add(new.end - old.start),
            ..old.clone()
        });
        self.mappings.splice(first..after, below.into_iter().chain([new]).chain(above));
    }

    pub fn has(&self, mmap: &Mmap) -> bool {
        let found = self.place_of(mmap.start).map(|place| &self.mappings[place.mapping]);
        found.is_some_and(|found| {
            (found.start, found.end) == (mmap.start, mmap.end)
                && (mmap.inode == 0 || found.binary.path == mmap.path)
        })
    }

    /// The text at an address, if that is among a binary's constants.
    pub fn constant_at(&self, address: u64) -> Option<String> {
        let code =
            self.mappings[..self.mappings.partition_point(|mapping| mapping.start <= address)].last()?;
        code.binary.variables()?.constant_text(code.binary.file()?, code.file_offset, address - code.start)
    }

    pub fn is_empty(&self) -> bool {
        self.mappings.is_empty()
    }

    /// Whether `next` is its program: the first binary, or the one that a loader was run to load.
    pub fn is_program(&self, next: &Binary) -> bool {
        let mut files =
            self.mappings.iter().map(|mapping| &mapping.binary).filter(|binary| binary.file().is_some());
        !next.is_loader() && files.all(|binary| binary.is_loader())
    }

    /// The code of interpreters and virtual machines.
    pub fn of_runtimes(&self) -> impl Iterator<Item = &Mapping> {
        self.mappings.iter().filter(|mapping| mapping.binary.language.is_some())
    }

    pub fn has_heap_sampler(&self) -> bool {
        self.mappings.iter().any(|mapping| mapping.binary.is_heap_sampler)
    }

    pub fn place_of(&self, address: u64) -> Option<Place> {
        let index = self.mappings.partition_point(|mapping| mapping.end <= address);
        let mapping = self.mappings.get(index)?;
        Some(Place {
            mapping: index,
            file_offset: mapping.file_offset.wrapping_add(address.checked_sub(mapping.start)?),
        })
    }

    /// The global variable at an address. A binary's data lies after its code.
    pub fn variable_at(&self, address: u64) -> Option<String> {
        let before = &self.mappings[..self.mappings.partition_point(|mapping| mapping.end <= address)];
        let code = before.last()?;
        code.binary.variables()?.name_at(code.file_offset, address - code.start)
    }

    /// `place` must come from this address space as it is now.
    pub fn binary(&self, place: Place) -> &Binary {
        &self.mappings[place.mapping].binary
    }
}

impl CodeMap for AddressSpace {
    fn place_of(&self, address: u64) -> Option<Place> {
        self.place_of(address)
    }

    fn code(&self, place: Place) -> Option<&Code> {
        self.binary(place).code()
    }

    fn has_code_at(&self, place: Place, expected: &[u8]) -> bool {
        self.binary(place).has_code_at(place.file_offset, expected)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_mapping_replaces_only_what_it_covers() {
        let mut space = AddressSpace::default();
        for (start, end, file_offset) in
            [(100, 200, 1000), (300, 400, 3000), (120, 130, 5000), (190, 310, 7000)]
        {
            space.insert(Mapping { start, end, file_offset, binary: Rc::default() });
        }
        let offsets =
            [99, 119, 120, 130, 250, 310, 400].map(|at| space.place_of(at).map(|place| place.file_offset));
        assert_eq!(offsets, [None, Some(1019), Some(5000), Some(1030), Some(7060), Some(3010), None]);
    }
}

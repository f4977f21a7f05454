//! What each memory call takes or gives back.
//!
//! Allocators and runtimes reserve address space by mapping it with no access, and then take it a part at a time with
//! `mprotect`. That call also changes pages that are in use, so it means something only to one who knows what is reserved.

use std::ops::Range;

use rangemap::RangeSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Reserve,
    Allocate,
    Free,
}

impl Operation {
    pub fn name(self) -> &'static str {
        match self {
            Self::Reserve => "reserve",
            Self::Allocate => "allocate",
            Self::Free => "free",
        }
    }
}

pub type Change = (Operation, Range<u64>);

/// The addresses of one process that were last given no access.
///
/// Unmapping leaves them here, and the next mapping decides. Another thread may map them again before `munmap` returns.
#[derive(Clone, Default)]
pub struct Reserved(RangeSet<u64>);

impl FromIterator<Range<u64>> for Reserved {
    fn from_iter<I: IntoIterator<Item = Range<u64>>>(ranges: I) -> Self {
        Self(ranges.into_iter().filter(|range| !range.is_empty()).collect())
    }
}

/// The kernel rounds each length up.
fn pages(address: u64, bytes: u64) -> Range<u64> {
    let bytes = bytes.checked_next_multiple_of(rustix::param::page_size() as u64).unwrap_or(u64::MAX);
    address..address.saturating_add(bytes)
}

fn has_access(protection: u64) -> bool {
    protection as i32 & (libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC) != 0
}

impl Reserved {
    /// What a call that succeeded did. For `brk`, the first argument is the old end of the heap.
    pub fn apply(&mut self, call: &str, arguments: [u64; 4], result: u64) -> Vec<Change> {
        let [address, bytes, third, flags] = arguments;
        let given = pages(address, bytes);
        let mut changes = match call {
            "mmap" if has_access(third) => vec![self.take(pages(result, bytes))],
            "mmap" if flags as i32 & libc::MAP_FIXED != 0 => {
                let mut changes = self.withdraw(given.clone());
                changes.push((Operation::Reserve, given));
                changes
            }
            "mmap" => vec![self.reserve(pages(result, bytes))],
            "munmap" => vec![(Operation::Free, given)],
            "mremap" if flags as i32 & libc::MREMAP_DONTUNMAP != 0 => vec![self.take(pages(result, third))],
            "mremap" if self.0.contains(&address) => {
                vec![(Operation::Free, given), self.reserve(pages(result, third))]
            }
            "mremap" => vec![(Operation::Free, given), self.take(pages(result, third))],
            "brk" if result < address => vec![(Operation::Free, result..address)],
            "brk" => vec![self.take(address..result)],
            _ if has_access(third) => self.take_reserved(given),
            _ => self.withdraw(given),
        };
        changes.retain(|(_, range)| !range.is_empty());
        changes
    }

    fn reserve(&mut self, range: Range<u64>) -> Change {
        if !range.is_empty() {
            self.0.insert(range.clone());
        }
        (Operation::Reserve, range)
    }

    fn take(&mut self, range: Range<u64>) -> Change {
        if !range.is_empty() {
            self.0.remove(range.clone());
        }
        (Operation::Allocate, range)
    }

    fn take_reserved(&mut self, range: Range<u64>) -> Vec<Change> {
        let within = |reserved: &Range<u64>| reserved.start.max(range.start)..reserved.end.min(range.end);
        let parts: Vec<Range<u64>> = self.0.overlapping(&range).map(within).collect();
        parts.into_iter().map(|part| self.take(part)).collect()
    }

    /// Gives back the parts that were in use, and keeps their addresses.
    fn withdraw(&mut self, range: Range<u64>) -> Vec<Change> {
        let freed = self.0.gaps(&range).map(|part| (Operation::Free, part)).collect();
        self.reserve(range);
        freed
    }
}

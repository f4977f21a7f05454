//! What a futex is a part of, from the call that waits on it and the memory around it, and what it is called.
//!
//! The layouts are glibc's `pthread_mutex_t` and `pthread_rwlock_t` on 64-bit systems.

use foldhash::HashMap;
use tracewell_model::tables::awaited;

use super::address_space::AddressSpace;
use super::procfs;

/// `BEFORE_FUTEX` and `AROUND_FUTEX` in `bpf/awaited.h`.
pub const BYTES_BEFORE: u64 = 12;
pub const BYTES_AROUND: usize = 32;

const PRIVATE: u32 = 128;
const COMMAND: u32 = 0x7f;
const LOCK_PI: [u32; 2] = [6, 13];
const WAIT_BITSET: u32 = 9;
const TID: u32 = 0x3fff_ffff;
const HAS_WAITERS: u32 = 1 << 31;
const CONTENDED: u32 = 2;
const MOST_NAMES: usize = 1 << 16;

/// A thread's wait on a futex.
pub struct FutexWait {
    pub address: u64,
    pub operation: u32,
    pub expected: u32,
    pub around: [u8; BYTES_AROUND],
}

/// What that futex belongs to.
#[derive(Debug, PartialEq)]
pub struct Primitive {
    pub kind: &'static str,
    /// Where the whole of it begins.
    pub address: u64,
    pub holder_tid: Option<u32>,
}

pub fn is_private(operation: u32) -> bool {
    operation & PRIVATE != 0
}

impl FutexWait {
    pub fn may_be_shared(&self) -> bool {
        !is_private(self.operation)
    }

    /// The word that lies this many words after the futex.
    fn word(&self, position: isize) -> u32 {
        let (words, _) = self.around.as_chunks::<4>();
        u32::from_le_bytes(words[(BYTES_BEFORE as usize / 4).wrapping_add_signed(position)])
    }

    /// Its fields are readers, writers, two futexes, two words of padding, and the writer's tid.
    fn as_rwlock(&self) -> Option<(u64, u32)> {
        let start = if self.address.is_multiple_of(8) { -2 } else { -3 };
        let field = |position: isize| self.word(start + position);
        let fits = self.operation & COMMAND == WAIT_BITSET
            && matches!(self.expected, 2 | 3)
            && field(0) & 3 != 0
            && field(2) <= 3
            && matches!(field(3), 0 | 1 | 3)
            && field(0) >> 3 | field(3) != 0
            && field(4) | field(5) == 0;
        fits.then(|| (self.address.wrapping_add_signed(4 * start as i64), field(6)))
    }

    /// `is_thread` tells whether a thread that could hold it has this tid.
    pub fn primitive(&self, is_thread: impl Fn(u32) -> bool) -> Primitive {
        let of = |kind, tid: u32| Primitive {
            kind,
            address: self.address,
            holder_tid: Some(tid).filter(|&tid| is_thread(tid)),
        };
        let [owner, users] = [self.word(2), self.word(3)];
        if LOCK_PI.contains(&(self.operation & COMMAND)) {
            of(awaited::MUTEX, self.word(0) & TID)
        } else if self.expected & HAS_WAITERS != 0 && is_thread(self.expected & TID) {
            // A robust mutex.
            of(awaited::MUTEX, self.expected & TID)
        } else if self.expected == CONTENDED && users > 0 && is_thread(owner) {
            of(awaited::MUTEX, owner)
        } else if let Some((address, writer)) = self.as_rwlock() {
            Primitive { address, ..of(awaited::RWLOCK, writer) }
        } else if self.may_be_shared() && is_thread(self.expected) {
            of(awaited::THREAD, self.expected)
        } else {
            of(if self.expected == CONTENDED { awaited::LOCK_WORD } else { awaited::FUTEX }, 0)
        }
    }
}

#[derive(Clone, Default)]
pub struct FutexName {
    pub text: Option<String>,
    /// Whether other processes may have it too, at any address.
    pub is_shared: bool,
}

#[derive(Default)]
pub struct FutexNames {
    /// By the version of an address space, and the address.
    known: HashMap<(u64, u64), FutexName>,
    /// By address alone, for a process that ends before it can be asked. It has most likely inherited its mapping.
    in_files: HashMap<u64, String>,
}

impl FutexNames {
    pub fn get(&mut self, pid: u32, space: &AddressSpace, address: u64, may_be_shared: bool) -> &FutexName {
        if self.known.len() >= MOST_NAMES {
            *self = Self::default();
        }
        self.known.entry((space.version, address)).or_insert_with(|| {
            let text = space.variable_at(address);
            if text.is_some() || !may_be_shared {
                return FutexName { text, is_shared: false };
            }
            // Memory that is shared without a file is inherited, and so has one address everywhere.
            if let Some((path, offset)) = procfs::shared_file_at(pid, address)
                && !["/dev/zero", "/SYSV"].iter().any(|start| path.starts_with(start))
            {
                self.in_files.insert(address, format!("{path}+{offset:#x}"));
            }
            let in_file = self.in_files.get(&address).cloned();
            FutexName { text: in_file.or_else(|| Some(format!("{address:#x}"))), is_shared: true }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn primitive(
        address: u64,
        operation: u32,
        expected: u32,
        words: [u32; 8],
    ) -> (&'static str, u64, Option<u32>) {
        let around = words.map(u32::to_le_bytes).as_flattened().try_into().unwrap();
        let found = FutexWait { address, operation, expected, around }.primitive(|tid| tid == 77);
        (found.kind, found.address, found.holder_tid)
    }

    #[test]
    fn each_primitive_is_told_by_its_memory() {
        assert_eq!(primitive(64, 128, 2, [0, 0, 0, 2, 0, 77, 1, 0]), ("mutex", 64, Some(77)));
        assert_eq!(primitive(64, 134, 0, [0, 0, 0, 1 << 31 | 77, 0, 0, 0, 0]), ("mutex", 64, Some(77)));
        assert_eq!(primitive(64, 137, 2, [9, 9, 9, 2, 5, 78, 1, 0]), ("lock_word", 64, None));
        // A reader and a writer of one lock wait on different words of it.
        assert_eq!(primitive(72, 393, 3, [0, 11, 0, 3, 1, 0, 0, 77]), ("rwlock", 64, Some(77)));
        assert_eq!(primitive(76, 393, 3, [3, 0, 1, 3, 0, 0, 77, 0]), ("rwlock", 64, Some(77)));
        assert_eq!(primitive(64, 265, 77, [0, 0, 0, 77, 0, 0, 0, 0]), ("thread", 64, Some(77)));
        assert_eq!(primitive(64, 393, 0, [0, 0, 0, 0, 0, 77, 1, 0]), ("futex", 64, None));
    }
}

//! A bounded cache of ids by hash, in which a look-up reads one line of memory.
//!
//! A large trace's cache does not fit the processor's, and then waiting for memory is most of an import.
//! Touching many lines in a row, ahead of their use, lets those waits overlap.

const WAYS: usize = 4;
const FIRST_SETS: usize = 1 << 10;
/// 64 MB, or four million ids.
const MAX_SETS: usize = 1 << 20;

/// 96 bits of hash: among a billion keys, the chance that any two agree is below one in 10^11.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Key {
    /// Chooses the line.
    pub line: u32,
    pub rest: [u32; 2],
}

/// The newest entry comes first.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Set<I>([(Key, Option<I>); WAYS]);

pub struct Cache<I> {
    sets: Vec<Set<I>>,
    insertions: usize,
}

impl<I: Copy> Default for Cache<I> {
    fn default() -> Self {
        Self { sets: Self::empty(FIRST_SETS), insertions: 0 }
    }
}

impl<I: Copy> Cache<I> {
    fn empty(sets: usize) -> Vec<Set<I>> {
        vec![Set([(Key::default(), None); WAYS]); sets]
    }

    #[inline]
    fn position(&self, line: u32) -> usize {
        line as usize & (self.sets.len() - 1)
    }

    #[inline]
    pub fn touch(&self, line: u32) {
        std::hint::black_box(self.sets[self.position(line)].0[0].0.line);
    }

    #[inline]
    pub fn get(&self, key: Key) -> Option<I> {
        self.sets[self.position(key.line)].0.iter().find(|entry| entry.0 == key)?.1
    }

    pub fn insert(&mut self, key: Key, id: I) {
        self.insertions += 1;
        if self.insertions > self.sets.len() * WAYS / 3 && self.sets.len() < MAX_SETS {
            let larger = Self::empty(self.sets.len() * 2);
            for set in std::mem::replace(&mut self.sets, larger) {
                set.0.into_iter().rev().filter(|entry| entry.1.is_some()).for_each(|entry| self.place(entry));
            }
        }
        self.place((key, Some(id)));
    }

    fn place(&mut self, entry: (Key, Option<I>)) {
        let position = self.position(entry.0.line);
        let [a, b, c, _] = self.sets[position].0;
        self.sets[position].0 = [entry, a, b, c];
    }
}

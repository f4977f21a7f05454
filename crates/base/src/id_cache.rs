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
pub struct CacheKey {
    /// Chooses the line.
    line: u32,
    rest: [u32; 2],
}

impl CacheKey {
    /// `context` does not choose the line, which can so be touched before that is known.
    #[inline]
    pub fn new(hash: u128, context: u64) -> Self {
        let rest = hash as u64 ^ context;
        Self { line: (hash >> 64) as u32, rest: [rest as u32, (rest >> 32) as u32] }
    }

    /// Keeps one hash in many contexts from filling one line.
    #[inline]
    pub fn moved_by(self, number: u32) -> Self {
        Self { line: self.line ^ number.wrapping_mul(0x9E37_79B9), ..self }
    }
}

/// The newest entry comes first.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Set<I>([(CacheKey, Option<I>); WAYS]);

pub struct IdCache<I> {
    sets: Vec<Set<I>>,
    insertions: usize,
}

impl<I: Copy> Default for IdCache<I> {
    fn default() -> Self {
        Self { sets: Self::empty(FIRST_SETS), insertions: 0 }
    }
}

impl<I: Copy> IdCache<I> {
    fn empty(sets: usize) -> Vec<Set<I>> {
        vec![Set([(CacheKey::default(), None); WAYS]); sets]
    }

    #[inline]
    fn position(&self, line: u32) -> usize {
        line as usize & (self.sets.len() - 1)
    }

    #[inline]
    pub fn touch(&self, key: CacheKey) {
        std::hint::black_box(self.sets[self.position(key.line)].0[0].0.line);
    }

    #[inline]
    pub fn get(&self, key: CacheKey) -> Option<I> {
        self.sets[self.position(key.line)].0.iter().find(|entry| entry.0 == key)?.1
    }

    pub fn insert(&mut self, key: CacheKey, id: I) {
        self.insertions += 1;
        if self.insertions > self.sets.len() * WAYS / 3 && self.sets.len() < MAX_SETS {
            let larger = Self::empty(self.sets.len() * 2);
            for set in std::mem::replace(&mut self.sets, larger) {
                set.0.into_iter().rev().filter(|entry| entry.1.is_some()).for_each(|entry| self.place(entry));
            }
        }
        self.place((key, Some(id)));
    }

    fn place(&mut self, entry: (CacheKey, Option<I>)) {
        let position = self.position(entry.0.line);
        let [a, b, c, _] = self.sets[position].0;
        self.sets[position].0 = [entry, a, b, c];
    }
}

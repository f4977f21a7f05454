//! Turns addresses into a stack id without visiting every frame.
//!
//! Most stacks have been seen before, and are found by one hash of all their addresses. Most others share
//! their callers with one that has, so the callers are cached too, at every few frames of depth.

use tracewell_model::{Id, ProcessId, StackId, TraceWriter};

use super::Addresses;

/// Callers are cached at depths that are multiples of this.
const STRIDE: usize = 8;
/// Deeper stacks use a longer stride, so that hashing their callers stays linear in their depth.
const MAX_CACHED_DEPTHS: usize = 16;
const WAYS: usize = 4;
const FIRST_SETS: usize = 1 << 10;
/// 64 MB, or four million stacks.
const MAX_SETS: usize = 1 << 20;

/// 96 bits of hash: among a billion stacks, the chance that any two agree is below one in 10^11.
#[derive(Clone, Copy, Default, PartialEq)]
struct Key([u32; 3]);

/// One cache line of entries, the newest first.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Set([(Key, Option<StackId>); WAYS]);

pub struct Interner {
    sets: Vec<Set>,
    insertions: usize,
}

impl Default for Interner {
    fn default() -> Self {
        Self { sets: vec![Set::default(); FIRST_SETS], insertions: 0 }
    }
}

/// Whose addresses they are, and when.
#[derive(Clone, Copy)]
pub struct Place {
    /// `None` for the kernel.
    pub process: Option<ProcessId>,
    pub time_ns: i64,
    /// The process's epoch at that time.
    pub epoch: u64,
}

impl Place {
    #[inline]
    pub fn now(writer: &TraceWriter, process: Option<ProcessId>, time_ns: i64) -> Self {
        Self { process, time_ns, epoch: writer.epoch(process) }
    }

    #[inline]
    fn key(self, hash: u128) -> Key {
        const ODD: u128 = 0x9E37_79B9_7F4A_7C15_F39C_C060_5CED_C835;
        let process = self.process.map_or(0, |process| process.index() + 1) as u128;
        let mixed = hash ^ (u128::from(self.epoch) << 32 | process).wrapping_mul(ODD);
        Key([(mixed >> 64) as u32, (mixed >> 32) as u32, mixed as u32])
    }
}

impl Interner {
    /// The stack with this hash. `addresses` is called only if it is new.
    #[inline]
    pub fn hashed<'a>(
        &mut self,
        writer: &mut TraceWriter,
        place: Place,
        hash: u128,
        addresses: impl FnOnce() -> Addresses<'a>,
    ) -> Option<StackId> {
        let key = place.key(hash);
        self.get(key).or_else(|| {
            let stack = self.build(writer, place, addresses())?;
            self.insert(key, stack);
            Some(stack)
        })
    }

    pub fn intern(
        &mut self,
        writer: &mut TraceWriter,
        place: Place,
        addresses: Addresses,
    ) -> Option<StackId> {
        self.hashed(writer, place, addresses.hash_from(0), || addresses)
    }

    #[inline(never)]
    fn build(&mut self, writer: &mut TraceWriter, place: Place, addresses: Addresses) -> Option<StackId> {
        let len = addresses.len();
        let stride = len.div_ceil(MAX_CACHED_DEPTHS).next_power_of_two().max(STRIDE);
        let mut keys = [Key::default(); MAX_CACHED_DEPTHS];
        let (mut step, mut stack) = (len.checked_sub(1)? / stride, None);
        while step > 0 {
            keys[step] = place.key(addresses.hash_from(len - step * stride));
            stack = self.get(keys[step]);
            if stack.is_some() {
                break;
            }
            step -= 1;
        }
        for depth in step * stride + 1..=len {
            let frame = writer.frame_at(place.process, addresses.code_address(len - depth)?, place.time_ns);
            let node = writer.stack(stack, frame);
            if depth < len && depth & (stride - 1) == 0 {
                self.insert(keys[depth / stride], node);
            }
            stack = Some(node);
        }
        stack
    }

    #[inline]
    fn position(&self, key: Key) -> usize {
        key.0[0] as usize & (self.sets.len() - 1)
    }

    #[inline]
    fn get(&self, key: Key) -> Option<StackId> {
        self.sets[self.position(key)].0.iter().find(|entry| entry.0 == key)?.1
    }

    fn insert(&mut self, key: Key, stack: StackId) {
        self.insertions += 1;
        if self.insertions > self.sets.len() * WAYS / 3 && self.sets.len() < MAX_SETS {
            let larger = vec![Set::default(); self.sets.len() * 2];
            for set in std::mem::replace(&mut self.sets, larger) {
                set.0.into_iter().rev().filter(|entry| entry.1.is_some()).for_each(|entry| self.place(entry));
            }
        }
        self.place((key, Some(stack)));
    }

    fn place(&mut self, entry: (Key, Option<StackId>)) {
        let position = self.position(entry.0);
        let [a, b, c, _] = self.sets[position].0;
        self.sets[position].0 = [entry, a, b, c];
    }
}

//! Turns addresses into a stack id without visiting every frame.
//!
//! Most stacks have been seen before, and are found by one hash of all their addresses. Most others share
//! their callers with one that has, so the callers are cached too, at every few frames of depth.

use tracewell_base::{CacheKey, IdCache};
use tracewell_model::{FrameId, Id, ProcessId, StackId, TraceWriter};
use xxhash_rust::xxh3::xxh3_128;

use super::addresses::Addresses;

/// Callers are cached at depths that are multiples of this.
const STRIDE: usize = 8;
/// Deeper stacks use a longer stride, so that hashing their callers stays linear in their depth.
const MAX_CACHED_DEPTHS: usize = 16;

#[derive(Default)]
pub struct Interner {
    stacks: IdCache<StackId>,
    frames: IdCache<FrameId>,
    /// The frames of the stack being built that no cached caller covers.
    fresh: Vec<(u64, CacheKey)>,
}

/// Whose addresses they are, and when.
#[derive(Clone, Copy)]
pub struct Place {
    /// `None` for the kernel.
    pub process: Option<ProcessId>,
    pub time_ns: i64,
    pid: u32,
    /// The process's epoch at that time.
    epoch: u64,
}

/// Its line depends only on what a stack record holds, so that it can be touched before the record's turn.
#[inline]
fn key(hash: u128, pid: u32, context: u64) -> CacheKey {
    CacheKey::new(hash, context).moved_by(pid >> 2)
}

impl Place {
    #[inline]
    pub fn now(writer: &TraceWriter, process: Option<ProcessId>, time_ns: i64) -> Self {
        let pid = process.and_then(|process| writer.names.processes[process].pid).unwrap_or(0);
        Self { process, time_ns, pid, epoch: writer.epoch(process) }
    }

    #[inline]
    fn key(self, hash: u128) -> CacheKey {
        let process = self.process.map_or(0, |process| process.index() + 1) as u64;
        key(hash, self.pid, self.epoch << 32 | process)
    }
}

impl Interner {
    /// Makes a coming call of [`Self::hashed`] quicker. The kernel's pid is 0.
    #[inline]
    pub fn anticipate(&self, hash: u128, pid: u32) {
        self.stacks.touch(key(hash, pid, 0));
    }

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
        self.stacks.get(key).or_else(|| {
            let stack = self.build(writer, place, addresses())?;
            self.stacks.insert(key, stack);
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
        let mut callers = [CacheKey::default(); MAX_CACHED_DEPTHS];
        let callers = &mut callers[..len.checked_sub(1)? / stride];
        for (key, step) in callers.iter_mut().zip(1..) {
            *key = place.key(addresses.hash_from(len - step * stride));
        }
        callers.iter().for_each(|&key| self.stacks.touch(key));
        let known =
            (0..callers.len()).rev().find_map(|step| Some((step + 1, self.stacks.get(callers[step])?)));
        let (mut depth, mut stack) = known.map_or((0, None), |(steps, stack)| (steps * stride, Some(stack)));

        let fresh = (0..len - depth).rev().filter_map(|position| addresses.code_address(position));
        self.fresh.clear();
        self.fresh.extend(fresh.map(|address| (address, place.key(xxh3_128(&address.to_le_bytes())))));
        self.fresh.iter().for_each(|&(_, key)| self.frames.touch(key));
        for &(address, key) in &self.fresh {
            let frame = self.frames.get(key).unwrap_or_else(|| {
                let frame = writer.frame_at(place.process, address, place.time_ns);
                self.frames.insert(key, frame);
                frame
            });
            let node = writer.stack(stack, frame);
            depth += 1;
            if depth < len && depth & (stride - 1) == 0 {
                self.stacks.insert(callers[depth / stride - 1], node);
            }
            stack = Some(node);
        }
        stack
    }
}

pub fn single_frame(
    writer: &mut TraceWriter,
    process: Option<ProcessId>,
    address: u64,
    time_ns: i64,
) -> StackId {
    let frame = writer.frame_at(process, address, time_ns);
    writer.stack(None, frame)
}

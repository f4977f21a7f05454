//! From a sample's addresses to a stack of the trace.

use tracewell_base::{CacheKey, FastMap, IdCache};
use tracewell_model::tables::Frame;
use tracewell_model::{Address, BROKEN, FrameId, ModuleId, StackId, TraceWriter};
use xxhash_rust::xxh3::{xxh3_128, xxh3_128_with_seed};

use super::attr::{Attr, RawSample, words};
use super::tasks::Tasks;
use super::unwind::Walker;
use crate::perf::jit::JitMaps;

/// Values from here on in a call chain say whose addresses follow.
const FIRST_MARKER: u64 = -4095_i64 as u64;
pub const USER_MARKER: u64 = -512_i64 as u64;
/// A cache with more entries starts afresh, so that memory stays bounded.
const MOST_CACHED: usize = 200_000;

/// Stands for an address space over a time in which its addresses, and the kernel's, keep their meaning.
type Context = (u32, u32);

/// A call chain that is all of its sample's stack.
#[derive(Clone, Copy)]
pub struct Chain {
    /// The hash of all but the innermost address, which varies far more than the rest.
    callers: u128,
    leaf: u64,
    pid: u32,
}

impl Chain {
    #[inline]
    pub fn of(sample: &RawSample<'_>) -> Option<Self> {
        let is_all_in_chain = sample.stack.is_empty() && sample.calls.is_empty();
        let mut start = words(sample.chain).take_while(|_| is_all_in_chain);
        let (marker @ FIRST_MARKER.., leaf @ 1..FIRST_MARKER) = start.next().zip(start.next())? else {
            return None;
        };
        let pid = sample.task.map_or(0, |(pid, _)| pid);
        Some(Self { callers: xxh3_128_with_seed(&sample.chain[16..], marker), leaf, pid })
    }

    /// Those of the whole chain, and of its callers.
    #[inline]
    fn keys(self, (space, epoch): Context) -> [CacheKey; 2] {
        let whole = self.callers ^ xxh3_128(&self.leaf.to_le_bytes());
        let context = u64::from(epoch) << 32 | u64::from(space);
        [whole, self.callers].map(|hash| CacheKey::new(hash, context).moved_by(self.pid))
    }
}

pub struct Stacks<'a> {
    jit: &'a JitMaps,
    walker: Walker,
    /// Whole chains, and their callers.
    stacks: IdCache<StackId>,
    addresses: FastMap<(Context, u64), FrameId>,
    /// Innermost first.
    frames: Vec<FrameId>,
    /// The previous stack, outermost first: the next one mostly begins the same way.
    previous: Vec<(FrameId, StackId)>,
}

fn in_module(module: ModuleId, address: u64, jit: &JitMaps, writer: &mut TraceWriter) -> FrameId {
    let managed = (!jit.is_empty()).then(|| writer.names.modules[module].path.clone());
    let managed = managed.and_then(|path| jit.frame(&path, address, writer));
    managed.unwrap_or_else(|| {
        writer.frame(Frame { module: Some(module), address: Some(Address(address)), name: None })
    })
}

impl<'a> Stacks<'a> {
    pub fn new(jit: &'a JitMaps) -> Self {
        let (walker, stacks, addresses, frames, previous) = Default::default();
        Self { jit, walker, stacks, addresses, frames, previous }
    }

    /// Makes a coming call of [`Self::of`] quicker.
    #[inline]
    pub fn anticipate(&self, chain: Chain) {
        self.stacks.touch(chain.keys((0, 0))[0]);
    }

    #[inline]
    pub fn of(
        &mut self,
        sample: &RawSample<'_>,
        chain: Option<Chain>,
        attr: &Attr,
        space: Option<usize>,
        tasks: &Tasks,
        writer: &mut TraceWriter,
    ) -> Option<StackId> {
        let epoch =
            tasks.kernel.epoch(sample.time) + space.map_or(0, |space| tasks.spaces[space].epoch(sample.time));
        let context = (space.map_or(u32::MAX, |space| space as u32), epoch as u32);
        let Some(chain) = chain else { return self.build(sample, attr, context, tasks, writer) };
        let [whole, of_callers] = chain.keys(context);
        if let Some(known) = self.stacks.get(whole) {
            return Some(known);
        }
        let stack = if let Some(callers) = self.stacks.get(of_callers) {
            let leaf = self.frame_at(chain.leaf, sample.time, context, tasks, writer);
            writer.stack(Some(callers), leaf)
        } else {
            let stack = self.build(sample, attr, context, tasks, writer)?;
            if let [.., (_, callers), _] = self.previous[..] {
                self.stacks.insert(of_callers, callers);
            }
            stack
        };
        self.stacks.insert(whole, stack);
        Some(stack)
    }

    #[inline]
    fn frame_at(
        &mut self,
        address: u64,
        time: u64,
        context: Context,
        tasks: &Tasks,
        writer: &mut TraceWriter,
    ) -> FrameId {
        if self.addresses.len() >= MOST_CACHED {
            self.addresses.clear();
        }
        *self.addresses.entry((context, address)).or_insert_with(|| {
            let mut spaces = tasks.spaces.get(context.0 as usize).into_iter().chain([&tasks.kernel]);
            let Some(target) = spaces.find_map(|space| space.find(address, time, &tasks.layers)) else {
                return writer.frame(Frame { address: Some(Address(address)), ..Frame::default() });
            };
            let module = target.module;
            let offset = address.wrapping_sub(target.bias);
            match target.name {
                None => in_module(module, offset, self.jit, writer),
                name => writer.frame(Frame { module: Some(module), address: Some(Address(offset)), name }),
            }
        })
    }

    fn build(
        &mut self,
        sample: &RawSample<'_>,
        attr: &Attr,
        context: Context,
        tasks: &Tasks,
        writer: &mut TraceWriter,
    ) -> Option<StackId> {
        let space = tasks.spaces.get(context.0 as usize);
        let add = |this: &mut Self, address: u64, writer: &mut TraceWriter| {
            let frame = this.frame_at(address, sample.time, context, tasks, writer);
            this.frames.push(frame);
        };
        self.frames.clear();
        let walked = space.filter(|_| !sample.stack.is_empty() && !sample.registers.is_empty());
        let mut is_caller = false;
        let mut is_user = false;
        for address in words(sample.chain) {
            if address >= FIRST_MARKER {
                (is_caller, is_user) = (false, address == USER_MARKER);
            } else if is_user && (walked.is_some() || (is_caller && !sample.calls.is_empty())) {
                break;
            } else if address != 0 {
                add(self, address - u64::from(is_caller), writer);
                is_caller = true;
            }
        }
        let mut is_whole =
            self.frames.len() < attr.most_frames || self.frames.len() > 127.max(attr.most_frames);
        if let Some(space) = walked {
            let (places, reached_start) = self.walker.walk(sample, attr, (space, &tasks.layers), writer);
            self.frames.extend(places.map(|(module, offset)| in_module(module, offset, self.jit, writer)));
            is_whole = reached_start;
        }
        if self.frames.is_empty() {
            sample.ip.into_iter().for_each(|address| add(self, address, writer));
        }
        words(sample.calls).step_by(3).for_each(|call| add(self, call, writer));
        if !is_whole {
            self.frames.push(writer.named_frame(BROKEN));
        }

        let frames = self.frames.iter().rev();
        let shared =
            self.previous.iter().zip(frames.clone()).take_while(|((old, _), new)| old == *new).count();
        self.previous.truncate(shared);
        let mut stack = self.previous.last().map(|&(_, stack)| stack);
        for &frame in frames.skip(shared) {
            self.previous.push((frame, *stack.insert(writer.stack(stack, frame))));
        }
        stack
    }
}

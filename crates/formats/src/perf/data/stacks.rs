//! From a sample's addresses to a stack of the trace.
//!
//! Most of that work is waiting for memory while looking for what is there already. Looking changes nothing, so all
//! cores do it for a run of samples at once. One thread then adds what is new, in the file's order.

use tracewell_base::{CacheKey, FastMap, IdCache};
use tracewell_model::tables::Frame;
use tracewell_model::{Address, BROKEN, FrameId, ModuleId, StackId, TraceWriter};
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::attr::{Attr, RawSample, words};
use super::tasks::Tasks;
use super::unwind::Walk;
use crate::diagnostics;
use crate::perf::jit::JitMaps;

/// Values from here on in a call chain say whose addresses follow.
const FIRST_MARKER: u64 = -4095_i64 as u64;
pub const USER_MARKER: u64 = -512_i64 as u64;
/// A cache with more entries starts afresh, so that memory stays bounded.
const MOST_CACHED: usize = 200_000;

/// Stands for an address space over a time in which its addresses, and the kernel's, keep their meaning.
pub type Context = (u32, u32);

#[inline]
pub fn context_of(space: Option<usize>, time: u64, tasks: &Tasks) -> Context {
    let epoch = tasks.kernel.epoch(time) + space.map_or(0, |space| tasks.spaces[space].epoch(time));
    (space.map_or(u32::MAX, |space| space as u32), epoch as u32)
}

/// A call chain that is all of its sample's stack.
#[derive(Clone, Copy)]
struct Chain {
    /// Of all but the innermost address, which varies far more than the rest.
    callers: CacheKey,
    leaf: u64,
    context: Context,
}

impl Chain {
    #[inline]
    fn of(sample: &RawSample<'_>, context: Context) -> Option<Self> {
        let is_all_in_chain = sample.stack.is_empty() && sample.calls.is_empty();
        let mut start = words(sample.chain).take_while(|_| is_all_in_chain);
        let (marker @ FIRST_MARKER.., leaf @ 1..FIRST_MARKER) = start.next().zip(start.next())? else {
            return None;
        };
        let hash = xxh3_128_with_seed(&sample.chain[16..], marker);
        let (space, epoch) = context;
        let callers = CacheKey::new(hash, u64::from(epoch) << 32 | u64::from(space)).moved_by(space);
        Some(Self { callers, leaf, context })
    }
}

/// The addresses to look up for a chain, innermost first. They end where `ends` says, which is told whether the next
/// is in user code, and whether it is a caller's.
fn code_addresses(chain: &[u8], ends: impl Fn(bool, bool) -> bool) -> impl Iterator<Item = u64> {
    let mut is_caller = false;
    let mut is_user = false;
    let mut words = words(chain);
    std::iter::from_fn(move || {
        loop {
            let address = words.next()?;
            if address >= FIRST_MARKER {
                (is_caller, is_user) = (false, address == USER_MARKER);
            } else if ends(is_user, is_caller) {
                return None;
            } else if address != 0 {
                return Some(address - u64::from(std::mem::replace(&mut is_caller, true)));
            }
        }
    })
}

/// Whether the kernel stopped a chain of so many frames at its limit.
fn is_cut(frames: usize, attr: &Attr) -> bool {
    (attr.most_frames..=attr.most_frames.max(127)).contains(&frames)
}

/// As much of a chain as the trace has a stack for.
#[derive(Clone, Copy)]
pub struct Found {
    chain: Chain,
    outer: Option<StackId>,
    /// How many of the innermost frames that lacks.
    missing: usize,
}

/// A chain to look for.
pub struct Wanted<'a> {
    chain: Chain,
    addresses: &'a [u8],
    attr: &'a Attr,
}

impl<'a> Wanted<'a> {
    #[inline]
    pub fn of(sample: &RawSample<'a>, attr: &'a Attr, context: Context) -> Option<Self> {
        Some(Self { chain: Chain::of(sample, context)?, addresses: sample.chain, attr })
    }
}

struct Search {
    found: Found,
    /// Where its addresses lie among those of all searches.
    start: usize,
    /// 1 if its callers are not cached: they are noted when the last frame is added.
    least_missing: usize,
}

/// What has been made of earlier samples.
#[derive(Default)]
pub struct Known {
    callers: IdCache<StackId>,
    addresses: FastMap<(Context, u64), FrameId>,
}

impl Known {
    /// Makes a coming call of [`Stacks::complete`] quicker.
    #[inline]
    pub fn anticipate(&self, found: &Found) {
        if found.missing > 0 {
            self.callers.touch(found.chain.callers);
        }
    }

    /// `None` for a new chain that was cut. Adds to `addresses` those still to be looked for.
    #[inline]
    fn begin(&self, wanted: &Wanted<'_>, addresses: &mut Vec<u64>) -> Option<Search> {
        let chain = wanted.chain;
        let start = addresses.len();
        let outer = self.callers.get(chain.callers);
        match outer {
            Some(_) => addresses.push(chain.leaf),
            None => addresses.extend(code_addresses(wanted.addresses, |_, _| false)),
        }
        let found = Found { chain, outer, missing: addresses.len() - start };
        let search = Search { found, start, least_missing: outer.is_none().into() };
        (outer.is_some() || !is_cut(found.missing, wanted.attr)).then_some(search)
    }

    /// The searches take turns, a frame at a time, so that their waits for memory overlap.
    pub fn find(
        &self,
        wanted: &[Option<Wanted<'_>>],
        writer: &TraceWriter,
    ) -> impl Iterator<Item = Option<Found>> + use<> {
        wanted.iter().flatten().for_each(|wanted| self.callers.touch(wanted.chain.callers));
        let mut addresses = Vec::new();
        let mut searches: Vec<_> =
            wanted.iter().map(|one| self.begin(one.as_ref()?, &mut addresses)).collect();
        let step = |search: &mut Search| {
            let found = &mut search.found;
            (found.missing > search.least_missing).then_some(())?;
            let frame =
                self.addresses.get(&(found.chain.context, addresses[search.start + found.missing - 1]))?;
            found.outer = Some(writer.find_stack(found.outer, *frame)?);
            found.missing -= 1;
            Some(())
        };
        let mut going: Vec<&mut Search> = searches.iter_mut().flatten().collect();
        while !going.is_empty() {
            going.retain_mut(|search| step(search).is_some());
        }
        searches.into_iter().map(|search| Some(search?.found))
    }

    fn note_callers(&mut self, chain: Chain, callers: Option<StackId>) {
        if let Some(callers) = callers.filter(|_| self.callers.get(chain.callers).is_none()) {
            self.callers.insert(chain.callers, callers);
        }
    }
}

pub struct Stacks<'a> {
    jit: &'a JitMaps,
    pub known: Known,
    /// Innermost first.
    frames: Vec<FrameId>,
    /// The previous stack that was built whole, outermost first: the next one mostly begins the same way.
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
        let (known, frames, previous) = Default::default();
        Self { jit, known, frames, previous }
    }

    /// For a sample that has not been looked for.
    pub fn of(
        &mut self,
        sample: &RawSample<'_>,
        walk: Option<&Walk>,
        attr: &Attr,
        context: Context,
        tasks: &Tasks,
        writer: &mut TraceWriter,
    ) -> Option<StackId> {
        let wanted = Wanted::of(sample, attr, context);
        let chain = wanted.as_ref().map(|wanted| wanted.chain);
        if let Some(found) = chain.and_then(|_| self.known.find(&[wanted], writer).next()?) {
            return self.complete(found, sample, tasks, writer);
        }
        let stack = self.build(sample, walk, attr, context, tasks, writer);
        if let (Some(chain), &[.., (_, callers), _]) = (chain, &self.previous[..]) {
            self.known.note_callers(chain, Some(callers));
        }
        stack
    }

    #[inline]
    pub fn complete(
        &mut self,
        Found { chain, outer, missing }: Found,
        sample: &RawSample<'_>,
        tasks: &Tasks,
        writer: &mut TraceWriter,
    ) -> Option<StackId> {
        if missing == 0 {
            return outer;
        }
        let leaf = self.frame_at(chain.leaf, sample.time, chain.context, tasks, writer);
        self.frames.clear();
        for address in code_addresses(sample.chain, |_, _| false).take(missing).skip(1) {
            let frame = self.frame_at(address, sample.time, chain.context, tasks, writer);
            self.frames.push(frame);
        }
        let callers = writer.stack_of(outer, self.frames.iter().rev().copied());
        self.known.note_callers(chain, callers);
        Some(writer.stack(callers, leaf))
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
        let addresses = &mut self.known.addresses;
        if addresses.len() >= MOST_CACHED {
            addresses.clear();
        }
        *addresses.entry((context, address)).or_insert_with(|| {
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
        walk: Option<&Walk>,
        attr: &Attr,
        context: Context,
        tasks: &Tasks,
        writer: &mut TraceWriter,
    ) -> Option<StackId> {
        let add = |this: &mut Self, address: u64, writer: &mut TraceWriter| {
            let frame = this.frame_at(address, sample.time, context, tasks, writer);
            this.frames.push(frame);
        };
        self.frames.clear();
        let is_told_elsewhere =
            |is_user, is_caller| is_user && (walk.is_some() || (is_caller && !sample.calls.is_empty()));
        code_addresses(sample.chain, is_told_elsewhere).for_each(|address| add(self, address, writer));
        let mut is_whole = !is_cut(self.frames.len(), attr);
        if let Some(walk) = walk {
            self.frames
                .extend(walk.frames().map(|(module, offset)| in_module(module, offset, self.jit, writer)));
            is_whole = walk.is_whole;
            if let Some(problem) = &walk.problem {
                writer.diagnose_with(&diagnostics::NOT_UNWOUND, None, || problem.clone());
            }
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

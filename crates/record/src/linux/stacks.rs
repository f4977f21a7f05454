//! Turns registers, bytes and kernel addresses into stacks of the trace.

use std::hash::BuildHasher;

use foldhash::HashMap;
use tracewell_model::{FrameId, StackId, TraceWriter};

use super::address_space::AddressSpace;
use super::bpf::{Event, UserHalf};
use super::diagnostics;
use super::frames::{Frames, KernelNames};
use super::known_stacks::KnownStacks;
use super::perf::{RecordBytes, Sample};
use super::tasks::Process;
use super::unwind::{Outcome, OuterStack, Unwinder, UserStack, Walked, unwind};

/// Whose stack it is, and when on the trace's clock.
#[derive(Clone, Copy)]
pub struct Moment {
    pub pid: u32,
    pub tid: u32,
    pub time_ns: i64,
}

pub struct Stacks {
    pub frames: Frames,
    pub kernel_names: KernelNames,
    /// Numbers the times that the rings were drained.
    pub round: u64,
    /// When a stack last had to be finished from the running thread.
    pub last_deep_ns: Option<i64>,
    unwinder: Unwinder,
    known: Option<KnownStacks>,
    walked: Walked,
    /// The previous user stack, outermost first: the next one mostly begins the same way.
    previous: Vec<(FrameId, StackId)>,
    /// Events' stacks, by their user half and a hash of their kernel half.
    joined: HashMap<(Option<StackId>, u64), Option<StackId>>,
}

impl Stacks {
    pub fn new(kernel_names: KernelNames, known: Option<KnownStacks>) -> Self {
        let (frames, unwinder, walked, previous, joined) = Default::default();
        Self { frames, kernel_names, round: 0, last_deep_ns: None, unwinder, known, walked, previous, joined }
    }

    /// For a new writer.
    pub fn forget_ids(&mut self) {
        (self.frames, self.previous, self.joined) = Default::default();
        self.known.iter_mut().for_each(KnownStacks::forget_ids);
    }

    pub fn of_sample(
        &mut self,
        sample: &Sample<'_>,
        at: Moment,
        process: &mut Process,
        writer: &mut TraceWriter,
    ) -> Option<StackId> {
        let addresses: Vec<_> = sample.kernel_addresses().collect();
        let user =
            sample.user.and_then(|user| self.of_user(&user, !addresses.is_empty(), at, process, writer).0);
        self.with_kernel(user, &addresses, true, writer)
    }

    pub fn of_event(
        &mut self,
        event: &Event<'_>,
        at: Moment,
        process: &mut Process,
        writer: &mut TraceWriter,
    ) -> Option<StackId> {
        let user = match &event.user {
            UserHalf::Absent => None,
            UserHalf::Copied(user) => {
                let (stack, outcome) = self.of_user(user, true, at, process, writer);
                let Walked { places, words } = &mut self.walked;
                if let (Outcome::Whole, Some(stack), Some(known)) = (outcome, stack, &mut self.known) {
                    words.retain(|&(_, value)| process.space.place_of(value).is_some());
                    // Otherwise some caller was found in another way, which the kernel could not check.
                    if words.len() + 1 == places.len() {
                        known.sighted(
                            event.time_ns,
                            at.pid,
                            (user.registers.pc, user.registers.sp()),
                            stack,
                            words,
                        );
                    }
                }
                stack
            }
            UserHalf::Known(number) => self.of_known(*number, &process.space, writer),
            UserHalf::NoRoom => {
                writer.diagnose(&diagnostics::LOST_STACKS, 1, Some(at.time_ns));
                Some(writer.broken_root())
            }
        };
        if event.kernel_stack.is_empty() {
            return user;
        }
        let key = (user, self.joined.hasher().hash_one(event.kernel_stack));
        self.joined.get(&key).copied().unwrap_or_else(|| {
            let addresses = RecordBytes::new(event.kernel_stack, &[]).words();
            let addresses: Vec<_> =
                addresses.skip_while(|&address| self.kernel_names.is_of_tracing(address)).collect();
            let stack = self.with_kernel(user, &addresses, false, writer);
            self.joined.insert(key, stack);
            stack
        })
    }

    /// `addresses` are innermost first, and all return addresses but an interrupted first one.
    fn with_kernel(
        &mut self,
        user: Option<StackId>,
        addresses: &[u64],
        is_interrupted: bool,
        writer: &mut TraceWriter,
    ) -> Option<StackId> {
        addresses.iter().enumerate().rev().fold(user, |caller, (depth, address)| {
            let frame =
                self.frames.in_kernel(address.wrapping_sub(u64::from(depth > 0 || !is_interrupted)), writer);
            Some(writer.stack(caller, frame))
        })
    }

    fn of_known(&mut self, number: u32, space: &AddressSpace, writer: &mut TraceWriter) -> Option<StackId> {
        let Some(known) = self.known.as_mut()?.get(number) else { return Some(writer.broken_root()) };
        if let Some((_, stack)) = known.stack.filter(|(version, _)| *version == space.version) {
            return stack;
        }
        let inside =
            known.addresses.iter().enumerate().map(|(depth, address)| address - u64::from(depth > 0));
        self.walked.places = inside.map_while(|address| space.place_of(address)).collect();
        let is_broken = self.walked.places.len() < known.addresses.len();
        let stack = self.intern(space, is_broken, writer);
        self.known.as_mut()?.get(number)?.stack = Some((space.version, stack));
        stack
    }

    fn of_user(
        &mut self,
        user: &UserStack<'_>,
        is_in_kernel: bool,
        at: Moment,
        process: &mut Process,
        writer: &mut TraceWriter,
    ) -> (Option<StackId>, Outcome) {
        self.walked.places.clear();
        self.walked.words.clear();
        let leaf = process.space.place_of(user.registers.pc);
        // While the kernel loads a program the thread has no user stack, only the old program's registers.
        process.is_starting &= leaf.is_none() || user.bytes.len() == 0;
        if process.is_starting && is_in_kernel {
            return (None, Outcome::Whole);
        }
        writer.names.processes[process.row].bits = Some(if user.is_32_bit { 32 } else { 64 });
        let outcome = if user.is_32_bit {
            self.walked.places.extend(leaf);
            Outcome::Broken
        } else {
            let mut of_ended_thread = OuterStack::new(at.tid);
            let outer = process
                .threads
                .get_mut(&at.tid)
                .map_or(&mut of_ended_thread, |thread| &mut thread.outer_stack);
            outer.enter_round(self.round);
            unwind(&mut self.unwinder, &process.space, user, outer, &mut self.walked)
        };
        match outcome {
            Outcome::Whole => {}
            Outcome::Extended => {
                self.last_deep_ns = Some(at.time_ns);
                writer.diagnose(&diagnostics::EXTENDED_STACKS, 1, Some(at.time_ns));
            }
            Outcome::Broken => writer.diagnose(&diagnostics::BROKEN_STACKS, 1, Some(at.time_ns)),
        }
        (self.intern(&process.space, outcome == Outcome::Broken, writer), outcome)
    }

    /// The stack of the places that were walked.
    fn intern(&mut self, space: &AddressSpace, is_broken: bool, writer: &mut TraceWriter) -> Option<StackId> {
        // The allocator's caller is the leaf of a sampled block, and not the library that sampled it.
        let is_sampler = |place: &&_| space.binary(**place).is_heap_sampler;
        let own = self.walked.places.iter().take_while(is_sampler).count();
        let mut broken = is_broken.then(|| writer.named_frame(tracewell_model::BROKEN));
        let (mut places, mut stack, mut depth) = (self.walked.places[own..].iter().rev(), None, 0);
        while let Some(frame) =
            broken.take().or_else(|| places.next().map(|&place| self.frames.at(space, place, writer)))
        {
            if self.previous.get(depth).is_none_or(|&(known, _)| known != frame) {
                self.previous.truncate(depth);
                self.previous.push((frame, writer.stack(stack, frame)));
            }
            (stack, depth) = (Some(self.previous[depth].1), depth + 1);
        }
        stack
    }
}

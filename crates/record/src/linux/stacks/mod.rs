//! Turns registers, bytes and kernel addresses into stacks of the trace.

mod blocked;
mod retaking;

use std::hash::BuildHasher;

use foldhash::HashMap;
use tracewell_model::{FrameId, StackId, TraceWriter};
use tracewell_unwind::{End, Unwinder};

use super::address_space::AddressSpace;
use super::bpf::{Event, Kind, UserHalf};
use super::diagnostics;
use super::follow::Stopper;
use super::frames::Frames;
use super::kernel_names::KernelNames;
use super::known_stacks::KnownStacks;
use super::perf::{Sample, addresses_in};
use super::ring_bytes::RecordBytes;
use super::runtimes::{Runtimes, Walked};
use super::stack_copy::{HiddenRegisters, ScriptFrames, StackCopy, UserStack};
use super::tasks::Process;
use super::unwind::Walk;
use super::unwind::deep::{CutShort, DeepStacks};

/// Each step of a walk would otherwise wait for memory, which another CPU has just written.
const FETCHED_BYTES: usize = 16 << 10;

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
    round: u64,
    pub stopper: Stopper,
    /// By tid, in this round.
    retaken: HashMap<u32, Option<StackId>>,
    /// By a hash of a thread and of the place where it waits.
    hidden_registers: HashMap<u64, HiddenRegisters>,
    /// When a walk last read a running process: to study a deep stack, or for a runtime's tables.
    pub last_look_ns: Option<i64>,
    pub runtimes: Runtimes,
    unwinder: Unwinder,
    known: Option<KnownStacks>,
    deep: Option<DeepStacks>,
    walked: Walked,
    frames_of_walk: Vec<FrameId>,
    /// The previous user stack, outermost first: the next one mostly begins the same way.
    previous: Vec<(FrameId, StackId)>,
    /// Events' stacks, by their user half and a hash of their kernel half.
    joined: HashMap<(Option<StackId>, u64), Option<StackId>>,
}

impl Stacks {
    /// The last two need BPF.
    pub fn new(kernel_names: KernelNames, known: Option<KnownStacks>, deep: Option<DeepStacks>) -> Self {
        Self {
            frames: Frames::default(),
            kernel_names,
            round: 0,
            stopper: Stopper::Nobody,
            retaken: HashMap::default(),
            hidden_registers: HashMap::default(),
            last_look_ns: None,
            runtimes: Runtimes::default(),
            unwinder: Unwinder::default(),
            known,
            deep,
            walked: Walked::default(),
            frames_of_walk: Vec::new(),
            previous: Vec::new(),
            joined: HashMap::default(),
        }
    }

    /// For a new writer.
    pub fn forget_ids(&mut self) {
        (self.frames, self.previous, self.joined, self.retaken) = Default::default();
        self.known.iter_mut().for_each(KnownStacks::forget_ids);
    }

    pub fn of_sample(
        &mut self,
        sample: &Sample<'_>,
        at: Moment,
        process: &mut Process,
        writer: &mut TraceWriter,
    ) -> Option<StackId> {
        if let Some(stack) = sample.user.and_then(|user| self.retaken(&user, at, process, writer)) {
            return Some(stack);
        }
        let addresses: Vec<_> = sample.kernel_addresses().collect();
        let user =
            sample.user.and_then(|user| self.of_user(&user, !addresses.is_empty(), at, process, writer).0);
        self.with_kernel(user, &addresses, true, writer)
    }

    /// For a tracepoint's hit.
    pub fn of_hit(
        &mut self,
        hit: &Sample<'_>,
        at: Moment,
        process: &mut Process,
        writer: &mut TraceWriter,
    ) -> Option<StackId> {
        let user = hit.user.and_then(|user| self.of_user(&user, true, at, process, writer).0);
        let addresses =
            hit.kernel_addresses().skip_while(|&address| self.kernel_names.is_of_tracing(address));
        let addresses: Vec<_> = addresses.collect();
        self.with_kernel(user, &addresses, false, writer)
    }

    pub fn begin_round(&mut self) {
        self.round += 1;
        self.retaken.clear();
    }

    pub fn of_event(
        &mut self,
        event: &Event<'_>,
        at: Moment,
        process: &mut Process,
        writer: &mut TraceWriter,
    ) -> Option<StackId> {
        let kernel_half = RecordBytes::new(event.kernel_stack, &[]);
        let is_timer_sample = event.kind == Kind::TimerSample;
        let user = match &event.user {
            UserHalf::Absent => None,
            UserHalf::Copied(user) => {
                let is_in_kernel = !is_timer_sample || addresses_in(kernel_half).next().is_some();
                let (stack, is_whole) = self.of_user(user, is_in_kernel, at, process, writer);
                let has_other_frames = !matches!(user.script, ScriptFrames::NotRead)
                    || process.runtime.as_ref().is_some_and(|runtime| runtime.has_frames_of_its_own());
                // Samples seldom come twice from one instruction.
                if let Some(stack) = stack.filter(|_| is_whole && !is_timer_sample && !has_other_frames) {
                    self.note_sighting(event.time_ns, at.pid, user, stack, &process.space);
                }
                stack
            }
            UserHalf::Known(number) => self.of_known(*number, &process.space, writer),
            UserHalf::NoRoom => {
                writer.diagnose(&diagnostics::LOST_STACKS, 1, Some(at.time_ns));
                Some(writer.broken_root())
            }
        };
        if is_timer_sample {
            return self.with_kernel(user, &Vec::from_iter(addresses_in(kernel_half)), true, writer);
        }
        if event.kernel_stack.is_empty() {
            return user;
        }
        let key = (user, self.joined.hasher().hash_one(event.kernel_stack));
        self.joined.get(&key).copied().unwrap_or_else(|| {
            let addresses = kernel_half.words();
            let addresses: Vec<_> =
                addresses.skip_while(|&address| self.kernel_names.is_of_tracing(address)).collect();
            let stack = self.with_kernel(user, &addresses, false, writer);
            self.joined.insert(key, stack);
            stack
        })
    }

    /// Of the stack that was just walked.
    fn note_sighting(
        &mut self,
        time_ns: u64,
        pid: u32,
        user: &UserStack<'_>,
        stack: StackId,
        space: &AddressSpace,
    ) {
        let Some(known) = &mut self.known else { return };
        let Walked { places, words, .. } = &mut self.walked;
        words.retain(|&(_, value)| space.place_of(value).is_some());
        // Otherwise some caller was found in another way, which the kernel could not check.
        if words.len() + 1 == places.len() {
            known.sighted(time_ns, pid, (user.registers.pc, user.registers.sp()), stack, words);
        }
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
        self.walked.clear();
        self.walked.places = inside.map_while(|address| space.place_of(address)).collect();
        let is_broken = self.walked.places.len() < known.addresses.len();
        let stack = self.intern(space, is_broken, writer);
        self.known.as_mut()?.get(number)?.stack = Some((space.version, stack));
        stack
    }

    /// Also tells whether the walk reached the start of the thread.
    fn of_user(
        &mut self,
        user: &UserStack<'_>,
        is_in_kernel: bool,
        at: Moment,
        process: &mut Process,
        writer: &mut TraceWriter,
    ) -> (Option<StackId>, bool) {
        // While the kernel loads a program the thread has no user stack, only the old program's registers.
        process.is_starting &= process.space.place_of(user.registers.pc).is_none() || user.bytes.len() == 0;
        if process.is_starting && is_in_kernel {
            return (None, true);
        }
        let is_whole = self.walk(user, at, process);
        (self.of_walked(user, is_whole, at, process, writer), is_whole)
    }

    fn of_walked(
        &mut self,
        user: &UserStack<'_>,
        is_whole: bool,
        at: Moment,
        process: &mut Process,
        writer: &mut TraceWriter,
    ) -> Option<StackId> {
        writer.names.processes[process.row].bits = Some(if user.is_32_bit { 32 } else { 64 });
        if let Some(problem) = process.runtime.as_mut().and_then(|runtime| runtime.take_problem()) {
            writer.diagnose_with(&diagnostics::RUNTIME_NOT_READ, None, || problem);
        }
        if !is_whole {
            writer.diagnose(&diagnostics::BROKEN_STACKS, 1, Some(at.time_ns));
        }
        self.intern(&process.space, !is_whole, writer)
    }

    fn walk(&mut self, user: &UserStack<'_>, at: Moment, process: &mut Process) -> bool {
        let space = &process.space;
        self.walked.clear();
        if user.is_32_bit {
            self.walked.places.extend(space.place_of(user.registers.pc));
            return false;
        }
        user.bytes.touch(FETCHED_BYTES);
        let thread = process.threads.get_mut(&at.tid);
        let (slots, open_calls) =
            thread.map(|thread| (&mut thread.outer_slots, &thread.open_calls[..])).unzip();
        let outer_slots = slots.as_ref().map_or(&[][..], |slots| slots.list(user.outer.version));
        let copy = StackCopy { user, outer_slots };
        let compiler = process.runtime.as_mut().filter(|runtime| runtime.generates_code());
        if compiler.is_some() {
            self.last_look_ns = Some(at.time_ns);
        }
        let Self { unwinder, walked, .. } = self;
        let open_calls = open_calls.unwrap_or_default();
        let end = Walk { unwinder, space, copy, open_calls, time_ns: at.time_ns, walked }.run(compiler);
        if let (End::OutOfBytes(last), Some(slots), Some(deep)) = (&end, slots, &mut self.deep) {
            let copy = StackCopy { user, outer_slots: &[] };
            let walk =
                CutShort { pid: at.pid, tid: at.tid, space, copy, last: *last, words: &self.walked.words };
            if deep.study(&walk, slots, self.round, &mut self.unwinder) {
                self.last_look_ns = Some(at.time_ns);
            }
        }
        let is_whole = matches!(end, End::ThreadStart);
        process
            .runtime
            .as_mut()
            .is_none_or(|runtime| runtime.interleave(user, space, &mut self.walked, is_whole))
            && is_whole
    }

    /// The stack of the places that were walked.
    fn intern(&mut self, space: &AddressSpace, is_broken: bool, writer: &mut TraceWriter) -> Option<StackId> {
        let frames = &mut self.frames_of_walk;
        frames.extend(is_broken.then(|| writer.named_frame(tracewell_model::BROKEN)));
        let mut calls = self.walked.calls.iter().rev().peekable();
        for position in (0..=self.walked.places.len()).rev() {
            // The library that samples heaps is no part of the program's calls.
            let place =
                self.walked.places.get(position).filter(|&&place| !space.binary(place).is_heap_sampler);
            frames.extend(place.map(|&place| self.frames.at(space, place, writer)));
            while let Some((_, call)) = calls.next_if(|(within, _)| *within >= position) {
                frames.push(self.frames.of_call(call, writer));
            }
        }
        let mut stack = None;
        for (depth, frame) in frames.drain(..).enumerate() {
            if self.previous.get(depth).is_none_or(|&(known, _)| known != frame) {
                self.previous.truncate(depth);
                self.previous.push((frame, writer.stack(stack, frame)));
            }
            stack = Some(self.previous[depth].1);
        }
        stack
    }
}

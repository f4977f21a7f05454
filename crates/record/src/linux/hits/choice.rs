//! Which tracepoints serve each flag.

use std::collections::BTreeSet;
use std::ffi::CString;

use super::decode::{Decoder, Tracepoint};
use super::descriptors::CHANGING;
use crate::flags::{self, Flags};
use crate::linux::bpf::calls::{self, BlocksOn, CALLS, Call, Shape};
use crate::linux::perf::{Event, Extra, Target};
use crate::linux::providers::Tracefs;

/// Each hit takes this much of the ring, however little stack there is.
const STACK_BYTES: u32 = 16 << 10;
/// Enough for a path that is built on the stack, or is an argument of a small program.
const PATH_BYTES: u32 = 12 << 10;
/// They wait on nothing that an argument names, but their waits should have their names.
const WAITING: &str =
    "nanosleep clock_nanosleep pause wait4 waitid rt_sigsuspend rt_sigtimedwait sched_yield";

#[derive(Default)]
pub struct Offer {
    /// The flags that it serves.
    pub flags: Vec<&'static str>,
    pub extras: Vec<Extra>,
    pub decoder: Decoder,
}

struct Chooser<'a> {
    tracefs: Tracefs,
    stacks: &'a Flags,
    /// Leaves out the recorder's own hits.
    own_tid: Option<u32>,
    offer: Offer,
}

impl Chooser<'_> {
    /// `None` if the kernel has no such tracepoint, or refuses it.
    fn extra(&mut self, tracepoint: Tracepoint, with_kernel_frames: bool, stack_bytes: u32) -> Option<Extra> {
        let id = self.offer.decoder.learn(tracepoint, &self.tracefs)?;
        let event = Event::hits(id, with_kernel_frames, stack_bytes);
        event.open(Target::OwnThread, None).ok()?;
        Some(Extra { event, filter: None, is_of_any_task: false })
    }

    fn with_stack_of(&mut self, tracepoint: Tracepoint, flag: &str) -> Option<Extra> {
        let has_stack = self.stacks.has(flag);
        self.extra(tracepoint, has_stack, if has_stack { STACK_BYTES } else { 0 })
    }

    fn of_any_task(&mut self, tracepoint: Tracepoint, with_kernel_frames: bool) -> Option<Extra> {
        Some(Extra { is_of_any_task: true, ..self.extra(tracepoint, with_kernel_frames, 0)? })
    }

    fn serve(&mut self, flags: &[&'static str], extras: impl IntoIterator<Item = Option<Extra>>) {
        if let Some(extras) = extras.into_iter().collect::<Option<Vec<_>>>() {
            self.offer.flags.extend(flags);
            self.offer.extras.extend(extras);
        }
    }

    /// With no `numbers`, it is for all calls.
    fn of_calls(
        &mut self,
        tracepoint: Tracepoint,
        numbers: Option<&BTreeSet<usize>>,
        stack_bytes: u32,
    ) -> Option<Extra> {
        let tests =
            numbers.map(|numbers| Vec::from_iter(numbers.iter().map(|number| format!("id=={number}"))));
        let conditions = [
            tests.map(|tests| format!("({})", tests.join("||"))),
            self.own_tid.map(|tid| format!("common_pid!={tid}")),
        ];
        let condition = Vec::from_iter(conditions.into_iter().flatten()).join("&&");
        let filter = CString::new(condition).ok().filter(|condition| !condition.is_empty());
        Some(Extra { filter, ..self.extra(tracepoint, false, stack_bytes)? })
    }

    fn serve_calls(&mut self, wanted: &Flags) {
        let table = calls::table(wanted);
        let numbers_where = |is_wanted: &dyn Fn(Call) -> bool| -> BTreeSet<usize> {
            (0..CALLS).filter(|&place| is_wanted(table[place])).map(|place| place % (CALLS / 2)).collect()
        };
        let is_on_file = |call: Call| {
            matches!(
                call.shape,
                Shape::OnDescriptor | Shape::Copies | Shape::Closes | Shape::OnPath | Shape::Opens
            )
        };
        let may_block = |call: Call| call.blocks_on != BlocksOn::NothingKnown || call.is_among(WAITING);
        let all = numbers_where(&|call| {
            is_on_file(call) || call.is_among(CHANGING) || wanted.has(flags::CSWITCH) && may_block(call)
        });
        let with_rows = numbers_where(&|call| wanted.has(flags::FILE_IO) && is_on_file(call));
        let has_stacks = self.stacks.has(flags::SYSCALL) || self.stacks.has(flags::FILE_IO);
        let path_bytes = if wanted.has(flags::FILE_IO) { PATH_BYTES } else { 0 };
        let bytes = if has_stacks { STACK_BYTES } else { path_bytes };
        let mut extras = Vec::new();
        if wanted.has(flags::SYSCALL) {
            extras.extend([
                self.of_calls(Tracepoint::Enter, None, 0),
                self.of_calls(Tracepoint::Exit, None, bytes),
            ]);
        } else {
            extras.push(self.of_calls(Tracepoint::Enter, Some(&all), 0));
            extras.push(self.of_calls(Tracepoint::Exit, Some(&(&all - &with_rows)), 0));
            if !with_rows.is_empty() {
                extras.push(self.of_calls(Tracepoint::Exit, Some(&with_rows), bytes));
            }
        }
        self.serve(&[flags::SYSCALL, flags::FILE_IO], extras);
    }
}

/// What tracepoints can give of `wanted`. In a recording of the whole machine, this thread's own calls are left out.
pub fn offer(wanted: &Flags, stacks: &Flags, is_of_machine: bool) -> Offer {
    const SERVED: [&str; 4] = [flags::CSWITCH, flags::SYSCALL, flags::FILE_IO, flags::DISK_IO];
    let is_needed = SERVED.iter().any(|flag| wanted.has(flag));
    let Some(tracefs) = is_needed.then(Tracefs::open).and_then(Result::ok) else { return Offer::default() };
    let own_tid = is_of_machine.then(|| rustix::thread::gettid().as_raw_pid().cast_unsigned());
    let mut chooser = Chooser { tracefs, stacks, own_tid, offer: Offer::default() };
    chooser.serve_calls(wanted);
    if wanted.has(flags::CSWITCH) {
        let switches = chooser.with_stack_of(Tracepoint::Switch, flags::CSWITCH);
        chooser.serve(&[flags::CSWITCH], [switches]);
    }
    if wanted.has(flags::DISPATCHER) {
        // The kernel's frames tell which interrupt woke a thread. Only recorded threads' own wake-ups copy a stack.
        let mut wakes = vec![chooser.of_any_task(Tracepoint::Wake, true)];
        if stacks.has(flags::DISPATCHER) {
            wakes.push(chooser.with_stack_of(Tracepoint::Wake, flags::DISPATCHER));
        }
        chooser.serve(&[flags::DISPATCHER], wakes);
    }
    if wanted.has(flags::DISK_IO) {
        let requests = [
            chooser.with_stack_of(Tracepoint::Request, flags::DISK_IO),
            chooser.of_any_task(Tracepoint::Completion, false),
        ];
        chooser.serve(&[flags::DISK_IO], requests);
    }
    chooser.offer
}

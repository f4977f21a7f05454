//! Gives rows their stacks.
//!
//! A stack is written after its event, whole or as a kernel half and a user half, each as addresses or as a
//! key. The user half is walked only when the thread leaves the kernel, and then once for all the events
//! since it entered. A row always holds the best stack known so far, so nothing is lost if the rest never comes.

mod addresses;
mod intern;
mod kernel_start;
mod keys;
mod owners;
mod tickets;

use tracewell_base::{Cursor, FastMap};
use tracewell_model::{Id, ProcessId, RowRef, StackId, ThreadId, TraceWriter};

pub use addresses::{Addresses, KernelStart};
use intern::{Interner, Place, single_frame};
pub use kernel_start::find_kernel_start;
pub use owners::Owner;
use tickets::Tickets;
pub use tickets::{Target, Ticket};

use crate::container::clock::Timebase;
use crate::container::record::{Record, item};
use crate::dense::grown;
use crate::diagnostics;
use crate::ids::{Half, IDLE, SYSTEM, hook};

/// The time, pid and tid that open a stack record's payload.
const OWNER_BYTES: usize = 16;
/// A thread that has gathered this many kernel halves is not coming back from the kernel.
const MAX_WAITING: usize = 1 << 16;

/// A stack record, reduced to what the serial stage needs.
pub struct StackRecord {
    owner_ns: i64,
    pub pid: u32,
    pub tid: u32,
    /// `None` for a whole stack.
    half: Option<Half>,
    is_key: bool,
    is_64_bit: bool,
    /// The key, or the hash of the addresses. As two words it needs no padding.
    identity: [u64; 2],
}

impl StackRecord {
    #[inline]
    fn hash(&self) -> u128 {
        u128::from(self.identity[1]) << 64 | u128::from(self.identity[0])
    }

    #[inline]
    pub fn parse(id: u16, record: &Record, timebase: Timebase) -> Option<Self> {
        let mut fields = record.fields();
        let owner_ns = timebase.to_ns(fields.i64()?);
        let pid = fields.u32()?;
        let tid = fields.u32()?;
        let (half, identity) = match id {
            hook::STACK_KERNEL_KEY => (Some(Half::Kernel), [fields.pointer()?, 0]),
            hook::STACK_USER_KEY => (Some(Half::User), [fields.pointer()?, 0]),
            _ => {
                let addresses = Addresses::rest_of(fields);
                let hash = addresses.hash_from(0);
                (addresses.half(), [hash as u64, (hash >> 64) as u64])
            }
        };
        Some(Self {
            owner_ns,
            pid,
            tid,
            half,
            is_key: id != hook::STACK,
            is_64_bit: record.is_64_bit,
            identity,
        })
    }
}

/// A row that has only its kernel half.
struct Waiting {
    target: Target,
    kernel: StackId,
}

#[derive(Default)]
struct InKernel {
    /// For each thread, its rows that wait for a user half, oldest first.
    waiting: Vec<Vec<Waiting>>,
    tickets: Tickets,
}

impl InKernel {
    /// Gives a half, or a whole stack, to its owner and to the rows that wait for it. Returns whether any took it.
    #[inline]
    fn attach(&mut self, writer: &mut TraceWriter, owner: Option<&mut Owner>, part: Part) -> bool {
        let completed = part.half == Some(Half::User) && self.complete(writer, &part);
        let Some(owner) = owner else { return completed };
        let kernel_before = owner.kernel;
        if part.half == Some(Half::Kernel) {
            // Windows 7 can write a kernel half in several pieces, the innermost first.
            owner.kernel =
                Some(owner.kernel.map_or(part.stack, |inner| writer.join_stacks(part.stack, inner)));
        } else {
            owner.user = Some(part.stack);
        }
        let stack = match (owner.user, owner.kernel) {
            (Some(user), Some(kernel)) => writer.join_stacks(user, kernel),
            (None, Some(kernel)) => {
                self.wait(writer, owner, &part, kernel, kernel_before.is_some());
                kernel
            }
            (_, None) => part.stack,
        };
        self.tickets.set_stack(writer, owner.target, stack);
        true
    }

    fn wait(&mut self, writer: &TraceWriter, owner: &Owner, part: &Part, kernel: StackId, again: bool) {
        let has_user_mode = |&thread: &ThreadId| {
            !matches!(writer.names.process_of(thread).and_then(|process| process.pid), Some(IDLE | SYSTEM))
        };
        let Some(thread) = part.thread.filter(has_user_mode) else { return };
        let waiting = grown(&mut self.waiting, thread.index());
        waiting.pop_if(|last| again && last.target == owner.target);
        if waiting.len() == MAX_WAITING {
            waiting.drain(..MAX_WAITING / 2);
        }
        waiting.push(Waiting { target: owner.target, kernel });
    }

    #[inline]
    fn complete(&mut self, writer: &mut TraceWriter, user: &Part) -> bool {
        let waiting = user.thread.and_then(|thread| self.waiting.get_mut(thread.index()));
        let Some(waiting) = waiting.filter(|waiting| !waiting.is_empty()) else { return false };
        for row in waiting.drain(..) {
            let stack = writer.join_stacks(user.stack, row.kernel);
            self.tickets.set_stack(writer, row.target, stack);
        }
        true
    }
}

/// A half of a thread's stack, or with no `half` all of it.
struct Part {
    stack: StackId,
    half: Option<Half>,
    thread: Option<ThreadId>,
}

#[derive(Default)]
pub struct Stacks {
    pub kernel_start: KernelStart,
    owners: owners::Owners,
    in_kernel: InKernel,
    interner: Interner,
    keys: keys::Keys,
    /// Stackless samples of threads whose process is not known yet: a placeholder and its first time.
    unplaced: FastMap<(ThreadId, u64), (StackId, i64)>,
}

#[inline]
fn process_of(writer: &TraceWriter, thread: Option<ThreadId>, half: Option<Half>) -> Option<ProcessId> {
    writer.names.threads[thread.filter(|_| half != Some(Half::Kernel))?].process
}

impl Stacks {
    /// Notes a row that stack records may follow.
    #[inline]
    pub fn expect(&mut self, writer: &mut TraceWriter, owner: Owner) {
        while let Some(old) = self.owners.pop_expired(owner.time_ns) {
            self.retire(writer, old);
        }
        self.owners.push(owner);
    }

    /// Notes a record that stack records may follow, and whose row comes later.
    #[inline]
    pub fn reserve(&mut self, writer: &mut TraceWriter, time_ns: i64, thread: Option<ThreadId>) -> Ticket {
        let ticket = self.issue(false);
        self.expect(writer, Owner::new(Target::Ticket(ticket), time_ns, thread));
        ticket
    }

    #[inline]
    pub fn issue(&mut self, shares: bool) -> Ticket {
        self.in_kernel.tickets.issue(shares)
    }

    #[inline]
    pub fn redeem(&mut self, writer: &mut TraceWriter, ticket: Ticket, row: RowRef) {
        self.in_kernel.tickets.redeem(writer, ticket, row);
    }

    #[inline]
    pub fn anticipate(&self, stack: &StackRecord) {
        self.interner.anticipate(stack.hash(), if stack.half == Some(Half::Kernel) { 0 } else { stack.pid });
    }

    /// Takes a stack record. `record` is called only if its addresses are needed.
    #[inline]
    pub fn add<'a>(
        &mut self,
        writer: &mut TraceWriter,
        stack: &StackRecord,
        thread: Option<ThreadId>,
        time_ns: i64,
        record: impl Fn() -> Option<Record<'a>>,
    ) {
        let kernel_start = self.kernel_start;
        let addresses = || {
            let bytes = record().and_then(|record| record.payload.get(OWNER_BYTES..));
            Addresses::new(bytes.unwrap_or_default(), stack.is_64_bit).split_at(kernel_start)
        };
        // Parsing knows only the usual start of the kernel.
        let is_known = stack.is_64_bit || stack.is_key || kernel_start == KernelStart::default();
        let half = if is_known { stack.half } else { addresses().half() };
        let owner = self.owners.find(stack.owner_ns, thread, half);
        // A late walk sees code that was loaded after its event, so its addresses are of its own time.
        let place = Place::now(writer, process_of(writer, thread, half), time_ns);
        let id = if let Some(half) = half.filter(|_| stack.is_key) {
            let in_half = |&address: &u64| {
                kernel_start.is_kernel_address(address, stack.is_64_bit) == (half == Half::Kernel)
            };
            let innermost = owner.as_ref().and_then(|owner| owner.address).filter(in_half);
            Some(self.keys.refer(writer, (stack.identity[0], Some(half)), place, innermost))
        } else {
            self.interner.hashed(writer, place, stack.hash(), addresses)
        };
        let Some(id) = id else { return };
        if !self.in_kernel.attach(writer, owner, Part { stack: id, half, thread }) {
            writer.diagnose(&diagnostics::ORPHAN_STACKS, 1, Some(stack.owner_ns));
        }
    }

    /// Takes the stack in a record's extended items, if it has one.
    pub fn add_inline(&mut self, writer: &mut TraceWriter, mut owner: Owner, record: &Record) {
        let wide = record.item(item::STACK_64).map(Cursor::new);
        let narrow = || Some(Cursor::new(record.item(item::STACK_32)?).with_64_bit_pointers(false));
        let Some(mut fields) = wide.or_else(narrow) else {
            return self.add_inline_key(writer, owner, record);
        };
        let Some(match_id) = fields.u64() else { return };
        let addresses = Addresses::rest_of(fields).split_at(self.kernel_start);
        // A match id says that the other half comes with another event.
        let half = addresses.half().filter(|_| match_id != 0);
        let thread = owner.thread;
        let place = Place::now(writer, process_of(writer, thread, half), owner.time_ns);
        if let Some(stack) = self.interner.intern(writer, place, addresses) {
            self.in_kernel.attach(writer, Some(&mut owner), Part { stack, half, thread });
        }
    }

    /// With stack caching, an event has a key in place of its stack. A match id comes before that.
    fn add_inline_key(&mut self, writer: &mut TraceWriter, mut owner: Owner, record: &Record) {
        let wide = || Cursor::new(record.item(item::STACK_KEY_64)?).skip(8)?.u64();
        let narrow = || Some(Cursor::new(record.item(item::STACK_KEY_32)?).skip(8)?.u32()?.into());
        let Some(key) = wide().or_else(narrow) else { return };
        let thread = owner.thread;
        let place = Place::now(writer, process_of(writer, thread, None), owner.time_ns);
        let stack = self.keys.refer(writer, (key, None), place, None);
        self.in_kernel.attach(writer, Some(&mut owner), Part { stack, half: None, thread });
    }

    /// Gives a row a stack that needs no joining.
    pub fn set_whole(
        &mut self,
        writer: &mut TraceWriter,
        target: Target,
        process: Option<ProcessId>,
        addresses: Addresses,
        time_ns: i64,
    ) {
        let addresses = addresses.split_at(self.kernel_start);
        if let Some(stack) = self.interner.intern(writer, Place::now(writer, process, time_ns), addresses) {
            self.in_kernel.tickets.set_stack(writer, target, stack);
        }
    }

    pub fn define_key(&mut self, writer: &mut TraceWriter, key: u64, addresses: Addresses) {
        self.keys.define(writer, &mut self.interner, key, addresses.split_at(self.kernel_start));
    }

    /// A sample that got no stack gets one frame: the instruction that it interrupted.
    #[inline]
    fn retire(&mut self, writer: &mut TraceWriter, owner: Owner) {
        let Owner { kernel: None, user: None, address: Some(address), thread: Some(thread), .. } = owner
        else {
            return;
        };
        let stack = match writer.names.threads[thread].process {
            None => {
                self.unplaced
                    .entry((thread, address))
                    .or_insert_with(|| (writer.defer_stack(), owner.time_ns))
                    .0
            }
            process => single_frame(writer, process, address, owner.time_ns),
        };
        self.in_kernel.tickets.set_stack(writer, owner.target, stack);
    }

    pub fn finish(mut self, writer: &mut TraceWriter) {
        while let Some(owner) = self.owners.pop() {
            self.retire(writer, owner);
        }
        let mut unplaced: Vec<_> = self.unplaced.into_iter().collect();
        unplaced.sort_unstable_by_key(|&(_, (placeholder, _))| placeholder);
        for ((thread, address), (placeholder, time_ns)) in unplaced {
            let stack = single_frame(writer, writer.names.threads[thread].process, address, time_ns);
            writer.define_stack(placeholder, stack);
        }
        self.keys.finish(writer);
    }
}

//! The lines that xperf has for the rows of the kernel's tables.

use std::collections::VecDeque;

use serde_json::Value;
use tracewell_model::tables::{
    Allocation, DiskIo, Fault, FileIo, Interrupt, Mark, Network, Registry, Sample, SampleKind, Slice, Span,
    Syscall, Wait,
};
use tracewell_model::{Row, Table};

use super::fields::Fields;
use super::layouts::{self, Layout};
use super::line::{Frame, Line};
use super::queue::Queue;
use crate::xperf::lines::UNKNOWN;

/// One row of a table.
pub struct Event {
    pub time_ns: i64,
    /// What was sampled or done.
    pub name: String,
    pub fields: Fields,
    pub stack: Vec<Frame>,
}

pub struct Dump {
    pub queue: Queue,
    /// Of the disk requests that are yet to come.
    pub service_times_ns: VecDeque<Option<i64>>,
}

pub struct LaidOut {
    pub table: &'static Table,
    pub add: fn(&mut Dump, Event),
}

pub const LAID_OUT: &[LaidOut] = &[
    LaidOut { table: Sample::TABLE, add: add_sample },
    LaidOut { table: Slice::TABLE, add: add_slice },
    LaidOut { table: Wait::TABLE, add: add_wait },
    LaidOut { table: DiskIo::TABLE, add: add_disk_request },
    LaidOut { table: FileIo::TABLE, add: add_file_operation },
    LaidOut { table: Fault::TABLE, add: add_fault },
    LaidOut { table: Interrupt::TABLE, add: add_interrupt },
    LaidOut { table: Syscall::TABLE, add: add_syscall },
    LaidOut { table: Network::TABLE, add: add_packet },
    LaidOut { table: Allocation::TABLE, add: add_allocation },
    LaidOut { table: Registry::TABLE, add: |dump, event| dump.at_start(&layouts::REGISTRY, event) },
    LaidOut { table: Mark::TABLE, add: |dump, event| dump.at_start(&layouts::MARK, event) },
    // A span only repeats the events that start and stop it.
    LaidOut { table: Span::TABLE, add: |_, _| {} },
];

impl Event {
    fn end_ns(&self) -> Option<i64> {
        Some(self.time_ns.saturating_add(self.fields.int("duration_ns")?))
    }

    fn with(self, name: &str, value: impl Into<Value>) -> Self {
        Self { fields: self.fields.with(name, value), ..self }
    }

    fn with_routine(self) -> Self {
        let fields = &self.fields;
        let module = if fields.get("module").is_some() { fields.text("module") } else { UNKNOWN.into() };
        let function = fields.text(if fields.get("function").is_some() { "function" } else { "name" });
        self.with("routine", format!("{module}!{function}"))
    }
}

impl Dump {
    fn at_start(&mut self, layout: &'static Layout, event: Event) {
        self.queue.add_line(event.time_ns, Line::new(layout, event.fields, event.stack));
    }

    fn at_end(&mut self, layout: &'static Layout, event: Event) {
        let end_ns = event.end_ns().unwrap_or(event.time_ns);
        self.queue.add_line(end_ns, Line::new(layout, event.fields, event.stack));
    }

    /// The stack follows the first line. There is no second if the end was not seen.
    fn at_both(&mut self, start: &'static Layout, end: &'static Layout, event: Event) {
        let last = event.end_ns().map(|end_ns| (end_ns, event.fields.clone()));
        self.at_start(start, event);
        if let Some((end_ns, fields)) = last {
            self.queue.add_line(end_ns, Line::new(end, fields, Vec::new()));
        }
    }
}

fn add_sample(dump: &mut Dump, sample: Event) {
    let is_timer = sample.name == SampleKind::cpu().name || sample.name == SampleKind::MEASURED;
    let address = sample.stack.first().and_then(|innermost| innermost.address);
    let code = sample.stack.first().map(|innermost| innermost.code.clone());
    let start = sample.stack.last().map(|outermost| outermost.code.clone());
    let sample = sample.with("address", address).with("code", code).with("start", start);
    dump.at_start(if is_timer { &layouts::SAMPLE } else { &layouts::COUNTER_SAMPLE }, sample);
}

fn add_slice(dump: &mut Dump, slice: Event) {
    dump.queue.add_slice(slice.time_ns, slice.end_ns().unwrap_or(slice.time_ns), slice.fields);
}

fn add_wait(dump: &mut Dump, wait: Event) {
    let fields = &wait.fields;
    if let Some((end_ns, ready_ns)) = wait.end_ns().zip(fields.int("ready_ns"))
        && fields.flag("preempted") != Some(true)
    {
        let names = fields.get("waker_stack").and_then(Value::as_array).into_iter().flatten();
        let stack =
            names.rev().filter_map(Value::as_str).map(|name| Frame { address: None, code: name.into() });
        let line = Line::new(&layouts::READY_THREAD, fields.clone(), stack.collect());
        dump.queue.add_line(end_ns.saturating_sub(ready_ns), line);
    }
    dump.queue.add_wait(wait.fields, wait.stack);
}

fn add_disk_request(dump: &mut Dump, request: Event) {
    let request = request.with("service_ns", dump.service_times_ns.pop_front().flatten());
    match &*request.name {
        "read" => dump.at_both(&layouts::DISK_READ_INIT, &layouts::DISK_READ, request),
        "write" => dump.at_both(&layouts::DISK_WRITE_INIT, &layouts::DISK_WRITE, request),
        "flush" => dump.at_both(&layouts::DISK_FLUSH_INIT, &layouts::DISK_FLUSH, request),
        _ => dump.at_both(&layouts::DISK_OTHER_INIT, &layouts::DISK_OTHER, request),
    }
}

fn add_file_operation(dump: &mut Dump, operation: Event) {
    let start = match &*operation.name {
        "read" => &layouts::FILE_READ,
        "write" => &layouts::FILE_WRITE,
        "open" | "create" => &layouts::FILE_CREATE,
        "cleanup" => &layouts::FILE_CLEANUP,
        "close" => &layouts::FILE_CLOSE,
        "flush" => &layouts::FILE_FLUSH,
        "delete" => &layouts::FILE_DELETE,
        "rename" => &layouts::FILE_RENAME,
        _ => &layouts::FILE_OTHER,
    };
    dump.at_both(start, &layouts::FILE_END, operation.with("type", start.name));
}

fn add_fault(dump: &mut Dump, fault: Event) {
    if fault.name == "hard" {
        dump.at_end(&layouts::HARD_FAULT, fault);
    } else {
        dump.at_start(&layouts::PAGE_FAULT, fault);
    }
}

fn add_interrupt(dump: &mut Dump, interrupt: Event) {
    let layout = if interrupt.name == "interrupt" {
        &layouts::INTERRUPT
    } else if interrupt.fields.text("name").eq_ignore_ascii_case("timer") {
        &layouts::TIMER_DPC
    } else {
        &layouts::DPC
    };
    dump.at_end(layout, interrupt.with_routine());
}

fn add_syscall(dump: &mut Dump, call: Event) {
    dump.at_both(&layouts::SYSCALL_ENTER, &layouts::SYSCALL_EXIT, call.with_routine());
}

fn add_packet(dump: &mut Dump, packet: Event) {
    let layout = match (&*packet.fields.text("protocol"), &*packet.name) {
        ("udp", "send") => &layouts::UDP_SEND,
        ("udp", "receive") => &layouts::UDP_RECEIVE,
        ("udp", _) => &layouts::UDP_OTHER,
        (_, "send") => &layouts::TCP_SEND,
        (_, "receive") => &layouts::TCP_RECEIVE,
        (_, "connect") => &layouts::TCP_CONNECT,
        (_, "accept") => &layouts::TCP_ACCEPT,
        (_, "disconnect") => &layouts::TCP_DISCONNECT,
        (_, "retransmit") => &layouts::TCP_RETRANSMIT,
        _ => &layouts::TCP_OTHER,
    };
    dump.at_start(layout, packet);
}

fn add_allocation(dump: &mut Dump, allocation: Event) {
    let fields = &allocation.fields;
    let layout = match (&*fields.text("kind"), &*allocation.name) {
        // The runtime's own event says the same as the first, and the second is of no block.
        ("managed", _) | (_, Allocation::FREES_LOST) => return,
        ("virtual", "free" | "decommit") => &layouts::VIRTUAL_FREE,
        ("virtual", _) => &layouts::VIRTUAL_ALLOC,
        ("pool", "free") => &layouts::POOL_FREE,
        ("pool", _) => &layouts::POOL_ALLOC,
        (_, "free" | "decommit") => &layouts::HEAP_FREE,
        _ => &layouts::HEAP_ALLOC,
    };
    let end = fields.int("address").zip(fields.int("bytes")).map(|(start, bytes)| start.wrapping_add(bytes));
    dump.at_start(layout, allocation.with("end", end));
}

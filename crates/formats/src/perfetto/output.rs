//! What every kind of packet writes to. Times are on the trace's clock until the end.

use tracewell_model::tables::{Counter, Event, EventType};
use tracewell_model::{EventTypeId, NameId, ProcessId, StackId, ThreadId, TraceWriter};

use super::clocks::Clocks;
use super::slices::Slices;
use super::tasks::Tasks;
use crate::diagnostics;

pub struct Output<'a> {
    pub writer: &'a mut TraceWriter,
    pub clocks: Clocks,
    pub tasks: Tasks,
    pub slices: Slices,
    pub first_ns: i64,
    pub last_ns: i64,
}

impl Output<'_> {
    #[inline]
    pub fn include(&mut self, time_ns: i64) {
        self.first_ns = self.first_ns.min(time_ns);
        self.last_ns = self.last_ns.max(time_ns);
    }

    #[inline]
    pub fn thread(&mut self, tid: u32, time_ns: i64) -> ThreadId {
        self.tasks.thread(tid, time_ns, self.writer)
    }

    #[inline]
    pub fn thread_in(&mut self, pid: u32, tid: Option<u32>, time_ns: i64) -> ThreadId {
        self.tasks.thread_in(pid, tid, time_ns, self.writer)
    }

    pub fn process(&mut self, pid: u32, time_ns: i64) -> ProcessId {
        self.tasks.process(pid, time_ns, self.writer)
    }

    pub fn reading(&mut self, time_ns: i64, process: Option<ProcessId>, name: NameId, value: f64) {
        if !value.is_finite() {
            return self.writer.diagnose(&diagnostics::UNREAD_VALUES, 1, None);
        }
        self.include(time_ns);
        self.writer.push(&Counter { time_ns, process, name, value });
    }

    pub fn named_reading(&mut self, time_ns: i64, process: Option<ProcessId>, name: &str, value: f64) {
        let name = self.writer.name(name);
        self.reading(time_ns, process, name, value);
    }

    pub fn event_type(&mut self, provider: &str, name: &str) -> EventTypeId {
        self.writer.event_type(&EventType {
            provider: provider.into(),
            name: name.into(),
            ..EventType::default()
        })
    }

    pub fn event(
        &mut self,
        time_ns: i64,
        thread: Option<ThreadId>,
        event: EventTypeId,
        fields: Option<String>,
        stack: Option<StackId>,
    ) {
        self.include(time_ns);
        self.writer.push(&Event { time_ns, thread, cpu: None, event, fields, payload: None, stack });
    }

    pub fn bad_record(&mut self) {
        self.writer.diagnose(&diagnostics::BAD_RECORDS, 1, None);
    }
}

//! The events of tracepoints and probes, and the spans between an entry and its exit.

use serde_json::{Map, Value};
use tracewell_model::tables::{self, EventType, Span};
use tracewell_model::{StackId, ThreadId};

use super::Rows;
use crate::linux::bpf::{Event, Task};
use crate::linux::providers::Edge;
use crate::linux::stack_copy::OpenCall;
use crate::trigger::watch::Occurrence;

/// The kernel follows no more returns of one thread than this.
const MOST_OPEN_CALLS: usize = 64;

/// The fields that were read as text.
fn detail_of(fields: &Map<String, Value>) -> Option<String> {
    let texts: Vec<&str> = fields.values().filter_map(Value::as_str).collect();
    (!texts.is_empty()).then(|| texts.join(" "))
}

impl Rows {
    fn open_calls(&mut self, task: Task) -> Option<&mut Vec<OpenCall>> {
        let Task::Known { pid, tid } = task else { return None };
        Some(&mut self.tasks.process(pid, &mut self.writer).threads.get_mut(&tid)?.open_calls)
    }

    fn enter(
        &mut self,
        event: &Event<'_>,
        point: usize,
        detail: Option<String>,
        stack: Option<StackId>,
    ) -> Option<()> {
        let [sp, top_word, ..] = event.values;
        let is_on_stack = self.meanings.points[point].is_function && cfg!(target_arch = "x86_64");
        let return_address = is_on_stack.then_some(top_word);
        let call = OpenCall { point, time_ns: self.tasks.now_ns, sp, return_address, detail, stack };
        let calls = self.open_calls(event.task)?;
        // An earlier call from here or from deeper down was left by an error or by `longjmp`.
        calls.retain(|open| open.point != point || open.sp > sp);
        (calls.len() < MOST_OPEN_CALLS).then(|| calls.push(call))
    }

    fn leave(&mut self, event: &Event<'_>, entry: usize) -> Option<OpenCall> {
        let is_function = self.meanings.points[entry].is_function;
        let sp = event.values[0];
        let calls = self.open_calls(event.task)?;
        let mut entered = calls.iter().enumerate().filter(|(_, call)| call.point == entry);
        // A function's return takes off the stack all that was called from it.
        let (position, _) =
            if is_function { entered.find(|(_, call)| call.sp <= sp)? } else { entered.next_back()? };
        let call = calls.remove(position);
        calls.retain(|open| open.return_address.is_none() || open.sp >= call.sp);
        Some(call)
    }

    fn push_span(&mut self, thread: Option<ThreadId>, call: OpenCall, end_ns: i64, clipped: bool) {
        let span = Span {
            time_ns: call.time_ns,
            duration_ns: (end_ns - call.time_ns).max(0),
            thread,
            name: Some(self.writer.name(self.meanings.points[call.point].span_name())),
            detail: call.detail.map(|text| self.writer.name(&text)),
            clipped,
            stack: call.stack,
        };
        self.writer.push(&span);
    }

    /// Ends the spans that a thread is still in.
    pub(super) fn cut_open_calls(&mut self, pid: u32, tid: u32, end_ns: i64) {
        let Some(thread) = self.tasks.get(pid).and_then(|process| process.threads.get(&tid)) else { return };
        let row = thread.row;
        for call in self.open_calls(Task::Known { pid, tid }).map(std::mem::take).unwrap_or_default() {
            self.push_span(Some(row), call, end_ns, true);
        }
    }

    pub(super) fn cut_open_calls_of_process(&mut self, pid: u32, end_ns: i64) {
        let threads = self.tasks.get(pid).into_iter().flat_map(|process| process.threads.keys());
        for tid in threads.copied().collect::<Vec<u32>>() {
            self.cut_open_calls(pid, tid, end_ns);
        }
    }

    pub fn cut_all_open_calls(&mut self) {
        for (pid, _) in self.tasks.running() {
            self.cut_open_calls_of_process(pid, self.writer.manifest.duration_ns);
        }
    }

    pub(super) fn add_provided(&mut self, event: &Event<'_>) {
        let time_ns = self.tasks.now_ns;
        let thread = self.thread(event.task, event.cpu);
        let stack = self.stack(event);
        let Some(point) = self.meanings.points.get(event.detail as usize) else { return };
        let process = thread.and_then(|thread| self.writer.names.process_of(thread));
        if !point.filters.iter().any(|filter| filter.passes(process)) {
            return;
        }
        let fields = point.decode(event.data);
        let tid = if let Task::Known { tid, .. } = event.task { tid } else { 0 };
        let slow_since_ns = self.triggers.event(&Occurrence {
            time_ns,
            sources: &point.sources,
            process,
            tid,
            fields: &fields,
        });
        let kind =
            EventType { provider: point.provider.clone(), name: point.name.clone(), ..Default::default() };

        let mut ended = None;
        match point.edge {
            Some(Edge::Entry(entry)) => _ = self.enter(event, entry, detail_of(&fields), stack),
            Some(Edge::Exit(entry)) => ended = self.leave(event, entry),
            None => {}
        }
        if let Some(start_ns) =
            slow_since_ns.filter(|&since_ns| ended.as_ref().is_none_or(|call| call.time_ns != since_ns))
        {
            let name = Some(self.writer.name(&kind.name));
            let duration_ns = time_ns - start_ns;
            self.writer.push(&Span {
                time_ns: start_ns,
                duration_ns,
                thread,
                name,
                stack,
                ..Span::default()
            });
        }
        if let Some(call) = ended {
            self.push_span(thread, call, time_ns, false);
        }
        let row = tables::Event {
            time_ns,
            thread,
            cpu: Some(event.cpu),
            event: self.writer.event_type(&kind),
            fields: Some(Value::Object(fields).to_string()),
            payload: None,
            stack,
        };
        self.writer.push(&row);
    }
}

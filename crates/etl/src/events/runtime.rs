//! The .NET runtime's events, and the stacks that the runtime walks itself.

use tracewell_base::FastMap;
use tracewell_dotnet::Provider;
use tracewell_dotnet::runtime::{self, Role};
use tracewell_fields::Occurrence;
use tracewell_model::{ProcessId, ThreadId, TraceWriter};

use super::event::Event;
use super::kinds::Kind;
use super::sink::Sink;
use crate::container::record::Source;
use crate::stacks::{Addresses, Target, Ticket};

pub struct Runtime {
    pub tables: runtime::Runtime<Ticket>,
    /// Each thread's latest runtime event, which a stack walk that follows belongs to.
    latest: FastMap<ThreadId, Target>,
}

impl Default for Runtime {
    fn default() -> Self {
        Self { tables: runtime::Runtime::default().with_images(), latest: FastMap::default() }
    }
}

/// `None` for the events of other providers.
#[inline]
fn identify(writer: &TraceWriter, event: &Event) -> Option<(Provider, u16, ThreadId, ProcessId)> {
    let Source::Event { provider, id, .. } = event.source else { return None };
    Some((Provider::from_guid(provider)?, id, event.thread?, writer.names.threads[event.thread?].process?))
}

impl Runtime {
    /// Returns whether the event is a stack walk that found its event.
    #[inline]
    pub(super) fn add_stack(&mut self, sink: &mut Sink, event: &Event) -> bool {
        let Some((provider, id, thread, process)) = identify(sink.writer, event) else { return false };
        let fields = event.record.fields();
        let walk =
            provider.stack_walk(id, fields).and_then(|walk| Some((walk, self.latest.remove(&thread)?)));
        let Some((addresses, target)) = walk else { return false };
        let addresses = Addresses::new(addresses, event.record.is_64_bit);
        sink.stacks.set_whole(sink.writer, target, Some(process), addresses, event.time_ns);
        true
    }

    #[inline]
    pub(super) fn add(&mut self, sink: &mut Sink, kind: &Kind, event: &Event, occurrence: &Occurrence) {
        if let Some(activity) = kind.triggers.activity {
            self.tables.add_activity(sink, activity, occurrence, event.record.related_activity());
        }
        if let Some(process) = sink.process_of(event.thread).filter(|_| kind.role != Role::Other) {
            self.tables.add_code(sink.writer, kind.role, process, event.time_ns, event.record.fields());
            self.tables.add(sink, kind.role, occurrence);
        }
    }

    /// `target` is what takes the event's stack.
    #[inline]
    pub(super) fn expect_stack(&mut self, kind: &Kind, event: &Event, target: Target) {
        if let (Role::Runtime(..), Some(thread)) = (kind.role, event.thread) {
            self.latest.insert(thread, target);
        }
    }
}

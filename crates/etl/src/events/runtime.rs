//! The .NET runtime's events: names for JIT-compiled code, and the stacks that the runtime walks itself.

use tracewell_dotnet::{CodeEvent, CodeTracker, Provider};
use tracewell_model::{FastMap, ProcessId, ThreadId, TraceWriter};

use super::{Event, Sink};
use crate::container::record::Source;
use crate::stacks::{Addresses, Target};

#[derive(Default)]
pub struct Runtime {
    code: CodeTracker,
    /// Each thread's latest runtime event, which a stack walk that follows belongs to.
    latest: FastMap<ThreadId, Target>,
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

    /// `target` is what takes the event's stack.
    #[inline]
    pub(super) fn add(&mut self, writer: &mut TraceWriter, event: &Event, target: Target) {
        let Some((provider, id, thread, process)) = identify(writer, event) else { return };
        self.latest.insert(thread, target);
        // Precompiled code stays under its image, whose symbols name all of it.
        if let Some(code) =
            CodeEvent::parse(provider, id, event.record.fields()).filter(|code| !code.is_precompiled())
        {
            self.code.apply(writer, process, event.time_ns, code);
        }
    }
}

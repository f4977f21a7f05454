//! The .NET runtime's events: names for JIT-compiled code, and the stacks that the runtime walks itself.

use tracewell_dotnet::{CodeEvent, CodeTracker, Provider};
use tracewell_model::{FastMap, RowRef, ThreadId, TraceWriter};

use super::Event;
use crate::container::record::Source;
use crate::stacks::{Addresses, Stacks};

#[derive(Default)]
pub struct Runtime {
    code: CodeTracker,
    /// Each thread's latest runtime event, which a stack walk that follows belongs to.
    latest: FastMap<ThreadId, RowRef>,
}

impl Runtime {
    /// Does nothing with events of other providers.
    pub(super) fn add(
        &mut self,
        writer: &mut TraceWriter,
        stacks: &mut Stacks,
        event: &Event,
        row: RowRef,
        thread: Option<ThreadId>,
    ) {
        let Source::Event { provider, id, .. } = event.source else { return };
        let (Some(provider), Some(thread)) = (Provider::from_guid(provider), thread) else { return };
        let Some(process) = writer.names.threads[thread].process else { return };
        let fields = event.record.fields();
        if let Some(addresses) = provider.stack_walk(id, fields) {
            let addresses = Addresses::new(addresses, event.record.is_64_bit);
            if let Some(row) = self.latest.remove(&thread) {
                stacks.set_whole(writer, row, Some(process), addresses, event.time_ns);
            }
            return;
        }
        self.latest.insert(thread, row);
        // Precompiled code stays under its image, whose symbols name all of it.
        if let Some(code) = CodeEvent::parse(provider, id, fields).filter(|code| !code.is_precompiled()) {
            self.code.apply(writer, process, event.time_ns, code);
        }
    }
}

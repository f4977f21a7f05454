//! V8's samples, which come as the arguments of instant events.

use std::collections::BTreeMap;

use tracewell_model::{ProcessId, ThreadId, TraceWriter};

use crate::diagnostics;
use crate::error::Result;
use crate::json::v8::{Chunk, Profile};
use crate::source::Extent;

/// The event that the sampled thread writes, and those that its profiler's thread does.
pub const START: &str = "Profile";
pub const CHUNK: &str = "ProfileChunk";

/// By process and id, with the sampled thread once its event has come.
#[derive(Default)]
pub struct ScriptProfiles(BTreeMap<(Option<ProcessId>, u64), (Option<ThreadId>, Profile)>);

impl ScriptProfiles {
    pub fn start(&mut self, id: u64, thread: ThreadId, time_ns: i64, writer: &TraceWriter) {
        let (owner, profile) = self.0.entry((writer.names.threads[thread].process, id)).or_default();
        *owner = Some(thread);
        // Its own start is on another clock than the trace's.
        profile.start_time = time_ns as f64 / 1e3;
    }

    pub fn add(&mut self, id: u64, thread: ThreadId, arguments: &str, writer: &mut TraceWriter) {
        match Chunk::parse(arguments) {
            Ok(chunk) => {
                self.0.entry((writer.names.threads[thread].process, id)).or_default().1.extend(chunk)
            }
            Err(_) => writer.diagnose(&diagnostics::BAD_RECORDS, 1, None),
        }
    }

    /// A ring buffer may have lost a profile's start, and with it the times and names of all its samples.
    pub fn write(self, writer: &mut TraceWriter) -> Result<()> {
        for (owner, profile) in self.0.into_values() {
            match owner {
                Some(_) => _ = profile.write(owner, &mut Extent::default(), writer)?,
                None => writer.diagnose(&diagnostics::BAD_RECORDS, 1, None),
            }
        }
        Ok(())
    }
}

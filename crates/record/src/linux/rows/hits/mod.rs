//! Waits, wake-ups, calls, files and disks, from the hits of tracepoints.

mod calls;
mod disks;
mod scheduling;

use tracewell_model::StackId;

use super::Rows;
use crate::linux::hits::{Calls, Hit};
use crate::linux::perf::Sample;
use crate::linux::stacks::Moment;

impl Rows {
    fn stack_of_hit(&mut self, hit: &Sample<'_>, flag: &str) -> Option<StackId> {
        self.hits.as_ref().filter(|hits| hits.with_stacks.has(flag))?;
        let at = Moment { pid: hit.pid, tid: hit.tid, time_ns: self.tasks.now_ns };
        self.stacks.of_hit(hit, at, self.tasks.process(hit.pid, &mut self.writer), &mut self.writer)
    }

    pub(super) fn lose_hits(&mut self) {
        if let Some(hits) = &mut self.hits {
            hits.requests.clear();
            self.disk_requests.clear();
            hits.calls = Calls::default();
        }
    }

    pub(super) fn add_hit(&mut self, record_ns: u64, hit: &Sample<'_>) -> Option<()> {
        self.tasks.now_ns = self.tasks.trace_time(record_ns);
        let ids @ (pid, tid) = (hit.pid, hit.tid);
        // A wake-up and a completion come in whichever task is running, and nothing of an outsider may be kept.
        let is_recorded = self.tasks.get(pid).is_some_and(|process| process.threads.contains_key(&tid));
        match self.hits.as_ref()?.decoder.decode(hit)? {
            Hit::Wake { outer_tid, in_hard_interrupt, in_soft_interrupt } => {
                self.add_traced_wake(hit, outer_tid, is_recorded, [in_hard_interrupt, in_soft_interrupt])
            }
            Hit::Completion { device, sector, sectors } => self.complete_requests(device, sector, sectors),
            _ if !is_recorded => None,
            Hit::Switch { outer_tid, state } => self.announce_switch(hit, outer_tid, state),
            Hit::Enter { call: place, arguments } => {
                let call = self.meanings.calls.get(place).copied().unwrap_or_default();
                self.hits.as_mut().map(|hits| hits.calls.enter(ids, record_ns, place, call, arguments))
            }
            Hit::Exit { result } => {
                let entered = self.hits.as_mut()?.calls.leave(ids, result)?;
                self.add_traced_call(hit, record_ns, &entered, result)
            }
            Hit::Request { device, sector, letters } => self.start_request(hit, device, sector, &letters),
        }
    }
}

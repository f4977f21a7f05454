//! Who held a thread up.
//!
//! Each stretch for which a thread was blocked is charged to the thread that it waited for, and that thread's time in the
//! stretch is divided in the same way, until what is left is CPU, storage, a timer, or something that was not recorded.

mod choice;
mod node;
mod steps;
mod telling;

use tracewell_model::ThreadId;

pub use choice::Start;
pub use steps::{Chain, Step, StepKind};

use crate::schedule::Stretch;
use crate::{Analysis, Result, Selection};

impl Analysis {
    pub fn chain(&self, start: &Start, selection: &Selection) -> Result<Chain> {
        let chosen = self.choose_start(start, selection)?;
        let mut chain = self.chain_of(chosen.thread, chosen.time)?;
        chain.verdict.insert_str(0, &chosen.lead);
        Ok(chain)
    }

    pub(crate) fn chain_of(&self, thread: ThreadId, time: Stretch) -> Result<Chain> {
        let schedule = self.schedule()?;
        let time = time.within(schedule.tracks[thread].life);
        let nodes = node::grow(self, &schedule, &*self.samples()?, thread, time);
        Ok(telling::tell(self, &schedule, &nodes, time.into()))
    }
}

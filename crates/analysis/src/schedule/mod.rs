//! What every thread did at every moment, and what each of its waits was for.
//!
//! Chains, locks, findings and a build's critical path are all read from this. It is made in steps:
//!
//! ```text
//! read ─► signs ─► needs ─► conversations ─► locks ─► turns ─► children ─► holders
//! ```
//!
//! Each later step decides only what the evidence of the earlier ones left open.

mod children;
mod contentions;
mod conversations;
mod cover;
mod facts;
mod holders;
mod locks;
mod needs;
mod path;
mod queues;
mod read;
mod samples;
mod search;
mod signs;
mod tracks;
mod turns;
mod walk;
mod words;

use std::sync::{Arc, Mutex, PoisonError};

use tracewell_model::tables::{Contention, Wait};
use tracewell_model::{Row, Table};

pub(crate) use cover::Cover;
pub(crate) use samples::Samples;
pub(crate) use signs::FLUSHING_CALLS;
pub(crate) use tracks::{Ending, Lock, LockId, MannerId, Need, Pause, Schedule, Stretch, turns_in};
pub(crate) use walk::{Part, State};

use crate::{Analysis, Result};

/// The tables that hold waits.
pub(crate) const TABLES: &[&Table] = &[Wait::TABLE, Contention::TABLE];

#[derive(Default)]
struct Kept(Mutex<Option<Arc<Schedule>>>);

impl Analysis {
    pub(crate) fn schedule(&self) -> Result<Arc<Schedule>> {
        let kept = self.known.get::<Kept>();
        if let Some(known) = &*kept.0.lock().unwrap_or_else(PoisonError::into_inner) {
            return Ok(known.clone());
        }
        // No lock is held meanwhile, since the work may run other questions' jobs on this thread.
        let mut schedule = read::read(self)?;
        let signs = signs::of_all(self, &schedule);
        needs::decide(&mut schedule, &signs);
        conversations::find(&mut schedule, &signs, &self.trace.names);
        locks::find(&mut schedule, &signs, self);
        needs::settle(&mut schedule, &signs);
        children::find(&mut schedule, &self.trace.names);
        holders::find_their_waits(&mut schedule, &self.trace)?;
        Ok(kept.0.lock().unwrap_or_else(PoisonError::into_inner).insert(Arc::new(schedule)).clone())
    }
}

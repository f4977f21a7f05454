//! Each thread's CPU samples, which say what it did while it ran.

use std::sync::{Arc, Mutex, PoisonError};

use tracewell_model::tables::{Sample, SampleKind, Wait};
use tracewell_model::{Id, IdVec, Row, StackId, ThreadId};

use super::read::each_group;
use super::search::count_before;
use super::tracks::Stretch;
use crate::{Analysis, Result};

#[derive(Clone, Copy)]
pub(crate) struct Taken {
    pub time_ns: i64,
    pub stack: Option<StackId>,
    pub weight_ns: u32,
}

impl Taken {
    /// The time that it stands for, around its moment.
    pub fn time(&self) -> Stretch {
        let from_ns = self.time_ns.saturating_sub((self.weight_ns / 2).into());
        Stretch::lasting(from_ns, self.weight_ns.into())
    }
}

pub(crate) struct Samples(IdVec<ThreadId, Vec<Taken>>);

impl Samples {
    pub fn of(&self, thread: ThreadId, time: Stretch) -> &[Taken] {
        let all = &self.0[thread];
        let later = &all[count_before(all, |taken| taken.time_ns < time.from_ns)..];
        &later[..later.iter().take_while(|taken| taken.time_ns < time.to_ns).count()]
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(Vec::is_empty)
    }
}

#[derive(Default)]
struct Kept(Mutex<Option<Arc<Samples>>>);

impl Analysis {
    /// There are none if the trace only sums its samples, and does not say when each was taken.
    pub(crate) fn samples(&self) -> Result<Arc<Samples>> {
        let kept = self.known.get::<Kept>();
        if let Some(known) = &*kept.0.lock().unwrap_or_else(PoisonError::into_inner) {
            return Ok(known.clone());
        }
        let trace = &*self.trace;
        let mut samples = Samples(vec![Vec::new(); trace.names.threads.len()].into());
        let is_timed = trace.manifest.sample_interval_ns.is_some() || trace.row_count(Wait::TABLE) > 0;
        if let Some(timer) =
            trace.names.sample_kinds.iter().position(|kind| is_timed && *kind == SampleKind::cpu())
        {
            let columns = ["time_ns", "thread", "kind", "weight", "idle", "stack"];
            each_group(trace, Sample::TABLE, &columns, std::convert::identity, |batch| {
                let [times, threads, kinds, weights, idle, stacks] = &batch.columns[..] else { return };
                for row in (0..batch.rows)
                    .filter(|&row| kinds.int(row) == Some(timer as i64) && idle.int(row) != Some(1))
                {
                    let Some((thread, time_ns)) = threads.int(row).zip(times.int(row)) else { continue };
                    let stack = stacks.int(row).map(|id| StackId::new(id as usize));
                    let weight_ns = weights.number(row).unwrap_or(0.0) as u32;
                    samples.0[ThreadId::new(thread as usize)].push(Taken { time_ns, stack, weight_ns });
                }
            })?;
        }
        Ok(kept.0.lock().unwrap_or_else(PoisonError::into_inner).insert(Arc::new(samples)).clone())
    }
}

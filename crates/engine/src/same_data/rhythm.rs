//! When a trace's first samples came, and on which threads. Another tool's text of a recording keeps that, though it
//! has its own clock and its own names for the frames.

use tracewell_model::Names;
use tracewell_model::tables::Sample;

use super::keys::mix;

const COMPARED_SAMPLES: usize = 256;
/// Fewer might agree by accident.
const CONVINCING_SAMPLES: usize = 8;
/// `perf script` prints whole microseconds, and an interval has two ends.
const ROUNDING_NS: u64 = 2000;

#[derive(Default)]
pub struct Rhythm {
    sample_count: u64,
    /// The time of the first sample.
    pub origin_ns: Option<i64>,
    /// Each one's thread id and time, in that order, since rounding may swap the samples of two threads.
    first: Vec<(Option<u32>, i64)>,
}

impl Rhythm {
    /// Samples come in time order.
    pub fn add(&mut self, sample: &Sample, names: &Names) {
        self.sample_count += 1;
        if self.first.len() < COMPARED_SAMPLES {
            let tid = sample.thread.and_then(|thread| names.threads[thread].tid);
            let beat = (tid, sample.time_ns.saturating_sub(*self.origin_ns.get_or_insert(sample.time_ns)));
            self.first.insert(self.first.partition_point(|earlier| *earlier <= beat), beat);
        }
    }

    fn is_telling(&self) -> bool {
        self.first.len() >= CONVINCING_SAMPLES
            && self.first.iter().any(|&(tid, time_ns)| tid.is_some() && time_ns > 0)
    }

    /// The same for traces whose rhythms may match.
    pub fn family(&self) -> Option<u64> {
        let tids = self.first.iter().map(|(tid, _)| u64::from(tid.unwrap_or(0)));
        self.is_telling().then(|| tids.fold(self.sample_count, mix))
    }

    pub fn matches(&self, other: &Self) -> bool {
        self.is_telling()
            && self.family() == other.family()
            && self
                .first
                .iter()
                .zip(&other.first)
                .all(|(own, theirs)| own.1.abs_diff(theirs.1) <= ROUNDING_NS)
    }
}

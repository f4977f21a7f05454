//! Tells a second run from another file of the first, without keeping the first in memory.

use tracewell_model::tables::Sample;
use tracewell_model::{Result, Row, Trace};

use super::contents::Contents;

/// What the files of one run have in common.
pub struct RunIdentity {
    fingerprint: u64,
    source: String,
    profiles: Vec<u64>,
    origin_ns: Option<i64>,
    /// Where it starts and ends, which scrubbing keeps.
    ends_ns: [i64; 2],
    samples: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Likeness {
    SameRun,
    /// They have the same rows and no clock: a copy, or a program that always does the same.
    Equal,
}

impl RunIdentity {
    pub fn of(trace: &Trace) -> Result<Self> {
        let contents = Contents::of(trace)?;
        let manifest = &trace.manifest;
        Ok(Self {
            fingerprint: contents.fingerprint,
            source: manifest.source.clone(),
            profiles: contents.profiles()?.to_vec(),
            origin_ns: manifest.origin_unix_ns.or(manifest.origin_on_own_clock_ns),
            ends_ns: [manifest.start_ns, manifest.duration_ns],
            samples: trace.row_count(Sample::TABLE),
        })
    }

    /// `None` for two runs.
    pub fn likeness(&self, other: &Self) -> Option<Likeness> {
        let has_same_rows = self.fingerprint == other.fingerprint;
        let is_export =
            self.source != other.source && self.profiles.iter().any(|own| other.profiles.contains(own));
        let has_same_samples =
            self.samples > 0 && self.samples == other.samples && self.ends_ns == other.ends_ns;
        match self.origin_ns.zip(other.origin_ns) {
            _ if is_export => Some(Likeness::SameRun),
            Some((own, theirs)) => {
                (own == theirs && (has_same_rows || has_same_samples)).then_some(Likeness::SameRun)
            }
            None => has_same_rows.then_some(Likeness::Equal),
        }
    }
}

//! How much to record for a file of the size that `--rotate` asks for. A journal and the file that is made of it
//! are packed differently, so each saved file corrects the measure for the next.

use std::sync::atomic::{AtomicU64, Ordering};

/// A `.twl` has been measured at 1.1 to 1.7 times its journal. An ETL is as large as it was recorded.
const USUAL_GROWTH: f64 = if cfg!(windows) { 1.0 } else { 1.3 };
const MOST_CORRECTION: f64 = 4.0;

pub struct PartSize {
    file_bytes: Option<u64>,
    recorded_bytes: AtomicU64,
}

impl PartSize {
    pub fn new(file_bytes: Option<u64>) -> Self {
        let recorded_bytes = (file_bytes.unwrap_or(0) as f64 / USUAL_GROWTH) as u64;
        Self { file_bytes, recorded_bytes: recorded_bytes.into() }
    }

    /// `None` if the recording is not cut by size.
    pub fn recorded_bytes(&self) -> Option<u64> {
        self.file_bytes.map(|_| self.recorded_bytes.load(Ordering::Relaxed))
    }

    pub fn learn(&self, recorded_bytes: u64, saved_bytes: u64) {
        let growth = saved_bytes as f64 / recorded_bytes.max(1) as f64;
        let growth = growth.clamp(1.0 / MOST_CORRECTION, MOST_CORRECTION);
        self.recorded_bytes.store((self.file_bytes.unwrap_or(0) as f64 / growth) as u64, Ordering::Relaxed);
    }
}

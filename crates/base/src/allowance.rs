//! The limit on what packed bytes may unpack to, so that a small file cannot fill the memory or the disk.

use std::io::{self, Read};

/// Allowed however small the packed bytes are.
const LEAST_BYTES: u64 = 256 << 20;
/// Deflate packs at most about 1,000 to 1, and real traces under 100 to 1.
const USUAL_RATIO: u64 = 500;

pub struct Allowance {
    ratio: u64,
    left: u64,
}

impl Allowance {
    pub fn new(packed_bytes: u64) -> Self {
        Self::with_ratio(packed_bytes, USUAL_RATIO)
    }

    pub fn with_ratio(packed_bytes: u64, ratio: u64) -> Self {
        Self { ratio, left: packed_bytes.saturating_mul(ratio).max(LEAST_BYTES) }
    }

    pub fn spend(&mut self, bytes: u64) -> io::Result<()> {
        self.left = self.left.checked_sub(bytes).ok_or_else(|| {
            let ratio = self.ratio;
            let least = LEAST_BYTES >> 20;
            io::Error::other(format!(
                "it unpacks past the limit of {ratio} times its size, or {least} MiB if that is more"
            ))
        })?;
        Ok(())
    }

    /// Spends what is read from `unpacked`.
    pub fn watch(&mut self, unpacked: impl Read) -> impl Read {
        Watched(self, unpacked)
    }
}

struct Watched<'a, R>(&'a mut Allowance, R);

impl<R: Read> Read for Watched<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.1.read(buffer)?;
        self.0.spend(count as u64).map(|()| count)
    }
}

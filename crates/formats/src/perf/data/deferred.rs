//! Call chains whose user part the kernel walks later, as it returns to the program. Such a chain ends in a marker and
//! a cookie, and a record with the same cookie holds the rest. See `PERF_CONTEXT_USER_DEFERRED` in perf_event.h.

use tracewell_base::{Cursor, FastMap};

use super::stacks::USER_MARKER;

const DEFERRED_MARKER: u64 = -640_i64 as u64;

#[derive(Default)]
pub struct UserChains(FastMap<u64, Box<[u8]>>);

/// The kernel's part of a chain, and the cookie, if the rest was put off.
#[inline]
pub fn split(chain: &[u8]) -> Option<(&[u8], u64)> {
    let (rest, cookie) = chain.split_last_chunk()?;
    let kernel = rest.strip_suffix(&DEFERRED_MARKER.to_le_bytes())?;
    Some((kernel, u64::from_le_bytes(*cookie)))
}

impl UserChains {
    pub fn add(&mut self, mut body: Cursor<'_>) -> Option<()> {
        let cookie = body.u64()?;
        let bytes = usize::try_from(body.u64()?).ok()?.checked_mul(8)?;
        self.0.insert(cookie, body.bytes(bytes)?.into());
        Some(())
    }

    /// The whole chain, as it would be if nothing had been put off.
    pub fn complete(&self, kernel: &[u8], cookie: u64) -> Option<Vec<u8>> {
        Some([kernel, &USER_MARKER.to_le_bytes(), self.0.get(&cookie)?].concat())
    }
}

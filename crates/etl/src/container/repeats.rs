//! Finds files that hold the same records: a copy, a merged file and one of its parts, or a snapshot and the whole.
//!
//! A few buffers of one file are looked for in the other, so this reads little of either.

use tracewell_base::FastSet;
use xxhash_rust::xxh3::xxh3_64;

use super::index::{BufferEntry, Index};
use super::merge::expand;
use super::record::{ALIGNMENT, Record, Source};
use crate::error::Error;

const PROBED_BUFFERS: usize = 9;
/// How many of a buffer's first records are looked for.
const PROBED_RECORDS: usize = 16;
/// How many buffers before a record's time may hold it, beyond those of one for each CPU.
const NEARBY_BUFFERS: usize = 16;

/// The time, the source and the hash of the payload.
type Key = (i64, Source, u64);

fn keys(index: &Index, buffer: &BufferEntry) -> Result<Vec<Key>, Error> {
    let file = &index.files[buffer.file];
    let mut data = Vec::new();
    expand(index, buffer, &mut Vec::new(), &mut data)?;
    let mut keys = Vec::new();
    let mut at = 0;
    while let Some(record) = Record::parse(data.get(at..).unwrap_or_default()) {
        // The first group of hooks describes the file and its session, and sessions may be alike.
        if let Some(ticks) = record.ticks.filter(|_| !matches!(record.source, Source::Kernel(0..=0xFF))) {
            keys.push((file.timebase.to_ns(ticks), record.source, xxh3_64(record.payload)));
        }
        at += record.size.next_multiple_of(ALIGNMENT);
    }
    Ok(keys)
}

/// Whether most of the buffers that are tried have their records in `others` too. Both are in time order.
fn is_mostly_in(index: &Index, buffers: &[&BufferEntry], others: &[&BufferEntry]) -> Result<bool, Error> {
    let (Some(first), Some(last)) = (others.first(), others.last()) else { return Ok(false) };
    let overlapping = &buffers[buffers.partition_point(|buffer| buffer.first_ns < first.first_ns)
        ..buffers.partition_point(|buffer| buffer.first_ns <= last.first_ns)];
    let reach = NEARBY_BUFFERS + index.files[first.file].header.cpus.min(1024) as usize;
    let mut tried = 0;
    let mut found = 0;
    for buffer in overlapping.iter().step_by(overlapping.len().div_ceil(PROBED_BUFFERS).max(1)) {
        let mut missing: FastSet<Key> = keys(index, buffer)?.into_iter().take(PROBED_RECORDS).collect();
        let Some(latest_ns) = missing.iter().map(|(time_ns, ..)| *time_ns).max() else { continue };
        let next = others.partition_point(|other| other.first_ns <= buffer.first_ns);
        let earlier = others[..next].iter().rev().take(reach);
        let later = others[next..].iter().take_while(|other| other.first_ns <= latest_ns).take(reach);
        for other in earlier.chain(later) {
            keys(index, other)?.iter().for_each(|key| _ = missing.remove(key));
            if missing.is_empty() {
                break;
            }
        }
        tried += 1;
        found += usize::from(missing.is_empty());
    }
    Ok(2 * found > tried)
}

pub fn refuse(index: &Index) -> Result<(), Error> {
    let mut files: Vec<Vec<&BufferEntry>> = vec![Vec::new(); index.files.len()];
    index.buffers.iter().for_each(|buffer| files[buffer.file].push(buffer));
    for (later, own) in files.iter().enumerate() {
        for (earlier, others) in files[..later].iter().enumerate() {
            if is_mostly_in(index, own, others)? || is_mostly_in(index, others, own)? {
                let name = |file: usize| index.files[file].input.name().to_owned();
                return Err(Error::SameRecords { file: name(later), other: name(earlier) });
            }
        }
    }
    Ok(())
}

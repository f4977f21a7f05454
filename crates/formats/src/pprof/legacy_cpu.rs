//! gperftools' CPU profile: machine words, and then the memory map as text. After a header, each record is a count, a
//! depth, and so many addresses, the innermost first.

use std::io::{BufReader, Read};

use tracewell_base::{FastMap, Input};
use tracewell_model::TraceWriter;
use tracewell_model::tables::{Sample, SampleKind};

use super::memory_map::MemoryMap;
use crate::error::{Error, Result};
use crate::{diagnostics, text};

const HEADER_WORDS: usize = 5;
/// A signal handler may leave this many frames below the one that it interrupted.
const HANDLER_FRAMES: usize = 2;

#[derive(Clone, Copy)]
struct Words {
    bytes: usize,
    is_big_endian: bool,
}

impl Words {
    fn next(self, from: &mut impl Read) -> Option<u64> {
        let mut word = [0; 8];
        from.read_exact(&mut word[..self.bytes]).ok()?;
        if self.is_big_endian {
            word[..self.bytes].reverse();
        }
        Some(u64::from_le_bytes(word))
    }

    /// With the period in microseconds.
    fn of_header(head: &[u8]) -> Option<(Self, u64)> {
        [(8, false), (4, false), (8, true), (4, true)].into_iter().find_map(|(bytes, is_big_endian)| {
            let (words, mut rest) = (Self { bytes, is_big_endian }, head);
            match [(); HEADER_WORDS].map(|()| words.next(&mut rest)) {
                [Some(0), Some(3), Some(0), Some(period @ 1..), Some(0)] => Some((words, period)),
                _ => None,
            }
        })
    }

    /// Returns what follows the records, unless they are cut short.
    fn each_record(
        self,
        input: &Input,
        mut visit: impl FnMut(u64, &mut Vec<u64>),
    ) -> Option<BufReader<impl Read>> {
        let mut rest = BufReader::new(input.slice("", (HEADER_WORDS * self.bytes) as u64, u64::MAX).reader());
        let mut addresses = Vec::new();
        loop {
            let (count, depth) = (self.next(&mut rest)?, self.next(&mut rest)?);
            addresses.clear();
            for _ in 0..depth {
                addresses.push(self.next(&mut rest)?);
            }
            if count == 0 && addresses == [0] {
                return Some(rest);
            }
            visit(count, &mut addresses);
        }
    }
}

pub fn recognises(head: &[u8]) -> bool {
    Words::of_header(head).is_some()
}

fn drop_second(addresses: &mut Vec<u64>, unwanted: &[u64]) {
    for address in unwanted {
        if addresses.get(1) == Some(address) {
            addresses.remove(1);
        }
    }
}

/// As in pprof, a caller that all but one record in 32 have is the handler's.
fn handler_frames(words: Words, input: &Input) -> Vec<u64> {
    let mut found = Vec::new();
    for _ in 0..HANDLER_FRAMES {
        let (mut callers, mut records) = (FastMap::<u64, usize>::default(), 0);
        words.each_record(input, |_, addresses| {
            drop_second(addresses, &found);
            records += 1;
            addresses.get(1).into_iter().for_each(|&caller| *callers.entry(caller).or_default() += 1);
        });
        found.extend(
            callers.into_iter().find(|&(_, count)| count >= records - records / 32).map(|(caller, _)| caller),
        );
    }
    found
}

pub fn read(input: &Input, writer: &mut TraceWriter) -> Result<()> {
    let header = Words::of_header(&input.read_at_most(0, 8 * HEADER_WORDS)?);
    let (words, period_us) =
        header.ok_or_else(|| Error::Invalid("it is not a CPU profile of gperftools".into()))?;
    writer.manifest.source = "pprof".into();
    let mut map = MemoryMap::new(input);
    match words.each_record(input, |_, _| {}) {
        Some(rest) => text::each_line(rest, |_, line| _ = map.add(line))?,
        None => writer.diagnose(&diagnostics::CUT_SHORT, 1, None),
    }
    let unwanted = handler_frames(words, input);
    let kind = writer.sample_kind(&SampleKind::cpu());
    let mut frames = FastMap::default();
    words.each_record(input, |count, addresses| {
        drop_second(addresses, &unwanted);
        // The innermost frame may come both from the signal and from the walk.
        drop_second(addresses, &Vec::from_iter(addresses.first().copied()));
        let mut stack = None;
        for (depth, address) in addresses.iter().enumerate().rev() {
            let address = address.wrapping_sub(u64::from(depth > 0));
            let frame = *frames.entry(address).or_insert_with(|| map.frame(address, writer));
            stack = Some(writer.stack(stack, frame));
        }
        let sample = Sample::new(0, kind, count as f64 * period_us as f64 * 1e3);
        writer.push(&Sample { stack, count: count.try_into().unwrap_or(i32::MAX), ..sample });
        writer.manifest.records += 1;
    });
    Ok(())
}

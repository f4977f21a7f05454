//! Names that JIT compilers write for perf: `perf-PID.map` and `jit-PID.dump` (the kernel's
//! tools/perf/Documentation/jit-interface.txt and jitdump-specification.txt).
//!
//! Where an address was used twice, the later code names it.
//!
//! `linux-perf-data` has a jitdump reader, which would bring a whole perf.data parser into this crate for the two
//! records that are read here.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};

use tracewell_base::Cursor;

use crate::Symbol;

const JITDUMP_MAGIC: u32 = 0x4A69_5444;
const CODE_LOAD: u32 = 0;
const DEBUG_INFO: u32 = 2;

/// The addresses that want names, sorted, so that a file of any size is read once and not kept.
struct Wanted {
    sorted: Vec<(u64, usize)>,
    names: Vec<Vec<Symbol>>,
}

impl Wanted {
    fn new(addresses: &[u64]) -> Self {
        let mut sorted: Vec<_> = addresses.iter().copied().zip(0..).collect();
        sorted.sort_unstable();
        Self { sorted, names: vec![Vec::new(); addresses.len()] }
    }

    fn name(&mut self, start: u64, size: u64, symbol: impl Fn(u64) -> Symbol) {
        let first = self.sorted.partition_point(|&(address, _)| address < start);
        for &(address, position) in
            self.sorted[first..].iter().take_while(|(address, _)| address - start < size)
        {
            self.names[position] = vec![symbol(address)];
        }
    }
}

/// The start, the size and the name of a function.
pub fn perf_map_line(line: &str) -> Option<(u64, u64, &str)> {
    let mut parts = line.trim().splitn(3, ' ');
    let mut number = || u64::from_str_radix(parts.next()?.trim_start_matches("0x"), 16).ok();
    Some((number()?, number()?, parts.next()?))
}

/// The name of each address, if the map has one.
pub fn read_perf_map(file: File, addresses: &[u64]) -> Result<Vec<Vec<Symbol>>, String> {
    let mut wanted = Wanted::new(addresses);
    for line in BufReader::new(file).split(b'\n') {
        let line = line.map_err(|cause| cause.to_string())?;
        let line = String::from_utf8_lossy(&line);
        if let Some((start, size, name)) = perf_map_line(&line) {
            wanted.name(start, size, |_| Symbol { name: name.into(), file: None, line: None });
        }
    }
    Ok(wanted.names)
}

pub(crate) fn read_jitdump(file: File, addresses: &[u64]) -> Result<Vec<Vec<Symbol>>, String> {
    let mut reader = BufReader::new(file);
    let mut next = |len: u64| {
        let mut bytes = Vec::new();
        reader
            .by_ref()
            .take(len)
            .read_to_end(&mut bytes)
            .ok()
            .filter(|&count| count as u64 == len)
            .map(|_| bytes)
    };
    let word = |bytes: &[u8], offset: usize| Cursor::new(bytes).skip(offset)?.u32();
    let header = next(12)
        .filter(|header| word(header, 0) == Some(JITDUMP_MAGIC))
        .ok_or("it is not a little-endian jitdump")?;
    next(word(&header, 8).unwrap_or(0).saturating_sub(12).into());

    let mut wanted = Wanted::new(addresses);
    let mut lines = Vec::new();
    while let Some(header) = next(16)
        && let Some(body) = word(&header, 4).and_then(|size| next(size.checked_sub(16)?.into()))
    {
        let mut fields = Cursor::new(&body);
        match word(&header, 0) {
            // It comes before the code that it describes.
            Some(DEBUG_INFO) if fields.skip(16).is_some() => {
                lines = std::iter::from_fn(|| Some((fields.u64()?, fields.u32()?, fields.skip(4)?.utf8())))
                    .collect();
            }
            Some(CODE_LOAD) => {
                let Some((start, size, name)) = load(&mut fields) else { continue };
                let lines: Vec<(u64, u32, String)> = std::mem::take(&mut lines);
                wanted.name(start, size, |address| {
                    let (line, file) = lines
                        .iter()
                        .rfind(|entry| entry.0 <= address)
                        .map(|entry| (entry.1, entry.2.clone()))
                        .unzip();
                    Symbol { name: name.clone(), file, line }
                });
            }
            _ => {}
        }
    }
    Ok(wanted.names)
}

fn load(fields: &mut Cursor<'_>) -> Option<(u64, u64, String)> {
    Some((fields.skip(16)?.u64()?, fields.u64()?, fields.skip(8)?.utf8()))
}

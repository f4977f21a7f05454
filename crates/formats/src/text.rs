//! Text however it was saved: with a byte order mark or without, in UTF-8 or UTF-16, with any line end.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use rayon::prelude::*;
use tracewell_base::{Input, InputReader, Progress};

/// How much of a file is needed to tell its format.
pub const HEAD_BYTES: usize = 64 << 10;

const PART_BYTES: u64 = 256 << 10;
const PARTS_PER_THREAD: usize = 4;

fn decoded(bytes: impl Read, encoding: Option<&'static Encoding>) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .encoding(encoding)
        .bom_override(true)
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes)
}

pub fn of_head(head: &[u8]) -> String {
    let mut bytes = Vec::new();
    // Reading from memory cannot fail.
    _ = decoded(head, None).read_to_end(&mut bytes);
    String::from_utf8_lossy(&bytes).replace('\r', "\n")
}

struct Counted(InputReader, Progress);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| self.1.advance(count as u64))
    }
}

pub fn open(input: &Input, progress: &Progress) -> impl BufRead + use<> {
    open_as(input, None, progress)
}

/// `encoding` is for a file with no byte order mark.
pub fn open_as(
    input: &Input,
    encoding: Option<&'static Encoding>,
    progress: &Progress,
) -> impl BufRead + use<> {
    BufReader::with_capacity(1 << 18, decoded(Counted(input.reader(), progress.clone()), encoding))
}

/// Calls `visit` with the text in parts that end where lines do, a few for each core at a time.
pub fn in_parts(mut text: impl BufRead, mut visit: impl FnMut(&[String])) -> io::Result<()> {
    while !text.fill_buf()?.is_empty() {
        let mut parts = vec![Vec::new(); PARTS_PER_THREAD * rayon::current_num_threads()];
        for part in &mut parts {
            text.by_ref().take(PART_BYTES).read_to_end(part)?;
            text.read_until(b'\n', part)?;
        }
        // Checking is far quicker than converting, and nearly every part passes.
        let as_text = |part| {
            String::from_utf8(part).unwrap_or_else(|cause| String::from_utf8_lossy(cause.as_bytes()).into())
        };
        visit(&parts.into_par_iter().map(as_text).collect::<Vec<String>>());
    }
    Ok(())
}

pub fn lines(part: &str) -> impl Iterator<Item = &str> {
    let lines = part.split_terminator('\n').flat_map(|line| line.trim_end_matches('\r').split('\r'));
    // Files that were joined keep their byte order marks.
    lines.map(|line| line.trim_start_matches('\u{FEFF}'))
}

/// Calls `visit` with each line's number and text.
pub fn each_line(text: impl BufRead, mut visit: impl FnMut(u64, &str)) -> io::Result<()> {
    let mut number = 0;
    in_parts(text, |parts| {
        for line in parts.iter().flat_map(|part| lines(part)) {
            number += 1;
            visit(number, line);
        }
    })
}

/// Whether a line holds nothing, or only a remark.
pub fn is_blank_or_comment(line: &str) -> bool {
    line.trim_start().is_empty() || line.starts_with('#')
}

/// A number that can be summed.
pub fn finite(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite())
}

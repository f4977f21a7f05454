//! Text however it was saved: with a byte order mark or without, in UTF-8 or UTF-16, with any line end.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use tracewell_base::{Input, InputReader, Progress};

/// How much of a file is needed to tell its format.
pub const HEAD_BYTES: usize = 64 << 10;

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

/// Calls `visit` with each line's number and text.
pub fn each_line(mut text: impl BufRead, mut visit: impl FnMut(u64, &str)) -> io::Result<()> {
    let mut line = Vec::new();
    let mut number = 0;
    while text.read_until(b'\n', &mut line)? > 0 {
        for line in String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']).split('\r') {
            number += 1;
            // Files that were joined keep their byte order marks.
            visit(number, line.trim_start_matches('\u{FEFF}'));
        }
        line.clear();
    }
    Ok(())
}

/// Whether a line holds nothing, or only a remark.
pub fn is_blank_or_comment(line: &str) -> bool {
    line.trim_start().is_empty() || line.starts_with('#')
}

/// A number that can be summed.
pub fn finite(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite())
}

//! The last guard before a terminal. Formats for programs hold a trace's text as it is, control characters and all.

use std::io::{self, Write};

use tracewell_base::printable;

/// Spells out the control characters of what passes through, but for tabs and line ends.
pub struct Guarded<W> {
    out: W,
    /// The start of a character whose other bytes are yet to come.
    pending: Vec<u8>,
}

impl<W> Guarded<W> {
    pub fn new(out: W) -> Self {
        Self { out, pending: Vec::new() }
    }
}

impl<W: Write> Write for Guarded<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.pending.extend_from_slice(bytes);
        let cut = self.pending.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let whole: Vec<u8> = self.pending.drain(..self.pending.len() - cut).collect();
        for part in String::from_utf8_lossy(&whole).split_inclusive(['\n', '\t']) {
            let text = part.trim_end_matches(['\n', '\t']);
            write!(self.out, "{}{}", printable(text), &part[text.len()..])?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelled_out_however_the_bytes_are_split() {
        let mut guarded = Guarded::new(Vec::new());
        "é\u{1b}[2J\t\u{9b}表\r\n".bytes().for_each(|byte| guarded.write_all(&[byte]).unwrap());
        assert_eq!(String::from_utf8(guarded.out).unwrap(), "é\\u{1b}[2J\t\\u{9b}表\\r\n");
    }
}

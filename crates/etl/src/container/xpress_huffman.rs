//! XPRESS with Huffman codes (MS-XCA, section 2.2), in which Visual Studio packs its sessions.
//!
//! The crate `xpress-huffman` is not used: it stops when its input is read, with up to 32 bits still to decode.

use tracewell_base::Cursor;

const SYMBOLS: usize = 512;
const LONGEST_CODE: u32 = 15;
/// After this much output comes a new table of codes.
const BLOCK_BYTES: usize = 64 << 10;
const MIN_MATCH: usize = 3;

#[derive(Clone, Copy)]
struct Code {
    symbol: u16,
    bits: u8,
}

/// For each value of the next 15 bits, the code that they begin with. `lengths` has four bits for each symbol.
fn codes(lengths: &[u8]) -> Option<Vec<Code>> {
    let code =
        |symbol: usize| Code { symbol: symbol as u16, bits: lengths[symbol / 2] >> (symbol % 2 * 4) & 15 };
    let mut used: Vec<Code> = (0..SYMBOLS).map(code).filter(|code| code.bits > 0).collect();
    used.sort_by_key(|code| code.bits);
    let mut table = Vec::with_capacity(1 << LONGEST_CODE);
    for code in used {
        let end = table.len() + (1 << (LONGEST_CODE - u32::from(code.bits)));
        table.resize(Some(end).filter(|&end| end <= 1 << LONGEST_CODE)?, code);
    }
    Some(table)
}

/// Bits come in 16-bit words, read ahead. The bytes of a long match's length lie between those words.
struct Bits<'a> {
    input: Cursor<'a>,
    window: u32,
    /// How many of the window's bits are real, beyond the first 16.
    spare: i32,
}

impl<'a> Bits<'a> {
    fn new(mut input: Cursor<'a>) -> Option<Self> {
        let window = u32::from(input.u16()?) << 16 | u32::from(input.u16().unwrap_or(0));
        Some(Self { input, window, spare: 16 })
    }

    #[inline]
    fn peek(&self, count: u32) -> usize {
        (u64::from(self.window) << count >> 32) as usize
    }

    #[inline]
    fn skip(&mut self, count: u32) {
        self.window <<= count;
        self.spare -= count as i32;
        if self.spare < 0 {
            self.window |= u32::from(self.input.u16().unwrap_or(0)) << -self.spare;
            self.spare += 16;
        }
    }

    #[inline]
    fn match_length(&mut self, in_symbol: usize) -> Option<usize> {
        if in_symbol < 15 {
            return Some(in_symbol + MIN_MATCH);
        }
        let length = match self.input.u8()? {
            255 => match self.input.u16()? {
                0 => self.input.u32()? as usize,
                length => length.into(),
            },
            byte => usize::from(byte) + 15,
        };
        length.checked_add(MIN_MATCH)
    }
}

/// The first `size` bytes that `input` stands for. Damage may give `None` or wrong bytes.
pub fn decompress(input: &[u8], size: usize) -> Option<Vec<u8>> {
    let mut input = Cursor::new(input);
    let mut output = Vec::with_capacity(size);
    while output.len() < size {
        let codes = codes(input.bytes(SYMBOLS / 2)?)?;
        let mut bits = Bits::new(input)?;
        let block_end = size.min(output.len() + BLOCK_BYTES);
        while output.len() < block_end {
            let code = codes.get(bits.peek(LONGEST_CODE))?;
            bits.skip(code.bits.into());
            let Some(repeat) = code.symbol.checked_sub(256) else {
                output.push(code.symbol as u8);
                continue;
            };
            let length = bits.match_length((repeat % 16).into())?;
            let distance_bits = u32::from(repeat / 16);
            let from = output.len().checked_sub(bits.peek(distance_bits) | 1 << distance_bits)?;
            bits.skip(distance_bits);
            // A match may overlap its own output; each pass doubles the stretch that can be copied.
            let end = output.len().saturating_add(length).min(size);
            while output.len() < end {
                output.extend_from_within(from..output.len().min(from + end - output.len()));
            }
        }
        input = bits.input;
    }
    Some(output)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stream(lengths: &[(usize, &[u8])], bits: &[u8]) -> Vec<u8> {
        let mut table = vec![0; 256];
        lengths.iter().for_each(|(at, bytes)| table[*at..][..bytes.len()].copy_from_slice(bytes));
        [&table, bits].concat()
    }

    /// The two examples of MS-XCA, section 3.2.
    #[test]
    fn agrees_with_the_specification() {
        let lengths = [0x50, 0x55, 0x55, 0x55, 0x55, 0x55, 0x55, 0x55, 0x55, 0x55, 0x55, 0x45, 0x44, 0x04];
        let bits = b"\xd8\x52\x3e\xd7\x94\x11\x5b\xe9\x19\x5f\xf9\xd6\x7c\xdf\x8d\x04\0\0\0\0";
        let alphabet = stream(&[(48, &lengths), (128, &[0x04])], bits);
        assert_eq!(decompress(&alphabet, 26).unwrap(), b"abcdefghijklmnopqrstuvwxyz");

        let abc = stream(&[(48, &[0x30, 0x23]), (128, &[0x02]), (143, &[0x20])], b"\xa8\xdc\0\0\xff\x26\x01");
        assert_eq!(decompress(&abc, 300).unwrap(), b"abc".repeat(100));
        assert_eq!(decompress(&abc, 10).unwrap(), b"abcabcabca");
    }

    #[test]
    fn impossible_codes_and_a_match_before_the_start_are_refused() {
        assert_eq!(decompress(&stream(&[(0, &[0x11, 0x11])], &[0; 8]), 4), None);
        assert_eq!(decompress(&stream(&[(128, &[0x11])], &[0; 8]), 4), None);
        assert_eq!(decompress(&[0; 100], 4), None);
    }
}

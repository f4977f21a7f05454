//! Plain LZ77 XPRESS (MS-XCA, sections 2.3 and 2.4), which merged traces use for their buffers.
//!
//! The decoder never writes outside the slice that it is given, whatever lengths the stream claims.

use tracewell_base::Cursor;

const MIN_MATCH: usize = 3;
const MAX_DISTANCE: usize = 8192;
/// Short copies move this many bytes whatever their length: a fixed size needs no call and no loop.
const CHUNK: usize = 32;

/// Expands `input` until `output` is full, and returns how many bytes it produced: fewer than
/// `output.len()` if the stream is cut or damaged.
pub fn decompress(input: &[u8], output: &mut [u8]) -> usize {
    let mut produced = 0;
    expand(Cursor::new(input), output, &mut produced);
    produced
}

#[inline(always)]
fn expand(mut input: Cursor, output: &mut [u8], at: &mut usize) -> Option<()> {
    let mut spare_nibble = None;
    while *at < output.len() {
        // A set bit below the 32 flags ends the last run of literals.
        let mut flags = u64::from(input.u32()?) << 32 | 1 << 31;
        loop {
            let run = flags.leading_zeros() as usize;
            flags <<= run;
            match (input.rest().first_chunk::<CHUNK>(), output[*at..].first_chunk_mut()) {
                (Some(from), Some(to)) => {
                    *to = *from;
                    input.skip(run)?;
                    *at += run;
                }
                _ => {
                    for _ in 0..run {
                        *output.get_mut(*at)? = input.u8()?;
                        *at += 1;
                    }
                }
            }
            flags <<= 1;
            if flags == 0 {
                break;
            }
            let token = usize::from(input.u16()?);
            let length = match token & 7 {
                7 => long_length(&mut input, &mut spare_nibble)?,
                code => code + MIN_MATCH,
            };
            let length = length.min(output.len() - *at);
            copy_match(output, at.checked_sub((token >> 3) + 1)?, *at, length);
            *at += length;
        }
    }
    Some(())
}

#[inline(always)]
fn long_length(input: &mut Cursor, spare_nibble: &mut Option<u8>) -> Option<usize> {
    let nibble = match spare_nibble.take() {
        Some(nibble) => nibble,
        None => {
            let byte = input.u8()?;
            *spare_nibble = Some(byte >> 4);
            byte & 15
        }
    };
    if nibble < 15 {
        return Some(usize::from(nibble) + 10);
    }
    Some(match input.u8()? {
        255 => match input.u16()? {
            0 => (input.u32()? as usize).saturating_add(MIN_MATCH),
            length => usize::from(length) + MIN_MATCH,
        },
        byte => usize::from(byte) + 25,
    })
}

#[inline(always)]
fn copy_match(output: &mut [u8], from: usize, mut to: usize, length: usize) {
    if length <= CHUNK.min(to - from) && to + CHUNK <= output.len() {
        return output.copy_within(from..from + CHUNK, to);
    }
    // A match may overlap its own output; each pass doubles the stretch that can be copied.
    let end = to + length;
    while to < end {
        let step = (to - from).min(end - to);
        output.copy_within(from..from + step, to);
        to += step;
    }
}

/// Appends the compressed form of `input` to `output`, matching greedily.
pub fn compress(input: &[u8], output: &mut Vec<u8>) {
    let mut encoder = Encoder { flags_at: output.len(), output, flags: 0, flag_count: 0, nibble_at: None };
    encoder.output.extend([0; 4]);
    let mut last_seen = vec![usize::MAX; 1 << 13];
    let mut at = 0;
    while at < input.len() {
        let mut length = 0;
        let mut from = usize::MAX;
        if let Some(&[a, b, c]) = input[at..].first_chunk() {
            let slot = u32::from_le_bytes([a, b, c, 0]).wrapping_mul(0x9E37_79B1) >> 19;
            from = std::mem::replace(&mut last_seen[slot as usize], at);
        }
        if from < at && at - from <= MAX_DISTANCE {
            length = input[at..].iter().zip(&input[from..]).take_while(|(a, b)| a == b).count();
        }
        if length >= MIN_MATCH {
            encoder.repeat(at - from, length);
            at += length;
        } else {
            encoder.output.push(input[at]);
            encoder.flag(0);
            at += 1;
        }
    }
    // Unused flags are ones: a match with no input left ends the stream.
    for _ in encoder.flag_count..32 {
        encoder.flag(1);
    }
    encoder.output.truncate(encoder.flags_at);
}

struct Encoder<'a> {
    output: &'a mut Vec<u8>,
    flags: u32,
    flag_count: u32,
    flags_at: usize,
    nibble_at: Option<usize>,
}

impl Encoder<'_> {
    fn flag(&mut self, bit: u32) {
        self.flags = self.flags << 1 | bit;
        self.flag_count += 1;
        if self.flag_count == 32 {
            self.output[self.flags_at..][..4].copy_from_slice(&self.flags.to_le_bytes());
            self.flag_count = 0;
            self.flags_at = self.output.len();
            self.output.extend([0; 4]);
        }
    }

    fn repeat(&mut self, distance: usize, length: usize) {
        let extra = length - MIN_MATCH;
        self.output.extend((((distance - 1) << 3 | extra.min(7)) as u16).to_le_bytes());
        if length >= 10 {
            let nibble = (length - 10).min(15) as u8;
            match self.nibble_at.take() {
                Some(at) => self.output[at] |= nibble << 4,
                None => {
                    self.nibble_at = Some(self.output.len());
                    self.output.push(nibble);
                }
            }
        }
        if length >= 25 {
            self.output.push((length - 25).min(255) as u8);
        }
        if length >= 25 + 255 {
            self.output.extend(u16::try_from(extra).unwrap_or(0).to_le_bytes());
            if extra > usize::from(u16::MAX) {
                self.output.extend((extra as u32).to_le_bytes());
            }
        }
        self.flag(1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The second example of MS-XCA section 3.1: "abc" a hundred times.
    const ABC: [u8; 13] = [0xff, 0xff, 0xff, 0x1f, 0x61, 0x62, 0x63, 0x17, 0x00, 0x0f, 0xff, 0x26, 0x01];

    #[test]
    fn agrees_with_the_specification() {
        let mut plain = [0; 300];
        assert_eq!(decompress(&ABC, &mut plain), 300);
        assert_eq!(plain[..], b"abc".repeat(100));
        let mut packed = Vec::new();
        compress(&plain, &mut packed);
        assert_eq!(packed, ABC);
    }

    #[test]
    fn every_length_form_survives_a_round_trip() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut plain = Vec::new();
        for length in (1..300).chain([65_538, 65_539, 70_000]) {
            let unit: Vec<u8> = (0..random.usize(1..70)).map(|_| random.u8(..)).collect();
            plain.extend(unit.iter().cycle().take(unit.len() + length));
        }
        let mut packed = Vec::new();
        compress(&plain, &mut packed);
        let mut output = vec![0; plain.len()];
        assert_eq!(decompress(&packed, &mut output), plain.len());
        assert!(output == plain);

        for cut in (0..packed.len()).step_by(97) {
            let produced = decompress(&packed[..cut], &mut output);
            assert!(produced < plain.len() && output[..produced] == plain[..produced]);
        }
    }

    #[test]
    fn stops_at_a_match_before_the_start_and_at_the_end_of_the_output() {
        assert_eq!(decompress(&[0, 0, 0, 0x40, b'a', 0x08, 0], &mut [0; 64]), 1);
        assert_eq!(decompress(&ABC, &mut [0; 10]), 10);
    }
}

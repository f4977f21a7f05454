//! Follows how deep in brackets a JSON text is, without parsing it.

pub const BLOCK_BYTES: usize = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Nesting {
    pub depth: i64,
    pub is_quoted: bool,
    is_escaped: bool,
}

fn step(byte: u8) -> i64 {
    i64::from(matches!(byte, b'[' | b'{')) - i64::from(matches!(byte, b']' | b'}'))
}

/// A bit for each byte that passes. The compiler turns the tests into vector code.
#[inline]
fn bits_of(block: &[u8; BLOCK_BYTES], test: impl Fn(u8) -> bool) -> u64 {
    /// Gathers the lowest bits of a word's bytes in its highest byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let passed: [u8; BLOCK_BYTES] = std::array::from_fn(|at| test(block[at]).into());
    let words = passed.as_chunks().0.iter().rev();
    words.fold(0, |bits, &word| bits << 8 | u64::from_le_bytes(word).wrapping_mul(GATHER) >> 56)
}

impl Nesting {
    #[inline]
    pub fn after_byte(self, byte: u8) -> Self {
        let is_quoted = self.is_quoted != (byte == b'"' && !self.is_escaped);
        let depth = if is_quoted { self.depth } else { self.depth + step(byte) };
        Self { depth, is_quoted, is_escaped: byte == b'\\' && !self.is_escaped }
    }

    /// The same for a block, several times as fast. `None` if that has an escape, or does not stay deeper than `floor`.
    #[inline]
    pub fn after_block(self, block: &[u8; BLOCK_BYTES], floor: i64) -> Option<Self> {
        let has_escape = block.iter().fold(self.is_escaped, |any, &byte| any | (byte == b'\\'));
        if has_escape || self.depth <= floor {
            return None;
        }
        // Each quote flips all the bits from its own on.
        let quotes = bits_of(block, |byte| byte == b'"') ^ u64::from(self.is_quoted);
        let quoted = [1, 2, 4, 8, 16, 32].into_iter().fold(quotes, |bits, shift| bits ^ bits << shift);
        let mut brackets = bits_of(block, |byte| (byte | 0x20 == b'{') | (byte | 0x20 == b'}')) & !quoted;
        let mut depth = self.depth;
        while brackets != 0 {
            depth += step(block[brackets.trailing_zeros() as usize]);
            if depth <= floor {
                return None;
            }
            brackets &= brackets - 1;
        }
        Some(Self { depth, is_quoted: quoted >> 63 == 1, is_escaped: false })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_gives_what_its_bytes_do() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let block = std::array::from_fn(|_| *random.choice(b"[]{}\"\",a;=\xDB\xFD").unwrap());
            let start = Nesting { depth: 4, is_quoted: random.bool(), is_escaped: false };
            let by_bytes = block.iter().try_fold(start, |nesting, &byte| {
                Some(nesting.after_byte(byte)).filter(|nesting| nesting.depth > 1)
            });
            assert_eq!(start.after_block(&block, 1), by_bytes);
        }
    }
}

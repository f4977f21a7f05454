//! Little-endian UTF-16, in which Windows and .NET write most of a trace's bytes.

/// Units are taken this many at a time, with no early exit, which the compiler turns into vector code.
const STEP: usize = 16;

/// What comes before the first zero unit; without one, every whole unit.
#[inline]
pub fn terminated_utf16(bytes: &[u8]) -> &[u8] {
    let units = bytes.as_chunks::<2>().0;
    let lacks_zero = |step: &&[[u8; 2]; STEP]| step.iter().fold(true, |all, &unit| all & (unit != [0; 2]));
    let skipped = STEP * units.as_chunks().0.iter().take_while(lacks_zero).count();
    let len = skipped + units[skipped..].iter().take_while(|&&unit| unit != [0; 2]).count();
    units[..len].as_flattened()
}

/// What is not valid is replaced.
pub fn push_utf16(text: &mut String, bytes: &[u8]) {
    let (mut units, mut narrow) = (bytes.as_chunks::<2>().0, [0; 16 * STEP]);
    // Nearly all text is ASCII.
    while !units.is_empty() {
        let part = &units[..units.len().min(narrow.len())];
        let mut all = 0;
        for (byte, &unit) in narrow.iter_mut().zip(part) {
            all |= u16::from_le_bytes(unit);
            *byte = u16::from_le_bytes(unit) as u8;
        }
        let (0..0x80, Ok(ascii)) = (all, str::from_utf8(&narrow[..part.len()])) else { break };
        text.push_str(ascii);
        units = &units[part.len()..];
    }
    let characters = char::decode_utf16(units.iter().map(|&unit| u16::from_le_bytes(unit)));
    text.extend(characters.map(|character| character.unwrap_or(char::REPLACEMENT_CHARACTER)));
}

pub fn utf16(bytes: &[u8]) -> String {
    let mut text = String::new();
    push_utf16(&mut text, bytes);
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_the_same_wherever_its_end_and_its_wide_characters_fall() {
        for len in 0..600 {
            for ending in ["", "é", "Ā", "😀x"] {
                let text = "a".repeat(len) + ending;
                let bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
                assert_eq!(utf16(terminated_utf16(&bytes)), text);
                assert_eq!(utf16(terminated_utf16(&[&bytes[..], &[0, 0], &[b'z'; 65]].concat())), text);
            }
        }
        assert_eq!(utf16(&[b'a', 0, 0, 0xD8, b'b', 0, 7]), "a\u{FFFD}b");
    }
}

//! GUIDs and build ids, which name providers, event classes and debug files.

use std::fmt;

/// Two lower-case digits for each byte.
pub fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

/// A GUID in its stored order: the first three groups are little-endian.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Guid(pub [u8; 16]);

impl Guid {
    /// From the digits as they are printed: `0x68fdd900_4a3e_11d1_84f4_0000f80464e3`.
    pub const fn from_u128(value: u128) -> Self {
        Self(swap_groups(value.to_be_bytes()))
    }

    pub const fn to_u128(self) -> u128 {
        u128::from_be_bytes(swap_groups(self.0))
    }
}

/// With or without braces.
pub fn parse_guid(text: &str) -> Option<Guid> {
    let groups: Vec<_> = text.trim_matches(['{', '}']).split('-').collect();
    let is_shaped = groups.iter().map(|group| group.len()).eq([8, 4, 4, 4, 12]);
    u128::from_str_radix(&groups.concat(), 16).ok().filter(|_| is_shaped).map(Guid::from_u128)
}

const fn swap_groups(mut bytes: [u8; 16]) -> [u8; 16] {
    bytes.swap(0, 3);
    bytes.swap(1, 2);
    bytes.swap(4, 5);
    bytes.swap(6, 7);
    bytes
}

impl fmt::Display for Guid {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut text = [b'-'; 36];
        let places = [0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34];
        for (place, byte) in places.into_iter().zip(swap_groups(self.0)) {
            [text[place], text[place + 1]] =
                [byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]);
        }
        f.write_str(str::from_utf8(&text).unwrap_or_default())
    }
}

impl fmt::Debug for Guid {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

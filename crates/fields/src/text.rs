//! The usual spellings of values that are not numbers.

use std::fmt::Write;
use std::net::{IpAddr, SocketAddr};

use tracewell_base::{Cursor, Guid, push_utf16};

use crate::layout::{Field, Shown, Type, ValueNames};

const FILETIME_TICKS_PER_SECOND: i64 = 10_000_000;
const SECONDS_FROM_1601_TO_1970: i64 = 11_644_473_600;

/// From 4 or 16 bytes in network order.
pub fn ip_address(bytes: &[u8]) -> Option<IpAddr> {
    <[u8; 4]>::try_from(bytes).map(IpAddr::from).or(<[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()
}

fn socket_address(bytes: &[u8]) -> Option<SocketAddr> {
    const AF_INET: u16 = 2;
    const AF_INET6: u16 = 23;
    let mut fields = Cursor::new(bytes);
    let family = fields.u16()?;
    let port = fields.u16()?.swap_bytes();
    let address = match family {
        AF_INET => fields.bytes(4),
        AF_INET6 => fields.skip(4)?.bytes(16),
        _ => None,
    };
    Some(SocketAddr::new(ip_address(address?)?, port))
}

pub(crate) fn push_hex(text: &mut String, value: u64) {
    text.push_str("0x");
    let digits = (64 - (value | 1).leading_zeros()).div_ceil(4);
    text.extend((0..digits).rev().map(|digit| hex_digit((value >> (4 * digit)) as u8)));
}

fn hex_digit(low_bits: u8) -> char {
    b"0123456789abcdef"[usize::from(low_bits & 15)].into()
}

/// In UTC.
pub(crate) fn file_time(ticks: i64) -> Option<String> {
    let seconds = ticks.div_euclid(FILETIME_TICKS_PER_SECOND) - SECONDS_FROM_1601_TO_1970;
    let nanoseconds = ticks.rem_euclid(FILETIME_TICKS_PER_SECOND) as i32 * 100;
    Some(jiff::Timestamp::new(seconds, nanoseconds).ok()?.to_string())
}

pub(crate) fn push_bytes(text: &mut String, field: &Field, bytes: &[u8]) {
    let spelled = match (&field.stored, &field.shown) {
        (Type::Utf16, _) => return push_utf16(text, bytes),
        (Type::Text, _) | (_, Shown::Characters) => return text.push_str(&String::from_utf8_lossy(bytes)),
        (Type::Guid, _) if let Ok(bytes) = bytes.try_into() => {
            return write!(text, "{}", Guid(bytes)).unwrap_or_default();
        }
        (Type::SystemTime, _) => system_time(bytes),
        (Type::Sid | Type::TokenUser, _) => sid(bytes),
        (_, Shown::IpAddress) => ip_address(bytes).map(|address| address.to_string()),
        (_, Shown::SocketAddress) => socket_address(bytes).map(|address| address.to_string()),
        _ => None,
    };
    match spelled {
        Some(spelled) => text.push_str(&spelled),
        None => text.extend(bytes.iter().flat_map(|&byte| [byte >> 4, byte].map(hex_digit))),
    }
}

/// It does not say its time zone.
fn system_time(bytes: &[u8]) -> Option<String> {
    let parts: [[u8; 2]; 8] = bytes.as_chunks().0.try_into().ok()?;
    let [year, month, _, day, hour, minute, second, millisecond] = parts.map(u16::from_le_bytes);
    Some(format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{millisecond:03}"))
}

fn sid(bytes: &[u8]) -> Option<String> {
    let (header, parts) = bytes.split_first_chunk::<8>()?;
    let mut text = format!("S-{}-{}", header[0], u64::from_be_bytes(*header) & 0xFFFF_FFFF_FFFF);
    parts.as_chunks().0.iter().for_each(|&part| _ = write!(text, "-{}", u32::from_le_bytes(part)));
    Some(text)
}

impl ValueNames {
    /// Returns whether the value has a name. Bits with none follow the others, in hex.
    pub(crate) fn push_name(&self, text: &mut String, value: u64) -> bool {
        // Maps hold 32 bits, so a negative value is known by those.
        let exact = self.names.iter().find(|name| name.0 == value || name.0 as i32 as u64 == value);
        if let Some((_, name)) = exact {
            text.push_str(name);
            return true;
        }
        let mut unnamed = value;
        for (bits, name) in self.names.iter().filter(|_| self.are_bits) {
            if *bits != 0 && unnamed & bits == *bits {
                text.push_str(if unnamed == value { "" } else { "|" });
                text.push_str(name);
                unnamed &= !bits;
            }
        }
        if unnamed != value && unnamed != 0 {
            text.push('|');
            push_hex(text, unnamed);
        }
        unnamed != value
    }
}

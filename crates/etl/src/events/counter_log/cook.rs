//! Turns a counter's raw numbers into the value that Performance Monitor shows. The types are those of winperf.h.

/// A counter's two numbers at one time, and the rate of its clock.
#[derive(Clone, Copy)]
pub struct Raw {
    pub value: i64,
    pub base: i64,
    pub frequency: i64,
}

pub const SUBTYPE_MASK: u32 = 0x7_0000;
pub const FRACTION: u32 = 0x2_0000;
/// Only the denominator of the counter before it.
pub const BASE: u32 = 0x3_0000;
pub const PRECISION: u32 = 0x7_0000;
pub const CLOCK_MASK: u32 = 0x30_0000;

pub enum Cooked {
    Value(f64),
    /// It needs an earlier reading, or what it counts went away.
    Nothing,
    UnknownType,
}

pub fn cook(counter_type: u32, now: Raw, before: Option<Raw>) -> Cooked {
    let ratio = |above: f64, below: f64| if below > 0.0 { above / below } else { 0.0 };
    let value = now.value as f64;
    let base = now.base as f64;
    let frequency = now.frequency as f64;
    let of_changes: fn(f64, f64, f64) -> f64 = match counter_type {
        0x0000_0000 | 0x0000_0100 | 0x0001_0000 | 0x0001_0100 => return Cooked::Value(value),
        0x2002_0400 | 0x2002_0500 => return Cooked::Value(100.0 * ratio(value, base)),
        0x3024_0500 => {
            return Cooked::Value(ratio(now.base.saturating_sub(now.value) as f64, frequency).max(0.0));
        }
        0x1041_0400 | 0x1041_0500 | 0x0041_0400 => |share, _, frequency| share * frequency,
        0x2051_0500 | 0x2057_0500 | 0x2041_0500 | 0x2047_0500 | 0x2061_0500 | 0x2067_0500 | 0x20C2_0400 => {
            |share, _, _| 100.0 * share
        }
        0x2151_0500 | 0x2141_0500 => |share, _, _| 100.0 * (1.0 - share),
        0x0055_0500 | 0x4002_0500 | 0x0045_0400 | 0x0045_0500 | 0x0065_0500 => |share, _, _| share,
        0x3002_0400 => |share, _, frequency| share / frequency.max(1.0),
        0x0040_0400 | 0x0040_0500 => |_, change, _| change,
        _ => return Cooked::UnknownType,
    };
    match before.map(|before| (now.value.saturating_sub(before.value), now.base.saturating_sub(before.base)))
    {
        Some((change @ 0.., base_change @ 0..)) => Cooked::Value(
            of_changes(ratio(change as f64, base_change as f64), change as f64, frequency).max(0.0),
        ),
        _ => Cooked::Nothing,
    }
}

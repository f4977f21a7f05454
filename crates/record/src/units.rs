//! Times and sizes as people type them.

use tracewell_base::{parse_amount, parse_time};

/// A smaller ring could not hold even its names.
pub const MIN_SIZE_BYTES: u64 = 256 << 10;

/// A length of time, which is never negative.
pub fn parse_duration(text: &str) -> Result<i64, String> {
    Some(parse_time(text)?).filter(|time_ns| *time_ns >= 0).ok_or_else(|| "it must not be negative".into())
}

/// Bytes, from a size with a unit. A bare number is megabytes, as it is to xperf and PerfView.
pub fn parse_size(text: &str) -> Result<u64, String> {
    const MEGABYTE: f64 = 1_048_576.0;
    let has_unit = text.trim().ends_with(char::is_alphabetic);
    let bytes = parse_amount(text)? * if has_unit { 1.0 } else { MEGABYTE };
    if bytes < MIN_SIZE_BYTES as f64 { Err("it must be at least 256K".into()) } else { Ok(bytes as u64) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_megabytes_unless_they_have_a_unit() {
        for text in ["2", "2M", "2MiB", "2048k", "2097152B"] {
            assert_eq!(parse_size(text), Ok(2 << 20), "{text}");
        }
        for text in ["", "M", "-1", "10K", "2X", "inf"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }
}

//! Times and sizes as people type them.

use tracewell_model::parse_time;

/// A length of time, which is never negative.
pub fn parse_duration(text: &str) -> Result<i64, String> {
    Some(parse_time(text)?).filter(|time_ns| *time_ns >= 0).ok_or_else(|| "it must not be negative".into())
}

/// A number that may end in K, M, G or T, with or without B. Those count in 1,024s, as xperf's do.
pub fn parse_amount(text: &str) -> Result<f64, String> {
    let number = text.trim().trim_end_matches(char::is_alphabetic);
    let unit = text.trim()[number.len()..].to_lowercase();
    let unit = unit.strip_suffix("ib").or(unit.strip_suffix('b')).unwrap_or(&unit);
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == unit);
    let amount = number
        .trim()
        .parse::<f64>()
        .ok()
        .zip(power)
        .map(|(value, power)| value * 1024_f64.powi(power as i32));
    amount
        .filter(|amount| amount.is_finite())
        .ok_or_else(|| format!("`{text}` is not an amount such as 80 or 500M"))
}

/// Bytes, from a size with a unit. A bare number is megabytes, as it is to xperf and PerfView.
pub fn parse_size(text: &str) -> Result<u64, String> {
    const MEGABYTE: f64 = 1_048_576.0;
    let has_unit = text.trim().ends_with(char::is_alphabetic);
    let bytes = parse_amount(text)? * if has_unit { 1.0 } else { MEGABYTE };
    if bytes < MEGABYTE / 4.0 { Err("it must be at least 256K".into()) } else { Ok(bytes as u64) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_megabytes_unless_they_have_a_unit() {
        for text in ["2", "2M", "2 mb", "2MiB", "2048k", "2097152B"] {
            assert_eq!(parse_size(text), Ok(2 << 20), "{text}");
        }
        for text in ["", "M", "-1", "10K", "2X", "inf"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }
}

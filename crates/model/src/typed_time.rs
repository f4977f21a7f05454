//! Times as people type them.

/// Nanoseconds, from seconds or from a number with a unit.
pub fn parse_time(text: &str) -> Result<i64, String> {
    let number = text.trim().trim_end_matches(char::is_alphabetic);
    let scale = match text.trim()[number.len()..].to_lowercase().as_str() {
        "ns" => 1.0,
        "us" | "µs" | "μs" => 1e3,
        "ms" => 1e6,
        "" | "s" | "sec" => 1e9,
        "m" | "min" => 60e9,
        "h" => 3600e9,
        unit => return Err(format!("`{unit}` is not a unit of time: use ns, us, ms, s, m or h")),
    };
    let time_ns =
        number.trim().parse::<f64>().ok().map(|value| value * scale).filter(|time_ns| time_ns.abs() < 9e18);
    time_ns
        .map(|time_ns| time_ns.round() as i64)
        .ok_or_else(|| "write a time like 1.5 (seconds) or 1500ms".into())
}

#[cfg(test)]
mod tests {
    use super::parse_time;

    #[test]
    fn times_are_seconds_unless_they_have_a_unit() {
        for text in ["1.5", "1500ms", "1500 MS", "1.5s", "1500000µs", "0.025m", "1.5e9ns"] {
            assert_eq!(parse_time(text), Ok(1_500_000_000), "{text}");
        }
        for text in ["", "1,5", "ms", "3 days", "1e30", "nan"] {
            assert!(parse_time(text).is_err(), "{text}");
        }
    }
}

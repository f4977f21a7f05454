//! Times, amounts and versions as people type them.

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

/// A number that may end in a multiple. As to `dd`, `K` and `KiB` are 1,024 and `kB` is 1,000; so on up to `T`.
pub fn parse_amount(text: &str) -> Result<f64, String> {
    let number = text.trim().trim_end_matches(char::is_alphabetic);
    let unit = text.trim()[number.len()..].to_lowercase();
    let (prefix, base) = match unit.strip_suffix('b') {
        Some(prefix) => prefix.strip_suffix('i').map_or((prefix, 1000_f64), |prefix| (prefix, 1024.0)),
        None => (&*unit, 1024.0),
    };
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == prefix);
    let amount =
        number.trim().parse::<f64>().ok().zip(power).map(|(value, power)| value * base.powi(power as i32));
    amount
        .filter(|amount| amount.is_finite())
        .ok_or_else(|| format!("`{text}` is not an amount such as 80 or 500M"))
}

/// In decimal, or in hex after `0x`.
pub fn parse_whole<T: TryFrom<i128>>(text: &str) -> Option<T> {
    let text = text.trim();
    let hex = text.strip_prefix("0x").or(text.strip_prefix("0X"));
    hex.map_or_else(|| text.parse(), |hex| i128::from_str_radix(hex, 16)).ok()?.try_into().ok()
}

/// A key that orders `build 9` before `build 10`.
pub fn natural_order(text: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { 0 }, run.into())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn multiples_of_bytes_are_those_of_dd() {
        for (text, amount) in
            [("2", 2.0), ("2 B", 2.0), ("2k", 2048.0), ("2KiB", 2048.0), ("2kB", 2e3), ("2 mb", 2e6)]
        {
            assert_eq!(parse_amount(text), Ok(amount), "{text}");
        }
        assert!(["", "M", "2X", "inf"].iter().all(|text| parse_amount(text).is_err()));
    }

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

//! Numbers and text for people, for the sentences of findings and for front ends.

use std::borrow::Cow;

use crate::Unit;

/// Text from a trace with its control characters spelled out, so that it cannot steer a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    text.chars().map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// With thousands separated, and up to three decimals.
pub fn count(value: f64) -> String {
    let text = format!("{:.3}", value.abs());
    let (whole, decimals) = text.split_once('.').unwrap_or((&text, ""));
    let mut grouped = String::from(if value < 0.0 { "-" } else { "" });
    for (position, digit) in whole.chars().enumerate() {
        if position > 0 && (whole.len() - position) % 3 == 0 {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    format!("{grouped}.{decimals}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

pub fn counted(value: f64, noun: &str) -> String {
    format!("{} {noun}{}", count(value), if value == 1.0 { "" } else { "s" })
}

/// In the largest unit that it fills, with about four digits.
fn scaled(value: f64, units: &[(f64, &str)]) -> String {
    if value == 0.0 {
        return "0".into();
    }
    let (size, unit) = units.iter().rfind(|(size, _)| value.abs() >= 0.99995 * size).unwrap_or(&units[0]);
    let decimals = match (value / size).abs() {
        _ if *size == 1.0 => 0,
        ..10.0 => 2,
        _ => 1,
    };
    format!("{:.decimals$} {unit}", value / size)
}

pub fn duration(nanoseconds: f64) -> String {
    let seconds = (nanoseconds / 1e9).round() as i64;
    match seconds.unsigned_abs() {
        ..600 => scaled(nanoseconds, &[(1.0, "ns"), (1e3, "µs"), (1e6, "ms"), (1e9, "s")]),
        whole @ ..3600 => format!("{}m {:02}s", seconds / 60, whole % 60),
        whole => format!("{}h {:02}m", seconds / 3600, whole / 60 % 60),
    }
}

pub fn bytes(bytes: f64) -> String {
    scaled(bytes, &[(1.0, "B"), (1e3, "kB"), (1e6, "MB"), (1e9, "GB"), (1e12, "TB")])
}

pub fn number(value: f64, unit: Unit) -> String {
    match unit {
        Unit::Identifier => value.to_string(),
        Unit::Count => count(value),
        Unit::Time => format!("{:.6}", value / 1e9),
        Unit::Duration => duration(value),
        Unit::Bytes => bytes(value),
        Unit::Percent => format!("{value:.1}"),
    }
}

/// The frames of a stack that is given outermost first, from the innermost. Under user code, one frame stands for the
/// kernel's: the innermost that is not the scheduler's. Repeats are counted.
pub fn brief_stack(frames: &[&str]) -> Vec<String> {
    let is_kernels = |name: &&&str| name.starts_with("kernel!") || name.starts_with("ntoskrnl!");
    let is_schedulers =
        |name: &str| ["schedule", "KiSwap", "SwapContext"].iter().any(|part| name.contains(part));
    let (user, kernel) = frames.split_at(frames.len() - frames.iter().rev().take_while(is_kernels).count());
    let shown: Vec<&str> = match kernel.iter().rposition(|name| !is_schedulers(name)) {
        Some(telling) if !user.is_empty() => {
            let gap = (telling > 0).then_some("…");
            user.iter().copied().chain(gap).chain([kernel[telling]]).collect()
        }
        _ => frames.into(),
    };
    let counted =
        |run: &[&str]| if run.len() > 1 { format!("{} ×{}", run[0], run.len()) } else { run[0].into() };
    shown.chunk_by(|a, b| a == b).rev().map(counted).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_brief_stack_gets_to_the_users_code() {
        let frames = ["sh!?", "sh!?", "libc!read", "kernel!entry", "kernel!pipe_read", "kernel!schedule"];
        assert_eq!(brief_stack(&frames), ["kernel!pipe_read", "…", "libc!read", "sh!? ×2"]);
        assert_eq!(brief_stack(&frames[4..]), ["kernel!schedule", "kernel!pipe_read"]);
    }

    #[test]
    fn numbers_read_well() {
        assert_eq!([0.0, 1000.0, -1234567.5].map(count), ["0", "1,000", "-1,234,567.5"]);
        assert_eq!(
            [999.0, 999_999_990.0, 1e6, -12.34e9, 754e9, 3e13].map(duration),
            ["999 ns", "1.00 s", "1.00 ms", "-12.3 s", "12m 34s", "8h 20m"]
        );
        assert_eq!(bytes(1536e3), "1.54 MB");
    }
}

//! Numbers and stacks for people, for the sentences of findings and for front ends.
//!
//! The viewer's page has the same rules. Both are tested against `formatting.json`, beside the page's tests.

use tracewell_query::{Number, Unit};

const DECIMALS: usize = 3;
/// A small number gets more decimals, so as to keep this many digits.
const SIGNIFICANT_DIGITS: i32 = 3;
const MAX_DECIMALS: usize = 12;
/// Under this, those decimals would not hold the digits, so it has an exponent.
const SMALLEST_PLAIN: f64 = 1e-10;
/// A share is worked out to one part in a million.
const MAX_PERCENT_DECIMALS: usize = 4;

fn with_thousands(digits: &str) -> String {
    let mut grouped = String::new();
    for (position, digit) in digits.chars().enumerate() {
        if position > 0 && (digits.len() - position).is_multiple_of(3) {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped
}

/// How many decimals keep the significant digits.
fn decimals_for(value: f64) -> usize {
    let needed = SIGNIFICANT_DIGITS - 1 - value.abs().log10().floor().max(-f64::from(i16::MAX)) as i32;
    usize::try_from(needed).unwrap_or(0).min(MAX_DECIMALS)
}

/// With thousands separated.
pub fn count(value: f64) -> String {
    if value != 0.0 && value.abs() < SMALLEST_PLAIN {
        return format!("{value:.2e}");
    }
    let decimals = decimals_for(value).max(DECIMALS);
    let text = format!("{:.decimals$}", value.abs());
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let digits = format!("{}.{fraction}", with_thousands(whole));
    let digits = digits.trim_end_matches('0').trim_end_matches('.');
    if value < 0.0 && digits != "0" { format!("-{digits}") } else { digits.into() }
}

pub fn counted(value: f64, noun: &str) -> String {
    format!("{} {noun}{}", count(value), if value == 1.0 { "" } else { "s" })
}

/// In the largest unit that it fills once it is rounded, with about four digits.
fn scaled(value: f64, units: &[(f64, &str)]) -> String {
    const NEARLY_ONE: f64 = 0.99995;
    if value == 0.0 {
        return "0".into();
    }
    let (size, unit) = units.iter().rfind(|(size, _)| value.abs() >= NEARLY_ONE * size).unwrap_or(&units[0]);
    let decimals = match (value / size).abs() {
        _ if *size == 1.0 && value.fract() == 0.0 => 0,
        _ if *size == 1.0 => decimals_for(value),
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

/// Without the `%`.
pub fn percent(value: f64) -> String {
    let decimals = if value == 0.0 { 1 } else { decimals_for(value).clamp(1, MAX_PERCENT_DECIMALS) };
    format!("{value:.decimals$}")
}

pub fn number(value: f64, unit: Unit) -> String {
    match unit {
        Unit::Identifier => value.to_string(),
        Unit::Count => count(value),
        Unit::Time => format!("{:.6}", value / 1e9),
        Unit::Duration => duration(value),
        Unit::Bytes => bytes(value),
        Unit::Percent => percent(value),
    }
}

/// [`number`], in which an identifier or a count keeps every digit.
pub fn exact_number(value: Number, unit: Unit) -> String {
    match (value, unit) {
        (Number::Whole(whole), Unit::Identifier) => whole.to_string(),
        (Number::Whole(whole), Unit::Count) => {
            format!(
                "{}{}",
                if whole < 0 { "-" } else { "" },
                with_thousands(&whole.unsigned_abs().to_string())
            )
        }
        _ => number(value.as_f64(), unit),
    }
}

/// Stands for frames that are left out.
const GAP: &str = "…";

fn is_kernels(name: &str) -> bool {
    name.split_once('!').is_some_and(|(module, _)| {
        let module = module.to_lowercase();
        module == "kernel" || module == "ntoskrnl" || module.ends_with(".sys")
    })
}

fn is_schedulers(name: &str) -> bool {
    ["schedule", "KiSwap", "SwapContext"].iter().any(|part| name.contains(part))
}

/// The frames of .NET that write an event.
fn is_event_sources(name: &str) -> bool {
    ["!System.Diagnostics.Tracing.", "!System.Threading.Tasks.TplEventSource"]
        .iter()
        .any(|part| name.contains(part))
}

/// The frames of a stack that is given outermost first, from the innermost. Under user code, one frame stands for the
/// kernel's: the innermost that is not the scheduler's. Those that only write an event are left out, and repeats
/// are counted.
pub fn brief_stack(frames: &[&str]) -> Vec<String> {
    let callers_of = |is_inner: fn(&str) -> bool| {
        frames.len() - frames.iter().rev().take_while(|name| is_inner(name)).count()
    };
    let (user, kernel) = frames.split_at(callers_of(is_kernels));
    let before_event = &frames[..callers_of(is_event_sources)];
    let shown = match kernel.iter().rposition(|name| !is_schedulers(name)) {
        Some(0) if !user.is_empty() => [user, &kernel[..1]].concat(),
        Some(telling) if !user.is_empty() => [user, &[GAP, kernel[telling]]].concat(),
        _ if (1..frames.len()).contains(&before_event.len()) => [before_event, &[GAP]].concat(),
        _ => frames.into(),
    };
    let counted =
        |run: &[&str]| if run.len() > 1 { format!("{} ×{}", run[0], run.len()) } else { run[0].into() };
    shown.chunk_by(|a, b| a == b).rev().map(counted).collect()
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;

    #[derive(Deserialize)]
    struct Vectors {
        counts: Vec<(f64, String)>,
        durations: Vec<(f64, String)>,
        bytes: Vec<(f64, String)>,
        percents: Vec<(f64, String)>,
        stacks: Vec<(Vec<String>, Vec<String>)>,
        typed_times: Vec<(String, Option<i64>)>,
    }

    #[test]
    fn the_rules_that_the_page_shares_give_the_same_texts() {
        let vectors: Vectors =
            serde_json::from_str(include_str!("../../viewer/web/tests/formatting.json")).unwrap();
        for (cases, format) in [
            (vectors.counts, count as fn(f64) -> String),
            (vectors.durations, duration),
            (vectors.bytes, bytes),
            (vectors.percents, percent),
        ] {
            cases.into_iter().for_each(|(value, text)| assert_eq!(format(value), text));
        }
        for (frames, brief) in vectors.stacks {
            assert_eq!(brief_stack(&frames.iter().map(String::as_str).collect::<Vec<_>>()), brief);
        }
        for (text, time_ns) in vectors.typed_times {
            assert_eq!(tracewell_base::parse_time(&text).ok(), time_ns, "{text}");
        }
    }

    #[test]
    fn a_count_keeps_all_its_digits() {
        assert_eq!(exact_number(Number::Whole(9_007_199_254_740_993), Unit::Count), "9,007,199,254,740,993");
    }
}

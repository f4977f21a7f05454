//! The arguments that analysis commands share.

use std::path::PathBuf;

use anyhow::Result;
use tracewell_analysis::{Analysis, Selection};
use tracewell_engine::OpenOptions;
use tracewell_model::Trace;

use crate::output;
use crate::symbol_arguments::SymbolArgs;

#[derive(clap::Args)]
pub struct TraceArgs {
    /// Traces of any supported format; several are one trace on one clock, and `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    pub reading: ReadingArgs,
}

/// How traces are read, and which part of them is wanted.
#[derive(clap::Args)]
#[command(next_help_heading = "Choosing the data")]
pub struct ReadingArgs {
    /// Only this process, by pid or name; may be repeated
    #[arg(long, value_name = "PID|NAME")]
    process: Vec<String>,
    /// Only from this time: seconds from the start, or with a unit (ns, us, ms, s, m, h)
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    from: Option<i64>,
    /// Only up to this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    to: Option<i64>,
    #[command(flatten)]
    pub symbols: SymbolArgs,
}

impl ReadingArgs {
    pub fn selection(&self) -> Selection {
        Selection { from_ns: self.from, to_ns: self.to, processes: self.process.clone() }
    }

    /// Opens files as one trace, showing progress, and warns of what it lost. No symbols are looked up.
    pub fn open_trace(&self, files: &[PathBuf]) -> Result<Trace> {
        let trace = output::with_progress(|progress| {
            tracewell_engine::open(files, &OpenOptions::default(), progress)
        })?;
        output::warn_of_problems(&trace);
        Ok(trace)
    }

    /// The same, with symbols.
    pub fn open(&self, files: &[PathBuf]) -> Result<Analysis> {
        let mut trace = self.open_trace(files)?;
        self.symbols.name_frames(&mut trace, files)?;
        Ok(Analysis::new(trace))
    }
}

impl TraceArgs {
    /// The files' names, without their folders.
    pub fn title(&self) -> String {
        let names = self.files.iter().map(|file| file.file_name().unwrap_or_default().to_string_lossy());
        names.collect::<Vec<_>>().join(", ")
    }

    /// For answers that show no frames.
    pub fn open_without_symbols(&self) -> Result<Analysis> {
        self.reading.open_trace(&self.files).map(Analysis::new)
    }

    pub fn open(&self) -> Result<Analysis> {
        self.reading.open(&self.files)
    }
}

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

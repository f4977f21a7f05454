//! The arguments that analysis commands share.

use std::path::PathBuf;

use anyhow::Result;
use tracewell_analysis::{Analysis, Selection, parse_time};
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
        Selection {
            from_ns: self.from,
            to_ns: self.to,
            processes: self.process.clone(),
            conditions: Vec::new(),
        }
    }

    pub fn open_options(&self) -> OpenOptions {
        OpenOptions::default()
    }

    /// Opens files as one trace, showing progress, and warns of what it lost. No symbols are looked up.
    pub fn open_trace(&self, files: &[PathBuf]) -> Result<Trace> {
        let trace =
            output::with_progress(|progress| tracewell_engine::open(files, &self.open_options(), progress))?;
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
    pub fn title(&self) -> String {
        title(&self.files)
    }

    /// For answers that show no frames.
    pub fn open_without_symbols(&self) -> Result<Analysis> {
        self.reading.open_trace(&self.files).map(Analysis::new)
    }

    pub fn open(&self) -> Result<Analysis> {
        self.reading.open(&self.files)
    }
}

/// The files' names, without their folders.
pub fn title(files: &[PathBuf]) -> String {
    let names = files.iter().map(|file| file.file_name().unwrap_or_default().to_string_lossy());
    names.collect::<Vec<_>>().join(", ")
}

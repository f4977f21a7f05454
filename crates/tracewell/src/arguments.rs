//! The arguments that analysis commands share.

use std::path::{Path, PathBuf};

use anyhow::Result;
use tracewell_analysis::{Error, Moment, Selection, human};
use tracewell_answers::{Loaded, Opening, Subject};
use tracewell_base::Replacing;
use tracewell_engine::counter_log::{self, DateOrder, Encoding, LogOptions, TimeZone};
use tracewell_engine::{EtlOptions, OpenOptions};
use tracewell_model::Trace;

use crate::output::destination::{Destination, Printer};
use crate::output::{self, Format};
use crate::symbol_arguments::SymbolArgs;

#[derive(Default, clap::Args)]
pub struct TraceArgs {
    /// Traces of any supported format; several are one trace on one clock, and `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    pub reading: ReadingArgs,
}

/// How traces are read, and which part of them is wanted.
#[derive(Default, clap::Args)]
#[command(next_help_heading = "Choosing the data")]
pub struct ReadingArgs {
    /// Only this process, by pid or name; may be repeated
    #[arg(long, value_name = "PID|NAME")]
    process: Vec<String>,
    /// Only from this time: seconds from the start, or with a unit (ns, us, ms, s, m, h); if negative, before the end; or a mark's text
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    from: Option<Moment>,
    /// Only up to this time
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    to: Option<Moment>,
    #[command(flatten)]
    pub symbols: SymbolArgs,
    #[command(flatten)]
    etl: EtlArgs,
    #[command(flatten)]
    counter_logs: LogArgs,
}

#[derive(Default, clap::Args)]
#[command(next_help_heading = "Windows traces")]
struct EtlArgs {
    /// An instrumentation manifest that describes a provider's events, a Windows binary that holds one, or a folder of them; may be repeated
    #[arg(long, value_name = "PATH")]
    manifest: Vec<PathBuf>,
    /// A TMF file or a PDB that describes WPP messages, or a folder of TMF files; may be repeated
    #[arg(long, value_name = "PATH")]
    tmf: Vec<PathBuf>,
    /// A WPA regions file, whose regions become spans, or a folder of them; may be repeated
    #[arg(long, value_name = "PATH")]
    regions: Vec<PathBuf>,
    /// Also keep in `events`, with all their fields, the records that fill other tables
    #[arg(long)]
    all_records: bool,
}

#[derive(Default, clap::Args)]
#[command(next_help_heading = "Counter logs in CSV or TSV")]
struct LogArgs {
    /// The zone of the log's times, as +09:00 or Asia/Tokyo
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true, value_parser = counter_log::parse_time_zone)]
    time_zone: Option<TimeZone>,
    /// The log's code page, as 932 or windows-1251
    #[arg(long, value_name = "NAME", value_parser = counter_log::parse_encoding)]
    encoding: Option<&'static Encoding>,
    /// The order of the day, month and year in the log's dates
    #[arg(long, value_name = "mdy|dmy|ymd")]
    date_order: Option<DateOrder>,
}

impl ReadingArgs {
    fn selection_by(&self, time_of: impl Fn(&Moment) -> Result<i64, Error>) -> Result<Selection> {
        let from_ns = self.from.as_ref().map(&time_of).transpose()?;
        let to_ns = self.to.as_ref().map(&time_of).transpose()?;
        if from_ns.zip(to_ns).is_some_and(|(from_ns, to_ns)| from_ns > to_ns) {
            return Err(Error::Request("--from is later than --to".into()).into());
        }
        Ok(Selection { from_ns, to_ns, processes: self.process.clone(), conditions: Vec::new() })
    }

    pub fn selection(&self, trace: &Trace) -> Result<Selection> {
        let selection = self.selection_by(|moment| moment.time_in(trace))?;
        let end_ns = trace.manifest.duration_ns;
        if selection.range().from_ns > end_ns {
            output::note(format_args!(
                "warning: the trace ends at {}, before the chosen time",
                human::duration(end_ns as f64)
            ));
        }
        Ok(selection)
    }

    /// The same part of any trace.
    pub fn fixed_selection(&self) -> Result<Selection> {
        self.selection_by(|moment| match moment {
            Moment::AfterStart(time_ns) => Ok(*time_ns),
            _ => Err(Error::Request(
                "for many traces or a growing one, give --from and --to as times from the start".into(),
            )),
        })
    }

    pub fn open_options(&self) -> OpenOptions {
        let LogArgs { ref time_zone, encoding, date_order } = self.counter_logs;
        let counter_logs = LogOptions { time_zone: time_zone.clone(), encoding, date_order };
        let etl = EtlOptions {
            manifests: self.etl.manifest.clone(),
            tmf_files: self.etl.tmf.clone(),
            regions_files: self.etl.regions.clone(),
            keeps_all_records: self.etl.all_records,
        };
        OpenOptions { counter_logs, etl, ..OpenOptions::default() }
    }

    pub fn opening(&self) -> Opening {
        Opening {
            options: self.open_options(),
            symbols: self.symbols.is_wanted().then(|| self.symbols.options()),
        }
    }

    pub fn open(&self, files: &[PathBuf]) -> Result<Subject> {
        load(&self.opening(), files).map(Loaded::into_subject)
    }

    /// For answers that show no frames.
    pub fn open_without_symbols(&self, files: &[PathBuf]) -> Result<Subject> {
        load(&Opening { symbols: None, ..self.opening() }, files).map(Loaded::into_subject)
    }
}

impl TraceArgs {
    /// With no option given.
    pub fn of(files: &[PathBuf]) -> Self {
        Self { files: files.into(), ..Self::default() }
    }

    pub fn open(&self) -> Result<Subject> {
        self.reading.open(&self.files)
    }

    pub fn open_without_symbols(&self) -> Result<Subject> {
        self.reading.open_without_symbols(&self.files)
    }

    pub fn selection(&self, subject: &Subject) -> Result<Selection> {
        self.reading.selection(&subject.analysis.trace)
    }
}

/// The journal of a recording that is not saved yet, given that or the recording's output or name.
pub fn journal_of(file: &Path) -> Option<PathBuf> {
    let is_journal = tracewell_store::journal::recognises(file);
    if is_journal { Some(file.into()) } else { tracewell_record::unsaved_recording(file) }
}

/// Shows progress, and then what there is to say of the trace.
pub fn load(opening: &Opening, files: &[PathBuf]) -> Result<Loaded> {
    let loaded = output::with_progress(|progress| opening.load(files, progress))?;
    output::notes(&loaded.notes);
    Ok(loaded)
}

#[derive(Default, clap::Args)]
pub struct ForceArgs {
    /// Replace the output even if it is an input, or a file of another kind
    #[arg(long)]
    force: bool,
}

impl From<Replacing> for ForceArgs {
    fn from(replacing: Replacing) -> Self {
        Self { force: replacing == Replacing::Anything }
    }
}

impl ForceArgs {
    pub fn replacing(&self) -> Replacing {
        Replacing::from_force(self.force)
    }
}

#[derive(Default, clap::Args)]
pub struct OutputArgs {
    /// Write it to this file. Unless --format is given, the ending of its name says what to write, as .csv or .parquet does
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    force: ForceArgs,
}

impl OutputArgs {
    /// For a command that reads `inputs` in this way.
    pub fn destination(&self, reading: &ReadingArgs, inputs: &[PathBuf]) -> Destination {
        match self.output.clone().filter(|file| file.as_os_str() != "-") {
            Some(file) => {
                Destination::File(file, reading.opening().overwriting(inputs, self.force.replacing()))
            }
            None => Destination::Stdout,
        }
    }

    /// For a command that gives rows of a trace.
    pub fn printer(&self, trace: &TraceArgs, format: Format, top: Option<usize>) -> Result<Printer> {
        self.destination(&trace.reading, &trace.files).for_rows(format, top)
    }
}

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use tracewell_engine::{Contents, Export, Notes, OutputKind};

use crate::arguments::{ForceArgs, TraceArgs, load};
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// The file to write, or `-` for standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// What to write; by default the one that OUT's name ends in
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// Which sampling event to export; by default the first. A .twl keeps them all
    #[arg(long, value_name = "NAME")]
    event: Option<String>,
    /// Keep only what is known to be safe to send: times, numbers, and the names of programs and code
    #[arg(long)]
    scrub: bool,
    /// Keep programs' arguments in an export that has a place for them. A .twl keeps them unless it is scrubbed
    #[arg(long, conflicts_with = "scrub")]
    command_lines: bool,
    #[command(flatten)]
    force: ForceArgs,
    #[command(flatten)]
    trace: TraceArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// .twl
    Twl,
    /// .folded, .collapsed or .txt
    Folded,
    /// .pprof, .pb.gz or .prof
    Pprof,
    /// .speedscope.json
    Speedscope,
    /// .firefox.json, for the Firefox Profiler
    Firefox,
    /// Any other .json, for Perfetto and Chrome
    Chrome,
    /// .perfView.xml
    Perfview,
    /// .html: one page with the overview, the findings and a flame graph
    #[cfg(feature = "viewer")]
    Html,
}

impl Format {
    fn of_name(path: &Path) -> Option<Self> {
        let name = path.to_string_lossy().to_lowercase();
        let packed = name.strip_suffix(".gz").or(name.strip_suffix(".zip"));
        let mut words = packed.unwrap_or(&name).rsplit(['.', '/', '\\']);
        Some(match (words.next()?, words.next()) {
            ("twl", _) if packed.is_none() => Self::Twl,
            ("folded" | "collapsed" | "txt", _) => Self::Folded,
            ("pprof" | "pb" | "prof", _) => Self::Pprof,
            ("speedscope", _) | ("json", Some("speedscope")) => Self::Speedscope,
            ("json", Some("firefox")) => Self::Firefox,
            ("json", Some("perfview")) => return None,
            ("json", _) => Self::Chrome,
            #[cfg(feature = "viewer")]
            ("html" | "htm", _) if packed.is_none() => Self::Html,
            ("xml", _) => Self::Perfview,
            _ => return None,
        })
    }

    fn kind(self) -> OutputKind {
        match self {
            #[cfg(feature = "viewer")]
            Self::Html => OutputKind::HtmlReport,
            _ => self.export().map_or(OutputKind::Trace, OutputKind::Export),
        }
    }

    fn export(self) -> Option<Export> {
        Some(match self {
            Self::Twl => return None,
            #[cfg(feature = "viewer")]
            Self::Html => return None,
            Self::Folded => Export::Folded,
            Self::Pprof => Export::Pprof,
            Self::Speedscope => Export::Speedscope,
            Self::Firefox => Export::Firefox,
            Self::Chrome => Export::Chrome,
            Self::Perfview => Export::PerfViewXml,
        })
    }
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let name = || args.output.display().to_string();
    let Some(format) = args.format.or_else(|| Format::of_name(&args.output)) else {
        let choices = "twl, folded, pprof, speedscope, firefox, chrome, perfview or html";
        let problem =
            format!("the name `{}` does not say what to write; add --format with {choices}", name());
        return Err(tracewell_analysis::Error::Request(problem).into());
    };
    let mut opening = args.trace.reading.opening();
    if args.output != Path::new("-") {
        opening.overwriting(&args.trace.files, args.force.replacing()).check(&args.output, format.kind())?;
    }

    // Other tools' formats hold a trace's text as it is, with any escape sequences in it.
    ensure!(
        args.output != Path::new("-") || !std::io::stdout().is_terminal(),
        "standard output is a terminal; send it to a file or a pipe"
    );
    // The output serves as the cached copy would.
    opening.options.cache_folder = None;
    let mut whole = load(&opening, &args.trace.files)?;
    if format.kind() == OutputKind::HtmlReport && !args.scrub {
        let manifest = &mut whole.trace.manifest;
        manifest.notes = Notes::of(manifest, &args.trace.files).read();
        if manifest.notes.is_some() {
            output::note("The report shows the notes on this trace; `--scrub` leaves them out.");
        }
    }
    let selection = args.trace.reading.selection(&whole.trace)?;
    output::with_progress(|progress| {
        let trace = whole.narrowed(&selection, args.scrub, progress)?.trace;
        match format {
            #[cfg(feature = "viewer")]
            Format::Html => {
                let title =
                    if args.scrub { "trace".into() } else { tracewell_answers::title(&args.trace.files) };
                super::view::save_report(trace, &title, args.command_lines, &args.output)?;
            }
            _ => {
                let contents =
                    Contents { event: args.event.as_deref(), has_command_lines: args.command_lines };
                tracewell_engine::save(&trace, format.export(), contents, &args.output, progress)?;
            }
        }
        Ok(ExitCode::SUCCESS)
    })
}

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use tracewell_answers::Subject;
use tracewell_model::Trace;
use tracewell_viewer::{Server, Viewer};

use crate::arguments::{TraceArgs, load};
use crate::output;

#[derive(Default, clap::Args)]
pub struct Args {
    /// A later trace, to show as a diff and side by side
    #[arg(long, value_name = "FILE")]
    compare: Option<PathBuf>,
    /// Open the tables of this .wpaProfile, grouped as it has them
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// Only print the address, and start no browser
    #[arg(long)]
    no_open: bool,
    /// The port on this machine's loopback address; by default any free one
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
    #[command(flatten)]
    trace: TraceArgs,
}

impl Args {
    pub fn of(files: &[PathBuf]) -> Self {
        Self { trace: TraceArgs::of(files), ..Self::default() }
    }
}

fn subject(args: &Args, files: &[PathBuf]) -> Result<Subject> {
    let reading = &args.trace.reading;
    let whole = load(&reading.opening(), files)?;
    let selection = reading.selection(&whole.trace)?;
    let mut loaded = output::with_progress(|progress| whole.narrowed(&selection, false, progress))?;
    if let Some(profile) = &args.profile {
        let layout = tracewell_compat::layout_of_profile(profile)?;
        output::notes(&layout.notes);
        loaded.trace.manifest.layout = Some(layout.json);
    }
    Ok(loaded.into_browsed_subject())
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let server = Server::bind(args.port).with_context(|| format!("cannot listen on port {}", args.port))?;
    let mut subjects = vec![subject(args, &args.trace.files)?];
    if let Some(file) = &args.compare {
        subjects.push(subject(args, std::slice::from_ref(file))?);
    }
    let viewer = Viewer::new(subjects, args.trace.reading.symbols.options());

    output::to_stdout(|out| Ok(writeln!(out, "{}", server.address())?))?;
    output::note("Press Ctrl-C to stop the viewer.");
    if !args.no_open && open::that_detached(server.address()).is_err() {
        output::note("No browser could be started; open the address above in one.");
    }
    server.run(viewer)?;
    Ok(ExitCode::SUCCESS)
}

/// Serves a file with no options. It takes a new process, since a recorder's handles Ctrl-C and holds its memory.
pub fn open(file: &Path) -> Result<()> {
    let mut viewer = std::process::Command::new(std::env::current_exe()?);
    viewer.args(["view", "--"]).arg(file).status().map(drop).context("cannot start the viewer")
}

/// Writes one page that needs nothing else.
pub fn save_report(trace: Trace, title: &str, has_command_lines: bool, path: &Path) -> Result<()> {
    let page = tracewell_viewer::report(trace, title, has_command_lines)?;
    if path == Path::new("-") {
        return output::to_stdout(|out| Ok(out.write_all(page.as_bytes())?));
    }
    tracewell_base::write_atomically(path, |file| file.write_all(page.as_bytes()))
        .with_context(|| path.display().to_string())
}

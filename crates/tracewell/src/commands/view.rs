use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use tracewell_analysis::Analysis;
use tracewell_engine::CopyOptions;
use tracewell_model::Trace;
use tracewell_viewer::{Document, Server, Viewer};

use crate::arguments::TraceArgs;
use crate::output::{self, Format, Listing};

#[derive(clap::Args)]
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

fn document(args: &Args, files: &[PathBuf]) -> Result<Document> {
    let reading = &args.trace.reading;
    let mut trace = reading.open_trace(files)?;
    let selection = reading.selection(&trace)?;
    if selection != Default::default() {
        let keep =
            CopyOptions { range: selection.range(), processes: selection.chosen_processes(&trace.names)? };
        trace = output::with_progress(|progress| {
            tracewell_engine::combine(&[trace], &keep, &std::env::temp_dir(), progress)
        })?;
    }
    reading.symbols.name_frames(&mut trace, files)?;
    if let Some(profile) = &args.profile {
        trace.manifest.layout = Some(crate::compat::layout_of_profile(profile)?);
    }
    Ok(Document::new(trace, crate::arguments::title(files), files.to_vec()))
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let server = Server::bind(args.port).with_context(|| format!("cannot listen on port {}", args.port))?;
    let mut documents = vec![document(args, &args.trace.files)?];
    documents
        .extend(args.compare.as_ref().map(|file| document(args, std::slice::from_ref(file))).transpose()?);
    let viewer = Viewer {
        documents,
        symbols: args.trace.reading.symbols.options(),
        progress: Default::default(),
        symbol_rows: super::symbols::rows,
        write_csv: |analysis, scan, columns, out| {
            Ok(Listing::new(analysis, scan, &[]).with_only(columns).write(out, Format::Csv, None)?)
        },
    };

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
pub fn save_report(trace: Trace, title: &str, path: &Path) -> Result<()> {
    let page = tracewell_viewer::report(&Analysis::new(trace), title)?;
    if path == Path::new("-") {
        return output::to_stdout(|out| Ok(out.write_all(page.as_bytes())?));
    }
    tracewell_base::write_atomically(path, |file| file.write_all(page.as_bytes()))
        .with_context(|| path.display().to_string())
}

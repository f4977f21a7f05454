use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode};

use anyhow::{Context, Result};
use clap::Args as _;
use tracewell_analysis::Selection;
use tracewell_answers::{Following, Loaded, Subject};
use tracewell_engine::Notes;
use tracewell_model::Trace;
use tracewell_record::units::parse_duration;
use tracewell_viewer::{Reading, Server, Viewer};

use crate::arguments::{ReadingArgs, TraceArgs, journal_of, load};
use crate::output;

/// How much of a running recording is shown, unless a user says.
pub const WINDOW: &str = "30s";

#[derive(Default, clap::Args)]
pub struct Args {
    /// A later trace, to show as a diff and side by side
    #[arg(long, value_name = "FILE")]
    compare: Option<PathBuf>,
    /// Open the tables of this .wpaProfile, grouped as it has them
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// If FILE is the output or the name of a running recording, follow this much of its latest time [default: 30s]
    #[arg(long, value_name = "TIME", conflicts_with_all = ["compare", "profile", "process", "from", "to"])]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = WINDOW, value_parser = parse_duration)]
    follow: Option<i64>,
    /// Internal: that recording's journal
    #[arg(long, hide = true, requires = "follow")]
    journal: Option<PathBuf>,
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

/// Those of our own arguments that say how traces are read, and not which part of them.
fn reading_options() -> Vec<String> {
    let known = ReadingArgs::augment_args(clap::Command::new(""));
    let words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    let mut words = words.take_while(|word| word != "--");
    let mut options = Vec::new();
    while let Some(word) = words.next() {
        let name = word.strip_prefix("--").and_then(|option| option.split('=').next());
        let Some(option) = known.get_arguments().find(|option| name.is_some() && option.get_long() == name)
        else {
            continue;
        };
        let value =
            (option.get_action().takes_values() && !word.contains('=')).then(|| words.next()).flatten();
        if !matches!(name, Some("process" | "from" | "to")) {
            options.extend([word].into_iter().chain(value));
        }
    }
    options
}

/// Also returns the part of it that was kept.
fn subject(args: &Args, whole: Loaded) -> Result<(Subject, Selection)> {
    let selection = args.trace.reading.selection(&whole.trace)?;
    let mut loaded = output::with_progress(|progress| whole.narrowed(&selection, false, progress))?;
    if let Some(profile) = &args.profile {
        let layout = tracewell_compat::layout_of_profile(profile)?;
        output::notes(&layout.notes);
        loaded.trace.manifest.layout = Some(layout.json);
    }
    Ok((loaded.into_browsed_subject(), selection))
}

fn viewer(args: &Args) -> Result<Viewer> {
    let TraceArgs { files, reading: options } = &args.trace;
    let reading =
        Reading { symbols: options.symbols.options(), options: reading_options(), ..Reading::default() };
    if let (Some(window_ns), [file]) = (args.follow, &files[..])
        && let Some(journal) = args.journal.clone().or_else(|| journal_of(file))
    {
        return Viewer::following(Following::new(&journal, file, window_ns, options.opening()), reading);
    }
    let whole = load(&options.opening(), files)?;
    let notes = Notes::of(&whole.trace.manifest, files);
    let (first, selection) = subject(args, whole)?;
    let second = match (&args.compare, &files[..]) {
        (Some(file), _) => Some(load(&options.opening(), std::slice::from_ref(file))?),
        (None, [file]) if let Some(inside) = tracewell_engine::compared_in(file) => Some(Loaded::new(
            tracewell_engine::open_compared(&inside)?,
            vec![file.join(inside.name().replace(['/', '\\'], "_"))],
        )),
        _ => None,
    };
    let second = second.map(|whole| subject(args, whole)).transpose()?.map(|(subject, _)| subject);
    Ok(Viewer::new([first].into_iter().chain(second).collect(), Reading { selection, ..reading }, notes))
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let server = Server::bind(args.port).with_context(|| format!("cannot listen on port {}", args.port))?;
    let viewer = viewer(args)?;
    output::to_stdout(|out| Ok(writeln!(out, "{}", server.address())?))?;
    output::note("Press Ctrl-C to stop the viewer.");
    if !args.no_open && open::that_detached(server.address()).is_err() {
        output::note("No browser could be started; open the address above in one.");
    }
    server.run(viewer)?;
    Ok(ExitCode::SUCCESS)
}

/// It takes a new process, since a recorder's handles Ctrl-C and holds its memory.
fn start(file: &Path, prepare: impl FnOnce(&mut Command) -> &mut Command) -> Result<Child> {
    let mut viewer = Command::new(std::env::current_exe()?);
    prepare(viewer.arg("view")).arg("--").arg(file).spawn().context("cannot start the viewer")
}

/// Serves a file with no options.
pub fn open(file: &Path) -> Result<Child> {
    start(file, |viewer| viewer)
}

/// Serves a recording that is to be saved as `file`. Standard input and output are left to the recorded command.
pub fn follow(journal: &Path, file: &Path, window_ns: i64, no_open: bool) -> Result<Child> {
    start(file, |viewer| {
        viewer.arg(format!("--follow={window_ns}ns")).arg("--journal").arg(Path::new(".").join(journal));
        viewer
            .args(no_open.then_some("--no-open"))
            .stdin(std::process::Stdio::null())
            .stdout(std::io::stderr())
    })
}

/// A recorder survives the signals that stop it, so afterwards they end its viewer instead.
pub fn wait_for(mut viewer: Child) -> Result<()> {
    #[cfg(unix)]
    {
        let mut signals = signal_hook::iterator::Signals::new([libc::SIGINT, libc::SIGTERM, libc::SIGCHLD])?;
        while viewer.try_wait()?.is_none() {
            if signals.wait().any(|signal| signal != libc::SIGCHLD) {
                viewer.kill()?;
            }
        }
    }
    viewer.wait()?;
    Ok(())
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

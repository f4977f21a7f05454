//! A recording that is shown as it goes, and kept only if that is asked for.

mod keyboard;
mod screen;
mod second;
mod terminal;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use anyhow::Result;
use tracewell_record::{Ending, Follower, Growth, Notice, Remote, Scope, Streams, Wanted};

use super::record::{conclude, exit_code, failure, in_words};
use crate::output::{self, Layout, terminal_width};
use crate::record_arguments::RecordArgs;
use screen::{Action, Screen};
use second::{Pane, Second};
use terminal::Terminal;

/// How much of the past a snapshot can have, and so all the disk that it takes.
const RING_BYTES: u64 = 64 << 20;
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
#[command(
    mut_arg("output", |arg| arg.help("Save the trace here at the end; without it, only the key `s` saves")),
    mut_arg("preset", |arg| arg.help("A set of flags and stacks for one kind of question [default: waits]")),
    after_help = "With no command and no scope, it shows the whole machine. On a terminal it takes keys, and the \
                  command has no input and its output is dropped. Otherwise it prints plain tables, and that output goes to standard error."
)]
pub struct Args {
    /// How many rows each plain table has
    #[arg(long, value_name = "N", default_value = "10")]
    top: std::num::NonZeroUsize,
    #[command(flatten)]
    recording: RecordArgs,
}

/// A recording that has started.
struct Watched {
    follower: Follower,
    remote: Remote,
    notices: Receiver<Notice>,
    /// What is to be said of it. On a terminal that waits until the end.
    notes: Vec<String>,
}

impl Watched {
    /// Also returns whether the recording goes on.
    fn wait(&mut self, patience: Duration) -> Result<(Option<Second>, bool)> {
        let growth = self.follower.wait(patience)?;
        self.notes.extend(self.notices.try_iter().filter_map(in_words));
        Ok(match growth {
            Growth::Trace(trace) => (Second::new(*trace)?, true),
            Growth::Nothing => (None, true),
            Growth::Ended => (None, false),
        })
    }

    fn print(&mut self, top: usize) -> Result<()> {
        loop {
            output::notes(&std::mem::take(&mut self.notes));
            let (second, true) = self.wait(Duration::MAX)? else { return Ok(()) };
            let Some(second) = second else { continue };
            output::to_stdout(|out| {
                writeln!(out, "{}", second.headline)?;
                for listing in [Pane::Functions, Pane::Waits].map(|pane| second.listing(pane)) {
                    if !listing.scan.is_empty()? {
                        writeln!(
                            out,
                            "{}",
                            Layout::new(terminal_width()).lines(&listing, top)?.0.join("\n")
                        )?;
                    }
                }
                Ok(writeln!(out)?)
            })?;
        }
    }

    /// Under the first name that is free.
    fn save(&mut self) -> String {
        let numbered = (2..u32::MAX).map(|number| PathBuf::from(format!("top-{number}.twl")));
        let file =
            std::iter::once("top.twl".into()).chain(numbered).find(|file| !file.exists()).unwrap_or_default();
        let outcome = match self.remote.snapshot(&file) {
            Ok(file) => format!("Saved {}", file.display()),
            Err(error) => format!("warning: {error}"),
        };
        self.notes.push(outcome.clone());
        outcome
    }

    /// Returns whether the user ended it.
    fn show(&mut self) -> Result<bool> {
        let mut terminal = Terminal::take()?;
        let mut screen = Screen::default();
        let mut drawn_size = None;
        loop {
            let key = terminal.key(BETWEEN_LOOKS);
            match key.as_ref().and_then(|key| screen.press(key)) {
                Some(Action::Quit) => return Ok(true),
                Some(Action::Save) => screen.message = Some(self.save()),
                None => {}
            }
            let (second, true) = self.wait(Duration::ZERO)? else { return Ok(false) };
            let has_news = second.is_some_and(|second| screen.advance(second));
            let size = terminal.size();
            if drawn_size.replace(size) != Some(size) || has_news || key.is_some() {
                terminal.draw(&screen.lines(size, self.notes.first())?)?;
            }
        }
    }
}

/// Returns whether the user ended it, and what is left to say.
fn watch(
    remote: Remote,
    notices: Receiver<Notice>,
    plain_rows: Option<usize>,
) -> (Result<bool>, Vec<String>) {
    let Ok(Notice::Started { journal, problems }) = notices.recv() else { return (Ok(false), Vec::new()) };
    let notes = problems.iter().map(|problem| format!("warning: {problem}")).collect();
    let mut watched = Watched { follower: Follower::new(&journal, Wanted::Stretch), remote, notices, notes };
    let has_quit = match plain_rows {
        Some(top) => watched.print(top).map(|()| false),
        None => watched.show(),
    };
    if !matches!(has_quit, Ok(false)) {
        watched.remote.interrupt();
    }
    watched.notes.extend(watched.notices.iter().filter_map(in_words));
    (has_quit, watched.notes)
}

pub fn run(args: Args) -> Result<ExitCode> {
    let is_saved = args.recording.names_output();
    let mut options = args.recording.or_preset("waits").into_options(false)?;
    if options.scope == Scope::Command && options.command.is_empty() {
        options.scope = Scope::All;
    }
    let plain_rows = (!Terminal::is_there()).then_some(args.top.get());
    options.streams = if plain_rows.is_some() { Streams::AllButOutput } else { Streams::None };
    let folder = tempfile::Builder::new().prefix("tracewell-top-").tempdir()?;
    if !is_saved {
        if options.rotate_bytes.is_some() || options.captures > 1 {
            return Err(tracewell_analysis::Error::Request("say with -o where the files go".into()).into());
        }
        options.output = folder.path().join("top.twl");
        options.ring_bytes.get_or_insert(RING_BYTES);
    }

    let (remote, requests) = Remote::with_requests();
    let (notifier, notices) = mpsc::channel();
    let watcher = std::thread::spawn(move || watch(remote, notices, plain_rows));
    let recording =
        tracewell_record::record_with(&options, requests, &mut |notice| _ = notifier.send(notice));
    drop(notifier);
    let (has_quit, notes) = watcher.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    output::notes(&notes);
    let status = recording.and_then(|mut recording| {
        let status = recording.ending.exit_code();
        if !is_saved {
            recording.ending = Ending::Cancelled;
        }
        conclude(recording).map(|_| status)
    });
    Ok(exit_code(match status {
        Ok(_) if has_quit? => 0,
        status => status.unwrap_or_else(failure),
    }))
}

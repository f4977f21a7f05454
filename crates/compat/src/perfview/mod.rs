//! PerfView's command line: `[qualifiers] verb [arguments]`.

mod collecting;
mod event_xml;
mod qualifiers;
mod runtime;
mod triggers;
mod unzip;
mod user_commands;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use tracewell_engine::Overwriting;
use tracewell_model::tables::Process;
use tracewell_record::Options;
use tracewell_record::control::Named;

use crate::files::TextFile;
use crate::host::{Command, Host};
use crate::merging::Merge;
use crate::recordings;
use crate::tool::{Tool, wrong};
use qualifiers::{CommandLine, Qualifiers};

const VERBS: &str = "\
tracewell perfview takes PerfView's command line: [/QUALIFIER[:VALUE]]... VERB [ARGUMENTS]

  run COMMAND...    collect [FILE]    start [FILE]    stop    abort    mark [TEXT]
  merge [FILE]      unzip [FILE]      listSessions    ListCpuCounters  FILE, to view it
  HeapSnapshot PID|NAME [FILE]        UserCommand NAME ARGUMENTS...
";

fn help() -> String {
    let lines =
        qualifiers::KNOWN.map(|(purpose, names)| format!("\n{purpose}: /{}\n", names.replace(' ', " /")));
    format!("{VERBS}{}\nUser commands: {}\n", lines.concat(), user_commands::NAMES)
}

fn pid_of(process: &str) -> Result<u32> {
    if let Ok(pid) = process.parse() {
        return Ok(pid);
    }
    let running = tracewell_record::list_processes().into_iter();
    let pids: Vec<u32> =
        running.filter(|(_, name)| Process::same_name(name, process)).map(|(pid, _)| pid).collect();
    match pids[..] {
        [pid] => Ok(pid),
        [] => bail!("no running process is called {process}"),
        _ => bail!("several processes are called {process}; give one of the pids {pids:?}"),
    }
}

struct Verbs<'a> {
    host: &'a dyn Host,
    qualifiers: &'a Qualifiers,
}

impl Verbs<'_> {
    fn session_name(&self) -> String {
        recordings::name_of(Tool::PerfView, self.qualifiers.text("SessionName"))
    }

    fn running(&self) -> Result<Named> {
        recordings::find(&self.session_name()).context("nothing is being collected; `perfview start` begins")
    }

    fn options(&self, file: Option<&String>) -> Result<Options> {
        collecting::options(self.qualifiers, self.session_name(), self.qualifiers.data_file(file))
    }

    fn stop(&self, file: Option<&String>) -> Result<ExitCode> {
        let qualifiers = self.qualifiers;
        let is_named = file.is_some() || qualifiers.text("DataFile").is_some();
        let file = is_named.then(|| qualifiers.data_file(file));
        let saved = self.host.stop(self.running()?, file.as_deref(), qualifiers.replacing())?;
        self.host.run(Command::Describe(&saved))
    }

    /// `X.etl` and the logs beside it, such as `X.kernel.etl`, become one file.
    fn merge(&self, file: Option<&String>) -> Result<ExitCode> {
        let name = self.qualifiers.data_file(file).to_string_lossy().trim_end_matches(".zip").to_owned();
        let main = Path::new(&name);
        let beside =
            ["kernel.etl", "clrRundown.etl", "userheap.etl"].map(|ending| main.with_extension(ending));
        let mut files = vec![main.to_owned()];
        files.extend(beside.into_iter().filter(|log| log.exists()));
        let is_zipped = self.qualifiers.is_on("Zip");
        let output = if is_zipped { format!("{name}.zip").into() } else { main.with_extension("merged.etl") };
        Merge { files: &files, compresses: false, replacing: self.qualifiers.replacing() }
            .run(self.host, &output)?;
        self.host.print_path(&output)
    }

    /// The whole heap is taken, with the process paused, so nothing needs freezing or sampling.
    fn snapshot_heap(&self, process: &str, file: Option<&String>) -> Result<ExitCode> {
        let file = file.map_or_else(|| format!("{process}.gcdump").into(), PathBuf::from);
        let replacing = self.qualifiers.replacing();
        self.host.run(Command::HeapSnapshot { pid: pid_of(process)?, file: &file, replacing })
    }

    fn run(&self, words: &[String]) -> Result<ExitCode> {
        let Self { host, qualifiers } = *self;
        let Some((verb, arguments)) = words.split_first() else { return host.print(&help()) };
        let file = arguments.first();
        match (&*verb.to_lowercase(), arguments) {
            ("run", []) => Err(wrong("run takes a command")),
            ("run", _) => {
                let command = arguments.iter().map(Into::into).collect();
                host.run(Command::Record(&Options { command, ends_command: true, ..self.options(None)? }))
            }
            ("collect", [] | [_]) => {
                let mut options = self.options(file)?;
                options.ring_bytes.get_or_insert(collecting::DEFAULT_RING_BYTES);
                host.run(Command::Record(&options))
            }
            ("start", [] | [_]) => {
                let how_to_stop = "`tracewell perfview stop` saves it.";
                host.run(Command::Start { options: &self.options(file)?, how_to_stop })
            }
            ("stop", [] | [_]) => self.stop(file),
            ("abort", _) => {
                if let Ok(recording) = self.running() {
                    recording.cancel()?;
                }
                Ok(ExitCode::SUCCESS)
            }
            ("mark", _) => {
                self.running()?.mark(&arguments.join(" "))?;
                Ok(ExitCode::SUCCESS)
            }
            ("merge", [] | [_]) => self.merge(file),
            ("unzip", [] | [_]) => unzip::run(host, &qualifiers.data_file(file), qualifiers.replacing()),
            ("heapsnapshot", [process] | [process, _]) => self.snapshot_heap(process, arguments.get(1)),
            ("listsessions", []) => host.run(Command::Status),
            ("listcpucounters", []) => host.print(&recordings::describe_counters()),
            ("usercommand", [name, arguments @ ..]) => {
                user_commands::run(host, name, arguments, qualifiers.replacing())
            }
            ("help", _) => host.print(&help()),
            (_, []) if Path::new(verb).is_file() => host.run(Command::View(&[verb.into()])),
            _ => Err(Tool::PerfView.unsupported(format_args!("`{}`", words.join(" ")))),
        }
    }
}

/// A log may hold a terminal's colours.
fn is_plain_text(head: &str) -> bool {
    head.chars().all(|letter| !letter.is_control() || letter.is_whitespace() || letter == '\u{1b}')
}

/// The file of `/LogFile`. A line is added to it, which spoils an input, and anything but text.
fn log_file(line: &CommandLine) -> Result<Option<TextFile<'_>>> {
    let Some(path) = line.qualifiers.text("LogFile") else { return Ok(None) };
    let mut inputs: Vec<&str> = line.words.iter().map(String::as_str).collect();
    if line.has_verb("run") {
        // The program after the verb is an input, and its arguments may well name the same log.
        inputs.truncate(2);
    }
    inputs.extend(line.qualifiers.text("DataFile"));
    let overwriting = Overwriting::of_files(line.qualifiers.replacing(), &inputs);
    TextFile::check(&overwriting, path.as_ref(), "a log in plain text", is_plain_text).map(Some)
}

pub fn run(host: &dyn Host, words: &[String]) -> Result<ExitCode> {
    let line = CommandLine::parse(words)?;
    log_file(&line)?;
    let outcome = Verbs { host, qualifiers: &line.qualifiers }.run(&line.words);
    // It is checked again, since the verb may have saved a trace under that name.
    if let Some(log) = log_file(&line)? {
        let verdict = match &outcome {
            Ok(ExitCode::SUCCESS) => "SUCCESS".into(),
            Ok(_) => "FAIL".into(),
            Err(error) => format!("FAIL {error:#}"),
        };
        log.append(&format!("[DONE {verdict}: PerfView {}]\n", words.join(" ")))?;
    }
    outcome
}

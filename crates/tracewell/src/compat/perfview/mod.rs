//! PerfView's command line: `[qualifiers] verb [arguments]`.

mod collecting;
mod triggers;
mod user_commands;

use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::str::FromStr;

use anyhow::{Context, Result};
use tracewell_base::{Allowance, Input, Replacing};
use tracewell_engine::{OutputKind, Overwriting, StagedFiles};

use super::clauses::DASHES;
use super::{force_options, print, recordings, run_own, unsupported, wrong};
use crate::commands::{background, record};

const TOOL: &str = "perfview";
const DEFAULT_FILE: &str = "PerfViewData.etl";
/// The qualifiers that are taken, by what they are for.
const QUALIFIERS: [(&str, &str); 4] = [
    (
        "Files and limits",
        "DataFile Zip Merge BufferSizeMB CircularMB InMemoryCircularBuffer MaxCollectSec LogFile SessionName Force",
    ),
    (
        "Events",
        "KernelEvents ClrEvents ClrEventLevel ThreadTime GCCollectOnly GCOnly CpuSampleMSec CpuCounters Providers OnlyProviders \
         FocusProcess NoRundown NoClrRundown",
    ),
    (
        "Triggers",
        "StopOnPerfCounter MinSecForTrigger StopOnEtwEvent StopOnEventLogMessage StopOnException StopOnGCOverMsec StopOnGen2GC \
         StopOnGCSuspendOverMsec Process DecayToZeroHours DelayAfterTriggerSec CollectMultiple StopCommand",
    ),
    (
        "Of no effect here",
        "NoGui NoView AcceptEULA NoNGenPdbs NoNGenRundown NoV2Rundown LowPriority TrustPdbs Freeze MaxDumpCountK",
    ),
];
const VERBS: &str = "\
tracewell perfview takes PerfView's command line: [/QUALIFIER[:VALUE]]... VERB [ARGUMENTS]

  run COMMAND...    collect [FILE]    start [FILE]    stop    abort    mark [TEXT]
  merge [FILE]      unzip [FILE]      listSessions    ListCpuCounters  FILE, to view it
  HeapSnapshot PID|NAME [FILE]        UserCommand NAME ARGUMENTS...
";

/// Each one's name in lower case, and its value if it has one.
#[derive(Default)]
struct Qualifiers(Vec<(String, Option<String>)>);

impl Qualifiers {
    fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        let own = self.0.iter().filter(move |(own, _)| own.eq_ignore_ascii_case(name));
        own.map(|(_, value)| value.as_deref().unwrap_or_default())
    }

    fn text(&self, name: &'static str) -> Option<&str> {
        self.all(name).last()
    }

    fn switch(&self, name: &'static str) -> Option<bool> {
        self.text(name).map(|value| !value.eq_ignore_ascii_case("false"))
    }

    fn is_on(&self, name: &'static str) -> bool {
        self.switch(name) == Some(true)
    }

    fn number<T: FromStr + PartialOrd + Default>(&self, name: &'static str) -> Result<Option<T>> {
        let parse = |text: &str| {
            let number = text.parse().ok().filter(|number| *number >= T::default());
            number
                .ok_or_else(|| wrong(format!("/{name} takes a number that is not negative, as in /{name}:5")))
        };
        self.text(name).map(parse).transpose()
    }

    fn replacing(&self) -> Replacing {
        Replacing::from_force(self.is_on("Force"))
    }

    /// PerfView adds the endings that a name lacks.
    fn data_file(&self, given: Option<&String>) -> PathBuf {
        let name = given.map(String::as_str).or(self.text("DataFile")).unwrap_or(DEFAULT_FILE);
        let ends_with = |ending| name.to_lowercase().ends_with(ending);
        let is_zipped = self.switch("Zip").or(self.switch("Merge").filter(|merges| !merges)).unwrap_or(true);
        match name {
            _ if ends_with(".zip") || ends_with(".twl") => name.into(),
            _ => format!(
                "{name}{}{}",
                if ends_with(".etl") { "" } else { ".etl" },
                if is_zipped { ".zip" } else { "" }
            )
            .into(),
        }
    }
}

/// After `run` or `UserCommand`, every word is an argument.
fn parse(words: &[String]) -> Result<(Qualifiers, Vec<String>)> {
    let (mut qualifiers, mut others) = (Qualifiers::default(), Vec::<String>::new());
    for word in words {
        let takes_all =
            others.first().is_some_and(|verb| ["run", "usercommand"].contains(&&*verb.to_lowercase()));
        let rest = word.strip_prefix('/').or(word.strip_prefix(DASHES)).unwrap_or_default();
        let (name, value) =
            rest.split_once([':', '=']).map_or((rest, None), |(name, value)| (name, Some(value.into())));
        let is_known = QUALIFIERS
            .iter()
            .flat_map(|(_, names)| names.split(' '))
            .any(|known| known.eq_ignore_ascii_case(name));
        match name {
            // A refusal asks for it in this spelling. After `run` it is the command's own.
            "-force" if !others.first().is_some_and(|verb| verb.eq_ignore_ascii_case("run")) => {
                qualifiers.0.push(("Force".into(), None))
            }
            _ if takes_all => others.push(word.clone()),
            _ if is_known => qualifiers.0.push((name.into(), value)),
            "?" | "help" | "-help" => others.insert(0, "help".into()),
            // A path may begin as a qualifier does.
            _ if name.is_empty() || name.contains(['/', '.']) => others.push(word.clone()),
            _ => return Err(unsupported(TOOL, &format!("/{name}"))),
        }
    }
    Ok((qualifiers, others))
}

fn help() -> Result<ExitCode> {
    let lines = QUALIFIERS.map(|(purpose, names)| format!("\n{purpose}: /{}\n", names.replace(' ', " /")));
    print(format_args!("{VERBS}{}\nUser commands: {}\n", lines.concat(), user_commands::NAMES))
}

/// `X.etl` and the logs beside it, such as `X.kernel.etl`, become one file.
fn merge(qualifiers: &Qualifiers, given: Option<&String>) -> Result<ExitCode> {
    let name = qualifiers.data_file(given).to_string_lossy().trim_end_matches(".zip").to_owned();
    let beside = ["kernel.etl", "clrRundown.etl", "userheap.etl"]
        .map(|ending| Path::new(&name).with_extension(ending));
    let logs: Vec<_> =
        [PathBuf::from(&name)].into_iter().chain(beside.into_iter().filter(|log| log.exists())).collect();
    let output = if qualifiers.is_on("Zip") {
        format!("{name}.zip").into()
    } else {
        Path::new(&name).with_extension("merged.etl")
    };
    recordings::merge(&logs, &output, false, qualifiers.replacing())?;
    print(format_args!("{}\n", output.display()))
}

/// The log goes beside the archive, and its symbols into a folder there.
fn unzip(archive: &Path, replacing: Replacing) -> Result<ExitCode> {
    let log = archive.with_extension("");
    let name = || archive.display().to_string();
    anyhow::ensure!(log != archive, "{}: its name does not end in .zip", name());
    let input = Input::open(archive).with_context(name)?;
    let overwriting = Overwriting::of_files(replacing, &[archive]);
    overwriting.check(&log, OutputKind::Log)?;
    let mut staged = StagedFiles::default();
    if tracewell_engine::is_twl(archive) {
        super::save(&mut staged, &log, |out| Ok(io::copy(&mut input.reader(), out).map(drop)?))?;
        staged.commit()?;
        record::note_format(&log);
        return print(format_args!("{}\n", log.display()));
    }
    let mut entries = zip::ZipArchive::new(input.reader()).with_context(name)?;
    let mut has_log = false;
    let mut allowance = Allowance::new(input.len());
    for index in 0..entries.len() {
        let entry = entries.by_index(index).with_context(name)?;
        let Some(path) = entry.enclosed_name().filter(|_| entry.is_file()) else { continue };
        let is_log = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("etl")) && !has_log;
        let path = if is_log { log.clone() } else { log.with_extension("files").join(path) };
        has_log |= is_log;
        let mut content = BufReader::new(allowance.watch(entry));
        if !is_log {
            // An entry may be of any kind, which its first line stands for.
            let start = String::from_utf8_lossy(content.fill_buf().with_context(name)?);
            let first_line = start.lines().next().filter(|line| !line.is_empty()).unwrap_or(&start);
            overwriting.check_text(&path, "an earlier copy of this entry", |head| {
                !first_line.is_empty() && head.starts_with(first_line.trim_end_matches('\u{fffd}'))
            })?;
        }
        path.parent().map(std::fs::create_dir_all).transpose()?;
        staged.add(&path, |file| io::copy(&mut content, file).map(drop)).with_context(name)?;
    }
    anyhow::ensure!(has_log, "{}: it holds no .etl file", name());
    staged.commit()?;
    print(format_args!("{}\n", log.display()))
}

/// The whole heap is taken, with the process paused, so nothing needs freezing or sampling.
fn snapshot_heap(process: &str, file: Option<&String>, replacing: Replacing) -> Result<ExitCode> {
    let named = || {
        let all = tracewell_record::list_processes().into_iter();
        all.filter(|(_, name)| tracewell_model::tables::Process::same_name(name, process))
            .map(|(pid, _)| pid)
            .collect()
    };
    let pid = match process.parse::<u32>().map_or_else(|_| named(), |pid| vec![pid])[..] {
        [pid] => pid,
        [] => anyhow::bail!("no running process is called {process}"),
        ref several => {
            anyhow::bail!("several processes are called {process}; give one of the pids {several:?}")
        }
    };
    let file = file.cloned().unwrap_or_else(|| format!("{process}.gcdump"));
    let words = ["heap", &format!("--pid={pid}"), &format!("--output={file}")];
    run_own(words.iter().chain(force_options(replacing)).copied())
}

fn act(qualifiers: &Qualifiers, words: &[String]) -> Result<ExitCode> {
    let Some((verb, arguments)) = words.split_first() else { return help() };
    let name = recordings::name_of(TOOL, qualifiers.text("SessionName"));
    let options = |given| -> Result<tracewell_record::Options> {
        let options = collecting::options(qualifiers, name.clone(), qualifiers.data_file(given))?;
        Ok(tracewell_record::Options { is_forced: qualifiers.is_on("Force"), ..options })
    };
    let running = || recordings::find(&name).context("nothing is being collected; `perfview start` begins");
    match (&*verb.to_lowercase(), arguments) {
        ("run", []) => Err(wrong("run takes a command")),
        ("run", _) => {
            let command = arguments.iter().map(Into::into).collect();
            Ok(record::run_with(&tracewell_record::Options { command, ends_command: true, ..options(None)? }))
        }
        ("collect", [] | [_]) => {
            let mut options = options(arguments.first())?;
            options.ring_bytes.get_or_insert(collecting::DEFAULT_RING_BYTES);
            Ok(record::run_with(&options))
        }
        ("start", [] | [_]) => {
            recordings::start(&options(arguments.first())?, "`tracewell perfview stop` saves it.")
        }
        ("stop", [] | [_]) => {
            let is_named = !arguments.is_empty() || qualifiers.text("DataFile").is_some();
            let file = is_named.then(|| qualifiers.data_file(arguments.first()));
            background::describe_file(&background::save(running()?, file.as_deref(), qualifiers.replacing())?)
        }
        ("abort", _) => {
            Ok(running().map_or(Ok(()), |recording| recording.cancel()).map(|()| ExitCode::SUCCESS)?)
        }
        ("mark", _) => Ok(running()?.mark(&arguments.join(" ")).map(|()| ExitCode::SUCCESS)?),
        ("merge", [] | [_]) => merge(qualifiers, arguments.first()),
        ("unzip", [] | [_]) => unzip(&qualifiers.data_file(arguments.first()), qualifiers.replacing()),
        ("heapsnapshot", [process, file @ ..]) if file.len() < 2 => {
            snapshot_heap(process, file.first(), qualifiers.replacing())
        }
        ("listsessions", []) => run_own(["status"]),
        ("listcpucounters", []) => print(recordings::describe_counters()),
        ("usercommand", [name, arguments @ ..]) => {
            user_commands::run(name, arguments, qualifiers.replacing())
        }
        ("help", _) => help(),
        (_, []) if Path::new(verb).is_file() => run_own(["view", "--", verb]),
        _ => Err(unsupported(TOOL, &format!("`{}`", words.join(" ")))),
    }
}

pub fn run(words: &[String]) -> Result<ExitCode> {
    let (qualifiers, others) = parse(words)?;
    let outcome = act(&qualifiers, &others);
    if let Some(log) = qualifiers.text("LogFile") {
        let verdict = match &outcome {
            Ok(ExitCode::SUCCESS) => "SUCCESS".into(),
            Ok(_) => "FAIL".into(),
            Err(error) => format!("FAIL {error:#}"),
        };
        let line = format!("[DONE {}: PerfView {}]\n", verdict, words.join(" "));
        let file = std::fs::File::options().create(true).append(true).open(log);
        file.and_then(|mut file| std::io::Write::write_all(&mut file, line.as_bytes()))
            .with_context(|| log.to_owned())?;
    }
    outcome
}

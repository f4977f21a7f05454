//! The self-test's questions to Windows itself. Their logs hold every process, so only counts leave this file.

use std::collections::BTreeSet;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;
use tracewell_base::{Guid, Input, Progress};
use tracewell_etl::kernel::class_and_opcode;
use tracewell_etl::{CLASSES_OF_MERGING, Census, census};
use tracewell_model::Trace;
use tracewell_model::tables::{Sample, Wait};

use super::collected::Collected;
use super::logger::{self, Logger};
use super::plan::Plan;
use super::running::{Kind, Running};
use super::structures::{self, Properties, class, mode, word_at, words};
use super::warnings::Warnings;
use super::{Windows, changes, saving, starting};
use crate::flags::{self, Flags};
use crate::verdict::{Standing, Verdict};
use crate::{Error, Options, StackCache};

const BUSY_FOR: Duration = Duration::from_millis(500);
const SAMPLE: u16 = 0x0F2E;
const SWITCH: u16 = 0x0524;
const STACK: u16 = 0x1820;
const CACHED_STACK: u16 = 0x1826;
const INTERVAL_AT_END: u16 = 0x0F4A;
const HEAP_ALLOCATION: u16 = 0x1021;

/// A short recording in a temporary folder.
pub struct Trial<'a> {
    windows: &'a dyn Windows,
    running: Running,
    folder: TempDir,
    collected: Collected,
}

impl<'a> Trial<'a> {
    pub fn start(
        windows: &'a dyn Windows,
        purpose: &str,
        options: &Options,
        adjust: impl FnOnce(&mut Plan),
    ) -> Result<Self, Error> {
        let folder = tempfile::tempdir()?;
        let mut options = Options { buffer_bytes: Some(64 << 20), ..options.clone() };
        options.etw.skips_methods = true;
        let mut plan =
            Plan::new(windows, &options, windows.free_bytes(folder.path()), &mut Warnings::default())?;
        adjust(&mut plan);
        let mut running = Running::new(logger::name_of(std::process::id(), purpose), plan, folder.path())?;
        running.start(windows, &mut Warnings::default())?;
        Ok(Self { windows, running, folder, collected: Collected::default() })
    }

    pub fn finish(mut self) -> Result<Self, Error> {
        self.collected = self.running.end(self.windows, true)?;
        Ok(self)
    }

    fn handle(&self) -> io::Result<u64> {
        logger::query(self.windows, &self.running.name_of(Kind::Main)).map(|status| status.handle)
    }

    fn raw_log(&self) -> PathBuf {
        self.running.own_file(Kind::Main).unwrap_or_default()
    }

    /// Writes our merged file beside the raw one.
    fn merge(&self) -> io::Result<PathBuf> {
        let merged = saving::merged(
            self.windows,
            &self.collected,
            Vec::new(),
            self.folder.path(),
            &Progress::default(),
        );
        let mut merged = merged.map_err(io::Error::other)?.0;
        let path = self.folder.path().join("ours.etl");
        merged.rewind()?;
        io::copy(&mut merged, &mut std::fs::File::create(&path)?)?;
        Ok(path)
    }

    pub fn trace(&self) -> io::Result<Trace> {
        read(&self.merge()?)
    }
}

impl Drop for Trial<'_> {
    fn drop(&mut self) {
        self.running.halt(self.windows);
    }
}

fn read(log: &Path) -> io::Result<Trace> {
    let writer = saving::import(Input::open(log)?, &std::env::temp_dir(), &Progress::default());
    writer.map_err(io::Error::other)?.seal().map_err(io::Error::other)
}

fn census_of(log: &Path) -> io::Result<Census> {
    census(&Input::open(log)?).map_err(io::Error::other)
}

fn count(census: &Census, hook: u16) -> u64 {
    class_and_opcode(hook).and_then(|kind| census.get(&kind).copied()).unwrap_or(0)
}

fn with(on: &[&str]) -> Options {
    Options { flags: Flags::of(on.iter().copied()), ..Options::new("") }
}

/// With more threads than CPUs, so that they preempt each other.
fn keep_busy() {
    let start = Instant::now();
    std::thread::scope(|scope| {
        for _ in 0..2 * std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| while start.elapsed() < BUSY_FOR {});
        }
    });
}

fn record_busy<'a>(
    windows: &'a dyn Windows,
    options: &Options,
    adjust: impl FnOnce(&mut Plan),
) -> Result<Trial<'a>, Error> {
    let trial = Trial::start(windows, "probe", options, adjust)?;
    keep_busy();
    trial.finish()
}

pub fn logging(windows: &dyn Windows) -> Verdict {
    const CHECK: &str = "ETW writes a log";
    let attempt = || -> Result<bool, Error> {
        let folder = tempfile::tempdir()?;
        let file = folder.path().join("empty.etl");
        let properties =
            Properties { buffer_kb: 64, file_mb: 1, mode: mode::SEQUENTIAL, ..Properties::default() };
        drop(Logger::open(windows, "probe", &properties, Some(&file))?);
        Ok(std::fs::read(&file).is_ok_and(|log| tracewell_etl::recognises(&log)))
    };
    match attempt() {
        Ok(true) => Verdict::of(CHECK, true, "a session started and stopped"),
        Ok(false) => {
            Verdict::of(CHECK, false, "ETW gave nothing: a session started and stopped, and wrote no file")
        }
        Err(error) => Verdict::failed(CHECK, error),
    }
}

/// How a probe came out, and what it saw.
type Finding = Result<(Standing, String), Error>;

fn judged(holds: bool, detail: String) -> Finding {
    Ok((if holds { Standing::Holds } else { Standing::Fails }, detail))
}

fn read_back(windows: &dyn Windows, merged: &Path) -> Finding {
    let (ours, theirs) = (census_of(merged)?, windows.census(merged)?);
    let identities = |census: &Census| -> u64 {
        census.iter().filter(|((class, _), _)| *class == CLASSES_OF_MERGING[0]).map(|(_, count)| count).sum()
    };
    let [ours, theirs] = [ours, theirs]
        .map(|all| [count(&all, SAMPLE), count(&all, STACK), count(&all, SWITCH), identities(&all)]);
    let detail =
        format!("samples, stacks, switches and image identities: we wrote {ours:?}, and it read {theirs:?}");
    judged(ours == theirs && !ours.contains(&0), detail)
}

/// Runs one of Microsoft's programs, if it is installed. A copy of this program may have its name on the `PATH`.
fn run_tool(variable: &str, path: &str, arguments: &[&dyn AsRef<std::ffi::OsStr>]) -> Option<io::Result<()>> {
    let tool = Some(Path::new(&std::env::var_os(variable)?).join(path)).filter(|tool| tool.is_file())?;
    let mut command = Command::new(tool);
    command.args(arguments).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    Some(command.status().and_then(|status| match status.success() {
        true => Ok(()),
        false => Err(io::Error::other(format!("it ended with {status}"))),
    }))
}

/// Compares what two merges of one log make of it.
pub fn compare_merges(ours: &Path, theirs: &Path) -> Finding {
    let identities = |trace: &Trace| -> BTreeSet<_> {
        let known = trace.names.modules.iter().filter(|module| module.pdb_guid.is_some());
        known
            .map(|module| (module.file_name().to_lowercase(), module.pdb_guid.clone(), module.pdb_age))
            .collect()
    };
    let kinds = |log| -> io::Result<BTreeSet<String>> {
        let added = |(class, opcode): (Guid, u8)| {
            let place = CLASSES_OF_MERGING.iter().position(|&known| known == class)?;
            Some(format!("{} {opcode:#x}", ["image", "system", "schema", "WinSAT"][place]))
        };
        Ok(census_of(log)?.into_keys().filter_map(added).collect())
    };
    let traces = [read(ours)?, read(theirs)?];
    let [our_samples, their_samples] =
        traces.each_ref().map(|trace| trace.row_count(<Sample as tracewell_model::Row>::TABLE));
    let [our_images, their_images] = traces.each_ref().map(identities);
    let missing = their_images.difference(&our_images).count();
    let only_theirs = Vec::from_iter(kinds(theirs)?.difference(&kinds(ours)?).cloned());
    let detail = format!(
        "{our_samples} samples against {their_samples}; of its {} PDB identities we lack {missing}; records that only it adds: {}",
        their_images.len(),
        if only_theirs.is_empty() { "none".into() } else { only_theirs.join(", ") },
    );
    // Files that this account cannot open have no identity.
    judged(
        our_samples == their_samples && !their_images.is_empty() && missing <= their_images.len() / 50,
        detail,
    )
}

fn against_wpr(trial: &Trial<'_>, merged: &Path) -> Finding {
    let theirs = merged.with_file_name("theirs.etl");
    match run_tool("SystemRoot", r"System32\wpr.exe", &[&"-merge", &trial.raw_log(), &theirs]) {
        Some(outcome) => outcome.map_err(Error::from).and_then(|()| compare_merges(merged, &theirs)),
        None => Ok((Standing::Skipped, "this Windows has no wpr.exe".into())),
    }
}

/// xperf reads a file as WPA does, and needs no window.
fn in_the_toolkit(merged: &Path) -> Finding {
    const XPERF: &str = r"Windows Kits\10\Windows Performance Toolkit\xperf.exe";
    let report = merged.with_file_name("report.txt");
    match run_tool(
        "ProgramFiles(x86)",
        XPERF,
        &[&"-i", &merged, &"-o", &report, &"-tle", &"-a", &"profile", &"-detail"],
    ) {
        Some(outcome) => {
            outcome?;
            let lines = std::fs::read(report)?.split(|&byte| byte == b'\n').count();
            judged(lines > 3, format!("its xperf made {lines} lines of the samples"))
        }
        None => Ok((Standing::Skipped, "the Windows Performance Toolkit is not installed".into())),
    }
}

/// A compact switch has a thread's state and its wait reason in one field, which each build of Windows may divide anew.
fn compact_switches(windows: &dyn Windows) -> Finding {
    let whole = Trial::start(windows, "whole", &with(&[flags::CSWITCH]), |_| {})?;
    let compact = Trial::start(windows, "compact", &with(&[flags::COMPACT_CSWITCH]), |_| {})?;
    keep_busy();
    let preemptions = |trial: Trial<'_>| -> Result<usize, Error> {
        let trace = trial.finish()?.trace()?;
        let pid_of = |wait: &Wait| trace.names.process_of(wait.thread?)?.pid;
        let waits = trace.rows::<Wait>().map_err(io::Error::other)?;
        Ok(waits.iter().filter(|wait| wait.preempted && pid_of(wait) == Some(std::process::id())).count())
    };
    let (compact, whole) = (preemptions(compact)?, preemptions(whole)?);
    let detail =
        format!("busy threads were preempted {whole} times by whole switches, and {compact} by compact ones");
    judged(compact > 0 && compact >= whole / 2 && whole >= compact / 2, detail)
}

fn cached_stacks(windows: &dyn Windows) -> Finding {
    let mut options = with(&[flags::PROFILE]);
    options.etw.stack_cache = Some(StackCache { buckets: 256, kilobytes: 3072 });
    let trial = record_busy(windows, &options, |_| {})?;
    let keys = count(&census_of(&trial.raw_log())?, CACHED_STACK);
    let trace = trial.trace()?;
    let undefined = trace.names.diagnostics.iter().find(|row| row.name == "undefined_stack_keys");
    let undefined = undefined.map_or(0, |row| row.count.unsigned_abs());
    judged(
        keys > 0 && undefined <= keys / 100,
        format!("{keys} stacks came as keys, and {undefined} keys were never defined"),
    )
}

fn compression(windows: &dyn Windows) -> Finding {
    let recorded =
        record_busy(windows, &with(&[flags::PROFILE]), |plan| plan.properties.mode |= mode::COMPRESSED);
    let Ok(trial) = recorded else {
        return Ok((Standing::Noted, "Windows does not compress such a session".into()));
    };
    let (ours, theirs) = (census_of(&trial.raw_log()), windows.census(&trial.raw_log())?);
    let ours = ours.map_or_else(|error| error.to_string(), |census| count(&census, SAMPLE).to_string());
    Ok((Standing::Noted, format!("Windows reads {} samples in it, and we: {ours}", count(&theirs, SAMPLE))))
}

fn heap_stack_ids(windows: &dyn Windows) -> Finding {
    let trial = Trial::start(windows, "probe", &with(&[flags::PROC_THREAD]), |_| {})?;
    let outcome = windows.set_information(
        trial.handle()?,
        class::STACKS,
        &structures::kernel_events(&[HEAP_ALLOCATION]),
    );
    Ok((Standing::Noted, outcome.map_or_else(|cause| format!("refused: {cause}"), |()| "accepted".into())))
}

fn closing_interval(windows: &dyn Windows) -> Finding {
    let trial = Trial::start(windows, "probe", &with(&[flags::PROFILE]), |_| {})?;
    starting::set_masks(windows, trial.handle()?, tracewell_etl::kernel::masks(flags::ALWAYS))?;
    logger::flush(windows, &trial.running.name_of(Kind::Main), None)?;
    let written = count(&census_of(&trial.raw_log())?, INTERVAL_AT_END) > 0;
    Ok((Standing::Noted, if written { "it is written" } else { "it is not written" }.into()))
}

pub fn run(windows: &dyn Windows, tell: &mut dyn FnMut(Verdict)) {
    let mut report = |check: &str, finding: Finding| match finding {
        Ok((standing, detail)) => tell(Verdict::new(check, standing, detail)),
        Err(error) => tell(Verdict::failed(check, error)),
    };
    let recorded = record_busy(windows, &with(&[flags::PROFILE, flags::CSWITCH]), |_| {});
    match recorded.and_then(|trial| Ok((trial.merge()?, trial))) {
        Ok((merged, trial)) => {
            report("merged file: ProcessTrace reads it", read_back(windows, &merged));
            report("merged file: as wpr -merge makes it", against_wpr(&trial, &merged));
            report("merged file: WPA's reader opens it", in_the_toolkit(&merged));
        }
        Err(error) => report("merged file", Err(error)),
    }
    report("compact switches", compact_switches(windows));
    report("cached stacks", cached_stacks(windows));
    report("a session that compresses", compression(windows));
    report("heap stacks in a kernel session", heap_stack_ids(windows));
    report("the interval as PROFILE is cleared", closing_interval(windows));
}

pub fn footprint(windows: &dyn Windows) -> Vec<String> {
    let mut interval = words([0, 0]);
    _ = windows.query_information(class::INTERVAL, &mut interval);
    let sessions = logger::all(windows).into_iter().map(|session| session.name);
    let ours = sessions.filter(|name| name.starts_with(logger::PREFIX) || name == starting::KERNEL_LOGGER);
    let changes = changes::owners(windows).into_iter().map(|owner| format!("registry changes of {owner}"));
    let interval = format!("a sampling interval of {}", word_at(&interval, 4));
    ours.map(|name| format!("the session {name}")).chain(changes).chain([interval]).collect()
}

//! A recording on Windows: ETW writes the logs, and the journal takes marks, counters and diagnostics.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use tracewell_base::shell_words;
use tracewell_model::{DiagnosticKind, Manifest, Severity, TraceWriter};
use tracewell_store::journal::Journal;

use super::Windows;
use super::live::Live;
use super::logger::{self, Logger};
use super::narrowing;
use super::plan::{self, Plan};
use super::polling::Polling;
use super::structures::{at, mode};
use crate::capture::{Capture, Occasion};
use crate::trigger::Trigger;
use crate::trigger::watch::Triggers;
use crate::{Ending, Error, Options, Scope, logs};

const ROUND: Duration = Duration::from_millis(50);
const POLL_EVERY_NS: i64 = 1_000_000_000;
const TIME_TO_FINISH: Duration = Duration::from_secs(2);
const INTERRUPT_SIGNAL: i32 = 2;
const LOG: &str = "etl";

const NO_STACKS: DiagnosticKind = DiagnosticKind {
    name: "unavailable_stacks",
    severity: Severity::Warning,
    message: "Windows walks no stacks for the events of some flags.",
    remedy: Some("For network calls, use --provider 'etw:Microsoft-Windows-TCPIP;stacks'."),
};
const NO_SOURCE: DiagnosticKind = DiagnosticKind {
    name: "unavailable_flag",
    severity: Severity::Warning,
    message: "A flag has no source on Windows, and was not recorded.",
    remedy: None,
};
const STOPPED_BY_OTHERS: DiagnosticKind = DiagnosticKind {
    name: "session_stopped",
    severity: Severity::Warning,
    message: "Windows or another program stopped the ETW session, which ended the recording.",
    remedy: None,
};

struct Session<'a> {
    windows: &'a dyn Windows,
    options: &'a Options,
    folder: PathBuf,
    plan: Plan,
    logger: Option<Logger<'a>>,
    /// The one that the logger writes, then the latest rundown.
    logs: Vec<PathBuf>,
    logs_made: u32,
    live: Option<Live<'a>>,
    polling: Polling,
    poll_ns: i64,
    writer: TraceWriter,
    triggers: Triggers,
    started: Instant,
    child: Option<Child>,
    interrupted: Option<Instant>,
}

pub fn start<'a>(
    windows: &'a dyn Windows,
    options: &'a Options,
    journal: &Path,
) -> Result<Box<dyn Capture + 'a>, Error> {
    if matches!(options.scope, Scope::Cgroup(_)) {
        return Err(Error::Unavailable { what: "a cgroup".into(), problem: "Windows has none".into() });
    }
    if narrowing::is_needed(options) && logs::names_a_log(&options.output) {
        return Err(Error::cannot_write(&options.output, io::Error::other(logs::HOLDS_EVERY_PROCESS)));
    }
    for log in options.triggers.iter().filter_map(Trigger::event_log) {
        let refuse = |cause: io::Error| Error::Unavailable {
            what: format!("the event log {log}"),
            problem: cause.to_string(),
        };
        windows.read_event_log(log).map_err(refuse)?;
    }
    // Without it, only the counters of other users' processes are missed.
    _ = windows.enable_privilege("SeDebugPrivilege");
    windows.is_interrupted();
    let plan = Plan::new(windows, options)?;
    let mut writer = TraceWriter::for_journal();
    let flags = options.all_flags();
    let words = options.command.iter().map(|word| word.as_encoded_bytes());
    writer.manifest = Manifest {
        source: "recording".into(),
        origin_unix_ns: SystemTime::UNIX_EPOCH.elapsed().ok().map(|since| since.as_nanos() as i64),
        command: Some(shell_words(words)).filter(|line| !line.is_empty()),
        requested: flags.to_vec(),
        ..Manifest::default()
    };
    for flag in flags.iter().filter(|flag| !plan::is_of_kernel(flag)) {
        writer.diagnose_with(&NO_SOURCE, None, || flag.into());
    }
    if plan.without_stacks.iter().next().is_some() {
        writer.diagnose_with(&NO_STACKS, None, || plan.without_stacks.to_vec().join(", "));
    }
    let mut session = Session {
        started: Instant::now(),
        windows,
        options,
        folder: std::path::absolute(journal)?,
        plan,
        logger: None,
        logs: Vec::new(),
        logs_made: 0,
        live: Live::start(windows, options)?,
        polling: Polling::new(options),
        poll_ns: 0,
        writer,
        triggers: Triggers::new(&options.triggers, options.decay_ns),
        child: None,
        interrupted: None,
    };
    if let Err(error) = session.begin() {
        session.logger = None;
        session.logs.iter().for_each(|log| _ = std::fs::remove_file(log));
        return Err(error);
    }
    Ok(Box::new(session))
}

/// Stops the sessions of a recorder that died, and returns its logs.
pub fn recover(windows: &dyn Windows, pid: u32, journal: &Path) -> Vec<PathBuf> {
    _ = logger::flush(windows, &logger::name_of(pid, ""), &journal.join("memory").with_extension(LOG));
    for purpose in ["", "rundown", "triggers"] {
        _ = logger::stop(windows, &logger::name_of(pid, purpose));
    }
    let files = std::fs::read_dir(journal).into_iter().flatten().flatten().map(|entry| entry.path());
    files.filter(|file| file.extension().is_some_and(|extension| extension == LOG)).collect()
}

impl Session<'_> {
    fn begin(&mut self) -> Result<(), Error> {
        self.start_logger()?;
        self.poll();
        if let Some((program, arguments)) = self.options.command.split_first() {
            let mut command = Command::new(program);
            if self.options.in_background {
                command.stdin(Stdio::null()).stdout(Stdio::null());
            }
            let child = command.args(arguments).spawn();
            let child = child.map_err(|cause| Error::Launch { program: program.into(), cause })?;
            if let Some(followed) = &mut self.writer.manifest.followed
                && self.options.scope == Scope::Command
            {
                followed.command = Some((child.id(), std::process::id()));
                followed.at_start.retain(|holder| holder.pid != child.id());
            }
            self.child = Some(child);
        }
        Ok(())
    }

    fn new_log(&mut self) -> PathBuf {
        self.logs_made += 1;
        self.folder.join(self.logs_made.to_string()).with_extension(LOG)
    }

    fn start_logger(&mut self) -> Result<(), Error> {
        self.logs = vec![self.new_log()];
        self.logger = Some(Logger::start(self.windows, "", &self.plan, &self.logs[0])?);
        Ok(())
    }

    fn is_in_memory(&self) -> bool {
        self.plan.properties.mode & mode::IN_MEMORY != 0
    }

    /// Writes what the logger holds, and a list of what is running, which it would give only as it stops.
    fn flush_with_rundown(&mut self) -> io::Result<()> {
        let Some(name) = self.logger.as_ref().map(|logger| logger.name.clone()) else { return Ok(()) };
        if self.is_in_memory() {
            _ = std::fs::remove_file(&self.logs[0]);
            self.logs[0] = self.new_log();
        }
        logger::flush(self.windows, &name, &self.logs[0])?;
        let rundown = self.new_log();
        drop(
            Logger::start(self.windows, "rundown", &self.plan.rundown(), &rundown)
                .map_err(io::Error::other)?,
        );
        self.logs.drain(1..).for_each(|earlier| _ = std::fs::remove_file(earlier));
        self.logs.push(rundown);
        Ok(())
    }

    fn stop_logger(&mut self) -> io::Result<()> {
        if let Some(logger) = &self.logger {
            logger.quieten(&self.plan);
            logger.run_down_providers(&self.plan.providers);
        }
        let flushed = if self.is_in_memory() { self.flush_with_rundown() } else { Ok(()) };
        self.logger = None;
        flushed
    }

    fn poll(&mut self) {
        let now_ns = self.time_of(Instant::now());
        self.poll_ns = now_ns + POLL_EVERY_NS;
        let readings = self.windows.processes();
        if narrowing::is_needed(self.options) {
            let manifest = &mut self.writer.manifest;
            let followed =
                manifest.followed.get_or_insert_with(|| narrowing::followed(&self.options.scope, &readings));
            narrowing::note_ends(followed, &readings, manifest.origin_unix_ns.unwrap_or(0) + now_ns);
        }
        self.polling.read(self.windows, &readings, now_ns, &mut self.writer, &mut self.triggers);
        for log in self.options.triggers.iter().filter_map(Trigger::event_log) {
            let messages = self.windows.read_event_log(log).unwrap_or_default();
            messages.iter().for_each(|message| self.triggers.event_log(now_ns, log, message));
        }
    }

    fn ending(&mut self) -> io::Result<Option<Ending>> {
        if self.windows.is_interrupted() {
            self.interrupted.get_or_insert_with(Instant::now);
        }
        let Some(child) = &mut self.child else {
            let are_gone = |pids: &[u32]| !pids.iter().any(|&pid| self.polling.is_running(pid));
            let is_over = matches!(&self.options.scope, Scope::Processes(pids) if are_gone(pids));
            return Ok((is_over || self.interrupted.is_some()).then_some(Ending::Stopped));
        };
        let has_waited = self.interrupted.is_some_and(|when| when.elapsed() >= TIME_TO_FINISH);
        let exited = child.try_wait()?.map(|status| Ending::Exited { code: status.code().unwrap_or(1) });
        Ok(exited.or(has_waited.then_some(Ending::LeftRunning { signal: INTERRUPT_SIGNAL })))
    }
}

impl Capture for Session<'_> {
    fn writer(&mut self) -> &mut TraceWriter {
        &mut self.writer
    }

    fn triggers(&mut self) -> &mut Triggers {
        &mut self.triggers
    }

    fn advance(&mut self) -> io::Result<Option<Ending>> {
        self.windows.sleep(ROUND);
        let now_ns = self.time_of(Instant::now());
        self.writer.manifest.duration_ns = now_ns;
        self.live.as_mut().map(|live| live.advance(&mut self.triggers, &self.writer));
        if now_ns >= self.poll_ns {
            self.poll();
            if self.logger.as_ref().and_then(|logger| logger.count(at::EVENTS_LOST)).is_none() {
                self.writer.diagnose(&STOPPED_BY_OTHERS, 1, Some(now_ns));
                return Ok(Some(Ending::Stopped));
            }
        }
        self.ending()
    }

    fn time_of(&self, instant: Instant) -> i64 {
        instant.saturating_duration_since(self.started).as_nanos() as i64
    }

    fn flush(&mut self, journal: &mut Journal) {
        journal.flush(&mut self.writer, |_| {});
    }

    fn next_generation(&mut self, journal: &mut Journal) {
        journal
            .next_generation(&mut self.writer, (&self.polling.rows(), &[]), |ids, _| self.polling.carry(ids));
    }

    fn note_threads(&mut self) {}

    fn finish(&mut self, ending: Ending) {
        self.poll();
        self.live = None;
        if ending == Ending::Cancelled {
            self.logger = None;
        }
    }

    fn logs(&mut self, occasion: Occasion) -> io::Result<Vec<PathBuf>> {
        if occasion == Occasion::Snapshot {
            self.flush_with_rundown()?
        } else {
            self.stop_logger()?
        };
        let logs = self.logs.iter().filter(|log| log.exists()).cloned().collect();
        if occasion == Occasion::Cut {
            self.start_logger().map_err(io::Error::other)?;
        }
        Ok(logs)
    }

    fn log_totals(&self) -> (u64, u64) {
        let count =
            |offset| self.logger.as_ref().and_then(|logger| logger.count(offset)).map_or(0, u64::from);
        let bytes = count(at::BUFFERS_WRITTEN) * (u64::from(self.plan.properties.buffer_kb) << 10);
        (bytes.min(self.options.ring_bytes.unwrap_or(u64::MAX)), count(at::EVENTS_LOST))
    }

    fn running_command(&mut self) -> Option<u32> {
        let child = self.child.as_mut()?;
        if self.options.ends_command && child.kill().is_ok() {
            _ = child.wait();
        }
        matches!(child.try_wait(), Ok(None)).then(|| child.id())
    }

    fn free_bytes(&self) -> Option<u64> {
        self.windows.free_bytes(&self.folder)
    }
}

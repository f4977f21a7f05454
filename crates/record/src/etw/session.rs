//! A recording on Windows: ETW writes the logs, and the journal takes marks, counters and diagnostics.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant, SystemTime};

use tracewell_base::shell_words;
use tracewell_model::{Manifest, TraceWriter};
use tracewell_store::journal::Journal;

use super::changes::{self, Changes};
use super::collected::Collected;
use super::live::Live;
use super::plan::Plan;
use super::polling::Polling;
use super::running::{Kind, Running};
use super::warnings::{NO_HEAP, STOPPED_BY_OTHERS, Warnings};
use super::{Interruption, Reading, Windows, heap, logger, narrowing};
use crate::capture::{Capture, Occasion};
use crate::trigger::Trigger;
use crate::trigger::watch::Triggers;
use crate::{Ending, Error, Options, Scope, logs};

const ROUND: Duration = Duration::from_millis(50);
const POLL_EVERY_NS: i64 = 1_000_000_000;
const TIME_TO_FINISH: Duration = Duration::from_secs(2);
const INTERRUPT_SIGNAL: i32 = 2;

struct Session<'a> {
    windows: &'a dyn Windows,
    options: &'a Options,
    folder: PathBuf,
    /// `None` once it has ended.
    running: Option<Running>,
    /// What [`Running::end`] gave, until it is asked for.
    ended: Option<io::Result<Collected>>,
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
    if options.is_narrowed_on_windows() && logs::names_a_log(&options.output) {
        return Err(Error::cannot_write(&options.output, io::Error::other(logs::HOLDS_EVERY_PROCESS)));
    }
    for log in options.triggers.iter().filter_map(Trigger::event_log) {
        let refuse = |cause: io::Error| Error::Unavailable {
            what: format!("the event log {log}"),
            problem: cause.to_string(),
        };
        windows.read_event_log(log).map_err(refuse)?;
    }
    // Without it, only the counters and the heaps of other users' processes are missed.
    _ = windows.enable_privilege("SeDebugPrivilege");
    windows.interruption();
    let mut warnings = Warnings::default();
    let plan = Plan::new(windows, options, windows.free_bytes(journal), &mut warnings)?;
    let mut writer = TraceWriter::for_journal();
    let words = options.command.iter().map(|word| word.as_encoded_bytes());
    writer.manifest = Manifest {
        source: "recording".into(),
        origin_unix_ns: SystemTime::UNIX_EPOCH.elapsed().ok().map(|since| since.as_nanos() as i64),
        command: Some(shell_words(words)).filter(|line| !line.is_empty()),
        requested: options.all_flags().to_vec(),
        ..Manifest::default()
    };
    let mut session = Session {
        started: Instant::now(),
        windows,
        options,
        folder: std::path::absolute(journal)?,
        running: None,
        ended: None,
        live: Live::start(windows, options)?,
        polling: Polling::new(options),
        poll_ns: 0,
        writer,
        triggers: Triggers::new(&options.triggers, options.decay_ns),
        child: None,
        interrupted: None,
    };
    let mut running = Running::new(logger::name_of(std::process::id(), ""), plan, journal)?;
    running.start(windows, &mut warnings)?;
    session.begin(&running, &mut warnings).inspect_err(|_| running.abandon(windows))?;
    warnings.give_to(&mut session.writer);
    session.running = Some(running);
    Ok(Box::new(session))
}

/// Undoes what recorders that are gone had changed in the registry.
fn undo_abandoned_changes(windows: &dyn Windows, readings: &[Reading]) {
    let is_gone = |pid: u32| pid != std::process::id() && readings.iter().all(|reading| reading.pid != pid);
    for owner in changes::owners(windows).iter().filter(|owner| logger::pid_in(owner).is_some_and(is_gone)) {
        _ = Changes { registry: windows, owner }.undo();
    }
}

impl Session<'_> {
    fn begin(&mut self, running: &Running, warnings: &mut Warnings) -> Result<(), Error> {
        let windows = self.windows;
        undo_abandoned_changes(windows, &self.poll());
        let command = self.options.command.split_first();
        let program = command.map(|(name, _)| windows.find_program(name).unwrap_or_else(|| name.into()));
        if running.plan.heap.as_ref().is_some_and(|heap| heap.pids.is_empty()) {
            let is_binary =
                |program: &&PathBuf| program.extension().is_none_or(|own| own.eq_ignore_ascii_case("exe"));
            if let Some(program) = program.as_ref().filter(is_binary) {
                let turned_on = heap::turn_on_for_now(running.changes(windows), &program.to_string_lossy());
                _ = turned_on.map_err(|cause| warnings.add(&NO_HEAP, cause));
            } else if heap::programs(windows).is_empty() {
                warnings.add(&NO_HEAP, "no program is chosen");
            }
        }
        let Some((program, (name, arguments))) = program.zip(command) else { return Ok(()) };
        let mut command = Command::new(program);
        self.options.give_streams_to(&mut command);
        let child = command.args(arguments).spawn();
        let child = child.map_err(|cause| Error::Launch { program: name.into(), cause })?;
        if let Some(followed) = &mut self.writer.manifest.followed
            && self.options.scope == Scope::Command
        {
            followed.command = Some((child.id(), std::process::id()));
            followed.at_start.retain(|holder| holder.pid != child.id());
        }
        self.child = Some(child);
        Ok(())
    }

    fn poll(&mut self) -> Vec<Reading> {
        let now_ns = self.time_of(Instant::now());
        self.poll_ns = now_ns + POLL_EVERY_NS;
        let readings = self.windows.processes();
        if self.options.is_narrowed_on_windows() {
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
        readings
    }

    fn ending(&mut self) -> io::Result<Option<Ending>> {
        let interruption = self.windows.interruption();
        if interruption.is_some() {
            self.interrupted.get_or_insert_with(Instant::now);
        }
        let Some(child) = &mut self.child else {
            let are_gone = |pids: &[u32]| !pids.iter().any(|&pid| self.polling.is_running(pid));
            let is_over = matches!(&self.options.scope, Scope::Processes(pids) if are_gone(pids));
            return Ok((is_over || self.interrupted.is_some()).then_some(Ending::Stopped));
        };
        let has_waited = interruption == Some(Interruption::Closing)
            || self.interrupted.is_some_and(|when| when.elapsed() >= TIME_TO_FINISH);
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
            if self.running.as_ref().and_then(|running| running.status(self.windows, Kind::Main)).is_none() {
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

    /// The sessions stop here, before anything that could take long or fail.
    fn finish(&mut self, ending: Ending) {
        self.live = None;
        self.poll();
        match self.running.take() {
            Some(running) if ending == Ending::Cancelled => running.abandon(self.windows),
            Some(mut running) => self.ended = Some(running.end(self.windows, true)),
            None => {}
        }
    }

    fn collect(&mut self, occasion: Occasion) -> io::Result<Collected> {
        match (occasion, &mut self.running) {
            (Occasion::Snapshot, Some(running)) => running.snapshot(self.windows, &self.folder),
            (Occasion::Cut, Some(running)) => running.cut(self.windows).map_err(io::Error::other),
            _ => self.ended.take().unwrap_or_else(|| Ok(Collected::default())),
        }
    }

    fn log_totals(&self) -> (u64, u64) {
        let totals = self.running.iter().flat_map(|running| running.totals(self.windows));
        let most_bytes = self.options.ring_bytes.unwrap_or(u64::MAX);
        totals.fold((0, 0), |all, (bytes, lost)| (all.0 + bytes.min(most_bytes), all.1 + u64::from(lost)))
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

/// After an error or a panic, no session is left to write without a recorder.
impl Drop for Session<'_> {
    fn drop(&mut self) {
        if let Some(running) = &mut self.running {
            running.halt(self.windows);
        }
    }
}

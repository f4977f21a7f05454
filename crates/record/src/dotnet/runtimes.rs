//! Finds the .NET processes of a recording, and keeps a stream from each.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use tracewell_dotnet::ipc::{self, Connection};
use tracewell_model::{DiagnosticKind, Severity, TraceWriter};
use tracewell_store::journal::no_links;

use super::logs::Purpose;
use super::port::{News, Plan, Port};
use super::stream::Stream;
use crate::capture::Occasion;
use crate::flags::Flags;
use crate::trigger::watch::{Occurrence, Triggers};
use crate::{Error, Options, Scope};

const MOST_WAITING: usize = 1 << 16;

const NO_RUNTIME: DiagnosticKind = DiagnosticKind {
    name: "no_dotnet_process",
    severity: Severity::Warning,
    message: "No .NET process was found, so there are no runtime events.",
    remedy: Some("It must be .NET 5 or later, with DOTNET_EnableDiagnostics not 0. To attach, use --pid."),
};

const NOT_FOLLOWED: DiagnosticKind = DiagnosticKind {
    name: "dotnet_process_missed",
    severity: Severity::Loss,
    message: "A .NET process's events could not be recorded.",
    remedy: None,
};

const NOT_NAMED: DiagnosticKind = DiagnosticKind {
    name: "dotnet_not_named",
    severity: Severity::Warning,
    message: "A .NET process did not tell the names of its methods",
    remedy: Some("It must be .NET 5 or later, with DOTNET_EnableDiagnostics not 0."),
};

const UNHELD: DiagnosticKind = DiagnosticKind {
    name: "dotnet_start_missed",
    severity: Severity::Warning,
    message: "A .NET process did not wait for the recorder as it started, so its first events may be missing.",
    remedy: Some(
        "It must be .NET 6 or later, with profilers not turned off, and TMPDIR a folder that programs may be run from.",
    ),
};

pub struct Runtimes {
    plan: Arc<Plan>,
    news: mpsc::Receiver<News>,
    port: Option<Port>,
    /// Each waits for a process to listen.
    callers: Vec<JoinHandle<()>>,
    open: Vec<Stream>,
    /// Oldest first, each with the thread that waits for its end.
    closed: VecDeque<(PathBuf, Option<JoinHandle<()>>)>,
    ring_bytes: Option<u64>,
    /// The recording's zero on the wall clock.
    origin_ns: i64,
    /// Whether the files have been handed over, and so are no longer ours to remove.
    is_saved: bool,
}

fn size(log: &Path) -> u64 {
    log.metadata().map_or(0, |about| about.len())
}

impl Runtimes {
    /// `None` if neither events nor names are wanted. `zero_ns` is the monotonic clock at the writer's time zero.
    pub fn start(
        options: &Options,
        folder: &Path,
        running: &[u32],
        writer: &TraceWriter,
        zero_ns: i64,
    ) -> Result<Option<Self>, Error> {
        let mut providers = options.all_providers();
        providers.retain(|provider| provider.source.dotnet_name().is_some());
        let purpose = if providers.is_empty() { Purpose::NamesOnly } else { Purpose::Events };
        if purpose == Purpose::NamesOnly {
            if options.all_flags().with_stacks(&options.stacks) == Flags::default() {
                return Ok(None);
            }
            providers.push(super::names_provider());
        }
        let watched = options
            .triggers
            .iter()
            .flat_map(|trigger| trigger.sources())
            .filter(|source| source.dotnet_name().is_some());
        let (sender, news) = mpsc::sync_channel(MOST_WAITING);
        let origin_ns = writer.manifest.origin_unix_ns.unwrap_or(0);
        let plan = Arc::new(Plan {
            providers,
            purpose,
            watched: watched.cloned().collect(),
            folder: folder.into(),
            clock_ns: origin_ns - zero_ns,
            streams_begun: 0.into(),
            is_over: false.into(),
            news: sender,
        });
        let launches = !options.command.is_empty() && matches!(options.scope, Scope::Command | Scope::All);
        let port = (launches && purpose == Purpose::Events)
            .then(|| Port::open(plan.clone(), options.as_caller))
            .transpose()?;
        let mut runtimes = Self {
            plan,
            news,
            port,
            callers: Vec::new(),
            open: Vec::new(),
            closed: VecDeque::new(),
            ring_bytes: options.ring_bytes,
            origin_ns,
            is_saved: false,
        };
        if purpose == Purpose::Events {
            runtimes.attach(&options.scope, running)?;
        }
        Ok(Some(runtimes))
    }

    /// Asks the processes that are running already for their events.
    fn attach(&mut self, scope: &Scope, running: &[u32]) -> Result<(), Error> {
        let mut refusal = None;
        let named = if let Scope::Processes(pids) = scope { &pids[..] } else { &[] };
        for &pid in named.iter().chain(running.iter().filter(|pid| !named.contains(pid))) {
            match Connection::open(pid).and_then(|connection| self.plan.begin(connection)) {
                Ok(stream) => self.open.extend(stream),
                Err(cause @ (ipc::Error::NotDotnet(_) | ipc::Error::NoProcess(_))) => {
                    refusal = refusal.or(Some(cause))
                }
                Err(cause) if named.contains(&pid) => return Err(unavailable(cause)),
                Err(cause) => _ = self.plan.news.try_send(News::Failed(cause)),
            }
        }
        // A process that was named may be the script that started the program.
        match refusal.filter(|_| !named.is_empty() && self.open.is_empty()) {
            Some(cause) => Err(unavailable(cause)),
            None => Ok(()),
        }
    }

    /// Takes note of a process that has loaded the runtime. Where events are wanted, it has been met already.
    pub fn found(&mut self, pid: u32) {
        if self.plan.purpose == Purpose::NamesOnly {
            let plan = self.plan.clone();
            self.callers.retain(|caller| !caller.is_finished());
            let thread = std::thread::Builder::new().name("dotnet".into());
            self.callers.extend(thread.spawn(move || plan.begin_once_listening(pid)));
        }
    }

    /// For the environment of the command.
    pub fn variables(&self) -> Vec<(&'static str, OsString)> {
        self.port.as_ref().map(Port::variables).unwrap_or_default()
    }

    /// Shows the triggers the events that have come, and keeps the files within the ring.
    pub fn advance(&mut self, triggers: &mut Triggers, writer: &mut TraceWriter) {
        self.take_news(triggers, writer);
        let is_full = |stream: &Stream| self.ring_bytes.is_some_and(|bytes| size(&stream.log) > bytes / 2);
        let due: Vec<_> = self.open.extract_if(.., |stream| stream.has_ended() || is_full(stream)).collect();
        due.into_iter().for_each(|stream| self.close(stream, true));
        while self.closed.len() > self.open.len().max(1)
            && self
                .ring_bytes
                .is_some_and(|bytes| self.closed.iter().map(|(log, _)| size(log)).sum::<u64>() > bytes)
            && let Some((log, _)) = self.closed.pop_front()
        {
            _ = no_links::remove(&log);
        }
    }

    fn take_news(&mut self, triggers: &mut Triggers, writer: &mut TraceWriter) {
        let failure = if self.plan.purpose == Purpose::Events { &NOT_FOLLOWED } else { &NOT_NAMED };
        for news in self.news.try_iter().take(MOST_WAITING) {
            let process = |pid| writer.find_process(pid).map(|process| &writer.names.processes[process]);
            match news {
                News::Began(stream) => self.open.push(stream),
                News::Failed(cause) => writer.diagnose_with(failure, None, || cause.to_string()),
                News::Unheld(pid) => writer.diagnose_with(&UNHELD, None, || format!("pid {pid}")),
                News::Counter { unix_ns, pid, name, value } => {
                    triggers.counter(unix_ns - self.origin_ns, &name, process(pid), value)
                }
                News::Event { unix_ns, pid, tid, ref sources, ref fields } => {
                    triggers.event(&Occurrence {
                        time_ns: unix_ns - self.origin_ns,
                        sources,
                        process: process(pid),
                        tid,
                        fields,
                    });
                }
            }
        }
    }

    /// With `renews`, another stream takes over first.
    fn close(&mut self, stream: Stream, renews: bool) {
        if renews && !stream.has_ended() {
            match Connection::open(stream.pid).and_then(|connection| self.plan.begin(connection)) {
                Ok(next) => self.open.extend(next),
                Err(cause) => _ = self.plan.news.try_send(News::Failed(cause)),
            }
        }
        self.closed.push_back((stream.log.clone(), std::thread::Builder::new().spawn(|| stream.stop()).ok()));
    }

    /// Takes no more processes.
    pub fn finish(&mut self, triggers: &mut Triggers, writer: &mut TraceWriter) {
        let server = self.close_port();
        while server.iter().chain(&self.callers).any(|thread| !thread.is_finished()) {
            self.take_news(triggers, writer);
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        self.take_news(triggers, writer);
        if self.plan.purpose == Purpose::Events && self.plan.streams_begun.load(Relaxed) == 0 {
            writer.diagnose(&NO_RUNTIME, 1, None);
        }
    }

    /// Returns the thread that served it, which is about to end.
    fn close_port(&mut self) -> Option<JoinHandle<()>> {
        self.plan.is_over.store(true, Relaxed);
        let port = self.port.take()?;
        UnixStream::connect(Port::path(&port.folder)).ok().map(|_| port.server)
    }

    /// Whole files, each of which ends with the names of its methods.
    pub fn logs(&mut self, occasion: Occasion) -> Vec<PathBuf> {
        for stream in std::mem::take(&mut self.open) {
            self.close(stream, occasion != Occasion::End);
        }
        self.closed
            .iter_mut()
            .filter_map(|(_, stopper)| stopper.take())
            .for_each(|stopper| _ = stopper.join());
        let logs = self.closed.iter().map(|(log, _)| log.clone()).collect();
        if occasion == Occasion::Cut {
            self.closed.clear();
        }
        self.is_saved = true;
        logs
    }

    pub fn bytes(&self) -> u64 {
        self.open
            .iter()
            .map(|stream| &stream.log)
            .chain(self.closed.iter().map(|(log, _)| log))
            .map(|log| size(log))
            .sum()
    }
}

fn unavailable(cause: ipc::Error) -> Error {
    Error::Unavailable { what: ".NET events".into(), problem: cause.to_string() }
}

/// A recording that fails to start leaves no session and no file behind.
impl Drop for Runtimes {
    fn drop(&mut self) {
        self.close_port();
        let was_saved = self.is_saved;
        self.logs(Occasion::End)
            .into_iter()
            .filter(|_| !was_saved)
            .for_each(|log| _ = no_links::remove(&log));
    }
}

//! Begins a stream with each runtime that is found, or that connects.
//!
//! A launched runtime connects to our port as it starts, and waits at the [`Gate`] until its stream has begun.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::{self, Read};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use serde_json::{Map, Value};
use tracewell_dotnet::ipc::{self, Connection, Subscription};
use tracewell_dotnet::nettrace::Event;
use tracewell_dotnet::runtime::counter_reading;
use tracewell_model::tables::Process;

use super::gate::{self, Gate};
use super::logs::Purpose;
use super::stream::Stream;
use super::{COUNTERS, INTERVAL_KEY, logs};
use crate::provider::{Provider, Source};
use crate::sudo;

const PORTS_VARIABLE: &str = "DOTNET_DiagnosticPorts";
/// A runtime takes only as much of this as it needs.
const BUFFER_MB: u32 = 256;
/// From loading the runtime to opening its socket.
const LONGEST_START: Duration = Duration::from_millis(500);

pub(super) enum News {
    Began(Stream),
    Failed(ipc::Error),
    /// The process with this pid ran on without waiting for its stream.
    Unheld(u32),
    /// Times are on the wall clock.
    Event {
        unix_ns: i64,
        pid: u32,
        tid: u32,
        sources: Vec<Source>,
        fields: Map<String, Value>,
    },
    Counter {
        unix_ns: i64,
        pid: u32,
        name: String,
        value: f64,
    },
}

/// What every thread that begins a stream needs.
pub(super) struct Plan {
    pub providers: Vec<Provider>,
    pub purpose: Purpose,
    /// Those that triggers wait for.
    pub watched: Vec<Source>,
    pub folder: PathBuf,
    pub clock_ns: i64,
    pub streams_begun: AtomicU32,
    pub is_over: AtomicBool,
    pub news: mpsc::SyncSender<News>,
}

impl Plan {
    /// A runtime takes each provider once, so those that were asked for twice are united.
    fn subscriptions(&self, pid: u32) -> Vec<Subscription> {
        let name =
            std::fs::read_to_string(format!("/proc/{pid}/comm")).ok().map(|name| name.trim().to_owned());
        let process = Process { pid: Some(pid), name, ..Process::default() };
        let mut all = Vec::<Subscription>::new();
        for provider in self.providers.iter().filter(|provider| provider.processes.passes(Some(&process))) {
            let (Some(name), Source::Etw { keywords, level, .. }) =
                (provider.source.dotnet_name(), &provider.source)
            else {
                continue;
            };
            let place =
                all.iter().position(|known| known.provider.eq_ignore_ascii_case(name)).unwrap_or(all.len());
            if place == all.len() {
                all.push(Subscription::new(name, 0, 0));
            }
            let own = &mut all[place];
            (own.keywords, own.level) =
                (own.keywords | keywords.unwrap_or(u64::MAX), own.level.max(level.unwrap_or(5).min(5)));
            own.arguments.extend(provider.etw.arguments.iter().map(|(key, value)| format!("{key}={value};")));
        }
        for counters in all.iter_mut().filter(|own| own.provider == COUNTERS[1..] && own.arguments.is_empty())
        {
            counters.arguments = format!("{INTERVAL_KEY}=1");
        }
        all
    }

    /// `None` if nothing is wanted of this process.
    pub(super) fn begin(self: &Arc<Self>, connection: Connection) -> Result<Option<Stream>, ipc::Error> {
        let pid = connection.pid();
        let plan = self.clone();
        let subscriptions = self.subscriptions(pid);
        if subscriptions.is_empty() {
            return Ok(None);
        }
        let session = connection.start(&subscriptions, BUFFER_MB, true)?;
        let number = self.streams_begun.fetch_add(1, Relaxed);
        let log = self.folder.join(logs::name(self.purpose, pid, number, self.clock_ns));
        let watch = move |start_ticks: i64, event: Event| _ = plan.watch(pid, start_ticks, &event);
        let stream = Stream::copy(pid, session, log, (!self.watched.is_empty()).then_some(watch));
        stream.map(Some).map_err(|cause| ipc::Error::Io { pid, cause })
    }

    /// For a process that has loaded the runtime, and may not listen yet.
    pub(super) fn begin_once_listening(self: Arc<Self>, pid: u32) {
        let due = Instant::now() + LONGEST_START;
        let mut pause = Duration::from_millis(1);
        let begun = loop {
            match Connection::open(pid) {
                Err(ipc::Error::NotDotnet(_)) if Instant::now() < due && !self.is_over.load(Relaxed) => {
                    std::thread::sleep(pause);
                    pause += pause / 4;
                }
                connection => break connection.and_then(|connection| self.begin(connection)),
            }
        };
        match begun {
            Ok(Some(stream)) => _ = self.news.send(News::Began(stream)),
            // It has ended meanwhile.
            Ok(None) | Err(ipc::Error::NoProcess(_)) => {}
            Err(cause) => _ = self.news.send(News::Failed(cause)),
        }
    }

    fn watch(&self, pid: u32, start_ticks: i64, event: &Event) -> Option<()> {
        let kind = event.kind;
        let unix_ns = self.clock_ns.saturating_add(start_ticks).saturating_add(event.time_ns);
        let is_of_provider = |source: &&Source| {
            source.dotnet_name().is_some_and(|name| name.eq_ignore_ascii_case(&kind.provider))
        };
        let sources = self
            .watched
            .iter()
            .filter(is_of_provider)
            .filter(|source| source.names_event(&kind.name, Some(kind.id)));
        let sources = Some(sources.cloned().collect::<Vec<_>>()).filter(|sources| !sources.is_empty())?;
        let fields = event.fields();
        let mut json = String::new();
        let news = match fields.as_ref().and_then(counter_reading) {
            Some((name, value)) => News::Counter { unix_ns, pid, name, value },
            None => {
                let activities = tracewell_fields::activity_fields(event.activity, event.related_activity);
                fields.inspect(|fields| fields.write_json(&mut json, &activities));
                News::Event {
                    unix_ns,
                    pid,
                    tid: event.tid,
                    sources,
                    fields: serde_json::from_str(&json).unwrap_or_default(),
                }
            }
        };
        self.news.try_send(news).ok()
    }

    fn serve(self: Arc<Self>, port: UnixListener) {
        let mut gate = Gate::default();
        // A runtime connects again after each command, and over and over if that connection is closed.
        let mut idle = HashMap::new();
        for channel in port.incoming().map_while(Result::ok).take_while(|_| !self.is_over.load(Relaxed)) {
            let Ok((pid, mark)) = caller(&channel) else { continue };
            match &mark {
                gate::KNOCK => gate.knock(pid, channel),
                ipc::GREETING_MARK => {
                    let Some((runtime, connection)) = Connection::accept(pid, channel) else { continue };
                    idle.retain(|_, (pid, _)| Path::new(&format!("/proc/{pid}")).exists());
                    if let Some((_, held)) = idle.get_mut(&runtime) {
                        *held = Some(connection);
                        continue;
                    }
                    idle.insert(runtime, (pid, None));
                    let begun = self.begin(connection);
                    gate.open_for(pid);
                    match begun {
                        Ok(Some(stream)) => _ = self.news.send(News::Began(stream)),
                        Ok(None) => {}
                        Err(cause) => _ = self.news.send(News::Failed(cause)),
                    }
                }
                _ => {}
            }
        }
        for pid in gate.into_unheld() {
            _ = self.news.try_send(News::Unheld(pid));
        }
    }
}

/// Its pid in our namespace, and the first bytes that it sends.
fn caller(mut channel: &UnixStream) -> io::Result<(u32, [u8; 8])> {
    let pid = rustix::net::sockopt::socket_peercred(channel)?.pid.as_raw_pid().cast_unsigned();
    let mut mark = [0; 8];
    channel.set_read_timeout(Some(ipc::PATIENCE))?;
    channel.read_exact(&mut mark)?;
    Ok((pid, mark))
}

/// Where launched runtimes connect.
pub(super) struct Port {
    pub folder: tempfile::TempDir,
    pub server: JoinHandle<()>,
}

impl Port {
    pub(super) fn open(plan: Arc<Plan>, as_caller: bool) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("tracewell-").tempdir()?;
        std::fs::set_permissions(&folder, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        let listener = UnixListener::bind(Self::path(&folder))?;
        gate::install(folder.path())?;
        if let Some((user, group)) = sudo::caller().filter(|_| as_caller) {
            [&*Self::path(&folder), folder.path()]
                .into_iter()
                .try_for_each(|path| std::os::unix::fs::chown(path, Some(user), Some(group)))?;
        }
        Ok(Self {
            folder,
            server: std::thread::Builder::new().name("dotnet".into()).spawn(|| plan.serve(listener))?,
        })
    }

    /// For the environment of the command.
    pub(super) fn variables(&self) -> Vec<(&'static str, OsString)> {
        let path = Self::path(&self.folder);
        let mut ports = path.clone().into_os_string();
        ports.push(",connect,nosuspend");
        if let Some(others) = std::env::var_os(PORTS_VARIABLE) {
            ports.extend([";".into(), others]);
        }
        let mut variables = gate::variables(self.folder.path(), &path).to_vec();
        variables.push((PORTS_VARIABLE, ports));
        variables
    }

    pub(super) fn path(folder: &tempfile::TempDir) -> PathBuf {
        folder.path().join("dotnet")
    }
}

//! A Windows that behaves as its documents say: sessions outlive their controller, rings overwrite, filter data
//! reaches only the providers that are alive, and there are eight system loggers.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::SyncSender;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use tracewell_base::Guid;
use tracewell_etl::Census;
use tracewell_etl::write::{Annotator, ImageIdentity, Installation, Payload, PdbIdentity, Phase};

use super::logs::{self, DOTNET_RUNDOWN, Record};
use crate::etw::registry::{Listing, Registry, Value};
use crate::etw::structures::{Enable, Properties, Status, at, class, code, control, word_at, words};
use crate::etw::{Event, Interruption, Reading, Windows};

/// A provider with a registered manifest. Any other is an EventSource.
pub const SHOP: Guid = Guid::from_u128(0x77765ec1_a648_502a_0ba0_2beb13633b47);
pub const RING_RECORDS: usize = 40;
pub const FREE_BYTES: u64 = 10 << 30;
pub const USUAL_INTERVAL: u32 = 10_000;
const PROFILE_BIT: u32 = 2;
const NO_SUCH_SESSION: i32 = 4201;

#[derive(Debug, PartialEq)]
pub enum Call {
    Privilege(String),
    /// The session's purpose, and its properties.
    Start(String, Vec<u8>),
    Control(String, u32),
    Set(u64, i32, Vec<u8>),
    Enable(u32, Enable),
}

pub struct Session {
    pub status: Status,
    pub masks: [u32; 8],
    pub providers: Vec<Enable>,
    start_ns: i64,
    records: Vec<(i64, Record)>,
}

impl Session {
    fn is_of_kernel(&self) -> bool {
        self.status.properties.is_system_logger() || self.status.name == "NT Kernel Logger"
    }

    fn log(&mut self, now_ns: i64, record: Record) {
        self.records.push((now_ns, record));
        let properties = &self.status.properties;
        if (properties.is_circular() || properties.is_in_memory()) && self.records.len() > RING_RECORDS {
            self.records.remove(0);
        }
    }

    fn properties(&self) -> Vec<u8> {
        let Status { name, handle, guid, file, properties, .. } = &self.status;
        let mut bytes = properties.bytes(*guid, file.as_deref());
        let name = Payload::new(true).utf16(name);
        bytes[at::HANDLE..][..8].copy_from_slice(&handle.to_le_bytes());
        bytes[at::END..][..name.len()].copy_from_slice(&name);
        bytes
    }
}

#[derive(Default)]
pub struct State {
    pub calls: Vec<Call>,
    pub sessions: BTreeMap<String, Session>,
    pub registry: BTreeMap<String, BTreeMap<String, Value>>,
    pub polls: i64,
    pub interruption: Option<Interruption>,
    intervals: BTreeMap<u32, u32>,
    boot_unix_ns: Option<i64>,
    now_ns: i64,
}

impl State {
    pub fn interval(&self, source: u32) -> u32 {
        self.intervals.get(&source).copied().unwrap_or(USUAL_INTERVAL)
    }

    fn note(&mut self, call: Call) {
        self.now_ns += 1000;
        self.calls.push(call);
    }

    fn with_handle(&mut self, handle: u64) -> io::Result<&mut Session> {
        self.sessions
            .values_mut()
            .find(|session| session.status.handle == handle)
            .ok_or(failure(NO_SUCH_SESSION))
    }
}

#[derive(Default)]
pub struct StandIn {
    pub state: Mutex<State>,
    pub refusal: Option<i32>,
    /// What enabling `SHOP` returns.
    pub shops_answer: Option<i32>,
    pub has_no_timer: bool,
    pub is_container: bool,
    pub runs_dotnet: bool,
    /// Whether other programs run too.
    pub is_busy: bool,
}

fn failure(code: i32) -> io::Error {
    io::Error::from_raw_os_error(code)
}

fn unix_ns() -> i64 {
    std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos() as i64
}

fn purpose(name: &str) -> String {
    name.split(' ').nth(2).unwrap_or_default().into()
}

impl StandIn {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// After 300 ms, `app` runs for so many samples, and then sells something through each provider that is on.
    pub fn work(&self, samples: i64) {
        let state = &mut *self.state();
        let (start_ns, step_ns) = (state.now_ns + 300_000_000, 100 * i64::from(state.interval(0)));
        state.now_ns = start_ns + samples * step_ns + 20_000_000;
        for session in state.sessions.values_mut() {
            if session.masks[1] & PROFILE_BIT != 0 && !self.has_no_timer {
                let sample = Record::Sample { is_in_dotnet: self.runs_dotnet };
                (0..samples).for_each(|step| session.log(start_ns + step * step_ns, sample.clone()));
            }
            if self.is_busy && session.is_of_kernel() {
                session.log(state.now_ns, Record::Others);
            }
            let are_shops = session.providers.iter().filter(|request| request.provider.0[7] >> 4 == 5);
            for provider in Vec::from_iter(are_shops.map(|request| request.provider)) {
                session.log(state.now_ns, Record::Sale(provider));
            }
        }
    }

    /// The arguments that an EventSource finds if it registers now.
    pub fn arguments_for_a_new_process(&self, provider: Guid) -> Option<Vec<u8>> {
        let is_on = |session: &&Session| session.providers.iter().any(|request| request.provider == provider);
        let id = self.state().sessions.values().find(is_on)?.status.handle;
        let key = format!(
            r"SOFTWARE\Wow6432Node\Microsoft\Windows\CurrentVersion\Winevt\Publishers\{{{provider}}}"
        );
        Some(self.read_value(&key, &format!("ControllerData_Session_{id}"))?.bytes)
    }

    /// Ends every session, and starts those of the autologgers.
    pub fn restart(&self) {
        const AUTOLOGGERS: &str = r"SYSTEM\CurrentControlSet\Control\WMI\Autologger";
        self.state().sessions.clear();
        for name in self.list_key(AUTOLOGGERS).unwrap_or_default().keys {
            let value = |value: &str| self.read_value(&format!(r"{AUTOLOGGERS}\{name}"), value);
            if value("Start").is_some_and(|start| start.as_word() == 1) {
                let properties =
                    Properties { mode: value("LogFileMode").unwrap().as_word(), ..Properties::default() };
                let guid = tracewell_base::parse_guid(&value("GUID").unwrap().as_text()).unwrap();
                let file = value("FileName").map(|file| PathBuf::from(file.as_text()));
                let handle = self.start_trace(&name, &properties.bytes(guid, file.as_deref())).unwrap();
                self.set_information(handle, class::GROUP_MASKS, &value("EnableKernelFlags").unwrap().bytes)
                    .unwrap();
            }
        }
    }
}

impl Registry for StandIn {
    fn list_key(&self, key: &str) -> Option<Listing> {
        let registry = &self.state().registry;
        let children =
            registry.keys().filter_map(|other| other.rsplit_once('\\').filter(|split| split.0 == key));
        let values = registry.get(key)?.keys().cloned().collect();
        Some(Listing { keys: children.map(|split| split.1.into()).collect(), values })
    }

    fn read_value(&self, key: &str, name: &str) -> Option<Value> {
        self.state().registry.get(key)?.get(name).cloned()
    }

    fn write_value(&self, key: &str, name: &str, value: &Value) -> io::Result<()> {
        let registry = &mut self.state().registry;
        key.match_indices('\\').for_each(|(end, _)| _ = registry.entry(key[..end].into()).or_default());
        registry.entry(key.into()).or_default().insert(name.into(), value.clone());
        Ok(())
    }

    fn remove_value(&self, key: &str, name: &str) -> io::Result<()> {
        let removed = self.state().registry.get_mut(key).and_then(|values| values.remove(name));
        removed.map(drop).ok_or(io::ErrorKind::NotFound.into())
    }

    fn remove_key(&self, key: &str) -> io::Result<()> {
        self.state().registry.retain(|other, _| other != key && !other.starts_with(&format!("{key}\\")));
        Ok(())
    }
}

impl Annotator for StandIn {
    fn installation(&self) -> Option<Installation> {
        None
    }

    fn volumes(&self) -> Vec<(String, String)> {
        vec![(r"\Device\HarddiskVolume2\".into(), r"C:\".into())]
    }

    fn image(&self, path: &str) -> Option<ImageIdentity> {
        let pdb = Some(PdbIdentity {
            path: "app.pdb".into(),
            guid: Guid::from_u128(0xAB),
            age: 3,
            portable_version: None,
        });
        (path == r"C:\app.exe").then(|| ImageIdentity {
            link_timestamp: 77,
            bytes: 0x10_0000,
            pdb,
            ..Default::default()
        })
    }

    /// The event `Sale` of `Shop`, with one 32-bit `Price`.
    fn event_schema(&self, provider: Guid, id: u16, _: u8) -> Option<Vec<u8>> {
        let head = Payload::new(true).guid(provider).zeros(16).u16(id).zeros(18);
        let info = head
            .bytes(&words([136, 0, 0, 0, 146, 0, 0, 0, 0, 0, 0, 0, 1, 1, 0]))
            .bytes(&words([0, 156, 8, 0, 0x4_0001, 0]));
        (provider == SHOP && id == 5).then(|| info.utf16("Shop").utf16("Sale").utf16("Price").to_vec())
    }

    fn value_map(&self, _: Guid, _: u16, _: u8, _: &str) -> Option<Vec<u8>> {
        None
    }
}

impl Windows for StandIn {
    fn enable_privilege(&self, name: &str) -> io::Result<()> {
        self.state().note(Call::Privilege(name.into()));
        Ok(())
    }

    fn start_trace(&self, name: &str, properties: &[u8]) -> io::Result<u64> {
        let state = &mut *self.state();
        let status = Status::of(properties);
        let is_system = |status: &Status| status.properties.is_system_logger();
        let system_loggers = state.sessions.values().filter(|session| is_system(&session.status)).count();
        let is_taken =
            state.sessions.values().any(|own| own.status.name == name || own.status.guid == status.guid);
        for (is_refused, code) in [
            (self.refusal.is_some(), self.refusal.unwrap_or(0)),
            (is_taken, code::ALREADY_EXISTS),
            (
                (is_system(&status) || name == "NT Kernel Logger") && system_loggers >= 8,
                code::NO_SYSTEM_RESOURCES,
            ),
            (is_system(&status) && self.is_container, code::NO_SYSTEM_RESOURCES),
            (u64::from(status.properties.file_mb) << 20 > FREE_BYTES, code::DISK_FULL),
        ] {
            if is_refused {
                return Err(failure(code));
            }
        }
        state.note(Call::Start(purpose(name), properties.into()));
        let handle = (9..).find(|&handle| state.with_handle(handle).is_err()).unwrap();
        let masks = [status.properties.flags, 0, 0, 0, 0, 0, 0, 0];
        let status = Status { name: name.into(), handle, ..status };
        let mut session =
            Session { status, masks, providers: Vec::new(), start_ns: state.now_ns, records: Vec::new() };
        if session.is_of_kernel() {
            session.log(state.now_ns, Record::App(Phase::AtStart));
        }
        state.boot_unix_ns.get_or_insert_with(unix_ns);
        state.sessions.insert(name.into(), session);
        Ok(handle)
    }

    fn control_trace(&self, name: &str, properties: &mut [u8], control: u32) -> io::Result<()> {
        let state = &mut *self.state();
        let asked = Status::of(properties);
        let mut session = state.sessions.remove(name).ok_or(failure(NO_SUCH_SESSION))?;
        if control == control::STOP && session.is_of_kernel() {
            // A real list is longer than a small ring.
            let length = if session.status.properties.is_circular() { RING_RECORDS } else { 1 };
            (0..length).for_each(|_| session.log(state.now_ns, Record::App(Phase::AtEnd)));
        }
        if control != control::QUERY {
            state.note(Call::Control(purpose(name), control));
            let file =
                if session.status.properties.is_in_memory() { &asked.file } else { &session.status.file };
            let log = logs::file(state.boot_unix_ns.unwrap(), session.start_ns, &session.records);
            file.iter().try_for_each(|file| std::fs::write(file, &log))?;
        }
        if control == control::UPDATE {
            session.status.file = asked.file;
            session.masks = [asked.properties.flags, 0, 0, 0, 0, 0, 0, 0];
            session.records.clear();
        }
        let own = session.properties();
        let length = own.len().min(properties.len());
        properties[..length].copy_from_slice(&own[..length]);
        state.sessions.extend((control != control::STOP).then(|| (name.into(), session)));
        Ok(())
    }

    fn set_information(&self, session: u64, class: i32, data: &[u8]) -> io::Result<()> {
        let state = &mut *self.state();
        state.note(Call::Set(session, class, data.into()));
        let (now_ns, interval) = (state.now_ns, state.interval(0));
        if class == class::INTERVAL {
            state.intervals.insert(word_at(data, 0), word_at(data, 4));
        } else if class == class::GROUP_MASKS {
            let masks: [u32; 8] = std::array::from_fn(|word| word_at(data, 4 * word));
            if self.is_container && masks[0] & !0x1F != 0 {
                return Err(failure(code::ACCESS_DENIED));
            }
            let session = state.with_handle(session)?;
            if masks[1] & !session.masks[1] & PROFILE_BIT != 0 {
                session.log(now_ns, Record::Interval(interval));
            }
            session.masks = masks;
        }
        Ok(())
    }

    fn query_information(&self, class: i32, data: &mut [u8]) -> io::Result<()> {
        let timer = Payload::new(true).u32(40).zeros(20).utf16("Timer").zeros(4);
        let answer = match class {
            class::COUNTER_LIST => timer.u32(0).u32(19).zeros(16).utf16("TotalCycles").to_vec(),
            _ => words([word_at(data, 0), self.state().interval(word_at(data, 0))]),
        };
        data[..answer.len()].copy_from_slice(&answer);
        Ok(())
    }

    fn enable_provider(&self, session: u64, control: u32, request: &Enable) -> io::Result<()> {
        let state = &mut *self.state();
        state.note(Call::Enable(control, request.clone()));
        let (now_ns, provider) = (state.now_ns, request.provider);
        let answer = self.shops_answer.filter(|_| provider == SHOP).map_or(Ok(()), |code| Err(failure(code)));
        if answer.as_ref().is_err_and(|error| error.raw_os_error() != Some(code::TIMEOUT)) {
            return answer;
        }
        let session = state.with_handle(session)?;
        if control != control::CAPTURE_STATE {
            session.providers.retain(|known| known.provider != provider);
            session.providers.extend((control == control::ENABLE).then(|| request.clone()));
        }
        if session.providers.iter().any(|known| known.provider == provider) {
            let is_event_source = provider != SHOP && provider.0[7] >> 4 == 5;
            let written = [
                is_event_source.then_some(Record::Manifest(provider)),
                (control == control::CAPTURE_STATE && provider == SHOP).then_some(Record::State(provider)),
                (provider == DOTNET_RUNDOWN && self.runs_dotnet).then_some(Record::Method),
            ];
            written.into_iter().flatten().for_each(|record| session.log(now_ns, record));
        }
        answer
    }

    fn sessions(&self, _: &[u8]) -> Vec<Vec<u8>> {
        self.state().sessions.values().map(Session::properties).collect()
    }

    fn providers(&self) -> Vec<(String, Guid)> {
        vec![("Shop".into(), SHOP)]
    }

    fn listen(&self, _: &str, events: SyncSender<Event>) -> io::Result<()> {
        for price in [3u32, 500] {
            let (unix_ns, payload) = (unix_ns(), price.to_le_bytes().into());
            events
                .send(Event {
                    unix_ns,
                    provider: SHOP,
                    id: 5,
                    pid: 100,
                    tid: 101,
                    payload,
                    ..Default::default()
                })
                .unwrap();
        }
        Ok(())
    }

    fn read_event_log(&self, log: &str) -> io::Result<Vec<String>> {
        Ok(vec![format!("{log}: the disk is Full")])
    }

    fn read_counters(&self, paths: &[&'static str]) -> Vec<Option<f64>> {
        vec![Some(50.0); paths.len()]
    }

    fn processes(&self) -> Vec<Reading> {
        let polls = &mut self.state().polls;
        *polls += 1;
        let reading = |pid, name: &str, created| Reading {
            pid,
            name: name.into(),
            created,
            cpu_ns: *polls * 1_000_000,
            working_set_bytes: 4096,
            ..Default::default()
        };
        let mut readings = vec![reading(100, "app", 20)];
        if self.is_busy {
            readings.extend([reading(200, "secret-orphan", 10), reading(300, "worker", 30)]);
        }
        readings
    }

    fn interruption(&self) -> Option<Interruption> {
        self.state().interruption
    }

    fn find_program(&self, _: &OsStr) -> Option<PathBuf> {
        None
    }

    fn census(&self, log: &Path) -> io::Result<Census> {
        tracewell_etl::census(&tracewell_base::Input::open(log)?).map_err(io::Error::other)
    }

    fn memory_bytes(&self) -> Option<u64> {
        Some(80)
    }

    fn free_bytes(&self, _: &Path) -> Option<u64> {
        Some(FREE_BYTES)
    }

    fn sleep(&self, time: Duration) {
        if time >= Duration::from_millis(300) {
            self.work(1);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

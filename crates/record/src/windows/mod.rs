//! The Win32 calls behind `etw`. Nothing is decided here.

mod console;
mod event_log;
mod ffi;
mod machine;
mod registry;
mod schemas;
#[cfg(test)]
mod tests;
mod tracing;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::SyncSender;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tracewell_base::Guid;
use tracewell_etl::Census;
use tracewell_etl::write::{Annotator, ImageIdentity, Installation};

use crate::capture::Capture;
use crate::etw::registry::{Listing, Registry, Value};
use crate::etw::{self, Event, Interruption, Reading, Windows, structures};
use crate::provider::Source;
use crate::{Check, Error, Listed, Options};
pub use console::{detach, spawn_to_outlive};
use registry::LocalMachine;

#[derive(Default)]
pub struct Win32 {
    counters: Mutex<machine::Counters>,
    processes: Mutex<machine::Processes>,
    event_logs: Mutex<HashMap<String, event_log::Subscription>>,
}

pub static MACHINE: LazyLock<Win32> = LazyLock::new(Win32::default);

pub fn start<'a>(options: &'a Options, journal: &Path) -> Result<Box<dyn Capture + 'a>, Error> {
    etw::session::start(&*MACHINE, options, journal)
}

pub fn examine() -> Result<Vec<Check>, Error> {
    Ok(etw::doctor::examine(&*MACHINE))
}

pub fn list_providers(is_wanted: &dyn Fn(&str) -> bool) -> Result<Vec<Listed>, Error> {
    let wanted = MACHINE.providers().into_iter().filter(|(name, _)| is_wanted(name));
    Ok(wanted
        .map(|(name, guid)| Listed { source: Source::etw(&name), fields: vec![guid.to_string()] })
        .collect())
}

pub fn list_probes(binary: &Path) -> Result<Vec<Listed>, Error> {
    Err(Error::Unavailable { what: binary.display().to_string(), problem: "only Linux has probes".into() })
}

pub fn list_counters() -> Vec<(u32, String)> {
    etw::doctor::counter_names(&*MACHINE)
}

pub fn list_processes() -> Vec<(u32, String)> {
    MACHINE.processes().into_iter().map(|process| (process.pid, process.name)).collect()
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Registry for Win32 {
    fn list_key(&self, key: &str) -> Option<Listing> {
        LocalMachine.list_key(key)
    }

    fn read_value(&self, key: &str, name: &str) -> Option<Value> {
        LocalMachine.read_value(key, name)
    }

    fn write_value(&self, key: &str, name: &str, value: &Value) -> io::Result<()> {
        LocalMachine.write_value(key, name, value)
    }

    fn remove_value(&self, key: &str, name: &str) -> io::Result<()> {
        LocalMachine.remove_value(key, name)
    }

    fn remove_key(&self, key: &str) -> io::Result<()> {
        LocalMachine.remove_key(key)
    }
}

impl Annotator for Win32 {
    fn installation(&self) -> Option<Installation> {
        registry::installation()
    }

    fn volumes(&self) -> Vec<(String, String)> {
        machine::volumes()
    }

    fn image(&self, path: &str) -> Option<ImageIdentity> {
        let prefix = if path.starts_with(r"\Device\") { r"\\?\GLOBALROOT" } else { "" };
        etw::images::identify(format!("{prefix}{path}").as_ref())
    }

    fn event_schema(&self, provider: Guid, id: u16, version: u8) -> Option<Vec<u8>> {
        registry::has_manifest(provider).then(|| schemas::event(provider, id, version))?
    }

    fn value_map(&self, provider: Guid, id: u16, version: u8, name: &str) -> Option<Vec<u8>> {
        schemas::value_map(provider, id, version, name)
    }
}

impl Windows for Win32 {
    fn enable_privilege(&self, name: &str) -> io::Result<()> {
        machine::enable_privilege(name)
    }

    fn start_trace(&self, name: &str, properties: &[u8]) -> io::Result<u64> {
        tracing::start(name, properties)
    }

    fn control_trace(&self, name: &str, properties: &mut [u8], control: u32) -> io::Result<()> {
        tracing::control(name, properties, control)
    }

    fn set_information(&self, session: u64, class: i32, data: &[u8]) -> io::Result<()> {
        tracing::set_information(session, class, data)
    }

    fn query_information(&self, class: i32, data: &mut [u8]) -> io::Result<()> {
        tracing::query_information(class, data)
    }

    fn enable_provider(&self, session: u64, control: u32, request: &structures::Enable) -> io::Result<()> {
        tracing::enable_provider(session, control, request)
    }

    fn sessions(&self, blank: &[u8]) -> Vec<Vec<u8>> {
        tracing::sessions(blank)
    }

    fn providers(&self) -> Vec<(String, Guid)> {
        if registry::has_manifests() { schemas::providers() } else { Vec::new() }
    }

    fn listen(&self, session: &str, events: SyncSender<Event>) -> io::Result<()> {
        tracing::listen(session, events)
    }

    fn read_event_log(&self, log: &str) -> io::Result<Vec<String>> {
        let mut logs = locked(&self.event_logs);
        if !logs.contains_key(log) {
            logs.insert(log.into(), event_log::Subscription::to(log)?);
        }
        Ok(logs[log].messages())
    }

    fn read_counters(&self, paths: &[&'static str]) -> Vec<Option<f64>> {
        locked(&self.counters).read(paths)
    }

    fn processes(&self) -> Vec<Reading> {
        locked(&self.processes).read()
    }

    fn interruption(&self) -> Option<Interruption> {
        console::interruption()
    }

    fn find_program(&self, name: &OsStr) -> Option<PathBuf> {
        console::find_program(name)
    }

    fn census(&self, log: &Path) -> io::Result<Census> {
        tracing::census(log)
    }

    fn memory_bytes(&self) -> Option<u64> {
        machine::memory_bytes()
    }

    fn free_bytes(&self, folder: &Path) -> Option<u64> {
        machine::free_bytes(folder)
    }

    fn sleep(&self, time: Duration) {
        std::thread::sleep(time);
    }
}

//! Recordings that begin as Windows starts, through its autologgers.

use std::io;
use std::path::{Path, PathBuf};

use super::changes::Changes;
use super::collected::Collected;
use super::logger::{self, PREFIX};
use super::plan::{Plan, TIMER_SOURCE};
use super::registry::Value;
use super::running::{Kind, Running};
use super::structures::{mode, words};
use super::warnings::{NO_SETTING, Warnings};
use super::{Windows, heap};
use crate::{Error, Options};

const AUTOLOGGERS: &str = r"SYSTEM\CurrentControlSet\Control\WMI\Autologger";
/// A value of our own, which Windows passes over.
const FOLDER: &str = "TracewellFolder";
/// In units of 100 ns. Nothing can set another before the session starts.
const INTERVAL_AT_BOOT: u32 = 10_000;

/// One that is set up, whether or not Windows has restarted since.
pub struct Boot<'a> {
    windows: &'a dyn Windows,
    session: String,
    folder: PathBuf,
}

fn session_of(name: &str) -> String {
    format!("{PREFIX} boot {name}")
}

fn key_of(session: &str) -> String {
    format!(r"{AUTOLOGGERS}\{session}")
}

fn refused(cause: io::Error) -> Error {
    logger::refusal("change the registry", "", cause)
}

/// An autologger has no place for these.
fn leave_out_what_needs_a_recorder(plan: &mut Plan, warnings: &mut Warnings) {
    let is_usual = |id, interval| id == TIMER_SOURCE && interval == INTERVAL_AT_BOOT;
    for (is_asked, what) in [
        (
            plan.sampled.iter().any(|source| !is_usual(source.id, source.interval)),
            "another sampling interval",
        ),
        (!plan.read_counters.is_empty(), "counters on events"),
        (plan.providers.iter().any(|provider| !provider.request.filters.is_empty()), "providers' filters"),
    ] {
        if is_asked {
            warnings.add(&NO_SETTING, format_args!("at boot, {what}"));
        }
    }
    plan.sampled.retain(|source| source.id == TIMER_SOURCE);
    plan.sampled.iter_mut().for_each(|timer| timer.interval = INTERVAL_AT_BOOT);
}

fn values_of(running: &Running, kind: Kind) -> Vec<(&'static str, Value)> {
    let plan = &running.plan;
    let properties = running.properties(kind);
    let (guid, hooks) = match (kind, &plan.heap) {
        (Kind::Heap, Some(heap)) => (heap::GUID, &heap.stack_hooks),
        _ => (running.guid(), &plan.stack_hooks),
    };
    let mut values = vec![
        ("GUID", Value::text(&format!("{{{guid}}}"))),
        ("BufferSize", Value::word(properties.buffer_kb)),
        ("MinimumBuffers", Value::word(properties.fewest_buffers)),
        ("MaximumBuffers", Value::word(properties.most_buffers)),
        ("ClockType", Value::word(1)),
        ("LogFileMode", Value::word(properties.mode & !mode::INDEPENDENT)),
        ("MaxFileSize", Value::word(properties.file_mb)),
    ];
    values.extend(running.own_file(kind).map(|file| ("FileName", Value::text(&file.to_string_lossy()))));
    if properties.is_system_logger() {
        values.push(("EnableKernelFlags", Value::binary(words(plan.masks))));
    }
    if !hooks.is_empty() {
        values.push(("StackWalkingFilter", Value::binary(words(hooks.iter().copied().map(u32::from)))));
    }
    values
}

impl<'a> Boot<'a> {
    pub fn find(windows: &'a dyn Windows, name: &str) -> Option<Self> {
        let session = session_of(name);
        let folder = windows.read_value(&key_of(&session), FOLDER)?.as_text().into();
        Some(Self { windows, session, folder })
    }

    /// Its logs go to a new folder in `parent`. It returns warnings.
    pub fn add(
        windows: &'a dyn Windows,
        name: &str,
        options: &Options,
        parent: &Path,
    ) -> Result<Vec<String>, Error> {
        if Self::find(windows, name).is_some() {
            return Err(Error::Control(
                "a boot recording is set up already; save it or cancel it first".into(),
            ));
        }
        let mut warnings = Warnings::default();
        let mut plan = Plan::new(windows, options, windows.free_bytes(parent), &mut warnings)?;
        leave_out_what_needs_a_recorder(&mut plan, &mut warnings);
        let folder =
            tempfile::Builder::new().prefix("tracewell-boot-").tempdir_in(std::path::absolute(parent)?)?;
        let boot = Self { windows, session: session_of(name), folder: folder.path().into() };
        let running = Running::new(boot.session.clone(), plan, &boot.folder)?;
        running.note()?;
        boot.write(&running).inspect_err(|_| _ = boot.undo()).map_err(refused)?;
        _ = folder.keep();
        Ok(warnings.details())
    }

    /// Another name than the recording's own, whose changes are undone as soon as its sessions stop.
    fn owner(&self) -> String {
        format!("{} autologgers", self.session)
    }

    fn undo(&self) -> io::Result<()> {
        Changes { registry: self.windows, owner: &self.owner() }.undo()
    }

    fn write(&self, running: &Running) -> io::Result<()> {
        let windows = self.windows;
        for kind in running.kinds() {
            let key = key_of(&running.name_of(kind));
            Changes { registry: windows, owner: &self.owner() }.claim(&key)?;
            windows.write_value(&key, FOLDER, &Value::text(&self.folder.to_string_lossy()))?;
            values_of(running, kind)
                .iter()
                .try_for_each(|(name, value)| windows.write_value(&key, name, value))?;
            for provider in
                running.plan.providers.iter().filter(|known| known.is_always_on && kind == Kind::Main)
            {
                let request = &provider.request;
                let key = format!(r"{key}\{{{}}}", request.provider);
                windows.write_value(&key, "Enabled", &Value::word(1))?;
                windows.write_value(&key, "EnableLevel", &Value::word(request.level.into()))?;
                windows.write_value(&key, "EnableProperty", &Value::word(request.properties))?;
                windows.write_value(&key, "MatchAnyKeyword", &Value::long_word(request.keywords))?;
            }
            // Last, so that no session starts that is half described.
            windows.write_value(&key, "Start", &Value::word(1))?;
        }
        Ok(())
    }

    /// Whether Windows has started it, now or at an earlier boot.
    pub fn has_begun(&self) -> bool {
        logger::query(self.windows, &self.session).is_ok()
            || !super::collected::logs_in(&self.folder).is_empty()
    }

    /// Stops its sessions. It stays set up until [`Self::remove`], so that saving can be tried again.
    pub fn collect(&self) -> Result<Collected, Error> {
        if !self.has_begun() {
            let status =
                self.windows.read_value(&key_of(&self.session), "Status").map(|status| status.as_word());
            return Err(Error::Control(match status {
                Some(code @ 1..) => format!("Windows could not start the boot recording: error {code:#x}"),
                _ => "the boot recording has not begun: restart Windows first".into(),
            }));
        }
        Ok(super::running::recover(self.windows, &self.folder, None)?)
    }

    /// Stops its sessions, deletes their logs, and leaves the registry as it was.
    pub fn remove(self) -> Result<(), Error> {
        self.undo().map_err(refused)?;
        for session in [self.session.clone(), format!("{} heap", self.session)] {
            _ = logger::stop(self.windows, &session);
        }
        let files = Running::read(&self.folder).map(|running| running.as_it_lies().files);
        files.into_iter().flatten().for_each(|file| _ = std::fs::remove_file(file));
        _ = std::fs::remove_dir(&self.folder);
        Ok(())
    }
}

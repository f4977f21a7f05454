//! One ETW session. Windows keeps a session after its program has gone, so dropping this stops it.

use std::io;
use std::path::Path;
use std::time::Duration;

use tracewell_base::Guid;

use super::Windows;
use super::plan::{self, Plan, Planned};
use super::structures::{self, Enable, Properties, at, class, control, mode};
use crate::Error;
use crate::provider::DOTNET_RUNTIME;

/// Every session of ours is called this, then a space, the recorder's pid, and perhaps its purpose.
pub const PREFIX: &str = "Tracewell";
const DOTNET_RUNDOWN: Guid = Guid::from_u128(0xa669021c_c450_4609_a035_5af59af4df18);
/// Modules, compiled methods and their IL maps, at the end.
const DOTNET_RUNDOWN_KEYWORDS: u64 = 0x8 | 0x10 | 0x100 | 0x2_0000;
const LONGEST_RUNDOWN_SECONDS: u32 = 30;

pub fn name_of(pid: u32, purpose: &str) -> String {
    format!("{PREFIX} {pid} {purpose}").trim_end().into()
}

pub fn refusal(what: &'static str, name: &str, cause: io::Error) -> Error {
    let remedy = match cause.raw_os_error() {
        Some(5 | 1300 | 1314) => "Run it from an elevated prompt (Run as administrator).".into(),
        Some(183) => format!("A session of that name is left over: `logman stop \"{name}\" -ets` ends it."),
        Some(1450) => {
            "Windows allows 8 system loggers and about 64 sessions; `logman query -ets` lists them.".into()
        }
        Some(112) => "The disk has less room than the log's size; record to another with -o.".into(),
        _ => "`tracewell doctor` says what works here.".into(),
    };
    Error::Refused { what, cause, remedy }
}

/// Stops a session, and returns its last properties.
pub fn stop(windows: &dyn Windows, name: &str) -> io::Result<Vec<u8>> {
    let mut properties = Properties::blank();
    windows.control_trace(name, &mut properties, control::STOP).map(|()| properties)
}

/// Writes out the session's buffers: to its own file, or if it has none, to `file`.
pub fn flush(windows: &dyn Windows, name: &str, file: &Path) -> io::Result<()> {
    let mut properties = Properties::blank();
    windows.control_trace(name, &mut properties, control::QUERY)?;
    let is_in_memory = structures::word_at(&properties, at::MODE) & mode::IN_MEMORY != 0;
    windows.control_trace(
        name,
        &mut Properties::default().bytes(is_in_memory.then_some(file)),
        control::FLUSH,
    )
}

pub struct Logger<'a> {
    windows: &'a dyn Windows,
    pub name: String,
    handle: u64,
    /// The machine's sampling intervals as they were, to put back.
    earlier_intervals: Vec<Vec<u8>>,
}

impl<'a> Logger<'a> {
    pub fn open(
        windows: &'a dyn Windows,
        purpose: &str,
        properties: &Properties,
        file: Option<&Path>,
    ) -> Result<Self, Error> {
        let name = name_of(std::process::id(), purpose);
        let properties = Properties { guid: plan::guid_of_name(&name), ..properties.clone() };
        let started = windows.start_trace(&name, &properties.bytes(file));
        let handle = started.map_err(|cause| refusal("start an ETW session", &name, cause))?;
        Ok(Self { windows, name, handle, earlier_intervals: Vec::new() })
    }

    pub fn start(windows: &'a dyn Windows, purpose: &str, plan: &Plan, file: &Path) -> Result<Self, Error> {
        let refused = |what| move |cause| refusal(what, "", cause);
        if !plan.intervals.is_empty() {
            windows
                .enable_privilege("SeSystemProfilePrivilege")
                .map_err(refused("take the right to sample"))?;
        }
        let is_in_memory = plan.properties.mode & mode::IN_MEMORY != 0;
        let mut logger =
            Self::open(windows, purpose, &plan.properties, Some(file).filter(|_| !is_in_memory))?;
        for interval in plan.intervals.iter().map(|&interval| structures::words(interval)) {
            let mut earlier = interval.clone();
            if windows.query_information(class::INTERVAL, &mut earlier).is_ok() && earlier != interval {
                logger.earlier_intervals.push(earlier);
            }
            windows
                .set_information(0, class::INTERVAL, &interval)
                .map_err(refused("set the sampling interval"))?;
        }
        // The masks come last, so that the first events have their stacks.
        for (handle, class, data, what) in [
            (0, class::SAMPLED_COUNTERS, structures::words(plan.counter_ids()), "sample the counters"),
            (logger.handle, class::STACKS, structures::stack_events(&plan.stacks), "turn on stacks"),
            (logger.handle, class::GROUP_MASKS, structures::words(plan.masks), "turn on the kernel's events"),
        ] {
            if !data.is_empty() {
                windows.set_information(handle, class, &data).map_err(refused(what))?;
            }
        }
        logger.enable(&plan.providers)?;
        Ok(logger)
    }

    pub fn enable(&self, providers: &[Planned]) -> Result<(), Error> {
        for Planned { name, request, provider } in providers {
            self.windows
                .enable_provider(self.handle, control::ENABLE, request)
                .map_err(|cause| Error::Unavailable { what: name.clone(), problem: cause.to_string() })?;
            self.capture_state(request, provider.etw.state_at_start);
        }
        Ok(())
    }

    /// A provider that has no state to tell is no failure.
    fn capture_state(&self, request: &Enable, keywords: Option<u64>) {
        if let Some(keywords) = keywords {
            let request = Enable { keywords, ..request.clone() };
            _ = self.windows.enable_provider(self.handle, control::CAPTURE_STATE, &request);
        }
    }

    /// Has the providers tell what was there before the log's oldest event, .NET's compiled methods among it.
    pub fn run_down_providers(&self, providers: &[Planned]) {
        providers
            .iter()
            .for_each(|known| self.capture_state(&known.request, known.provider.etw.state_at_end));
        if !providers
            .iter()
            .any(|known| known.request.provider == DOTNET_RUNTIME && !known.provider.etw.skips_rundown)
        {
            return;
        }
        let rundown = Enable {
            provider: DOTNET_RUNDOWN,
            level: 5,
            keywords: DOTNET_RUNDOWN_KEYWORDS,
            ..Enable::default()
        };
        _ = self.windows.enable_provider(self.handle, control::ENABLE, &rundown);
        let mut written = self.count(at::BUFFERS_WRITTEN);
        for _ in 0..LONGEST_RUNDOWN_SECONDS {
            self.windows.sleep(Duration::from_secs(1));
            if std::mem::replace(&mut written, self.count(at::BUFFERS_WRITTEN)) == written {
                break;
            }
        }
    }

    /// Leaves only what names processes and files, so that a long rundown does not push the rest out of a ring.
    pub fn quieten(&self, plan: &Plan) {
        let masks = [plan.masks[0], 0, 0, 0, 0, 0, 0, 0];
        _ = self.windows.set_information(self.handle, class::GROUP_MASKS, &structures::words(masks));
    }

    /// A field of its properties; `None` if someone has stopped it.
    pub fn count(&self, offset: usize) -> Option<u32> {
        let mut properties = Properties::blank();
        self.windows.control_trace(&self.name, &mut properties, control::QUERY).ok()?;
        Some(structures::word_at(&properties, offset))
    }
}

impl Drop for Logger<'_> {
    fn drop(&mut self) {
        _ = stop(self.windows, &self.name);
        for interval in &self.earlier_intervals {
            _ = self.windows.set_information(0, class::INTERVAL, interval);
        }
    }
}

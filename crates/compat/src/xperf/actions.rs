//! The actions of `xperf -i`.

use std::io::Write;

use anyhow::Result;
use tracewell_analysis::views::boot::BOOT;
use tracewell_analysis::views::{
    View, cpu, desktop, drivers, memory, net_memory, scheduling, services, storage,
};

use super::report::Report;
use super::{
    boot, butterfly, delays, disks, dumper, facts, files, heap, images, interrupts, processes, usage,
};

pub struct Action {
    pub name: &'static str,
    pub options: &'static [&'static str],
    pub write: fn(&Report<'_>, &mut dyn Write) -> Result<()>,
    /// The view that it has nothing to say without.
    pub needs: Option<&'static View>,
    /// Whether it then prints not even its headings.
    pub is_silent_without: bool,
}

impl Action {
    const fn new(
        name: &'static str,
        options: &'static [&'static str],
        write: fn(&Report<'_>, &mut dyn Write) -> Result<()>,
    ) -> Self {
        Self { name, options, write, needs: None, is_silent_without: false }
    }

    const fn of(self, view: &'static View) -> Self {
        Self { needs: Some(view), ..self }
    }

    const fn only_with(self, view: &'static View) -> Self {
        Self { is_silent_without: true, ..self.of(view) }
    }

    pub fn takes(&self, option: &str) -> bool {
        self.options.contains(&option) || ["range", "ao"].contains(&option)
    }
}

/// What runs if no action is named.
pub const DUMPER: Action =
    Action::new("dumper", &["stacktimeshifting", "add_fieldnames", "provider"], dumper::run);

pub const ALL: &[Action] = &[
    DUMPER,
    Action::new("tracestats", &["timespan", "detail", "timezone"], facts::tracestats),
    Action::new(
        "sysconfig",
        &["cpu", "memory", "build", "disk", "nic", "video", "power", "irq", "pnp", "services"],
        facts::sysconfig,
    ),
    Action::new("process", &["thread", "image", "tree", "withcmdline"], processes::run),
    Action::new("profile", &["util", "detail"], usage::profile).only_with(&cpu::SAMPLES),
    Action::new("cswitch", &["avail", "util", "process", "thread"], usage::cswitch)
        .only_with(&scheduling::SLICES),
    Action::new("readythread", &["counts", "list", "stacks"], usage::readythread).of(&scheduling::WAITS),
    Action::new("stack", &["butterfly", "pid", "tid", "process", "symbol", "event"], butterfly::run),
    Action::new("diskio", &["util", "summary", "counts", "detail"], disks::run).of(&storage::DISK_IO),
    Action::new("filename", &[], files::filename),
    Action::new("hardfault", &["file", "bytes"], files::hardfault).of(&memory::FAULTS),
    Action::new("registry", &["counts"], files::registry).of(&storage::REGISTRY),
    Action::new("dpcisr", &["dpc", "isr", "summary", "interval"], interrupts::run)
        .of(&scheduling::INTERRUPTS),
    Action::new("heap", &["pid", "stacks", "top", "totals"], heap::run).of(&net_memory::NET_HEAP),
    Action::new("symcache", &["build", "dbgid", "imageid", "quiet"], images::symcache),
    Action::new("marks", &[], facts::marks),
    Action::new("boot", &[], boot::boot).of(&BOOT),
    Action::new("services", &[], boot::services).of(&services::SERVICE_STARTS),
    Action::new("drvdelay", &["min"], delays::drivers).of(&drivers::DRIVER_CALLS),
    Action::new("minifilterdelay", &["min"], delays::minifilters).of(&drivers::MINIFILTERS),
    Action::new("focuschange", &[], delays::focus).of(&desktop::WINDOW_FOCUS),
];

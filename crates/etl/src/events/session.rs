//! What the trace says about its machine and about how it was recorded.

use tracewell_base::Cursor;
use tracewell_fields::Decoded;
use tracewell_model::TraceWriter;

use super::event::Event;
use crate::capabilities::capabilities;
use crate::container::clock::filetime_to_unix_ns;
use crate::container::index::Index;
use crate::kernel;

#[derive(Default)]
pub struct Session {
    /// Every group mask that was ever on.
    masks: Option<[u32; 8]>,
}

pub fn begin(writer: &mut TraceWriter, index: &Index) {
    let manifest = &mut writer.manifest;
    manifest.source = "etl".into();
    manifest.capabilities = capabilities();
    if let Some(first) = index.files.first().map(|file| &file.header) {
        let (major, minor, build) = first.os_version;
        manifest.machine.os = Some(format!("Windows {major}.{minor}.{build}"));
        manifest.machine.cpus = Some(first.cpus).filter(|_| !first.is_counter_log);
        if first.is_counter_log {
            manifest.source = "counter log".into();
            manifest.capabilities = Default::default();
        }
        manifest.origin_unix_ns = filetime_to_unix_ns(first.start_filetime);
        let ends = index.files.iter().map(|file| file.header.end_filetime);
        let ends_ns = ends.filter_map(|end| end.checked_sub(first.start_filetime)?.checked_mul(100));
        manifest.duration_ns = ends_ns.fold(manifest.duration_ns, i64::max);
    }
}

impl Session {
    pub fn group_masks(&mut self, mut fields: Cursor) -> Option<()> {
        for mask in self.masks.get_or_insert_default() {
            *mask |= fields.u32()?;
        }
        Some(())
    }

    pub fn finish(self, writer: &mut TraceWriter) {
        // A merged file can hold only masks that are all zero, which say nothing.
        let masks = self.masks.filter(|masks| *masks != [0; 8]);
        writer.manifest.enabled = masks.map(|masks| kernel::names(masks).map(String::from).collect());
    }
}

/// Reads the system configuration's CPU record.
pub(super) fn machine(writer: &mut TraceWriter, event: &Event, fields: &Decoded) -> Option<()> {
    let machine = &mut writer.manifest.machine;
    machine.memory_bytes = Some(fields.int("MemSize")? << 20);
    machine.name = Some(fields.text("ComputerName")?).filter(|name| !name.is_empty());
    // PROCESSOR_ARCHITECTURE_*, from version 3. Before that, Windows ran on two that matter.
    let architecture = match fields.int("ProcessorArchitecture") {
        Some(5) => "arm",
        Some(12) => "aarch64",
        Some(9) => "x86_64",
        None if event.record.is_64_bit => "x86_64",
        _ => "x86",
    };
    machine.arch = Some(architecture.into());
    Some(())
}

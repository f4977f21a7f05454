//! What the trace says about its machine and about how it was recorded.

use tracewell_model::{Cursor, TraceWriter};

use super::Event;
use crate::container::clock::filetime_to_unix_ns;
use crate::container::index::Index;
use crate::flags;

pub struct Session {
    /// Every group mask that was ever on.
    masks: Option<[u32; 8]>,
}

impl Session {
    pub fn new(writer: &mut TraceWriter, index: &Index) -> Self {
        let manifest = &mut writer.manifest;
        manifest.source = "etl".into();
        if let Some(first) = index.files.first().map(|file| &file.header) {
            let (major, minor, build) = first.os_version;
            manifest.machine.os = Some(format!("Windows {major}.{minor}.{build}"));
            manifest.machine.cpus = Some(first.cpus);
            manifest.origin_unix_ns = filetime_to_unix_ns(first.start_filetime);
            let ends = index.files.iter().map(|file| file.header.end_filetime);
            let ends_ns = ends.filter_map(|end| end.checked_sub(first.start_filetime)?.checked_mul(100));
            manifest.duration_ns = ends_ns.fold(manifest.duration_ns, i64::max);
        }
        Self { masks: None }
    }

    pub fn group_masks(&mut self, mut fields: Cursor) -> Option<()> {
        for mask in self.masks.get_or_insert_default() {
            *mask |= fields.u32()?;
        }
        Some(())
    }

    pub fn finish(self, writer: &mut TraceWriter) {
        // A merged file can hold only masks that are all zero, which say nothing.
        let masks = self.masks.filter(|masks| *masks != [0; 8]);
        writer.manifest.enabled = masks.map(|masks| flags::names(masks).map(String::from).collect());
    }
}

/// Reads the system configuration's CPU record.
pub(super) fn machine(writer: &mut TraceWriter, event: &Event) -> Option<()> {
    const NAME_BYTES: usize = 512;
    const DOMAIN_BYTES: usize = 268;
    let (machine, mut fields) = (&mut writer.manifest.machine, event.record.fields());
    machine.memory_bytes = Some(u64::from(fields.skip(8)?.u32()?) << 20);
    let name = Cursor::new(fields.skip(8)?.bytes(NAME_BYTES)?).utf16();
    machine.name = Some(name).filter(|name| !name.is_empty());
    let gap = DOMAIN_BYTES + 2 * fields.pointer_size();
    // PROCESSOR_ARCHITECTURE_*, from version 3. Before that, Windows ran on two that matter.
    let architecture = match fields.skip(gap).and_then(Cursor::u16).filter(|_| event.record.version >= 3) {
        Some(5) => "arm",
        Some(12) => "aarch64",
        Some(9) => "x86_64",
        None if event.record.is_64_bit => "x86_64",
        _ => "x86",
    };
    machine.arch = Some(architecture.into());
    Some(())
}

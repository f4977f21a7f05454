//! The machine's disks, network cards, services and so on, as the kernel lists them when a session stops.

use tracewell_base::FastSet;
use tracewell_fields::{Decoded, Shown};
use tracewell_model::TraceWriter;
use tracewell_model::tables::Setting;

/// Each opcode's category, and the field that tells one such thing from another.
const CATEGORIES: [(u16, &str, &str); 14] = [
    (0x0A, "cpu", ""),
    (0x0B, "disk", "DiskNumber"),
    (0x0C, "volume", "DriveLetterString"),
    (0x0D, "network_card", "NICDescription"),
    (0x0E, "video", "DeviceID"),
    (0x0F, "service", "ServiceName"),
    (0x10, "power", ""),
    (0x11, "network", ""),
    (0x12, "optical_drive", "DiskNumber"),
    (0x15, "irq", "DeviceDescription"),
    (0x16, "device", "DeviceID"),
    (0x19, "platform", ""),
    (0x1C, "display", ""),
    (0x23, "processor", "ProcessorName"),
];

#[derive(Default)]
pub struct Configuration {
    /// Each session that was merged may list them again.
    listed: FastSet<(&'static str, String)>,
}

/// `SCSIPort` becomes `scsi_port`.
fn property_name(field: &str) -> String {
    let renamed = [("ProcessID", "pid"), ("ServiceState", "state"), ("MHz", "mhz"), ("MemSize", "memory_mb")];
    if let Some((_, name)) = renamed.iter().find(|(own, _)| *own == field) {
        return (*name).into();
    }
    let letters = field.as_bytes();
    let is_lower = |at: usize| letters.get(at).is_some_and(u8::is_ascii_lowercase);
    let mut name = String::new();
    for (at, letter) in letters.iter().enumerate() {
        if at > 0 && letter.is_ascii_uppercase() && (is_lower(at - 1) || is_lower(at + 1)) {
            name.push('_');
        }
        name.push(letter.to_ascii_lowercase().into());
    }
    name
}

impl Configuration {
    pub fn add_kernel(&mut self, writer: &mut TraceWriter, id: u16, fields: &Decoded) {
        if let Some(&(_, category, key)) = CATEGORIES.iter().find(|category| category.0 == id & 0xFF) {
            self.add(writer, category, key, fields);
        }
    }

    pub fn add(&mut self, writer: &mut TraceWriter, category: &'static str, key: &str, fields: &Decoded) {
        let item = fields.text(key).unwrap_or_default().trim().to_owned();
        if !self.listed.insert((category, item.clone())) {
            return;
        }
        for (field, value) in
            fields.iter().filter(|(field, _)| field.name != key && field.shown != Shown::Hidden)
        {
            let value = field.text(value).trim().to_owned();
            if !["", "[]"].contains(&&*value) {
                let property = property_name(&field.name);
                writer.names.configuration.push(Setting {
                    category: category.into(),
                    item: item.clone(),
                    property,
                    value,
                });
            }
        }
    }
}

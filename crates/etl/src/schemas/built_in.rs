//! The layouts and names that need nothing from the trace or the user.

use tracewell_base::Guid;
use tracewell_dotnet::Provider;
use tracewell_fields::{Catalog, Field, Layout, Type};

use super::providers;
use super::schema::Schema;
use crate::container::record::{Record, Source};
use crate::ids::{self, class, hook};

/// The id of the events in which an EventSource writes its manifest.
pub const EVENT_SOURCE_MANIFEST: u16 = 0xFFFE;

const KERNEL: Catalog = Catalog(include_str!("layouts/kernel.txt"));
const MERGE: Catalog = Catalog(include_str!("layouts/merge.txt"));
const MANIFEST: Catalog = Catalog(
    "0xFFFE ManifestData\n Format:u8 MajorVersion:u8 MinorVersion:u8 Magic:u8 TotalChunks:u16 ChunkNumber:u16",
);
const KERNEL_NAME: &str = "Windows Kernel";
const MERGE_NAME: &str = "KernelTraceControl";
/// In the order of [`class::MERGED`].
const MERGE_CLASSES: [&str; 4] = ["ImageID", "SysConfig", "MetaData", "WinSat"];

// The providers whose events also fill the kernel logger's tables.
const PROCESS: u128 = 0x22fb2cd6_0e7b_422b_a0c7_2fad1fd0e716;
const FILE: u128 = 0xedd08927_9cc4_4e65_b970_c2560fb5c289;
const DISK: u128 = 0xc7bde69a_e1e0_4177_b6ef_283ad1525271;
const NETWORK: u128 = 0x7dd42a49_5329_4832_8dfd_43d979153a88;
const MEMORY: u128 = 0xd1d93ef7_e1f2_4f45_9943_03d245fe6c00;

fn merge_class(class: Guid) -> Option<usize> {
    class::MERGED.iter().position(|&known| known == class)
}

fn schema((name, layout): (&str, Layout)) -> Schema {
    Schema { name: name.into(), layout: Some(layout), ..Schema::default() }
}

/// Whether a manifest or a TMF file could describe such records.
pub fn is_providers(source: Source) -> bool {
    match source {
        Source::Kernel(_) | Source::Unknown(_) => false,
        Source::Classic { class, .. } => merge_class(class).is_none() && class != class::COUNTER_LOG,
        Source::Event { .. } | Source::Message { .. } => true,
    }
}

/// The layouts that nothing overrides.
pub fn fixed(source: Source, version: u16) -> Option<Schema> {
    match source {
        Source::Kernel(id) => {
            let (name, layout) = KERNEL.event(id, version)?;
            Some(schema((&format!("{}/{name}", ids::group_and_opcode(id).0?.1), layout)))
        }
        Source::Classic { class, opcode } => {
            MERGE.event(u16::from_be_bytes([merge_class(class)? as u8, opcode]), version).map(schema)
        }
        Source::Event { id: EVENT_SOURCE_MANIFEST, .. } => {
            MANIFEST.event(EVENT_SOURCE_MANIFEST, 0).map(schema)
        }
        Source::Event { provider, id, .. } => Provider::from_guid(provider)?.event(id, version).map(schema),
        Source::Message { .. } | Source::Unknown(_) => None,
    }
}

/// What `EventWriteString` writes.
pub fn lone_text(record: &Record) -> Option<Schema> {
    record.is_lone_text().then(|| schema(("String", Layout::new(vec![Field::new("Message", Type::Utf16)]))))
}

/// The provider's name and the event's, where no schema gives them.
pub fn names(source: Source) -> (String, String) {
    match source {
        Source::Kernel(id) => match ids::group_and_opcode(id) {
            (Some(group), opcode) => (KERNEL_NAME.into(), format!("{}/Opcode({opcode})", group.1)),
            (None, opcode) => (KERNEL_NAME.into(), format!("Group({})/Opcode({opcode})", id >> 8)),
        },
        Source::Classic { class, opcode } => match merge_class(class) {
            Some(class) => (MERGE_NAME.into(), format!("{}/Opcode({opcode})", MERGE_CLASSES[class])),
            None if class == class::COUNTER_LOG => {
                ("Performance Monitor".into(), format!("Opcode({opcode})"))
            }
            None => (class.to_string(), format!("Opcode({opcode})")),
        },
        Source::Event { provider, id, .. } => {
            let name = Provider::from_guid(provider).map(Provider::name).or(providers::name(provider));
            (name.map_or_else(|| provider.to_string(), String::from), format!("EventID({id})"))
        }
        Source::Message { guid, number } => (guid.to_string(), format!("Message({number})")),
        Source::Unknown(kind) => ("Unknown".into(), format!("HeaderType({kind})")),
    }
}

/// The kernel logger's record that says the same as a provider's event.
pub fn equivalent_hook(source: Source) -> Option<u16> {
    let Source::Event { provider, id, .. } = source else { return None };
    Some(match (provider.to_u128(), id) {
        (PROCESS, 1) => hook::PROCESS_START,
        (PROCESS, 2) => hook::PROCESS_END,
        (PROCESS, 15) => hook::PROCESS_AT_END,
        (PROCESS, 5) => hook::IMAGE_LOAD,
        (PROCESS, 6) => hook::IMAGE_UNLOAD,
        (FILE, 10) => hook::FILE_NAME_CREATED,
        (FILE, 11) => hook::FILE_NAME_DELETED,
        (FILE, 12..=25) => hook::FILE_OPEN + (id - 12),
        (FILE, 26..=28) => hook::FILE_DELETE_PATH + (id - 26),
        (DISK, 10 | 11 | 14) => hook::DISK_READ + (id - 10),
        (NETWORK, 10..=34) => hook::TCP_FIRST + (id - 10),
        (NETWORK, 42..=59) => hook::UDP_FIRST + (id - 42),
        (MEMORY, 1) => hook::SYSTEM_MEMORY,
        (MEMORY, 2) => hook::WORKING_SETS,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_layout_is_well_formed() {
        for catalog in [KERNEL, MERGE] {
            assert_eq!(catalog.faults(), [""; 0]);
        }
    }
}

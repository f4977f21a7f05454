//! The layouts and names that need nothing from the trace or the user.

use tracewell_base::Guid;
use tracewell_dotnet::Provider;
use tracewell_fields::{Catalog, Field, Layout, Type};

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

/// To add a provider, write its file and list it here. Some have only a name.
const PROVIDERS: &[Catalog] = &[
    Catalog(include_str!("layouts/disk.txt")),
    Catalog(include_str!("layouts/file.txt")),
    Catalog(include_str!("layouts/http.txt")),
    Catalog(include_str!("layouts/memory.txt")),
    Catalog(include_str!("layouts/network.txt")),
    Catalog(include_str!("layouts/powershell.txt")),
    Catalog(include_str!("layouts/process.txt")),
    Catalog(include_str!("layouts/tcpip.txt")),
    Catalog("provider b675ec37-bdb6-4648-bc92-f3fdc74d3ca2 Microsoft-Windows-Kernel-EventTracing"),
    Catalog("provider 1c95126e-7eea-49a9-a3fe-a378b03ddb4d Microsoft-Windows-DNS-Client"),
    Catalog("provider 2e5dba47-a3d2-4d16-8ee0-6671ffdcd7b5 System.Threading.Tasks.TplEventSource"),
];

/// Its name and its layouts.
fn known_provider(guid: Guid) -> Option<(&'static str, Catalog)> {
    PROVIDERS.iter().find_map(|&catalog| {
        let (own_guid, name) = catalog.provider()?;
        (own_guid == guid).then_some((name, catalog))
    })
}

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

pub fn provider(source: Source, version: u16) -> Option<Schema> {
    let Source::Event { provider, id, .. } = source else { return None };
    let (_, catalog) = known_provider(provider)?;
    catalog.event(id, version).map(schema)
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
            let name = Provider::from_guid(provider)
                .map(Provider::name)
                .or(known_provider(provider).map(|(name, _)| name));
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
        assert!(PROVIDERS.iter().all(|catalog| catalog.provider().is_some()));
        for catalog in PROVIDERS.iter().chain(&[KERNEL, MERGE]) {
            catalog.ids().for_each(|id| assert!(catalog.event(id, 3).is_some(), "{id:#x}"));
        }
    }
}

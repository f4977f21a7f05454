//! The list of what is safe to hand on. A table that is not here is dropped, and so is a column of text or bytes that
//! its table does not list. The numbers and times of a listed table stay.

use tracewell_model::{Capabilities, Machine, Manifest, StackStarts};

use super::text;

/// What stays of a column's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Keep {
    /// The name that it begins with: see [`text::name`].
    Name,
    /// A binary's file name, and its folder if that is one of the system's own.
    Binary,
    /// A build id or a GUID.
    Hex,
    /// A counter's path without its machine.
    Counter,
    /// An activity's name, without the text that tells it from others.
    Activity,
    /// Only that a trigger set the mark, if one did.
    Mark,
    /// Only which cells are equal: each text becomes this word and a number.
    Alias(&'static str),
    /// The same for a file, with its extension. A binary keeps its name.
    FileAlias,
    /// The numbers among an event's fields, and a few names.
    Fields,
}

use Keep::*;

type Columns = &'static [(&'static str, Keep)];

const TABLES: &[(&str, Columns)] = &[
    ("processes", &[("name", Name)]),
    ("threads", &[("name", Name)]),
    (
        "modules",
        &[("path", Binary), ("build_id", Hex), ("pdb_path", Binary), ("pdb_guid", Hex), ("role", Name)],
    ),
    ("mappings", &[]),
    ("frames", &[("name", Name)]),
    ("frame_symbols", &[("name", Name), ("file", Binary)]),
    ("methods", &[("name", Name)]),
    ("stacks", &[]),
    ("event_types", &[("provider", Name), ("name", Name), ("provider_guid", Hex)]),
    ("sample_kinds", &[("name", Name), ("unit", Name)]),
    ("diagnostics", &[("name", Name), ("severity", Name)]),
    ("samples", &[("context", Name)]),
    ("events", &[("fields", Fields)]),
    ("slices", &[]),
    (
        "waits",
        &[
            ("reason", Name),
            ("woken_by", Name),
            ("call", Name),
            ("awaited", Name),
            ("object", Alias("object")),
        ],
    ),
    ("interrupts", &[("kind", Name), ("name", Name)]),
    ("syscalls", &[("name", Name)]),
    ("disk_io", &[("operation", Name), ("disk", Name), ("path", FileAlias)]),
    ("file_io", &[("operation", Name), ("path", FileAlias)]),
    (
        "network",
        &[
            ("operation", Name),
            ("protocol", Name),
            ("local_address", Alias("address")),
            ("remote_address", Alias("address")),
        ],
    ),
    ("registry", &[("operation", Name), ("key", Alias("key")), ("value", Alias("value"))]),
    ("faults", &[("kind", Name), ("path", FileAlias)]),
    ("allocations", &[("kind", Name), ("operation", Name), ("type", Name)]),
    ("spans", &[("name", Name)]),
    ("counters", &[("name", Counter)]),
    ("marks", &[("text", Mark)]),
    ("heap_objects", &[("type", Name)]),
    ("heap_references", &[]),
    (
        "costs",
        &[("trace", Alias("trace")), ("host", Alias("host")), ("build", Alias("build")), ("date", Hex)],
    ),
    ("gcs", &[("reason", Name), ("kind", Name), ("condemned_reasons", Name)]),
    ("gc_generations", &[("generation", Name)]),
    ("driver_calls", &[("kind", Name), ("operation", Name), ("path", FileAlias)]),
    ("compilations", &[("method", Name), ("tier", Name)]),
    ("exceptions", &[("type", Name)]),
    ("contentions", &[("kind", Name)]),
    ("tasks", &[("state", Name), ("activity", Activity)]),
];

/// The fields of Windows', Linux's and .NET's own events whose text is a name.
pub const NAME_FIELDS: [&str; 14] = [
    "ImageFileName",
    "ExceptionType",
    "TypeName",
    "MethodNamespace",
    "MethodName",
    "ServiceName",
    "PacketType",
    "EngineType",
    "HttpVerb",
    "Verb",
    "comm",
    "prev_comm",
    "next_comm",
    "prev_state",
];
/// Those whose text is a GUID that links events.
pub const ACTIVITY_FIELDS: [&str; 2] = ["ActivityID", "RelatedActivityID"];
/// The classes of Windows' events that list a machine's addresses and serial numbers, some as numbers.
pub const MACHINE_EVENTS: [&str; 2] = ["SystemConfig", "SysConfig"];

pub fn has_table(table: &str) -> bool {
    TABLES.iter().any(|(name, _)| *name == table)
}

pub fn of_column(table: &str, column: &str) -> Option<Keep> {
    let (_, columns) = TABLES.iter().find(|(name, _)| *name == table)?;
    columns.iter().find(|(name, _)| *name == column).map(|(_, keep)| *keep)
}

pub fn of_manifest(whole: &Manifest) -> Manifest {
    let names = |texts: &Vec<String>| texts.iter().filter_map(|text| text::name(text)).collect::<Vec<_>>();
    Manifest {
        source: whole.source.split(", ").filter_map(text::name).collect::<Vec<_>>().join(", "),
        machine: Machine {
            os: whole.machine.os.as_deref().and_then(text::system),
            arch: whole.machine.arch.as_deref().and_then(text::name),
            cpus: whole.machine.cpus,
            memory_bytes: whole.machine.memory_bytes,
            ..Machine::default()
        },
        origin_unix_ns: whole.origin_unix_ns,
        origin_on_own_clock_ns: whole.origin_on_own_clock_ns,
        start_ns: whole.start_ns,
        duration_ns: whole.duration_ns,
        records: whole.records,
        lost_events: whole.lost_events,
        requested: names(&whole.requested),
        enabled: whole.enabled.as_ref().map(names),
        with_stacks: whole.with_stacks.as_ref().map(names),
        capabilities: Capabilities {
            stack_starts: whole.capabilities.stack_starts.as_ref().map(|starts| StackStarts {
                modules: names(&starts.modules),
                kernel_pids: starts.kernel_pids.clone(),
                kernel_modules: names(&starts.kernel_modules),
            }),
            ..whole.capabilities
        },
        sample_interval_ns: whole.sample_interval_ns,
        made_from: whole.made_from.iter().filter_map(|fingerprint| text::hex(fingerprint)).collect(),
        ..Manifest::default()
    }
}

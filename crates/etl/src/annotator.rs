//! What only the machine that recorded a log knows, and what merging therefore adds to it.

use tracewell_base::{Cursor, Guid};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PdbIdentity {
    pub path: String,
    pub guid: Guid,
    pub age: u32,
    /// The version of the format, if it is .NET's portable one.
    pub portable_version: Option<u16>,
}

/// From an image's version resource.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FileVersion {
    pub original_name: String,
    pub description: String,
    pub file_version: String,
    /// The four numbers, with dots between them.
    pub binary_version: String,
    /// A language id, in decimal.
    pub language: String,
    pub product: String,
    pub company: String,
    pub product_version: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ImageIdentity {
    pub link_timestamp: u32,
    pub bytes: u64,
    pub pdb: Option<PdbIdentity>,
    /// A precompiled .NET image has that of its IL too.
    pub il_pdb: Option<PdbIdentity>,
    pub version: Option<FileVersion>,
}

/// Which Windows it is, and where.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Installation {
    pub installed_unix_ns: i64,
    pub build_lab: String,
    pub product: String,
    /// With no backslash at its end.
    pub windows_folder: String,
}

pub trait Annotator: Sync {
    fn installation(&self) -> Option<Installation>;
    /// NT prefixes of paths, and their DOS forms.
    fn volumes(&self) -> Vec<(String, String)>;
    fn image(&self, path: &str) -> Option<ImageIdentity>;
    /// A `TRACE_EVENT_INFO`.
    fn event_schema(&self, provider: Guid, id: u16, version: u8) -> Option<Vec<u8>>;
    /// An `EVENT_MAP_INFO` that the schema of this event names.
    fn value_map(&self, provider: Guid, id: u16, version: u8, name: &str) -> Option<Vec<u8>>;
}

/// For logs from another machine.
pub struct NoAnnotations;

impl Annotator for NoAnnotations {
    fn installation(&self) -> Option<Installation> {
        None
    }

    fn volumes(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    fn image(&self, _: &str) -> Option<ImageIdentity> {
        None
    }

    fn event_schema(&self, _: Guid, _: u16, _: u8) -> Option<Vec<u8>> {
        None
    }

    fn value_map(&self, _: Guid, _: u16, _: u8, _: &str) -> Option<Vec<u8>> {
        None
    }
}

/// The payloads of the records that describe one manifest event in a merged file.
pub struct Description {
    pub schema: Vec<u8>,
    pub value_maps: Vec<Vec<u8>>,
}

impl Description {
    pub fn of(annotator: &dyn Annotator, provider: Guid, id: u16, version: u8) -> Option<Self> {
        let schema = annotator.event_schema(provider, id, version)?;
        let map = |name: String| {
            Some([&provider.0[..], &annotator.value_map(provider, id, version, &name)?].concat())
        };
        Some(Self { value_maps: map_names(&schema).into_iter().filter_map(map).collect(), schema })
    }
}

/// The value maps that the properties of a `TRACE_EVENT_INFO` name.
fn map_names(info: &[u8]) -> Vec<String> {
    let word = |offset: usize| Cursor::new(info).skip(offset)?.u32();
    let name = |property: usize| {
        let is_struct = word(112 + 24 * property)? & 1 != 0;
        let offset = word(112 + 24 * property + 12).filter(|&offset| offset != 0 && !is_struct)?;
        Some(Cursor::new(info.get(offset as usize..)?).utf16())
    };
    (0..(word(100).unwrap_or(0) as usize).min(info.len() / 24)).filter_map(name).collect()
}

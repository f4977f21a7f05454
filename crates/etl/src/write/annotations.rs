//! The records that merging adds, in the layouts of Microsoft's merges.

use std::io::{Seek, Write};

use tracewell_base::Guid;

use super::payload::Payload;
use super::writer::EtlWriter;
use super::writer::KernelHeader::System;
use crate::annotator::{Annotator, Description, FileVersion, ImageIdentity, Installation};
use crate::container::clock::unix_ns_to_filetime;
use crate::ids::{self, class, hook, merged};

/// A record holds at most 64 KiB.
const LARGEST_PAYLOAD: usize = 65_000;
const LONGEST_TEXT: usize = 2_000;
/// In place of a minor version: "PM".
const PORTABLE_PDB: u16 = 0x504D;

/// How often the timer or a counter is sampled.
#[derive(Clone, Debug, PartialEq)]
pub struct SampledSource {
    pub id: u32,
    pub name: String,
    /// For the timer, in units of 100 ns.
    pub interval: u32,
}

/// What an image says of itself can have any length.
fn short(text: &str) -> &str {
    &text[..text.floor_char_boundary(LONGEST_TEXT)]
}

impl<W: Write + Seek> EtlWriter<W> {
    /// The schema of a manifest event and its value maps, if the machine has them.
    pub fn describe_event(&mut self, annotator: &dyn Annotator, provider: Guid, id: u16, version: u8) {
        let Some(Description { schema, value_maps }) = Description::of(annotator, provider, id, version)
        else {
            return;
        };
        let maps = value_maps.iter().map(|map| (merged::VALUE_MAP, map));
        for (opcode, payload) in maps.chain([(merged::EVENT_SCHEMA, &schema)]) {
            if payload.len() <= LARGEST_PAYLOAD {
                self.classic(class::METADATA, opcode, 0, payload);
            }
        }
    }

    /// A mark, as WPR writes one.
    pub fn mark(&mut self, text: &str) -> &mut Self {
        let (group, opcode) = ids::group_and_opcode(hook::MARK);
        let text = &text[..text.floor_char_boundary(60_000)];
        self.classic(group.map(|group| group.2).unwrap_or_default(), opcode, 0, &self.payload().utf8(text))
    }

    pub fn sampled_source(&mut self, source: &SampledSource) -> &mut Self {
        let fields = self.payload().u32(source.id).u32(source.interval).u32(source.interval);
        self.kernel(System, hook::INTERVAL_AT_START, 3, &fields.utf16(&source.name))
    }

    pub(super) fn installation(&mut self, installation: &Installation) {
        let Installation { installed_unix_ns, build_lab, product, windows_folder } = installation;
        let build = self.payload().u64(unix_ns_to_filetime(*installed_unix_ns) as u64);
        self.classic(
            class::SYSTEM_INFO,
            merged::BUILD,
            0,
            &build.utf16(short(build_lab)).utf16(short(product)),
        );
        let paths = self
            .payload()
            .utf16(&format!(r"{windows_folder}\system32"))
            .utf16(&format!(r"{windows_folder}\"));
        self.classic(class::SYSTEM_INFO, merged::SYSTEM_PATHS, 0, &paths);
    }

    /// All that is known of an image. Write it just before the image's own record.
    pub(super) fn image_identity(&mut self, pid: u32, base: u64, file_name: &str, image: &ImageIdentity) {
        let original_name = image.version.as_ref().map(|version| short(&version.original_name));
        let name = original_name.filter(|name| !name.is_empty()).unwrap_or(file_name);
        self.image_id(pid, base..base.saturating_add(image.bytes), image.link_timestamp, name);
        for (opcode, pdb) in [(merged::PDB, &image.pdb), (merged::IL_PDB, &image.il_pdb)] {
            let Some(pdb) = pdb else { continue };
            let place = self.payload().pointer(base).u32(pid);
            self.classic(
                class::IMAGE_ID,
                opcode,
                2,
                &place.clone().guid(pdb.guid).u32(pdb.age).utf8(short(&pdb.path)),
            );
            if let Some(major) = pdb.portable_version {
                let kind = place.u32(image.link_timestamp).u16(major).u16(PORTABLE_PDB);
                self.classic(class::IMAGE_ID, merged::PDB_KIND, 2, &kind);
            }
        }
        if let Some(version) = &image.version {
            self.file_version(image, version);
        }
    }

    fn file_version(&mut self, image: &ImageIdentity, version: &FileVersion) {
        // The last two are the ids of Windows' own inventory of programs.
        let texts = [
            &version.original_name,
            &version.description,
            &version.file_version,
            &version.binary_version,
            &version.language,
            &version.product,
            &version.company,
            &version.product_version,
            "",
            "",
        ];
        let head = self.payload().u32(image.bytes as u32).u32(image.link_timestamp);
        let fields = texts.into_iter().map(short).fold(head, Payload::utf16);
        self.classic(class::IMAGE_ID, merged::FILE_VERSION, 0, &fields);
    }
}

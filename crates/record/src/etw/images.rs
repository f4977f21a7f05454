//! What a PE image says of itself: the identities by which its PDBs are found, and its version.

use std::fs::File;
use std::path::Path;

use object::read::pe::{ImageNtHeaders, ImageOptionalHeader, PeFile};
use object::{LittleEndian as Le, ReadCache, ReadRef, pe};
use tracewell_base::{Cursor, terminated_utf16, utf16};
use tracewell_etl::write::{FileVersion, ImageIdentity, PdbIdentity};

type Image<'a, Headers> = PeFile<'a, Headers, &'a ReadCache<File>>;

/// In place of a debug entry's minor version.
const PORTABLE_PDB: u16 = 0x504D;
const VERSION_RESOURCE: u16 = 16;
const LONGEST_ENTRY: u32 = 64 << 10;

/// The bytes at a relative address. `object` would read all of their section.
fn bytes_at<'a>(image: &Image<'a, impl ImageNtHeaders>, address: u32, size: u32) -> Option<&'a [u8]> {
    let (offset, room) = image.section_table().pe_file_range_at(address)?;
    image.data().read_bytes_at(offset.into(), size.min(room).min(LONGEST_ENTRY).into()).ok()
}

/// A precompiled .NET image names its own PDB, and then that of its IL.
fn pdbs(image: &Image<'_, impl ImageNtHeaders>) -> Option<Vec<PdbIdentity>> {
    let (address, size) = image.data_directory(pe::IMAGE_DIRECTORY_ENTRY_DEBUG)?.address_range();
    let entries =
        object::pod::slice_from_all_bytes::<pe::ImageDebugDirectory>(bytes_at(image, address, size)?).ok()?;
    let read = |entry: &pe::ImageDebugDirectory| {
        let size = entry.size_of_data.get(Le).min(LONGEST_ENTRY);
        let bytes = image.data().read_bytes_at(entry.pointer_to_raw_data.get(Le).into(), size.into()).ok()?;
        let mut fields = Cursor::new(bytes.strip_prefix(b"RSDS")?);
        let portable_version =
            (entry.minor_version.get(Le) == PORTABLE_PDB).then(|| entry.major_version.get(Le));
        Some(PdbIdentity { guid: fields.guid()?, age: fields.u32()?, path: fields.utf8(), portable_version })
    };
    Some(
        entries
            .iter()
            .filter(|entry| entry.typ.get(Le) == pe::IMAGE_DEBUG_TYPE_CODEVIEW)
            .filter_map(read)
            .collect(),
    )
}

/// A node of a `VS_VERSIONINFO`.
struct Node<'a> {
    key: String,
    /// Its value, then its children.
    rest: &'a [u8],
}

/// Each node has its length, two more numbers and its key, and is aligned to four bytes, as is what follows its key.
fn nodes(mut bytes: &[u8]) -> impl Iterator<Item = Node<'_>> {
    std::iter::from_fn(move || {
        let length = usize::from(Cursor::new(bytes).u16()?);
        let node = bytes.get(..length)?;
        let key = terminated_utf16(node.get(6..)?);
        bytes = bytes.get(length.next_multiple_of(4)..).unwrap_or_default();
        Some(Node {
            key: utf16(key),
            rest: node.get((8 + key.len()).next_multiple_of(4)..).unwrap_or_default(),
        })
    })
}

fn parse_version(resource: &[u8]) -> Option<FileVersion> {
    /// The size of `VS_FIXEDFILEINFO`, which is the root's value.
    const FIXED_BYTES: usize = 52;
    let (fixed, children) = nodes(resource).next()?.rest.split_at_checked(FIXED_BYTES)?;
    let mut numbers = Cursor::new(&fixed[8..]);
    let [minor, major, revision, build] = [(); 4].map(|()| numbers.u16().unwrap_or(0));
    let table =
        nodes(children).find(|node| node.key == "StringFileInfo").and_then(|node| nodes(node.rest).next());
    let text = |key: &str| {
        let found = table
            .as_ref()
            .and_then(|table| nodes(table.rest).find(|node| node.key.eq_ignore_ascii_case(key)));
        found.map_or(String::new(), |node| utf16(terminated_utf16(node.rest)))
    };
    // A table's key is its language and its code page, in hex.
    let language = table.as_ref().and_then(|table| u16::from_str_radix(table.key.get(..4)?, 16).ok());
    Some(FileVersion {
        original_name: text("OriginalFilename"),
        description: text("FileDescription"),
        file_version: text("FileVersion"),
        binary_version: format!("{major}.{minor}.{build}.{revision}"),
        language: language.map_or(String::new(), |language| language.to_string()),
        product: text("ProductName"),
        company: text("CompanyName"),
        product_version: text("ProductVersion"),
    })
}

fn version(image: &Image<'_, impl ImageNtHeaders>) -> Option<FileVersion> {
    const IS_TABLE: u32 = 1 << 31;
    let (root, _) = image.data_directory(pe::IMAGE_DIRECTORY_ENTRY_RESOURCE)?.address_range();
    let from =
        |offset: u32, size| Some(Cursor::new(bytes_at(image, root.checked_add(offset & !IS_TABLE)?, size)?));
    // Resources are filed by type, by name and by language. A table's header ends with its two counts of entries.
    let mut offset = 0;
    for wanted in [Some(u32::from(VERSION_RESOURCE)), None, None] {
        let mut table = from(offset, 4096)?;
        let count = u32::from(table.skip(12)?.u16()?) + u32::from(table.u16()?);
        let mut entries = (0..count).map_while(|_| Some((table.u32()?, table.u32()?)));
        offset = entries.find(|&(id, _)| wanted.is_none_or(|wanted| id == wanted))?.1;
    }
    let mut entry = from(offset, 8)?;
    parse_version(bytes_at(image, entry.u32()?, entry.u32()?)?)
}

fn identity_as<Headers: ImageNtHeaders>(file: &ReadCache<File>) -> Option<ImageIdentity> {
    let image = Image::<Headers>::parse(file).ok()?;
    let headers = image.nt_headers();
    let mut pdbs = pdbs(&image).unwrap_or_default().into_iter();
    Some(ImageIdentity {
        link_timestamp: headers.file_header().time_date_stamp.get(Le),
        bytes: headers.optional_header().size_of_image().into(),
        pdb: pdbs.next(),
        il_pdb: pdbs.next_back(),
        version: version(&image),
    })
}

pub fn identify(path: &Path) -> Option<ImageIdentity> {
    let file = ReadCache::new(File::open(path).ok()?);
    identity_as::<pe::ImageNtHeaders64>(&file).or_else(|| identity_as::<pe::ImageNtHeaders32>(&file))
}

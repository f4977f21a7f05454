//! The file into which `dwz -m` moves the DWARF that several binaries share, names above all. A binary refers to it
//! by `.gnu_debugaltlink`, or by `.debug_sup` (DWARF 5, section 7.3.6).

use std::fs::File;
use std::path::{Path, PathBuf};

use addr2line::gimli::{EndianSlice, LittleEndian, Reader};
use object::{Object, ObjectSection, ReadCache};

use super::debug_file::name_by_build_id;
use crate::paths::file_name;

pub(crate) struct Supplement {
    path: String,
    /// Its build id, or the checksum in its own `.debug_sup`.
    id: Vec<u8>,
}

type Parsed<'a> = object::File<'a, &'a ReadCache<&'a File>>;

fn read_debug_sup(object: &Parsed<'_>) -> Option<Supplement> {
    /// A version, and whether this is itself the supplement.
    const HEADER_BYTES: usize = 3;
    let bytes = object.section_by_name(".debug_sup")?.uncompressed_data().ok()?;
    let mut rest = EndianSlice::new(bytes.get(HEADER_BYTES..)?, LittleEndian);
    let path = String::from_utf8_lossy(rest.read_null_terminated_slice().ok()?.slice()).into_owned();
    let length = rest.read_uleb128().ok()?;
    Some(Supplement { path, id: rest.slice().get(..length.try_into().ok()?)?.to_vec() })
}

impl Supplement {
    pub fn of(referrer: &File) -> Option<Self> {
        let cache = ReadCache::new(referrer);
        let object = object::File::parse(&cache).ok()?;
        match object.gnu_debugaltlink().ok().flatten() {
            Some((path, id)) => {
                Some(Self { path: String::from_utf8_lossy(path).into_owned(), id: id.to_vec() })
            }
            None => read_debug_sup(&object).filter(|link| !link.path.is_empty()),
        }
    }

    pub fn id(&self) -> Option<&[u8]> {
        Some(&self.id[..]).filter(|id| !id.is_empty())
    }

    /// A relative path starts where the referring file really is, and not at a link to it.
    pub fn candidates(&self, referrer: &Path, debug_folders: &[&Path]) -> Vec<PathBuf> {
        let referrer = referrer.canonicalize().unwrap_or_else(|_| referrer.into());
        let mut paths = Vec::new();
        // Opening a share would send credentials to whoever it names.
        if !self.path.replace('\\', "/").starts_with("//") {
            paths.push(referrer.with_file_name(&self.path));
        }
        for folder in debug_folders {
            paths.extend(name_by_build_id(&self.id).map(|name| folder.join(name)));
            if let Some(name) = file_name(&self.path) {
                paths.extend([folder.join(name), folder.join(".dwz").join(name)]);
            }
        }
        paths
    }

    pub fn check(&self, file: File) -> Result<File, String> {
        let is_it = {
            let cache = ReadCache::new(&file);
            let object = object::File::parse(&cache).map_err(|cause| cause.to_string())?;
            object.build_id().ok().flatten() == Some(&self.id)
                || read_debug_sup(&object).is_some_and(|own| own.path.is_empty() && own.id == self.id)
        };
        if is_it { Ok(file) } else { Err("it does not match: it is of another build".into()) }
    }
}

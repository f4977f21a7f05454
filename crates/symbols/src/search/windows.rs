//! Where a PDB can be.

use std::fs::File;
use std::path::{Component, Path};

use percent_encoding::utf8_percent_encode;

use super::stored::{POINTER, packed_name, read_pointer, unpack};
use super::{Search, Store};
use crate::PdbId;
use crate::attempt::{Attempt, NOT_FOUND, note, try_file};
use crate::paths::{URL_SEGMENT, file_name, join_ignoring_case, local_path};
use crate::pdb::Pdb;

type Read<'a, T> = &'a dyn Fn(File) -> Result<T, String>;

fn read_packed<T>(packed: File, read: Read<'_, T>) -> Result<T, String> {
    let mut plain = tempfile::tempfile().map_err(|cause| cause.to_string())?;
    unpack(packed, &mut plain)?;
    read(plain)
}

/// Looks in the folder that a store has for one key. A store that the user has named may point anywhere.
fn in_folder<T>(folder: &Path, name: &str, log: &mut Vec<Attempt>, read: Read<'_, T>) -> Option<T> {
    let [plain, packed, pointer] =
        [name, &packed_name(name), POINTER].map(|name| join_ignoring_case(folder, [name]));
    if !plain.exists() && packed.exists() {
        try_file(&packed, log, |packed| read_packed(packed, read))
    } else if !plain.exists() && pointer.exists() {
        let target = try_file(&pointer, log, read_pointer)?;
        try_file(&folder.join(target), log, read)
    } else {
        try_file(&plain, log, read)
    }
}

/// One PDB on one server.
struct Served<'a> {
    /// The address of its key's folder.
    url: String,
    cached: &'a Path,
    name: &'a str,
    has_other_forms: bool,
}

impl Search {
    /// The formats of the WPP messages in the first PDB that has this identity, as the text of a TMF file.
    pub fn message_formats(&self, id: PdbId<'_>) -> Option<String> {
        self.with_pdb("", id, &mut Vec::new(), Pdb::message_formats)
    }

    /// A server's pointer is followed only into a folder of the symbol path: opening a share sends it credentials.
    fn follow_from_server(&self, pointer: File) -> Result<std::path::PathBuf, String> {
        let target = read_pointer(pointer)?;
        let lowered = |path: &Path| std::path::PathBuf::from(path.to_string_lossy().to_lowercase());
        let is_named = self
            .folders()
            .any(|folder| folder.is_absolute() && lowered(&target).starts_with(lowered(folder)));
        if is_named && target.components().all(|part| part != Component::ParentDir) {
            return Ok(target);
        }
        Err(format!("it points to {}; add a folder above that to the symbol path", target.display()))
    }

    fn on_server<T>(&self, pdb: &Served<'_>, log: &mut Vec<Attempt>, read: Read<'_, T>) -> Option<T> {
        let packed = packed_name(pdb.name);
        let read_packed = |file| read_packed(file, read);
        let cached = |name: &str| join_ignoring_case(pdb.cached, [name]);
        let url = |name: &str| format!("{}/{}", pdb.url, utf8_percent_encode(name, URL_SEGMENT));
        let is_missing = |log: &[Attempt]| {
            log.last().and_then(|last| last.problem.as_deref()).is_some_and(|why| why.starts_with(NOT_FOUND))
        };
        let found = self
            .try_cached(&cached(pdb.name), log, read)
            .or_else(|| self.try_cached(&cached(&packed), log, read_packed))
            .or_else(|| self.try_download(&url(pdb.name), self.patience, &cached(pdb.name), log, read));
        if found.is_some() || !pdb.has_other_forms || !is_missing(log) {
            return found;
        }
        let found = self.try_download(&url(&packed), self.patience, &cached(&packed), log, read_packed);
        if found.is_some() || !is_missing(log) {
            return found;
        }
        // The pointer is kept under a name that no store has, or a cache's pointer would be trusted as the user's own.
        let follow = |pointer| self.follow_from_server(pointer);
        let target = self.try_download(&url(POINTER), self.patience, &cached("served.ptr"), log, follow)?;
        try_file(&target, log, read)
    }

    /// Gives `read` the first PDB that has this identity.
    pub(crate) fn with_pdb<T>(
        &self,
        image_path: &str,
        id: PdbId<'_>,
        log: &mut Vec<Attempt>,
        read: impl Fn(Pdb) -> Result<T, String>,
    ) -> Option<T> {
        let is_guid = id.guid.len() == 32 && id.guid.bytes().all(|digit| digit.is_ascii_hexdigit());
        let Some(name) = file_name(id.path).filter(|_| is_guid) else {
            return note(log, id.path, Err("the trace's identity for this PDB is not valid".into()));
        };
        let read = |file: File| Pdb::with(file, id, &read);
        for entry in self
            .archived
            .iter()
            .filter(|entry| file_name(&entry.name).is_some_and(|own| own.eq_ignore_ascii_case(name)))
        {
            let file = (entry.unpack)().map_err(|cause| cause.to_string());
            if let Some(found) =
                note(log, format_args!("{}: {}", entry.archive, entry.name), file.and_then(read))
            {
                return Some(found);
            }
        }
        let beside_image = local_path(image_path).map(|image| image.with_file_name(name));
        if let Some(found) = beside_image
            .as_deref()
            .into_iter()
            .chain(local_path(id.path))
            .find_map(|path| try_file(path, log, read))
        {
            return Some(found);
        }

        // The key of a portable PDB has no age. Only managed code, whose age is always 1, can have one.
        let may_be_portable = id.age == 1 && !name.to_lowercase().ends_with(".ni.pdb");
        let ages = [Some(id.age), may_be_portable.then_some(u32::MAX)];
        let keys: Vec<String> = ages.into_iter().flatten().map(|age| format!("{}{age:X}", id.guid)).collect();
        self.stores.iter().find_map(|store| match store {
            Store::Folder(folder) => {
                let prefix: String = name.chars().take(2).collect();
                let is_two_tier = folder.join("index2.txt").exists();
                let of_key = |key| {
                    join_ignoring_case(folder, is_two_tier.then_some(&*prefix).into_iter().chain([name, key]))
                };
                let flat = join_ignoring_case(folder, [name]);
                if !flat.is_dir() && !is_two_tier {
                    return try_file(&flat, log, read);
                }
                keys.iter().find_map(|key| in_folder(&of_key(key), name, log, &read))
            }
            Store::Server { url, cache } => keys.iter().find_map(|key| {
                let served = Served {
                    url: format!("{url}/{}/{key}", utf8_percent_encode(name, URL_SEGMENT)),
                    cached: &join_ignoring_case(cache.as_ref().unwrap_or(&self.cache), [name, key]),
                    name,
                    has_other_forms: *key == keys[0],
                };
                self.on_server(&served, log, &read)
            }),
        })
    }
}

//! Where a PDB can be.

use std::fs::File;

use percent_encoding::utf8_percent_encode;

use super::{Search, Store};
use crate::PdbId;
use crate::attempt::{Attempt, note, try_file};
use crate::paths::{URL_SEGMENT, file_name, join_ignoring_case, local_path};
use crate::pdb::Pdb;

impl Search {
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
                let in_store = |key| {
                    join_ignoring_case(
                        folder,
                        is_two_tier.then_some(&*prefix).into_iter().chain([name, key, name]),
                    )
                };
                let flat = join_ignoring_case(folder, [name]);
                if !flat.is_dir() && !is_two_tier {
                    return try_file(&flat, log, read);
                }
                keys.iter().find_map(|key| try_file(&in_store(key), log, read))
            }
            Store::Server { url, cache } => keys.iter().find_map(|key| {
                let cached = join_ignoring_case(cache.as_ref().unwrap_or(&self.cache), [name, key, name]);
                let earlier = self.try_cached(&cached, log, read);
                let name = utf8_percent_encode(name, URL_SEGMENT);
                earlier.or_else(|| {
                    self.try_download(
                        &format!("{url}/{name}/{key}/{name}"),
                        self.patience,
                        &cached,
                        log,
                        read,
                    )
                })
            }),
        })
    }
}

//! What a user wrote down about a trace. The trace itself is never changed, so they are kept with the user's own data.

use std::io::{self, Write};
use std::path::PathBuf;

use tracewell_base::{folder_of, read_text, write_atomically};
use tracewell_model::Manifest;
use xxhash_rust::xxh3::xxh3_128;

#[derive(Clone, Default)]
pub struct Notes {
    file: Option<PathBuf>,
    /// Those that the trace was saved with.
    saved: Option<String>,
}

impl Notes {
    /// A trace is known by when and where it was recorded, so that it may be moved; one with no clock, by its `files`.
    pub fn of(manifest: &Manifest, files: &[PathBuf]) -> Self {
        let place = |file: &PathBuf| {
            let length = file.metadata().ok().filter(|about| about.is_file()).map(|about| about.len());
            Some((file.canonicalize().ok()?.to_string_lossy().into_owned(), length))
        };
        let files = if manifest.origin_unix_ns.is_some() { &[] } else { files };
        let name = files.iter().map(place).collect::<Option<Vec<_>>>().map(|places| {
            let Manifest { source, origin_unix_ns, machine, notes, .. } = manifest;
            let key = serde_json::json!([source, origin_unix_ns, machine.name, notes, places]);
            format!("{:032x}.txt", xxh3_128(key.to_string().as_bytes()))
        });
        let chosen = std::env::var_os("TRACEWELL_NOTES").filter(|folder| !folder.is_empty());
        let folder = chosen.map(PathBuf::from).or_else(|| Some(dirs::data_dir()?.join("tracewell/notes")));
        Self { file: folder.zip(name).map(|(folder, name)| folder.join(name)), saved: manifest.notes.clone() }
    }

    pub fn read(&self) -> Option<String> {
        let written = self.file.as_deref().and_then(|file| read_text(file).ok());
        written.or_else(|| self.saved.clone()).filter(|text| !text.is_empty())
    }

    pub fn write(&self, text: &str) -> io::Result<()> {
        let file = self.file.as_deref().ok_or_else(|| io::Error::other("there is no place to keep them"))?;
        let mut folder = std::fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        folder.recursive(true).create(folder_of(file))?;
        write_atomically(file, |file| file.write_all(text.as_bytes()))
    }
}

//! What the user can add to a trace: files that describe its events.

use std::path::{Path, PathBuf};

use tracewell_base::read_text;
use xxhash_rust::xxh3::Xxh3;

use crate::regions::Regions;
use crate::schemas::{Elsewhere, SchemaSet, manifest, tmf};

/// A path may be a folder, which stands for its files of the usual extensions.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    pub manifests: Vec<PathBuf>,
    pub tmf_files: Vec<PathBuf>,
    pub regions_files: Vec<PathBuf>,
    /// Whether a record that fills a table is also kept in `events`, with all its fields.
    pub keeps_all_records: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct BadFile {
    pub path: PathBuf,
    pub cause: String,
}

/// [`Options`] with their files read.
#[derive(Default)]
pub struct Decoding {
    pub(crate) schemas: SchemaSet,
    pub(crate) regions: Regions,
    pub(crate) keeps_all_records: bool,
    pub elsewhere: Elsewhere,
    /// Changes with anything that changes the import.
    pub digest: u128,
}

impl Options {
    pub fn load(&self) -> Result<Decoding, BadFile> {
        self.load_with(|_| Err("a PDB cannot be read here".into()))
    }

    /// `read_pdb` gives the formats in a PDB as the text of a TMF file.
    pub fn load_with(&self, read_pdb: fn(&Path) -> Result<String, String>) -> Result<Decoding, BadFile> {
        type Add = fn(&mut Decoding, &str) -> Result<(), String>;
        let kinds: [(&[PathBuf], &[&str], Add); 3] = [
            (&self.manifests, &["man", "xml"], |into, text| manifest::add(&mut into.schemas, text)),
            (&self.tmf_files, &["tmf"], |into, text| tmf::add(&mut into.schemas, text)),
            (&self.regions_files, &["xml"], |into, text| into.regions.add(text)),
        ];
        let mut decoding = Decoding { keeps_all_records: self.keeps_all_records, ..Decoding::default() };
        let mut digest = Xxh3::with_seed(self.keeps_all_records.into());
        for (paths, extensions, add) in kinds {
            for path in paths {
                for path in files(path, extensions).map_err(|cause| BadFile { path: path.clone(), cause })? {
                    let is_pdb = path.extension().is_some_and(|own| own.eq_ignore_ascii_case("pdb"));
                    let text = if is_pdb {
                        read_pdb(&path)
                    } else {
                        read_text(&path).map_err(|cause| cause.to_string())
                    };
                    let added = text.and_then(|text| add(&mut decoding, &text).map(|()| text));
                    digest.update(added.map_err(|cause| BadFile { path, cause })?.as_bytes());
                }
            }
        }
        Ok(Decoding { digest: digest.digest128(), ..decoding })
    }
}

fn files(path: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>, String> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let is_wanted = |path: &PathBuf| {
        path.extension().is_some_and(|own| extensions.iter().any(|wanted| own.eq_ignore_ascii_case(wanted)))
    };
    let entries = path.read_dir().map_err(|cause| cause.to_string())?;
    let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).filter(is_wanted).collect();
    files.sort();
    if files.is_empty() { Err(format!("the folder holds no .{} file", extensions[0])) } else { Ok(files) }
}

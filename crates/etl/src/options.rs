//! What the user can add to a trace: files that describe its events.

use std::path::{Path, PathBuf};

use tracewell_base::read_text;
use xxhash_rust::xxh3::Xxh3;

use crate::regions::Regions;
use crate::schemas::{Elsewhere, SchemaSet, binary, manifest, tmf};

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
        let kinds: [(&[PathBuf], &[&str], Add); 2] = [
            (&self.tmf_files, &["tmf"], |into, text| tmf::add(&mut into.schemas, text)),
            (&self.regions_files, &["xml"], |into, text| into.regions.add(text)),
        ];
        let mut decoding = Decoding { keeps_all_records: self.keeps_all_records, ..Decoding::default() };
        let mut digest = Xxh3::with_seed(self.keeps_all_records.into());
        for path in &self.manifests {
            add_manifests(&mut decoding.schemas, &mut digest, path)?;
        }
        for (paths, extensions, add) in kinds {
            for path in paths {
                for path in files(path, extensions).map_err(|cause| BadFile { path: path.clone(), cause })? {
                    let text = if has_extension(&path, &["pdb"]) {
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

/// `path` is a manifest, a binary that holds one, or a folder of either.
fn add_manifests(schemas: &mut SchemaSet, digest: &mut Xxh3, path: &Path) -> Result<(), BadFile> {
    const BINARIES: [&str; 3] = ["dll", "exe", "sys"];
    let bad = |path: &Path, cause| BadFile { path: path.into(), cause };
    if !path.is_dir() {
        return add_manifest(schemas, digest, path).map_err(|cause| bad(path, cause));
    }
    let mut found =
        files(path, &[&["man", "xml"][..], &BINARIES].concat()).map_err(|cause| bad(path, cause))?;
    let Some(drivers) = found.iter().any(|file| has_extension(file, &BINARIES)).then(|| path.join("drivers"))
    else {
        return found
            .iter()
            .try_for_each(|file| add_manifest(schemas, digest, file).map_err(|cause| bad(file, cause)));
    };
    found.extend(drivers.is_dir().then(|| files(&drivers, &BINARIES).ok()).flatten().unwrap_or_default());
    // Most of what lies among programs describes no events.
    let mut has_any = false;
    for file in found {
        match add_manifest(schemas, digest, &file) {
            Ok(()) => has_any = true,
            Err(cause) if has_extension(&file, &["man"]) => return Err(bad(&file, cause)),
            Err(_) => {}
        }
    }
    if has_any { Ok(()) } else { Err(bad(path, "no file in the folder describes events".into())) }
}

fn add_manifest(schemas: &mut SchemaSet, digest: &mut Xxh3, path: &Path) -> Result<(), String> {
    if let Some(resource) = binary::resource(path)? {
        digest.update(&resource);
        return binary::add(schemas, &resource);
    }
    let text = read_text(path).map_err(|cause| cause.to_string())?;
    digest.update(text.as_bytes());
    manifest::add(schemas, &text)
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|wanted| own.eq_ignore_ascii_case(wanted)))
}

fn files(path: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>, String> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let is_wanted = |path: &PathBuf| has_extension(path, extensions);
    let entries = path.read_dir().map_err(|cause| cause.to_string())?;
    let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).filter(is_wanted).collect();
    files.sort();
    if files.is_empty() {
        Err(format!("the folder holds no .{} file", extensions.join(" or .")))
    } else {
        Ok(files)
    }
}

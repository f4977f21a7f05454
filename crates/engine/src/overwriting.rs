//! Keeps commands from destroying the user's files.
//!
//! A file is replaced only if its content shows it to be an earlier output of the same kind, and if it is not being
//! read. A recording cannot be made again, so it is no earlier output. A command with several outputs stages them, so
//! that a failure replaces none.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use tracewell_base::{Input, Refusal, Replacing, StagedFile};
use tracewell_formats::Export;

use crate::archive::Archive;
use crate::compression::Compression;
use crate::error::{InFile, Result};
use crate::format::{self, Format, HEAD_BYTES};
use crate::options::OpenOptions;
use crate::same_data::is_original_recording;
use crate::scenarios::scenario_files;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputKind {
    Trace,
    /// An ETL file or an archive of one. Other tools' command lines also save a `.twl` under such a name.
    Log,
    Sizes,
    HeapSnapshot,
    Export(Export),
    HtmlReport,
}

impl OutputKind {
    fn description(self) -> &'static str {
        match self {
            Self::Trace => "a trace that Tracewell converted",
            Self::Log => "an ETL file or a trace that Tracewell converted",
            Self::Sizes => "sizes that Tracewell saved",
            Self::HeapSnapshot => "a heap snapshot",
            Self::Export(Export::Folded) => "folded stacks",
            Self::Export(_) => "an earlier export in this format",
            Self::HtmlReport => "a Tracewell report",
        }
    }

    fn matches(self, path: &Path, file: &Input) -> io::Result<bool> {
        let head = file.read_at_most(0, HEAD_BYTES)?;
        let format = format::of_head(&head);
        let is_twl = format == Some(Format::Twl);
        let comes_from =
            |source| is_twl && tracewell_store::open(file).is_ok_and(|trace| trace.manifest.source == source);
        // One that does not open may be a recording, damaged or of a later release.
        let is_converted =
            || tracewell_store::open(file).is_ok_and(|trace| !is_original_recording(&trace.manifest));
        Ok(match self {
            Self::Trace => is_twl && is_converted(),
            Self::Sizes => comes_from("size"),
            Self::HeapSnapshot => tracewell_formats::heap::gcdump::recognises(&head) || comes_from("gcdump"),
            Self::HtmlReport => is_html_report(&head),
            Self::Log if is_twl => is_converted(),
            Self::Log => with_content(file, format, |content| {
                let mut head = Vec::new();
                content.take(HEAD_BYTES as u64).read_to_end(&mut head)?;
                Ok(tracewell_etl::recognises(&head))
            })?,
            Self::Export(export) => with_content(file, format, |content| {
                tracewell_formats::is_export(export, path, BufReader::new(content))
            })?,
        })
    }
}

fn is_html_report(head: &[u8]) -> bool {
    let head = String::from_utf8_lossy(head);
    head.starts_with("<!doctype html>\n") && head.contains("img-src data:\"><title>Tracewell</title><style>")
}

/// Tests what a file holds, unpacked. An archive of several entries is nothing that we wrote.
fn with_content(
    file: &Input,
    format: Option<Format>,
    test: impl FnOnce(&mut dyn Read) -> io::Result<bool>,
) -> io::Result<bool> {
    let mut reader = BufReader::new(file.reader());
    match format {
        Some(Format::Compressed(Compression::Gzip)) => test(&mut Compression::Gzip.unpack(file)?),
        Some(Format::Archive(Archive::Zip)) => {
            let mut archive = zip::ZipArchive::new(reader)?;
            Ok(archive.len() == 1 && test(&mut archive.by_index(0)?)?)
        }
        _ => test(&mut reader),
    }
}

/// What one command may write over.
#[derive(Clone, Debug)]
pub struct Overwriting {
    replacing: Replacing,
    inputs: Vec<PathBuf>,
}

impl Overwriting {
    /// For a command that opens `files` with `options`.
    pub fn new(replacing: Replacing, files: &[impl AsRef<Path>], options: &OpenOptions) -> Self {
        let etl = &options.etl;
        let side_files = etl.manifests.iter().chain(&etl.tmf_files).chain(&etl.regions_files);
        let mut inputs = Vec::new();
        for path in files.iter().map(AsRef::as_ref).chain(side_files.map(PathBuf::as_path)) {
            inputs.push(path.to_owned());
            if path.is_dir() {
                inputs.extend(path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
            } else {
                inputs.extend(scenario_files(path));
            }
        }
        Self { replacing, inputs }
    }

    /// For a command that reads these files, and no others through them.
    pub fn of_files(replacing: Replacing, files: &[impl AsRef<Path>]) -> Self {
        Self { replacing, inputs: files.iter().map(|file| file.as_ref().to_owned()).collect() }
    }

    /// Call it before the work begins. A device and a pipe hold nothing to lose.
    pub fn check(&self, output: &Path, kind: OutputKind) -> std::result::Result<(), Refusal> {
        self.check_with(output, kind.description(), |file| kind.matches(output, file).unwrap_or(false))
    }

    /// The same, for a kind of text that `is_of_kind` knows by how it begins.
    pub fn check_text(
        &self,
        output: &Path,
        kind: &str,
        is_of_kind: impl FnOnce(&str) -> bool,
    ) -> std::result::Result<(), Refusal> {
        self.check_with(output, kind, |file| {
            file.read_at_most(0, HEAD_BYTES).is_ok_and(|head| is_of_kind(&String::from_utf8_lossy(&head)))
        })
    }

    fn check_with(
        &self,
        output: &Path,
        kind: &str,
        is_of_kind: impl FnOnce(&Input) -> bool,
    ) -> std::result::Result<(), Refusal> {
        self.replacing.check(output, &self.inputs, kind, is_of_kind)
    }
}

/// Files that are written in full, and get their names together. If it is dropped, none does.
#[derive(Default)]
pub struct StagedFiles(Vec<StagedFile>);

impl StagedFiles {
    pub fn add<E: From<io::Error>>(
        &mut self,
        path: &Path,
        write: impl FnOnce(&mut File) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        self.0.push(StagedFile::write(path, write)?);
        Ok(())
    }

    pub fn commit(self) -> Result<()> {
        for file in self.0 {
            let path = file.path().to_owned();
            file.commit().in_file(path.display())?;
        }
        Ok(())
    }
}

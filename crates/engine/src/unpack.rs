//! From paths to the bytes of traces: standard input, pipes and archives.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use tracewell_base::{Allowance, Input, Progress, contained, folder_of};
use tracewell_formats::{PERF_HEADER_FILE, Rank, is_jit_map, is_perf_part};

use crate::archive::{Archive, Entry};
use crate::compression::Compression;
use crate::error::{Error, InFile, Result};
use crate::format::{self, Format};
use crate::unread;

/// More than this is unpacked to a temporary file.
const IN_MEMORY_BYTES: u64 = 64 << 20;
/// A pipe may never end.
const MAX_STREAM_BYTES: u64 = 256 << 30;

/// A file that a user named.
pub struct Given {
    input: Input,
    beside: Vec<Input>,
}

pub struct Part {
    pub format: Format,
    pub input: Input,
    /// The files that belong to it: maps of JIT-compiled code, and the other parts of a perf.data.
    pub beside: Vec<Input>,
}

/// What is of use in an archive, still packed if it was packed by itself.
#[derive(Default)]
struct Contents {
    files: Vec<Input>,
    jit_maps: Vec<Input>,
    perf_parts: Vec<Input>,
    has_archives: bool,
    /// What to say of the first file that we know but do not read.
    refusal: Option<Error>,
}

impl Contents {
    fn beside(&self, trace: &Input) -> Vec<Input> {
        let is_its_part =
            |part: &&Input| part.name().rsplit_once('.').is_some_and(|(whole, _)| whole == trace.name());
        self.jit_maps.iter().chain(self.perf_parts.iter().filter(is_its_part)).cloned().collect()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Depth {
    Outermost,
    Inner,
}

pub struct Unpacker<'a> {
    pub scratch: &'a Path,
    pub progress: &'a Progress,
}

impl Unpacker<'_> {
    /// `-` is standard input.
    pub fn read(&self, path: &Path) -> Result<Given> {
        let name = if path == Path::new("-") { "standard input".into() } else { path.display().to_string() };
        // `perf record` writes a folder with `--threads` or `--kcore`.
        let in_folder = path.join(PERF_HEADER_FILE);
        let path = if in_folder.is_file() { &in_folder } else { path };
        let input = if path == Path::new("-") {
            self.keep(&name, io::stdin().lock())
        } else if path.is_dir() {
            Err(io::Error::other("it is a folder, not a trace"))
        } else {
            File::open(path).and_then(|file| match file.metadata()?.is_file() {
                true => Input::from_file(&name, file),
                false => self.keep(&name, file),
            })
        };
        let input = input.in_file(&name)?;
        if input.is_empty() {
            return Err(Error::new(name, "it is empty"));
        }
        Ok(Given { input, beside: perf_parts_beside(path).in_file(&name)? })
    }

    /// The traces that a file is or holds.
    pub fn parts(&self, Given { input, beside }: Given) -> Result<Vec<Part>> {
        let name = input.name().to_owned();
        let packed_bytes = input.len();
        let input = self.decompress(input, &mut Allowance::new(packed_bytes))?;
        let head = input.read_at_most(0, format::HEAD_BYTES).in_file(&name)?;
        let problem = match format::of_head(&head) {
            Some(Format::Archive(archive)) => {
                let parts =
                    self.traces_in(archive, &input, &mut Allowance::new(packed_bytes), Depth::Outermost)?;
                if !parts.is_empty() {
                    return Ok(parts);
                }
                "this archive holds no trace"
            }
            Some(Format::Compressed(_)) => "it is compressed twice, and so not a trace",
            Some(format) => return Ok(vec![Part { format, input, beside }]),
            None if let Some(refusal) = unread::refusal(&head) => return Err(Error::new(name, refusal)),
            None => "it is not a trace",
        };
        Err(Error::new(name, format_args!("{problem} that Tracewell reads ({})", format::supported())))
    }

    /// What a compressed input holds; any other as it is.
    fn decompress(&self, input: Input, allowance: &mut Allowance) -> Result<Input> {
        let head = input.read_at_most(0, format::HEAD_BYTES).in_file(input.name())?;
        let Some(compression) = Compression::of_head(&head) else { return Ok(input) };
        self.progress.begin("Unpacking", 0);
        fenced(|| self.keep(input.name(), allowance.watch(compression.unpack(&input)?))).map_err(|cause| {
            Error::new(
                input.name(),
                format_args!("this {} file cannot be unpacked: {cause}", compression.name()),
            )
        })
    }

    /// Keeps the files whose format `is_wanted`.
    fn contents(
        &self,
        archive: Archive,
        input: &Input,
        allowance: &mut Allowance,
        is_wanted: impl Fn(Format) -> bool,
    ) -> Result<Contents> {
        let mut contents = Contents::default();
        let mut take = |entry: Entry<'_>| {
            let name = format!("{}: {}", input.name(), entry.name);
            let in_entry = |cause| io::Error::other(format!("{}: {cause}", entry.name));
            let mut head = Vec::new();
            entry.content.take(format::HEAD_BYTES as u64).read_to_end(&mut head).map_err(in_entry)?;
            let list = match format::of_head(&head) {
                _ if is_jit_map(&name) => &mut contents.jit_maps,
                None if is_perf_part(entry.name) => &mut contents.perf_parts,
                Some(format) if is_wanted(format) => &mut contents.files,
                format => {
                    contents.has_archives |= matches!(format, Some(Format::Archive(_)));
                    let refusal = unread::refusal(&head).map(|refusal| Error::new(name, refusal));
                    contents.refusal = contents.refusal.take().or(refusal);
                    return Ok(());
                }
            };
            self.progress.begin("Unpacking", entry.size);
            list.push(self.keep(&name, head.chain(entry.content)).map_err(in_entry)?);
            Ok(())
        };
        fenced(|| archive.each_entry(input, allowance, &mut take)).in_file(input.name())?;
        Ok(contents)
    }

    /// Those of the first rank. Only if it has none are the archives within it looked into.
    fn traces_in(
        &self,
        archive: Archive,
        input: &Input,
        allowance: &mut Allowance,
        depth: Depth,
    ) -> Result<Vec<Part>> {
        let is_archive = |format| matches!(format, Format::Archive(_));
        let mut contents = self.contents(archive, input, allowance, |format| !is_archive(format))?;
        let mut parts = Vec::new();
        let mut inner_archives = Vec::new();
        for file in std::mem::take(&mut contents.files) {
            let input = self.decompress(file, allowance)?;
            match format::detect(&input)? {
                None | Some(Format::Compressed(_)) => {}
                Some(Format::Archive(_)) => inner_archives.push(input),
                Some(format) => parts.push(Part { format, beside: contents.beside(&input), input }),
            }
        }
        if parts.is_empty() && depth == Depth::Outermost {
            if contents.has_archives {
                inner_archives.extend(self.contents(archive, input, allowance, is_archive)?.files);
            }
            for inner in inner_archives {
                if let Some(Format::Archive(archive)) = format::detect(&inner)? {
                    parts.extend(self.traces_in(archive, &inner, allowance, Depth::Inner)?);
                }
            }
            if let Some(refusal) = contents.refusal.filter(|_| parts.is_empty()) {
                return Err(refusal);
            }
        }
        let best = parts.iter().map(|part| rank(part.format)).min();
        // perf's two forms are of one recording, but another profiler's file beside them is not.
        let is_beside_perf = |own| own == Some(Rank::Usual) && best.flatten().is_some();
        parts.retain(|part| Some(rank(part.format)) == best || is_beside_perf(rank(part.format)));
        Ok(parts)
    }

    /// Stores a stream, so that it can be read in any order.
    fn keep(&self, name: &str, mut stream: impl Read) -> io::Result<Input> {
        let mut block = Vec::new();
        let mut next = |block: &mut Vec<u8>| {
            block.clear();
            let count = stream.by_ref().take(IN_MEMORY_BYTES).read_to_end(block)? as u64;
            self.progress.advance(count);
            io::Result::Ok(count)
        };
        let mut total = next(&mut block)?;
        if total < IN_MEMORY_BYTES {
            return Ok(Input::from_bytes(name, block));
        }
        let mut file = tempfile::tempfile_in(self.scratch)?;
        while !block.is_empty() {
            file.write_all(&block)?;
            total += next(&mut block)?;
            if total > MAX_STREAM_BYTES {
                return Err(io::Error::other(format!(
                    "it is over the limit of {} GiB",
                    MAX_STREAM_BYTES >> 30
                )));
            }
        }
        Input::from_file(name, file)
    }
}

/// Some unpackers trust their input.
fn fenced<T>(unpack: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    contained(unpack).unwrap_or_else(|| Err(io::Error::other("it is damaged")))
}

fn perf_parts_beside(file: &Path) -> io::Result<Vec<Input>> {
    let mut parts = Vec::new();
    if file.ends_with(PERF_HEADER_FILE) {
        // A file can be read in a folder that cannot be listed.
        for entry in folder_of(file).read_dir().into_iter().flatten() {
            let path = entry?.path();
            if path.is_file() && is_perf_part(&path.to_string_lossy()) {
                parts.push(Input::open(&path)?);
            }
        }
    }
    Ok(parts)
}

/// Of an archive's entries only those of the first rank are read. A whole trace has none, and so goes before any profile.
fn rank(format: Format) -> Option<Rank> {
    match format {
        Format::Profile(profile) => Some(profile.rank),
        _ => None,
    }
}

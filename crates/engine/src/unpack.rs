//! From paths to the bytes of traces: standard input, pipes and archives.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use tracewell_base::{Allowance, Input, Progress};

use crate::error::{Error, InFile, Result};
use crate::format::{self, Format};

/// More than this is unpacked to a temporary file.
const IN_MEMORY_BYTES: u64 = 64 << 20;
/// A pipe may never end.
const MAX_STREAM_BYTES: u64 = 256 << 30;

pub struct Part {
    pub format: Format,
    pub input: Input,
    /// The maps of JIT-compiled code that lay beside it in an archive.
    pub jit_maps: Vec<Input>,
}

pub struct Unpacker<'a> {
    pub scratch: &'a Path,
    pub progress: &'a Progress,
}

impl Unpacker<'_> {
    /// `-` is standard input.
    pub fn read(&self, path: &Path) -> Result<Input> {
        let name = if path == Path::new("-") { "standard input".into() } else { path.display().to_string() };
        let input = if path == Path::new("-") {
            self.keep(&name, io::stdin().lock())
        } else {
            File::open(path).and_then(|file| match file.metadata()? {
                about if about.is_file() => Input::from_file(&name, file),
                // `perf record --threads` writes one, and the reader of its first file says what to do.
                about if about.is_dir() && path.join("data.0").is_file() => Input::open(&path.join("data")),
                about if about.is_dir() => Err(io::Error::other("it is a folder, not a trace")),
                _ => self.keep(&name, file),
            })
        };
        Some(input.in_file(&name)?)
            .filter(|input| !input.is_empty())
            .ok_or_else(|| Error::new(name, "it is empty"))
    }

    /// The traces that an input is or holds.
    pub fn parts(&self, input: Input) -> Result<Vec<Part>> {
        let name = input.name().to_owned();
        let allowance = &mut Allowance::new(input.len());
        let input = self.gunzip(input, allowance)?;
        let (parts, problem) = match format::detect(&input)? {
            Some(Format::Zip) => (self.unzip(&input, allowance)?, "this archive holds no trace"),
            Some(Format::Gzip) => (Vec::new(), "it is gzipped twice, and so not a trace"),
            format => (
                Vec::from_iter(format.map(|format| Part { format, input, jit_maps: Vec::new() })),
                "it is not a trace",
            ),
        };
        if parts.is_empty() {
            return Err(Error::new(
                name,
                format_args!("{problem} that Tracewell reads ({})", format::supported()),
            ));
        }
        Ok(parts)
    }

    /// What a gzipped input holds; any other as it is.
    fn gunzip(&self, input: Input, allowance: &mut Allowance) -> Result<Input> {
        if format::detect(&input)? != Some(Format::Gzip) {
            return Ok(input);
        }
        self.progress.begin("Unpacking", 0);
        self.keep(input.name(), allowance.watch(flate2::read::MultiGzDecoder::new(input.reader()))).map_err(
            |cause| Error::new(input.name(), format_args!("this gzip file cannot be unpacked: {cause}")),
        )
    }

    fn unzip(&self, input: &Input, allowance: &mut Allowance) -> Result<Vec<Part>> {
        let damaged =
            |cause| Error::new(input.name(), format_args!("this archive is damaged or cut short: {cause}"));
        let mut archive =
            zip::ZipArchive::new(BufReader::with_capacity(1 << 16, input.reader())).map_err(damaged)?;
        let mut parts = Vec::new();
        let mut jit_maps = Vec::new();
        for index in 0..archive.len() {
            let entry = archive.by_index(index).map_err(damaged)?;
            let name = format!("{}: {}", input.name(), entry.name().map_err(damaged)?);
            let mut head = Vec::new();
            let size = entry.size();
            let mut entry = allowance.watch(entry);
            entry.by_ref().take(format::HEAD_BYTES as u64).read_to_end(&mut head).in_file(&name)?;
            if tracewell_formats::is_jit_map(&name) {
                jit_maps.push(self.keep(&name, head.chain(entry)).in_file(&name)?);
            } else if format::of_head(&head).is_some_and(|format| format != Format::Zip) {
                self.progress.begin("Unpacking", size);
                let input = self.keep(&name, head.chain(entry)).in_file(&name)?;
                let input = self.gunzip(input, allowance)?;
                let format =
                    format::detect(&input)?.filter(|format| !matches!(format, Format::Zip | Format::Gzip));
                parts.extend(format.map(|format| Part { format, input, jit_maps: Vec::new() }));
            }
        }
        let best = parts.iter().map(|part| rank(part.format)).min();
        parts.retain(|part| Some(rank(part.format)) == best);
        parts.iter_mut().for_each(|part| part.jit_maps.clone_from(&jit_maps));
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

/// Of an archive's entries only those of the first rank are read. A whole trace has none, and so goes before any profile.
fn rank(format: Format) -> Option<tracewell_formats::Rank> {
    match format {
        Format::Profile(profile) => Some(profile.rank),
        _ => None,
    }
}

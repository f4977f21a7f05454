//! Files that hold several others. An entry's name is only ever shown, and never used as a path.

use std::io::{self, BufReader, Read};

use tracewell_base::{Allowance, Input, InputReader};
use tracewell_etl::diagsession;

use crate::compression::MOST_WINDOW_BYTES;

#[derive(Clone, Copy, PartialEq)]
pub enum Archive {
    Zip,
    SevenZip,
    Tar,
    /// Microsoft's compound file, which Visual Studio's sessions are where they are not zips.
    Compound,
}

pub struct Entry<'a> {
    pub name: &'a str,
    /// As the archive states it. 0 if it does not.
    pub size: u64,
    pub content: &'a mut dyn Read,
}

type Visit<'a> = &'a mut dyn FnMut(Entry<'_>) -> io::Result<()>;
type Source = BufReader<InputReader>;

impl Archive {
    pub const ALL: [Self; 4] = [Self::Zip, Self::SevenZip, Self::Tar, Self::Compound];

    pub fn name(self) -> &'static str {
        match self {
            Self::Zip => "zip",
            Self::SevenZip => "7z",
            Self::Tar => "tar",
            Self::Compound => ".diagsession",
        }
    }

    pub fn of_head(head: &[u8]) -> Option<Self> {
        let has_mark = |archive: &Self| match archive {
            Self::Zip => head.starts_with(b"PK\x03\x04"),
            Self::SevenZip => head.starts_with(b"7z\xBC\xAF\x27\x1C"),
            Self::Tar => {
                matches!(head.get(257..263), Some(b"ustar\0" | b"ustar ")) && head[..257].contains(&0)
            }
            Self::Compound => head.starts_with(b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1"),
        };
        Self::ALL.into_iter().find(has_mark)
    }

    /// Calls `visit` with each file, of which it may read any part. All that is unpacked is spent from `allowance`.
    pub fn each_entry(self, input: &Input, allowance: &mut Allowance, visit: Visit<'_>) -> io::Result<()> {
        let source = BufReader::with_capacity(1 << 16, input.reader());
        let visit = &mut |entry: Entry<'_>| {
            let content = &mut allowance.watch(entry.content);
            visit(Entry { name: entry.name, size: entry.size, content })?;
            // Its entries are packed as one stream, so none can be skipped.
            if self == Self::SevenZip {
                io::copy(content, &mut io::sink())?;
            }
            Ok(())
        };
        match self {
            Self::Zip => in_zip(source, visit),
            Self::SevenZip => in_seven_zip(source, visit),
            Self::Tar => in_tar(source, input.len(), visit),
            Self::Compound => in_compound_file(source, visit),
        }
    }
}

fn damaged(cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("this archive is damaged or cut short: {cause}"))
}

fn has_password() -> io::Error {
    io::Error::other("this archive has a password; unpack it first")
}

fn unknown_method(method: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!(
        "this archive is packed in a way that Tracewell does not read ({method}); unpack it first"
    ))
}

fn in_zip(source: Source, visit: Visit<'_>) -> io::Result<()> {
    use zip::result::ZipError;
    let explained = |cause| match cause {
        ZipError::UnsupportedArchive(ZipError::PASSWORD_REQUIRED) => has_password(),
        ZipError::CompressionMethodNotSupported(method) => {
            unknown_method(format_args!("zip's method {method}"))
        }
        _ => damaged(cause),
    };
    let mut archive = zip::ZipArchive::new(source).map_err(explained)?;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(explained)?;
        let name = entry.name().map_err(explained)?.into_owned();
        visit(Entry { name: &name, size: entry.size(), content: &mut entry })?;
    }
    Ok(())
}

fn in_seven_zip(source: Source, visit: Visit<'_>) -> io::Result<()> {
    use sevenz_rust2::{ArchiveReader, Error, Password};
    let explained = |cause| match cause {
        Error::PasswordRequired => has_password(),
        Error::UnsupportedCompressionMethod(method) if method.contains("AES") => has_password(),
        Error::UnsupportedCompressionMethod(method) => unknown_method(method),
        _ => damaged(cause),
    };
    let most_kilobytes = MOST_WINDOW_BYTES as usize >> 10;
    let mut archive =
        ArchiveReader::new_with_memory_limit(source, Password::empty(), most_kilobytes).map_err(explained)?;
    // Each further thread would hold whole blocks.
    archive.set_thread_count(1);
    let mut outcome = Ok(());
    let walked = archive.for_each_entries(|entry, content| {
        outcome = visit(Entry { name: entry.name(), size: entry.size(), content });
        // `false` would skip only the rest of one block.
        if outcome.is_ok() { Ok(true) } else { Err(Error::FileNotFound) }
    });
    outcome.and(walked.map_err(explained))
}

fn in_tar(source: Source, len: u64, visit: Visit<'_>) -> io::Result<()> {
    let mut archive = tar::Archive::new(source);
    for entry in archive.entries_with_seek().map_err(damaged)? {
        let mut entry = entry.map_err(damaged)?;
        let kind = entry.header().entry_type();
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        if kind.is_file() && entry.raw_file_position().saturating_add(entry.size()) > len {
            return Err(damaged(format_args!("it ends within {name}")));
        } else if kind.is_file() || kind.is_gnu_sparse() {
            visit(Entry { name: &name, size: entry.size(), content: &mut entry })?;
        }
    }
    Ok(())
}

fn in_compound_file(source: Source, visit: Visit<'_>) -> io::Result<()> {
    let mut file = cfb::CompoundFile::open(source).map_err(damaged)?;
    let streams: Vec<_> = file.walk().filter(cfb::Entry::is_stream).collect();
    for entry in streams {
        let mut stream = file.open_stream(entry.path()).map_err(damaged)?;
        let mut head = Vec::new();
        stream.by_ref().take(diagsession::HEAD_BYTES as u64).read_to_end(&mut head).map_err(damaged)?;
        let mut stored = head.chain(stream);
        let content: &mut dyn Read =
            if diagsession::is_packed(&head) { &mut diagsession::Unpacked::new(stored) } else { &mut stored };
        visit(Entry { name: entry.name(), size: 0, content })?;
    }
    Ok(())
}

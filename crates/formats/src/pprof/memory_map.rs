//! The list of mappings that ends a legacy profile: a copy of `/proc/PID/maps`, or ranges with paths.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fs::File;
use std::sync::LazyLock;
use std::time::SystemTime;

use regex::Regex;
use tracewell_base::{Input, hex};
use tracewell_model::tables::{Frame, Module};
use tracewell_model::{Address, FrameId, ModuleId, TraceWriter};
use tracewell_symbols::elf::Elf;

struct Mapping {
    end: u64,
    /// The address that the file's first byte would have.
    bias: u64,
    path: String,
    inode: Option<u64>,
    module: OnceCell<ModuleId>,
}

#[cfg(unix)]
fn inode_of(file: &std::fs::Metadata) -> Option<u64> {
    Some(std::os::unix::fs::MetadataExt::ino(file))
}

#[cfg(not(unix))]
fn inode_of(_: &std::fs::Metadata) -> Option<u64> {
    None
}

impl Mapping {
    /// These profiles have no build ids. A file here is the one that ran if it has the same inode, and is older than the profile.
    fn build_id(&self, written: SystemTime) -> Option<String> {
        let about = std::fs::metadata(
            Some(&self.path).filter(|path| path.starts_with('/') && !path.starts_with("//"))?,
        )
        .ok()?;
        (about.is_file() && inode_of(&about)? == self.inode? && about.modified().ok()? <= written)
            .then_some(())?;
        Some(hex(&Elf::from_file(&File::open(&self.path).ok()?).ok()?.build_id?))
    }
}

pub struct MemoryMap {
    /// When the profile was, if it is a file.
    written: Option<SystemTime>,
    by_start: BTreeMap<u64, Mapping>,
    /// What `$build` stands for.
    build: String,
}

impl MemoryMap {
    pub fn new(profile: &Input) -> Self {
        let written = std::fs::metadata(profile.name()).and_then(|about| about.modified()).ok();
        Self { written, by_start: BTreeMap::new(), build: String::new() }
    }

    /// Any other line is ignored.
    pub fn add(&mut self, line: &str) -> Option<()> {
        static LINE: LazyLock<Regex> = LazyLock::new(|| {
            let hex = "(?:0x)?([[:xdigit:]]+)";
            let (full, brief) =
                (format!(r"\s+{hex}\s+\w+:\w+\s+(\d+)\s+(.+)"), format!(r"\s+(\S+)(?:\s+\(@{hex}\))?"));
            Regex::new(&format!(r"^{hex}-{hex}:?(?:\s+([-rwxps]{{4}}))?(?:{full}|{brief})"))
                .expect("it is a constant")
        });
        let line = line.trim();
        if let Some(build) = line.strip_prefix("build=") {
            self.build = build.into();
        }
        let parts = LINE
            .captures(line)
            .filter(|parts| parts.get(3).is_none_or(|access| access.as_str().contains('x')))?;
        let number = |group| u64::from_str_radix(parts.get(group)?.as_str(), 16).ok();
        let (start, end, offset) = (number(1)?, number(2)?, number(4).or(number(8)).unwrap_or(0));
        let path = parts.get(6).or(parts.get(7))?.as_str().replacen("$build", &self.build, 1);
        // Memory with no file has its offset where a brief line has its path.
        if !path.bytes().all(|byte| byte.is_ascii_digit()) {
            let inode = parts.get(5).and_then(|inode| inode.as_str().parse().ok());
            self.by_start.insert(
                start,
                Mapping { end, bias: start.wrapping_sub(offset), path, inode, module: OnceCell::new() },
            );
        }
        Some(())
    }

    pub fn frame(&self, address: u64, writer: &mut TraceWriter) -> FrameId {
        let below = self.by_start.range(..=address).next_back().map(|(_, mapping)| mapping);
        let mapping = below.filter(|mapping| address < mapping.end);
        let module = mapping.map(|mapping| {
            *mapping.module.get_or_init(|| {
                let build_id = self.written.and_then(|written| mapping.build_id(written));
                writer.module(&Module { build_id, ..Module::at(&mapping.path) })
            })
        });
        let address = Some(Address(address.wrapping_sub(mapping.map_or(0, |mapping| mapping.bias))));
        writer.frame(Frame { module, address, name: None })
    }
}

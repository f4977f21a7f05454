//! The list of mappings that ends a legacy profile: a copy of `/proc/PID/maps`, or ranges with paths.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use tracewell_model::tables::{Frame, Module};
use tracewell_model::{Address, FrameId, TraceWriter};

struct Mapping {
    end: u64,
    /// The address that the file's first byte would have.
    bias: u64,
    path: String,
}

#[derive(Default)]
pub struct MemoryMap {
    by_start: BTreeMap<u64, Mapping>,
    /// What `$build` stands for.
    build: String,
}

impl MemoryMap {
    /// Any other line is ignored.
    pub fn add(&mut self, line: &str) -> Option<()> {
        static LINE: LazyLock<Regex> = LazyLock::new(|| {
            let hex = "(?:0x)?([[:xdigit:]]+)";
            let (full, brief) =
                (format!(r"\s+{hex}\s+\w+:\w+\s+\d+\s+(.+)"), format!(r"\s+(\S+)(?:\s+\(@{hex}\))?"));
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
        let (start, end, offset) = (number(1)?, number(2)?, number(4).or(number(7)).unwrap_or(0));
        let path = parts.get(5).or(parts.get(6))?.as_str().replacen("$build", &self.build, 1);
        // Memory with no file has its offset where a brief line has its path.
        if !path.bytes().all(|byte| byte.is_ascii_digit()) {
            self.by_start.insert(start, Mapping { end, bias: start.wrapping_sub(offset), path });
        }
        Some(())
    }

    pub fn frame(&self, address: u64, writer: &mut TraceWriter) -> FrameId {
        let below = self.by_start.range(..=address).next_back().map(|(_, mapping)| mapping);
        let mapping = below.filter(|mapping| address < mapping.end);
        let module = mapping.map(|mapping| writer.module(&Module::at(&mapping.path)));
        let address = Some(Address(address.wrapping_sub(mapping.map_or(0, |mapping| mapping.bias))));
        writer.frame(Frame { module, address, name: None })
    }
}

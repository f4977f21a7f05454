//! What processes have mapped.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

use super::files::{bytes, file_of, text};
use crate::linux::changes::Mmap;

/// What a process has mapped, as one of its living threads sees it.
#[derive(Default)]
pub struct Maps {
    pub code: Vec<Mmap>,
    pub without_access: Vec<Range<u64>>,
}

impl Maps {
    pub fn read(pid: u32, tid: u32) -> Self {
        let mut maps = Self::default();
        let text = file_of(pid, tid, "maps").and_then(bytes).unwrap_or_default();
        for line in text.split(|&byte| byte == b'\n') {
            maps.add(pid, line);
        }
        maps
    }

    fn add(&mut self, pid: u32, line: &[u8]) -> Option<()> {
        let hex = |text| u64::from_str_radix(text, 16).ok();
        let mut parts = line.splitn(6, |&byte| byte == b' ');
        let mut word = || str::from_utf8(parts.next()?).ok();
        let (start, end) = word()?.split_once('-')?;
        let access = word()?;
        let offset = word()?;
        let _device = word()?;
        let inode = word()?;
        if access.starts_with("---") {
            self.without_access.push(hex(start)?..hex(end)?);
        } else if access.contains('x') {
            self.code.push(Mmap {
                pid,
                start: hex(start)?,
                end: hex(end)?,
                file_offset: hex(offset)?,
                device: 0,
                inode: inode.parse().ok()?,
                inode_generation: 0,
                path: OsStr::from_bytes(parts.next().unwrap_or_default().trim_ascii_start()).into(),
            });
        }
        Some(())
    }
}

/// The file that a process shares at an address, and the offset in it.
pub fn shared_file_at(pid: u32, address: u64) -> Option<(String, u64)> {
    let hex = |text| u64::from_str_radix(text, 16).ok();
    text(file_of(pid, pid, "maps")?)?.lines().find_map(|line| {
        let [range, access, offset, _, _, path] = line.splitn(6, ' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let (start, end) = range.split_once('-')?;
        let is_there = (hex(start)?..hex(end)?).contains(&address) && access.ends_with('s');
        is_there.then_some((path.trim().into(), hex(offset)?.wrapping_add(address.wrapping_sub(hex(start)?))))
    })
}

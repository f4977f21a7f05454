//! The memory of a running program.

use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::linux::procfs;

/// It stays with one program: after an exec or an exit, nothing more can be read.
pub struct Memory(File);

impl Memory {
    /// Nothing that a runtime keeps in one piece is larger.
    const MOST_BYTES: usize = 16 << 20;

    pub fn open(pid: u32) -> std::io::Result<Self> {
        File::open(procfs::folder_of(pid).ok_or(std::io::ErrorKind::Unsupported)?.join("mem")).map(Self)
    }

    pub fn bytes(&self, address: u64, count: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; Some(count).filter(|&count| count <= Self::MOST_BYTES)?];
        self.0.read_exact_at(&mut bytes, address).ok().map(|()| bytes)
    }

    fn array<const N: usize>(&self, base: u64, offset: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.0.read_exact_at(&mut bytes, base.checked_add(offset)?).ok().map(|()| bytes)
    }

    pub fn u8(&self, base: u64, offset: u64) -> Option<u8> {
        self.array(base, offset).map(u8::from_le_bytes)
    }

    pub fn u16(&self, base: u64, offset: u64) -> Option<u16> {
        self.array(base, offset).map(u16::from_le_bytes)
    }

    pub fn u32(&self, base: u64, offset: u64) -> Option<u32> {
        self.array(base, offset).map(u32::from_le_bytes)
    }

    pub fn word(&self, base: u64, offset: u64) -> Option<u64> {
        self.array(base, offset).map(u64::from_le_bytes)
    }

    /// A short text that a NUL ends.
    pub fn text(&self, address: u64) -> Option<String> {
        let mut bytes = [0; 128];
        let count = self.0.read_at(&mut bytes, address).ok()?;
        Some(std::ffi::CStr::from_bytes_until_nul(&bytes[..count]).ok()?.to_string_lossy().into_owned())
    }
}

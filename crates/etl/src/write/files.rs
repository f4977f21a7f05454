//! File operations and disk requests. An IRP is any number that no other open request has.

use std::io::{Seek, Write};

use super::writer::EtlWriter;
use super::writer::KernelHeader::{Perfinfo, System};
use crate::ids::{Phase, hook};

/// The two handles by which records name an open file.
#[derive(Clone, Copy, Debug)]
pub struct FileHandles {
    pub object: u64,
    pub key: u64,
}

impl<W: Write + Seek> EtlWriter<W> {
    pub fn file_name(&mut self, phase: Phase, key: u64, path: &str) -> &mut Self {
        let hook = match phase {
            Phase::Start => hook::FILE_NAME_CREATED,
            Phase::End => hook::FILE_NAME_DELETED,
            Phase::AtStart => hook::FILE_NAME,
            Phase::AtEnd => hook::FILE_NAME_AT_END,
        };
        self.kernel(Perfinfo, hook, 2, &self.payload().pointer(key).utf16(path))
    }

    pub fn file_open(&mut self, irp: u64, object: u64, path: &str) -> &mut Self {
        let fields = self.payload().pointers(&[irp, object]).u32(self.tid).zeros(12);
        self.kernel(System, hook::FILE_OPEN, 3, &fields.utf16(path))
    }

    pub fn file_read(&mut self, irp: u64, file: FileHandles, offset: u64, bytes: u32) -> &mut Self {
        let fields = self.payload().u64(offset).pointers(&[irp, file.object, file.key]).u32(self.tid);
        self.kernel(System, hook::FILE_READ, 3, &fields.u32(bytes).zeros(8))
    }

    pub fn file_close(&mut self, irp: u64, file: FileHandles) -> &mut Self {
        self.kernel(
            System,
            hook::FILE_CLOSE,
            3,
            &self.payload().pointers(&[irp, file.object, file.key]).u32(self.tid),
        )
    }

    pub fn file_end(&mut self, irp: u64, moved: u64, status: u32) -> &mut Self {
        self.kernel(System, hook::FILE_END, 3, &self.payload().pointers(&[irp, moved]).u32(status))
    }

    pub fn disk_read_issued(&mut self, irp: u64) -> &mut Self {
        self.kernel(System, hook::DISK_READ_ISSUED, 3, &self.payload().pointer(irp).u32(self.tid))
    }

    /// The completion of the current thread's read from disk 0.
    pub fn disk_read(&mut self, irp: u64, issued_ns: i64, key: u64, bytes: u32) -> &mut Self {
        let fields = self.payload().zeros(8).u32(bytes).zeros(12).pointers(&[key, irp]);
        let fields = fields.u64(self.ticks(self.time_ns) - self.ticks(issued_ns)).u32(self.tid);
        self.kernel(Perfinfo, hook::DISK_READ, 3, &fields)
    }
}

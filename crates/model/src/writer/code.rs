//! Notes what code is loaded, and gives the frame for an address.

use crate::tables::Frame;
use crate::{Address, FrameId, ProcessId, Region, TraceWriter};

/// In these calls a `process` of `None` is the kernel, whose code lies in every process.
impl TraceWriter {
    /// Notes code that was loaded at `time_ns`, or with `None` code that rundown found already there.
    /// Noting what is already loaded changes nothing.
    pub fn load(&mut self, process: Option<ProcessId>, region: Region, time_ns: Option<i64>) {
        self.spaces.load(process, region, time_ns);
    }

    /// Notes an unload, also of code whose load was not seen.
    pub fn unload(&mut self, process: Option<ProcessId>, region: Region, time_ns: i64) {
        self.spaces.unload(process, region, time_ns);
    }

    /// Changes whenever an address in this process may have changed its meaning: a key for caches of stacks.
    #[inline]
    pub fn epoch(&self, process: Option<ProcessId>) -> u64 {
        self.spaces.epoch(process)
    }

    /// The frame for an address at a time, which may be in the past.
    pub fn frame_at(&mut self, process: Option<ProcessId>, address: u64, time_ns: i64) -> FrameId {
        if let Some(frame) = self.spaces.known_frame(process, address, time_ns) {
            return self.frame(frame);
        }
        self.spaces.provisional_frame(process, address, time_ns, || {
            self.names.frames.push(Frame { address: Some(Address(address)), ..Frame::default() })
        })
    }
}

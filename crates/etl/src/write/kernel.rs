//! The kernel's events, and those that merging adds, in the layouts of Windows 10.

use std::io::{Seek, Write};
use std::ops::Range;

use tracewell_base::Guid;

use super::payload::Payload;
use super::writer::EtlWriter;
use super::writer::KernelHeader::{Perfinfo, System};
use crate::ids::{Half, Phase, class, hook, merged};

const STILL_ACTIVE: u32 = 0x103;
/// S-1-5-18, the system account.
const SID: [u8; 12] = [1, 1, 0, 0, 0, 0, 0, 5, 18, 0, 0, 0];

impl<W: Write + Seek> EtlWriter<W> {
    pub fn process(&mut self, phase: Phase, pid: u32, parent: u32, name: &str, command: &str) -> &mut Self {
        let status = if phase == Phase::End { 0 } else { STILL_ACTIVE };
        self.process_record(phase, [pid, parent, 1, status], name, command)
    }

    /// The end of a process, with an exit code.
    pub fn exit(&mut self, pid: u32, parent: u32, name: &str, code: u32) -> &mut Self {
        self.process_record(Phase::End, [pid, parent, 1, code], name, "")
    }

    fn process_record(&mut self, phase: Phase, ids: [u32; 4], name: &str, command: &str) -> &mut Self {
        let fields = ids.into_iter().fold(self.payload().pointer(0x1000 + u64::from(ids[0])), Payload::u32);
        let fields = fields.pointer(0).u32(0).pointer(0x2000).pointer(0).bytes(&SID);
        let fields = fields.utf8(name).utf16(command).utf16("").utf16("");
        self.kernel(System, 0x0300 | phase as u16, 4, &fields)
    }

    pub fn thread(&mut self, phase: Phase, pid: u32, tid: u32, name: &str) -> &mut Self {
        let fields = self.payload().u32(pid).u32(tid).pointers(&[0; 7]).u32(0).bytes(&[8, 5, 2, 0]);
        self.kernel(System, 0x0500 | phase as u16, 3, &fields.utf16(name))
    }

    /// An image in a process; pid 0 holds the kernel's.
    pub fn image(&mut self, phase: Phase, pid: u32, addresses: Range<u64>, path: &str) -> &mut Self {
        let hook = if phase == Phase::Start { hook::IMAGE_LOAD } else { 0x1400 | phase as u16 };
        let fields = self.image_extent(pid, &addresses).zeros(12).pointer(addresses.start).zeros(16);
        self.kernel(System, hook, 3, &fields.utf16(path))
    }

    /// The link timestamp that merging adds. Write it just before its image.
    pub fn image_id(&mut self, pid: u32, addresses: Range<u64>, timestamp: u32, name: &str) -> &mut Self {
        let fields = self.image_extent(pid, &addresses).u32(timestamp).utf16(name);
        self.classic(class::IMAGE_ID, merged::IMAGE_ID, 2, &fields)
    }

    fn image_extent(&self, pid: u32, addresses: &Range<u64>) -> Payload {
        self.payload().pointer(addresses.start).pointer(addresses.end - addresses.start).u32(pid)
    }

    /// The PDB identity that merging adds. Write it just before its image.
    pub fn image_pdb(&mut self, pid: u32, base: u64, guid: Guid, age: u32, pdb: &str) -> &mut Self {
        let fields = self.payload().pointer(base).u32(pid).guid(guid).u32(age).utf8(pdb);
        self.classic(class::IMAGE_ID, merged::PDB, 2, &fields)
    }

    /// Says that paths under `nt_prefix` are known to users under `dos_prefix`.
    pub fn volume(&mut self, nt_prefix: &str, dos_prefix: &str) -> &mut Self {
        self.classic(
            class::SYSTEM_INFO,
            merged::VOLUME,
            0,
            &self.payload().utf16(nt_prefix).utf16(dos_prefix),
        )
    }

    /// The machine's name and memory.
    pub fn machine(&mut self, name: &str, memory_mb: u32) -> &mut Self {
        let fields = self.payload().u32(3000).u32(self.options.cpus.into()).u32(memory_mb).u32(4096);
        let fields = fields.u32(65_536).utf16(name);
        let padding = 800usize.saturating_sub(fields.len());
        let architecture = if self.is_64_bit { 9 } else { 0 };
        let fields = fields.zeros(padding).pointers(&[0; 2]).u16(architecture).zeros(10);
        self.kernel(System, hook::CONFIG_CPU, 3, &fields)
    }

    /// Which kernel flags are on, as the eight group masks.
    pub fn group_masks(&mut self, masks: [u32; 8]) -> &mut Self {
        self.kernel(
            System,
            hook::GROUP_MASKS,
            2,
            &masks.into_iter().fold(self.payload(), Payload::u32).u32(0),
        )
    }

    pub fn sample_interval(&mut self, interval_ns: u32) -> &mut Self {
        let fields = self.payload().u32(0).u32(interval_ns / 100).u32(interval_ns / 100).utf16("Timer");
        self.kernel(System, hook::INTERVAL_AT_START, 3, &fields)
    }

    /// A CPU sample of the current thread.
    pub fn sample(&mut self, address: u64) -> &mut Self {
        self.kernel(Perfinfo, hook::SAMPLE, 2, &self.payload().pointer(address).u32(self.tid).u16(1).u16(0))
    }

    /// A sample and its stack, innermost address first.
    pub fn sample_with_stack(&mut self, addresses: &[u64]) -> &mut Self {
        let time_ns = self.time_ns;
        self.sample(addresses.first().copied().unwrap_or(0)).stack(time_ns, addresses)
    }

    /// A stack, or half of one, for the current thread's event at `owner_ns`. Innermost address first.
    pub fn stack(&mut self, owner_ns: i64, addresses: &[u64]) -> &mut Self {
        self.kernel(Perfinfo, hook::STACK, 2, &self.stack_owner(owner_ns).pointers(addresses))
    }

    /// Half of a stack by its key, which [`define_stack_key`](Self::define_stack_key) gives later.
    pub fn stack_key(&mut self, owner_ns: i64, half: Half, key: u64) -> &mut Self {
        let hook = if half == Half::Kernel { hook::STACK_KERNEL_KEY } else { hook::STACK_USER_KEY };
        self.kernel(Perfinfo, hook, 2, &self.stack_owner(owner_ns).pointer(key))
    }

    pub fn define_stack_key(&mut self, key: u64, addresses: &[u64]) -> &mut Self {
        self.kernel(Perfinfo, hook::STACK_KEY_DELETED, 2, &self.payload().pointer(key).pointers(addresses))
    }

    fn stack_owner(&self, owner_ns: i64) -> Payload {
        self.payload().u64(self.ticks(owner_ns)).u32(self.pid).u32(self.tid)
    }
}

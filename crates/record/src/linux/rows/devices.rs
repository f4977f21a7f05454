//! Disk requests, page faults and interrupts. `bpf/disks.h` and `bpf/scheduling.h` say what their events hold.

use tracewell_base::Cursor;
use tracewell_model::Address;
use tracewell_model::tables::{DiskIo, Fault, Interrupt};

use super::Rows;
use crate::linux::bpf::{Event, Kind, take_path};
use crate::linux::diagnostics::UNFINISHED_DISK_REQUESTS;

pub(super) const SECTOR_BYTES: u64 = 512;
/// In the order of the kernel's `interrupt.h`.
const SOFTIRQS: [&str; 10] =
    ["HI", "TIMER", "NET_TX", "NET_RX", "BLOCK", "IRQ_POLL", "TASKLET", "SCHED", "HRTIMER", "RCU"];
/// From x86's `irq_vectors.h`.
const VECTORS: [(u32, &str); 5] = [
    (0xec, "local_timer"),
    (0xf6, "irq_work"),
    (0xfb, "call_function_single"),
    (0xfc, "call_function"),
    (0xfd, "reschedule"),
];

impl Rows {
    pub(super) fn start_disk_io(&mut self, event: &Event<'_>) {
        let mut data = Cursor::new(event.data);
        let disk = data.utf8();
        let path = (!data.rest().is_empty()).then(|| self.in_our_tree(event.values[1], take_path(&mut data)));
        // A file system's own blocks belong to the device's inode, which has no name.
        let path = path.filter(|path| path != "/");
        // The low bits are `enum req_op`.
        let operation =
            ["read", "write", "flush", "discard"].get(event.detail as usize & 0xff).unwrap_or(&"write");
        let row = DiskIo {
            time_ns: self.tasks.now_ns,
            thread: self.thread(event.task, event.cpu),
            operation: Some(self.writer.name(operation)),
            disk: Some(self.writer.name(&disk)),
            path: path.map(|path| self.writer.name(&path)),
            stack: self.stack(event),
            ..Default::default()
        };
        if let Some(earlier) = self.disk_requests.insert(event.values[0], row) {
            self.writer.diagnose(&UNFINISHED_DISK_REQUESTS, 1, Some(earlier.time_ns));
        }
    }

    pub fn count_unfinished_disk_io(&mut self) {
        for (_, row) in self.disk_requests.drain() {
            self.writer.diagnose(&UNFINISHED_DISK_REQUESTS, 1, Some(row.time_ns));
        }
    }

    /// A path within the file system on `device`, as it appears where that is mounted.
    fn in_our_tree(&self, device: u64, path: String) -> String {
        let mut mounts = self.meanings.mounts.iter().filter(|mount| mount.device == device);
        let seen = mounts.find_map(|mount| {
            let below =
                path.strip_prefix(mount.root.trim_end_matches('/')).filter(|below| below.starts_with('/'))?;
            Some(format!("{}{below}", mount.place.trim_end_matches('/')))
        });
        seen.unwrap_or(path)
    }

    pub(super) fn end_disk_io(&mut self, request: u64, sector: u64, bytes: u64) {
        let Some(mut row) = self.disk_requests.remove(&request) else { return };
        row.duration_ns = (self.tasks.now_ns - row.time_ns).max(0);
        if bytes == 0 {
            row.operation = Some(self.writer.name("flush"));
        } else {
            row.offset = sector.checked_mul(SECTOR_BYTES).map(u64::cast_signed);
            row.bytes = Some(bytes as i64);
        }
        self.writer.push(&row);
    }

    pub(super) fn add_fault(&mut self, event: &Event<'_>) {
        let (time_ns, duration_ns) = (event.values[0] != 0).then(|| self.interval(event)).unzip();
        let row = Fault {
            time_ns: time_ns.unwrap_or(self.tasks.now_ns),
            duration_ns,
            thread: self.thread(event.task, event.cpu),
            kind: Some(self.writer.name(if event.kind == Kind::HardFault { "hard" } else { "soft" })),
            address: Some(Address(event.values[1])),
            path: (!event.data.is_empty())
                .then(|| self.writer.name(&take_path(&mut Cursor::new(event.data)))),
            stack: self.stack(event),
            ..Default::default()
        };
        self.writer.push(&row);
    }

    pub(super) fn add_interrupt(&mut self, event: &Event<'_>) {
        let (time_ns, duration_ns) = self.interval(event);
        let handler = Cursor::new(event.data).utf8();
        let (kind, name) = match event.kind {
            Kind::Softirq => ("softirq", SOFTIRQS.get(event.detail as usize).copied()),
            _ if !handler.is_empty() => ("interrupt", Some(handler.as_str())),
            _ => (
                "interrupt",
                VECTORS.iter().find(|(vector, _)| *vector == event.detail).map(|(_, name)| *name),
            ),
        };
        let row = Interrupt {
            time_ns,
            duration_ns,
            cpu: Some(event.cpu),
            kind: Some(self.writer.name(kind)),
            name: name.map(|name| self.writer.name(name)),
            vector_id: Some(event.detail.cast_signed()),
            stack: self.stack(event),
            ..Default::default()
        };
        self.writer.push(&row);
    }
}

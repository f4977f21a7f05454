//! Disk requests. A start and an end are joined by their sectors.

use tracewell_model::tables::DiskIo;

use crate::flags;
use crate::linux::bpf::Task;
use crate::linux::bpf::calls::Shape;
use crate::linux::perf::Sample;
use crate::linux::procfs::Opened;
use crate::linux::rows::Rows;
use crate::linux::rows::devices::SECTOR_BYTES;

/// `device` is as the kernel numbers them inside.
fn disk_name(device: u32) -> Option<String> {
    let link = std::fs::read_link(format!("/sys/dev/block/{}:{}", device >> 20, device & 0xf_ffff)).ok()?;
    Some(link.file_name()?.to_string_lossy().into_owned())
}

impl Rows {
    pub(super) fn start_request(
        &mut self,
        hit: &Sample<'_>,
        device: u32,
        sector: u64,
        letters: &str,
    ) -> Option<()> {
        let operations = [('W', "write"), ('D', "discard"), ('R', "read")];
        let operation =
            operations.iter().find(|(letter, _)| letters.contains(*letter)).map_or("flush", |(_, name)| name);
        // A call on a file also moves the file system's own blocks, which have an M.
        let entered = self.hits.as_ref()?.calls.current(hit.tid).filter(|entered| {
            let is_for_it = entered.call.operation == operation || entered.call.operation == "flush";
            entered.call.shape == Shape::OnDescriptor && is_for_it && !letters.contains('M')
        });
        let path = entered
            .and_then(|entered| if let Opened::File(path) = entered.opened.clone()? { path } else { None });
        let hits = self.hits.as_mut()?;
        hits.latest_key += 1;
        let key = hits.latest_key;
        hits.requests.insert((device, sector, key));
        let disk = hits.disks.entry(device).or_insert_with(|| disk_name(device)).clone();
        let row = DiskIo {
            time_ns: self.tasks.now_ns,
            thread: self.thread(Task::Known { pid: hit.pid, tid: hit.tid }, 0),
            operation: Some(self.writer.name(operation)),
            disk: disk.map(|disk| self.writer.name(&disk)),
            path: path.map(|path| self.writer.name(&path)),
            stack: self.stack_of_hit(hit, flags::DISK_IO),
            ..DiskIo::default()
        };
        self.disk_requests.insert(key, row);
        Some(())
    }

    /// Requests can merge, so each that began within these sectors is over. The first stands for them all.
    pub(super) fn complete_requests(&mut self, device: u32, sector: u64, sectors: u64) -> Option<()> {
        let requests = &mut self.hits.as_mut()?.requests;
        let within = (device, sector, 0)..(device, sector.saturating_add(sectors.max(1)), 0);
        let mut over: Vec<_> = requests.range(within).copied().collect();
        over.dedup_by_key(|&mut (_, sector, _)| sector);
        over.iter().for_each(|request| _ = requests.remove(request));
        let (&(.., first), merged) = over.split_first()?;
        merged.iter().for_each(|(.., key)| _ = self.disk_requests.remove(key));
        self.end_disk_io(first, sector, sectors * SECTOR_BYTES);
        Some(())
    }
}

//! Images in processes and in the kernel, with the identities that find their symbols.

use tracewell_base::{FastMap, Guid};
use tracewell_fields::Decoded;
use tracewell_model::tables::Module;
use tracewell_model::{Code, ModuleId, ProcessId, Region, TraceWriter};

use super::event::Event;
use crate::ids::{IDLE, Phase, SYSTEM};
use crate::stacks::KernelStart;

/// What merging says about an image, just before the image's own record and with the same time.
#[derive(Default)]
struct Identity {
    link_timestamp: Option<u32>,
    pdb: Option<(String, Guid, u32)>,
}

impl Identity {
    fn complete(self, module: &mut Module) {
        module.link_timestamp = self.link_timestamp.or(module.link_timestamp);
        if let Some((path, guid, age)) = self.pdb {
            module.set_pdb(path, guid, age);
        }
    }
}

#[derive(Default)]
pub struct Images {
    /// By pid and base address.
    announced: FastMap<(u32, u64), Identity>,
    /// By process and base address: the size and the module.
    loaded: FastMap<(Option<ProcessId>, u64), (u64, ModuleId)>,
}

fn file_name(path: &str) -> &str {
    path.rsplit('\\').next().unwrap_or(path)
}

impl Images {
    pub(super) fn image_id(&mut self, event: &Event) -> Option<()> {
        let mut fields = event.record.fields();
        let base = fields.pointer()?;
        let _size = fields.pointer()?;
        let pid = fields.u32()?;
        self.announced.entry((pid, base)).or_default().link_timestamp = Some(fields.u32()?);
        Some(())
    }

    pub(super) fn pdb(&mut self, event: &Event) -> Option<()> {
        let mut fields = event.record.fields();
        let base = fields.pointer()?;
        let pid = fields.u32()?;
        let guid = fields.guid()?;
        let age = fields.u32()?;
        self.announced.entry((pid, base)).or_default().pdb = Some((fields.utf8(), guid, age));
        Some(())
    }

    pub(super) fn image(
        &mut self,
        writer: &mut TraceWriter,
        event: &Event,
        fields: &Decoded,
        phase: Phase,
    ) -> Option<()> {
        let record = &event.record;
        let start = fields.int("ImageBase")?;
        let size = fields.int("ImageSize")?;
        let pid = fields.int("ProcessID").map(|pid| pid as u32).or(record.writer.map(|writer| writer.0))?;
        let link_timestamp = fields.int("TimeDateStamp").map(|time| time as u32).filter(|&time| time != 0);
        let path = fields.text("FileName").or_else(|| fields.text("ImageName"))?;

        // A 32-bit process may own addresses above 2 GB, so there the address alone does not tell.
        let may_be_driver = record.is_64_bit || pid == SYSTEM;
        let is_kernel =
            pid == IDLE || may_be_driver && KernelStart::default().is_kernel_address(start, record.is_64_bit);
        let process = (!is_kernel).then(|| writer.process(pid));
        if let Some(process) = process.filter(|_| file_name(&path).eq_ignore_ascii_case("wow64.dll")) {
            writer.names.processes[process].bits = Some(32);
        }

        // Unloads and rundown repeat an image, at times with another form of its path or less of its identity.
        let known = self.loaded.get(&(process, start)).filter(|&&(known_size, module)| {
            let known_name = file_name(&writer.names.modules[module].path);
            // From Windows 11 24H2 on, an unload can give more than the image's size.
            let is_its_size = known_size == size || phase == Phase::End && known_size < size;
            phase != Phase::Start && is_its_size && known_name.eq_ignore_ascii_case(file_name(&path))
        });
        let size = known.map_or(size, |&(known_size, _)| known_size);
        let identity = self.announced.remove(&(pid, start)).unwrap_or_default();
        let module = if let Some(&(_, module)) = known {
            if writer.names.modules[module].pdb_guid.is_none() {
                identity.complete(&mut writer.names.modules[module]);
            }
            module
        } else {
            let image_bytes = i64::try_from(size).ok();
            let mut module = Module { is_kernel, image_bytes, link_timestamp, ..Module::at(path) };
            identity.complete(&mut module);
            writer.module(&module)
        };

        let region = Region { start, size, code: Code::Image { module, module_address: 0 } };
        if phase == Phase::End {
            self.loaded.remove(&(process, start));
            writer.unload(process, region, event.time_ns);
        } else {
            self.loaded.insert((process, start), (size, module));
            writer.load(process, region, (phase == Phase::Start).then_some(event.time_ns));
        }
        Some(())
    }
}

//! A profile's libraries, and frames in them that have no names yet.

use serde::Deserialize;
use tracewell_model::tables::{Frame, Module};
use tracewell_model::{Address, FrameId, TraceWriter};
use tracewell_symbols::elf::FROM_IMAGE_BASE;

use super::table::Cell;
use crate::source;

/// A Breakpad id is a GUID in hex, and then an age.
const GUID_DIGITS: usize = 32;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Library {
    name: Option<String>,
    path: Option<String>,
    debug_name: Option<String>,
    debug_path: Option<String>,
    breakpad_id: Option<String>,
    code_id: Option<String>,
    /// Where it lay, in Gecko's format.
    start: Cell,
    end: Cell,
    offset: Cell,
}

impl Library {
    /// What an address in a process is from the library's base, if it lies in the library.
    pub fn relative(&self, address: u64) -> Option<u64> {
        let [start, end, offset] =
            [self.start, self.end, self.offset].map(|cell| cell.0.unwrap_or(0.0) as u64);
        (start..end).contains(&address).then(|| (address - start).wrapping_add(offset))
    }

    fn module(&self) -> Module {
        let path = self.path.as_ref().filter(|path| !path.is_empty()).or(self.name.as_ref());
        let mut module = Module::at(path.cloned().unwrap_or_default());
        module.is_kernel = module.path.starts_with("[kernel");
        let pdb =
            self.debug_path.iter().chain(&self.debug_name).find(|path| path.to_lowercase().ends_with(".pdb"));
        if let Some((pdb, (guid, age))) =
            pdb.zip(self.breakpad_id.as_ref().and_then(|id| id.split_at_checked(GUID_DIGITS)))
        {
            (module.pdb_path, module.pdb_guid) = (Some(pdb.clone()), Some(guid.to_uppercase()));
            module.pdb_age = u32::from_str_radix(age, 16).ok();
        } else {
            // That of a Mach-O file is in capitals.
            let is_elfs = |id: &String| {
                !id.is_empty() && id.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
            };
            module.build_id = self.code_id.clone().filter(is_elfs);
        }
        module
    }

    /// `address` counts from the library's base. Where no symbols could be found for it, it is the frame's name.
    pub fn frame(&self, address: u64, writer: &mut TraceWriter) -> FrameId {
        let row = self.module();
        let module = Some(writer.module(&row));
        let address = match row {
            Module { pdb_guid: Some(_), .. } => address,
            Module { build_id: Some(_), is_kernel: false, .. } => address | FROM_IMAGE_BASE,
            _ => return source::frame(writer, module, &format!("{address:#x}"), "", None),
        };
        writer.frame(Frame { module, address: Some(Address(address)), name: None })
    }
}

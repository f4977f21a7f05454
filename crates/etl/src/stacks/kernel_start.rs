//! Finds where a 32-bit kernel starts, from its images. They may be listed only at the trace's end.

use super::addresses::KernelStart;
use crate::container::index::Index;
use crate::container::merge;
use crate::container::record::{Record, Source};
use crate::ids::{self, IDLE, hook};

/// What `/3GB` gives, and the most that Windows allows.
const HIGHEST_START: u64 = 3 << 30;

/// The base of one of the kernel's images, and whether that is the kernel itself.
fn kernel_image(record: &Record) -> Option<(u64, bool)> {
    let Source::Kernel(hook::IMAGE_UNLOAD..=hook::IMAGE_AT_END) = ids::canonical(record.source) else {
        return None;
    };
    let mut fields = record.fields();
    let base = fields.pointer()?;
    let _size = fields.pointer()?;
    if record.is_64_bit || fields.u32()? != IDLE {
        return None;
    }
    let (units, _) = fields.rest().as_chunks::<2>();
    let units: Vec<u16> = units.iter().map(|&unit| u16::from_le_bytes(unit)).collect();
    let text = String::from_utf16_lossy(&units).to_lowercase();
    Some((base, text.contains("ntoskrnl.exe") || text.contains("ntkr")))
}

pub fn find_kernel_start(index: &Index) -> KernelStart {
    let usual = KernelStart::default();
    if index.files.iter().all(|file| file.header.is_64_bit) {
        return usual;
    }
    let images = merge::pick(index, kernel_image);
    // A list without the kernel is only a part, and lower images may be missing from it.
    let is_whole = images.iter().any(|&(_, is_kernel)| is_kernel);
    let lowest = images.iter().map(|&(base, _)| base).filter(|&base| base >= usual.0.into()).min();
    lowest.filter(|_| is_whole).map_or(usual, |base| KernelStart(base.min(HIGHEST_START) as u32))
}

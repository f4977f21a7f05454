//! The calls of tdh.h: the providers that are registered, and the layouts of their events.
#![allow(unsafe_code)]

use tracewell_base::{Cursor, Guid};
use windows_sys::Win32::Foundation::ERROR_INSUFFICIENT_BUFFER;
use windows_sys::Win32::System::Diagnostics::Etw::*;

use super::ffi::{Aligned, native, wide};

/// For a call that takes a buffer and its size, and says so when it needs more.
fn fetch(call: impl Fn(&mut Aligned, &mut u32) -> u32) -> Option<Vec<u8>> {
    let mut size = 0;
    for _ in 0..4 {
        let mut buffer = Aligned::zeroed(size as usize);
        match call(&mut buffer, &mut size) {
            0 => return Some(buffer.bytes()),
            ERROR_INSUFFICIENT_BUFFER => {}
            _ => break,
        }
    }
    None
}

pub fn providers() -> Vec<(String, Guid)> {
    // SAFETY: the size is the buffer's.
    let list =
        fetch(|buffer, size| unsafe { TdhEnumerateProviders(buffer.pointer(), size) }).unwrap_or_default();
    let mut fields = Cursor::new(&list);
    let count = fields.u64().unwrap_or(0) as u32;
    let next = |_| {
        let guid = fields.guid()?;
        let name_offset = fields.skip(4)?.u32()?;
        Some((Cursor::new(list.get(name_offset as usize..)?).utf16(), guid))
    };
    (0..count).map_while(next).collect()
}

pub fn event(provider: Guid, id: u16, version: u8) -> Option<Vec<u8>> {
    let descriptor = EVENT_DESCRIPTOR { Id: id, Version: version, ..Default::default() };
    // SAFETY: the size is the buffer's.
    fetch(|buffer, size| unsafe {
        TdhGetManifestEventInformation(&native(provider), &descriptor, buffer.pointer(), size)
    })
}

pub fn value_map(provider: Guid, id: u16, version: u8, name: &str) -> Option<Vec<u8>> {
    let mut record = EVENT_RECORD::default();
    record.EventHeader.ProviderId = native(provider);
    record.EventHeader.EventDescriptor = EVENT_DESCRIPTOR { Id: id, Version: version, ..Default::default() };
    // SAFETY: the record has no data, the name ends with a NUL, and the size is the buffer's.
    fetch(|buffer, size| unsafe {
        TdhGetEventMapInformation(&record, wide(name).as_ptr(), buffer.pointer(), size)
    })
}

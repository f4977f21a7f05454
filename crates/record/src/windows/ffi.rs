//! Texts, GUIDs, buffers and results in the forms that Win32 has.

use std::io;

use tracewell_base::Guid;
use windows_sys::core::GUID;

pub fn wide(text: &str) -> Vec<u16> {
    text.encode_utf16().chain([0]).collect()
}

pub fn narrow(text: &[u16]) -> String {
    String::from_utf16_lossy(text.split(|&unit| unit == 0).next().unwrap_or_default())
}

pub fn check(code: u32) -> io::Result<()> {
    if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code as i32)) }
}

pub fn native(guid: Guid) -> GUID {
    GUID::from_u128(guid.to_u128())
}

pub fn ours(guid: GUID) -> Guid {
    let groups = u128::from(guid.data1) << 96 | u128::from(guid.data2) << 80 | u128::from(guid.data3) << 64;
    Guid::from_u128(groups | u128::from(u64::from_be_bytes(guid.data4)))
}

/// A copy of some bytes at an address that suits any of the system's structures.
pub struct Aligned(Vec<u64>, pub usize);

impl Aligned {
    pub fn of(bytes: &[u8]) -> Self {
        let word =
            |chunk: &[u8]| u64::from_le_bytes(std::array::from_fn(|at| chunk.get(at).copied().unwrap_or(0)));
        Self(bytes.chunks(8).map(word).collect(), bytes.len())
    }

    pub fn zeroed(len: usize) -> Self {
        Self(vec![0; len.div_ceil(8)], len)
    }

    pub fn pointer<T>(&mut self) -> *mut T {
        if self.0.is_empty() { std::ptr::null_mut() } else { self.0.as_mut_ptr().cast() }
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|word| word.to_le_bytes()).take(self.1).collect()
    }
}

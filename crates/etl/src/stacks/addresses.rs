//! A stack as records hold it.

use tracewell_base::Cursor;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use crate::ids::Half;

/// The lowest address of a 32-bit kernel. It is 2 GB, unless the machine was booted with `/3GB` or `increaseuserva`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct KernelStart(pub u32);

impl Default for KernelStart {
    fn default() -> Self {
        Self(2 << 30)
    }
}

impl KernelStart {
    #[inline]
    pub fn is_kernel_address(self, address: u64, is_64_bit: bool) -> bool {
        address >= if is_64_bit { 1 << 63 } else { u64::from(self.0) }
    }
}

/// Addresses of one width, innermost first.
#[derive(Clone, Copy, Default)]
pub struct Addresses<'a> {
    bytes: &'a [u8],
    is_64_bit: bool,
    kernel_start: KernelStart,
}

impl<'a> Addresses<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8], is_64_bit: bool) -> Self {
        let all = Self { bytes, is_64_bit, kernel_start: KernelStart::default() };
        Self { bytes: &bytes[..all.len() << all.shift()], ..all }
    }

    #[inline]
    pub fn split_at(self, kernel_start: KernelStart) -> Self {
        Self { kernel_start, ..self }
    }

    #[inline]
    pub fn rest_of(fields: Cursor<'a>) -> Self {
        Self::new(fields.rest(), fields.pointer_size() == 8)
    }

    fn shift(self) -> usize {
        2 + usize::from(self.is_64_bit)
    }

    #[inline]
    pub fn len(self) -> usize {
        self.bytes.len() >> self.shift()
    }

    #[inline]
    pub fn get(self, position: usize) -> Option<u64> {
        Cursor::new(self.bytes).with_64_bit_pointers(self.is_64_bit).skip(position << self.shift())?.pointer()
    }

    #[inline]
    pub fn half_at(self, position: usize) -> Option<Half> {
        Some(if self.kernel_start.is_kernel_address(self.get(position)?, self.is_64_bit) {
            Half::Kernel
        } else {
            Half::User
        })
    }

    /// The half that these addresses are, or `None` if they run from the kernel into user code.
    #[inline]
    pub fn half(self) -> Option<Half> {
        match (self.half_at(0)?, self.half_at(self.len() - 1)?) {
            (Half::User, _) => Some(Half::User),
            (Half::Kernel, outermost) => (outermost == Half::Kernel).then_some(Half::Kernel),
        }
    }

    /// The address to look up for a frame. A caller's is moved from after its call into it, which may be
    /// another line or function. The first user frame is where the thread entered the kernel, and stays.
    #[inline]
    pub fn code_address(self, position: usize) -> Option<u64> {
        Some(self.get(position)?.saturating_sub(self.is_return_address(position).into()))
    }

    #[inline]
    fn is_return_address(self, position: usize) -> bool {
        position > 0
            && (self.half_at(position - 1), self.half_at(position)) != (Some(Half::Kernel), Some(Half::User))
    }

    /// Identifies the frames from `position` outwards.
    #[inline]
    pub fn hash_from(self, position: usize) -> u128 {
        let seed = u64::from(self.is_return_address(position)) | u64::from(!self.is_64_bit) << 1;
        xxh3_128_with_seed(&self.bytes[position << self.shift()..], seed)
    }
}

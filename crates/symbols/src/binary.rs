//! What a trace says of a binary, and of a place in it.

/// What a trace says of a binary.
#[derive(Clone, Copy, Debug, Default)]
pub struct Binary<'a> {
    pub path: &'a str,
    pub build_id: Option<&'a str>,
    pub pdb: Option<PdbId<'a>>,
    /// For the Linux kernel or one of its modules: where it lay, and where the kernel itself did.
    pub kernel: Option<KernelPlace>,
}

#[derive(Clone, Copy, Debug)]
pub struct PdbId<'a> {
    pub path: &'a str,
    /// 32 hex digits.
    pub guid: &'a str,
    pub age: u32,
    /// The size in memory of the image that it describes.
    pub image_bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub struct KernelPlace {
    pub address: u64,
    pub kernel_address: u64,
}

/// A place in a binary.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    /// As the `frames` table has it.
    Address(u64),
    /// In a managed method, whose name is known already.
    Managed { token: u32, il_offset: u32 },
}

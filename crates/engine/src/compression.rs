//! Files that hold one other file, packed.

use std::io::{self, BufReader, Read};

use tracewell_base::Input;

/// What a packer may ask us to keep of the bytes before. The strongest usual settings need 64 to 128 MiB.
pub const MOST_WINDOW_BYTES: u32 = 1 << 30;

#[derive(Clone, Copy, PartialEq)]
pub enum Compression {
    Gzip,
    Xz,
    Zstd,
}

impl Compression {
    pub const ALL: [Self; 3] = [Self::Gzip, Self::Xz, Self::Zstd];

    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Xz => "xz",
            Self::Zstd => "zstd",
        }
    }

    pub fn of_head(head: &[u8]) -> Option<Self> {
        match head {
            [0x1F, 0x8B, 8, ..] => Some(Self::Gzip),
            [0xFD, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            // The second is a frame to skip, which `pzstd` begins with.
            [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }

    /// Files that were joined give all of their parts.
    pub fn unpack(self, input: &Input) -> io::Result<Box<dyn Read>> {
        let packed = BufReader::with_capacity(1 << 16, input.reader());
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(packed)),
            Self::Xz => Box::new(lzma_rust2::XzReader::new_mem_limit(packed, true, MOST_WINDOW_BYTES >> 10)),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(packed)?;
                decoder.window_log_max(MOST_WINDOW_BYTES.ilog2())?;
                Box::new(decoder)
            }
        })
    }
}

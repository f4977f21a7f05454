//! The files that people write by hand: manifests, profiles, tags, views.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// The largest of Windows' own manifests has a few megabytes.
const MAX_BYTES: u64 = 64 << 20;

/// UTF-8, or what a byte order mark says.
pub fn decode_text(bytes: impl Read) -> io::Result<String> {
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    let mut decoded = Vec::new();
    if text.take(MAX_BYTES + 1).read_to_end(&mut decoded)? as u64 > MAX_BYTES {
        return Err(io::Error::other(format!("it is over the limit of {} MiB", MAX_BYTES >> 20)));
    }
    Ok(String::from_utf8_lossy(&decoded).into_owned())
}

pub fn read_text(path: &Path) -> io::Result<String> {
    decode_text(File::open(path)?)
}

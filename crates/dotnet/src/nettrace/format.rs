//! What all parts of the format share: how a file begins, and how version 6 stores texts and sizes.

use tracewell_base::Cursor;

pub const MAGIC: &[u8] = b"Nettrace";
pub const SERIALIZATION: &[u8] = b"\x14\0\0\0!FastSerialization.1";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("its header is cut short or damaged")]
    NoHeader,
    #[error("it is an EventPipe trace of version {0}; versions 3 to 6 can be read")]
    Version(u32),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

/// Whether a file that starts with `head` is one of these. A `.gcdump` starts as a `.netperf` does.
pub fn recognises(head: &[u8]) -> bool {
    let first_type = head.strip_prefix(SERIALIZATION).and_then(|rest| rest.get(15..));
    let is_ours =
        |name: &[u8]| name.starts_with(b"Trace") || name.starts_with(b"Microsoft.DotNet.Runtime.Event");
    head.strip_prefix(MAGIC).is_some_and(|rest| rest.get(1..4) == Some(&[0; 3]))
        || first_type.is_some_and(is_ours)
}

/// Text of version 6: UTF-8 after its length.
pub fn text(fields: &mut Cursor) -> Option<String> {
    let length = fields.varint()?.try_into().ok()?;
    Some(String::from_utf8_lossy(fields.bytes(length)?).into_owned())
}

/// A part of version 6 that follows its 16-bit size.
pub fn sized<'a>(fields: &mut Cursor<'a>) -> Option<Cursor<'a>> {
    let size = fields.u16()?;
    fields.bytes(size.into()).map(Cursor::new)
}

//! Tells formats apart by their first bytes.

use tracewell_model::Input;

use crate::Result;
use crate::error::InFile;

pub const HEAD_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Twl,
    Zip,
    Etl,
}

pub const SUPPORTED: &str = ".twl, .etl and .etl.zip";

pub fn detect(input: &Input) -> Result<Option<Format>> {
    Ok(of_head(&input.read_at_most(0, HEAD_BYTES).in_file(input.name())?))
}

pub fn of_head(head: &[u8]) -> Option<Format> {
    if tracewell_store::recognises(head) {
        Some(Format::Twl)
    } else if head.starts_with(b"PK\x03\x04") {
        Some(Format::Zip)
    } else if tracewell_etl::recognises(head) {
        Some(Format::Etl)
    } else {
        None
    }
}

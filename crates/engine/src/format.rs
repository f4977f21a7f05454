//! Tells formats apart by their first bytes.

use tracewell_base::Input;

use crate::archive::Archive;
use crate::compression::Compression;
use crate::error::{InFile, Result};

pub use tracewell_formats::HEAD_BYTES;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Twl,
    Archive(Archive),
    Compressed(Compression),
    Etl,
    Nettrace,
    Profile(&'static tracewell_formats::Format),
}

/// The formats that can be read, for a message.
pub fn supported() -> String {
    let traces: Vec<_> = [".twl", "ETL", "nettrace"].into_iter().chain(tracewell_formats::names()).collect();
    let containers =
        [&Archive::ALL.map(Archive::name)[..], &Compression::ALL.map(Compression::name)].concat();
    format!("{}; by itself or in {}", traces.join(", "), containers.join(", "))
}

pub fn detect(input: &Input) -> Result<Option<Format>> {
    Ok(of_head(&input.read_at_most(0, HEAD_BYTES).in_file(input.name())?))
}

pub fn is_twl(file: &std::path::Path) -> bool {
    // Opening a pipe would wait for a writer, and take its bytes.
    file.is_file() && Input::open(file).is_ok_and(|input| matches!(detect(&input), Ok(Some(Format::Twl))))
}

pub fn of_head(head: &[u8]) -> Option<Format> {
    if tracewell_store::recognises(head) {
        Some(Format::Twl)
    } else if let Some(archive) = Archive::of_head(head) {
        Some(Format::Archive(archive))
    } else if let Some(compression) = Compression::of_head(head) {
        Some(Format::Compressed(compression))
    } else if tracewell_etl::recognises(head) {
        Some(Format::Etl)
    } else if tracewell_dotnet::nettrace::recognises(head) {
        Some(Format::Nettrace)
    } else {
        tracewell_formats::detect(head).map(Format::Profile)
    }
}

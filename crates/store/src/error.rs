//! Why a file could not be read or written.

use crate::layout::FORMAT_VERSION;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "it has format version {0}, and this Tracewell reads up to {FORMAT_VERSION}: install a newer one"
    )]
    TooNew(u64),
    #[error(transparent)]
    Model(#[from] tracewell_model::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

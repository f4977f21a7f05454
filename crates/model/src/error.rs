#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the trace is damaged: {0}")]
    Damaged(String),
    #[error("cannot use temporary space in {folder}: {cause}")]
    Spill { folder: String, cause: std::io::Error },
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

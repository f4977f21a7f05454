use std::fmt::Display;

/// A failure, as one line that names the file and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{file}: {cause}")]
pub struct Error {
    pub file: String,
    pub cause: String,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn new(file: impl Display, cause: impl Display) -> Self {
        Self { file: file.to_string(), cause: cause.to_string() }
    }
}

pub(crate) trait InFile<T> {
    fn in_file(self, file: impl Display) -> Result<T>;
}

impl<T, E: Display> InFile<T> for std::result::Result<T, E> {
    fn in_file(self, file: impl Display) -> Result<T> {
        self.map_err(|cause| Error::new(file, cause))
    }
}

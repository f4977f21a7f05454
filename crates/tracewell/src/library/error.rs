use std::fmt::Display;

/// What went wrong, in broad terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file is missing, damaged beyond use, or of no known format.
    File,
    /// A view, column, condition, pattern, query or option is wrong.
    Request,
    /// The question is sound, and the trace has nothing that it names.
    NoMatch,
    /// A recording could not be made or controlled.
    Recording,
}

/// A failure. It displays as a message for people, whose wording may change.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The result of whatever can fail here.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// What went wrong, for a program to act on.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: ErrorKind, cause: impl Display) -> Self {
        Self { kind, message: cause.to_string() }
    }

    pub(crate) fn of_file(cause: impl Display) -> Self {
        Self::new(ErrorKind::File, cause)
    }

    pub(crate) fn of_recording(cause: impl Display) -> Self {
        Self::new(ErrorKind::Recording, cause)
    }

    pub(crate) fn of_question(cause: tracewell_answers::Error) -> Self {
        match cause {
            tracewell_answers::Error::NoMatch(_) => Self::new(ErrorKind::NoMatch, cause),
            tracewell_answers::Error::Model(_) => Self::of_file(cause),
            _ => Self::new(ErrorKind::Request, cause),
        }
    }
}

impl Display for Error {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

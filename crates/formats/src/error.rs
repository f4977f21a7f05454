#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Model(#[from] tracewell_model::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

impl From<serde_json::Error> for Error {
    fn from(cause: serde_json::Error) -> Self {
        match cause.is_io() {
            true => Self::Io(cause.into()),
            // The library's own limit. It does not state it, and gives this error no kind of its own.
            false if cause.to_string().starts_with("recursion limit") => {
                Self::Invalid("this JSON nests past the limit of 128".into())
            }
            false => Self::Invalid(format!("this JSON is damaged or is not a profile: {cause}")),
        }
    }
}

use tracewell_base::PatternError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The question does not fit this trace, or any trace.
    #[error("{0}")]
    Request(String),
    /// The question is sound, and the trace has nothing that it selects.
    #[error("{0}")]
    NoMatch(String),
    #[error("the question was withdrawn")]
    Cancelled,
    #[error(transparent)]
    Pattern(#[from] PatternError),
    #[error(transparent)]
    Model(#[from] tracewell_model::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn unknown<'a>(what: &str, name: &str, choices: impl IntoIterator<Item = &'a str>) -> Self {
        let choices: Vec<&str> = choices.into_iter().collect();
        Self::Request(format!("there is no {what} `{name}`; choose from: {}", choices.join(", ")))
    }
}

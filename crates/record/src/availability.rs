//! What can be recorded on this machine.

use crate::provider::Source;

/// Whether one source of events works here.
pub struct Check {
    pub source: String,
    pub problem: Option<Problem>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub cause: String,
    pub remedy: String,
}

/// Something that can be given to `--provider`.
pub struct Listed {
    pub source: Source,
    pub fields: Vec<String>,
}

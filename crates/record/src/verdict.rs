//! What one check of the self-test found.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Holds,
    Fails,
    /// This account or this machine cannot run it.
    Skipped,
    /// A fact about the system, which the recorder does not rest on.
    Noted,
}

#[derive(Clone, Debug)]
pub struct Verdict {
    pub check: String,
    pub standing: Standing,
    pub detail: String,
}

impl Verdict {
    pub fn new(check: impl Into<String>, standing: Standing, detail: impl Into<String>) -> Self {
        Self { check: check.into(), standing, detail: detail.into() }
    }

    pub fn of(check: impl Into<String>, holds: bool, detail: impl Into<String>) -> Self {
        Self::new(check, if holds { Standing::Holds } else { Standing::Fails }, detail)
    }

    /// For a check that could not be carried out. The error becomes one line.
    pub fn failed(check: impl Into<String>, error: impl std::fmt::Display) -> Self {
        Self::new(check, Standing::Fails, error.to_string().lines().collect::<Vec<_>>().join(" "))
    }
}

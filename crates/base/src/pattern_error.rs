/// A fault in a list of patterns, and where it is.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}, at character {} of `{list}`", self.column() + 1)]
pub struct PatternError {
    pub list: String,
    /// In bytes.
    pub offset: usize,
    pub problem: String,
}

impl PatternError {
    /// `place` is a part of `list`.
    pub fn at(list: &str, place: &str, problem: impl Into<String>) -> Self {
        Self {
            list: list.into(),
            offset: place.as_ptr().addr() - list.as_ptr().addr(),
            problem: problem.into(),
        }
    }

    /// How many characters come before the fault.
    pub fn column(&self) -> usize {
        self.list[..self.offset].chars().count()
    }
}

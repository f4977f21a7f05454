use tracewell_analysis::Selection;

/// Which rows a question is about. A new one chooses them all.
#[derive(Clone, Debug, Default)]
pub struct Filter(pub(crate) Selection);

impl Filter {
    /// Chooses every row.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only this process, by its pid or its name. Each call adds one.
    pub fn process(mut self, pid_or_name: impl ToString) -> Self {
        self.0.processes.push(pid_or_name.to_string());
        self
    }

    /// Only what lasts until this time or later.
    pub fn start_ns(mut self, time_ns: i64) -> Self {
        self.0.from_ns = Some(time_ns);
        self
    }

    /// Only what begins by this time.
    pub fn end_ns(mut self, time_ns: i64) -> Self {
        self.0.to_ns = Some(time_ns);
        self
    }

    /// Only the rows for which `COLUMN OP VALUE` holds, as in `bytes > 4096`. All conditions must.
    pub fn condition(mut self, condition: impl Into<String>) -> Self {
        self.0.conditions.push(condition.into());
        self
    }
}

//! The tools, and the errors for a command line that they cannot take.

use std::fmt::Display;

use tracewell_answers::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Xperf,
    Wpr,
    WpaExporter,
    PerfView,
}

impl Tool {
    const ALL: [Self; 4] = [Self::Xperf, Self::Wpr, Self::WpaExporter, Self::PerfView];

    /// In any letter case, with or without `.exe`.
    pub fn called(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        Self::ALL.into_iter().find(|tool| tool.name() == name.trim_end_matches(".exe"))
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Xperf => "xperf",
            Self::Wpr => "wpr",
            Self::WpaExporter => "wpaexporter",
            Self::PerfView => "perfview",
        }
    }

    pub(crate) fn unsupported(self, what: impl Display) -> anyhow::Error {
        wrong(format!("{what} is not supported; `tracewell {} -help` lists what is", self.name()))
    }
}

/// A wrong command line.
pub(crate) fn wrong(problem: impl Into<String>) -> anyhow::Error {
    Error::Request(problem.into()).into()
}

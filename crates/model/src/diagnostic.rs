//! Loss and doubt as data: each kind is counted under a name, and shown with every report.

use crate::tables::Diagnostic;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Info,
    /// What is shown may mislead.
    Warning,
    /// Data is missing.
    Loss,
}

impl Severity {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Loss => "loss",
        }
    }
}

/// A kind of problem. Each reader declares its own as constants.
#[derive(Clone, Copy, Debug)]
pub struct DiagnosticKind {
    pub name: &'static str,
    pub severity: Severity,
    pub message: &'static str,
    pub remedy: Option<&'static str>,
}

impl DiagnosticKind {
    pub(crate) fn row(&self, detail: Option<String>) -> Diagnostic {
        Diagnostic {
            name: self.name.into(),
            severity: self.severity.as_str().into(),
            count: 0,
            message: detail
                .map_or_else(|| self.message.into(), |detail| format!("{} ({detail})", self.message)),
            remedy: self.remedy.map(Into::into),
            start_ns: None,
            end_ns: None,
        }
    }
}

impl Diagnostic {
    pub fn level(&self) -> Severity {
        [Severity::Info, Severity::Loss]
            .into_iter()
            .find(|level| level.as_str() == self.severity)
            .unwrap_or(Severity::Warning)
    }

    /// Counts further occurrences.
    pub fn add(&mut self, count: i64, time_ns: Option<i64>) {
        self.count = self.count.saturating_add(count);
        self.start_ns = self.start_ns.into_iter().chain(time_ns).min();
        self.end_ns = self.end_ns.max(time_ns);
    }
}

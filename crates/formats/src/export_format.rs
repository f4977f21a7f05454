//! The formats that traces are exported to.

/// A format that can be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Export {
    Folded,
    Pprof,
    Speedscope,
    Firefox,
    Chrome,
    PerfViewXml,
}

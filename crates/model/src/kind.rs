//! What a column holds.

/// The name table that an id column points into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    Name,
    Process,
    Thread,
    Module,
    Frame,
    Stack,
    EventType,
    SampleKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bool,
    Int32,
    Int64,
    /// The bits of a `u64`, shown in hex.
    Address,
    Float,
    Text,
    Bytes,
    Id(Target),
}

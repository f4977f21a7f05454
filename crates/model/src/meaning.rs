//! What a column means. Code above the tables asks for these, and never guesses from a name.

use serde::Serialize;
use ts_rs::TS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    /// A number that identifies something, such as a pid. It is never summed.
    Identifier,
    Count,
    /// Nanoseconds from the start of the trace.
    Time,
    /// Nanoseconds.
    Duration,
    Bytes,
    Percent,
}

impl Unit {
    /// What a column's name may end in for this unit. Its heading leaves that out.
    pub fn suffix(self) -> Option<&'static str> {
        match self {
            Self::Time | Self::Duration => Some("_ns"),
            Self::Percent => Some("_percent"),
            Self::Identifier | Self::Count | Self::Bytes => None,
        }
    }

    /// From the word that a sample kind or a set stores.
    pub fn of_word(word: &str) -> Self {
        match word {
            "ns" => Self::Duration,
            "bytes" => Self::Bytes,
            _ => Self::Count,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Time | Self::Duration => "ns",
            Self::Bytes => "bytes",
            Self::Identifier | Self::Count | Self::Percent => "count",
        }
    }
}

/// The part that a column plays in its row. A table has at most one column in each role.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// When the row begins. Beside an [`Self::End`], a null is before the trace.
    Start,
    /// When it ends; a null is after the trace.
    End,
    /// How long it lasts.
    Length,
    /// The last part of its length.
    EndOfInterval,
    /// The stretch from its start within which its weight was used.
    Spread,
    /// What it weighs in a stack view. Without one it weighs its length, and without that 1.
    Weight,
    /// A reading of a counter. Those of different counters have no total.
    Reading,
    /// How many things it stands for.
    Count,
    Stack,
    /// The thread that it belongs to.
    Thread,
    /// The process that it belongs to.
    Process,
    /// What was sampled, which gives the weight its unit.
    SampleKind,
    /// Whether its CPU had nothing to do.
    Idle,
    /// An event's own fields, as a JSON object.
    EventFields,
    /// What kind of thing happened, where a table holds several.
    Action,
    /// The type that was allocated or thrown, which ends its stack.
    ObjectType,
    /// Whether that went to the large object heap.
    LargeObject,
    /// The number of its trace in a set, which stands in for a time.
    Scenario,
    /// How many rows lie above it in a tree.
    Depth,
    /// In a row of totals, how many rows were summed.
    SummedRows,
    /// How long after the first of those the last began.
    SummedPeriod,
    /// How long after that they had all ended.
    SummedTail,
}

//! Many traces as one data set: the two tables of its folder, and the rows that it opens as.

use crate::schema::table;
use crate::{NameId, StackId};

table! {
    /// A row for each trace of a set.
    #[derive(Default)]
    SetTrace in "traces" {
        /// A hash of its path.
        trace: i64 [Identifier],
        /// The file that it was imported from.
        name: String,
        /// The machine.
        host: Option<String>,
        /// The build of the program.
        build: Option<String>,
        /// The day, as YYYY-MM-DD.
        date: Option<String>,
        /// What was sampled or measured.
        event: String,
        /// `ns`, `bytes` or `count`.
        unit: String,
        /// How many events it lost.
        lost_events: i64 [Count],
        /// What tells whether it is up to date.
        version: Option<String>,
        /// A hash of its rows and of the labels that it was given, which is the same for each copy of it.
        content: Option<String>,
    }
}

table! {
    /// A row for each distinct stack of each trace of a set, and for each of their callers.
    SetStack in "stacks" {
        /// The trace.
        trace: i64 [Identifier],
        /// A hash of the names of its frames, and so the same in every trace.
        stack: i64 [Identifier],
        /// The stack of its caller.
        parent: Option<i64> [Identifier],
        /// Its innermost frame; null for the stack that has none.
        frame: Option<String>,
        /// The cost that ends in it.
        weight: f64 [Count],
        /// How many samples that was.
        count: f64 [Count],
    }
}

table! {
    /// A row for each distinct stack of each trace of a set. Those of one trace follow one another.
    #[derive(Copy)]
    Cost in "costs" {
        /// Always 0: the traces have no clock in common.
        time_ns: i64 [Time] => Start,
        /// The trace's number in the set, from 0.
        scenario: i32 [Identifier] => Scenario,
        /// The trace's name.
        trace: NameId,
        /// The machine that it came from.
        host: Option<NameId>,
        /// The build that it measured.
        build: Option<NameId>,
        /// The day that it was made.
        date: Option<NameId>,
        /// The cost of the stack in that trace.
        weight: f64 [Count] => Weight,
        /// How many samples that was.
        count: f64 [Count] => Count,
        /// The calls.
        stack: Option<StackId> => Stack,
    }
}

//! Each view is declared once, here. The command line, help and "why is this empty?" all come from that.

mod empty;
mod lifetimes;

use tracewell_model::tables::{Event, Sample};
use tracewell_model::{Row, Table};

pub use empty::{Emptiness, Needs};

use crate::relation::Stored;
use crate::{Analysis, Error, Relation, Result, Rows};

pub enum Source {
    Table(&'static Table),
    Computed(fn(&Analysis) -> Result<Rows>),
}

pub struct View {
    pub name: &'static str,
    /// The question that it answers.
    pub question: &'static str,
    pub source: Source,
    /// The columns that a person sees first. Programs get all of them.
    pub main_columns: &'static [&'static str],
    pub needs: Needs,
}

pub const VIEWS: &[View] = &[
    View {
        name: "samples",
        question: "What was each CPU running?",
        source: Source::Table(Sample::TABLE),
        main_columns: &["time_ns", "process", "pid", "tid", "cpu", "stack"],
        needs: Needs::Flag("PROFILE"),
    },
    View {
        name: "processes",
        question: "Which programs ran, with what command line, and for how long?",
        source: Source::Computed(lifetimes::processes),
        main_columns: &[
            "pid",
            "parent_pid",
            "name",
            "cpu_ns",
            "start_ns",
            "end_ns",
            "exit_code",
            "command_line",
        ],
        needs: Needs::Flag("PROC_THREAD"),
    },
    View {
        name: "threads",
        question: "Which threads did each process have?",
        source: Source::Computed(lifetimes::threads),
        main_columns: &["process", "pid", "tid", "start_ns", "end_ns", "name"],
        needs: Needs::Flag("PROC_THREAD"),
    },
    View {
        name: "images",
        question: "Which binaries were loaded, and where?",
        source: Source::Computed(lifetimes::images),
        main_columns: &["process", "pid", "address", "bytes", "start_ns", "end_ns", "path"],
        needs: Needs::Flag("LOADER"),
    },
    View {
        name: "events",
        question: "What did providers report?",
        source: Source::Table(Event::TABLE),
        main_columns: &["time_ns", "process", "pid", "tid", "provider", "event", "fields"],
        needs: Needs::Provider,
    },
];

pub fn find(name: &str) -> Result<&'static View> {
    let wanted = name.replace('-', "_");
    let found = VIEWS.iter().find(|view| view.name.eq_ignore_ascii_case(&wanted));
    found.ok_or_else(|| Error::unknown("view", name, VIEWS.iter().map(|view| view.name)))
}

impl View {
    pub fn open<'a>(&self, analysis: &'a Analysis) -> Result<Box<dyn Relation + 'a>> {
        Ok(match self.source {
            Source::Table(table) => Box::new(Stored::new(&analysis.trace, table)),
            Source::Computed(compute) => Box::new(compute(analysis)?),
        })
    }
}

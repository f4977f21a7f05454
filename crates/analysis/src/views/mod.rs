//! Each view is declared once, here. The command line, help and "why is this empty?" all come from that.

mod empty;
mod lifetimes;

use tracewell_model::tables::*;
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
    View {
        name: "slices",
        question: "Which thread had each CPU, and for how long?",
        source: Source::Table(Slice::TABLE),
        main_columns: &["time_ns", "duration_ns", "process", "pid", "tid", "cpu", "priority"],
        needs: Needs::Flag("CSWITCH"),
    },
    View {
        name: "waits",
        question: "What did threads wait for, and who woke them?",
        source: Source::Table(Wait::TABLE),
        main_columns: &[
            "time_ns",
            "duration_ns",
            "ready_ns",
            "process",
            "tid",
            "reason",
            "waker_process",
            "waker_tid",
            "stack",
        ],
        needs: Needs::Flag("CSWITCH"),
    },
    View {
        name: "interrupts",
        question: "Which drivers kept CPUs from running threads?",
        source: Source::Table(Interrupt::TABLE),
        main_columns: &["time_ns", "duration_ns", "cpu", "kind", "name", "module", "function"],
        needs: Needs::Flag("INTERRUPT"),
    },
    View {
        name: "syscalls",
        question: "Which system calls were made, and how long did they take?",
        source: Source::Table(Syscall::TABLE),
        main_columns: &["time_ns", "duration_ns", "process", "tid", "name", "function", "result", "stack"],
        needs: Needs::Flag("SYSCALL"),
    },
    View {
        name: "disk_io",
        question: "What did the disks read and write, and how fast?",
        source: Source::Table(DiskIo::TABLE),
        main_columns: &["time_ns", "duration_ns", "process", "pid", "operation", "disk", "bytes", "path"],
        needs: Needs::Flag("DISK_IO"),
    },
    View {
        name: "file_io",
        question: "What was done to which files?",
        source: Source::Table(FileIo::TABLE),
        main_columns: &["time_ns", "duration_ns", "process", "pid", "operation", "bytes", "result", "path"],
        needs: Needs::Flag("FILE_IO_INIT"),
    },
    View {
        name: "network",
        question: "Who sent and received what, and with whom?",
        source: Source::Table(Network::TABLE),
        main_columns: &[
            "time_ns",
            "process",
            "pid",
            "operation",
            "protocol",
            "local_port",
            "remote_address",
            "remote_port",
            "bytes",
            "stack",
        ],
        needs: Needs::Flag("NETWORKTRACE"),
    },
    View {
        name: "registry",
        question: "Which registry keys were read and written?",
        source: Source::Table(Registry::TABLE),
        main_columns: &["time_ns", "process", "pid", "operation", "result", "value", "key"],
        needs: Needs::Flag("REGISTRY"),
    },
    View {
        name: "faults",
        question: "Where did page faults hold programs up?",
        source: Source::Table(Fault::TABLE),
        main_columns: &["time_ns", "duration_ns", "process", "pid", "kind", "address", "bytes", "path"],
        needs: Needs::Flag("HARD_FAULTS"),
    },
    View {
        name: "allocations",
        question: "Who took memory, and who gave it back?",
        source: Source::Table(Allocation::TABLE),
        main_columns: &["time_ns", "process", "pid", "kind", "operation", "address", "bytes", "stack"],
        needs: Needs::Flag("VIRT_ALLOC"),
    },
    View {
        name: "counters",
        question: "How did memory and other counters change?",
        source: Source::Table(Counter::TABLE),
        main_columns: &["time_ns", "process", "pid", "value", "name"],
        needs: Needs::Flag("MEMINFO"),
    },
    View {
        name: "spans",
        question: "How long did things with a start and a stop take?",
        source: Source::Table(Span::TABLE),
        main_columns: &["time_ns", "duration_ns", "process", "tid", "name", "detail"],
        needs: Needs::Provider,
    },
    View {
        name: "marks",
        question: "Which moments were marked?",
        source: Source::Table(Mark::TABLE),
        main_columns: &["time_ns", "text"],
        needs: Needs::Provider,
    },
];

pub fn find(name: &str) -> Result<&'static View> {
    let wanted = name.replace('-', "_");
    let found = VIEWS.iter().find(|view| view.name.eq_ignore_ascii_case(&wanted));
    found.ok_or_else(|| Error::unknown("view", name, VIEWS.iter().map(|view| view.name)))
}

impl View {
    /// Whether symbols make any difference to it.
    pub fn shows_frames(&self) -> bool {
        matches!(self.source, Source::Table(table) if table.position("stack").is_some())
    }

    pub fn open<'a>(&self, analysis: &'a Analysis) -> Result<Box<dyn Relation + 'a>> {
        Ok(match self.source {
            Source::Table(table) => Box::new(Stored::new(&analysis.trace, table)),
            Source::Computed(compute) => Box::new(compute(analysis)?),
        })
    }
}

//! Every format that can be read. A new one needs its module and an entry in [`FORMATS`], or if it is a JSON object,
//! in the list in `json`.

use std::io::BufRead;

use tracewell_base::{Input, Progress};
use tracewell_model::TraceWriter;

use crate::counter_log::{self, LogOptions};
use crate::error::{Error, Result};
use crate::perf::{self, JitMaps};
use crate::stack_text::{bpftrace, dtrace};
use crate::{
    apple, callgrind, folded, heap, jfr, json, ninja, perfetto, perfview, pprof, pstats, resembling, text,
};

/// A file to read, and what goes with it.
pub struct Source<'a> {
    pub input: &'a Input,
    /// The files that lay beside it, and that `is_jit_map` or `is_perf_part` accepts.
    pub beside: &'a [Input],
    pub log_options: &'a LogOptions,
    pub progress: &'a Progress,
}

impl Source<'_> {
    fn text(&self) -> impl BufRead {
        text::open(self.input, self.progress)
    }
}

/// The start of a file.
struct Head<'a> {
    bytes: &'a [u8],
    text: &'a str,
}

/// Of an archive's entries, only those of the first rank that it has are read, and the usual ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// PerfCollect keeps one recording both as perf.data and as text, of which only the text has the machine's symbols.
    PerfScript,
    PerfData,
    Usual,
    Refused,
    /// A log beside a trace can pass for folded stacks.
    Doubtful,
}

pub struct Format {
    /// What users call it.
    pub name: &'static str,
    pub rank: Rank,
    recognises: fn(&Head<'_>) -> bool,
    read: fn(&Source<'_>, &mut TraceWriter) -> Result<()>,
}

const JSON: &str = "JSON";

/// The first that recognises a file reads it, so formats with no mark of their own come last.
static FORMATS: &[Format] = &[
    Format {
        name: "perf.data",
        rank: Rank::PerfData,
        recognises: |head| perf::data::recognises(head.bytes),
        read: |source, writer| perf::data::read(source.input, source.beside, writer, source.progress),
    },
    Format {
        name: ".gcdump",
        rank: Rank::Usual,
        recognises: |head| heap::gcdump::recognises(head.bytes),
        read: |source, writer| heap::gcdump::read(source.input, writer),
    },
    Format {
        name: ".heapsnapshot",
        rank: Rank::Usual,
        recognises: |head| heap::v8::recognises(head.text),
        read: |source, writer| heap::v8::read(source.input, writer, source.progress),
    },
    Format {
        name: "JFR",
        rank: Rank::Usual,
        recognises: |head| jfr::recognises(head.bytes),
        read: |source, writer| jfr::read(source.input, writer, source.progress),
    },
    Format {
        name: "Perfetto",
        rank: Rank::Usual,
        recognises: |head| perfetto::recognises(head.bytes),
        read: |source, writer| perfetto::read(source.input, writer, source.progress),
    },
    Format {
        name: "pstats",
        rank: Rank::Usual,
        recognises: |head| pstats::recognises(head.bytes),
        read: |source, writer| pstats::read(source.input, writer),
    },
    Format {
        name: "gperftools' CPU profiles",
        rank: Rank::Usual,
        recognises: |head| pprof::legacy_cpu::recognises(head.bytes),
        read: |source, writer| pprof::legacy_cpu::read(source.input, writer),
    },
    Format {
        name: "pprof",
        rank: Rank::Usual,
        recognises: |head| pprof::recognises(head.bytes),
        read: |source, writer| pprof::read(source.input, writer),
    },
    Format {
        name: "PerfView's XML",
        rank: Rank::Usual,
        recognises: |head| perfview::recognises(head.text),
        read: |source, writer| perfview::read(source.text(), writer),
    },
    Format {
        name: "Instruments' XML",
        rank: Rank::Usual,
        recognises: |head| apple::instruments::recognises(head.text),
        read: |source, writer| apple::instruments::read(source.text(), writer),
    },
    Format {
        name: JSON,
        rank: Rank::Usual,
        recognises: |head| json::recognises(head.text),
        read: |source, writer| json::read(source.input, writer, source.progress),
    },
    Format {
        name: "counter logs",
        rank: Rank::Usual,
        recognises: |head| counter_log::recognises(head.text),
        read: |source, writer| counter_log::read(source.input, source.log_options, writer, source.progress),
    },
    Format {
        name: "pprof's text",
        rank: Rank::Usual,
        recognises: |head| pprof::legacy_text::recognises(head.text),
        read: |source, writer| pprof::legacy_text::read(source.input, writer, source.progress),
    },
    Format {
        name: ".ninja_log",
        rank: Rank::Usual,
        recognises: |head| ninja::recognises(head.text),
        read: |source, writer| ninja::read(source.text(), writer),
    },
    Format {
        name: "callgrind",
        rank: Rank::Usual,
        recognises: |head| callgrind::recognises(head.text),
        read: |source, writer| callgrind::read(source.text(), writer),
    },
    Format {
        name: "macOS sample",
        rank: Rank::Usual,
        recognises: |head| apple::sample::recognises(head.text),
        read: |source, writer| apple::sample::read(source.text(), writer),
    },
    Format {
        name: "bpftrace",
        rank: Rank::Usual,
        recognises: |head| bpftrace::recognises(head.text),
        read: |source, writer| bpftrace::read(source.text(), writer),
    },
    Format {
        name: "DTrace",
        rank: Rank::Usual,
        recognises: |head| dtrace::recognises(head.text),
        read: |source, writer| dtrace::read(source.text(), writer),
    },
    Format {
        name: "other tools' text",
        rank: Rank::Refused,
        recognises: |head| resembling::refusal(head.text).is_some(),
        read: |source, _| {
            let head = text::of_head(&source.input.read_at_most(0, text::HEAD_BYTES)?);
            Err(Error::Invalid(resembling::refusal(&head).unwrap_or_default()))
        },
    },
    Format {
        name: "perf script",
        rank: Rank::PerfScript,
        recognises: |head| perf::script::recognises(head.text),
        read: |source, writer| perf::script::read(source.text(), &JitMaps::read(source.beside)?, writer),
    },
    Format {
        name: "folded stacks",
        rank: Rank::Doubtful,
        recognises: |head| folded::recognises(head.text),
        read: |source, writer| folded::read(source.text(), writer),
    },
];

/// The format of a file that begins with `head`.
pub fn detect(head: &[u8]) -> Option<&'static Format> {
    let head = Head { bytes: head, text: &text::of_head(head) };
    FORMATS.iter().find(|format| (format.recognises)(&head))
}

/// Of all that can be read.
pub fn names() -> impl Iterator<Item = &'static str> {
    let own = FORMATS.iter().filter(|format| format.rank != Rank::Refused && format.name != JSON);
    own.map(|format| format.name).chain(json::names())
}

impl Format {
    pub fn named(name: &str) -> Option<&'static Self> {
        FORMATS.iter().find(|format| format.name == name)
    }

    pub fn import(&self, source: &Source<'_>, writer: &mut TraceWriter) -> Result<()> {
        source.progress.begin("Reading", source.input.len());
        // On one of the pool's threads, a reader takes a share of the work that it hands out, and need not sleep.
        rayon::scope(|_| (self.read)(source, writer))
    }
}

impl PartialEq for Format {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

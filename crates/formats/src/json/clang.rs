//! The files that clang's `-ftime-trace` leaves in a build folder, one for each compilation, as one trace.

use std::sync::LazyLock;

use regex::bytes::Regex;
use tracewell_base::{Input, Progress};
use tracewell_model::TraceWriter;

use super::chrome;
use super::unread::Json;
use crate::error::Result;
use crate::source::MOST_NS;

/// Enough for the last of its totals, and what follows them.
const TAIL_BYTES: u64 = 4096;

/// What the end of one of those files says.
pub struct Compilation {
    /// Since 1970. clang gives it from version 11 on.
    start_ns: Option<i64>,
}

impl Compilation {
    /// `None` if it is some other file.
    pub fn of(input: &Input) -> Result<Option<Self>> {
        static TOTAL: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#""avg ms"\s*:"#).expect("it is a constant"));
        static START: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#""beginningOfTime"\s*:\s*([0-9]+)"#).expect("it is a constant"));
        let tail = input.read_at_most(input.len().saturating_sub(TAIL_BYTES), usize::MAX)?;
        let start_us =
            START.captures(&tail).and_then(|parts| str::from_utf8(&parts[1]).ok()?.parse::<i64>().ok());
        Ok(TOTAL
            .is_match(&tail)
            .then(|| Self { start_ns: start_us.map(|us| us.saturating_mul(1000).min(MOST_NS / 2)) }))
    }
}

/// Each compilation is a process, at the time when it ran.
pub struct Build {
    origin_ns: Option<i64>,
}

impl Build {
    pub fn new<'a>(compilations: impl Iterator<Item = &'a Compilation>, writer: &mut TraceWriter) -> Self {
        let origin_ns = compilations.filter_map(|compilation| compilation.start_ns).min();
        writer.manifest.source = "chrome".into();
        writer.manifest.origin_unix_ns = origin_ns;
        Self { origin_ns }
    }

    /// `source` is what was compiled.
    pub fn add(
        &self,
        source: &str,
        compilation: &Compilation,
        input: &Input,
        writer: &mut TraceWriter,
        progress: &Progress,
    ) -> Result<()> {
        let shift_ns = compilation.start_ns.zip(self.origin_ns).map_or(0, |(own, first)| own - first);
        let whole = Json::of_file(input, progress)?;
        let earlier = writer.names.processes.len();
        let covered = chrome::add_to_others(whole.fields()?.required("traceEvents")?, shift_ns, writer)?;
        for process in writer.names.processes.iter_mut().skip(earlier) {
            process.name = source.rsplit(['/', '\\']).next().map(Into::into);
            process.command_line = Some(format!("clang {source}").into());
            (process.start_ns, process.end_ns) = (Some(covered.start), Some(covered.end));
        }
        Ok(())
    }
}

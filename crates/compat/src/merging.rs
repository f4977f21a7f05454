//! Several traces as one file.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use tracewell_analysis::Selection;
use tracewell_base::{Input, Replacing};
use tracewell_engine::OutputKind;

use crate::host::{Command, Host};
use crate::traces;

/// Enough to know an ETL file by.
const HEAD_BYTES: usize = 512;

pub struct Merge<'a> {
    pub files: &'a [PathBuf],
    pub compresses: bool,
    pub replacing: Replacing,
}

fn is_log(input: &Input) -> bool {
    input.read_at_most(0, HEAD_BYTES).is_ok_and(|head| tracewell_etl::recognises(&head))
}

impl Merge<'_> {
    /// Also says so if the result is not the ETL that its name promises.
    pub fn run(&self, host: &dyn Host, output: &Path) -> Result<ExitCode> {
        self.write(host, output)?;
        host.run(Command::NoteFormat(output))
    }

    /// ETL files give an ETL if the name asks for one. Anything else gives a `.twl` under that name.
    pub fn write(&self, host: &dyn Host, output: &Path) -> Result<()> {
        let open = |file: &PathBuf| Input::open(file).with_context(|| file.display().to_string());
        let inputs = self.files.iter().map(open).collect::<Result<Vec<_>>>()?;
        traces::opening(false).overwriting(self.files, self.replacing).check(output, OutputKind::Log)?;
        if !(tracewell_record::names_a_log(output) && inputs.iter().all(is_log)) {
            return traces::convert(host, self.files, &Selection::default(), None, output);
        }
        tracewell_etl::refuse_repeats(&inputs)?;
        host.with_progress(Box::new(|progress| {
            let merged = tracewell_record::merge_logs(&inputs, output, self.compresses, progress);
            merged.map(drop).with_context(|| output.display().to_string())
        }))
    }
}

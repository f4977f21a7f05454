//! What the tools' recording commands share.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use tracewell_base::{Input, Replacing};
use tracewell_engine::{OutputKind, Overwriting};
use tracewell_record::control::{self, Named};
use tracewell_record::{HZ_RANGE, Options};

use super::{run_own, wrong};
use crate::commands::background;
use crate::commands::record::exit_code;
use crate::output;

const LONGEST_NAME: usize = 40;
/// Windows' names for the counters that Linux can sample.
const COUNTERS: [(&str, &str); 8] = [
    ("TotalCycles", "cycles"),
    ("UnhaltedCoreCycles", "cycles"),
    ("TotalIssues", "instructions"),
    ("InstructionRetired", "instructions"),
    ("BranchInstructions", "branches"),
    ("BranchMispredictions", "branch-misses"),
    ("CacheMisses", "cache-misses"),
    ("LLCMisses", "cache-misses"),
];

/// The name under which a tool's session is known to `status`. Like Windows, it ignores letter case.
pub fn name_of(tool: &str, session: Option<&str>) -> String {
    let plain = |letter: char| if letter.is_ascii_alphanumeric() { letter.to_ascii_lowercase() } else { '_' };
    let suffix = session.into_iter().flat_map(|session| ['-'].into_iter().chain(session.chars().map(plain)));
    tool.chars().chain(suffix).take(LONGEST_NAME).collect()
}

pub fn find(name: &str) -> Option<Named> {
    Named::find(Some(name)).ok()
}

pub fn new_options(name: String, output: impl Into<PathBuf>) -> Options {
    Options { name: Some(name), hz: control::remembered_hz(), ..Options::new(output) }
}

pub fn start(options: &Options, how_to_stop: &str) -> Result<ExitCode> {
    background::launch(options, how_to_stop).map(exit_code)
}

/// From a sampling interval in units of 100 ns.
pub fn rate_of(interval: &str) -> Result<u32> {
    let known = interval.parse::<u32>().ok().filter(|interval| (1221..=10_000_000).contains(interval));
    let interval = known.ok_or_else(|| wrong("the interval is from 1221 to 10000000, in units of 100 ns"))?;
    Ok((1e7 / f64::from(interval)).round() as u32).map(|hz| hz.min(*HZ_RANGE.end()))
}

pub fn describe_rate() -> String {
    let interval = 10_000_000 / control::remembered_hz().max(1);
    format!("Current Profile Interval = {interval} [{:.4}ms]\n", f64::from(interval) / 1e4)
}

pub fn add_counter(options: &mut Options, name: &str, period: Option<&str>) {
    let known =
        COUNTERS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).filter(|_| !cfg!(windows));
    let name = known.map_or(name, |(_, ours)| ours);
    if tracewell_record::list_counters().iter().any(|(_, known)| known.eq_ignore_ascii_case(name)) {
        options.pmc.push(period.map_or(name.into(), |period| format!("{name}:{period}")));
    } else {
        options.leave_out(format!("the counter {name}"));
    }
}

pub fn describe_counters() -> String {
    let header = format!("{:>3} {:<32} {}\n{}\n", "Id", "Name", "Also known as", "-".repeat(60));
    tracewell_record::list_counters().into_iter().fold(header, |text, (id, name)| {
        let others: Vec<_> =
            COUNTERS.iter().filter(|(_, ours)| *ours == name).map(|(theirs, _)| *theirs).collect();
        text + format!("{id:>3} {name:<32} {}", others.join(", ")).trim_end() + "\n"
    })
}

pub fn merge(files: &[PathBuf], output: &Path, compresses: bool, replacing: Replacing) -> Result<ExitCode> {
    write_merged(files, output, compresses, replacing)?;
    crate::commands::record::note_format(output);
    Ok(ExitCode::SUCCESS)
}

/// ETL files give an ETL if the name asks for one. Anything else gives a `.twl` under that name.
pub fn write_merged(files: &[PathBuf], output: &Path, compresses: bool, replacing: Replacing) -> Result<()> {
    let open = |file: &PathBuf| Input::open(file).with_context(|| file.display().to_string());
    let inputs = files.iter().map(open).collect::<Result<Vec<_>>>()?;
    let is_log =
        |input: &Input| input.read_at_most(0, 512).is_ok_and(|head| tracewell_etl::recognises(&head));
    Overwriting::of_files(replacing, files).check(output, OutputKind::Log)?;
    if tracewell_record::names_a_log(output) && inputs.iter().all(is_log) {
        tracewell_etl::refuse_repeats(&inputs)?;
        let merged = output::with_progress(|progress| {
            tracewell_record::merge_logs(&inputs, output, compresses, progress)
        });
        merged.with_context(|| output.display().to_string())?;
    } else {
        let (files, output) = (
            Vec::from_iter(files.iter().map(|file| file.to_string_lossy())),
            format!("--output={}", output.display()),
        );
        run_own(
            ["convert", "--format=twl", "--no-symbols", "--force", &output, "--"]
                .into_iter()
                .chain(files.iter().map(|file| &**file)),
        )?;
    }
    Ok(())
}

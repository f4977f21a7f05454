use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use tracewell_analysis::stacks::{Arrangement, Comparison, Direction, Judgement, Run, Verdict};
use tracewell_analysis::{Analysis, Unit};
use tracewell_engine::set::Set;

use super::stacks::CALLER_CALLEE_COLUMNS;
use crate::arguments::ReadingArgs;
use crate::output::stacks::{StackFormat, StackFormatArgs, write_flame_graph, write_folded};
use crate::output::{self, human};
use crate::stack_arguments::{PatternArgs, SourceArgs, parse_percent};

const REGRESSION: u8 = 3;
const BY_NAME_COLUMNS: &[&str] = &["exc", "base_exc", "test_exc", "inc", "name"];
const OVERWEIGHT_COLUMNS: &[&str] =
    &["interest", "overweight_percent", "responsibility_percent", "delta", "base", "test", "name"];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum View {
    /// The change in each function
    ByName,
    /// The functions that grew by more than the whole did
    Overweight,
    /// The change along the call tree
    Tree,
    /// The change along the paths that lead to --focus
    Callers,
    /// The change in what --focus calls
    Callees,
    /// One level each way around --focus
    CallerCallee,
    /// The change in each module
    Module,
}

#[derive(clap::Args)]
pub struct Args {
    /// The trace from before, or a folder with a trace for each run
    #[arg(value_name = "BASE", required_unless_present = "base")]
    first_base: Option<PathBuf>,
    /// The trace from after, or a folder with a trace for each run
    #[arg(value_name = "TEST", required_unless_present = "test")]
    first_test: Option<PathBuf>,
    /// More runs from before
    #[arg(long, value_name = "FILE", num_args = 1..)]
    base: Vec<PathBuf>,
    /// More runs from after
    #[arg(long, value_name = "FILE", num_args = 1..)]
    test: Vec<PathBuf>,
    /// Exit with 3 if the cost rose by more than this, and by more than the noise
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    fail_over: Option<f64>,
    /// How to arrange the change
    #[arg(long, value_enum, ignore_case = true, default_value = "by-name")]
    view: View,
    /// The function in the middle of the view, and the one whose cost --fail-over judges
    #[arg(long, value_name = "NAME", required_if_eq_any([("view", "callers"), ("view", "callees"), ("view", "caller-callee")]))]
    focus: Option<String>,
    /// Tell processes and threads apart by their ids
    #[arg(long)]
    keep_ids: bool,
    #[command(flatten)]
    format: StackFormatArgs,
    #[command(flatten)]
    reading: ReadingArgs,
    #[command(flatten)]
    source: SourceArgs,
    #[command(flatten)]
    patterns: PatternArgs,
}

/// The files of one side, with each folder replaced by the files in it.
fn files<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        // Its traces would be summed, and two sets seldom have as many.
        ensure!(
            !Set::recognises(path),
            "{}: it is a set, whose traces `tracewell fleet diff` compares",
            path.display()
        );
        if !path.is_dir() || tracewell_store::journal::recognises(path) {
            files.push(path.clone());
            continue;
        }
        let entries = path
            .read_dir()
            .and_then(Iterator::collect::<std::io::Result<Vec<_>>>)
            .with_context(|| path.display().to_string())?;
        let visible = entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        let mut found: Vec<PathBuf> =
            visible.map(std::fs::DirEntry::path).filter(|path| path.is_file()).collect();
        ensure!(!found.is_empty(), "{}: this folder holds no files", path.display());
        found.sort();
        files.append(&mut found);
    }
    Ok(files)
}

/// Reads one trace at a time, and returns the last too.
fn read_runs(args: &Args, files: &[PathBuf]) -> Result<(Vec<Run>, Analysis)> {
    let (mut runs, mut last) = (Vec::new(), None);
    for file in files {
        drop(last.take());
        let (analysis, name) = (args.reading.open(std::slice::from_ref(file))?, file.display().to_string());
        let analysis = args.source.priority.apply(analysis)?;
        let source = args.source.source(&analysis, args.reading.selection(&analysis.trace)?);
        let stacks = analysis.stacks(&source).with_context(|| name.clone())?;
        if stacks.count == 0.0 {
            output::note(format_args!("warning: {name} has no {}", source.view));
        }
        runs.push(Run { name, stacks });
        last = Some(analysis);
    }
    Ok((runs, last.context("each side needs a trace")?))
}

pub fn run(args: &Args) -> Result<ExitCode> {
    args.source.check()?;
    args.patterns.check()?;
    if matches!(args.view, View::Module | View::Overweight)
        && args.focus.is_some()
        && args.fail_over.is_none()
    {
        let problem = "in this view --focus only says what --fail-over judges; to narrow it, use --include";
        return Err(tracewell_analysis::Error::Request(problem.into()).into());
    }
    let (base, _) = read_runs(args, &files(args.first_base.iter().chain(&args.base))?)?;
    let (test, analysis) = read_runs(args, &files(args.first_test.iter().chain(&args.test))?)?;
    let arrangement = Arrangement {
        by_module: args.view == View::Module,
        keep_recursion: args.format.is_of_stacks(),
        ..args.patterns.arrangement(&analysis, &args.reading.selection(&analysis.trace)?)?
    };
    let comparison = Comparison::new(&base, &test, &arrangement, args.keep_ids)?;
    let printed = output::to_stdout(|out| write(out, args, &analysis, &comparison));

    // The verdict stands even if nobody reads the table.
    let Some(percent) = args.fail_over else { return printed.map(|()| ExitCode::SUCCESS) };
    let judgement = Judgement::new(&base, &test, &arrangement, args.focus.as_deref(), percent)?;
    let code = announce(&judgement, &comparison, percent)?;
    if code == ExitCode::SUCCESS { printed.map(|()| code) } else { Ok(code) }
}

fn describe_change(base: f64, test: f64, unit: Unit) -> String {
    let percent =
        if base == 0.0 { String::new() } else { format!(" ({:+.1}%)", 100.0 * (test - base) / base.abs()) };
    format!("from {} to {}{percent}", human::number(base, unit), human::number(test, unit))
}

fn write(out: &mut dyn Write, args: &Args, analysis: &Analysis, comparison: &Comparison) -> Result<()> {
    let Comparison { base, test, change } = comparison;
    match args.format.format {
        StackFormat::Folded => return write_folded(out, change),
        StackFormat::Svg => return write_flame_graph(out, "Red grew and blue shrank", Some(base), test),
        StackFormat::Table => {
            writeln!(
                out,
                "The total went {}\n",
                describe_change(base.tree.total.metric, test.tree.total.metric, change.unit)
            )?;
        }
        StackFormat::Csv | StackFormat::Json => {}
    }
    let (focus, format) = (args.focus.as_deref().unwrap_or_default(), &args.format);
    match args.view {
        View::ByName if args.focus.is_some() => {
            format.write_rows(out, analysis, &comparison.under(focus)?.by_name(), BY_NAME_COLUMNS)
        }
        View::ByName | View::Module => {
            format.write_rows(out, analysis, &comparison.by_name(), BY_NAME_COLUMNS)
        }
        View::Overweight => format.write_rows(out, analysis, &comparison.overweight(), OVERWEIGHT_COLUMNS),
        View::Tree if args.focus.is_none() => format.write_tree(out, analysis, change),
        View::Callers => format.write_tree(out, analysis, &change.around(focus, Direction::Callers)?),
        View::Callees | View::Tree => {
            format.write_tree(out, analysis, &change.around(focus, Direction::Callees)?)
        }
        View::CallerCallee => {
            format.write_rows(out, analysis, &change.caller_callee(focus)?, CALLER_CALLEE_COLUMNS)
        }
    }
}

fn announce(judgement: &Judgement, comparison: &Comparison, percent: f64) -> Result<ExitCode> {
    let unit = comparison.change.unit;
    let change = describe_change(judgement.base, judgement.test, unit);
    let noise = human::number(judgement.noise, unit);
    match &judgement.verdict {
        Verdict::Passed => {
            output::note(format_args!("Passed: the cost went {change}; the limit is +{percent}%."))
        }
        Verdict::Unclear => output::note(format_args!(
            "warning: the cost went {change}, over the limit of +{percent}% but within the noise of {noise}. \
             Longer runs, or more of them, would tell."
        )),
        Verdict::Untrustworthy(reason) => bail!("cannot pass the gate: {reason}"),
        Verdict::Regressed => {
            output::note(format_args!(
                "Regression: the cost went {change}, over the limit of +{percent}% and the noise of {noise}."
            ));
            if let Some((name, growth)) = comparison.culprit() {
                output::note(format_args!("{name} grew most, by {}.", human::number(growth, unit)));
            }
            return Ok(ExitCode::from(REGRESSION));
        }
    }
    Ok(ExitCode::SUCCESS)
}

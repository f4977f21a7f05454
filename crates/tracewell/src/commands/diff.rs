use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use tracewell_analysis::stacks::{Comparison, Direction, Judgement, Run, Verdict, rules_for_both};
use tracewell_answers::Subject;
use tracewell_answers::stacks::{Shape, StackAnswer, StackQuery, Trees};
use tracewell_engine::set::Set;
use tracewell_engine::{Likeness, RunIdentity};
use tracewell_query::Unit;

use crate::arguments::{OutputArgs, ReadingArgs};
use crate::output::destination::Destination;
use crate::output::stacks::{StackFormat, StackFormatArgs};
use crate::output::{self, human};
use crate::stack_arguments::{PatternArgs, SourceArgs, parse_percent};

const REGRESSION: u8 = 3;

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

impl View {
    fn shape(self) -> Shape {
        match self {
            Self::ByName => Shape::ByName,
            Self::Overweight => Shape::Overweight,
            Self::Tree => Shape::Tree,
            Self::Callers => Shape::Callers,
            Self::Callees => Shape::Callees,
            Self::CallerCallee => Shape::CallerCallee,
            Self::Module => Shape::Module,
        }
    }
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
    /// Take --focus as a row's whole name, and print no rows if the stacks lack it
    #[arg(long, requires = "focus")]
    whole_name: bool,
    /// Tell processes and threads apart by their ids
    #[arg(long)]
    keep_ids: bool,
    #[command(flatten)]
    format: StackFormatArgs,
    #[command(flatten)]
    output: OutputArgs,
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

/// A copy would pass for a second run that agrees, and so hide the noise.
fn is_new_run(name: &str, subject: &Subject, earlier_runs: &mut Vec<(String, RunIdentity)>) -> Result<bool> {
    let identity = RunIdentity::of(&subject.analysis.trace).with_context(|| name.to_owned())?;
    for (earlier, known) in earlier_runs.iter() {
        match identity.likeness(known) {
            Some(Likeness::SameRun) => bail!(
                "{name}: it is the same run as {earlier}, which would be counted twice. Give only one of them"
            ),
            Some(Likeness::Equal) => {
                output::note(format_args!("warning: {name} has the same rows as {earlier}, and is left out"));
                return Ok(false);
            }
            None => {}
        }
    }
    earlier_runs.push((name.into(), identity));
    Ok(true)
}

/// Reads one trace at a time. Also returns what the ready-made groupings stand for in the last.
fn read_runs(args: &Args, files: &[PathBuf]) -> Result<(Vec<Run>, Result<Vec<String>>)> {
    let mut runs = Vec::new();
    let mut rules = None;
    let mut earlier_runs = Vec::new();
    for file in files {
        let name = file.display().to_string();
        let subject = args.source.priority.apply(args.reading.open(std::slice::from_ref(file))?)?;
        let query = args.source.query(args.reading.selection(&subject.analysis.trace)?)?;
        let stacks = subject.comparable_sums(&query).with_context(|| name.clone())?;
        let manifest = &subject.analysis.trace.manifest;
        if manifest.made_from.len() > 1 && !manifest.comes_from("etl") {
            let count = manifest.made_from.len();
            output::note(format_args!(
                "warning: the {count} traces in {name} are added up as one run; give runs as a folder"
            ));
        }
        if stacks.count == 0.0 {
            output::note(format_args!("warning: {name} has no {}", query.view_in(&subject.analysis).name));
        }
        if files.len() == 1 || is_new_run(&name, &subject, &mut earlier_runs)? {
            runs.push(Run { name, stacks });
        }
        rules = Some(args.patterns.preset_rules(&subject.analysis, &query.selection));
    }
    Ok((runs, rules.context("each side needs a trace")?))
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    args.source.check()?;
    args.patterns.check()?;
    let follows_focus = !matches!(args.view, View::Module | View::Overweight);
    if !follows_focus && args.focus.is_some() && args.fail_over.is_none() {
        let problem = "in this view --focus only says what --fail-over judges; to narrow it, use --include";
        return Err(tracewell_analysis::Error::Request(problem.into()).into());
    }
    let base_files = files(args.first_base.iter().chain(&args.base))?;
    let test_files = files(args.first_test.iter().chain(&args.test))?;
    let destination = args.output.destination(&args.reading, &[&base_files[..], &test_files].concat());
    destination.file().into_iter().for_each(|file| args.format.aim_at(file));
    destination.check(args.format.format())?;
    let (base, base_rules) = read_runs(&args, &base_files)?;
    let (test, rules) = read_runs(&args, &test_files)?;
    let mut rules = rules?;
    for (rules, earlier) in rules.iter_mut().zip(base_rules.unwrap_or_default()) {
        *rules = rules_for_both(&earlier, rules);
    }
    let arrangement = args.patterns.arrangement(rules)?;
    let focus = args.focus.clone().filter(|_| follows_focus);
    let query = args.format.fitted(StackQuery {
        arrangement,
        shape: args.view.shape(),
        focus,
        is_focus_whole: args.whole_name,
        ..StackQuery::default()
    });
    let printed = StackAnswer::of_runs(&query, &base, &test, args.keep_ids)
        .map_err(Into::into)
        .and_then(|answer| print(&args, &destination, &answer));

    // The verdict stands even if nobody reads the table.
    let Some(percent) = args.fail_over else { return printed.map(|()| ExitCode::SUCCESS) };
    let mut arrangement = query.arrangement_for_shape();
    // Neither Fold% nor a view of modules may hide the function that is judged.
    arrangement.patterns.fold_percent = 0.0;
    arrangement.by_module &= args.focus.as_ref().is_none_or(|focus| focus.starts_with("module "));
    let judgement = Judgement::new(&base, &test, &arrangement, args.focus.as_deref(), percent)?;
    let mut comparison = Comparison::new(&base, &test, &arrangement, args.keep_ids)?;
    if let (Some(focus), Verdict::Regressed) = (&args.focus, &judgement.verdict) {
        comparison = comparison.around(focus, Direction::Callees)?;
    }
    let code = announce(&judgement, &comparison, percent)?;
    if code == ExitCode::SUCCESS { printed.map(|()| code) } else { Ok(code) }
}

fn describe_change(base: f64, test: f64, unit: Unit) -> String {
    let percent =
        if base == 0.0 { String::new() } else { format!(" ({:+.1}%)", 100.0 * (test - base) / base.abs()) };
    format!("from {} to {}{percent}", human::number(base, unit), human::number(test, unit))
}

fn print(args: &Args, destination: &Destination, answer: &StackAnswer) -> Result<()> {
    args.format.check(answer)?;
    destination.write(args.format.format(), |out| {
        if let (StackFormat::Table, Trees::Two(whole)) = (args.format.format(), &answer.whole) {
            let change = describe_change(
                whole.base.tree.total.metric,
                whole.test.tree.total.metric,
                whole.change.unit,
            );
            writeln!(out, "The total went {change}\n")?;
        }
        args.format.write(out, answer, "")
    })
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

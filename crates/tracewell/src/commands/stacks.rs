use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use tracewell_analysis::stacks::{Arrangement, Direction, FileCosts, StackSource, StackView, Stacks};
use tracewell_analysis::{Analysis, views};
use tracewell_engine::Symbolizer;

use crate::arguments::TraceArgs;
use crate::output;
use crate::output::stacks::{
    BY_NAME_COLUMNS, StackFormat, StackFormatArgs, headline, write_flame_graph, write_folded,
};
use crate::stack_arguments::{PatternArgs, SourceArgs};

pub const CALLER_CALLEE_COLUMNS: &[&str] = &["role", "inc_percent", "inc", "exc_percent", "exc", "name"];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum View {
    /// A row for each function
    ByName,
    /// The call tree, from the top
    Tree,
    /// The paths that lead to --focus, upwards
    Callers,
    /// What --focus calls
    Callees,
    /// One level each way around --focus
    CallerCallee,
    /// A row for each module
    Module,
    /// A row for each source line, or for those of --focus
    Line,
}

#[derive(clap::Args)]
pub struct Args {
    /// How to arrange the stacks
    #[arg(long, value_enum, ignore_case = true, default_value = "by-name")]
    view: View,
    /// The function in the middle of the view: its whole name, or enough of it
    #[arg(long, value_name = "NAME", required_if_eq_any([("view", "callers"), ("view", "callees"), ("view", "caller-callee")]))]
    focus: Option<String>,
    #[command(flatten)]
    format: StackFormatArgs,
    #[command(flatten)]
    trace: TraceArgs,
    #[command(flatten)]
    source: SourceArgs,
    #[command(flatten)]
    patterns: PatternArgs,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let source_view = views::find(&args.source.source)?;
    args.patterns.check()?;
    let analysis = args.trace.open()?;
    output::explain_gaps(source_view, &analysis, true)?;

    let selection = args.trace.reading.selection();
    let arrangement = Arrangement {
        by_module: args.view == View::Module,
        keep_recursion: args.format.is_of_stacks(),
        ..args.patterns.arrangement(&analysis, &selection)?
    };
    let stacks = analysis.stacks(&StackSource {
        by_line: args.view == View::Line,
        with_when: args.format.shows_when(),
        ..args.source.source(selection)
    })?;
    let mut view = stacks.arranged(&arrangement)?;
    // A tree that is given a focus starts there.
    match (args.view, &args.focus) {
        (View::Callers, Some(focus)) => view = view.around(focus, Direction::Callers)?,
        (View::Callees | View::Tree | View::ByName, Some(focus)) => {
            view = view.around(focus, Direction::Callees)?
        }
        _ => {}
    }
    output::to_stdout(|out| write(out, args, &analysis, &stacks, &view))?;

    if let [shown, others @ ..] = &stacks.events[..]
        && !others.is_empty()
    {
        output::note(format_args!("This shows {shown}; `--event` chooses another: {}", others.join(", ")));
    }
    args.trace.reading.symbols.offer_microsoft(&analysis);
    Ok(ExitCode::SUCCESS)
}

fn write(
    out: &mut dyn Write,
    args: &Args,
    analysis: &Analysis,
    stacks: &Stacks,
    view: &StackView,
) -> Result<()> {
    let focus = args.focus.as_deref();
    let (rows, columns) = match (args.format.format, args.view) {
        (StackFormat::Folded, _) => return write_folded(out, view),
        (StackFormat::Svg, _) => return write_flame_graph(out, &args.trace.title(), None, view),
        (_, View::Tree | View::Callers | View::Callees) => (None, &[][..]),
        (_, View::ByName | View::Module) => (Some(view.by_name()), BY_NAME_COLUMNS),
        (_, View::CallerCallee) => {
            (Some(view.caller_callee(focus.unwrap_or_default())?), CALLER_CALLEE_COLUMNS)
        }
        (format, View::Line) => {
            let lines = view.by_line(stacks, focus)?;
            if lines.1.iter().all(Option::is_none) {
                output::note(
                    "These frames have no source lines; `tracewell symbols` shows where debug information was looked for.",
                );
            } else if format == StackFormat::Table && focus.is_some() {
                let symbolizer = Symbolizer::new(
                    &analysis.trace,
                    &args.trace.files,
                    &args.trace.reading.symbols.options(),
                );
                return FileCosts::split(&lines)?.iter().try_for_each(|file| {
                    output::source::write_annotated(out, analysis, &symbolizer, file, view.unit)
                });
            }
            (Some(lines.0), BY_NAME_COLUMNS)
        }
    };
    if args.format.format == StackFormat::Table {
        writeln!(out, "{}\n", headline(stacks))?;
    }
    match rows {
        Some(rows) => args.format.write_rows(out, analysis, &rows, columns),
        None => args.format.write_tree(out, analysis, view),
    }
}

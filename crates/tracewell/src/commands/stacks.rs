use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use tracewell_analysis::stacks::{Arrangement, Direction, Drill, FileCosts, StackSource, StackView, Stacks};
use tracewell_analysis::{Analysis, views};
use tracewell_engine::Symbolizer;

use crate::arguments::{TraceArgs, title};
use crate::output;
use crate::output::stacks::{
    BY_NAME_COLUMNS, StackFormat, StackFormatArgs, headline, write_flame_graph, write_folded,
};
use crate::stack_arguments::{PatternArgs, SourceArgs};
use crate::symbol_arguments::SymbolArgs;

const SET_COLUMNS: &[&str] = &["exc_percent", "exc", "inc_percent", "inc", "which", "name"];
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
pub struct ViewArgs {
    /// How to arrange the stacks
    #[arg(long, value_enum, ignore_case = true, default_value = "by-name")]
    view: View,
    /// The function in the middle of the view: its whole name, or enough of it
    #[arg(long, value_name = "NAME", required_if_eq_any([("view", "callers"), ("view", "callees"), ("view", "caller-callee")]))]
    focus: Option<String>,
    #[command(flatten)]
    format: StackFormatArgs,
    #[command(flatten)]
    pub patterns: PatternArgs,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten)]
    trace: TraceArgs,
    #[command(flatten)]
    source: SourceArgs,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    args.source.check()?;
    args.view.patterns.check()?;
    let (analysis, reading) = (args.source.priority.apply(args.trace.open()?)?, &args.trace.reading);
    let source = args.source.source(&analysis, reading.selection(&analysis.trace)?);
    let view = views::find(&source.view)?;
    output::explain_gaps(view, &analysis, true)?;
    if args.view.format.format == StackFormat::Table && view.is_empty(&analysis)? {
        return Ok(ExitCode::SUCCESS);
    }
    note_unfit_rows(view, &analysis, &source)?;
    args.view.print(&analysis, source, &args.trace.files, &reading.symbols)?;
    reading.symbols.offer_microsoft(&analysis);
    Ok(ExitCode::SUCCESS)
}

fn note_unfit_rows(view: &views::View, analysis: &Analysis, source: &StackSource) -> Result<()> {
    // A summary's stacks come from other views, and have their columns.
    if view.source.is_summary() {
        return Ok(());
    }
    let opened = view.open(analysis, &source.selection, &[])?;
    if !source.selection.conditions.is_empty() && opened.scan()?.is_empty()? {
        output::note(output::NO_ROW_MATCHES);
    }
    // The stack engine keeps sampling events and the states of tasks apart by itself.
    for column in opened.mixed(view, &["event", "state"])? {
        output::note(format_args!(
            "warning: this adds up rows of different `{column}`; choose one with --where '{column} = …'"
        ));
    }
    Ok(())
}

impl ViewArgs {
    /// `files` are those that `analysis` came from.
    pub fn print(
        &self,
        analysis: &Analysis,
        source: StackSource,
        files: &[PathBuf],
        symbols: &SymbolArgs,
    ) -> Result<()> {
        let mut arrangement = Arrangement {
            by_module: self.view == View::Module,
            keep_recursion: self.format.is_of_stacks(),
            ..self.patterns.arrangement(analysis, &source.selection)?
        };
        // Modules have no function to start at, so its samples are chosen first.
        if let (View::Module, Some(name)) = (self.view, self.focus.clone()) {
            arrangement.drills.push(Drill {
                patterns: arrangement.patterns.clone(),
                name,
                only_exclusive: false,
            });
        }
        let stacks = analysis.stacks(&StackSource {
            by_line: self.view == View::Line,
            with_when: self.format.shows_when(),
            ..source
        })?;
        let mut view = stacks.arranged(&arrangement)?;
        // A tree that is given a focus starts there.
        match (self.view, &self.focus) {
            (View::Callers, Some(focus)) => view = view.around(focus, Direction::Callers)?,
            (View::Callees | View::Tree | View::ByName, Some(focus)) => {
                view = view.around(focus, Direction::Callees)?
            }
            _ => {}
        }
        output::to_stdout(|out| write(out, self, analysis, (&stacks, &view), files, symbols))?;
        let (patterns, kept) = (&arrangement.patterns, view.tree.total.count);
        if !(patterns.include.is_empty() && patterns.exclude.is_empty())
            && (kept == 0.0 || kept == stacks.count)
        {
            let share = if kept == 0.0 { "nothing" } else { "everything" };
            output::note(format_args!("The patterns keep {share}. Their items are separated by `;`."));
        }
        if let [shown, others @ ..] = &stacks.events[..]
            && !others.is_empty()
        {
            output::note(format_args!(
                "This shows {shown}; `--event` chooses another: {}",
                others.join(", ")
            ));
        }
        Ok(())
    }
}

fn write(
    out: &mut dyn Write,
    args: &ViewArgs,
    analysis: &Analysis,
    (stacks, view): (&Stacks, &StackView),
    files: &[PathBuf],
    symbols: &SymbolArgs,
) -> Result<()> {
    let focus = args.focus.as_deref();
    let (rows, columns) = match (args.format.format, args.view) {
        (StackFormat::Folded, _) => return write_folded(out, view),
        (StackFormat::Svg, _) => return write_flame_graph(out, &title(files), None, view),
        (_, View::Tree | View::Callers | View::Callees) => (None, &[][..]),
        (_, View::ByName | View::Module) => (
            Some(view.by_name()),
            if stacks.profile.axis.scenarios > 0 { SET_COLUMNS } else { BY_NAME_COLUMNS },
        ),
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
                let symbolizer = Symbolizer::new(&analysis.trace, files, &symbols.options());
                return FileCosts::split(&lines)?.iter().try_for_each(|file| {
                    output::source::write_annotated(out, analysis, &symbolizer, file, view.unit)
                });
            }
            (Some(lines.0), BY_NAME_COLUMNS)
        }
    };
    if args.format.format == StackFormat::Table {
        let kept = view.tree.total.count.round();
        let part = if kept < stacks.count.round() {
            format!("; {} are kept", output::human::count(kept))
        } else {
            String::new()
        };
        writeln!(out, "{}{part}\n", headline(stacks))?;
    }
    match rows {
        Some(rows) => args.format.write_rows(out, analysis, &rows, columns),
        None => args.format.write_tree(out, analysis, view),
    }
}

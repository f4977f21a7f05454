use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use tracewell_answers::stacks::{Shape, StackAnswer, StackQuery};
use tracewell_answers::{Subject, title};

use crate::arguments::{OutputArgs, TraceArgs};
use crate::output::destination::Destination;
use crate::output::source::{CONTEXT_LINES, write_annotated};
use crate::output::stacks::{StackFormat, StackFormatArgs, headline};
use crate::output::{self, human};
use crate::stack_arguments::{PatternArgs, SourceArgs};
use crate::symbol_arguments::SymbolArgs;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum View {
    /// A row for each function
    #[default]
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

impl View {
    fn shape(self) -> Shape {
        match self {
            Self::ByName => Shape::ByName,
            Self::Tree => Shape::Tree,
            Self::Callers => Shape::Callers,
            Self::Callees => Shape::Callees,
            Self::CallerCallee => Shape::CallerCallee,
            Self::Module => Shape::Module,
            Self::Line => Shape::Line,
        }
    }
}

#[derive(Default, clap::Args)]
pub struct ViewArgs {
    /// How to arrange the stacks
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    view: View,
    /// The function in the middle of the view: its whole name, or enough of it
    #[arg(long, value_name = "NAME", required_if_eq_any([("view", "callers"), ("view", "callees"), ("view", "caller-callee")]))]
    focus: Option<String>,
    /// Take --focus as a row's whole name, and print no rows if the stacks lack it
    #[arg(long, requires = "focus")]
    whole_name: bool,
    #[command(flatten)]
    pub format: StackFormatArgs,
    #[command(flatten)]
    pub patterns: PatternArgs,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten)]
    trace: TraceArgs,
    #[command(flatten)]
    source: SourceArgs,
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    args.source.check()?;
    args.view.patterns.check()?;
    let destination = args.output.destination(&args.trace.reading, &args.trace.files);
    destination.file().into_iter().for_each(|file| args.view.format.aim_at(file));
    destination.check(args.view.format.format())?;
    let subject = args.source.priority.apply(args.trace.open()?)?;
    let query = args.source.query(args.trace.selection(&subject)?)?;
    let view = query.view_in(&subject.analysis);
    output::notes(&subject.gaps(view, true)?);
    if args.view.format.format() == StackFormat::Table
        && destination.file().is_none()
        && view.is_empty(&subject.analysis)?
    {
        return Ok(ExitCode::SUCCESS);
    }
    let symbols = &args.trace.reading.symbols;
    args.view.print(&destination, &subject, query, symbols)?;
    symbols.offer_microsoft(&subject);
    Ok(ExitCode::SUCCESS)
}

impl ViewArgs {
    /// `query` says which stacks, and these arguments how they are shown.
    fn answer(&self, subject: &Subject, query: StackQuery) -> Result<Arc<StackAnswer>> {
        let arrangement =
            self.patterns.arrangement(self.patterns.preset_rules(&subject.analysis, &query.selection)?)?;
        let query = StackQuery {
            arrangement,
            shape: self.view.shape(),
            focus: self.focus.clone(),
            is_focus_whole: self.whole_name,
            ..query
        };
        let answer = subject.stacks(&self.format.fitted(query))?;
        self.format.check(&answer)?;
        Ok(answer)
    }

    pub fn print(
        &self,
        destination: &Destination,
        subject: &Subject,
        query: StackQuery,
        symbols: &SymbolArgs,
    ) -> Result<()> {
        let answer = self.answer(subject, query)?;
        destination.write(self.format.format(), |out| self.write(out, subject, &answer, symbols))?;
        output::notes(&answer.notes());
        Ok(())
    }

    fn write(
        &self,
        out: &mut dyn Write,
        subject: &Subject,
        answer: &StackAnswer,
        symbols: &SymbolArgs,
    ) -> Result<()> {
        let is_for_people = self.format.format() == StackFormat::Table;
        if self.view == View::Line && !self.format.is_of_stacks() {
            let lines = answer.lines()?;
            if lines.sources.iter().all(Option::is_none) {
                output::note(
                    "These frames have no source lines; `tracewell symbols` shows where debug information was looked for.",
                );
            } else if is_for_people && self.focus.is_some() {
                let files = subject.source_files(&lines, &symbols.options(), CONTEXT_LINES);
                return files.iter().try_for_each(|file| write_annotated(out, file, answer.view().unit));
            }
        }
        if is_for_people {
            let kept = answer.view().tree.total.count.round();
            let part = if kept < answer.stacks.count.round() {
                format!("; {} are kept", human::count(kept))
            } else {
                String::new()
            };
            writeln!(out, "{}{part}\n", headline(&answer.stacks))?;
        }
        self.format.write(out, answer, &title(&subject.files))
    }
}

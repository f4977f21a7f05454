use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use tracewell_answers::stacks::{Shape, StackAnswer, StackQuery};
use tracewell_answers::{Subject, title};
use tracewell_engine::{Export, OutputKind};

use crate::arguments::{ForceArgs, TraceArgs};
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
    format: StackFormatArgs,
    #[command(flatten)]
    pub patterns: PatternArgs,
}

#[derive(clap::Args)]
pub struct Args {
    /// Write it to this file. Unless --format is given, a name that ends in .svg, .csv, .json or .folded says what to write
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    force: ForceArgs,
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten)]
    trace: TraceArgs,
    #[command(flatten)]
    source: SourceArgs,
}

impl Args {
    fn save(&self, file: &Path, text: &[u8]) -> Result<()> {
        let overwriting = self.trace.reading.opening().overwriting(&self.trace.files, self.force.replacing());
        match self.view.format.format() {
            StackFormat::Folded => overwriting.check(file, OutputKind::Export(Export::Folded))?,
            format => overwriting.check_text(file, "an earlier output of this kind", |earlier| {
                format.is_alike(earlier, &String::from_utf8_lossy(text))
            })?,
        }
        tracewell_base::write_atomically(file, |out| out.write_all(text))
            .with_context(|| file.display().to_string())
    }
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    args.source.check()?;
    args.view.patterns.check()?;
    let file = args.output.take().filter(|file| file.as_os_str() != "-");
    file.iter().for_each(|file| args.view.format.aim_at(file));
    let subject = args.source.priority.apply(args.trace.open()?)?;
    let query = args.source.query(args.trace.selection(&subject)?)?;
    let view = query.view_in(&subject.analysis);
    output::notes(&subject.gaps(view, true)?);
    if args.view.format.format() == StackFormat::Table
        && file.is_none()
        && view.is_empty(&subject.analysis)?
    {
        return Ok(ExitCode::SUCCESS);
    }
    let symbols = &args.trace.reading.symbols;
    match file {
        Some(file) => {
            let mut text = Vec::new();
            let answer = args.view.answer(&subject, query)?;
            args.view.write(&mut text, &subject, &answer, symbols)?;
            args.save(&file, &text)?;
            output::notes(&answer.notes());
        }
        None => args.view.print(&subject, query, symbols)?,
    }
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

    pub fn print(&self, subject: &Subject, query: StackQuery, symbols: &SymbolArgs) -> Result<()> {
        let answer = self.answer(subject, query)?;
        output::to_stdout(|out| self.write(out, subject, &answer, symbols))?;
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

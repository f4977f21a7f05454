use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use tracewell_answers::Loaded;
use tracewell_answers::stacks::StackQuery;
use tracewell_engine::{OutputKind, Overwriting};

use super::stacks::ViewArgs;
use crate::arguments::ForceArgs;
use crate::output;
use crate::output::destination::Destination;
use crate::symbol_arguments::SymbolArgs;

#[derive(Default, clap::Args)]
pub struct Args {
    /// A folder, by path and extension; or an ELF or PE image, by section and symbol
    path: PathBuf,
    /// Also save the sizes as a .twl, for `view` and `diff`
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    force: ForceArgs,
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten)]
    symbols: SymbolArgs,
}

impl Args {
    pub fn of(path: PathBuf) -> Self {
        Self { path, ..Self::default() }
    }
}

pub fn run(args: &Args) -> Result<ExitCode> {
    Destination::Stdout.check(args.view.format.format())?;
    args.view.patterns.check()?;
    if let Some(output) = &args.output {
        Overwriting::of_files(args.force.replacing(), &[&args.path]).check(output, OutputKind::Sizes)?;
    }
    let trace = output::with_progress(|progress| {
        tracewell_engine::measure_size(&args.path, &args.symbols.options(), progress)
    })?;
    let loaded = Loaded::new(trace, vec![args.path.clone()]);
    output::notes(&loaded.notes);
    let subject = loaded.into_subject();
    // A command that fails replaces nothing, and a reader that has seen enough is no failure.
    if let Err(error) = args.view.print(&Destination::Stdout, &subject, StackQuery::default(), &args.symbols)
        && error.downcast_ref().map(io::Error::kind) != Some(io::ErrorKind::BrokenPipe)
    {
        return Err(error);
    }
    if let Some(path) = &args.output {
        output::with_progress(|progress| {
            tracewell_store::save_trace(&subject.analysis.trace, path, progress)
        })
        .with_context(|| path.display().to_string())?;
    }
    Ok(ExitCode::SUCCESS)
}

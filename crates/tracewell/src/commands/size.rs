use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use tracewell_analysis::{Analysis, Selection};

use super::stacks::ViewArgs;
use crate::output;
use crate::stack_arguments::SourceArgs;
use crate::symbol_arguments::SymbolArgs;

#[derive(clap::Args)]
pub struct Args {
    /// A folder, by path and extension; or an ELF or PE image, by section and symbol
    path: PathBuf,
    /// Also save the sizes as a .twl, for `view` and `diff`
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten)]
    symbols: SymbolArgs,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    args.view.patterns.check()?;
    args.output
        .iter()
        .try_for_each(|output| crate::arguments::refuse_input_as_output(output, &[&args.path]))?;
    let trace = output::with_progress(|progress| {
        tracewell_engine::measure_size(&args.path, &args.symbols.options(), progress)
    })?;
    output::warn_of_problems(&trace);
    if let Some(path) = &args.output {
        output::with_progress(|progress| tracewell_store::save_trace(&trace, path, progress))
            .with_context(|| path.display().to_string())?;
    }
    let analysis = Analysis::new(trace);
    let source = SourceArgs::default().source(&analysis, Selection::default());
    args.view.print(&analysis, source, std::slice::from_ref(&args.path), &args.symbols)?;
    Ok(ExitCode::SUCCESS)
}

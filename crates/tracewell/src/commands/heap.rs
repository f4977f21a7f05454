use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use tracewell_analysis::heap::{INSPECTED_COLUMNS, TYPE_COLUMNS, Target};
use tracewell_analysis::relation::Scan;
use tracewell_analysis::{Analysis, Selection, views};
use tracewell_engine::{OutputKind, Overwriting};

use super::build::print_parts;
use crate::arguments::{ForceArgs, ReadingArgs};
use crate::output::{self, Format, FormatArgs, Listing};
use crate::stack_arguments::PriorityArgs;

#[derive(clap::Args)]
#[command(after_help = "\
`stacks` shows a snapshot as a tree of owners, or with `--source heap_retained` of dominators. `diff` compares two.")]
pub struct Args {
    /// Show one object, its path from the roots and its references: a number, an address as 0x…, or a type for its largest object
    #[arg(long, value_name = "OBJECT")]
    object: Option<String>,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    priority: PriorityArgs,
    /// Take a snapshot of this running .NET process, which pauses for a full collection
    #[arg(short, long, conflicts_with = "files")]
    pid: Option<u32>,
    /// Where to save that snapshot, as a .gcdump or a .twl [default: heap-PID.gcdump]
    #[arg(short, long, value_name = "FILE", requires = "pid", conflicts_with = "files")]
    output: Option<PathBuf>,
    #[command(flatten)]
    force: ForceArgs,
    /// A .gcdump, a .heapsnapshot, or a .twl that holds one
    #[arg(value_name = "FILE", required_unless_present = "pid")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    reading: ReadingArgs,
}

fn print_object(analysis: &Analysis, selection: &Selection, object: &str, format: &FormatArgs) -> Result<()> {
    let rows = analysis.inspect(selection, &Target::parse(object))?;
    if format.format != Format::Table {
        return format.print(&Listing::new(analysis, Scan::all(&rows), &[]));
    }
    let parts = [
        ("owner", "Kept alive by, from the roots down"),
        ("object", "The object"),
        ("referrer", "Referred to by"),
        ("referent", "Refers to"),
    ];
    print_parts(
        analysis,
        &rows,
        "role",
        parts.map(|(role, title)| (role, title, INSPECTED_COLUMNS)),
        format.top,
    )
}

pub fn run(args: &Args) -> Result<ExitCode> {
    if let [first, second, ..] = &args.files[..] {
        let problem = format!(
            "this shows one snapshot; to compare two, use `tracewell diff {} {}`",
            first.display(),
            second.display()
        );
        return Err(tracewell_analysis::Error::Request(problem).into());
    }
    let mut files = args.files.clone();
    if let Some(pid) = args.pid {
        let file = args.output.clone().unwrap_or_else(|| format!("heap-{pid}.gcdump").into());
        Overwriting::of_files(args.force.replacing(), &args.files).check(&file, OutputKind::HeapSnapshot)?;
        output::with_progress(|progress| tracewell_engine::save_live_heap(pid, &file, progress))?;
        output::note(format_args!("Saved {}", file.display()));
        files.push(file);
    }
    let analysis = args.priority.apply(Analysis::new(args.reading.open_trace(&files)?))?;
    let selection = args.reading.selection(&analysis.trace)?;
    match &args.object {
        Some(object) => print_object(&analysis, &selection, object, &args.format)?,
        None => {
            args.format.print(&Listing::new(
                &analysis,
                Scan::all(&analysis.heap_types(&selection)?),
                TYPE_COLUMNS,
            ))?;
            output::explain_gaps(views::find("heap_objects")?, &analysis, false)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

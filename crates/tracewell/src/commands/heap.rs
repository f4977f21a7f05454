use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use tracewell_analysis::heap::{INSPECTED_COLUMNS, TYPE_COLUMNS, Target};
use tracewell_analysis::views::heap::HEAP_OBJECTS;
use tracewell_answers::Question;
use tracewell_base::Replacing;
use tracewell_engine::{OutputKind, Overwriting};
use tracewell_query::Scan;

use crate::arguments::{ForceArgs, ReadingArgs};
use crate::output::parts::{Part, print_parts};
use crate::output::{self, Format, FormatArgs, Listing, SortArgs};
use crate::stack_arguments::PriorityArgs;

#[derive(Default, clap::Args)]
#[command(after_help = "\
`stacks` shows a snapshot as a tree of owners, or with `--source heap_retained` of dominators. `diff` compares two.")]
pub struct Args {
    /// Show one object, its path from the roots and its references: a number, an address as 0x…, or a type for its largest object
    #[arg(long, value_name = "OBJECT")]
    object: Option<String>,
    /// Keep the rows for which COLUMN OP VALUE holds; may be repeated
    #[arg(long = "where", value_name = "CONDITION")]
    conditions: Vec<String>,
    #[command(flatten)]
    order: SortArgs,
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

impl Args {
    pub fn of_process(pid: u32, file: PathBuf, replacing: Replacing) -> Self {
        Self { pid: Some(pid), output: Some(file), force: replacing.into(), ..Self::default() }
    }
}

fn print_object(listing: &Listing, format: &FormatArgs) -> Result<()> {
    if format.format != Format::Table {
        return format.print(listing);
    }
    let part = |value, title| Part { value, title, columns: INSPECTED_COLUMNS };
    let parts = [
        part("owner", "Kept alive by, from the roots down"),
        part("object", "The object"),
        part("referrer", "Referred to by"),
        part("referent", "Refers to"),
    ];
    print_parts(&listing.scan, "role", &parts, format.top)
}

pub fn run(args: &Args) -> Result<ExitCode> {
    args.format.format.check_stdout()?;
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
    let subject = args.priority.apply(args.reading.open_without_symbols(&files)?)?;
    let selection = args.reading.selection(&subject.analysis.trace)?;
    let listing = |question: Question, columns: &[&str]| {
        Listing::new(Scan::new(subject.rows(&question)?).matching(&args.conditions)?, columns)
            .sorted(args.order.sort())
    };
    match &args.object {
        Some(object) => print_object(
            &listing(Question::HeapObject { target: Target::parse(object), selection }, &[])?,
            &args.format,
        )?,
        None => {
            args.format.print(&listing(Question::HeapTypes(selection), TYPE_COLUMNS)?)?;
            output::notes(&subject.gaps(&HEAP_OBJECTS, false)?);
        }
    }
    Ok(ExitCode::SUCCESS)
}

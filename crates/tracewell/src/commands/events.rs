use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use tracewell_analysis::Selection;
use tracewell_analysis::views::all_events::ALL_EVENTS;
use tracewell_answers::{Loaded, title};
use tracewell_base::FastSet;
use tracewell_model::Severity;
use tracewell_record::{Follower, Growth, Wanted};

use crate::arguments::{TraceArgs, journal_of};
use crate::output::{self, stream::Stream};
use crate::row_arguments::RowArgs;

#[derive(clap::Args)]
pub struct Args {
    /// Only events whose provider, or table, matches this regular expression
    #[arg(long, value_name = "PATTERN")]
    provider: Option<String>,
    /// Only events whose name matches this regular expression
    #[arg(long, value_name = "PATTERN")]
    name: Option<String>,
    /// Only events whose fields hold this text
    #[arg(long)]
    text: Option<String>,
    /// Show each event's stack in a table too
    #[arg(long)]
    stacks: bool,
    /// If FILE is the output or the name of a running recording, go on printing its events as they come
    #[arg(short, long, conflicts_with_all = ["by", "measure", "depth", "sort", "output"])]
    follow: bool,
    #[command(flatten)]
    rows: RowArgs,
    #[command(flatten)]
    trace: TraceArgs,
}

fn follow(args: &Args, journal: &Path, conditions: Vec<String>) -> Result<()> {
    ensure!(
        !cfg!(windows),
        "--follow cannot read a recording of Windows yet; without it, this lists what there is so far"
    );
    let query =
        args.rows.query(&ALL_EVENTS, Selection { conditions, ..args.trace.reading.fixed_selection()? });
    let mut follower = Follower::new(journal, Wanted::NewRows);
    let mut stream = Stream::new(&args.rows.format)?;
    let (mut told, mut is_first) = (FastSet::default(), true);
    while !stream.is_full() {
        let loaded = match follower.wait(Duration::MAX)? {
            Growth::Trace(trace) => Loaded::new(*trace, Vec::new()),
            Growth::Nothing | Growth::Ended => break,
        };
        let is_past = query.selection.to_ns.is_some_and(|to_ns| loaded.trace.manifest.duration_ns > to_ns);
        let problems =
            loaded.trace.names.diagnostics.iter().filter(|problem| problem.level() > Severity::Info);
        if problems.filter(|problem| told.insert(problem.name.clone())).count() > 0 {
            output::notes(&loaded.notes);
        }
        let (listing, lacking) = loaded.into_subject().rows_of_piece(&query)?;
        stream.print(&if args.stacks { listing.with_main("stack") } else { listing })?;
        if std::mem::take(&mut is_first) {
            lacking
                .iter()
                .for_each(|field| output::note(format_args!("No event has had the field `{field}` so far.")));
        }
        if is_past {
            break;
        }
    }
    stream.finish()
}

pub fn run(args: &Args) -> Result<ExitCode> {
    // The fields are searched as JSON, in which `\` and `"` are escaped.
    let text = args.text.as_deref().map(|text| serde_json::Value::from(text).to_string());
    let quoted = |pattern: &Option<String>| pattern.as_ref().map(|pattern| format!("\"{pattern}\""));
    let tests =
        [("provider ~", quoted(&args.provider)), ("event ~", quoted(&args.name)), ("fields contains", text)];
    let conditions =
        tests.into_iter().filter_map(|(test, value)| Some(format!("{test} {}", value?))).collect();
    match &args.trace.files[..] {
        [file]
            if args.follow
                && let Some(journal) = journal_of(file) =>
        {
            follow(args, &journal, conditions)?
        }
        files => {
            args.rows.print(&ALL_EVENTS, &args.trace, args.stacks.then_some("stack"), conditions)?;
            if args.follow {
                output::note(format_args!(
                    "{} is no running recording, so nothing more will come.",
                    title(files)
                ));
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

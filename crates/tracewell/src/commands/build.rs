//! `report build`, whose rows are of several kinds and so print as several tables.

use std::path::Path;

use anyhow::Result;
use tracewell_analysis::build::{self, SECTIONS};
use tracewell_analysis::views::View;
use tracewell_answers::Pair;
use tracewell_query::Scan;

use crate::arguments::TraceArgs;
use crate::output::parts::{Part, print_parts};
use crate::output::{self, Listing};
use crate::row_arguments::RowArgs;

const CHANGES_SHOWN: usize = 10;
const CHANGE_COLUMNS: [&str; 6] =
    ["change_ns", "base_ns", "test_ns", "cpu_change_ns", "base_count", "test_count"];

pub fn overview(view: &View, trace: &TraceArgs, args: &RowArgs) -> Result<()> {
    let subject = trace.open_without_symbols()?;
    let most = args.format.top.map_or(build::OVERVIEW_ROWS, |top| if top == 0 { usize::MAX } else { top });
    let rows = Scan::new(subject.analysis.build_overview(&trace.selection(&subject)?, most)?);
    let parts =
        SECTIONS.map(|section| Part { value: section.name, title: section.title, columns: section.columns });
    print_parts(&rows, "section", &parts, Some(0))?;
    if !rows.is_empty()? {
        output::note(
            "For every row: report build_serial, build_chain, build_steps, build_tools or build_commands.",
        );
    } else if !view.is_empty(&subject.analysis)? {
        output::note("No process started in this time. Name the build's outermost process with --process.");
    }
    output::notes(&subject.gaps(view, false)?);
    Ok(())
}

pub fn compare(trace: &TraceArgs, other: &Path, args: &RowArgs) -> Result<()> {
    let inputs = [&trace.files[..], &[other.into()]].concat();
    let printer =
        args.output.destination(&trace.reading, &inputs).for_rows(args.format.format, args.format.top)?;
    let base = trace.open_without_symbols()?;
    let selection = trace.selection(&base)?;
    let test = trace.reading.open_without_symbols(&[other.into()])?;
    let rows = Scan::new(Pair::new(base.into(), test.into()).builds(&selection)?);
    let named = [&CHANGE_COLUMNS[..], &["name"]].concat();
    if !args.is_plain_table(&printer) {
        return args.print_rows(
            &printer,
            Listing::new(rows.matching(&args.conditions)?, &[&["section"], &named[..]].concat()),
        );
    }
    let commands = [&CHANGE_COLUMNS[..], &["target", "command_line"]].concat();
    let parts = [
        Part { value: "total", title: "From the first build to the second", columns: &named },
        Part { value: "tool", title: "Tools that changed most", columns: &named },
        Part { value: "command", title: "Commands that changed most", columns: &commands },
    ];
    print_parts(&rows, "section", &parts, args.format.top.or(Some(CHANGES_SHOWN)))
}

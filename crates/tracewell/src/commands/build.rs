//! `report build`, whose rows are of several kinds and so print as several tables.

use std::path::Path;

use anyhow::Result;
use tracewell_analysis::build::{self, SECTIONS};
use tracewell_analysis::relation::Scan;
use tracewell_analysis::views::View;
use tracewell_analysis::{Analysis, Relation, Selection};

use super::report::RowArgs;
use crate::arguments::TraceArgs;
use crate::output::{self, Format, Listing};

const CHANGES_SHOWN: usize = 10;

/// The value that its rows share, a title and the columns to show.
type Part<'a> = (&'a str, &'a str, &'a [&'a str]);

pub fn print_parts<'a>(
    analysis: &Analysis,
    rows: &dyn Relation,
    column: &str,
    parts: impl IntoIterator<Item = Part<'a>>,
    top: Option<usize>,
) -> Result<()> {
    output::to_stdout_with_styles(|out| {
        for (section, title, columns) in parts {
            let only =
                Selection { conditions: vec![format!("{column} = {section}")], ..Selection::default() };
            let scan = Scan::new(analysis, rows, &only)?;
            if !scan.is_empty()? {
                writeln!(out, "{}", console::style(title).bold())?;
                Listing::new(analysis, scan, columns).write(out, Format::Table, top)?;
                writeln!(out)?;
            }
        }
        Ok(())
    })
}

pub fn overview(view: &View, trace: &TraceArgs, args: &RowArgs) -> Result<()> {
    let analysis = trace.open_without_symbols()?;
    let selection = trace.reading.selection(&analysis.trace)?;
    let most = args.format.top.map_or(build::OVERVIEW_ROWS, |top| if top == 0 { usize::MAX } else { top });
    let rows = analysis.build_overview(&selection, most)?;
    let parts = SECTIONS.map(|section| (section.name, section.title, section.columns));
    print_parts(&analysis, &*rows, "section", parts, Some(0))?;
    if rows.row_count() > 0 {
        output::note(
            "For every row: report build_serial, build_chain, build_steps, build_tools or build_commands.",
        );
    } else if !view.is_empty(&analysis)? {
        output::note("No process started in this time. Name the build's outermost process with --process.");
    }
    output::explain_gaps(view, &analysis, false)
}

pub fn compare(trace: &TraceArgs, other: &Path, args: &RowArgs) -> Result<()> {
    let base = trace.open_without_symbols()?;
    let selection = trace.reading.selection(&base.trace)?;
    let test = Analysis::new(trace.reading.open_trace(&[other.into()])?);
    let rows = build::compare(&*base.build(&selection)?, &*test.build(&selection)?, selection.range());
    let named = ["change_ns", "base_ns", "test_ns", "cpu_change_ns", "base_count", "test_count", "name"];
    if !args.is_plain_table() {
        let only = Selection { conditions: args.conditions.clone(), ..Selection::default() };
        return args.print_rows(&base, Scan::new(&base, &rows, &only)?, &[&["section"], &named[..]].concat());
    }
    let commands = [&named[..6], &["command_line"]].concat();
    let parts: [Part<'_>; 3] = [
        ("total", "From the first build to the second", &named),
        ("tool", "Tools that changed most", &named),
        ("command", "Commands that changed most", &commands),
    ];
    print_parts(&base, &rows, "section", parts, args.format.top.or(Some(CHANGES_SHOWN)))
}

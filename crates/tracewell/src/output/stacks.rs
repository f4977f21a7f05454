//! Stack views as tables, folded stacks and flame graphs.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::{Result, ensure};
use inferno::flamegraph;
use tracewell_analysis::relation::Scan;
use tracewell_analysis::stacks::{Arrangement, StackSource, StackView, Stacks};
use tracewell_analysis::{Analysis, Rows, Unit};

use super::{Format, Listing, human};

pub const BY_NAME_COLUMNS: &[&str] = &["exc_percent", "exc", "inc_percent", "inc", "name"];
const TREE_COLUMNS: &[&str] = &["inc_percent", "inc", "exc_percent", "exc", "name"];
/// A tree for people leaves out calls under this share, unless they ask for a number of rows.
const TREE_MIN_PERCENT: f64 = 1.0;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum StackFormat {
    /// For people: the main columns of the top rows
    Table,
    /// Every column of every row
    Csv,
    /// The same, as an array of objects
    Json,
    /// A line for each stack, as flame graph tools read
    Folded,
    /// A flame graph
    Svg,
}

#[derive(clap::Args)]
pub struct StackFormatArgs {
    /// How to print it
    #[arg(long, value_enum, ignore_case = true, default_value = "table")]
    pub format: StackFormat,
    /// Print only the first rows; 0 is all. Without it, only a table is cut short
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Show only these columns, such as name,inc,when
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    columns: Vec<String>,
}

impl StackFormatArgs {
    /// Whether it prints whole stacks and not rows.
    pub fn is_of_stacks(&self) -> bool {
        matches!(self.format, StackFormat::Folded | StackFormat::Svg)
    }

    pub fn shows_when(&self) -> bool {
        let is_for_programs = matches!(self.format, StackFormat::Csv | StackFormat::Json);
        self.columns.iter().any(|name| name.trim().eq_ignore_ascii_case("when"))
            || (is_for_programs && self.columns.is_empty())
    }

    fn write(
        &self,
        out: &mut dyn Write,
        analysis: &Analysis,
        rows: &Rows,
        columns: &[&str],
        top: Option<usize>,
    ) -> Result<()> {
        let format = match self.format {
            StackFormat::Csv => Format::Csv,
            StackFormat::Json => Format::Json,
            _ => Format::Table,
        };
        let chosen: Vec<&str> = self.columns.iter().map(String::as_str).collect();
        Listing::new(analysis, Scan::all(rows), columns).with_only(&chosen).write(out, format, top)
    }

    pub fn write_rows(
        &self,
        out: &mut dyn Write,
        analysis: &Analysis,
        rows: &Rows,
        columns: &[&str],
    ) -> Result<()> {
        self.write(out, analysis, rows, columns, self.top)
    }

    pub fn write_tree(&self, out: &mut dyn Write, analysis: &Analysis, view: &StackView) -> Result<()> {
        if self.format != StackFormat::Table || self.top.is_some() {
            return self.write_rows(out, analysis, &view.call_tree(0.0), TREE_COLUMNS);
        }
        let rows = view.call_tree(TREE_MIN_PERCENT);
        self.write(out, analysis, &rows, TREE_COLUMNS, Some(0))?;
        if rows.batch.rows < view.tree.entries().len() {
            writeln!(
                out,
                "Calls under {TREE_MIN_PERCENT}% of the top row are left out; `--top 0` shows all."
            )?;
        }
        Ok(())
    }
}

pub fn headline(stacks: &Stacks) -> String {
    match stacks.unit {
        Unit::Bytes if stacks.broken_count == 0.0 => format!(
            "{} in {}",
            human::bytes(stacks.profile.total()),
            human::counted(stacks.count.round(), "item")
        ),
        unit if stacks.events.is_empty() && unit != Unit::Count => format!(
            "{} in {}; {}",
            human::number(stacks.profile.total(), unit),
            human::counted(stacks.count.round(), "row"),
            stacks.quality()
        ),
        _ => format!("{}; {}", human::counted(stacks.count, "sample"), stacks.quality()),
    }
}

/// The functions in which most CPU time was spent, for the end of a recording.
pub fn write_top_functions(out: &mut dyn Write, analysis: &Analysis, count: usize) -> Result<()> {
    let stacks = analysis.stacks(&StackSource::default())?;
    writeln!(out, "{}", headline(&stacks))?;
    let rows = stacks.arranged(&Arrangement::default())?.top_functions(count);
    if rows.batch.rows > 0 {
        Listing::new(analysis, Scan::all(&rows), BY_NAME_COLUMNS).write(out, Format::Table, Some(0))?;
    }
    Ok(())
}

/// A semicolon in a name would split it in two.
fn folded(frames: &[&str]) -> String {
    frames.iter().map(|name| human::printable(name).replace(';', ":")).collect::<Vec<_>>().join(";")
}

pub fn write_folded(out: &mut dyn Write, view: &StackView) -> Result<()> {
    let mut result = Ok(());
    view.tree.for_each_path(|frames, cost| {
        if result.is_ok() {
            result = writeln!(out, "{} {}", folded(frames), cost.metric);
        }
    });
    Ok(result?)
}

/// With a `base`, widths are the test's, and red marks what grew.
pub fn write_flame_graph(
    out: &mut dyn Write,
    title: &str,
    base: Option<&StackView>,
    view: &StackView,
) -> Result<()> {
    let sides: Vec<&StackView> = base.into_iter().chain([view]).collect();
    let mut costs: BTreeMap<String, [f64; 2]> = BTreeMap::new();
    for (side, view) in sides.iter().enumerate() {
        view.tree.for_each_path(|frames, cost| {
            // Without its spaces, no name can be taken for one of the line's numbers.
            let stack = if frames.is_empty() { "(no stack)".into() } else { folded(frames) };
            let stack = match stack.rsplit_once(' ') {
                Some((start, end)) if end.parse::<f64>().is_ok() => format!("{start}\u{a0}{end}"),
                _ => stack,
            };
            costs.entry(stack).or_default()[side] += cost.metric.max(0.0);
        });
    }
    ensure!(costs.values().any(|cost| cost[sides.len() - 1] > 0.0), "there are no stacks to draw");

    // The drawing takes whole numbers.
    let (count_name, scale) = match view.unit {
        Unit::Duration => ("µs", 1e-3),
        Unit::Bytes => ("bytes", 1.0),
        _ if costs.values().flatten().all(|cost| cost.fract() == 0.0) => ("samples", 1.0),
        _ => ("thousandths", 1e3),
    };
    let lines: Vec<String> = costs
        .into_iter()
        .map(|(stack, cost)| {
            cost[..sides.len()].iter().fold(stack, |line, cost| format!("{line} {:.0}", cost * scale))
        })
        .collect();

    let mut options = flamegraph::Options::default();
    (options.title, options.count_name) = (human::printable(title).into(), count_name.into());
    options.deterministic = true;
    Ok(flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), out)?)
}

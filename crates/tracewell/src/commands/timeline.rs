use std::process::ExitCode;

use anyhow::Result;
use tracewell_analysis::views::{self, cpu};
use tracewell_analysis::{Error, Selection};
use tracewell_answers::{GroupPath, TimelineQuery};
use tracewell_query::graph::{Chart, Graph, MAX_STEPS, Timeline};
use tracewell_query::{Rows, Unit};

use crate::arguments::{OutputArgs, TraceArgs};
use crate::output::chart::write_chart;
use crate::output::stacks::StackFormat;
use crate::output::{self, Format, Listing};

#[derive(clap::Args)]
pub struct Args {
    /// The view to draw
    #[arg(long, value_name = "TABLE", default_value = cpu::CPU_SAMPLED.name)]
    source: String,
    /// A series for each value of this column [default: as in the viewer]
    #[arg(long, value_name = "COLUMN")]
    by: Option<String>,
    /// Keep the rows for which COLUMN OP VALUE holds; may be repeated
    #[arg(long = "where", value_name = "CONDITION")]
    conditions: Vec<String>,
    /// Into how many steps the time is cut
    #[arg(long, value_name = "N", default_value_t = 320, value_parser = clap::value_parser!(u64).range(1..=MAX_STEPS as u64))]
    steps: u64,
    /// How many series to keep apart; the smaller ones are summed as `other`, or for readings left out
    #[arg(long, value_name = "N", default_value_t = 7, value_parser = clap::value_parser!(u64).range(1..=1000))]
    series: u64,
    /// How to print it
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    format: Format,
    /// Draw it as SVG, as a name after -o that ends in .svg does
    #[arg(long, conflicts_with = "format")]
    svg: bool,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    trace: TraceArgs,
}

fn rows(timeline: &Timeline) -> Rows {
    let steps = timeline.series.first().map_or(0, |series| series.values.len());
    let length_ns = i128::from(timeline.to_ns) - i128::from(timeline.from_ns);
    let start_ns =
        |step: usize| (i128::from(timeline.from_ns) + length_ns * step as i128 / steps as i128) as i64;
    let each = || (0..steps).flat_map(|step| timeline.series.iter().map(move |series| (step, series)));
    Rows::default()
        .with_numbers(
            "time_ns",
            Unit::Time,
            "When the step begins.",
            each().map(|(step, _)| Some(start_ns(step))),
        )
        .with_numbers(
            "duration_ns",
            Unit::Duration,
            "How long it is.",
            each().map(|(step, _)| Some(start_ns(step + 1).saturating_sub(start_ns(step)))),
        )
        .with("series", "Whose value this is.", each().map(|(_, series)| Some(&*series.name)))
        .with_numbers(
            "value",
            timeline.unit,
            format!("The mean in the step: {}.", timeline.label),
            each().map(|(step, series)| series.values[step]),
        )
}

/// With the title of its view.
fn answer(args: &Args) -> Result<(&'static str, Timeline)> {
    let view = views::find(&args.source)?;
    let usual_split = match view.graph {
        Some(Graph::Chart { by, .. }) => by,
        Some(Graph::Lanes(style)) => Some(style.label),
        Some(Graph::Marks) => None,
        None => return Err(Error::Request(format!("the view `{}` has no graph", view.name)).into()),
    };
    let subject = args.trace.open()?;
    tracewell_analysis::require_times(&subject.analysis.trace, "it has no graph")?;
    let selection = Selection { conditions: args.conditions.clone(), ..args.trace.selection(&subject)? };
    let query = TimelineQuery {
        split: args.by.clone().or(usual_split.map(String::from)),
        steps: args.steps as usize,
        series: args.series as usize,
    };
    let timeline = subject.timeline(&GroupPath { selection, ..GroupPath::whole(view) }, &query)?;
    output::notes(&subject.gaps(view, false)?);
    if let Some(Graph::Chart { chart: Chart::Busy { label }, .. }) = view.graph
        && label != timeline.label
    {
        output::note(format_args!("The values are not {label}, but {}.", timeline.label));
    }
    Ok((view.title, timeline))
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let destination = args.output.destination(&args.trace.reading, &args.trace.files);
    let is_named_svg = destination.file().and_then(StackFormat::of_name) == Some(StackFormat::Svg);
    if args.svg || (is_named_svg && args.format == Format::Table) {
        destination.check(StackFormat::Svg)?;
        let (title, timeline) = answer(args)?;
        destination.write(StackFormat::Svg, |out| write_chart(out, title, &timeline))?;
    } else {
        let printer = destination.for_rows(args.format, Some(0))?;
        printer.print(&Listing::of(rows(&answer(args)?.1), &[]))?;
    }
    Ok(ExitCode::SUCCESS)
}

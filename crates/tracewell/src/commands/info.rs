use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;
use tracewell_analysis::views::Advice;
use tracewell_answers::{Facts, Problem, ViewState};
use tracewell_base::printable;
use tracewell_query::Rows;

use crate::arguments::TraceArgs;
use crate::output::{self, Format, Listing, human};

#[derive(clap::Args)]
pub struct Args {
    /// How to print it
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    format: Format,
    #[command(flatten)]
    trace: TraceArgs,
}

/// This is the JSON form: add fields, never change one.
#[derive(Serialize)]
struct Summary {
    #[serde(flatten)]
    facts: Facts,
    views: Vec<ViewStatus>,
    diagnostics: Vec<Problem>,
}

#[derive(Serialize)]
struct ViewStatus {
    name: &'static str,
    question: &'static str,
    rows: usize,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_estimate: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    why_empty: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    remedy: Option<String>,
    caveats: Vec<Advice>,
}

impl ViewStatus {
    fn new(ViewState { view, count, empty, caveats }: ViewState) -> Self {
        let (why_empty, remedy) = empty.map(|advice| (advice.why, advice.remedy)).unzip();
        Self {
            name: view.name,
            question: view.question,
            rows: count.rows,
            is_estimate: count.is_estimate,
            why_empty,
            remedy,
            caveats,
        }
    }
}

pub fn run(args: &Args) -> Result<ExitCode> {
    args.format.check_stdout()?;
    let subject = args.trace.open_without_symbols()?;
    let views = subject.view_states()?.into_iter().map(ViewStatus::new).collect();
    let summary = Summary { facts: subject.facts(), views, diagnostics: subject.problems() };
    output::to_stdout(|out| match args.format {
        Format::Table => write_for_people(out, &summary),
        Format::Csv => write_csv(out, &summary),
        Format::Parquet | Format::Arrow => args.format.write(out, &listing(&summary)?, None),
        Format::Json => Ok(writeln!(out, "{}", serde_json::to_string_pretty(&summary)?)?),
    })?;
    Ok(ExitCode::SUCCESS)
}

fn write_facts(out: &mut dyn Write, facts: &Facts) -> Result<()> {
    let machine = &facts.machine;
    let machine = [
        machine.name.clone(),
        machine.os.clone(),
        machine.arch.clone(),
        machine.cpus.map(|cpus| human::counted(cpus.into(), "CPU")),
        machine.memory_bytes.map(|bytes| human::bytes(bytes as f64)),
    ];
    let started =
        facts.origin_unix_ns.and_then(|time_ns| jiff::Timestamp::from_nanosecond(time_ns.into()).ok());
    let lines = [
        ("Source", Some(facts.source.to_owned())),
        ("Machine", Some(machine.into_iter().flatten().collect::<Vec<_>>().join(", "))),
        ("Command", facts.command.clone()),
        ("Notes", facts.notes.clone()),
        ("Started", started.map(|time| time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string())),
        ("Duration", Some(human::duration(facts.duration_ns.saturating_sub(facts.start_ns) as f64))),
        (
            "Trimmed",
            (facts.start_ns > 0).then(|| {
                let [from, to] =
                    [facts.start_ns, facts.duration_ns].map(|time_ns| human::duration(time_ns as f64));
                format!("from {from} to {to}")
            }),
        ),
        ("Records", Some(human::count(facts.records as f64))),
        ("Lost events", Some(human::count(facts.lost_events as f64))),
        ("Enabled", facts.enabled.as_ref().map(|flags| flags.join("+"))),
        (
            "Sampled",
            facts.sample_interval_ns.map(|interval| format!("every {}", human::duration(interval as f64))),
        ),
    ];
    for (label, fact) in lines {
        if let Some(fact) = fact.filter(|fact| !fact.is_empty()) {
            writeln!(out, "{label:<13}{}", printable(&fact))?;
        }
    }
    Ok(())
}

fn write_for_people(out: &mut dyn Write, summary: &Summary) -> Result<()> {
    write_facts(out, &summary.facts)?;
    writeln!(out, "\nViews")?;
    for view in summary.views.iter().filter(|view| view.rows > 0) {
        let rows = format!("{}{}", if view.is_estimate { "~" } else { "" }, human::count(view.rows as f64));
        writeln!(out, "  {:<20}{rows:>12}  {}", view.name, view.question)?;
        view.caveats.iter().try_for_each(|caveat| writeln!(out, "{:36}{}", "", caveat.why))?;
    }
    let mut reasons: Vec<(_, Vec<&str>)> = Vec::new();
    for view in &summary.views {
        let Some(reason) = view.why_empty.as_ref().zip(view.remedy.as_ref()) else { continue };
        match reasons.iter_mut().find(|(known, _)| *known == reason) {
            Some((_, names)) => names.push(view.name),
            None => reasons.push((reason, vec![view.name])),
        }
    }
    if !reasons.is_empty() {
        writeln!(out, "\nEmpty views")?;
    }
    for ((why, remedy), names) in reasons {
        writeln!(out, "  {}: {why}\n      {remedy}", names.join(", "))?;
    }

    if !summary.diagnostics.is_empty() {
        writeln!(out, "\nDiagnostics")?;
    }
    for problem in &summary.diagnostics {
        let count = human::count(problem.count as f64);
        let message = printable(&problem.message);
        writeln!(out, "  {:<20}{count:>12}  {message}", printable(&problem.severity))?;
        if let Some(remedy) = &problem.remedy {
            writeln!(out, "{:36}{}", "", printable(remedy))?;
        }
    }
    Ok(())
}

/// Every value of the JSON form, under a path such as `views.samples.rows`.
fn flattened(summary: &Summary) -> Result<Vec<(String, Value)>> {
    fn flatten(path: &str, value: &Value, rows: &mut Vec<(String, Value)>) {
        let below = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
        match value {
            Value::Object(members) => {
                members.iter().for_each(|(key, value)| flatten(&below(key), value, rows))
            }
            Value::Array(items) => {
                for item in items {
                    flatten(&item["name"].as_str().map_or_else(|| path.to_owned(), below), item, rows);
                }
            }
            plain => rows.push((path.into(), plain.clone())),
        }
    }

    let mut rows = Vec::new();
    flatten("", &serde_json::to_value(summary)?, &mut rows);
    Ok(rows)
}

fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}

fn write_csv(out: &mut dyn Write, summary: &Summary) -> Result<()> {
    let rows = flattened(summary)?.into_iter().map(|(name, value)| match value {
        Value::String(text) => [name, output::inert(&text).into()],
        other => [name, text_of(&other).unwrap_or_default()],
    });
    let heading = ["name".into(), "value".into()];
    Ok(out.write_all(&output::csv_text(std::iter::once(heading).chain(rows))?)?)
}

fn listing(summary: &Summary) -> Result<Listing> {
    let facts = flattened(summary)?;
    let rows = Rows::default()
        .with("name", "Its path in the JSON form.", facts.iter().map(|(name, _)| Some(&**name)))
        .with("value", "Its value, as text.", facts.iter().map(|(_, value)| text_of(value)));
    Ok(Listing::of(rows, &[]))
}

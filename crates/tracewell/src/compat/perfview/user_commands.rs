//! PerfView's built-in user commands. Those that save stacks or events write beside the trace, under PerfView's names.

use std::io::Write;
use std::ops::ControlFlow;
use std::process::ExitCode;

use anyhow::Result;
use tracewell_analysis::Selection;
use tracewell_analysis::views::all_events::ALL_EVENTS;
use tracewell_answers::stacks::StackQuery;
use tracewell_base::Replacing;
use tracewell_engine::{OpenOptions, Overwriting, StagedFiles};
use tracewell_query::Relation;

use crate::compat::{cells, check_text, force_options, number, open, print, run_own, unsupported};
use crate::output;

pub const NAMES: &str = "SaveCPUStacks SaveCPUStacksAsCsv DumpEventsAsXml NetperfToSpeedScope GCStats JITStats DirectorySize ImageSize \
    LookupSymbolsFor ListPublishedProviders";
const BY_NAME_COLUMNS: [&str; 7] = ["Name", "Exc", "Exc%", "Inc", "Inc%", "First", "Last"];

fn beside(trace: &str, ending: &str) -> String {
    let endings = [".zip", ".etl", ".twl", ".nettrace", ".netperf"];
    format!("{}.{ending}", endings.iter().fold(trace, |name, known| name.strip_suffix(known).unwrap_or(name)))
}

/// Writes a file that is made from `trace`. Every such file begins with `start`.
fn save(
    trace: &str,
    path: &str,
    start: &str,
    replacing: Replacing,
    write: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<ExitCode> {
    let overwriting = Overwriting::new(replacing, &[trace], &OpenOptions::default());
    check_text(&overwriting, path.as_ref(), "an earlier output of this command", |head| {
        head.starts_with(start)
    })?;
    let mut staged = StagedFiles::default();
    crate::compat::save(&mut staged, path.as_ref(), write)?;
    staged.commit()?;
    print(format_args!("{path}\n"))
}

/// PerfView's metric is milliseconds.
fn write_by_name(trace: &String, processes: &[String], out: &mut dyn Write) -> Result<()> {
    let subject = open(std::slice::from_ref(trace), true, &[])?;
    let query = StackQuery {
        selection: Selection { processes: processes.to_vec(), ..Selection::default() },
        ..StackQuery::default()
    };
    let rows = subject.stacks(&query)?.rows()?;
    let positions =
        ["exc", "exc_percent", "inc", "inc_percent", "first_ns", "last_ns"].map(|name| rows.find(name));
    let (positions, name) = (positions.into_iter().collect::<Result<Vec<_>, _>>()?, rows.find("name")?);
    let lines = cells(&rows).map(|row| {
        let amounts = positions
            .iter()
            .zip([1e6, 1.0, 1e6, 1.0, 1e6, 1e6])
            .map(|(&at, unit)| format!("{:.3}", number(&row[at]) / unit));
        Vec::from_iter([output::inert(&row[name].to_string()).into_owned()].into_iter().chain(amounts))
    });
    let header = BY_NAME_COLUMNS.map(String::from).to_vec();
    Ok(out.write_all(&output::csv_text([header].into_iter().chain(lines))?)?)
}

fn attribute(name: &str, value: &str) -> String {
    let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    let value = value
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('"', "&quot;")
        .replace(char::is_control, " ");
    format!(" {}{name}=\"{value}\"", if name.starts_with(char::is_alphabetic) { "" } else { "_" })
}

fn write_events(trace: &String, out: &mut dyn Write) -> Result<()> {
    const COLUMNS: [(&str, &str); 7] = [
        ("time_ns", "MSec"),
        ("pid", "PID"),
        ("process", "PName"),
        ("tid", "TID"),
        ("provider", "ProviderName"),
        ("event", "EventName"),
        ("fields", ""),
    ];
    let analysis = open(std::slice::from_ref(trace), false, &[])?.analysis;
    let opened = ALL_EVENTS.scan(&analysis, &Selection::default(), &[])?;
    let positions =
        COLUMNS.iter().map(|(name, _)| opened.relation.find(name)).collect::<Result<Vec<_>, _>>()?;
    let render = |batch: tracewell_model::Batch| {
        let cells = |row| {
            let columns = positions.iter().zip(&batch.columns);
            Vec::from_iter(columns.map(|(&field, column)| opened.field(field).value(column, row)))
        };
        let element = |row: Vec<tracewell_query::Value<'_>>| {
            let mut all: serde_json::Map<_, _> =
                (1..6).map(|at| (COLUMNS[at].1.into(), row[at].to_string().into())).collect();
            for (name, value) in
                serde_json::from_str::<serde_json::Map<_, _>>(&row[6].to_string()).unwrap_or_default()
            {
                all.entry(name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_")).or_insert(value);
            }
            let all = all.iter().filter(|(name, _)| *name != "MSec");
            let attributes = all.map(|(name, value)| {
                attribute(name, &value.as_str().map_or_else(|| value.to_string(), String::from))
            });
            format!("  <Event MSec=\"{:.4}\"{}/>\n", number(&row[0]) / 1e6, attributes.collect::<String>())
        };
        (0..batch.rows).map(cells).map(element).collect::<String>()
    };
    writeln!(out, "<Events>")?;
    let write =
        |text: String| out.write_all(text.as_bytes()).map_or_else(ControlFlow::Break, ControlFlow::Continue);
    opened.run(&positions, render, write)?.map_or(Ok(()), Err)?;
    Ok(writeln!(out, "</Events>")?)
}

fn convert(trace: &str, ending: &str, processes: &[String], replacing: Replacing) -> Result<ExitCode> {
    let path = beside(trace, ending);
    let options = [format!("--output={path}")]
        .into_iter()
        .chain(processes.iter().map(|process| format!("--process={process}")));
    run_own(
        ["convert"]
            .into_iter()
            .chain(options.collect::<Vec<_>>().iter().map(String::as_str))
            .chain(force_options(replacing).iter().copied())
            .chain(["--", trace]),
    )?;
    print(format_args!("{path}\n"))
}

pub fn run(name: &str, arguments: &[String], replacing: Replacing) -> Result<ExitCode> {
    match (name.to_lowercase().trim_start_matches("global."), arguments) {
        ("savecpustacks", [trace, process @ ..]) => convert(trace, "perfView.xml.zip", process, replacing),
        ("netperftospeedscope", [trace]) => convert(trace, "speedscope.json", &[], replacing),
        ("savecpustacksascsv", [trace, rest @ ..]) => {
            let process = &rest[..rest.len().min(1)];
            let path = beside(trace, "perfView.csv");
            save(trace, &path, &BY_NAME_COLUMNS.join(","), replacing, |out| {
                write_by_name(trace, process, out)
            })
        }
        ("dumpeventsasxml", [trace, path @ ..]) => {
            let path = path.first().cloned().unwrap_or_else(|| beside(trace, "etl.xml"));
            save(trace, &path, "<Events>\n", replacing, |out| write_events(trace, out))
        }
        ("directorysize" | "imagesize", [path]) => run_own(["size", "--", path]),
        ("gcstats", [trace]) => run_own(["report", "gc_summary", "--", trace])
            .and_then(|_| run_own(["report", "gcs", "--", trace])),
        ("jitstats", [trace]) => run_own(["report", "jit", "--", trace]),
        ("lookupsymbolsfor", [trace, ..]) => run_own(["symbols", "--", trace]),
        ("listpublishedproviders", []) => run_own(["providers"]),
        _ => Err(unsupported(
            super::TOOL,
            &format!("the user command `{}`", [&[name.into()], arguments].concat().join(" ")),
        )),
    }
}

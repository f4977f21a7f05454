//! PerfView's built-in user commands. Those that save stacks or events write beside the trace, under PerfView's names.
//!
//! Saved stacks are made for sending, so they hold no program's arguments.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use tracewell_analysis::Selection;
use tracewell_analysis::stacks::Arrangement;
use tracewell_analysis::views::managed::{GC_GENERATIONS, GC_SUMMARY, GCS, JIT};
use tracewell_answers::Subject;
use tracewell_answers::listing::inert;
use tracewell_answers::stacks::StackQuery;
use tracewell_base::Replacing;
use tracewell_engine::{Export, OutputKind, StagedFiles};
use tracewell_query::Unit;

use super::event_xml;
use crate::files::TextFile;
use crate::host::{Command, Host};
use crate::tool::Tool;
use crate::traces;

pub const NAMES: &str = "SaveCPUStacks SaveCPUStacksAsCsv DumpEventsAsXml NetperfToSpeedScope GCStats JITStats DirectorySize ImageSize \
    LookupSymbolsFor ListPublishedProviders";
const BY_NAME_HEADER: &str = "Name,Exc,Exc%,Inc,Inc%,First,Last";
const NS_PER_MS: f64 = 1e6;

fn of_processes(processes: &[String]) -> Selection {
    Selection { processes: processes.into(), ..Selection::default() }
}

/// PerfView's times are milliseconds.
fn write_by_name(subject: &Subject, selection: Selection, out: &mut dyn Write) -> Result<()> {
    let arrangement = Arrangement { hide_arguments: true, ..Arrangement::default() };
    let answer = subject.stacks(&StackQuery { selection, arrangement, ..StackQuery::default() })?;
    let metric_scale = if answer.stacks.unit == Unit::Duration { NS_PER_MS } else { 1.0 };
    writeln!(out, "{BY_NAME_HEADER}")?;
    let mut file = csv::Writer::from_writer(out);
    for row in answer.rows()?.iter() {
        let amount = |column, scale: f64| {
            row.number(column).map_or(String::new(), |amount| format!("{:.3}", amount / scale))
        };
        file.write_record([
            inert(&row.value("name").to_string()).into_owned(),
            amount("exc", metric_scale),
            amount("exc_percent", 1.0),
            amount("inc", metric_scale),
            amount("inc_percent", 1.0),
            amount("first_ns", NS_PER_MS),
            amount("last_ns", NS_PER_MS),
        ])?;
    }
    Ok(file.flush()?)
}

/// A command that makes a file from a trace.
struct Saving<'a> {
    host: &'a dyn Host,
    trace: &'a str,
    replacing: Replacing,
}

impl Saving<'_> {
    fn files(&self) -> [PathBuf; 1] {
        [self.trace.into()]
    }

    fn beside(&self, ending: &str) -> PathBuf {
        let endings = [".zip", ".etl", ".twl", ".nettrace", ".netperf"];
        let stem = endings.iter().fold(self.trace, |name, known| name.strip_suffix(known).unwrap_or(name));
        format!("{stem}.{ending}").into()
    }

    fn export(&self, export: Export, ending: &str, processes: &[String]) -> Result<ExitCode> {
        let path = self.beside(ending);
        let overwriting = traces::opening(false).overwriting(&self.files(), self.replacing);
        overwriting.check(&path, OutputKind::Export(export))?;
        traces::convert(self.host, &self.files(), &of_processes(processes), Some(export), &path)?;
        self.host.print_path(&path)
    }

    /// Every such file begins with `start`.
    fn text(
        &self,
        path: &Path,
        start: &str,
        with_symbols: bool,
        write: impl FnOnce(&Subject, &mut dyn Write) -> Result<()>,
    ) -> Result<ExitCode> {
        let opening = traces::opening(with_symbols);
        let overwriting = opening.overwriting(&self.files(), self.replacing);
        let kind = "an earlier output of this command";
        let file = TextFile::check(&overwriting, path, kind, |head| head.starts_with(start))?;
        let subject = traces::open(self.host, &opening, &self.files())?;
        let mut staged = StagedFiles::default();
        file.save(&mut staged, |out| write(&subject, out))?;
        staged.commit()?;
        self.host.print_path(path)
    }

    fn stacks_as_csv(&self, process: Option<&String>) -> Result<ExitCode> {
        let selection = of_processes(process.cloned().as_slice());
        let path = self.beside("perfView.csv");
        self.text(&path, BY_NAME_HEADER, true, |subject, out| write_by_name(subject, selection, out))
    }

    fn events_as_xml(&self, path: Option<&String>) -> Result<ExitCode> {
        let path = path.map_or_else(|| self.beside("etl.xml"), PathBuf::from);
        self.text(&path, event_xml::START, false, |subject, out| event_xml::write(&subject.analysis, out))
    }
}

pub fn run(host: &dyn Host, name: &str, arguments: &[String], replacing: Replacing) -> Result<ExitCode> {
    let saving = |trace| Saving { host, trace, replacing };
    match (name.to_lowercase().trim_start_matches("global."), arguments) {
        ("savecpustacks", [trace, processes @ ..]) => {
            saving(trace).export(Export::PerfViewXml, "perfView.xml.zip", processes)
        }
        ("netperftospeedscope", [trace]) => saving(trace).export(Export::Speedscope, "speedscope.json", &[]),
        ("savecpustacksascsv", [trace, rest @ ..]) => saving(trace).stacks_as_csv(rest.first()),
        ("dumpeventsasxml", [trace, rest @ ..]) => saving(trace).events_as_xml(rest.first()),
        ("directorysize" | "imagesize", [path]) => host.run(Command::Size(path.as_ref())),
        ("gcstats", [trace]) => {
            host.run(Command::Report { view: &GC_SUMMARY, file: trace.as_ref() })?;
            host.run(Command::Report { view: &GCS, file: trace.as_ref() })?;
            host.run(Command::Report { view: &GC_GENERATIONS, file: trace.as_ref() })
        }
        ("jitstats", [trace]) => host.run(Command::Report { view: &JIT, file: trace.as_ref() }),
        ("lookupsymbolsfor", [trace, ..]) => host.run(Command::Symbols(trace.as_ref())),
        ("listpublishedproviders", []) => host.run(Command::Providers),
        _ => {
            let line = [&[name.into()], arguments].concat().join(" ");
            Err(Tool::PerfView.unsupported(format_args!("the user command `{line}`")))
        }
    }
}

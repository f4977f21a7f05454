//! `xperf -i`: runs actions, and gives them the trace's views and xperf's way of printing.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::Write;
use std::ops::ControlFlow;
use std::process::ExitCode;

use anyhow::Result;
use tracewell_analysis::{Analysis, Selection, views};
use tracewell_base::Replacing;
use tracewell_engine::{OpenOptions, Overwriting, StagedFiles};
use tracewell_model::tables::Module;
use tracewell_query::{Rows, Value};

use super::{TOOL, actions, butterfly, devices, dumper, earlier_report, usage};
use crate::compat::clauses::Clause;
use crate::compat::{check_text, open, save, unsupported, wrong};
use crate::output;

pub const PROCESS: &str = "Process Name ( PID)";

type Action = fn(&Report<'_>, &mut dyn Write) -> Result<()>;

/// Each action, its options, and what prints it.
pub const ACTIONS: [(&str, &str, Action); 15] = [
    ("dumper", "stacktimeshifting add_fieldnames provider", dumper::run),
    ("tracestats", "timespan detail timezone", actions::tracestats),
    ("sysconfig", "cpu memory build disk nic video power irq pnp services", actions::sysconfig),
    ("process", "thread image tree withcmdline", actions::process),
    ("profile", "util detail", usage::profile),
    ("cswitch", "avail util process thread", usage::cswitch),
    ("readythread", "counts list stacks", usage::readythread),
    ("stack", "butterfly pid tid process symbol event", butterfly::run),
    ("diskio", "util summary counts detail", devices::diskio),
    ("filename", "", devices::filename),
    ("hardfault", "file bytes", devices::hardfault),
    ("registry", "counts", devices::registry),
    ("dpcisr", "dpc isr summary interval", devices::dpcisr),
    ("heap", "pid stacks top totals", actions::heap),
    ("marks", "", actions::marks),
];

/// The view that an action has nothing to say without.
fn view_behind(action: &str) -> Option<&'static str> {
    Some(match action {
        "profile" => "samples",
        "cswitch" => "slices",
        "readythread" => "waits",
        "diskio" => "disk_io",
        "hardfault" => "faults",
        "registry" => "registry",
        "dpcisr" => "interrupts",
        "heap" => "net_heap",
        _ => return None,
    })
}

pub struct Report<'a> {
    pub analysis: &'a Analysis,
    pub files: &'a [String],
    pub selection: Selection,
    options: &'a [Clause],
}

impl Report<'_> {
    pub fn option(&self, name: &str) -> Option<&Clause> {
        self.options.iter().find(|option| option.name == name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.option(name).is_some()
    }

    pub fn arguments(&self, name: &str) -> &[String] {
        self.option(name).map_or(&[], |option| &option.arguments)
    }

    /// The selected time that lies within the trace.
    pub fn span(&self) -> [i64; 2] {
        let span = self.analysis.trace.manifest.covered(self.selection.range());
        [span.from_ns, span.to_ns]
    }

    pub fn cpus(&self) -> usize {
        self.analysis.trace.manifest.machine.cpus.unwrap_or(1).clamp(1, 4096) as usize
    }

    /// Of the time of all CPUs.
    pub fn percent(&self, time_ns: f64) -> String {
        let [from_ns, to_ns] = self.span();
        format!("{:.2}", 100.0 * time_ns / ((to_ns - from_ns).max(1) as f64 * self.cpus() as f64))
    }

    pub fn with_conditions(&self, conditions: &[&str]) -> Selection {
        Selection {
            conditions: conditions.iter().map(|&condition| condition.into()).collect(),
            ..self.selection.clone()
        }
    }

    /// `by` and `measures` have spaces between their words.
    pub fn pivot(&self, view: &str, conditions: &[&str], by: &str, measures: &str) -> Result<Rows> {
        let scan = views::find(view)?.scan(self.analysis, &self.with_conditions(conditions), &[])?;
        let by: Vec<_> = by.split_whitespace().collect();
        Ok(scan.sum_up(&by, &measures.split(' ').collect::<Vec<_>>())?)
    }

    /// Gives `visit` these columns of each selected row, in order.
    pub fn each(
        &self,
        view: &str,
        conditions: &[&str],
        columns: &str,
        mut visit: impl FnMut(&[Value<'_>]) -> Result<()>,
    ) -> Result<()> {
        let scan = views::find(view)?.scan(self.analysis, &self.with_conditions(conditions), &[])?;
        let positions =
            columns.split(' ').map(|name| scan.relation.find(name)).collect::<Result<Vec<_>, _>>()?;
        let visit_batch = |batch: tracewell_model::Batch| {
            let cells = |row| {
                let columns = positions.iter().zip(&batch.columns);
                Vec::from_iter(columns.map(|(&field, column)| scan.field(field).value(column, row)))
            };
            (0..batch.rows)
                .try_for_each(|row| visit(&cells(row)))
                .map_or_else(ControlFlow::Break, ControlFlow::Continue)
        };
        scan.run(&positions, std::convert::identity, visit_batch)?.map_or(Ok(()), Err)
    }

    /// A module's file name, from the short name that views give it.
    pub fn module_file(&self, short_name: &Value<'_>) -> String {
        let (wanted, mut modules) = (short_name.to_string(), self.analysis.trace.names.modules.iter());
        modules.find(|module| module.short_name() == wanted).map_or("\"Unknown\"", file_name).into()
    }
}

pub fn file_name(module: &Module) -> &str {
    module.path.rsplit(['/', '\\']).next().unwrap_or_default()
}

pub fn process_label(name: impl Display, pid: impl Display) -> String {
    let or = |text: String, other: &str| if text.is_empty() { other.into() } else { text };
    format!("{:>16} ({:>4})", or(name.to_string(), "\"Unknown\""), or(pid.to_string(), "-1"))
}

pub fn microseconds(time_ns: f64) -> i64 {
    (time_ns / 1e3).floor() as i64
}

pub fn quoted(path: impl Display) -> String {
    Some(format!("\"{path}\"")).filter(|text| text.len() > 2).unwrap_or_else(|| "\"Unknown\"".into())
}

/// Text from a trace, made safe for a terminal and a spreadsheet. xperf quotes nothing, so each comma starts a cell.
pub fn inert(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~') && !b"=+-@".contains(&byte)) {
        return text.into();
    }
    let text = text.replace(['\n', '\r', '\t'], " ");
    let cell = |cell: &str| {
        let content = cell.trim_start_matches([' ', '"']);
        let is_number = content.trim_end().parse::<f64>().is_ok();
        let marked = if is_number { content.into() } else { output::inert(content) };
        format!("{}{}", &cell[..cell.len() - content.len()], tracewell_base::printable(&marked))
    };
    text.split(',').map(cell).collect::<Vec<_>>().join(",").into()
}

/// Fields are right-aligned, with a comma and a space between them.
pub fn line(out: &mut dyn Write, fields: &[&dyn Display]) -> Result<()> {
    for (position, field) in fields.iter().enumerate() {
        let text = field.to_string();
        let width = if text.ends_with(" PID)") { 23 } else { 10 };
        write!(out, "{}{:>width$}", if position == 0 { "" } else { ", " }, inert(&text))?;
    }
    Ok(writeln!(out)?)
}

/// A line of names, given with commas between them. `PROC` is the process.
pub fn header(out: &mut dyn Write, names: &str) -> Result<()> {
    let names: Vec<_> = names.split(", ").map(|name| name.replace("PROC", PROCESS)).collect();
    line(out, &Vec::from_iter(names.iter().map(|name| name as &dyn Display)))
}

pub fn run(clauses: &[Clause]) -> Result<ExitCode> {
    let (mut files, mut output, mut with_symbols) = (Vec::new(), None, false);
    let mut replacing = Replacing::default();
    let mut actions: Vec<(_, Vec<Clause>)> = Vec::new();
    for clause in clauses {
        match (&*clause.name, actions.last_mut()) {
            ("i", _) => files.extend(clause.arguments.iter().cloned()),
            ("o", _) => output = Some(clause.one()?),
            ("force", _) => replacing = clause.exactly::<0>().map(|_| Replacing::Anything)?,
            ("symbols", _) => with_symbols = true,
            // A trace with losses or inversions is read in any case, with a warning.
            ("tle" | "tti" | "quiet", _) => {}
            ("target", _) if clause.one()?.eq_ignore_ascii_case("human") => {}
            ("a", _) => {
                let name = clause.one()?;
                let known = ACTIONS.iter().find(|action| action.0.eq_ignore_ascii_case(name));
                actions.push((
                    *known.ok_or_else(|| unsupported(TOOL, &format!("the action {name}")))?,
                    Vec::new(),
                ));
            }
            (name, Some(((action, known, _), options))) => {
                if !known.split(' ').chain(["range", "ao"]).any(|known| known == name) {
                    return Err(unsupported(TOOL, &format!("-{name} of the action {action}")));
                }
                options.push(clause.clone());
            }
            (name, None) => {
                return Err(unsupported(TOOL, format!("-{name} {}", clause.arguments.join(" ")).trim_end()));
            }
        }
    }
    if files.is_empty() {
        return Err(wrong("-i takes the traces to read"));
    }
    if actions.is_empty() {
        actions.push((ACTIONS[0], Vec::new()));
    }
    let overwriting = Overwriting::new(replacing, &files, &OpenOptions::default());
    let own_files = actions.iter().flat_map(|(_, options)| options).filter(|option| option.name == "ao");
    for path in own_files.map(Clause::one).chain(output.map(Ok)) {
        check_text(&overwriting, path?.as_ref(), "a report of xperf's", earlier_report::recognises)?;
    }
    let subject = open(&files, with_symbols, &[])?;
    let analysis = &subject.analysis;
    let mut own_outputs = StagedFiles::default();
    let write_all = |shared: &mut dyn Write| {
        for ((name, _, action), options) in &actions {
            if let Some(view) = view_behind(name).map(views::find).transpose()? {
                output::notes(&subject.gaps(view, false)?);
                // A table of zeros would say that the CPUs were idle.
                if ["profile", "cswitch"].contains(name) && view.is_empty(analysis)? {
                    continue;
                }
            }
            let mut report = Report { analysis, files: &files, selection: Selection::default(), options };
            if let Some([from_ns, to_ns]) =
                report.option("range").map(|range| range.range("us")).transpose()?
            {
                (report.selection.from_ns, report.selection.to_ns) = (Some(from_ns), Some(to_ns));
            }
            match report.option("ao") {
                Some(file) => save(&mut own_outputs, file.one()?.as_ref(), |own| action(&report, own))?,
                None => action(&report, shared).and_then(|()| Ok(shared.flush()?))?,
            }
        }
        Ok(())
    };
    let mut shared_output = StagedFiles::default();
    match output {
        Some(path) => save(&mut shared_output, path.as_ref(), write_all)?,
        None => output::to_stdout(write_all)?,
    }
    own_outputs.commit()?;
    shared_output.commit()?;
    Ok(ExitCode::SUCCESS)
}

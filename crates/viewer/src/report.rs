//! The viewer's first screen as one file, for someone with nothing installed.
//!
//! It is made for sending, so it holds only what its page shows.

use anyhow::Result;
use serde::Serialize;
use tracewell_analysis::findings::Severity;
use tracewell_analysis::stacks::{Arrangement, FlameFrame, NodeKey};
use tracewell_analysis::views::{cpu, lifetimes, sets};
use tracewell_analysis::{Analysis, Selection};
use tracewell_answers::stacks::{Shape, StackQuery};
use tracewell_answers::{Facts, GroupPath, Problem, Question, Subject, TimelineQuery};
use tracewell_base::{without_options, without_url_secrets};
use tracewell_model::{Machine, TimeRange, Trace};
use tracewell_query::graph::Timeline;
use tracewell_query::{Condition, Page, Rows, Scan, Unit};
use ts_rs::TS;

use crate::assets;
use crate::table::Table;

const PROCESSES: usize = 10;
const SET_ROWS: usize = 20;
const SERIES: usize = 7;
const STEPS: usize = 600;
/// Finer than any screen, so that there is something to zoom into.
const FLAME_PIXELS: usize = 10_000;

/// Keeps text from ending the element that holds it. In JSON and JavaScript strings the escape means the same.
fn inert(text: &str) -> String {
    text.replace("</", "\\u003c/").replace("<!--", "\\u003c!--")
}

#[derive(Serialize, TS)]
struct ReportedFinding {
    severity: Severity,
    title: String,
    evidence: String,
    cost: Option<String>,
    next_step: String,
    command: String,
}

#[derive(Serialize, TS)]
struct ProcessCost {
    name: Option<String>,
    pid: Option<i64>,
    cpu_ns: Option<i64>,
    command_line: Option<String>,
}

/// What the traces of a set show together.
#[derive(Serialize, TS)]
struct SetReport {
    traces: usize,
    /// The first label that tells some of them from others, and the whole cost for each of its values.
    by: &'static str,
    trend: Table,
    outliers: Table,
    /// Those above the noise, from the last value but one to the last, if each has several traces.
    changes: Option<Table>,
}

impl SetReport {
    fn new(subject: &Subject, public: impl Fn(String) -> String) -> Result<Self> {
        let trend_by =
            |by: &str| subject.rows(&Question::Trend { traces: Vec::new(), focus: None, by: by.into() });
        let mut labels = ["build", "date", "host"].into_iter();
        let by = labels.find(|by| trend_by(by).is_ok_and(|rows| rows.len() > 1)).unwrap_or("trace");
        let trend = trend_by(by)?;
        let table = |rows: &Rows, total| {
            Table::new(rows, total).with_texts(|column, text| match column {
                "trace" => text.rsplit(['/', '\\']).next().unwrap_or(text).into(),
                _ => public(text.into()),
            })
        };
        let first_of = |scan: Scan| -> Result<Table> {
            let (rows, total) =
                scan.page(&scan.relation.offered(), &Page { limit: SET_ROWS, ..Page::default() })?;
            Ok(table(&rows, total))
        };
        let latest = trend.iter().rev().take(2).filter(|row| row.number("traces") > Some(1.0));
        let changes = match &latest.map(|row| Condition::equal_to(by, &row.value(by))).collect::<Vec<_>>()[..]
        {
            [test, base] => {
                let question = Question::Difference {
                    traces: Vec::new(),
                    base: vec![base.clone()],
                    test: vec![test.clone()],
                };
                let above_noise = r#"not ["significant = false", "needs_more_runs = false"]"#;
                Some(first_of(Scan::new(subject.rows(&question)?).matching(&[above_noise])?)?)
            }
            _ => None,
        };
        Ok(Self {
            traces: trend.iter().filter_map(|row| row.number("traces")).sum::<f64>() as usize,
            by,
            trend: table(&trend, trend.len()),
            outliers: first_of(Scan::new(subject.rows(&Question::Outliers { traces: Vec::new() })?))?,
            changes,
        })
    }
}

/// The JSON in `<script type="application/json" id="report">`. The page then makes no request.
#[derive(Serialize, TS)]
pub(crate) struct Report {
    title: String,
    machine: Machine,
    command: Option<String>,
    notes: Option<String>,
    origin_unix_ns: Option<i64>,
    duration_ns: i64,
    records: u64,
    lost_events: u64,
    diagnostics: Vec<Problem>,
    findings: Vec<ReportedFinding>,
    cpu: Timeline,
    processes: Vec<ProcessCost>,
    unit: Unit,
    total_metric: f64,
    frames: Vec<FlameFrame>,
    set: Option<SetReport>,
}

/// The busiest, without the idle process; and if any has CPU time, only those that do.
fn top_processes(subject: &Subject, has_command_lines: bool) -> Result<Vec<ProcessCost>> {
    let mut all = GroupPath::whole(&lifetimes::PROCESSES);
    all.selection.conditions.push("not pid = 0".into());
    let (rows, _) = subject.page_of_rows(&all, &[], &Page { limit: PROCESSES, ..Page::default() })?;
    let costs = rows.iter().map(|row| ProcessCost {
        name: row.text("name"),
        pid: row.int("pid"),
        cpu_ns: row.int("cpu_ns"),
        command_line: row.text("command_line").filter(|_| has_command_lines),
    });
    let mut costs: Vec<ProcessCost> = costs.collect();
    let is_busy = |process: &ProcessCost| process.cpu_ns > Some(0);
    if costs.iter().any(is_busy) {
        costs.retain(is_busy);
    }
    Ok(costs)
}

impl Report {
    fn new(subject: &Subject, title: &str, has_command_lines: bool) -> Result<Self> {
        let Facts {
            machine,
            command,
            notes,
            origin_unix_ns,
            start_ns,
            duration_ns,
            records,
            lost_events,
            ..
        } = subject.facts();
        let public =
            |text: String| if has_command_lines { text } else { without_url_secrets(&text).into_owned() };
        // Its commands are for the file that it was made from.
        let kept = subject.analysis.trace.within_cuts(TimeRange::ALL);
        let is_trimmed = kept != TimeRange::ALL;
        let selection = Selection {
            from_ns: is_trimmed.then_some(start_ns),
            to_ns: is_trimmed.then_some(duration_ns),
            ..Selection::default()
        };
        let findings = subject.findings(&selection)?.into_iter().map(|found| ReportedFinding {
            severity: found.severity,
            title: public(found.title),
            evidence: if has_command_lines { found.evidence } else { public(found.public_evidence) },
            cost: found.cost,
            next_step: found.next_step,
            command: public(found.command),
        });
        let by_process = TimelineQuery { split: Some("process".into()), steps: STEPS, series: SERIES };
        let mut cpu = subject.timeline(&GroupPath::whole(&cpu::CPU_SAMPLED), &by_process)?;
        if subject.analysis.trace.has_only_totals() {
            cpu.series.clear();
        }
        let arrangement = Arrangement { hide_arguments: !has_command_lines, ..Arrangement::default() };
        let stacks =
            subject.stacks(&StackQuery { shape: Shape::Tree, arrangement, ..StackQuery::default() })?;
        let view = stacks.view();
        let is_set = subject.analysis.main_stack_source() == &sets::COSTS;
        Ok(Self {
            title: title.into(),
            machine,
            command: command.filter(|_| has_command_lines),
            notes,
            origin_unix_ns,
            // A trimmed trace keeps its times, so it begins later than 0.
            duration_ns: duration_ns - start_ns,
            records,
            lost_events,
            diagnostics: subject.problems(),
            findings: findings.collect(),
            cpu,
            // The page lists none for a trace that has no time.
            processes: if duration_ns > 0 { top_processes(subject, has_command_lines)? } else { Vec::new() },
            unit: view.unit,
            total_metric: view.tree.total.metric,
            frames: view.flame(NodeKey::ROOT, FLAME_PIXELS, None, None)?.frames,
            set: is_set.then(|| SetReport::new(subject, public)).transpose()?,
        })
    }
}

/// The commands that it suggests call the trace `title`, and so name no folder.
pub fn report(mut trace: Trace, title: &str, has_command_lines: bool) -> Result<String> {
    if !has_command_lines {
        let processes = trace.names.processes.iter_mut().map(|process| &mut process.name);
        let threads = trace.names.threads.iter_mut().map(|thread| &mut thread.name);
        processes.chain(threads).flatten().for_each(|name| name.truncate(without_options(name).len()));
    }
    let report =
        Report::new(&Subject::new(Analysis::new(trace), vec![title.into()]), title, has_command_lines)?;
    Ok(format!(
        "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; script-src 'unsafe-inline'; \
         style-src 'unsafe-inline'; img-src data:\"><title>Tracewell</title><style>{}</style></head>\n\
         <body><div id=\"app\"></div><script type=\"application/json\" id=\"report\">{}</script>\n\
         <script type=\"module\">{}</script></body></html>\n",
        assets::STYLE,
        inert(&serde_json::to_string(&report)?),
        assets::SCRIPT.replace("</script", "<\\/script")
    ))
}

//! The stack window.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tracewell_analysis::stacks::{Arrangement, Drill, Flame, FlameChart, NodeKey, Patterns, rules_for_both};
use tracewell_analysis::views;
use tracewell_answers::listing::Listing;
use tracewell_answers::stacks::{Shape, StackAnswer, StackQuery, Trees};
use tracewell_answers::{Command, SourceFile};
use tracewell_query::{Scan, Unit};
use ts_rs::TS;

use super::listed::Listed;
use super::request::Request;
use crate::table::Table;

/// Lines shown around each one that has a cost.
const CONTEXT_LINES: u32 = 12;
const MAX_FLAME_PIXELS: f64 = 16_384.0;

#[derive(Deserialize, TS)]
#[ts(optional_fields)]
pub struct StackRequest {
    /// A view; by default the main one.
    source: Option<String>,
    weight: Option<String>,
    event: Option<String>,
    #[ts(type = "Partial<Patterns>", optional)]
    patterns: Option<Patterns>,
    drills: Option<Vec<Drill>>,
    flatten: Option<bool>,
    interpreter: Option<bool>,
    /// The second trace less the first.
    diff: Option<bool>,
    shape: Option<Shape>,
    focus: Option<String>,
}

impl StackRequest {
    pub fn is_diff(&self, request: &Request<'_>) -> bool {
        self.diff == Some(true) && request.open.pair().is_ok()
    }

    fn query(&self, request: &Request<'_>, usual_shape: Shape) -> Result<StackQuery> {
        Ok(StackQuery {
            source: self.source.as_deref().map(views::find).transpose()?,
            weight: self.weight.clone(),
            event: self.event.clone(),
            with_interpreter: self.interpreter == Some(true),
            selection: request.selection.clone(),
            threads: Vec::new(),
            arrangement: Arrangement {
                patterns: self.patterns.clone().unwrap_or_default(),
                drills: self.drills.clone().unwrap_or_default(),
                flatten: self.flatten == Some(true),
                ..Arrangement::default()
            },
            shape: self.shape.unwrap_or(usual_shape),
            focus: self.focus.clone(),
            is_focus_whole: true,
            with_when: true,
            only_rows: usual_shape == Shape::ByName,
        })
    }

    fn answer(&self, request: &Request<'_>, usual_shape: Shape) -> Result<Arc<StackAnswer>> {
        let query = self.query(request, usual_shape)?;
        if self.is_diff(request) {
            return Ok(request.open.pair()?.stacks(&query)?);
        }
        if request.is_of_comparison
            && let Ok(pair) = request.open.pair()
        {
            pair.check_for_both(&query)?;
        }
        Ok(request
            .subject
            .stacks(&StackQuery { selection: request.selection_in(&request.subject), ..query })?)
    }
}

#[derive(Serialize, TS)]
pub struct StackInfo {
    unit: Unit,
    total_metric: f64,
    count: f64,
    broken_percent: f64,
    /// The sampling event that is shown, then the others.
    events: Vec<String>,
    /// The conditions that it took to leave only rows that add up.
    narrowed_to: Vec<String>,
    when_range: (i64, i64),
}

impl StackInfo {
    fn new(answer: &StackAnswer) -> Self {
        let view = answer.view();
        let stacks = &answer.stacks;
        Self {
            unit: view.unit,
            total_metric: view.tree.total.metric,
            count: view.tree.total.count,
            broken_percent: stacks.broken_percent(),
            events: stacks.events.clone(),
            narrowed_to: stacks.narrowed_to.clone(),
            when_range: view.when_range(),
        }
    }
}

#[derive(Deserialize, TS)]
pub struct PresetRequest {
    name: String,
}

#[derive(Serialize, TS)]
pub struct PresetRules {
    rules: String,
}

/// With two traces, rules that fit both.
pub fn preset(request: &Request<'_>, PresetRequest { name }: PresetRequest) -> Result<PresetRules> {
    let own = &request.subject;
    let by_name = request.selection.with_pids_as_names(&own.analysis.trace.names);
    let other =
        request.open.subjects.iter().find(|subject| !Arc::ptr_eq(subject, own)).map(|other| &other.analysis);
    let of_other =
        other.and_then(|other| other.preset_rules(&name, &by_name.as_far_as_in(&other.trace.names)).ok());
    let rules = match (own.analysis.preset_rules(&name, &request.selection_in(own)), of_other) {
        (Ok(own), Some(other)) => rules_for_both(&other, &own),
        (Err(_), Some(other)) => other,
        (own, None) => own?,
    };
    Ok(PresetRules { rules })
}

#[derive(Deserialize, TS)]
#[ts(optional_fields)]
pub struct StackTableRequest {
    #[serde(flatten)]
    stacks: StackRequest,
    /// A text in the names, or a regular expression for them.
    search: Option<String>,
}

#[derive(Serialize, TS)]
pub struct StackTable {
    #[serde(flatten)]
    info: StackInfo,
    #[serde(flatten)]
    table: Table,
}

impl Listed for StackTableRequest {
    fn scan(&self, request: &Request<'_>) -> Result<Scan> {
        Ok(self.stacks.answer(request, Shape::ByName)?.listing(self.search.as_deref())?.scan)
    }

    fn command(&self, request: &Request<'_>, shown: &[String]) -> Result<Command> {
        let command = match request.open.pair() {
            Ok(pair) if self.stacks.is_diff(request) => {
                anyhow::ensure!(
                    pair.base.files.len() == 1,
                    "no command compares a trace that is made of several files"
                );
                Command::new(&["diff"], &[&pair.base.files[..], &pair.test.files].concat())
            }
            _ => Command::new(&["stacks"], &request.subject.files),
        };
        let query = StackQuery {
            selection: request.selection_in_files(),
            ..self.stacks.query(request, Shape::ByName)?
        };
        let command = command.asking(&query)?.with_each("--find", &self.search).with_list("--columns", shown);
        Ok(request.reading_heaps(command.sorted(request.page.sort.as_ref())))
    }

    fn export(&self, request: &Request<'_>, shown: &[String]) -> Result<Listing> {
        Ok(Listing::new(self.scan(request)?, shown).sorted(request.page.sort.clone())?.with_only(shown))
    }
}

pub fn table(request: &Request<'_>, asked: StackTableRequest) -> Result<StackTable> {
    let info = StackInfo::new(&*asked.stacks.answer(request, Shape::ByName)?);
    Ok(StackTable { info, table: request.page_of(&asked.scan(request)?)? })
}

#[derive(Deserialize, TS)]
#[ts(optional_fields)]
struct Find {
    pattern: String,
    after: Option<u32>,
}

/// Node 0 is the top, and the numbers of nodes hold for one query.
#[derive(Deserialize, TS)]
#[ts(optional_fields)]
pub struct TreeRequest {
    #[serde(flatten)]
    stacks: StackRequest,
    open: Vec<u32>,
    /// Also opens the hottest path below this node.
    hot: Option<u32>,
    /// Also opens the way to the next match.
    find: Option<Find>,
}

#[derive(Serialize, TS)]
struct Found {
    node: u32,
    row: usize,
}

/// The rows that show. They also have `node`, `depth` and `expandable`.
#[derive(Serialize, TS)]
pub struct StackTree {
    #[serde(flatten)]
    rows: StackTable,
    open: Vec<u32>,
    found: Option<Found>,
}

pub fn tree(request: &Request<'_>, asked: TreeRequest) -> Result<StackTree> {
    let answer = asked.stacks.answer(request, Shape::Tree)?;
    let view = answer.view();
    let mut open: BTreeSet<NodeKey> = asked.open.iter().filter_map(|&number| view.node(number)).collect();
    if let Some(node) = asked.hot.and_then(|number| view.node(number)) {
        open.extend(view.hottest_path(node));
    }
    let path = match asked.find {
        Some(Find { pattern, after }) => view.find(&pattern, after.and_then(|number| view.node(number)))?,
        None => Vec::new(),
    };
    open.extend(path.iter().skip(1));
    let visible = view.visible(&open);
    let found = path
        .first()
        .and_then(|found| Some(Found { node: found.0, row: visible.iter().position(|node| node == found)? }));
    let table = Table::new(&view.page_of(&visible, &request.page), visible.len());
    Ok(StackTree {
        rows: StackTable { info: StackInfo::new(&answer), table },
        open: open.iter().map(|node| node.0).collect(),
        found,
    })
}

#[derive(Deserialize, TS)]
#[ts(optional_fields)]
pub struct FlameRequest {
    #[serde(flatten)]
    stacks: StackRequest,
    /// The node that fills the graph.
    node: u32,
    width: f64,
    search: Option<String>,
}

#[derive(Serialize, TS)]
pub struct FlameAnswer {
    #[serde(flatten)]
    info: StackInfo,
    #[serde(flatten)]
    flame: Flame,
}

/// In a diff, widths are the later trace's.
pub fn flame(request: &Request<'_>, asked: FlameRequest) -> Result<FlameAnswer> {
    let answer = asked.stacks.answer(request, Shape::Tree)?;
    let (view, base) = match &answer.trees {
        Trees::One(view) => (&**view, None),
        Trees::Two(comparison) => (&comparison.test, Some(&comparison.base)),
    };
    let top = view.node(asked.node).unwrap_or(NodeKey::ROOT);
    let flame =
        view.flame(top, asked.width.clamp(1.0, MAX_FLAME_PIXELS) as usize, asked.search.as_deref(), base)?;
    let total = view.tree.total;
    Ok(FlameAnswer {
        info: StackInfo { total_metric: total.metric, count: total.count, ..StackInfo::new(&answer) },
        flame,
    })
}

#[derive(Deserialize, TS)]
#[ts(optional_fields)]
pub struct ChartRequest {
    /// A tid or a name; by default the busiest.
    thread: Option<String>,
    width: f64,
}

pub fn chart(request: &Request<'_>, ChartRequest { thread, width }: ChartRequest) -> Result<FlameChart> {
    let pixels = width.clamp(1.0, MAX_FLAME_PIXELS) as usize;
    Ok(request.subject.analysis.flame_chart(
        thread.as_deref(),
        &request.selection_in(&request.subject),
        pixels,
    )?)
}

#[derive(Serialize, TS)]
pub struct SourceAnswer {
    #[serde(flatten)]
    info: StackInfo,
    files: Vec<SourceFile>,
}

/// The request names a function as its `focus`, and never a file.
pub fn source(request: &Request<'_>, asked: StackRequest) -> Result<SourceAnswer> {
    let subject = if asked.is_diff(request) { &request.open.pair()?.test } else { &request.subject };
    let focus = Some(asked.focus.clone().unwrap_or_default());
    let answer = StackRequest { shape: None, focus, ..asked }.answer(request, Shape::Line)?;
    let files = subject.source_files(&answer.lines()?, &request.open.reading.symbols, CONTEXT_LINES);
    Ok(SourceAnswer { info: StackInfo::new(&answer), files })
}

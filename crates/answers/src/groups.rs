//! A view as a tree of groups that is opened a level at a time, and the graphs of any of its nodes.

use std::sync::Arc;

use tracewell_analysis::Selection;
use tracewell_analysis::views::View;
use tracewell_model::TimeRange;
use tracewell_model::tables::SampleKind;
use tracewell_query::graph::{Chart, Graph, GraphSummary, LaneRows, LaneStyle, Lanes, TILE_STEPS, Timeline};
use tracewell_query::pivot::{Branches, Measure, Node, Tallies};
use tracewell_query::{Condition, Page, Role, Rows, Scan, Value};

use crate::recent::Recent;
use crate::{Result, Subject};

/// One node of a view's tree. With no `path`, all the selected rows.
#[derive(Clone, PartialEq)]
pub struct GroupPath {
    pub view: &'static View,
    pub selection: Selection,
    pub by: Vec<String>,
    /// The keys of the groups from the top down.
    pub path: Vec<String>,
}

impl GroupPath {
    pub fn whole(view: &'static View) -> Self {
        Self { view, selection: Selection::default(), by: Vec::new(), path: Vec::new() }
    }

    fn over(&self, range: Option<TimeRange>) -> Self {
        let selection = Selection {
            from_ns: range.map(|range| range.from_ns),
            to_ns: range.map(|range| range.to_ns),
            ..self.selection.clone()
        };
        Self { selection, ..self.clone() }
    }
}

pub struct TimelineQuery {
    /// There is a series for each value of this column.
    pub split: Option<String>,
    pub steps: usize,
    /// The rest are one series.
    pub series: usize,
}

#[derive(Clone, PartialEq)]
struct TallyKey {
    at_any_time: GroupPath,
    measures: Vec<String>,
}

#[derive(Clone, PartialEq)]
struct TileKey {
    over_the_tile: GroupPath,
    split: Option<String>,
}

#[derive(Default)]
struct Kept {
    tallies: Recent<TallyKey, Tallies, 64>,
    tiles: Recent<TileKey, GraphSummary, 24>,
}

const EVENT: &str = "event";

fn of_event(scan: Scan, kind: &SampleKind) -> Result<Scan> {
    let mut scan = scan.matching(&[Condition::equal_to(EVENT, &Value::Text(kind.name.as_str().into()))])?;
    scan.weighs_time = kind.is_time();
    Ok(scan)
}

impl Subject {
    /// `columns` are those that will be read, beside the ones that it is grouped by.
    fn node(&self, at: &GroupPath, columns: &[&str]) -> Result<Node> {
        let named: Vec<&str> = at.by.iter().map(String::as_str).chain(columns.iter().copied()).collect();
        Node::at(at.view.scan(&self.analysis, &at.selection, &named)?, &at.by, &at.path)
    }

    /// A page of a node's plain rows, and how many it has in all.
    pub fn page_of_rows(&self, at: &GroupPath, columns: &[String], page: &Page) -> Result<(Rows, usize)> {
        let named: Vec<&str> =
            columns.iter().chain(page.sort.as_ref().map(|sort| &sort.column)).map(String::as_str).collect();
        let scan = self.node(at, &named)?.scan;
        scan.page(&scan.relation.find_all(columns)?, page)
    }

    pub fn branches(&self, at: &GroupPath, measures: &[String], page: &Page) -> Result<Branches> {
        let parsed = Measure::parse_all(measures)?;
        let measured: Vec<&str> = parsed.iter().filter_map(|measure| measure.column.as_deref()).collect();
        let mut node = self.node(at, &measured)?;
        node.unlike = at.view.mixed(&node.scan, &[""; 0])?;
        if at.view.source.depends_on_selection() {
            return node.branches(measures, page, None);
        }
        let key = TallyKey { at_any_time: at.over(None), measures: measures.into() };
        let tallies = self.kept.get::<Kept>().tallies.get(&key, || Ok(Tallies::default()))?;
        node.branches(measures, page, Some(&tallies))
    }

    /// Samples of different events do not add up, so a graph of their use shows CPU time, or else the first that the node has.
    fn event_to_draw(&self, at: &GroupPath, split: Option<&str>) -> Result<Option<&SampleKind>> {
        let kinds = &self.analysis.trace.names.sample_kinds;
        let is_of_use = matches!(at.view.graph, Some(Graph::Chart { chart: Chart::Busy { .. }, .. }));
        if !is_of_use || split == Some(EVENT) && kinds.len() > 1 {
            return Ok(None);
        }
        let at_any_time = self.node(&at.over(None), &[])?.scan;
        if at_any_time.relation.role(Role::SampleKind).is_none() {
            return Ok(None);
        }
        let of_cpu_time = kinds.iter().filter(|kind| self.analysis.trace.is_cpu_time(kind));
        for kind in of_cpu_time.chain(kinds.iter()) {
            if kinds.len() == 1 || !of_event(at_any_time.clone(), kind)?.is_empty()? {
                return Ok(Some(kind));
            }
        }
        Ok(None)
    }

    pub fn timeline(&self, at: &GroupPath, query: &TimelineQuery) -> Result<Timeline> {
        let chart = at.view.graph.unwrap_or(Graph::Marks).chart();
        let split = query.split.as_deref();
        let trace = &self.analysis.trace;
        let (event, has_other_events) = (self.event_to_draw(at, split)?, trace.names.sample_kinds.len() > 1);
        let rows_of = |at: &GroupPath| {
            let scan = self.node(at, split.as_slice())?.scan;
            match event.filter(|_| has_other_events) {
                Some(kind) => of_event(scan, kind),
                None => Ok(scan),
            }
        };
        let scan = rows_of(at)?;
        let range = self.analysis.drawn(at.selection.range());
        let summary =
            match chart.tile_for(&scan, range, self.analysis.trace.manifest.duration_ns, query.steps) {
                None => Arc::new(GraphSummary::new(
                    &scan,
                    chart,
                    split,
                    range,
                    chart.steps_for(range, query.steps),
                )?),
                Some(tile) => {
                    let key = TileKey { over_the_tile: at.over(Some(tile)), split: query.split.clone() };
                    let summarize = || {
                        GraphSummary::new(
                            &rows_of(&key.over_the_tile)?,
                            chart,
                            split,
                            self.analysis.drawn(tile),
                            TILE_STEPS,
                        )
                    };
                    self.kept.get::<Kept>().tiles.get(&key, summarize)?
                }
            };
        let mut timeline = summary.timeline(range, query.steps, query.series);
        match event.filter(|kind| !trace.is_cpu_time(kind)) {
            Some(kind) if kind.is_time() => timeline.relabel("threads, running or waiting".into()),
            Some(kind) if kind.name != SampleKind::COUNTED => {
                timeline.relabel(format!("samples of {} per second", kind.name))
            }
            _ => {}
        }
        Ok(timeline)
    }

    fn rows_in_lanes(&self, at: &GroupPath) -> Result<(LaneStyle, Scan)> {
        let Some(Graph::Lanes(style)) = at.view.graph else {
            return Err(crate::Error::Request(format!("`{}` is not drawn as lanes", at.view.name)));
        };
        Ok((style, self.node(at, &[style.by, style.label])?.scan))
    }

    /// For a view that is drawn as lanes.
    pub fn lanes(&self, at: &GroupPath, width: usize, page: &Page) -> Result<Lanes> {
        let (style, scan) = self.rows_in_lanes(at)?;
        scan.lanes(&style, self.analysis.drawn(at.selection.range()), width, page)
    }

    /// What lies behind the part of a lane that `at` selects.
    pub fn lane_rows(&self, at: &GroupPath, label: &str) -> Result<LaneRows> {
        let (style, scan) = self.rows_in_lanes(at)?;
        scan.lane_rows(&style, label, self.analysis.span(&Selection::default()))
    }
}

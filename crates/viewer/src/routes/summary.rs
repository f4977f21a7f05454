//! What the page learns of a trace before it draws anything.

use anyhow::Result;
use serde::Serialize;
use tracewell_analysis::Analysis;
use tracewell_analysis::stacks::PRESETS;
use tracewell_analysis::views::{self, Advice, Frames, StackFeed, builds};
use tracewell_answers::{Facts, LANDMARKS, Landmarks, Problem, ViewState, title};
use tracewell_query::Role;
use tracewell_query::graph::{self, Chart};
use ts_rs::TS;

use super::request::{Nothing, Request};
use crate::table::Field;

#[derive(Serialize, TS)]
#[serde(rename_all = "snake_case")]
enum GraphKind {
    /// The first two come from `timeline`.
    Area,
    Line,
    Lanes,
    /// From `rows`.
    Marks,
}

#[derive(Serialize, TS)]
struct Graph {
    kind: GraphKind,
    by: Option<&'static str>,
    /// For lanes: the label of the last part of a row, where that is drawn apart.
    tail: Option<&'static str>,
}

impl Graph {
    fn new(graph: graph::Graph) -> Self {
        match graph {
            graph::Graph::Chart { chart: Chart::Line { .. }, by } => {
                Self { kind: GraphKind::Line, by, tail: None }
            }
            graph::Graph::Chart { by, .. } => Self { kind: GraphKind::Area, by, tail: None },
            graph::Graph::Lanes(style) => {
                Self { kind: GraphKind::Lanes, by: Some(style.by), tail: style.tail }
            }
            graph::Graph::Marks => Self { kind: GraphKind::Marks, by: None, tail: None },
        }
    }
}

/// What a table of a view needs.
#[derive(Serialize, TS)]
struct TableView {
    name: &'static str,
    title: &'static str,
    question: &'static str,
    fields: Vec<Field>,
    main_columns: Vec<&'static str>,
    /// Whether a choice of processes narrows it, and whether one of time does.
    takes_processes: bool,
    takes_time: bool,
    /// What to know of its figures when a range of time is chosen.
    note_on_range: Option<&'static str>,
}

impl TableView {
    fn new(view: &views::View, analysis: &Analysis) -> Result<Self> {
        let fields = view.fields(analysis)?;
        let takes =
            |role| view.source.depends_on_selection() || fields.iter().any(|field| field.role == Some(role));
        Ok(Self {
            name: view.name,
            title: view.title,
            question: view.question,
            fields: fields.iter().filter(|field| field.is_offered()).map(Field::new).collect(),
            main_columns: view.main_columns.into(),
            takes_processes: takes(Role::Process),
            takes_time: takes(Role::Start),
            note_on_range: view.note_on_range,
        })
    }
}

#[derive(Serialize, TS)]
struct View {
    #[serde(flatten)]
    table: TableView,
    group: &'static str,
    rows: usize,
    /// `rows` is only a guess, since counting would be slow.
    is_estimate: bool,
    empty: Option<Advice>,
    caveats: Vec<Advice>,
    /// Whether its rows were really recorded with stacks.
    has_stacks: bool,
    /// Whether the stack window lists it as a source.
    offers_stacks: bool,
    frames: Frames,
    /// The view whose graph shows when the cost of its stacks fell.
    stack_graph: &'static str,
    /// The levels of its tree of groups.
    default_by: Vec<String>,
    default_measures: Vec<&'static str>,
    /// Columns whose different values mark rows that do not add up.
    unlike: Vec<&'static str>,
    graph: Option<Graph>,
}

impl View {
    fn new(ViewState { view, count, empty, caveats }: ViewState, analysis: &Analysis) -> Result<Self> {
        let has_rows = empty.is_none();
        let has_stacks = has_rows && view.has_stacks(analysis)?;
        let offers_stacks = match view.stacks {
            StackFeed::Rows => has_stacks || (has_rows && view == analysis.main_stack_source()),
            StackFeed::Repeats => false,
            StackFeed::Feeds(_) | StackFeed::Tasks => has_rows,
        };
        Ok(Self {
            table: TableView::new(view, analysis)?,
            group: view.group,
            rows: count.rows,
            is_estimate: count.is_estimate,
            empty,
            caveats,
            has_stacks,
            offers_stacks,
            frames: view.frames,
            stack_graph: view.stack_graph.unwrap_or(view).name,
            default_by: view.tree_grouping(analysis)?,
            default_measures: view.default_measures.into(),
            unlike: view.unlike.into(),
            graph: view.graph.map(Graph::new),
        })
    }
}

#[derive(Serialize, TS)]
struct Preset {
    name: &'static str,
    description: &'static str,
}

#[derive(Serialize, TS)]
pub struct Summary {
    /// False for a heap snapshot, and for a profile of totals even if it says how long it took.
    has_times: bool,
    #[serde(flatten)]
    facts: Facts,
    /// One for each open trace.
    titles: Vec<String>,
    diagnostics: Vec<Problem>,
    views: Vec<View>,
    /// Their `processes` choose the roots of the build.
    build_views: Vec<TableView>,
    /// Every record, as an event.
    records_view: TableView,
    landmarks: Landmarks,
    /// The view whose stacks show first.
    main_source: &'static str,
    presets: Vec<Preset>,
    /// From an earlier `save`.
    layout: Option<String>,
    has_source_lines: bool,
    /// It rises whenever earlier answers no longer hold.
    version: u32,
    /// Whether it was opened as a running recording.
    is_live: bool,
}

pub fn summary(request: &Request<'_>, _: Nothing) -> Result<Summary> {
    let subject = &request.subject;
    let analysis = &subject.analysis;
    let trace = &request.subject.analysis.trace;
    Ok(Summary {
        has_times: trace.manifest.duration_ns > 0 && !trace.has_only_totals(),
        facts: Facts { notes: request.viewer.notes(), ..subject.facts() },
        titles: request.open.subjects.iter().map(|subject| title(&subject.files)).collect(),
        diagnostics: subject.problems(),
        views: subject
            .view_states()?
            .into_iter()
            .map(|state| View::new(state, analysis))
            .collect::<Result<_>>()?,
        build_views: builds::VIEWS
            .iter()
            .map(|view| TableView::new(view, analysis))
            .collect::<Result<_>>()?,
        records_view: TableView::new(views::find(LANDMARKS.records)?, analysis)?,
        landmarks: LANDMARKS,
        main_source: analysis.main_stack_source().name,
        presets: PRESETS
            .iter()
            .map(|preset| Preset { name: preset.name, description: preset.description })
            .collect(),
        layout: analysis.trace.manifest.layout.clone(),
        has_source_lines: analysis.trace.names.frame_symbols.iter().any(|symbol| symbol.line.is_some()),
        version: request.open.version,
        is_live: request.viewer.is_live(),
    })
}

//! The stack window.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value as Json, json};
use tracewell_analysis::relation::Scan;
use tracewell_analysis::stacks::{
    Arrangement, Comparison, Direction, Drill, FileCosts, NodeKey, Patterns, Run, StackSource, StackView,
    Stacks, search_pattern,
};
use tracewell_analysis::{Relation, Result};
use tracewell_engine::Symbolizer;

use super::{Request, joined};
use crate::{Document, Failure};

type Answered<T> = std::result::Result<T, Failure>;

/// Lines shown around each one that has a cost.
const CONTEXT_LINES: u32 = 12;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct PatternBoxes {
    group: Vec<String>,
    fold: String,
    include: String,
    exclude: String,
    fold_percent: Option<f64>,
}

impl From<PatternBoxes> for Patterns {
    fn from(PatternBoxes { group, fold, include, exclude, fold_percent }: PatternBoxes) -> Self {
        Self { group, fold, include, exclude, fold_percent: fold_percent.unwrap_or(0.0) }
    }
}

#[derive(Clone, Deserialize)]
struct DrillStep {
    patterns: PatternBoxes,
    name: String,
    only_exclusive: bool,
}

#[derive(Deserialize)]
struct Find {
    pattern: String,
    after: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Query {
    source: Option<String>,
    weight: Option<String>,
    event: Option<String>,
    patterns: PatternBoxes,
    drills: Vec<DrillStep>,
    flatten: bool,
    diff: bool,
    view: String,
    tree: String,
    focus: Option<String>,
    search: Option<String>,
    open: Vec<u32>,
    hot: Option<u32>,
    find: Option<Find>,
    node: u32,
    width: f64,
}

/// What a query is about: one trace's stacks, or two traces' compared.
struct Subject {
    query: Query,
    /// Names the question, for the caches.
    key: String,
    stacks: Arc<Stacks>,
    views: Views,
}

enum Views {
    One(Arc<StackView>),
    Two(Arc<Comparison>),
}

impl Subject {
    fn new(request: &Request<'_>, by_line: bool) -> Answered<Self> {
        let query: Query = request.read()?;
        let source = StackSource {
            view: query.source.clone().unwrap_or_else(|| request.analysis.main_stack_source().into()),
            weight: query.weight.clone(),
            event: query.event.clone(),
            selection: request.selection.clone(),
            by_line: by_line || query.view == "line",
            with_when: true,
        };
        let drill = |step: &DrillStep| Drill {
            patterns: step.patterns.clone().into(),
            name: step.name.clone(),
            only_exclusive: step.only_exclusive,
        };
        let arrangement = Arrangement {
            drills: query.drills.iter().map(drill).collect(),
            patterns: query.patterns.clone().into(),
            flatten: query.flatten,
            by_module: query.view == "module",
            ..Arrangement::default()
        };
        let stacks_of = |document: &Document| {
            let loaded = document.loaded();
            loaded.stacks.get(&source, || loaded.analysis.stacks(&source))
        };
        // Loading symbols replaces a trace, and with it what its stacks are called.
        let traces: Vec<_> = request
            .viewer
            .documents
            .iter()
            .map(|document| Arc::as_ptr(&document.loaded().analysis.trace))
            .collect();
        let (loaded, key) = (&request.loaded, format!("{:?}", (&source, &arrangement, query.diff, traces)));
        let (stacks, views) = match &request.viewer.documents[..] {
            [base, test] if query.diff => {
                let run = |document: &Document| {
                    Result::Ok([Run {
                        name: document.title.clone(),
                        stacks: Stacks::clone(&*stacks_of(document)?),
                    }])
                };
                (
                    stacks_of(test)?,
                    Views::Two(
                        loaded
                            .comparisons
                            .get(&key, || Comparison::new(&run(base)?, &run(test)?, &arrangement, false))?,
                    ),
                )
            }
            _ => {
                let stacks = stacks_of(request.document)?;
                let view = loaded.views.get(&key, || stacks.arranged(&arrangement))?;
                (stacks, Views::One(view))
            }
        };
        Ok(Self { query, key, stacks, views })
    }

    fn view(&self) -> &StackView {
        match &self.views {
            Views::One(view) => view,
            Views::Two(comparison) => &comparison.change,
        }
    }

    /// Calls `answer` with the tree that the query asks for, made from `view`, which `side` tells from others.
    fn with_tree<T>(
        &self,
        request: &Request<'_>,
        side: &str,
        view: &StackView,
        answer: impl FnOnce(&StackView) -> Result<T>,
    ) -> Result<T> {
        let (tree, focus) = (self.query.tree.as_str(), self.query.focus.as_deref());
        let derive = || match (tree, focus) {
            ("callers", Some(focus)) => view.around(focus, Direction::Callers),
            ("callees", Some(focus)) => view.around(focus, Direction::Callees),
            _ => Ok(view.inverted()),
        };
        match (tree, focus) {
            ("inverted", _) | ("callers" | "callees", Some(_)) => {
                answer(&*request.loaded.views.get((&self.key, side, tree, focus), derive)?)
            }
            _ => answer(view),
        }
    }
}

pub fn with_info(stacks: &Stacks, view: &StackView, answer: Json) -> Json {
    let total = view.tree.total;
    let info = json!({
        "unit": view.unit, "count": total.count, "events": stacks.events, "when_range": view.when_range(),
        "broken_percent": 100.0 * stacks.broken_count / stacks.count.max(1.0),
        "total_metric": total.metric,
    });
    joined(info, answer)
}

pub fn preset(request: &Request<'_>) -> Answered<Json> {
    #[derive(Deserialize)]
    struct Preset {
        name: String,
    }
    Ok(
        json!({ "rules": request.analysis.preset_rules(&request.read::<Preset>()?.name, &request.selection)? }),
    )
}

pub fn table(request: &Request<'_>) -> Answered<Json> {
    let subject = Subject::new(request, false)?;
    let (query, view) = (&subject.query, subject.view());
    let all = request.loaded.results.get((&subject.key, &query.view, &query.focus), || {
        Ok(match (query.view.as_str(), &subject.views) {
            ("caller-callee", _) => view.caller_callee(query.focus.as_deref().unwrap_or_default())?,
            ("line", _) => view.by_line(&subject.stacks, query.focus.as_deref())?.0,
            ("overweight", Views::Two(comparison)) => comparison.overweight(),
            (_, Views::Two(comparison)) => comparison.by_name(),
            (_, Views::One(view)) => view.by_name(),
        })
    })?;
    let mut scan = Scan::all(&*all);
    if let Some(pattern) = query.search.as_deref().map(search_pattern).transpose()? {
        scan.keep(vec![all.find("name")?], move |columns, row| {
            columns[0].text(row).is_some_and(|name| pattern.is_match(&name))
        });
    }
    let (rows, total) = scan.page(&request.analysis, &all.offered(), &request.page)?;
    Ok(with_info(&subject.stacks, view, super::table(&request.analysis, &rows, total)))
}

pub fn tree(request: &Request<'_>) -> Answered<Json> {
    let subject = Subject::new(request, false)?;
    let query = &subject.query;
    Ok(subject.with_tree(request, "", subject.view(), |view| {
        let mut open: BTreeSet<NodeKey> = query.open.iter().filter_map(|&number| view.node(number)).collect();
        open.extend(
            query
                .hot
                .and_then(|number| view.node(number))
                .into_iter()
                .flat_map(|node| view.hottest_path(node)),
        );
        let path = query
            .find
            .as_ref()
            .map(|find| view.find(&find.pattern, find.after.and_then(|number| view.node(number))));
        let path = path.transpose()?.unwrap_or_default();
        open.extend(path.iter().skip(1));
        let visible = view.visible(&open);
        let found = path
            .first()
            .map(|found| json!({ "node": found.0, "row": visible.iter().position(|node| node == found) }));
        let rows = super::table(&request.analysis, &view.page_of(&visible, &request.page), visible.len());
        Ok(with_info(
            &subject.stacks,
            view,
            joined(
                rows,
                json!({ "open": open.iter().map(|node| node.0).collect::<Vec<_>>(), "found": found }),
            ),
        ))
    })?)
}

/// In a diff, widths are the later trace's.
pub fn flame(request: &Request<'_>) -> Answered<Json> {
    let subject = Subject::new(request, false)?;
    let query = &subject.query;
    let draw = |view: &StackView, base: Option<&StackView>| {
        let top = view.node(query.node).unwrap_or(NodeKey::ROOT);
        let (frames, matched) =
            view.flame(top, query.width.clamp(1.0, 16_384.0) as usize, query.search.as_deref(), base)?;
        Ok(with_info(&subject.stacks, view, json!({ "frames": frames, "matched": matched })))
    };
    Ok(match &subject.views {
        Views::One(view) => subject.with_tree(request, "", view, |view| draw(view, None)),
        Views::Two(comparison) => subject.with_tree(request, "test", &comparison.test, |test| {
            subject
                .with_tree(request, "base", &comparison.base, |base| draw(test, Some(base)))
                .or_else(|_| draw(test, None))
        }),
    }?)
}

/// The request names a function, never a file: only files that its frames name are looked for.
pub fn source(request: &Request<'_>) -> Answered<Json> {
    let subject = Subject::new(request, true)?;
    let document = if let (Views::Two(_), [_, test]) = (&subject.views, &request.viewer.documents[..]) {
        test
    } else {
        request.document
    };
    let trace = document.loaded().analysis.trace.clone();
    let symbolizer = Symbolizer::new(&trace, &document.files, &request.viewer.symbols);
    let lines =
        subject.view().by_line(&subject.stacks, Some(subject.query.focus.as_deref().unwrap_or_default()))?;
    let files = FileCosts::split(&lines)?.into_iter().map(|file| {
        let (place, mut log) = (file.place, Vec::new());
        let source = symbolizer.source(place.module.map(|module| &trace.names.modules[module]), &place.file, &mut log);
        let source = source.as_ref();
        json!({
            "file": place.file, "origin": source.map(|source| &source.origin), "matches": source.and_then(|source| source.matches),
            "tried": log.iter().map(ToString::to_string).collect::<Vec<_>>(),
            "lines": file.annotate(source.map(|source| &*source.text), CONTEXT_LINES),
        })
    });
    Ok(with_info(&subject.stacks, subject.view(), json!({ "files": files.collect::<Vec<_>>() })))
}

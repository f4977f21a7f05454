//! Views that users declare: a query, under comments that describe it.
//!
//! They are declared once and live as long as the program, so their texts are leaked.

use std::sync::OnceLock;

use tracewell_query::Role;
use tracewell_query::graph::{Chart, Graph, LaneStyle};
use tracewell_query::pivot::Measure;

use super::own_query::Query;
use super::view::{Source, View};

static DECLARED: OnceLock<Vec<View>> = OnceLock::new();

/// The comments that give a column a role.
const ROLES: [(&str, Role); 4] = [
    ("start column", Role::Start),
    ("length column", Role::Length),
    ("stack column", Role::Stack),
    ("weight column", Role::Weight),
];

const OTHER_KEYS: [&str; 5] = ["title", "question", "graph", "group by", "measures"];

/// `group by` may also be spelled `groupby` or `group_by`, and `measures` `measure`.
fn squeezed(key: &str) -> String {
    key.trim_end_matches('s').replace([' ', '_', '-'], "")
}

/// The comments such as `-- title: Slow reads`, each as its key in lower case and its value.
struct Remarks(Vec<(String, &'static str)>);

impl Remarks {
    fn of(text: &'static str) -> Self {
        let pairs = text.lines().filter_map(|line| line.trim().strip_prefix("--")?.split_once(':'));
        let plain = |key: &str| key.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
        Self(pairs.map(|(key, value)| (plain(key), value.trim())).collect())
    }

    /// Each key that is nearly one that means something, with that one.
    fn slips(&self) -> impl Iterator<Item = (&str, &'static str)> {
        self.0.iter().filter_map(|(key, _)| {
            let known = OTHER_KEYS.into_iter().chain(ROLES.map(|(key, _)| key));
            let distances =
                known.map(|known| (strsim::osa_distance(&squeezed(key), &squeezed(known)), known));
            let (distance, nearest) = distances.min()?;
            (1..=squeezed(nearest).len() / 4).contains(&distance).then_some((key.as_str(), nearest))
        })
    }

    fn get(&self, wanted: &str) -> Option<&'static str> {
        self.0.iter().find(|(key, _)| squeezed(key) == squeezed(wanted)).map(|&(_, value)| value)
    }

    fn list(&self, wanted: &str) -> Option<&'static [&'static str]> {
        let items = self.get(wanted)?.split([',', ';']).map(str::trim).filter(|item| !item.is_empty());
        Some(items.collect::<Vec<_>>().leak())
    }
}

/// `KIND`, or `KIND by COLUMN`.
fn parse_graph(text: &'static str) -> Option<Graph> {
    let words: Vec<&'static str> =
        text.split([' ', '\t', '(', ')']).filter(|word| !word.is_empty()).collect();
    let (words, by) = match &words[..] {
        [kind @ .., word, column] if word.eq_ignore_ascii_case("by") => (kind, Some(*column)),
        kind => (kind, None),
    };
    let (kind, columns) = words.split_first()?;
    let chart = match (kind.to_lowercase().as_str(), columns) {
        ("count", []) => Chart::Rate { column: None },
        ("sum", &[column]) => Chart::Rate { column: Some(column) },
        ("level", &[column]) => Chart::Level { column },
        ("line", &[column]) => Chart::Line { column },
        ("busy", []) => Chart::Busy { label: "at once" },
        ("lanes", []) => {
            return Some(Graph::Lanes(LaneStyle { largest_by: Some("count"), ..LaneStyle::by(by?) }));
        }
        _ => return None,
    };
    Some(Graph::Chart { chart, by })
}

fn view(name: String, text: &str, problems: &mut Vec<String>) -> Result<View, String> {
    let name: &'static str = name.leak();
    let text: &'static str = text.replace('\r', "\n").leak();
    let remarks = Remarks::of(text);
    for (key, meant) in remarks.slips() {
        problems.push(format!("in the view `{name}`, `{key}:` is only a comment; did you mean `{meant}:`?"));
    }
    let graph = remarks.get("graph").map(|graph| {
        parse_graph(graph).ok_or_else(|| {
            format!("its graph `{graph}` is not count, sum(COLUMN), level(COLUMN), line(COLUMN) or busy, which `by COLUMN` may follow, or `lanes by COLUMN`")
        })
    });
    let descriptions = remarks
        .0
        .iter()
        .filter_map(|(key, value)| Some((key.strip_prefix("column ")?.into(), (*value).into())));
    let graph = graph.transpose()?;
    let default_by = remarks.list("group by").unwrap_or_default();
    let default_measures = remarks.list("measures").unwrap_or(View::PLAIN.default_measures);
    let measures = Measure::parse_all(default_measures).map_err(|problem| problem.to_string())?;
    let named =
        default_by.iter().copied().chain(graph.into_iter().flat_map(Graph::columns)).map(String::from);
    let query = Query {
        needed: named.chain(measures.into_iter().filter_map(|measure| measure.column)).collect(),
        text: text.into(),
        descriptions: descriptions.collect(),
        roles: ROLES.iter().filter_map(|&(key, role)| Some((remarks.get(key)?.into(), role))).collect(),
    };
    Ok(View {
        name,
        title: remarks.get("title").unwrap_or(name),
        group: "Your views",
        question: remarks.get("question").unwrap_or_default(),
        source: Source::Query(Box::leak(Box::new(query))),
        default_by,
        default_measures,
        is_pivot: !default_by.is_empty(),
        graph,
        ..View::SECONDARY
    })
}

pub(super) fn declare(files: Vec<(String, String)>, is_built_in: impl Fn(&str) -> bool) -> Vec<String> {
    let mut views: Vec<View> = Vec::new();
    let mut problems = Vec::new();
    for (name, text) in files {
        let name = name.to_lowercase().replace(['-', ' '], "_");
        let declared = if !name.chars().all(|letter| letter.is_alphanumeric() || letter == '_') {
            Err("a name holds only letters, digits and `_`".into())
        } else if is_built_in(&name) {
            // Or a later version's own view would break the scripts that use this one.
            Err("Tracewell has one of that name".into())
        } else if views.iter().any(|view| view.name == name) {
            continue;
        } else {
            view(name.clone(), &text, &mut problems)
        };
        match declared {
            Ok(view) => views.push(view),
            Err(problem) => problems.push(format!("the view `{name}` is left out: {problem}")),
        }
    }
    _ = DECLARED.set(views);
    problems
}

pub(super) fn declared() -> &'static [View] {
    DECLARED.get().map_or(&[], Vec::as_slice)
}

//! Reads a `.wpaProfile`: its tables, with their grouping, columns and filters.

use std::path::Path;

use anyhow::{Result, anyhow};
use roxmltree::Node;
use tracewell_base::xml::{self, attribute};

use super::filter::Filter;
use super::tables::{self, Column, Form, Table};
use crate::compat::read_text;
use crate::output;

pub struct Shown {
    pub name: String,
    pub column: Column,
    /// It is left of the gold bar.
    pub is_key: bool,
    /// WPA's aggregation, in lower case.
    pub aggregation: String,
    /// WPA's cell format, such as `mN` or `MB`.
    pub format: String,
    /// Its priority, and whether the largest come first.
    pub sort: Option<(u32, bool)>,
}

pub struct Preset {
    pub name: String,
    pub table: &'static Table,
    pub columns: Vec<Shown>,
    pub filter: Option<Filter>,
}

impl Preset {
    pub fn note_missing(&self, what: &str) {
        output::note(format_args!(
            "warning: {}, {}: there is no equivalent of {what}",
            self.table.title, self.name
        ));
    }
}

fn is_true(node: Node<'_, '_>, name: &str) -> bool {
    attribute(node, name).is_some_and(|text| text.eq_ignore_ascii_case("true"))
}

fn preset(node: Node<'_, '_>, table: &'static Table) -> Result<Preset, String> {
    // The count includes hidden columns.
    let (keys, mut missing) =
        (xml::optional_number::<usize>(node, "KeyColumnCount")?.unwrap_or(0), Vec::new());
    let mut preset = Preset {
        name: attribute(node, "Name").unwrap_or("Default").into(),
        table,
        columns: Vec::new(),
        filter: None,
    };
    let columns = xml::descendants(node, "Column").chain(xml::descendants(node, "HdvColumnViewModelPreset"));
    for (position, own) in columns.enumerate().filter(|(_, own)| is_true(*own, "IsVisible")) {
        let text = |name| attribute(own, name).unwrap_or_default();
        let (name, format) = tables::split_unit(text("Name"));
        let is_tag = own
            .descendants()
            .any(|options| attribute(options, "Mode").is_some_and(|mode| mode.contains("Tag")));
        match table.column(name).filter(|column| !is_tag || column.form != Form::Stack) {
            Some(column) => preset.columns.push(Shown {
                name: name.into(),
                column,
                is_key: position < keys,
                aggregation: text("AggregationMode").to_lowercase(),
                format: format.unwrap_or(text("CellFormat")).into(),
                sort: attribute(own, "SortOrder")
                    .map(|order| (text("SortPriority").parse().unwrap_or(0), order.starts_with(['D', 'd']))),
            }),
            None => missing.push(format!("[{}{}]", text("Name"), if is_tag { " as tags" } else { "" })),
        }
    }
    if let Some(query) = attribute(node, "InitialFilterQuery") {
        preset.filter = Filter::parse(query, is_true(node, "InitialFilterShouldKeep"), table);
        missing.extend(preset.filter.is_none().then(|| format!("the filter {query:.200}")));
    }
    if !missing.is_empty() {
        preset.note_missing(&missing.join(", "));
    }
    Ok(preset)
}

fn parse(text: &str) -> Result<Vec<Preset>, String> {
    let (document, mut presets) = (xml::parse(text)?, Vec::new());
    if !document.root_element().tag_name().name().to_lowercase().starts_with("wpaprofile") {
        return Err("it is not a WPA profile".into());
    }
    let graphs = xml::descendants(document.root(), "View").flat_map(|view| xml::descendants(view, "Graph"));
    let old_graphs = xml::descendants(document.root(), "AnalysisView")
        .flat_map(|view| view.children())
        .filter(|node| node.tag_name().name().ends_with("GraphTreeItem"));
    for graph in graphs.chain(old_graphs) {
        let guid = attribute(graph, "Guid").or(attribute(graph, "ClsID")).unwrap_or(graph.tag_name().name());
        let own = xml::children(graph, "Preset").chain(xml::descendants(graph, "HdvViewModelPreset")).next();
        let table = tables::find(guid).or(tables::find_by_element(guid));
        let name = own.and_then(|own| attribute(own, "Name")).unwrap_or_default();
        match table.zip(own).map(|(table, own)| preset(own, table)).transpose()? {
            Some(preset) if !preset.columns.is_empty() => presets.push(preset),
            _ => output::note(format_args!(
                "warning: there is no equivalent of the table of `{name}` ({guid})"
            )),
        }
    }
    if presets.is_empty() {
        output::note("warning: the profile shows no table that has an equivalent");
    }
    Ok(presets)
}

/// Names on standard error whatever has no equivalent.
pub fn read(path: &Path) -> Result<Vec<Preset>> {
    parse(&read_text(path)?).map_err(|problem| anyhow!("{}: {problem}", path.display()))
}

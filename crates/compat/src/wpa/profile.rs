//! Reads a `.wpaProfile`: its tables, with their grouping, columns and filters.

use std::path::Path;

use anyhow::{Result, anyhow};
use roxmltree::Node;
use tracewell_base::xml::{self, attribute};

use super::columns::{Column, Form};
use super::filter::Filter;
use super::tables::{self, Table};
use crate::files::read_text;

/// What a column says of a group.
#[derive(Clone, Copy, PartialEq)]
pub enum Aggregation {
    /// The value that all of its rows share, if they do.
    Shared,
    Sum,
    Min,
    Max,
    Mean,
    Count,
    UniqueCount,
}

impl Aggregation {
    fn called(mode: &str) -> Self {
        match &*mode.to_lowercase() {
            "sum" => Self::Sum,
            "min" => Self::Min,
            "max" | "peak" => Self::Max,
            "average" => Self::Mean,
            "count" => Self::Count,
            "uniquecount" => Self::UniqueCount,
            _ => Self::Shared,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sort {
    /// The lowest decides first.
    pub priority: u32,
    pub is_descending: bool,
}

/// What a heading ends in, and how much of the stored value that is.
pub struct Unit {
    pub name: &'static str,
    pub scale: f64,
}

/// A visible column.
pub struct Shown {
    pub name: String,
    pub column: Column,
    /// It is left of the gold bar.
    pub is_key: bool,
    pub aggregation: Aggregation,
    /// WPA's cell format, such as `mN` or `MB`.
    format: String,
    pub sort: Option<Sort>,
}

impl Shown {
    pub fn is_counted(&self) -> bool {
        matches!(self.aggregation, Aggregation::Count | Aggregation::UniqueCount)
    }

    pub fn unit(&self) -> Option<Unit> {
        let (name, scale) = match (self.column.form, &*self.format) {
            _ if self.is_counted() => return None,
            (Form::Value | Form::Stack | Form::Share | Form::Count, _) => return None,
            (Form::Bytes, "KB") => ("KB", 1024.0),
            (Form::Bytes, "MB") => ("MB", 1024.0 * 1024.0),
            (Form::Bytes, _) => ("B", 1.0),
            (_, "nN") => ("ns", 1.0),
            (_, "uN") => ("us", 1e3),
            (_, "mN") => ("ms", 1e6),
            (Form::Time, _) | (_, "sN") => ("s", 1e9),
            (Form::Duration | Form::InView, _) => ("ms", 1e6),
        };
        Some(Unit { name, scale })
    }
}

pub struct Preset {
    pub name: String,
    pub table: &'static Table,
    pub columns: Vec<Shown>,
    /// Which rows are kept; or why that cannot be told, in which case none may be shown.
    pub filter: Result<Option<Filter>, String>,
}

impl Preset {
    pub fn title(&self) -> String {
        format!("{}, {}", self.table.title, self.name)
    }

    pub fn is_grouped(&self) -> bool {
        self.columns.iter().any(|shown| shown.is_key)
    }

    pub fn warning_of_missing(&self, what: &str) -> String {
        format!("warning: {}: there is no equivalent of {what}", self.title())
    }
}

#[derive(Default)]
pub struct Profile {
    pub presets: Vec<Preset>,
    /// They name the tables and columns that have no equivalent.
    pub notes: Vec<String>,
}

fn is_true(node: Node<'_, '_>, name: &str) -> bool {
    attribute(node, name).is_some_and(|text| text.eq_ignore_ascii_case("true"))
}

/// The error names a column that has no equivalent.
fn shown(node: Node<'_, '_>, table: &Table, is_key: bool) -> Result<Shown, String> {
    let text = |name| attribute(node, name).unwrap_or_default();
    let (name, format) = tables::split_unit(text("Name"));
    let is_tag =
        node.descendants().any(|options| attribute(options, "Mode").is_some_and(|mode| mode.contains("Tag")));
    let Some(column) = table.column(name).filter(|column| !is_tag || column.form != Form::Stack) else {
        return Err(format!("[{}{}]", text("Name"), if is_tag { " as tags" } else { "" }));
    };
    let sort = |order: &str| Sort {
        priority: text("SortPriority").parse().unwrap_or(0),
        is_descending: order.starts_with(['D', 'd']),
    };
    Ok(Shown {
        name: name.into(),
        column,
        is_key,
        aggregation: Aggregation::called(text("AggregationMode")),
        format: format.unwrap_or(text("CellFormat")).into(),
        sort: attribute(node, "SortOrder").map(sort),
    })
}

fn filter(preset: Node<'_, '_>, table: &Table) -> Result<Option<Filter>, String> {
    let Some(query) = attribute(preset, "InitialFilterQuery") else { return Ok(None) };
    let filter =
        Filter::parse(query, table).map_err(|problem| format!("{problem}, in its filter {query:.200}"))?;
    Ok(Some(if is_true(preset, "InitialFilterShouldKeep") { filter } else { Filter::Not(filter.into()) }))
}

impl Profile {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&read_text(path)?).map_err(|problem| anyhow!("{}: {problem}", path.display()))
    }

    fn parse(text: &str) -> Result<Self, String> {
        let document = xml::parse(text)?;
        if !document.root_element().tag_name().name().to_lowercase().starts_with("wpaprofile") {
            return Err("it is not a WPA profile".into());
        }
        let graphs =
            xml::descendants(document.root(), "View").flat_map(|view| xml::descendants(view, "Graph"));
        let old_graphs = xml::descendants(document.root(), "AnalysisView")
            .flat_map(|view| view.children())
            .filter(|node| node.tag_name().name().ends_with("GraphTreeItem"));
        let mut profile = Self::default();
        for graph in graphs.chain(old_graphs) {
            profile.add_graph(graph)?;
        }
        if profile.presets.is_empty() {
            profile.notes.push("warning: the profile shows no table that has an equivalent".into());
        }
        Ok(profile)
    }

    fn add_graph<'a>(&mut self, graph: Node<'a, 'a>) -> Result<(), String> {
        let id = attribute(graph, "Guid").or(attribute(graph, "ClsID")).unwrap_or(graph.tag_name().name());
        let node = xml::children(graph, "Preset").chain(xml::descendants(graph, "HdvViewModelPreset")).next();
        if let Some((table, node)) = tables::find(id).zip(node) {
            let preset = self.preset(node, table)?;
            if !preset.columns.is_empty() {
                self.presets.push(preset);
                return Ok(());
            }
        }
        let name = node.and_then(|node| attribute(node, "Name")).unwrap_or_default();
        self.notes.push(format!("warning: there is no equivalent of the table of `{name}` ({id})"));
        Ok(())
    }

    fn preset<'a>(&mut self, node: Node<'a, 'a>, table: &'static Table) -> Result<Preset, String> {
        // The count includes hidden columns.
        let key_count: usize = xml::optional_number(node, "KeyColumnCount")?.unwrap_or(0);
        let name = attribute(node, "Name").unwrap_or("Default").into();
        let mut preset = Preset { name, table, columns: Vec::new(), filter: filter(node, table) };
        let mut missing = Vec::new();
        let columns =
            xml::descendants(node, "Column").chain(xml::descendants(node, "HdvColumnViewModelPreset"));
        for (position, column) in columns.enumerate().filter(|(_, column)| is_true(*column, "IsVisible")) {
            match shown(column, table, position < key_count) {
                Ok(shown) => preset.columns.push(shown),
                Err(name) => missing.push(name),
            }
        }
        if !missing.is_empty() {
            self.notes.push(preset.warning_of_missing(&missing.join(", ")));
        }
        Ok(preset)
    }
}

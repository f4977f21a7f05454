//! A table as wpaexporter writes it.

use std::io::Write;

use anyhow::Result;
use tracewell_answers::listing::inert;
use tracewell_query::{Rows, Value};

use super::profile::{Preset, Shown};
use super::query::result_name;
use super::tables::Table;

fn heading(shown: &Shown) -> String {
    let name = inert(&shown.name);
    shown.unit().map_or(name.to_string(), |unit| format!("{name} ({})", unit.name))
}

fn cell(value: Value<'_>) -> String {
    match value {
        Value::Stack(frames) => [&["[Root]"], &frames[..]].concat().join("/"),
        Value::Text(text) | Value::Json(text) => inert(&text).into_owned(),
        Value::Null | Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}

pub fn write(out: &mut dyn Write, preset: &Preset, rows: &Rows, delimiter: u8) -> Result<()> {
    let mut file = csv::WriterBuilder::new().delimiter(delimiter).from_writer(out);
    file.write_record(preset.columns.iter().map(heading))?;
    let names: Vec<String> = (0..preset.columns.len()).map(result_name).collect();
    for row in rows.iter() {
        file.write_record(names.iter().map(|name| cell(row.value(name))))?;
    }
    Ok(file.flush()?)
}

/// Whether the first line names only this table's columns, whichever delimiter and units it was written with.
pub fn is_export_of(table: &Table, head: &str) -> bool {
    let line = head.lines().next().unwrap_or_default();
    let is_column = |heading: &str| {
        let heading = heading.trim_matches(['"', '\'']);
        let without_unit = heading.rsplit_once(" (").map_or(heading, |(name, _)| name);
        table.column(heading).or_else(|| table.column(without_unit)).is_some()
    };
    let mut delimiters = ('\t'..='~').filter(|letter| !letter.is_alphanumeric());
    delimiters.any(|delimiter| line.split(delimiter).all(is_column))
}

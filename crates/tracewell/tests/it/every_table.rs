//! A trace with rows in every table and a value in every column, made from the tables' declarations.

use tracewell_model::tables::TIMED;
use tracewell_model::{Column, ColumnDef, FrameId, Id, Kind, NULL, Row, Table, TraceWriter, each_name_table};

pub const ROWS: usize = 3;

/// Values depend on the column's name, so that a column which is read as another is noticed.
pub fn column(definition: &ColumnDef, text: &str) -> Column {
    let (name, rows) = (definition.name, 0..ROWS as i64);
    let seed = name.bytes().map(i64::from).sum::<i64>() % 97;
    match definition.kind {
        Kind::Id(_) if name == "parent" => {
            Column::Int(rows.map(|row| if row == 0 { NULL } else { row - 1 }).collect())
        }
        Kind::Id(_) => Column::Int(rows.collect()),
        Kind::Bool => Column::Int(rows.map(|row| row % 2).collect()),
        Kind::Int32 => Column::Int(rows.map(|row| seed + row).collect()),
        Kind::Int64 | Kind::Address if name == "end_ns" => {
            Column::Int(rows.map(|row| 1_000_000 + row).collect())
        }
        Kind::Int64 | Kind::Address => Column::Int(rows.map(|row| 1000 * (seed + row)).collect()),
        Kind::Float => Column::Float(rows.map(|row| (seed + row) as f64 + 0.5).collect()),
        Kind::Text | Kind::Bytes => {
            let cell = |row| match name {
                "fields" => serde_json::json!({ text: text, "row": row }).to_string(),
                _ => format!("{text}{name} {row}"),
            };
            let cells: Vec<_> = rows.map(cell).collect();
            Column::Bytes(cells.iter().map(|cell| Some(cell.as_bytes())).collect())
        }
    }
}

fn columns(table: &Table, text: &str) -> Vec<Column> {
    table.columns.iter().map(|definition| column(definition, text)).collect()
}

fn rows<R: Row, T: From<Vec<R>> + std::ops::Deref<Target = [R]>>(table: &mut T, text: &str) {
    *table = Vec::from_iter((0..ROWS).map(|row| R::decode(&columns(R::TABLE, text), row))).into();
}

/// Each text starts with `text`.
pub fn fill(writer: &mut TraceWriter, text: &str) {
    each_name_table!(&mut writer.names, |table| rows(table, text));
    writer.stack_of(None, (0..ROWS).map(FrameId::new));
    for (position, table) in TIMED.iter().enumerate() {
        let columns = columns(table, text);
        (0..ROWS).for_each(|row| _ = writer.push_from(position, &columns, row));
    }
    let (manifest, own) = (&mut writer.manifest, |name| Some(format!("{text}{name}")));
    (manifest.source, manifest.command, manifest.notes) =
        (format!("{text}source"), own("command"), own("notes"));
    (manifest.machine.name, manifest.machine.os, manifest.machine.cpus) = (own("name"), own("os"), Some(2));
    (manifest.origin_unix_ns, manifest.duration_ns, manifest.records) =
        (Some(1_700_000_000_000_000_000), 2_000_000, 69);
    manifest.enabled = Some(vec![format!("{text}flag")]);
}

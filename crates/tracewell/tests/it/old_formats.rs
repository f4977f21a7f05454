//! Files of format 1, which every later version must open. They hold what `every_table` made of the tables of
//! their day, and are never made again: a new format adds fixtures of its own.

use std::path::{Path, PathBuf};

use tracewell_model::tables::TIMED;
use tracewell_model::{Column, ColumnDef, Row, RowBlock, Table, each_name_table};

use crate::every_table::{self, ROWS};
use crate::support::{Sandbox, row};

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn is_as_written(definition: &ColumnDef, found: &Column) -> bool {
    let written = every_table::column(definition, "é ");
    found.len() == ROWS
        && (0..ROWS)
            .all(|row| (found.number(row), found.bytes(row)) == (written.number(row), written.bytes(row)))
}

fn name_columns<R: Row>(rows: &[R]) -> usize {
    let (block, table): (_, &Table) = (RowBlock::from_rows(rows), R::TABLE);
    (0..table.columns.len())
        .filter(|&column| is_as_written(&table.columns[column], &block.column(column)))
        .count()
}

/// A column that was added since reads as null, and does not count. One that was renamed or retyped is missed.
fn columns_as_written(name: &str) -> usize {
    let trace = tracewell_engine::open(&[fixture(name)], &Default::default(), &Default::default()).unwrap();
    let mut count = 0;
    each_name_table!(&trace.names, |rows| count += name_columns(rows));
    for table in TIMED.iter().filter(|table| trace.row_count(table) > 0) {
        let batch = trace.store.read(table, 0, &table.all_columns()).unwrap();
        count +=
            table.columns.iter().zip(&batch.columns).filter(|(own, found)| is_as_written(own, found)).count();
    }
    count
}

#[test]
fn files_of_format_1_open_with_all_their_columns() {
    assert_eq!(["format-1.twl", "format-1.journal"].map(columns_as_written), [262, 258]);
    for file in ["format-1.twl", "format-1.journal"].map(fixture) {
        let (sandbox, file) = (Sandbox::new(), file.to_str().unwrap());
        let info = sandbox.json(&["info", file]);
        assert_eq!([&info["duration_ns"], &info["records"]], [2_000_000, 69]);
        assert_eq!((&info["command"], &info["machine"]["os"]), (&"é command".into(), &"é os".into()));
        row(&sandbox.rows(&["report", "processes", file]), "command_line", "é command_line 2");
        assert!(sandbox.text(&["stacks", file, "--no-symbols"]).contains("é text 0"));
    }
}

#[test]
fn a_newer_journal_is_refused_with_the_remedy() {
    let sandbox = Sandbox::new();
    let mut generation = std::fs::read(fixture("format-1.journal/00000000.generation")).unwrap();
    generation["tracewell journal ".len()] = b'2';
    std::fs::create_dir(sandbox.path("new.journal")).unwrap();
    sandbox.write("new.journal/00000000.generation", generation);
    let outcome = sandbox.run(&["info", "new.journal"]);
    assert!(
        outcome.code == Some(1)
            && outcome.stderr.contains("format version 2, and this Tracewell reads up to 1: install"),
        "{}",
        outcome.stderr
    );
}

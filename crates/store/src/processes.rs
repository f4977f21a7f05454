//! Reads processes without their long texts, which are checked now and kept only once they are looked at.

use std::sync::Arc;

use parquet::errors::Result;
use tracewell_model::tables::Process;
use tracewell_model::{Batch, Column, ColumnDef, LongText, Row, UnreadTexts};

use crate::decode::Decoder;

type Member = fn(&mut Process) -> &mut Option<LongText>;

const LONG_TEXTS: [(&str, Member); 2] = [
    ("command_line", |process| &mut process.command_line),
    ("working_folder", |process| &mut process.working_folder),
];

/// The file was whole when it was opened, so only another program that wrote into it since can bring this about.
const CHANGED: &[u8] = b"(the trace's file changed while it was open)";

fn unread(file: Arc<Decoder>, group: usize, column: &'static ColumnDef, rows: usize) -> UnreadTexts {
    UnreadTexts::new(move || {
        let read = file.read(group, std::iter::once(column)).ok().and_then(|mut batch| batch.columns.pop());
        read.unwrap_or_else(|| Column::Bytes((0..rows).map(|_| Some(CHANGED)).collect()))
    })
}

pub(crate) fn read(file: &Arc<Decoder>, group: usize) -> Result<(Vec<Process>, Batch)> {
    let member_of = |column: &ColumnDef| LONG_TEXTS.iter().find(|(name, _)| *name == column.name);
    let columns = Process::TABLE.columns;
    let batch = file.read_partly(group, columns.iter(), |column| member_of(column).is_none())?;
    let mut rows: Vec<Process> = (0..batch.rows).map(|row| Process::decode(&batch.columns, row)).collect();
    for (column, (_, member)) in columns.iter().filter_map(|column| Some((column, member_of(column)?))) {
        let texts = unread(file.clone(), group, column, batch.rows);
        for (row, process) in rows.iter_mut().enumerate() {
            member(process).iter_mut().for_each(|text| *text = texts.at(row));
        }
    }
    Ok((rows, batch))
}

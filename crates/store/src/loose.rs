//! A table as a Parquet file of its own.

use std::io::BufWriter;
use std::path::Path;

use parquet::file::writer::SerializedFileWriter;
use tracewell_base::{Input, write_atomically};
use tracewell_model::{Row, RowBlock};

use crate::decode::Decoder;
use crate::encode::{Encoder, append};
use crate::read::damaged;
use crate::write::{NAME_GROUP_ROWS, write_error};
use crate::{Error, Result};

pub fn save_table<R: Row>(rows: &[R], path: &Path) -> Result<()> {
    write_atomically(path, |out| {
        let write = || {
            let encoder = Encoder::new(R::TABLE.name, &R::TABLE.columns.iter().collect::<Vec<_>>())?;
            let mut file = SerializedFileWriter::new(
                BufWriter::new(out),
                encoder.schema.clone(),
                encoder.properties.clone(),
            )?;
            for block in rows.chunks(NAME_GROUP_ROWS).map(RowBlock::from_rows) {
                let columns: Vec<_> =
                    (0..R::TABLE.columns.len()).map(|column| block.column(column)).collect();
                append(&mut file, encoder.encode(&columns)?)?;
            }
            Ok(std::io::Write::flush(&mut file.into_inner()?)?)
        };
        write().map_err(write_error)
    })
}

/// For a table with no columns of ids. Another program may have written it.
pub fn load_table<R: Row>(path: &Path) -> Result<Vec<R>> {
    let unreadable = |error| Error::from(damaged(R::TABLE.name, error));
    let file = Decoder::new(Input::open(path)?).map_err(unreadable)?;
    let mut rows = Vec::new();
    for group in 0..file.group_rows().count() {
        let batch = file.read(group, R::TABLE.columns.iter()).map_err(unreadable)?;
        rows.extend((0..batch.rows).map(|row| R::decode(&batch.columns, row)));
    }
    Ok(rows)
}

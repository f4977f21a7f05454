//! Parquet to columns, matched by name, so that files with more or fewer columns than ours still open.

use bytes::Bytes;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, FileReader, Length, SerializedFileReader};
use tracewell_base::{Input, InputReader, contained};
use tracewell_model::{Batch, ByteColumn, Column, ColumnDef, NULL};

use crate::encode::physical_type;

/// Far above what we write. It keeps a damaged footer from asking for all the memory there is.
const MAX_GROUP_ROWS: usize = 1 << 24;

struct Chunks(Input);

impl Length for Chunks {
    fn len(&self) -> u64 {
        self.0.len()
    }
}

impl ChunkReader for Chunks {
    type T = std::io::BufReader<InputReader>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        // Only page headers are read this way.
        Ok(std::io::BufReader::with_capacity(256, self.0.slice("", start, u64::MAX).reader()))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        let bytes = self.0.read_at_most(start, length)?;
        if bytes.len() < length {
            return Err(ParquetError::EOF(format!("{length} bytes at offset {start} lie past the end")));
        }
        Ok(bytes.into())
    }
}

pub struct Decoder(SerializedFileReader<Chunks>);

fn invalid<T>(problem: String) -> Result<T> {
    Err(ParquetError::General(problem))
}

impl Decoder {
    pub fn new(input: Input) -> Result<Self> {
        contained(|| SerializedFileReader::new(Chunks(input)).map(Self))
            .unwrap_or_else(|| invalid("its footer is malformed".into()))
    }

    /// The number of rows in each group.
    pub fn group_rows(&self) -> impl Iterator<Item = usize> {
        self.0
            .metadata()
            .row_groups()
            .iter()
            .map(|group| usize::try_from(group.num_rows()).unwrap_or(usize::MAX))
    }

    pub fn read<'a>(&self, group: usize, columns: impl Iterator<Item = &'a ColumnDef>) -> Result<Batch> {
        self.read_partly(group, columns, |_| true)
    }

    /// The texts of a column that it does not `keep` are empty, where they are not null.
    pub fn read_partly<'a>(
        &self,
        group: usize,
        columns: impl Iterator<Item = &'a ColumnDef>,
        keeps: impl Fn(&ColumnDef) -> bool,
    ) -> Result<Batch> {
        let Some(rows) = self.group_rows().nth(group).filter(|&rows| rows <= MAX_GROUP_ROWS) else {
            return invalid(format!("row group {group} is missing, or has more than {MAX_GROUP_ROWS} rows"));
        };
        let group = self.0.get_row_group(group)?;
        let stored = group.metadata().columns();
        let columns = columns.map(|wanted| {
            let Some(index) = stored.iter().position(|column| column.column_descr().name() == wanted.name)
            else {
                return Ok(Column::nulls(wanted.kind, rows));
            };
            let chunk = &stored[index];
            let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
            if chunk.column_type() != physical_type(wanted.kind) || start < 0 || chunk.compressed_size() < 0 {
                return invalid(format!("column {} has the wrong type or place", wanted.name));
            }
            // Checksums stop what was damaged. The library trusts some of what was made up to pass them.
            contained(|| decode(group.get_column_reader(index)?, rows, keeps(wanted)))
                .unwrap_or_else(|| invalid(format!("column {} is malformed", wanted.name)))
        });
        Ok(Batch { rows, columns: columns.collect::<Result<_>>()? })
    }
}

fn decode(reader: ColumnReader, rows: usize, keeps_bytes: bool) -> Result<Column> {
    Ok(match reader {
        ColumnReader::BoolColumnReader(mut reader) => {
            Column::Int(spread(read(&mut reader, rows)?, NULL, i64::from).into())
        }
        ColumnReader::Int32ColumnReader(mut reader) => {
            Column::Int(spread(read(&mut reader, rows)?, NULL, i64::from).into())
        }
        ColumnReader::Int64ColumnReader(mut reader) => {
            Column::Int(spread(read(&mut reader, rows)?, NULL, |value| value).into())
        }
        ColumnReader::DoubleColumnReader(mut reader) => {
            Column::Float(spread(read(&mut reader, rows)?, f64::NAN, |value| value).into())
        }
        ColumnReader::ByteArrayColumnReader(mut reader) => {
            // A few at a time, so that a page is copied while it is in the cache, and its memory serves the next.
            const ROWS_AT_ONCE: usize = 512;
            let mut column = ByteColumn::default();
            for first in (0..rows).step_by(ROWS_AT_ONCE) {
                let values = spread(read(&mut reader, ROWS_AT_ONCE.min(rows - first))?, None, Some);
                for value in &values {
                    column.push(value.as_ref().map(|value| if keeps_bytes { value.data() } else { &[] }));
                }
            }
            Column::Bytes(column.into())
        }
        _ => return invalid("a column has a type that no table uses".into()),
    })
}

/// The values that are not null and, if there are nulls, a 1 or 0 for each row.
fn read<T: DataType>(reader: &mut ColumnReaderImpl<T>, rows: usize) -> Result<(Vec<T::T>, Vec<i16>)> {
    let mut values = Vec::with_capacity(rows);
    let mut present = Vec::new();
    let (found, ..) = reader.read_records(rows, Some(&mut present), None, &mut values)?;
    if found != rows {
        return invalid("a column has fewer rows than its group".into());
    }
    if values.len() == rows {
        present.clear();
    }
    Ok((values, present))
}

fn spread<T, U: Clone>((values, present): (Vec<T>, Vec<i16>), null: U, convert: impl Fn(T) -> U) -> Vec<U> {
    let mut values = values.into_iter().map(convert);
    if present.is_empty() {
        return values.collect();
    }
    present
        .iter()
        .map(|&level| if level > 0 { values.next() } else { None }.unwrap_or_else(|| null.clone()))
        .collect()
}

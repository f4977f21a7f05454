//! Parquet. It also holds an Arrow schema, from which pandas and polars take durations and units.

use std::borrow::Cow;
use std::io::Write;
use std::sync::Arc;

use anyhow::{Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use parquet::basic::{Compression, ConvertedType, LogicalType, Repetition, Type as Physical, ZstdLevel};
use parquet::column::writer::{ColumnCloseResult, ColumnWriter, ColumnWriterImpl, get_column_writer};
use parquet::data_type::{ByteArray, ByteArrayType, DataType};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{ColumnPath, Type, TypePtr};
use rayon::prelude::*;
use tracewell_base::FastMap;
use tracewell_model::{Batch, Column};
use tracewell_query::Value;

use super::arrow_messages::{self, Names};
use super::columns::{CellType, TypedField, TypedRows};
use super::marks::WRITTEN_BY;
use crate::listing::Listing;

/// A row group takes batches until it has this many rows.
const GROUP_ROWS: usize = 1 << 17;
/// With their stacks spelled out, a whole batch's rows could take gigabytes.
const STACKS_AT_ONCE: usize = 1024;

fn parquet_type(name: &str, cell_type: CellType) -> Result<TypePtr> {
    let primitive =
        |physical| Type::primitive_type_builder(name, physical).with_repetition(Repetition::OPTIONAL);
    let built = match cell_type {
        CellType::Bool => primitive(Physical::BOOLEAN).build(),
        CellType::Signed | CellType::Duration => primitive(Physical::INT64).build(),
        CellType::Unsigned => primitive(Physical::INT64).with_converted_type(ConvertedType::UINT_64).build(),
        CellType::Float => primitive(Physical::DOUBLE).build(),
        CellType::Binary => primitive(Physical::BYTE_ARRAY).build(),
        CellType::Text | CellType::AsJson | CellType::Label => {
            primitive(Physical::BYTE_ARRAY).with_logical_type(Some(LogicalType::String)).build()
        }
        CellType::Stack => {
            let frames = Type::group_type_builder("list")
                .with_repetition(Repetition::REPEATED)
                .with_fields(vec![parquet_type("element", CellType::Text)?]);
            Type::group_type_builder(name)
                .with_repetition(Repetition::OPTIONAL)
                .with_logical_type(Some(LogicalType::List))
                .with_fields(vec![Arc::new(frames.build()?)])
                .build()
        }
    };
    Ok(Arc::new(built?))
}

fn properties(fields: &[TypedField<'_>]) -> Result<WriterProperties> {
    let schema = BASE64_STANDARD.encode(arrow_messages::schema(fields, Names::SpelledOut));
    let mut properties = WriterProperties::builder()
        .set_created_by(format!("{WRITTEN_BY} version {}", env!("CARGO_PKG_VERSION")))
        .set_key_value_metadata(Some(vec![KeyValue::new("ARROW:schema".into(), schema)]))
        .set_compression(Compression::ZSTD(ZstdLevel::try_new(1)?))
        .set_statistics_enabled(EnabledStatistics::Chunk);
    for typed in fields.iter().filter(|typed| matches!(typed.cell_type, CellType::Duration | CellType::Float))
    {
        properties = properties.set_column_dictionary_enabled(ColumnPath::from(&*typed.field.name), false);
    }
    Ok(properties.build())
}

fn write_cells<'a, T: DataType>(
    mut out: ColumnWriterImpl<'_, T>,
    pieces: &[&'a Column],
    mut cell: impl FnMut(&'a Column, usize) -> Option<T::T>,
) -> Result<ColumnCloseResult> {
    for &column in pieces {
        let (mut values, mut present) = (Vec::new(), Vec::new());
        for row in 0..column.len() {
            let value = cell(column, row);
            present.push(i16::from(value.is_some()));
            values.extend(value);
        }
        out.write_batch(&values, Some(&present), None)?;
    }
    Ok(out.close()?)
}

/// Copies each distinct name once.
#[derive(Default)]
struct Copies<'a>(FastMap<&'a [u8], ByteArray>);

impl<'a> Copies<'a> {
    fn of(&mut self, name: &'a [u8]) -> ByteArray {
        self.0.entry(name).or_insert_with(|| name.to_vec().into()).clone()
    }
}

fn write_stacks(
    mut out: ColumnWriterImpl<'_, ByteArrayType>,
    typed: &TypedField<'_>,
    pieces: &[&Column],
) -> Result<ColumnCloseResult> {
    // Parquet's definition levels, for a list of this shape.
    const NO_STACK: i16 = 0;
    const NO_FRAMES: i16 = 1;
    const FRAME: i16 = 3;
    let mut copies = Copies::default();
    for column in pieces {
        for first in (0..column.len()).step_by(STACKS_AT_ONCE) {
            let (mut names, mut defined, mut continued) = (Vec::new(), Vec::new(), Vec::new());
            for row in first..column.len().min(first + STACKS_AT_ONCE) {
                continued.push(0);
                match typed.field.value(column, row) {
                    Value::Stack(frames) if frames.is_empty() => defined.push(NO_FRAMES),
                    Value::Stack(frames) => {
                        defined.resize(defined.len() + frames.len(), FRAME);
                        continued.resize(defined.len(), 1);
                        names.extend(frames.into_iter().map(|name| copies.of(name.as_bytes())));
                    }
                    _ => defined.push(NO_STACK),
                }
            }
            out.write_batch(&names, Some(&defined), Some(&continued))?;
        }
    }
    Ok(out.close()?)
}

fn write_column(
    out: ColumnWriter<'_>,
    typed: &TypedField<'_>,
    pieces: &[&Column],
) -> Result<ColumnCloseResult> {
    match out {
        ColumnWriter::BoolColumnWriter(out) => {
            write_cells(out, pieces, |column, row| typed.int(column, row).map(|value| value != 0))
        }
        ColumnWriter::Int64ColumnWriter(out) => {
            write_cells(out, pieces, |column, row| typed.int(column, row))
        }
        ColumnWriter::DoubleColumnWriter(out) => {
            write_cells(out, pieces, |column, row| typed.float(column, row))
        }
        ColumnWriter::ByteArrayColumnWriter(out) if typed.cell_type == CellType::Stack => {
            write_stacks(out, typed, pieces)
        }
        ColumnWriter::ByteArrayColumnWriter(out) => {
            let mut copies = Copies::default();
            write_cells(out, pieces, |column, row| {
                Some(match typed.bytes(column, row)? {
                    Cow::Borrowed(name) if typed.cell_type == CellType::Label => copies.of(name),
                    bytes => bytes.into_owned().into(),
                })
            })
        }
        _ => bail!("the column `{}` has no type in Parquet", typed.field.name),
    }
}

struct Output<'a> {
    out: &'a mut dyn Write,
    /// It needs an output that can be sent to another thread, so it writes to memory, which is emptied into `out`.
    file: SerializedFileWriter<Vec<u8>>,
    fields: &'a [TypedField<'a>],
}

impl Output<'_> {
    /// Encodes all their columns in parallel.
    fn write_groups(&mut self, groups: &[Vec<Batch>]) -> Result<()> {
        let (fields, schema, properties) = (self.fields, self.file.schema_descr(), self.file.properties());
        let encode = |group: &[Batch], position: usize| -> Result<(Bytes, ColumnCloseResult)> {
            let mut sink = TrackedWrite::new(Vec::new());
            let pages = Box::new(SerializedPageWriter::new(&mut sink));
            let writer = get_column_writer(schema.column(position), properties.clone(), pages);
            let pieces: Vec<&Column> = group.iter().map(|batch| &batch.columns[position]).collect();
            let closed = write_column(writer, &fields[position], &pieces)?;
            Ok((sink.into_inner()?.into(), closed))
        };
        let encoded: Vec<Vec<_>> = groups
            .par_iter()
            .map(|group| (0..fields.len()).into_par_iter().map(|position| encode(group, position)).collect())
            .collect::<Result<_>>()?;
        for chunks in encoded {
            let mut group = self.file.next_row_group()?;
            chunks.into_iter().try_for_each(|(bytes, closed)| group.append_column(&bytes, closed))?;
            group.close()?;
            self.out.write_all(&std::mem::take(self.file.inner_mut()))?;
        }
        Ok(())
    }
}

pub fn write_parquet(out: &mut dyn Write, listing: &Listing, top: usize) -> Result<()> {
    let rows = TypedRows::of(listing)?;
    let fields = &rows.fields;
    let types = fields.iter().map(|typed| parquet_type(&typed.field.name, typed.cell_type));
    let schema = Type::group_type_builder("rows").with_fields(types.collect::<Result<_>>()?).build()?;
    let file = SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::new(properties(fields)?))?;
    let mut output = Output { out, file, fields };

    let (mut full_groups, mut group, mut rows_in_group) = (Vec::new(), Vec::new(), 0);
    let add = |batch: Batch, ()| {
        rows_in_group += batch.rows;
        group.push(batch);
        if rows_in_group >= GROUP_ROWS {
            full_groups.push(std::mem::take(&mut group));
            rows_in_group = 0;
        }
        if full_groups.len() >= rayon::current_num_threads() {
            output.write_groups(&std::mem::take(&mut full_groups))?;
        }
        Ok(())
    };
    rows.for_each(top, |_| (), add)?;
    if !group.is_empty() {
        full_groups.push(group);
    }
    output.write_groups(&full_groups)?;
    Ok(output.out.write_all(&output.file.into_inner()?)?)
}

//! Columns to Parquet. A row group is encoded by itself, so that several can be encoded at once.

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, Encoding, LogicalType, Repetition, Type as Physical, ZstdLevel};
use parquet::column::writer::{ColumnCloseResult, ColumnWriter, ColumnWriterImpl, get_column_writer};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesPtr};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{ColumnPath, SchemaDescriptor, Type, TypePtr};
use tracewell_model::{Column, ColumnDef, Kind, Target};

/// Command lines resemble one another, and zstd sees no further back than a page.
const PAGE_BYTES: usize = 8 << 20;

pub fn physical_type(kind: Kind) -> Physical {
    match kind {
        Kind::Bool => Physical::BOOLEAN,
        Kind::Int32 | Kind::Id(_) => Physical::INT32,
        Kind::Int64 | Kind::Address => Physical::INT64,
        Kind::Float => Physical::DOUBLE,
        Kind::Text | Kind::Bytes => Physical::BYTE_ARRAY,
    }
}

pub struct Encoder {
    pub schema: TypePtr,
    pub properties: WriterPropertiesPtr,
    descriptor: SchemaDescriptor,
}

pub type EncodedGroup = Vec<(Bytes, ColumnCloseResult)>;

impl Encoder {
    pub fn new(name: &str, columns: &[&ColumnDef]) -> Result<Self> {
        let zstd = |level| ZstdLevel::try_new(level).map(Compression::ZSTD);
        let mut properties = WriterProperties::builder()
            .set_compression(zstd(1)?)
            .set_dictionary_enabled(false)
            .set_statistics_enabled(EnabledStatistics::None)
            .set_offset_index_disabled(true)
            .set_write_batch_size(8192)
            .set_data_page_size_limit(PAGE_BYTES)
            .set_data_page_row_count_limit(usize::MAX);
        let mut fields = Vec::new();
        for column in columns {
            let path = ColumnPath::from(column.name);
            properties = match (column.name, column.kind) {
                ("time_ns" | "id", _) => properties
                    .set_column_encoding(path.clone(), Encoding::DELTA_BINARY_PACKED)
                    .set_column_statistics_enabled(path, EnabledStatistics::Chunk),
                // A stack's parent is mostly the row before it.
                ("parent", Kind::Id(Target::Stack)) => {
                    properties.set_column_encoding(path, Encoding::DELTA_BINARY_PACKED)
                }
                ("command_line" | "text", _) => properties.set_column_compression(path, zstd(6)?),
                _ => properties,
            };
            let field = Type::primitive_type_builder(column.name, physical_type(column.kind))
                .with_repetition(if column.nullable { Repetition::OPTIONAL } else { Repetition::REQUIRED })
                .with_logical_type((column.kind == Kind::Text).then_some(LogicalType::String));
            fields.push(Arc::new(field.build()?));
        }
        let schema = Arc::new(Type::group_type_builder(name).with_fields(fields).build()?);
        Ok(Self {
            descriptor: SchemaDescriptor::new(schema.clone()),
            schema,
            properties: Arc::new(properties.build()),
        })
    }

    pub fn encode(&self, columns: &[Column]) -> Result<EncodedGroup> {
        columns.iter().enumerate().map(|(index, column)| self.encode_column(index, column)).collect()
    }

    fn encode_column(&self, index: usize, column: &Column) -> Result<(Bytes, ColumnCloseResult)> {
        let mut sink = TrackedWrite::new(Vec::new());
        let pages = Box::new(SerializedPageWriter::new(&mut sink));
        let rows = column.len();
        let closed = match get_column_writer(self.descriptor.column(index), self.properties.clone(), pages) {
            ColumnWriter::BoolColumnWriter(out) => {
                write(out, rows, |row| column.int(row).map(|value| value != 0))
            }
            ColumnWriter::Int32ColumnWriter(out) => {
                write(out, rows, |row| column.int(row).map(|value| value as i32))
            }
            ColumnWriter::Int64ColumnWriter(out) => write(out, rows, |row| column.int(row)),
            ColumnWriter::DoubleColumnWriter(out) => write(out, rows, |row| column.number(row)),
            ColumnWriter::ByteArrayColumnWriter(out) if let Column::Bytes(values) = column => {
                let data = Bytes::copy_from_slice(values.data());
                write(out, rows, |row| Some(ByteArray::from(data.slice(values.range(row)?))))
            }
            _ => {
                Err(parquet::errors::ParquetError::General("a column does not have its declared type".into()))
            }
        }?;
        Ok((sink.into_inner()?.into(), closed))
    }
}

pub fn append(
    file: &mut SerializedFileWriter<impl std::io::Write + Send>,
    chunks: EncodedGroup,
) -> Result<()> {
    let mut group = file.next_row_group()?;
    chunks.into_iter().try_for_each(|(bytes, closed)| group.append_column(&bytes, closed))?;
    group.close().map(drop)
}

fn write<T: DataType>(
    mut out: ColumnWriterImpl<'_, T>,
    rows: usize,
    value: impl Fn(usize) -> Option<T::T>,
) -> Result<ColumnCloseResult> {
    if out.get_descriptor().max_def_level() == 0 {
        let values: Vec<T::T> = (0..rows).map(|row| value(row).unwrap_or_default()).collect();
        out.write_batch(&values, None, None)?;
    } else {
        let mut values = Vec::with_capacity(rows);
        let present: Vec<i16> =
            (0..rows).map(|row| value(row).map(|value| values.push(value)).is_some().into()).collect();
        out.write_batch(&values, Some(&present), None)?;
    }
    out.close()
}

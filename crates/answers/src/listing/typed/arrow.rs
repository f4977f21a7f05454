//! Arrow's IPC file, uncompressed, so that a reader can map it and copy nothing.
//!
//! A file, unlike a stream, may have its dictionaries last. So the rows are read once, and a dictionary holds only
//! what they use.

use std::io::{self, Write};

use anyhow::Result;
use tracewell_base::FastMap;
use tracewell_model::{Batch, Column, NULL};

use super::arrow_messages::{self as messages, ALIGNMENT, Block, BodyLayout, CONTINUATION, Names};
use super::columns::{CellType, TypedField, TypedRows};
use super::marks::ARROW_MAGIC;
use crate::listing::Listing;

const _: () = assert!(cfg!(target_endian = "little"), "numbers are written as they lie in memory");

enum Values {
    /// A column of numbers. What lies under a null is not read.
    Numbers(Column),
    Bits(Vec<u8>),
    Keys(Vec<i32>),
    Texts {
        offsets: Vec<i64>,
        data: Vec<u8>,
    },
}

struct Array {
    nulls: usize,
    /// A bit for each row; none if no row is null.
    presence: Vec<u8>,
    values: Values,
}

fn bits<T>(items: &[T], is_set: impl Fn(&T) -> bool) -> Vec<u8> {
    let byte = |eight: &[T]| eight.iter().rev().fold(0, |byte, item| byte << 1 | u8::from(is_set(item)));
    items.chunks(8).map(byte).collect()
}

impl Array {
    fn new<T>(cells: &[T], is_present: impl Fn(&T) -> bool, values: Values) -> Self {
        let presence = match cells.iter().filter(|cell| !is_present(cell)).count() {
            0 => return Self { nulls: 0, presence: Vec::new(), values },
            nulls if nulls == cells.len() => vec![0; nulls.div_ceil(8)],
            _ => bits(cells, is_present),
        };
        let present: usize = presence.iter().map(|byte| byte.count_ones() as usize).sum();
        Self { nulls: cells.len() - present, presence, values }
    }

    fn of_texts(cells: impl Iterator<Item = Option<impl AsRef<[u8]>>>) -> Self {
        let (mut offsets, mut data, mut present) = (vec![0], Vec::new(), Vec::new());
        for cell in cells {
            data.extend_from_slice(cell.as_ref().map_or(&[][..], AsRef::as_ref));
            offsets.push(data.len() as i64);
            present.push(cell.is_some());
        }
        Self::new(&present, |&is_present| is_present, Values::Texts { offsets, data })
    }

    /// The keys of labels and stacks are left for their [`Dictionary`].
    fn of(typed: &TypedField<'_>, column: &Column) -> Self {
        let rows = 0..column.len();
        let of_ints = |values| Self::new(column.ints(), |&value| value != NULL, values);
        match (typed.cell_type, column) {
            (CellType::Label | CellType::Stack, _) => of_ints(Values::Keys(Vec::new())),
            (CellType::Text | CellType::AsJson | CellType::Binary, _) => {
                Self::of_texts(rows.map(|row| typed.bytes(column, row)))
            }
            (CellType::Bool, Column::Int(values)) => of_ints(Values::Bits(bits(values, |&value| value != 0))),
            (CellType::Bool, _) => {
                let cells: Vec<_> = rows.map(|row| typed.int(column, row)).collect();
                Self::new(&cells, Option::is_some, Values::Bits(bits(&cells, |&cell| cell == Some(1))))
            }
            (CellType::Float, Column::Float(values)) => {
                Self::new(values, |value| value.is_finite(), Values::Numbers(column.clone()))
            }
            (CellType::Float, _) => {
                let values: Vec<f64> = rows.map(|row| typed.float(column, row).unwrap_or(f64::NAN)).collect();
                Self::of(typed, &Column::Float(values.into()))
            }
            (_, Column::Int(_)) => of_ints(Values::Numbers(column.clone())),
            _ => {
                let cells: Vec<_> = rows.map(|row| typed.int(column, row)).collect();
                let values = Column::Int(cells.iter().map(|cell| cell.unwrap_or(0)).collect());
                Self::new(&cells, Option::is_some, Values::Numbers(values))
            }
        }
    }

    fn buffers(&self) -> Vec<&[u8]> {
        let presence = &self.presence[..];
        match &self.values {
            Values::Numbers(Column::Float(values)) => vec![presence, bytemuck::cast_slice(&values[..])],
            Values::Numbers(column) => vec![presence, bytemuck::cast_slice(column.ints())],
            Values::Bits(bits) => vec![presence, bits],
            Values::Keys(keys) => vec![presence, bytemuck::cast_slice(keys)],
            Values::Texts { offsets, data } => vec![presence, bytemuck::cast_slice(offsets), data],
        }
    }
}

/// The distinct texts of a column, numbered in the order of their first rows. Several ids may have one text.
#[derive(Default)]
struct Dictionary {
    key_of_id: Vec<Option<i32>>,
    key_of_text: FastMap<Vec<u8>, i32>,
}

impl Dictionary {
    #[cold]
    fn add(&mut self, id: usize, text: Vec<u8>) -> i32 {
        let next = self.key_of_text.len() as i32;
        let key = *self.key_of_text.entry(text).or_insert(next);
        self.key_of_id.resize(self.key_of_id.len().max(id + 1), None);
        self.key_of_id[id] = Some(key);
        key
    }

    fn keys(&mut self, typed: &TypedField<'_>, column: &Column) -> Vec<i32> {
        let key = |(row, &id): (usize, &i64)| match self.key_of_id.get(id as usize) {
            Some(&Some(key)) => key,
            _ if id == NULL => 0,
            _ => self.add(id as usize, typed.bytes(column, row).unwrap_or_default().into()),
        };
        column.ints().iter().enumerate().map(key).collect()
    }

    fn into_texts(self) -> Vec<Vec<u8>> {
        let mut entries = Vec::from_iter(self.key_of_text);
        entries.sort_unstable_by_key(|&(_, key)| key);
        entries.into_iter().map(|(text, _)| text).collect()
    }
}

struct Output<'a> {
    out: &'a mut dyn Write,
    offset: usize,
}

impl Output<'_> {
    fn write_padded(&mut self, bytes: &[u8]) -> io::Result<()> {
        let padded = bytes.len().next_multiple_of(ALIGNMENT);
        self.offset += padded;
        self.out.write_all(bytes)?;
        self.out.write_all(&[0; ALIGNMENT][..padded - bytes.len()])
    }

    fn write_batch(
        &mut self,
        rows: usize,
        arrays: &[Array],
        describe: impl FnOnce(&BodyLayout) -> Vec<u8>,
    ) -> io::Result<Block> {
        let buffers: Vec<&[u8]> = arrays.iter().flat_map(Array::buffers).collect();
        let mut body = BodyLayout { rows, ..BodyLayout::default() };
        body.arrays.extend(arrays.iter().map(|array| [rows, array.nulls]));
        for buffer in &buffers {
            body.buffers.push([body.bytes, buffer.len()]);
            body.bytes += buffer.len().next_multiple_of(ALIGNMENT);
        }
        let message = describe(&body);
        let block = [self.offset, message.len(), body.bytes];
        self.write_padded(&message)?;
        buffers.into_iter().try_for_each(|buffer| self.write_padded(buffer))?;
        Ok(block)
    }
}

pub fn write_arrow(out: &mut dyn Write, listing: &Listing, top: usize) -> Result<()> {
    let rows = TypedRows::of(listing)?;
    let fields = &rows.fields;
    let mut file = Output { out, offset: 0 };
    file.write_padded(ARROW_MAGIC)?;
    file.write_padded(&messages::schema(fields, Names::InDictionaries))?;

    let mut dictionaries: Vec<Dictionary> = fields.iter().map(|_| Dictionary::default()).collect();
    let mut batch_blocks = Vec::new();
    let arrays_of = |batch: &Batch| -> Vec<Array> {
        fields.iter().zip(&batch.columns).map(|(typed, column)| Array::of(typed, column)).collect()
    };
    rows.for_each(top, arrays_of, |batch, mut arrays| {
        for (position, array) in arrays.iter_mut().enumerate() {
            if let Values::Keys(keys) = &mut array.values {
                *keys = dictionaries[position].keys(&fields[position], &batch.columns[position]);
            }
        }
        batch_blocks.push(file.write_batch(batch.rows, &arrays, messages::record_batch)?);
        Ok(())
    })?;

    let mut dictionary_blocks = Vec::new();
    for (id, dictionary) in dictionaries.into_iter().enumerate() {
        if matches!(fields[id].cell_type, CellType::Label | CellType::Stack) {
            let texts = dictionary.into_texts();
            let (count, array) = (texts.len(), Array::of_texts(texts.into_iter().map(Some)));
            dictionary_blocks
                .push(file.write_batch(count, &[array], |body| messages::dictionary_batch(id, body))?);
        }
    }
    let end_of_stream = [CONTINUATION, [0; 4]];
    let footer = messages::footer(fields, &dictionary_blocks, &batch_blocks);
    let ending = [end_of_stream.as_flattened(), &footer, &(footer.len() as u32).to_le_bytes(), ARROW_MAGIC];
    Ok(file.out.write_all(&ending.concat())?)
}

//! CSV and JSON: every column of every row, with plain numbers.

use std::borrow::Cow;
use std::io::{self, Write};
use std::ops::ControlFlow;

use anyhow::Result;
use rayon::prelude::*;
use tracewell_model::Batch;
use tracewell_query::{Field, Value};

use super::Listing;

/// Text that a spreadsheet would run as a formula gets an apostrophe, which marks it as text.
pub fn inert(text: &str) -> Cow<'_, str> {
    if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{text}").into() } else { text.into() }
}

pub fn csv_text<Cells: IntoIterator<Item = String>>(
    rows: impl IntoIterator<Item = Cells>,
) -> io::Result<Vec<u8>> {
    let mut text = csv::Writer::from_writer(Vec::new());
    rows.into_iter().try_for_each(|cells| text.write_record(cells))?;
    text.into_inner().map_err(csv::IntoInnerError::into_error)
}

impl Listing {
    fn fields(&self) -> Result<Vec<&Field>> {
        Ok(self.fields_for_programs()?.into_iter().map(|field| self.scan.field(field)).collect())
    }

    /// Renders groups of rows in parallel, and writes them in order, up to `top` rows.
    fn stream(
        &self,
        mut top: usize,
        render: impl Fn(&Batch, std::ops::Range<usize>) -> io::Result<Vec<u8>> + Sync,
        mut write: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> Result<()> {
        // With their stacks spelled out, a whole group's rows could take gigabytes.
        const ROWS_AT_ONCE: usize = 4096;
        const ROWS_PER_TASK: usize = 512;
        let mut write_batch = |batch: &Batch, rows: usize| {
            (0..rows).step_by(ROWS_AT_ONCE).try_for_each(|first| {
                let end = rows.min(first + ROWS_AT_ONCE);
                let tasks = (first..end).into_par_iter().step_by(ROWS_PER_TASK);
                let texts: io::Result<Vec<_>> =
                    tasks.map(|row| render(batch, row..end.min(row + ROWS_PER_TASK))).collect();
                texts?.iter().try_for_each(|text| write(text))
            })
        };
        let visit = |batch: Batch| {
            let rows = batch.rows.min(top);
            top -= rows;
            match write_batch(&batch, rows) {
                Ok(()) if top > 0 => ControlFlow::Continue(()),
                outcome => ControlFlow::Break(outcome),
            }
        };
        Ok(self.scan.run(&self.fields_for_programs()?, std::convert::identity, visit)?.unwrap_or(Ok(()))?)
    }
}

pub fn write_csv(out: &mut dyn Write, listing: &Listing, top: usize) -> Result<()> {
    out.write_all(&csv_text([listing.fields()?.iter().map(|field| inert(&field.name).into())])?)?;
    write_csv_rows(out, listing, top)
}

/// Without the heading.
pub fn write_csv_rows(out: &mut dyn Write, listing: &Listing, top: usize) -> Result<()> {
    let fields = listing.fields()?;
    let cell = |value: Value<'_>| match value {
        Value::Number(_) => value.to_string(),
        _ => inert(&value.to_string()).into(),
    };
    let render = |batch: &Batch, rows: std::ops::Range<usize>| {
        csv_text(rows.map(|row| {
            fields.iter().zip(&batch.columns).map(move |(field, column)| cell(field.value(column, row)))
        }))
    };
    listing.stream(top, render, |text| out.write_all(text))
}

pub fn write_json(out: &mut dyn Write, listing: &Listing, top: usize) -> Result<()> {
    // A wrong column is found before anything is written.
    listing.fields()?;
    out.write_all(b"[")?;
    write_json_rows(out, listing, top, true)?;
    Ok(out.write_all(b"\n]\n")?)
}

/// Some of an array's items.
pub fn write_json_rows(out: &mut dyn Write, listing: &Listing, top: usize, are_first: bool) -> Result<()> {
    let fields = listing.fields()?;
    let keys: Vec<String> =
        fields.iter().map(|field| format!("{}:", serde_json::Value::from(&*field.name))).collect();
    let render = |batch: &Batch, rows: std::ops::Range<usize>| {
        let mut text = Vec::new();
        for row in rows {
            text.extend(b",\n{");
            for (position, (field, column)) in fields.iter().zip(&batch.columns).enumerate() {
                if position > 0 {
                    text.push(b',');
                }
                text.extend(keys[position].as_bytes());
                serde_json::to_writer(&mut text, &field.value(column, row))?;
            }
            text.push(b'}');
        }
        Ok(text)
    };
    // Each row is led by a comma, which the first must lose.
    let mut skip = usize::from(are_first);
    listing.stream(top, render, |text| out.write_all(&text[std::mem::take(&mut skip)..]))
}

//! The one type of each column, and its cells in that type.

use std::borrow::Cow;
use std::ops::ControlFlow;

use anyhow::{Result, ensure};
use tracewell_model::{Batch, Column, TimeRange};
use tracewell_query::{Field, FieldKind, Number, Scan, Unit, Value};

use crate::listing::Listing;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CellType {
    Bool,
    Signed,
    Unsigned,
    /// Whole nanoseconds. A time is those since the trace's start.
    Duration,
    Float,
    Text,
    /// Cells of several types, each as its JSON.
    AsJson,
    Binary,
    /// Text of which there are few distinct values.
    Label,
    Stack,
}

impl CellType {
    /// Those that a mixed column can have, the plainest first. Any cell can be JSON.
    const FOR_MIXED: [Self; 5] = [Self::Signed, Self::Unsigned, Self::Float, Self::Bool, Self::Text];

    fn holds(self, value: &Value<'_>) -> bool {
        match (self, value) {
            (_, Value::Null) | (Self::Bool, Value::Bool(_)) | (Self::Text, Value::Text(_)) => true,
            (Self::Signed, Value::Number(Number::Whole(whole))) => i64::try_from(*whole).is_ok(),
            (Self::Unsigned, Value::Number(Number::Whole(whole))) => u64::try_from(*whole).is_ok(),
            (Self::Float, Value::Number(number)) => number.fits_f64(),
            _ => false,
        }
    }

    fn of_mixed(scan: &Scan, position: usize) -> Result<Self> {
        let field = scan.field(position);
        let unfit_for = |batch: Batch| {
            let values = || (0..batch.rows).map(|row| field.value(&batch.columns[0], row));
            Vec::from_iter(
                Self::FOR_MIXED.into_iter().filter(|kind| !values().all(|value| kind.holds(&value))),
            )
        };
        let mut fitting = Self::FOR_MIXED.to_vec();
        scan.map_each(&[position], unfit_for, |unfit| fitting.retain(|kind| !unfit.contains(kind)))?;
        Ok(fitting.first().copied().unwrap_or(Self::AsJson))
    }

    /// A field does not declare whether its numbers are whole, but all its groups agree.
    fn of_numbers(scan: &Scan, position: usize) -> Result<Self> {
        let Some(&group) = scan.relation.groups(TimeRange::ALL).first() else { return Ok(Self::Signed) };
        let is_float = matches!(scan.relation.read(group, &[position])?.columns[..], [Column::Float(_)]);
        Ok(if is_float { Self::Float } else { Self::Signed })
    }

    fn of(scan: &Scan, position: usize) -> Result<Self> {
        let field = scan.field(position);
        let plain = match field.kind {
            FieldKind::Number(_) | FieldKind::Internal => Self::of_numbers(scan, position)?,
            FieldKind::Mixed(_) => Self::of_mixed(scan, position)?,
            FieldKind::Bool => Self::Bool,
            FieldKind::Address => Self::Unsigned,
            FieldKind::Text | FieldKind::Json => Self::Text,
            FieldKind::Bytes => Self::Binary,
            FieldKind::Label(_) => Self::Label,
            FieldKind::Stack(_) | FieldKind::StackNode(_) => Self::Stack,
        };
        let is_time = matches!(field.unit(), Some(Unit::Time | Unit::Duration));
        Ok(if plain == Self::Signed && is_time { Self::Duration } else { plain })
    }
}

pub struct TypedField<'a> {
    pub field: &'a Field,
    pub cell_type: CellType,
    position: usize,
}

impl TypedField<'_> {
    /// What its type does not say.
    pub fn metadata(&self) -> Vec<(&'static str, &str)> {
        let (kind, unit) = match (self.field.unit(), &self.field.kind) {
            _ if self.cell_type == CellType::AsJson => (Some("json"), None),
            (Some(Unit::Time), _) => (Some("time"), Some("ns")),
            (Some(Unit::Duration), _) => (Some("duration"), Some("ns")),
            (Some(Unit::Bytes), _) => (None, Some("bytes")),
            (Some(Unit::Percent), _) => (None, Some("percent")),
            (Some(Unit::Identifier), _) => (Some("identifier"), None),
            (_, FieldKind::Address) => (Some("address"), None),
            (_, FieldKind::Json) => (Some("json"), None),
            (_, FieldKind::Stack(_) | FieldKind::StackNode(_)) => (Some("stack"), None),
            _ => (None, None),
        };
        let description = Some(&*self.field.description).filter(|text| !text.is_empty());
        let entries = [("kind", kind), ("unit", unit), ("description", description)];
        entries.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }

    /// A boolean or a whole number. An unsigned one is its bits.
    pub fn int(&self, column: &Column, row: usize) -> Option<i64> {
        match self.field.number(column, row)? {
            Number::Whole(whole) => Some(whole as i64),
            Number::Real(_) => None,
        }
    }

    pub fn float(&self, column: &Column, row: usize) -> Option<f64> {
        self.field.number(column, row).map(Number::as_f64)
    }

    /// Raw bytes, or valid UTF-8. A stack is a JSON array, as in SQL.
    pub fn bytes<'a>(&'a self, column: &'a Column, row: usize) -> Option<Cow<'a, [u8]>> {
        if self.cell_type == CellType::Binary {
            return column.bytes(row).map(Cow::Borrowed);
        }
        match self.field.value(column, row) {
            Value::Null => None,
            Value::Text(text) | Value::Json(text) if self.cell_type != CellType::AsJson => Some(match text {
                Cow::Borrowed(text) => text.as_bytes().into(),
                Cow::Owned(text) => text.into_bytes().into(),
            }),
            value => serde_json::to_vec(&value).ok().map(Cow::Owned),
        }
    }
}

pub struct TypedRows<'a> {
    scan: &'a Scan,
    pub fields: Vec<TypedField<'a>>,
}

impl<'a> TypedRows<'a> {
    pub fn of(listing: &'a Listing) -> Result<Self> {
        let scan = &listing.scan;
        let mut fields: Vec<TypedField<'a>> = Vec::new();
        for position in listing.fields_for_programs()? {
            // Readers refuse a name that comes twice.
            if fields.iter().all(|known| known.position != position) {
                let cell_type = CellType::of(scan, position)?;
                fields.push(TypedField { field: scan.field(position), cell_type, position });
            }
        }
        Ok(Self { scan, fields })
    }

    fn check(&self, batch: &Batch) -> Result<()> {
        for (typed, column) in self.fields.iter().zip(&batch.columns) {
            let fits = typed.cell_type == CellType::Float || !matches!(column, Column::Float(_));
            ensure!(fits, "the column `{}` changes its type", typed.field.name);
        }
        Ok(())
    }

    /// Applies `map` to the groups in parallel, and visits those that have any of the first `top` rows in order.
    pub fn for_each<T: Send>(
        &self,
        mut top: usize,
        map: impl Fn(&Batch) -> T + Sync,
        mut visit: impl FnMut(Batch, T) -> Result<()>,
    ) -> Result<()> {
        let positions: Vec<usize> = self.fields.iter().map(|typed| typed.position).collect();
        let visit_up_to_top = |(mut mapped, mut batch): (T, Batch)| {
            if batch.rows > top {
                batch = batch.take(&Vec::from_iter(0..top));
                mapped = map(&batch);
            }
            if batch.rows == 0 {
                return ControlFlow::Continue(());
            }
            top -= batch.rows;
            match self.check(&batch).and_then(|()| visit(batch, mapped)) {
                Ok(()) if top > 0 => ControlFlow::Continue(()),
                outcome => ControlFlow::Break(outcome),
            }
        };
        self.scan.run(&positions, |batch| (map(&batch), batch), visit_up_to_top)?.unwrap_or(Ok(()))
    }
}

//! What a pivot says of each group: `count`, `sum(bytes)`, `p99(duration_ns)` and so on.

use tracewell_model::{Column, NULL};

use crate::{Error, Field, FieldKind, Relation, Result, Unit};

const LANES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Function {
    Count,
    Sum,
    Min,
    Max,
    Mean,
    Percentile(f64),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Measure {
    function: Function,
    /// As it was written.
    word: String,
    pub column: Option<String>,
}

/// What is known of one measure of one group. Nulls are left out.
#[derive(Clone, Debug)]
pub(super) struct Totals {
    count: u64,
    sum: f64,
    min: f64,
    max: f64,
    /// Kept only for a percentile.
    values: Vec<f64>,
}

impl Default for Totals {
    fn default() -> Self {
        Self { count: 0, sum: 0.0, min: f64::INFINITY, max: f64::NEG_INFINITY, values: Vec::new() }
    }
}

impl Totals {
    pub fn merge(&mut self, other: &Self) {
        (self.count, self.sum) = (self.count + other.count, self.sum + other.sum);
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
        self.values.extend(&other.values);
    }
}

impl Measure {
    /// A bare column means its sum.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let (word, column) = match text.strip_suffix(')').and_then(|call| call.split_once('(')) {
            Some((word, column)) => (word.trim().to_lowercase(), Some(column.trim())),
            None if text.eq_ignore_ascii_case("count") => ("count".into(), None),
            None => ("sum".into(), Some(text)),
        };
        let percentile = word
            .strip_prefix('p')
            .and_then(|percent| percent.parse().ok())
            .filter(|percent| (0.0..=100.0).contains(percent));
        let function = match word.as_str() {
            "count" => return Ok(Self { function: Function::Count, word, column: None }),
            "sum" => Function::Sum,
            "min" => Function::Min,
            "max" => Function::Max,
            "mean" | "avg" => Function::Mean,
            "median" => Function::Percentile(50.0),
            _ => Function::Percentile(percentile.ok_or_else(|| {
                Error::unknown("measure", &word, ["count", "sum", "min", "max", "mean", "p0 to p100"])
            })?),
        };
        Ok(Self { function, word, column: column.map(Into::into) })
    }

    pub fn parse_all(texts: &[impl AsRef<str>]) -> Result<Vec<Self>> {
        texts.iter().map(|text| Self::parse(text.as_ref())).collect()
    }

    pub fn is_sum(&self) -> bool {
        self.function == Function::Sum
    }

    /// Whether it needs every value, and not just their totals.
    pub(super) fn keeps_values(&self) -> bool {
        matches!(self.function, Function::Percentile(_))
    }

    pub(super) fn field(&self, relation: &dyn Relation) -> Result<Option<usize>> {
        let Some(name) = &self.column else { return Ok(None) };
        let field = relation.find(name)?;
        match relation.fields()[field].kind {
            FieldKind::Number(_) | FieldKind::Bool => Ok(Some(field)),
            _ => Err(Error::Request(format!("`{name}` holds no numbers, so it has no {}", self.word))),
        }
    }

    /// A sum has its column's name, unless that is `taken`; the others are called like `max_bytes`.
    pub(super) fn describe(&self, measured: Option<&Field>, taken: &[Field]) -> Field {
        let Some(measured) = measured else {
            return Field::new("count", "How many rows the group has.", FieldKind::Number(Unit::Count));
        };
        let is_plain = self.function == Function::Sum
            && measured.name != "count"
            && taken.iter().all(|field| field.name != measured.name);
        let name =
            if is_plain { measured.name.clone() } else { format!("{}_{}", self.word, measured.name).into() };
        let description = format!("The {} of: {}", self.word, measured.description);
        Field::new(name, description, FieldKind::Number(measured.unit().unwrap_or(Unit::Count)))
    }

    pub(super) fn total(&self, values: Option<&Column>, group_of_row: &[u32], groups: usize) -> Vec<Totals> {
        fn each(values: Option<&Column>, group_of_row: &[u32], mut add: impl FnMut(usize, f64)) {
            let groups = group_of_row.iter().map(|&group| group as usize);
            match values {
                Some(Column::Int(values)) => groups
                    .zip(values)
                    .filter(|row| *row.1 != NULL)
                    .for_each(|(group, &value)| add(group, value as f64)),
                Some(Column::Float(values)) => groups
                    .zip(values)
                    .filter(|row| !row.1.is_nan())
                    .for_each(|(group, &value)| add(group, value)),
                _ => groups.for_each(|group| add(group, 0.0)),
            }
        }

        let mut totals = vec![Totals::default(); groups];
        match self.function {
            Function::Percentile(_) => {
                each(values, group_of_row, |group, value| totals[group].values.push(value))
            }
            Function::Min => {
                each(values, group_of_row, |group, value| totals[group].min = totals[group].min.min(value))
            }
            Function::Max => {
                each(values, group_of_row, |group, value| totals[group].max = totals[group].max.max(value))
            }
            Function::Count | Function::Sum | Function::Mean => {
                // Rows of one group often follow one another, and each would wait for the sum before it.
                let (mut lanes, mut lane) = (vec![[(0, 0.0); LANES]; groups], 0);
                each(values, group_of_row, |group, value| {
                    lane = (lane + 1) % LANES;
                    let (count, sum) = &mut lanes[group][lane];
                    (*count, *sum) = (*count + 1, *sum + value);
                });
                for (total, lanes) in totals.iter_mut().zip(lanes) {
                    lanes.into_iter().for_each(|(count, sum)| {
                        (total.count, total.sum) = (total.count + count, total.sum + sum)
                    });
                }
            }
        }
        totals
    }

    pub(super) fn result(&self, mut totals: Totals) -> Option<f64> {
        let result = match self.function {
            Function::Count => totals.count as f64,
            Function::Sum => (totals.count > 0).then_some(totals.sum)?,
            Function::Min => totals.min,
            Function::Max => totals.max,
            Function::Mean => totals.sum / totals.count as f64,
            Function::Percentile(percent) => percentile(&mut totals.values, percent)?,
        };
        result.is_finite().then_some(result)
    }
}

/// By nearest rank, so that it is a value that really occurred.
pub(crate) fn percentile(values: &mut [f64], percent: f64) -> Option<f64> {
    let rank = (percent * values.len() as f64 / 100.0).ceil() as usize;
    let position = rank.saturating_sub(1).min(values.len().checked_sub(1)?);
    Some(*values.select_nth_unstable_by(position, f64::total_cmp).1)
}

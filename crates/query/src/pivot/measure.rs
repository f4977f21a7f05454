//! What a pivot says of each group: `count`, `sum(COLUMN)`, `p99(COLUMN)` and so on.

use super::totals::Function;
use crate::{Error, Field, Relation, Result};

#[derive(Clone, Debug, PartialEq)]
pub struct Measure {
    pub(super) function: Function,
    /// The function as it was written.
    word: String,
    pub column: Option<String>,
}

impl Measure {
    /// A bare column means its sum.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let (word, column) = match text.strip_suffix(')').and_then(|call| call.split_once('(')) {
            Some((word, column)) => (word.trim().to_lowercase(), column.trim()),
            None if text.eq_ignore_ascii_case("count") => return Ok(Self::count()),
            None => ("sum".into(), text),
        };
        let percent = word.strip_prefix('p').and_then(|percent| percent.parse().ok());
        let function = match (word.as_str(), percent) {
            ("count", _) => return Ok(Self::count()),
            ("sum", _) => Function::Sum,
            ("min", _) => Function::Min,
            ("max", _) => Function::Max,
            ("mean" | "avg", _) => Function::Mean,
            ("median", _) => Function::Percentile(50.0),
            (_, Some(percent @ 0.0..=100.0)) => Function::Percentile(percent),
            _ => {
                let known = ["count", "sum", "min", "max", "mean", "p0 to p100"];
                return Err(Error::unknown("measure", &word, known));
            }
        };
        Ok(Self { function, word, column: Some(column.into()) })
    }

    pub fn parse_all(texts: &[impl AsRef<str>]) -> Result<Vec<Self>> {
        texts.iter().map(|text| Self::parse(text.as_ref())).collect()
    }

    pub(crate) fn count() -> Self {
        Self { function: Function::Count, word: "count".into(), column: None }
    }

    /// How many of a column's cells are not null.
    pub(crate) fn count_of(column: &str) -> Self {
        Self { column: Some(column.into()), ..Self::count() }
    }

    pub fn is_sum(&self) -> bool {
        self.function == Function::Sum
    }

    pub(super) fn field(&self, relation: &dyn Relation) -> Result<Option<usize>> {
        let Some(name) = &self.column else { return Ok(None) };
        let field = relation.find(name)?;
        if relation.fields()[field].may_hold_numbers() {
            Ok(Some(field))
        } else {
            Err(self.lack_of_numbers())
        }
    }

    pub(super) fn lack_of_numbers(&self) -> Error {
        let name = self.column.as_deref().unwrap_or_default();
        Error::Request(format!("`{name}` holds no numbers, so it has no {}", self.word))
    }

    /// A sum has its column's name, unless that is `taken` or is a count's; the others begin with their function.
    pub(super) fn name(&self, measured: Option<&Field>, taken: &[Field]) -> String {
        let Some(measured) = measured else { return self.word.clone() };
        let is_free =
            measured.name != Self::count().word && taken.iter().all(|field| field.name != measured.name);
        if self.is_sum() && is_free {
            measured.name.to_string()
        } else {
            format!("{}_{}", self.word, measured.name)
        }
    }

    pub(super) fn description(&self, measured: Option<&Field>) -> String {
        match measured {
            Some(measured) => format!("The {} of: {}", self.word, measured.description),
            None => "How many rows the group has.".into(),
        }
    }
}

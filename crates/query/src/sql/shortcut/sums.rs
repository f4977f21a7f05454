//! Sums a table's rows by the columns that a query tells apart, so that SQLite has only the groups to go through.

use std::ops::Range;

use rusqlite::Connection;

use super::select::{Edit, Select, column_of};
use super::tokens::{Token, place_of};
use crate::pivot::Measure;
use crate::pivot::aggregate::{Question, aggregate};
use crate::pivot::key::Key;
use crate::{FieldKind, Number, Result, Role, Rows, Scan};

/// With more, little is saved, and SQLite can sort them outside memory.
const MOST_GROUPS: usize = 1 << 20;

/// The functions whose result may depend on how many times a row comes.
fn row_counting_functions(database: &Connection) -> rusqlite::Result<Vec<String>> {
    let query = "select name from pragma_function_list where type != 's' or flags & ?1 = 0";
    database.prepare(query)?.query_map([rusqlite::ffi::SQLITE_DETERMINISTIC], |row| row.get(0))?.collect()
}

fn measure_name(position: usize) -> String {
    format!("#{position}")
}

/// What a query needs of each group.
pub(super) struct Sums {
    keys: Vec<usize>,
    measures: Vec<Measure>,
    pub edits: Vec<Edit>,
}

impl Sums {
    /// The column that will hold a measure.
    fn column(&mut self, measure: Measure) -> String {
        let known = self.measures.iter().position(|known| *known == measure);
        let position = known.unwrap_or_else(|| {
            self.measures.push(measure);
            self.measures.len() - 1
        });
        format!("\"{}\"", measure_name(position))
    }

    /// What gives, from the groups, the result of an aggregate function on a column of numbers.
    fn over_groups(&mut self, function: &str, column: &str) -> Option<String> {
        let mut of = |word: &str| {
            Measure::parse(&format!("{word}({column})")).ok().map(|measure| self.column(measure))
        };
        Some(match function {
            "sum" | "total" => format!("{function}({})", of("sum")?),
            "min" | "max" => format!("{function}({})", of(function)?),
            "avg" => format!("(total({}) / sum({}))", of("sum")?, self.column(Measure::count_of(column))),
            "count" => format!("coalesce(sum({}), 0)", self.column(Measure::count_of(column))),
            _ => return None,
        })
    }

    /// Plans a call of an aggregate function. Returns whether its arguments are still read; `None` if it needs the rows.
    fn plan_call(&mut self, select: &Select<'_>, scan: &Scan, call: &[Token<'_>]) -> Option<bool> {
        let [function, _, arguments @ .., _] = call else { return None };
        let function = function.name().to_lowercase();
        let number = match arguments {
            [only] => column_of(scan, only).map(|position| scan.field(position)),
            _ => None,
        };
        let rows = self.column(Measure::count());
        let (text, are_read) = match (&*function, arguments) {
            _ if let Some(field) = number.filter(|field| matches!(field.kind, FieldKind::Number(_))) => {
                (self.over_groups(&function, &field.name)?, false)
            }
            ("min" | "max", _) => return Some(true),
            ("count" | "sum" | "total" | "avg", [first, ..]) if first.is("distinct") => return Some(true),
            ("count", [] | [Token { text: "*", .. }]) => (format!("coalesce(sum({rows}), 0)"), false),
            ("count", _) => {
                let counted = &select.query[place_of(arguments)];
                (format!("coalesce(sum(iif(({counted}) is null, 0, {rows})), 0)"), true)
            }
            _ => return None,
        };
        self.edits.push(Edit { place: place_of(call), text });
        Some(are_read)
    }

    /// `None` if the query does not sum rows up, or needs each one. The tokens in `taken` are no longer part of it.
    pub fn plan(
        select: &Select<'_>,
        database: &Connection,
        scan: &Scan,
        taken: &[Range<usize>],
    ) -> Option<Self> {
        let counting = row_counting_functions(database).ok()?;
        let tokens = &select.tokens;
        let mut sums = Self { keys: Vec::new(), measures: Vec::new(), edits: Vec::new() };
        let mut is_summary = select.has_groups();
        let mut unread_until = 0;
        for (position, token) in tokens.iter().enumerate() {
            let is_call = tokens.get(position + 1).is_some_and(|next| next.is("("));
            if position < unread_until
                || select.table.contains(&position)
                || taken.iter().any(|term| term.contains(&position))
            {
                continue;
            } else if is_call && counting.contains(&token.name().to_lowercase()) {
                let call = select.call_at(position)?;
                // With several arguments, `min` and `max` look at one row.
                is_summary |= !call.iter().any(|inner| inner.is(",") && inner.depth == token.depth + 1);
                if !sums.plan_call(select, scan, call)? {
                    unread_until = position + call.len();
                }
            } else if select.lists_every_column_at(position) {
                return None;
            } else if !is_call && !select.is_alias_at(position) {
                sums.keys.extend(column_of(scan, token));
            }
        }
        sums.keys.sort_unstable();
        sums.keys.dedup();
        sums.column(Measure::count());
        let tells_most_rows_apart = |&key: &usize| {
            let field = scan.field(key);
            matches!(field.role, Some(Role::Start | Role::End | Role::Length | Role::EventFields))
        };
        (is_summary && !sums.keys.iter().any(tells_most_rows_apart)).then_some(sums)
    }

    /// `None` if there are too many groups, or if SQLite would round a sum otherwise.
    pub fn rows(&self, scan: &Scan) -> Result<Option<Rows>> {
        let keys: Vec<Key> = self.keys.iter().map(|&position| Key::as_stored(scan, position)).collect();
        let question =
            Question { clips: false, most_groups: MOST_GROUPS, ..Question::new(&keys, &self.measures) };
        let mut summed = aggregate(scan, &question, None)?;
        let (fields, columns) = (&mut summed.rows.fields, &summed.rows.batch.columns);
        let (key_fields, measure_fields) = fields.split_at_mut(keys.len());
        for (field, key) in key_fields.iter_mut().zip(keys) {
            *field = key.field;
        }
        let mut fits = true;
        for (position, (field, column)) in
            measure_fields.iter_mut().zip(&columns[key_fields.len()..]).enumerate()
        {
            field.name = measure_name(position).into();
            let numbers = (0..column.len()).filter_map(|row| field.number(column, row));
            fits &= numbers
                .into_iter()
                .all(|number| !matches!(number, Number::Whole(value) if i64::try_from(value).is_err()));
        }
        Ok((summed.is_exact && fits && summed.rows.len() <= MOST_GROUPS).then_some(summed.rows))
    }
}

//! Exact sums for each interval of a given length. A graph has as many steps as a screen, and rounds them.

use tracewell_base::FastMap;
use tracewell_model::TimeRange;
use tracewell_query::spread::length_and_height;
use tracewell_query::{Role, Row, Scan};

use crate::{Error, Result};

const SHORTEST_NS: i64 = 1000;
const MOST_CELLS: usize = 20_000_000;

/// A span of time in equal parts, but for the last.
#[derive(Clone, Copy)]
pub struct Intervals {
    span: TimeRange,
    step_ns: i64,
}

/// An amount for each interval.
pub struct Series {
    /// The value that its rows share.
    pub key: Option<String>,
    pub amounts: Vec<f64>,
}

fn too_many_cells() -> Error {
    Error::Request("the interval is too short for this trace; lengthen it, or choose a range of time".into())
}

fn column_in(scan: &Scan, role: Role) -> Option<&str> {
    scan.relation.role(role).map(|field| &*scan.field(field).name)
}

impl Intervals {
    /// Refuses so many that `series_count` series of them would be too large.
    pub fn new(span: TimeRange, step_ns: i64, series_count: usize) -> Result<Self> {
        let intervals = Self { span, step_ns };
        if step_ns < SHORTEST_NS || intervals.count().saturating_mul(series_count) > MOST_CELLS {
            return Err(too_many_cells());
        }
        Ok(intervals)
    }

    pub fn count(&self) -> usize {
        self.span.to_ns.abs_diff(self.span.from_ns).div_ceil(self.step_ns.unsigned_abs()).max(1) as usize
    }

    pub fn get(&self, index: usize) -> TimeRange {
        let start_ns = |index: usize| {
            self.span.from_ns.saturating_add(self.step_ns.saturating_mul(index as i64)).min(self.span.to_ns)
        };
        TimeRange { from_ns: start_ns(index), to_ns: start_ns(index + 1) }
    }

    /// Times outside the span go to its first or last interval.
    fn index_of(&self, time_ns: i64) -> usize {
        let index = time_ns.saturating_sub(self.span.from_ns).max(0) / self.step_ns;
        (index as usize).min(self.count() - 1)
    }

    /// `add` is given a row with `columns`, its start, and the amounts of its series. `by` holds numbers or labels.
    fn sum(
        &self,
        scan: &Scan,
        by: &str,
        columns: &[&str],
        add: impl Fn(Row<'_>, i64, &mut [f64]),
    ) -> Result<Vec<Series>> {
        let start =
            column_in(scan, Role::Start).ok_or_else(|| Error::Request("these rows have no times".into()))?;
        let mut all: Vec<Series> = Vec::new();
        let mut positions = FastMap::default();
        scan.for_each_row(&[&[by, start], columns].concat(), |row| {
            let position = *positions.entry(row.int(by)).or_insert(all.len());
            if position == all.len() {
                if (all.len() + 1) * self.count() > MOST_CELLS {
                    return Err(too_many_cells());
                }
                all.push(Series { key: row.text(by), amounts: vec![0.0; self.count()] });
            }
            add(row, row.int(start).unwrap_or(0), &mut all[position].amounts);
            Ok(())
        })?;
        Ok(all)
    }

    /// How many rows start in each, for each value of the column `by`.
    pub fn counts(&self, scan: &Scan, by: &str) -> Result<Vec<Series>> {
        self.sum(scan, by, &[], |_, start_ns, counts| counts[self.index_of(start_ns)] += 1.0)
    }

    /// How much of the column `used`, which holds nanoseconds, falls in each.
    pub fn times(&self, scan: &Scan, by: &str, used: &str) -> Result<Vec<Series>> {
        let role = scan.field(scan.relation.find(used)?).role;
        let whole = column_in(scan, Role::Length).filter(|_| role == Some(Role::EndOfInterval));
        let spread = column_in(scan, Role::Spread).filter(|_| role == Some(Role::Weight));
        let columns: Vec<&str> = [Some(used), whole, spread].into_iter().flatten().collect();
        self.sum(scan, by, &columns, |row, mut start_ns, times_ns| {
            let used_ns = row.number(used).unwrap_or(0.0);
            let (length_ns, height) =
                length_and_height(used_ns, spread.and_then(|spread| row.number(spread)));
            let length_ns = length_ns as i64;
            if let Some(whole_ns) = whole.and_then(|whole| row.int(whole)) {
                start_ns = start_ns.saturating_add(whole_ns).saturating_sub(length_ns);
            }
            let touched = self.index_of(start_ns)..=self.index_of(start_ns.saturating_add(length_ns));
            for index in touched {
                times_ns[index] += height * self.get(index).overlap_ns(start_ns, length_ns) as f64;
            }
        })
    }
}

//! Sums up the row groups of a scan in parallel, and merges what they give.

use std::ops::ControlFlow;

use tracewell_model::{Batch, Column, TimeRange};

use super::groups::{Groups, Split};
use super::key::Key;
use super::measure::Measure;
use super::tallies::{MeasureTally, Tallies, Tally};
use super::totals::{Totals, holds_only_text};
use crate::{
    ColumnValue, Field, Number, Pick, Picks, Relation, Result, Role, Rows, Scan, Unit, Value, mixed, spread,
};

pub(crate) struct Aggregate {
    /// The keys, then the measures, of each group, in the order in which the groups were met.
    pub rows: Rows,
    /// Each measure of all the rows together.
    pub totals: Vec<Option<Number>>,
}

/// When each row is, for cutting it to the range of a scan.
struct Intervals {
    range: TimeRange,
    start: Pick,
    length: Pick,
    is_spread: bool,
}

impl Intervals {
    fn pick(scan: &Scan, picks: &mut Picks) -> Option<Self> {
        let start = scan.relation.role(Role::Start)?;
        let length = scan.relation.role(Role::Length).or(scan.relation.role(Role::Spread))?;
        let is_spread = scan.field(length).role == Some(Role::Spread);
        Some(Self { range: scan.range, start: picks.add(start), length: picks.add(length), is_spread })
    }

    /// The part of each value that lies within the range, if the field is one that can be cut.
    fn clip(&self, batch: &Batch, field: &Field, values: &Column) -> Option<Column> {
        let starts = &batch[self.start];
        let lengths = &batch[self.length];
        if self.is_spread && field.role == Some(Role::Weight) {
            return Some(spread::share(self.range, starts, lengths, values));
        } else if field.unit() != Some(Unit::Duration) || !matches!(values, Column::Int(_)) {
            return None;
        }
        Some(i64::column((0..batch.rows).map(|row| {
            let part_ns = values.int(row)?;
            let mut start_ns = starts.int(row)?;
            if field.role == Some(Role::EndOfInterval) {
                start_ns = start_ns.saturating_add(lengths.int(row)?).saturating_sub(part_ns);
            }
            Some(self.range.overlap_ns(start_ns, part_ns))
        })))
    }
}

/// A measure, and the position of the field that it is of.
type Measured<'a> = (&'a Measure, Option<usize>);

fn tally(scan: &Scan, group: usize, keys: &[Key], measures: &[Measured<'_>]) -> Result<Tally> {
    let mut picks = Picks::default();
    let key_picks: Vec<Pick> = keys.iter().map(|key| picks.add(key.position)).collect();
    let value_picks: Vec<Option<Pick>> =
        measures.iter().map(|&(_, field)| picks.add_optional(field)).collect();
    let intervals = if scan.cuts(group) { Intervals::pick(scan, &mut picks) } else { None };
    let batch = scan.read(group, picks.fields())?;

    let key_values: Vec<_> = keys.iter().zip(key_picks).map(|(key, pick)| key.values(&batch[pick])).collect();
    let split = Split::new(&key_values, batch.rows);
    let mut tallies = Vec::new();
    for (&(measure, field), pick) in measures.iter().zip(value_picks) {
        let whole = field.zip(pick).map(|(field, pick)| (scan.field(field), &batch[pick]));
        let clipped = match (whole, &intervals) {
            (Some((field, values)), Some(intervals)) if measure.is_sum() => {
                intervals.clip(&batch, field, values)
            }
            _ => None,
        };
        let values = whole.map(|(field, values)| (field, clipped.as_ref().unwrap_or(values)));
        tallies.push(MeasureTally {
            totals: measure.function.totals(values, &split.group_of_row, split.keys.len()),
            met_only_text: values.is_some_and(|(field, values)| holds_only_text(field, values)),
        });
    }
    Ok(Tally { keys: split.keys, measures: tallies })
}

/// Adds one measure's column, and returns its total.
fn finish(
    rows: &mut Rows,
    measure: &Measure,
    measured: Option<&Field>,
    tally: MeasureTally,
) -> Result<Option<Number>> {
    let function = measure.function;
    let mut whole = function.no_totals();
    tally.totals.iter().for_each(|group: &Totals| whole.merge(group));
    let total = function.result(whole).filter(|_| !tally.totals.is_empty());
    if total.is_none() && tally.met_only_text {
        return Err(measure.lack_of_numbers());
    }
    let mut results = mixed::Builder::default();
    for totals in tally.totals {
        results.push(&function.result(totals).map_or(Value::Null, Value::Number));
    }
    let unit = measured.and_then(Field::unit).unwrap_or(Unit::Count);
    let (kind, column) = mixed::narrowed(results.finish(), Some(unit));
    rows.push(Field::new(measure.name(measured, rows.fields()), measure.description(measured), kind), column);
    Ok(total)
}

pub(crate) fn aggregate(
    scan: &Scan,
    keys: &[Key],
    measures: &[Measure],
    tallies: Option<&Tallies>,
) -> Result<Aggregate> {
    let measured: Vec<Measured<'_>> = measures
        .iter()
        .map(|measure| Ok((measure, measure.field(&*scan.relation)?)))
        .collect::<Result<_>>()?;
    let tallies = tallies.filter(|_| !measures.iter().any(|measure| measure.function.keeps_values()));
    let tally_of = |group| match tallies {
        Some(tallies) if !scan.cuts(group) => tallies.of(group, || tally(scan, group, keys, &measured)),
        _ => tally(scan, group, keys, &measured).map(Into::into),
    };
    let mut groups = Groups::default();
    let mut merged: Vec<_> =
        measures.iter().map(|_| MeasureTally { totals: Vec::new(), met_only_text: false }).collect();
    scan.each_group(tally_of, |tally| {
        let positions: Vec<usize> = tally.keys.iter().map(|cells| groups.position(cells)).collect();
        for ((measure, all), part) in measures.iter().zip(&mut merged).zip(&tally.measures) {
            all.met_only_text |= part.met_only_text;
            all.totals.resize(groups.len(), measure.function.no_totals());
            for (&position, totals) in positions.iter().zip(&part.totals) {
                all.totals[position].merge(totals);
            }
        }
        ControlFlow::<()>::Continue(())
    })?;

    let mut rows = Rows::default();
    for (number, key) in keys.iter().enumerate() {
        rows.push(key.field.clone().in_role(None), groups.column(number, &key.field.kind));
    }
    let mut totals = Vec::new();
    for ((measure, field), tally) in measured.into_iter().zip(merged) {
        totals.push(finish(&mut rows, measure, field.map(|field| scan.field(field)), tally)?);
    }
    Ok(Aggregate { rows, totals })
}

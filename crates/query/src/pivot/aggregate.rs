//! Sums up the row groups of a scan in parallel, and merges what they give.

use std::ops::ControlFlow;

use tracewell_model::{Batch, Column, TimeRange};

use super::groups::{Groups, Split};
use super::key::Key;
use super::measure::Measure;
use super::tallies::{MeasureTally, Tallies, Tally};
use super::totals::{Totals, holds_only_text, magnitude};
use crate::portion::Content;
use crate::{
    ColumnValue, Field, Number, Pick, Picks, Portion, Relation, Result, Role, Rows, Scan, Summed, Unit,
    Value, each_in_order, mixed, spread,
};

pub(crate) struct Aggregate {
    /// The keys, then the measures, of each group, in the order in which the groups were met.
    pub rows: Rows,
    /// Each measure of all the rows together.
    pub totals: Vec<Option<Number>>,
    /// Whether the sums would be the same in any order.
    pub is_exact: bool,
}

/// What is asked of a scan.
pub(crate) struct Question<'a> {
    pub keys: &'a [Key],
    pub measures: &'a [Measure],
    /// Whether sums of time are cut to the scan's range.
    pub clips: bool,
    /// The work stops soon after there are more groups than this.
    pub most_groups: usize,
}

impl<'a> Question<'a> {
    pub fn new(keys: &'a [Key], measures: &'a [Measure]) -> Self {
        Self { keys, measures, clips: true, most_groups: usize::MAX }
    }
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
        let length = scan.relation.length_field()?;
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

/// How many rows each group's totals stand for, without those whose value is null.
fn rows_summed(summed: Summed, batch: &Batch, split: &Split, values: Option<&Column>) -> Vec<u64> {
    let mut counts = vec![0_u64; split.keys.len()];
    for (row, &group) in split.group_of_row.iter().enumerate() {
        if values.is_none_or(|values| values.number(row).is_some()) {
            let count = &mut counts[group as usize];
            *count = count.saturating_add(summed.rows(batch, row).unsigned_abs());
        }
    }
    counts
}

fn tally(scan: &Scan, portion: Portion, question: &Question<'_>, measures: &[Measured<'_>]) -> Result<Tally> {
    let keys = question.keys;
    let mut picks = Picks::default();
    let key_picks: Vec<Pick> = keys.iter().map(|key| picks.add(key.position)).collect();
    let value_picks: Vec<Option<Pick>> =
        measures.iter().map(|&(_, field)| picks.add_optional(field)).collect();
    let intervals =
        if question.clips && scan.cuts(portion) { Intervals::pick(scan, &mut picks) } else { None };
    let summed = Summed::pick(&*scan.relation, portion, &mut picks);
    let batch = scan.read_portion(portion, picks.fields())?;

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
        let mut totals = measure.function.totals(values, &split.group_of_row, split.keys.len());
        if let Some(summed) = summed {
            let counts = rows_summed(summed, &batch, &split, values.map(|(_, values)| values));
            totals.iter_mut().zip(counts).for_each(|(totals, count)| totals.set_count(count));
        }
        tallies.push(MeasureTally {
            totals,
            magnitude: values.map_or(0.0, |(_, values)| magnitude(values)),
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
    let role = measured.and_then(|field| field.role).filter(|&role| role == Role::Reading);
    let field = Field::new(measure.name(measured, rows.fields()), measure.description(measured), kind);
    rows.push(field.in_role(role), column);
    Ok(total)
}

/// Totals stand in for rows where every measure can be had from them.
fn portions(scan: &Scan, keys: &[Key], measures: &[Measured<'_>]) -> Vec<Portion> {
    let is_summed = |field: usize| scan.field(field).is_summed_in_totals();
    if measures.iter().all(|(measure, field)| measure.function.takes_sums() && field.is_none_or(is_summed)) {
        scan.portions(&keys.iter().map(|key| key.position).collect::<Vec<_>>(), |_| true)
    } else {
        scan.plain_portions()
    }
}

pub(crate) fn aggregate(
    scan: &Scan,
    question: &Question<'_>,
    tallies: Option<&Tallies>,
) -> Result<Aggregate> {
    let &Question { keys, measures, most_groups, .. } = question;
    let measured: Vec<Measured<'_>> = measures
        .iter()
        .map(|measure| Ok((measure, measure.field(&*scan.relation)?)))
        .collect::<Result<_>>()?;
    let tallies = tallies.filter(|_| !measures.iter().any(|measure| measure.function.keeps_values()));
    let tally_of = |portion: Portion| match tallies {
        Some(tallies) if !scan.cuts(portion) && !matches!(portion.content, Content::RowsStartingIn(_)) => {
            tallies.of(portion.group, || tally(scan, portion, question, &measured))
        }
        _ => tally(scan, portion, question, &measured).map(Into::into),
    };

    let mut groups = Groups::default();
    let mut merged: Vec<_> = measures
        .iter()
        .map(|_| MeasureTally { totals: Vec::new(), met_only_text: false, magnitude: 0.0 })
        .collect();
    each_in_order(&portions(scan, keys, &measured), tally_of, |tally| {
        let positions: Vec<usize> = tally.keys.iter().map(|cells| groups.position(cells)).collect();
        for ((measure, all), part) in measures.iter().zip(&mut merged).zip(&tally.measures) {
            all.met_only_text |= part.met_only_text;
            all.magnitude += part.magnitude;
            all.totals.resize(groups.len(), measure.function.no_totals());
            for (&position, totals) in positions.iter().zip(&part.totals) {
                all.totals[position].merge(totals);
            }
        }
        if groups.len() > most_groups { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    let is_exact = measures.iter().zip(&merged).all(|(measure, tally)| {
        !measure.is_sum() || tally.magnitude <= (1_u64 << f64::MANTISSA_DIGITS) as f64
    });

    let mut rows = Rows::default();
    for (number, key) in keys.iter().enumerate() {
        // A group's readings have their unit from the name of its counter.
        let role = key.field.role.filter(|&role| role == Role::Action);
        rows.push(key.field.clone().in_role(role), groups.column(number, &key.field.kind));
    }
    let mut totals = Vec::new();
    for ((measure, field), tally) in measured.into_iter().zip(merged) {
        totals.push(finish(&mut rows, measure, field.map(|field| scan.field(field)), tally)?);
    }
    Ok(Aggregate { rows, totals, is_exact })
}

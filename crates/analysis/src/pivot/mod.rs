//! Groups rows by any columns and sums them up. Memory grows with the groups, and for a percentile with the rows.

mod groups;
mod measure;
mod tallies;
mod tree;

use std::ops::ControlFlow;

use tracewell_model::{Column, NULL, TimeRange};

pub(crate) use groups::{Groups, KeyCell, split};
pub use measure::Measure;
pub(crate) use measure::percentile;
pub use tallies::Tallies;
pub use tree::{Branch, Branches, Level};

use crate::relation::{FieldValue, Scan, first_rows};
use crate::{Analysis, Field, FieldKind, Result, Rows, Unit, spread};
use measure::Totals;
use tallies::Tally;

/// A column to group by.
pub(crate) struct Key {
    pub field: usize,
    /// For a stack, the node of the named stacks under which each counts.
    pub nodes: Option<Vec<i64>>,
}

impl Key {
    /// A stack is cut to its outermost `depth` frames.
    pub fn new(analysis: &Analysis, scan: &Scan<'_>, name: &str, depth: usize) -> Result<Self> {
        let field = scan.relation.find(name)?;
        let nodes = matches!(scan.relation.fields()[field].kind, FieldKind::Stack).then(|| {
            let cut = |(above, frames), node| {
                if frames < depth { (i64::from(node), frames + 1) } else { (above, frames) }
            };
            analysis.named_stacks().fold((NULL, 0), cut).into_iter().map(|(node, _)| node).collect()
        });
        Ok(Self { field, nodes })
    }

    pub fn describe(&self, scan: &Scan<'_>) -> Field {
        let field = scan.relation.fields()[self.field].clone();
        if self.nodes.is_some() { Field { kind: FieldKind::NamedStack, ..field } } else { field }
    }

    pub fn apply(&self, column: &mut Column) {
        if let Some(nodes) = &self.nodes {
            *column = column.look_up(nodes);
        }
    }
}

/// Cuts the parts of intervals to a range. `columns` are the start, the duration, and the measured values.
fn clip(name: &str, range: TimeRange, [start, duration]: [&Column; 2], values: &Column) -> Column {
    let clipped = (0..values.len()).map(|row| {
        let (start_ns, value) = (start.int(row)?, values.int(row)?);
        // Time spent ready, or being served, is the end of its interval.
        let start_ns = if matches!(name, "ready_ns" | "service_ns") {
            start_ns.saturating_add(duration.int(row)?).saturating_sub(value)
        } else {
            start_ns
        };
        Some(range.overlap_ns(start_ns, value))
    });
    i64::column(clipped)
}

/// The keys, then the measures, of each group, in the order in which the groups were met.
pub(crate) fn aggregate(scan: &Scan<'_>, keys: &[Key], measures: &[Measure]) -> Result<Rows> {
    aggregate_with_totals(scan, keys, measures, None).map(|(rows, _)| rows)
}

/// The same, and each measure of all the rows together.
fn aggregate_with_totals(
    scan: &Scan<'_>,
    keys: &[Key],
    measures: &[Measure],
    tallies: Option<&Tallies>,
) -> Result<(Rows, Vec<Option<f64>>)> {
    let relation = scan.relation;
    let measured: Vec<Option<usize>> =
        measures.iter().map(|measure| measure.field(relation)).collect::<Result<_>>()?;
    let spread = spread::field(relation);
    let interval = relation.position("time_ns").zip(relation.position("duration_ns").or(spread));
    let fields: Vec<usize> =
        keys.iter().map(|key| key.field).chain(measured.iter().flatten().copied()).collect();

    let sum_up = |group: usize| {
        let interval = interval.filter(|_| scan.cuts(group)).map(<[usize; 2]>::from);
        let fields: Vec<usize> = fields.iter().copied().chain(interval.into_iter().flatten()).collect();
        let mut batch = scan.read(group, &fields)?;
        keys.iter().zip(&mut batch.columns).for_each(|(key, column)| key.apply(column));
        let (cells, group_of_row) = groups::split(&batch.columns[..keys.len()], batch.rows);
        let mut columns = batch.columns[keys.len()..].iter();
        let totals = measures.iter().zip(&measured).map(|(measure, field)| {
            let values = field.and_then(|field| Some((&relation.fields()[field], columns.next()?)));
            let clipped =
                values.filter(|_| interval.is_some() && measure.is_sum()).and_then(|(field, values)| {
                    let extent =
                        [fields.len() - 2, fields.len() - 1].map(|position| &batch.columns[position]);
                    if spread.is_some() && field.name == "weight" {
                        Some(spread::share(scan.range, extent, values))
                    } else {
                        (field.unit() == Some(Unit::Duration))
                            .then(|| clip(&field.name, scan.range, extent, values))
                    }
                });
            measure.total(clipped.as_ref().or(values.map(|(_, values)| values)), &group_of_row, cells.len())
        });
        Ok(Tally { totals: totals.collect(), cells })
    };
    let tallies = tallies.filter(|_| !measures.iter().any(Measure::keeps_values));
    let tally = |group| match tallies {
        Some(tallies) if !scan.cuts(group) => tallies.of(group, || sum_up(group)),
        _ => sum_up(group).map(Into::into),
    };
    let (mut groups, mut totals) = (Groups::default(), vec![Vec::<Totals>::new(); measures.len()]);
    scan.each_group(tally, |tally| {
        let positions: Vec<usize> = tally.cells.iter().map(|cells| groups.position(cells)).collect();
        for (all, parts) in totals.iter_mut().zip(&tally.totals) {
            all.resize_with(groups.len(), Totals::default);
            positions.iter().zip(parts).for_each(|(&position, part)| all[position].merge(part));
        }
        ControlFlow::<()>::Continue(())
    })?;

    let mut rows = Rows::default();
    for (position, key) in keys.iter().enumerate() {
        let field = key.describe(scan);
        let column = groups.column(position, &field.kind);
        rows.push(field, column);
    }
    let mut of_all = Vec::new();
    for ((measure, field), totals) in measures.iter().zip(measured).zip(totals) {
        let mut whole = Totals::default();
        totals.iter().for_each(|group| whole.merge(group));
        of_all.push(measure.result(whole).filter(|_| !totals.is_empty()));
        let field = measure.describe(field.map(|field| &relation.fields()[field]), &rows.fields);
        rows.push(field, f64::column(totals.into_iter().map(|totals| measure.result(totals))));
    }
    Ok((rows, of_all))
}

impl Analysis {
    /// A row for each group, the largest by the first measure first. A stack is cut to `depth` frames. Sums of
    /// time are clipped to the scan's range.
    pub fn pivot(&self, scan: &Scan<'_>, by: &[&str], measures: &[Measure], depth: usize) -> Result<Rows> {
        let keys: Vec<Key> =
            by.iter().map(|name| Key::new(self, scan, name, depth)).collect::<Result<_>>()?;
        let mut rows = aggregate(scan, &keys, measures)?;
        if let Some((field, column)) = rows.fields.get(keys.len()).zip(rows.batch.columns.get(keys.len())) {
            rows.batch = rows.batch.take(&first_rows(self, field, column, true, usize::MAX));
        }
        Ok(rows)
    }
}

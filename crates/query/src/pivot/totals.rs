//! Sums, extremes and percentiles that can be merged. Whole numbers stay exact, and nulls are left out.

use std::ops::AddAssign;

use tracewell_model::{Column, NULL};

use crate::{Field, FieldKind, Number};

/// Rows of one group often follow one another, and each would wait for the sum before it. So they take turns.
const LANES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Function {
    Count,
    Sum,
    Min,
    Max,
    Mean,
    Percentile(f64),
}

#[derive(Clone, Copy, Default)]
pub(super) struct Sum {
    count: u64,
    of_wholes: i128,
    of_reals: f64,
}

impl Sum {
    fn of(number: Number) -> Self {
        match number {
            Number::Whole(value) => Self { count: 1, of_wholes: value, of_reals: 0.0 },
            Number::Real(value) => Self { count: 1, of_wholes: 0, of_reals: value },
        }
    }

    fn total(self) -> Option<Number> {
        match self {
            Self { count: 0, .. } => None,
            Self { of_reals: 0.0, .. } => Some(Number::Whole(self.of_wholes)),
            _ => Number::of_real(self.of_wholes as f64 + self.of_reals),
        }
    }
}

impl AddAssign for Sum {
    fn add_assign(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.of_wholes = self.of_wholes.saturating_add(other.of_wholes);
        self.of_reals += other.of_reals;
    }
}

/// Every value of a group, in 8 bytes where that loses nothing.
#[derive(Clone, Default)]
pub(crate) struct Values {
    narrow: Vec<f64>,
    wide: Vec<Number>,
}

impl Values {
    #[inline]
    pub fn push(&mut self, number: Number) {
        if number.fits_f64() { self.narrow.push(number.as_f64()) } else { self.wide.push(number) }
    }

    /// By nearest rank, so that it is a value that really occurred.
    pub fn percentile(mut self, percent: f64) -> Option<Number> {
        let count = self.narrow.len() + self.wide.len();
        let rank = (percent * count as f64 / 100.0).ceil() as usize;
        let position = rank.saturating_sub(1).min(count.checked_sub(1)?);
        if self.wide.is_empty() {
            return Number::of_real(*self.narrow.select_nth_unstable_by(position, f64::total_cmp).1);
        }
        self.wide.extend(self.narrow.into_iter().filter_map(Number::of_real));
        Some(*self.wide.select_nth_unstable_by(position, Number::compare).1)
    }
}

/// What is known of one measure of one group.
#[derive(Clone)]
pub(super) enum Totals {
    Sum(Sum),
    Least(Option<Number>),
    Most(Option<Number>),
    Values(Values),
}

impl Totals {
    #[inline]
    fn add(&mut self, number: Number) {
        match self {
            Self::Sum(sum) => *sum += Sum::of(number),
            Self::Least(least) if least.is_none_or(|least| number.compare(&least).is_lt()) => {
                *least = Some(number)
            }
            Self::Most(most) if most.is_none_or(|most| number.compare(&most).is_gt()) => *most = Some(number),
            Self::Least(_) | Self::Most(_) => {}
            Self::Values(values) => values.push(number),
        }
    }

    /// For a sum of rows that each stand for several.
    pub fn set_count(&mut self, count: u64) {
        if let Self::Sum(sum) = self {
            sum.count = count;
        }
    }

    pub fn merge(&mut self, other: &Self) {
        match (self, other) {
            (Self::Sum(sum), Self::Sum(other)) => *sum += *other,
            (Self::Values(values), Self::Values(other)) => {
                values.narrow.extend(&other.narrow);
                values.wide.extend(&other.wide);
            }
            (own, Self::Least(Some(extreme)) | Self::Most(Some(extreme))) => own.add(*extreme),
            _ => {}
        }
    }
}

/// The count and the sum of each group's values.
fn sum_in_lanes<T: Copy + Default + AddAssign>(
    rows: impl Iterator<Item = (usize, T)>,
    groups: usize,
) -> impl Iterator<Item = (u64, T)> {
    let mut lanes = vec![[(0, T::default()); LANES]; groups];
    for (turn, (group, value)) in rows.enumerate() {
        let (count, sum) = &mut lanes[group][turn % LANES];
        *count += 1;
        *sum += value;
    }
    lanes.into_iter().map(|lanes| {
        let mut total = T::default();
        lanes.iter().for_each(|&(_, sum)| total += sum);
        (lanes.iter().map(|&(count, _)| count).sum(), total)
    })
}

/// The value that `choose` prefers in each group.
fn extremes<'a>(
    rows: impl Iterator<Item = (usize, &'a i64)>,
    groups: usize,
    choose: impl Fn(i64, i64) -> i64,
) -> impl Iterator<Item = Option<Number>> {
    let mut extremes = vec![None; groups];
    for (group, &value) in rows.filter(|(_, value)| **value != NULL) {
        extremes[group] = Some(extremes[group].map_or(value, |extreme| choose(extreme, value)));
    }
    extremes.into_iter().map(|extreme| extreme.map(|value| Number::Whole(value.into())))
}

impl Function {
    pub(super) fn no_totals(self) -> Totals {
        match self {
            Self::Count | Self::Sum | Self::Mean => Totals::Sum(Sum::default()),
            Self::Min => Totals::Least(None),
            Self::Max => Totals::Most(None),
            Self::Percentile(_) => Totals::Values(Values::default()),
        }
    }

    /// Whether it can be had from sums of the values.
    pub(super) fn takes_sums(self) -> bool {
        matches!(self, Self::Count | Self::Sum | Self::Mean)
    }

    /// Whether it needs every value, and not just their totals.
    pub(super) fn keeps_values(self) -> bool {
        matches!(self, Self::Percentile(_))
    }

    /// The totals of each of a batch's groups. A count has no values.
    pub(super) fn totals(
        self,
        values: Option<(&Field, &Column)>,
        group_of_row: &[u32],
        groups: usize,
    ) -> Vec<Totals> {
        let each_group = group_of_row.iter().map(|&group| group as usize);
        let of_wholes = |(count, of_wholes)| Totals::Sum(Sum { count, of_wholes, of_reals: 0.0 });
        let of_reals = |(count, of_reals)| Totals::Sum(Sum { count, of_wholes: 0, of_reals });
        let Some((field, column)) = values else {
            let counts = sum_in_lanes(each_group.map(|group| (group, 0u8)), groups);
            return counts.map(|(count, _)| of_wholes((count, 0))).collect();
        };
        match (self, column) {
            (Self::Count | Self::Sum | Self::Mean, Column::Int(values)) => {
                let known = each_group.zip(values.iter()).filter(|(_, value)| **value != NULL);
                sum_in_lanes(known.map(|(group, &value)| (group, i128::from(value))), groups)
                    .map(of_wholes)
                    .collect()
            }
            (Self::Count | Self::Sum | Self::Mean, Column::Float(values)) => {
                let known = each_group.zip(values.iter().copied()).filter(|(_, value)| !value.is_nan());
                sum_in_lanes(known, groups).map(of_reals).collect()
            }
            (Self::Min, Column::Int(values)) => {
                extremes(each_group.zip(values.iter()), groups, i64::min).map(Totals::Least).collect()
            }
            (Self::Max, Column::Int(values)) => {
                extremes(each_group.zip(values.iter()), groups, i64::max).map(Totals::Most).collect()
            }
            _ => {
                let mut totals = vec![self.no_totals(); groups];
                for (row, group) in each_group.enumerate() {
                    if let Some(number) = field.number(column, row) {
                        totals[group].add(number);
                    }
                }
                totals
            }
        }
    }

    pub(super) fn result(self, totals: Totals) -> Option<Number> {
        match (self, totals) {
            (Self::Count, Totals::Sum(sum)) => Some(Number::Whole(sum.count.into())),
            (Self::Mean, Totals::Sum(sum)) => Number::of_real(sum.total()?.as_f64() / sum.count as f64),
            (_, Totals::Sum(sum)) => sum.total(),
            (_, Totals::Least(extreme) | Totals::Most(extreme)) => extreme,
            (Self::Percentile(percent), Totals::Values(values)) => values.percentile(percent),
            (_, Totals::Values(_)) => None,
        }
    }
}

/// Whether a column has values, none of which can be measured.
pub(super) fn holds_only_text(field: &Field, column: &Column) -> bool {
    let rows = || 0..column.len();
    matches!(field.kind, FieldKind::Mixed(_))
        && rows().all(|row| field.number(column, row).is_none())
        && rows().any(|row| column.bytes(row).is_some())
}

/// See [`super::tallies::MeasureTally::magnitude`].
pub(super) fn magnitude(column: &Column) -> f64 {
    let Column::Float(values) = column else { return 0.0 };
    let size = |&value: &f64| if value as i64 as f64 == value { value.abs() } else { f64::INFINITY };
    values.iter().filter(|value| !value.is_nan()).map(size).sum()
}

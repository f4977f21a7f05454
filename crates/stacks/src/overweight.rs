//! The overweight report: which names grew by more than the whole did.

use tracewell_base::FastMap;

use crate::CallTree;

/// Names that explain less of the change than this are left out.
const MIN_RESPONSIBILITY_PERCENT: f64 = 2.0;

#[derive(Clone, Debug, PartialEq)]
pub struct Overweight<'a> {
    pub name: &'a str,
    pub base: f64,
    pub test: f64,
    /// Its change as a share of the whole change.
    pub responsibility_percent: f64,
    /// Its change over what it would be if everything had changed alike. None for a name on one side only.
    pub overweight_percent: Option<f64>,
    pub interest: u32,
}

/// Compares inclusive costs. The most interesting names come first, then those found on one side only.
pub fn overweight<'a>(base: &'a CallTree, test: &'a CallTree) -> Vec<Overweight<'a>> {
    let base_total = base.total.metric;
    let test_total = test.total.metric;
    if base_total == test_total {
        return Vec::new();
    }
    let mut costs: FastMap<&str, [f64; 2]> = FastMap::default();
    for (side, tree) in [base, test].into_iter().enumerate() {
        tree.totals_by_name()
            .iter()
            .for_each(|row| costs.entry(tree.name(row.name)).or_default()[side] += row.inc.metric);
    }

    let rows = costs.into_iter().map(|(name, [base, test])| {
        let responsibility_percent = 100.0 * (test - base) / (test_total - base_total);
        let overweight_percent =
            (base != 0.0 && test != 0.0).then(|| responsibility_percent * base_total / base);
        let responsibility = responsibility_percent.abs();
        let share = test / test_total;
        let signs = [
            overweight_percent.is_some_and(|percent| percent.abs() > 110.0),
            responsibility > 5.0,
            responsibility > 20.0,
            responsibility > 100.0,
            share < 0.95,
            share < 0.75,
        ];
        let interest = signs.into_iter().map(u32::from).sum();
        Overweight { name, base, test, responsibility_percent, overweight_percent, interest }
    });
    let mut rows: Vec<_> =
        rows.filter(|row| row.responsibility_percent.abs() >= MIN_RESPONSIBILITY_PERCENT).collect();
    rows.sort_by(|a, b| {
        let rank = |row: &Overweight<'_>| (row.overweight_percent.is_some(), row.interest);
        let weight =
            |row: &Overweight<'_>| row.overweight_percent.unwrap_or(row.responsibility_percent.abs());
        rank(b)
            .cmp(&rank(a))
            .then(weight(b).total_cmp(&weight(a)))
            .then((a.test - a.base).total_cmp(&(b.test - b.base)))
            .then(a.name.cmp(b.name))
    });
    rows
}

//! Reads totals in place of rows where a relation has them, and rows only in the time that they leave.

use std::collections::BTreeMap;

use tracewell_model::tables::TotalsRun;
use tracewell_model::{Batch, TimeRange};

use crate::portion::{Content, Portion};
use crate::{Result, Scan};

/// Those that save most, of which none overlap, by their starts.
fn best_runs(mut runs: Vec<TotalsRun>) -> Vec<TotalsRun> {
    let share_left = |run: &TotalsRun| run.rows as f64 / run.samples.max(1) as f64;
    runs.sort_by(|a, b| share_left(a).total_cmp(&share_left(b)));
    let mut chosen: BTreeMap<i64, TotalsRun> = BTreeMap::new();
    for run in runs {
        let before_its_end = chosen.range(..=run.starts.to_ns).next_back();
        if before_its_end.is_none_or(|(_, other)| other.starts.to_ns < run.starts.from_ns) {
            chosen.insert(run.starts.from_ns, run);
        }
    }
    chosen.into_values().collect()
}

impl Scan {
    /// The selected rows in order, as rows alone.
    pub fn plain_portions(&self) -> Vec<Portion> {
        self.groups().into_iter().map(Portion::whole).collect()
    }

    /// The selected rows in order, for a reader that needs to tell them apart only by `keys`, and that takes the runs of
    /// totals that it `accepts`.
    pub fn portions(&self, keys: &[usize], accepts: impl Fn(&TotalsRun) -> bool) -> Vec<Portion> {
        let keys: Vec<usize> = keys.iter().copied().chain(self.tested_fields()).collect();
        let mut runs = self.relation.totals(&keys);
        runs.retain(|run| self.range.holds(run.summed_within) && accepts(run));
        if runs.is_empty() {
            return self.plain_portions();
        }
        let selected = self.groups();
        let rows_starting_in = |starts: TimeRange| {
            let groups =
                if starts.from_ns <= starts.to_ns { self.relation.groups(starts) } else { Vec::new() };
            let groups = groups.into_iter().filter(|group| selected.binary_search(group).is_ok());
            groups.map(move |group| Portion { group, content: Content::RowsStartingIn(starts) })
        };
        let mut portions = Vec::new();
        let mut next_ns = Some(i64::MIN);
        for run in best_runs(runs) {
            if let (Some(from_ns), Some(to_ns)) = (next_ns, run.starts.from_ns.checked_sub(1)) {
                portions.extend(rows_starting_in(TimeRange { from_ns, to_ns }));
            }
            portions.extend(run.groups.map(|group| Portion { group, content: Content::Totals }));
            next_ns = run.starts.to_ns.checked_add(1);
        }
        if let Some(from_ns) = next_ns {
            portions.extend(rows_starting_in(TimeRange { from_ns, ..TimeRange::ALL }));
        }
        portions
    }

    /// The selected rows of one portion.
    pub fn read_portion(&self, portion: Portion, fields: &[usize]) -> Result<Batch> {
        self.read_numbered(portion, fields).map(|(batch, _)| batch)
    }
}

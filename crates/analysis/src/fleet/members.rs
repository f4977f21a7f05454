//! What each function cost in each trace of a set.

use tracewell_model::tables::{Cost, SampleKind};
use tracewell_model::{Batch, Id, NameId, Row};
use tracewell_query::{Picks, StackTree, Unit};

use crate::stacks::sampling_variance;
use crate::views::sets::COSTS;
use crate::{Analysis, Error, Result, Selection};

/// Functions are numbered as the tree of stacks numbers its names. This one stands for the whole.
pub(super) const WHOLE: usize = 0;

pub(super) const LABELS: [&str; 4] = ["trace", "host", "build", "date"];

/// A function that has this share of the whole with its callees, as `main` does, says no more than the whole.
pub(super) const NEARLY_ALL: f64 = 0.9;

/// Which of a function's costs. That of the whole is always inclusive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Measure {
    Exc,
    Inc,
}

impl Measure {
    pub const BOTH: [Self; 2] = [Self::Exc, Self::Inc];
    pub const DESCRIPTION: &str = "`exc` for the function's own cost, and `inc` for that with its callees.";

    pub fn word(self) -> &'static str {
        if self == Self::Exc { "exc" } else { "inc" }
    }
}

/// One cost of one function in one trace.
#[derive(Clone, Copy, Default)]
pub(super) struct Share {
    pub cost: f64,
    /// The variance that sampling alone gives it.
    pub sampling_variance: f64,
}

impl Share {
    fn add(&mut self, other: Self) {
        self.cost += other.cost;
        self.sampling_variance += other.sampling_variance;
    }
}

/// One trace.
pub(super) struct Member {
    pub scenario: Option<i64>,
    /// In the order of [`LABELS`].
    pub labels: [Option<NameId>; LABELS.len()],
    /// Those that it has.
    pub functions: Vec<usize>,
    shares: Vec<[Share; 2]>,
    /// For each function, the last row of this trace in which it counted, so that recursion counts once.
    counted_in: Vec<Option<usize>>,
    rows: usize,
}

impl Member {
    pub fn share(&self, function: usize, measure: Measure) -> Share {
        self.shares[function][measure as usize]
    }

    pub fn whole(&self) -> f64 {
        self.share(WHOLE, Measure::Inc).cost
    }

    fn clear(&mut self) {
        for function in self.functions.drain(..) {
            self.shares[function] = Default::default();
            self.counted_in[function] = None;
        }
    }

    fn add(&mut self, tree: &StackTree, leaf: u32, share: Share) {
        self.rows += 1;
        let function_of = |node: u32| tree.nodes[node as usize].name as usize;
        for function in tree.walk(leaf).map(function_of).chain([WHOLE]) {
            let last_row = self.counted_in[function].replace(self.rows);
            if last_row.is_none() {
                self.functions.push(function);
            }
            if last_row != Some(self.rows) {
                self.shares[function][Measure::Inc as usize].add(share);
            }
        }
        self.shares[function_of(leaf)][Measure::Exc as usize].add(share);
    }
}

impl Analysis {
    pub(super) fn cost_unit(&self) -> Unit {
        self.trace.names.sample_kinds.first().map_or(Unit::Count, SampleKind::weight_unit)
    }

    pub(super) fn function_count(&self) -> usize {
        self.named_stacks().frames.len()
    }

    pub(super) fn function_name(&self, function: usize) -> &str {
        if function == WHOLE { tracewell_stacks::ROOT } else { self.named_stacks().frames[function].short() }
    }

    /// Holds one trace at a time, however many there are.
    pub(super) fn each_member(&self, selection: &Selection, mut visit: impl FnMut(&Member)) -> Result<()> {
        if self.trace.row_count(Cost::TABLE) == 0 {
            return Err(Error::NoMatch(
                "this is not a set that holds traces; `tracewell fleet import` makes one".into(),
            ));
        }
        let scan = COSTS.scan(self, selection, &[])?;
        let mut picks = Picks::default();
        let mut pick = |name| scan.relation.find(name).map(|field| picks.add(field));
        let scenario = pick("scenario")?;
        let stack = pick("stack")?;
        let weight = pick("weight")?;
        let count = pick("count")?;
        let labels = LABELS.into_iter().map(pick).collect::<Result<Vec<_>>>()?;

        let tree = &self.named_stacks().tree;
        let event = self.trace.names.sample_kinds.first().map_or(SampleKind::MEASURED, |kind| &kind.name);
        let mut member = Member {
            scenario: None,
            labels: Default::default(),
            functions: Vec::new(),
            shares: vec![Default::default(); self.function_count()],
            counted_in: vec![None; self.function_count()],
            rows: 0,
        };
        scan.map_each(picks.fields(), std::convert::identity, |batch: Batch| {
            for row in 0..batch.rows {
                if batch[scenario].int(row) != member.scenario {
                    if !member.functions.is_empty() {
                        visit(&member);
                    }
                    member.clear();
                    member.scenario = batch[scenario].int(row);
                    member.labels = std::array::from_fn(|label| {
                        batch[labels[label]].int(row).map(|name| NameId::new(name as usize))
                    });
                }
                let weight = batch[weight].number(row).unwrap_or(0.0);
                let variance =
                    sampling_variance(Some(event), weight, batch[count].number(row).unwrap_or(0.0));
                let leaf = batch[stack]
                    .int(row)
                    .map_or(StackTree::EMPTY, |stack| tree.node_of_stack[stack as usize]);
                member.add(tree, leaf, Share { cost: weight, sampling_variance: variance });
            }
        })?;
        if !member.functions.is_empty() {
            visit(&member);
        }
        Ok(())
    }
}

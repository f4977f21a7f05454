//! Questions about a set of traces that take each trace as one measurement.

mod difference;
mod moments;
mod outliers;
mod trend;

use tracewell_model::tables::{Cost, SampleKind};
use tracewell_model::{Batch, Id, NameId, Row, StackId};

pub use difference::DIFFERENCE_COLUMNS;

use crate::{Analysis, Error, Result, Selection, Unit, views};

/// What one function cost in one trace.
#[derive(Clone, Copy, Default)]
struct Share {
    exc: f64,
    inc: f64,
    /// The variance that sampling alone gives `exc`.
    sampling_variance: f64,
}

/// One trace. Functions are numbered as the named stacks number them, and 0 stands for the whole.
struct Member {
    scenario: i64,
    /// Its name, host, build and date.
    labels: [Option<NameId>; 4],
    functions: Vec<u32>,
    shares: Vec<Share>,
}

const LABELS: [&str; 4] = ["trace", "host", "build", "date"];

impl Member {
    fn each(&self) -> impl Iterator<Item = (u32, Share)> {
        self.functions.iter().map(|&function| (function, self.shares[function as usize]))
    }
}

impl Analysis {
    fn cost_unit(&self) -> Unit {
        self.trace.names.sample_kinds.first().map_or(Unit::Count, |kind| Unit::of_samples(&kind.unit))
    }

    fn function_name(&self, function: u32) -> &str {
        if function == 0 { tracewell_stacks::ROOT } else { &self.named_stacks().names[function as usize] }
    }

    /// Holds one trace at a time, however many there are.
    fn each_member(&self, selection: &Selection, mut visit: impl FnMut(&Member)) -> Result<()> {
        if self.trace.row_count(Cost::TABLE) == 0 {
            return Err(Error::NoMatch(
                "this is not a set that holds traces; `tracewell fleet import` makes one".into(),
            ));
        }
        let (opened, named) =
            (views::find(Cost::TABLE.name)?.open(self, selection, &[])?, self.named_stacks());
        let columns = ["scenario", "stack", "weight", "count"].into_iter().chain(LABELS);
        let fields = columns.map(|name| opened.relation.find(name)).collect::<Result<Vec<_>>>()?;
        let event = self.trace.names.sample_kinds.first().map_or(SampleKind::MEASURED, |kind| &kind.name);
        let mut member = Member {
            scenario: -1,
            labels: [None; 4],
            functions: Vec::new(),
            shares: vec![Share::default(); named.names.len()],
        };
        // The row in which each function last counted, so that recursion counts once.
        let (mut counted_in, mut number, mut first_number) = (vec![0u64; named.names.len()], 0, 1);
        let add = |batch: Batch| {
            for row in 0..batch.rows {
                number += 1;
                let int = |column: usize| batch.columns[column].int(row);
                if int(0) != Some(member.scenario) {
                    (!member.functions.is_empty()).then(|| visit(&member));
                    member
                        .functions
                        .drain(..)
                        .for_each(|function| member.shares[function as usize] = Share::default());
                    member.labels =
                        [4, 5, 6, 7].map(|column| int(column).map(|name| NameId::new(name as usize)));
                    (member.scenario, first_number) = (int(0).unwrap_or(0), number);
                }
                let [weight, count] = [2, 3].map(|column| batch.columns[column].number(row).unwrap_or(0.0));
                let leaf = int(1).map_or(0, |stack| named.of_stack[StackId::new(stack as usize)]);
                let nodes = std::iter::successors(Some(leaf), |&node| {
                    (node != 0).then(|| named.nodes[node as usize].0)
                });
                for function in nodes.map(|node| named.nodes[node as usize].1) {
                    let last = std::mem::replace(&mut counted_in[function as usize], number);
                    member.functions.extend((last < first_number).then_some(function));
                    member.shares[function as usize].inc += if last == number { 0.0 } else { weight };
                }
                let own = &mut member.shares[named.nodes[leaf as usize].1 as usize];
                own.exc += weight;
                own.sampling_variance += crate::stacks::sampling_variance(Some(event), weight, count);
            }
        };
        opened.scan()?.map_each(&fields, |batch| batch, add)?;
        (!member.functions.is_empty()).then(|| visit(&member));
        Ok(())
    }
}

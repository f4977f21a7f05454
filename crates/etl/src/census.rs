//! How many records of each kind a log holds, to compare with what Windows reads in it.

use tracewell_base::{FastMap, Guid, Input};

use crate::container::index::Index;
use crate::container::merge;
use crate::container::record::Source;
use crate::error::Error;
use crate::kernel::class_and_opcode;

/// By class or provider, and opcode.
pub type Census = FastMap<(Guid, u8), u64>;

pub fn census(log: &Input) -> Result<Census, Error> {
    let kinds = merge::pick(&Index::build(std::slice::from_ref(log))?, |record| match record.source {
        Source::Kernel(hook) => class_and_opcode(hook),
        Source::Classic { class, opcode } | Source::Event { provider: class, opcode, .. } => {
            Some((class, opcode))
        }
        Source::Message { .. } | Source::Unknown(_) => None,
    });
    let mut counts = Census::default();
    kinds.into_iter().for_each(|kind| *counts.entry(kind).or_default() += 1);
    Ok(counts)
}

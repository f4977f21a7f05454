//! Stack keys. With stack caching on, an event refers to a stack by a key, and the stack itself is written
//! only when it leaves the cache. After that the key is free to mean another stack.

use tracewell_base::FastMap;
use tracewell_model::{ProcessId, StackId, TraceWriter};

use super::addresses::Addresses;
use super::intern::{Interner, Place, single_frame};
use crate::diagnostics;
use crate::ids::Half;

/// A key's present meaning in one process.
struct Use {
    placeholder: StackId,
    first: Place,
    /// The innermost address, if a sample has shown it.
    innermost: Option<u64>,
}

#[derive(Default)]
pub struct Keys {
    /// The processes that have used a key since it was last defined, in order. A provider's event names no half.
    users: FastMap<(u64, Option<Half>), Vec<Option<ProcessId>>>,
    uses: FastMap<(u64, Option<Half>, Option<ProcessId>), Use>,
}

impl Keys {
    /// A placeholder for the stack that the key's next definition gives.
    pub fn refer(
        &mut self,
        writer: &mut TraceWriter,
        (key, half): (u64, Option<Half>),
        place: Place,
        innermost: Option<u64>,
    ) -> StackId {
        let known = self.uses.entry((key, half, place.process)).or_insert_with(|| {
            self.users.entry((key, half)).or_default().push(place.process);
            Use { placeholder: writer.defer_stack(), first: place, innermost }
        });
        known.innermost = known.innermost.or(innermost);
        known.placeholder
    }

    /// A kernel key and a user key can have the same value at once, so the addresses say which this is.
    pub fn define(
        &mut self,
        writer: &mut TraceWriter,
        interner: &mut Interner,
        key: u64,
        addresses: Addresses,
    ) {
        let Some(half) = addresses.half_at(0) else { return };
        for half in [Some(half), None] {
            for process in self.users.remove(&(key, half)).unwrap_or_default() {
                if let Some(used) = self.uses.remove(&(key, half, process))
                    && let Some(stack) = interner.intern(writer, used.first, addresses)
                {
                    writer.define_stack(used.placeholder, stack);
                }
            }
        }
    }

    /// Gives the keys that were never defined the one frame that is known of them, if any.
    pub fn finish(self, writer: &mut TraceWriter) {
        let mut undefined: Vec<Use> = self.uses.into_values().collect();
        undefined.sort_unstable_by_key(|used| used.placeholder);
        for used in undefined {
            writer.diagnose(&diagnostics::UNDEFINED_STACK_KEYS, 1, Some(used.first.time_ns));
            if let Some(address) = used.innermost {
                let stack = single_frame(writer, used.first.process, address, used.first.time_ns);
                writer.define_stack(used.placeholder, stack);
            }
        }
    }
}

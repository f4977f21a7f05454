//! Allocations less what was freed. As in PerfView, a free is a negative row under the stack that allocated, so
//! that over any time the sum is what was taken and not given back.

use std::collections::BTreeMap;
use std::sync::Arc;

use tracewell_base::FastMap;
use tracewell_model::flags;
use tracewell_model::tables::Allocation;
use tracewell_model::{Address, NameId, ProcessId, Row, StackId, ThreadId, TraceWriter};
use tracewell_query::graph::Graph;
use tracewell_query::{ColumnValue, Computed, Extended, Field, FieldKind, Relation, Role, Unit};

use super::memory::ALLOCATIONS;
use super::needs::{IfEnabled, Needs};
use super::view::{NextStep, Source, View, group};
use crate::stored::Stored;
use crate::{Analysis, Result};

pub const VIEWS: &[View] = &[NET_HEAP, NET_VIRTUAL, POOL];

pub const NET_HEAP: View = View {
    name: "net_heap",
    title: "Outstanding heap blocks",
    group: group::MEMORY,
    question: "Which calls took heap memory that was not given back?",
    source: Source::Derived(|analysis| net_rows(analysis, "heap")),
    main_columns: &["time_ns", "process", "pid", "address", "bytes", "unmatched", "stack"],
    default_by: &["process", "stack"],
    default_measures: &["sum(bytes)", "sum(count)", "sum(unmatched)"],
    is_pivot: true,
    graph: Some(Graph::level("bytes", "process")),
    needs: Needs::Other {
        why: "No heap's allocations were recorded.",
        commands: &[
            "tracewell record --preset memory -- CMD",
            "xperf -start Heap -heap -pids PID -stackwalk HeapAlloc+HeapRealloc",
        ],
        if_enabled: Some(&IfEnabled {
            flag: flags::HEAP,
            why: "HEAP was enabled, but no allocation was seen: the program may have taken too little to be sampled, be linked statically, or have its own `malloc`.",
            instead: "See its pages with",
            command: "tracewell stacks FILE --source net_virtual",
        }),
    },
    next_step: NextStep::Stacks,
    ..View::PLAIN
};

pub const NET_VIRTUAL: View = View {
    name: "net_virtual",
    title: "Outstanding pages",
    question: "Which calls committed or mapped memory that was not given back?",
    source: Source::Derived(|analysis| net_rows(analysis, "virtual")),
    needs: ALLOCATIONS.needs,
    next_step: NextStep::Nothing,
    ..NET_HEAP
};

pub const POOL: View = View {
    name: "pool",
    title: "Outstanding kernel pool",
    question: "Which tags and calls took Windows' kernel memory that was not given back?",
    source: Source::Derived(|analysis| net_rows(analysis, KERNEL_POOL)),
    main_columns: &["time_ns", "type", "process", "address", "bytes", "unmatched", "stack"],
    default_by: &["type", "stack"],
    graph: Some(Graph::level("bytes", "type")),
    needs: Needs::other(
        "No allocation of kernel pool was recorded.",
        &["wpr -start Pool", "xperf -on PROC_THREAD+LOADER+POOL -stackwalk PoolAlloc"],
    ),
    ..NET_HEAP
};

/// Any process may free what another allocated.
const KERNEL_POOL: &str = "pool";

#[derive(Clone, Copy)]
struct Block {
    end: u64,
    process: Option<ProcessId>,
    tag: Option<NameId>,
    thread: Option<ThreadId>,
    stack: Option<StackId>,
}

/// The rows so far. One that frees nothing known keeps its own size and stack, and has no operation.
struct Net(TraceWriter);

impl Net {
    fn take(&mut self, row: &Allocation, start: u64, end: u64) -> Block {
        self.0.push(&Allocation { address: Some(Address(start)), bytes: Some((end - start) as i64), ..*row });
        Block { end, process: row.process, tag: row.r#type, thread: row.thread, stack: row.stack }
    }

    fn give_back(&mut self, row: &Allocation, start: u64, Block { end, process, tag, thread, stack }: Block) {
        let bytes = Some(((end - start) as i64).wrapping_neg());
        self.0.push(&Allocation {
            address: Some(Address(start)),
            bytes,
            process,
            r#type: tag,
            thread,
            stack,
            ..*row
        });
    }

    fn free_unknown(&mut self, row: &Allocation) {
        self.0.push(&Allocation { operation: None, ..*row });
    }

    /// A block that is allocated twice was freed unseen.
    fn of_heap(
        &mut self,
        blocks: &mut BTreeMap<u64, Block>,
        row: &Allocation,
        (start, end): (u64, u64),
        is_taken: bool,
    ) {
        match blocks.remove(&start) {
            Some(block) => self.give_back(row, start, block),
            None if !is_taken => self.free_unknown(row),
            None => {}
        }
        if is_taken {
            blocks.insert(start, self.take(row, start, end));
        }
    }

    /// Committing pages again adds nothing, and each freed part goes back to the stack that committed it.
    fn of_pages(
        &mut self,
        blocks: &mut BTreeMap<u64, Block>,
        row: &Allocation,
        (start, end): (u64, u64),
        is_taken: bool,
    ) {
        let end =
            if end == start && !is_taken { blocks.get(&start).map_or(end, |block| block.end) } else { end };
        let overlapping = blocks.range(..end).rev().take_while(|(_, block)| block.end > start);
        let overlapping: Vec<(u64, Block)> = overlapping.map(|(&start, &block)| (start, block)).collect();
        if is_taken {
            let mut gap_end = end;
            for (block_start, block_end) in
                overlapping.iter().map(|&(at, block)| (at, block.end)).chain([(0, start)])
            {
                if block_end < gap_end {
                    blocks.insert(block_end, self.take(row, block_end, gap_end));
                }
                gap_end = block_start;
            }
        } else if overlapping.is_empty() {
            self.free_unknown(row);
        } else {
            for (block_start, block) in overlapping {
                blocks.remove(&block_start);
                if block_start < start {
                    blocks.insert(block_start, Block { end: start, ..block });
                }
                if block.end > end {
                    blocks.insert(end, block);
                }
                self.give_back(row, block_start.max(start), Block { end: block.end.min(end), ..block });
            }
        }
    }
}

fn net_rows(analysis: &Analysis, kind: &str) -> Result<Arc<dyn Relation>> {
    let names = &analysis.trace.names;
    let mut net = Net(TraceWriter::default());
    let is = |name: Option<NameId>, text: &str| name.is_some_and(|name| names.text(name) == text);
    let mut held: FastMap<Option<ProcessId>, BTreeMap<u64, Block>> = FastMap::default();
    let mut add = |row: Allocation| {
        // Any of them may have been freed unseen, and so none may be shown as a leak.
        if is(row.operation, Allocation::FREES_LOST) && is(row.kind, kind) {
            for (_, blocks) in held.drain() {
                blocks.into_iter().for_each(|(start, block)| net.give_back(&row, start, block));
            }
        }
        if let Some(Address(start)) =
            row.address.filter(|_| is(row.kind, kind) && !is(row.operation, "reserve"))
        {
            let range = (start, start.saturating_add_signed(row.bytes.unwrap_or(0).max(0)));
            let apply = if kind == "virtual" { Net::of_pages } else { Net::of_heap };
            let owner = row.process.filter(|_| kind != KERNEL_POOL);
            apply(&mut net, held.entry(owner).or_default(), &row, range, is(row.operation, "allocate"));
        }
    };
    // Reading a large heap's rows in search of another kind would slow every summary of it.
    if names.strings.iter().any(|name| &*name.text == kind) {
        analysis.trace.for_each(&mut add)?;
    }

    let rows = Stored::new(analysis, Allocation::TABLE).with_rows(net.0.seal()?.store);
    let mut relation = Extended::new(Arc::new(rows));
    let operation = relation.find("operation")?;
    let bytes = relation.find("bytes")?;
    relation.hide(operation);
    relation.hide(bytes);
    // A cell follows from whether its block is known, and from its size.
    let mut add = |field: Field, cell: fn(bool, Option<i64>) -> Option<i64>| {
        let column = Computed::new([operation, bytes], move |[operations, bytes]| {
            i64::column((0..bytes.len()).map(|row| cell(operations.int(row).is_some(), bytes.int(row))))
        });
        relation.add(field, column);
    };
    let number = |name, unit, description| Field::new(name, description, FieldKind::Number(unit));
    add(
        number("bytes", Unit::Bytes, "What was taken; negative for what was given back.")
            .in_role(Role::Weight),
        |is_known, bytes| bytes.filter(|_| is_known),
    );
    add(
        number("count", Unit::Count, "1 for a block that was taken, and -1 for one that was given back.")
            .in_role(Role::Count),
        |is_known, bytes| Some(if is_known { bytes?.signum() } else { 0 }),
    );
    add(
        number(
            "unmatched",
            Unit::Count,
            "1 for a free of what the trace did not see allocated. It has its own stack, and adds no bytes.",
        ),
        |is_known, _| Some((!is_known).into()),
    );
    add(
        number("unmatched_bytes", Unit::Bytes, "The size of such a free, where it says."),
        |is_known, bytes| bytes.filter(|_| !is_known),
    );
    Ok(Arc::new(relation))
}

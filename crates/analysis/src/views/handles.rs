//! Windows' handles. As in `net_heap`, a close is a negative row under the stack that opened, so that over any time
//! the sum is what was opened and not closed.

use tracewell_base::FastMap;
use tracewell_model::{Address, Names, ProcessId, StackId, ThreadId};
use tracewell_query::graph::Graph;
use tracewell_query::{Role, Rows, Unit};

use super::needs::Needs;
use super::seen::{EventColumns, Holders, KERNEL, Seen, Wanted, processes_by_pid};
use super::view::{NextStep, Source, View, group};
use crate::columns::of_processes;
use crate::{Analysis, Result};

pub const VIEWS: &[View] = &[HANDLES];

pub const HANDLES: View = View {
    name: "handles",
    title: "Outstanding handles",
    group: group::MEMORY,
    question: "Which calls opened handles that were not closed?",
    source: Source::Derived(|analysis| rows(analysis).map(Rows::shared)),
    main_columns: &["time_ns", "process", "pid", "type", "handle", "outstanding", "object", "stack"],
    default_by: &["process", "type", "stack"],
    default_measures: &["sum(outstanding)"],
    is_pivot: true,
    graph: Some(Graph::level("outstanding", "type")),
    needs: Needs::other(
        "The trace saw no handle opened.",
        &[
            "wpr -start Handle",
            "xperf -on PROC_THREAD+LOADER+OB_HANDLE -stackwalk HandleCreate+HandleDuplicate",
        ],
    ),
    next_step: NextStep::Stacks,
    ..View::PLAIN
};

#[rustfmt::skip]
const EVENTS: Wanted = Wanted {
    providers: &[KERNEL],
    names: &[
        "Object/CreateHandle", "Object/DuplicateHandle", "Object/CloseHandle", "Object/HandleDCEnd",
        "Object/TypeDCStart", "Object/TypeDCEnd",
    ],
    fields: &["Object", "Handle", "TargetHandle", "TargetProcessId", "ProcessId", "ObjectType", "ObjectName", "TypeName"],
};
/// A handle with this bit is the kernel's, whichever process is running.
const KERNEL_HANDLE: u64 = 1 << 31;
const SYSTEM_PID: u64 = 4;

struct Handle {
    opened_ns: i64,
    closed_ns: Option<i64>,
    owner: Option<ProcessId>,
    opener: Option<ThreadId>,
    value: u64,
    object: u64,
    kind: u64,
    name: Option<String>,
    stack: Option<StackId>,
}

struct Reader<'a> {
    names: &'a Names,
    processes: Holders<ProcessId>,
    handles: Vec<Handle>,
    /// By owner and value.
    open: FastMap<(Option<ProcessId>, u64), usize>,
    type_names: FastMap<u64, String>,
    /// When each handle from before the trace was closed, with its owner and its type.
    earlier_closes: Vec<(i64, Option<ProcessId>, u64)>,
}

impl Reader<'_> {
    fn add(&mut self, event: &Seen<'_>) -> Option<()> {
        let kind = event.int("ObjectType")?;
        if event.name.starts_with("Object/Type") {
            self.type_names.insert(kind, event.text("TypeName")?);
            return Some(());
        }
        let value = event.int("Handle").or(event.int("TargetHandle"))?;
        let object = event.int("Object")?;
        let of_kernel = (value & KERNEL_HANDLE != 0).then_some(SYSTEM_PID);
        let owner = match of_kernel.or(event.int("TargetProcessId")).or(event.int("ProcessId")) {
            Some(pid) => self.processes.at(pid, event.time_ns),
            None => event.thread.and_then(|thread| self.names.threads[thread].process),
        };
        let key = (owner, value);
        let name = event.text("ObjectName");
        let earlier = match event.name {
            "Object/HandleDCEnd" => self.open.get(&key).copied(),
            "Object/CloseHandle" => self.open.remove(&key),
            _ => self.open.insert(key, self.handles.len()),
        };
        if earlier.is_none() && event.name == "Object/CloseHandle" {
            self.earlier_closes.push((event.time_ns, owner, kind));
        }
        let is_opening = matches!(event.name, "Object/CreateHandle" | "Object/DuplicateHandle");
        if let Some(earlier) = earlier.map(|place| &mut self.handles[place]) {
            // A value that is given out again was closed unseen.
            if event.name != "Object/HandleDCEnd" {
                earlier.closed_ns = Some(event.time_ns);
            }
            if !is_opening && earlier.object == object && name.is_some() {
                earlier.name.clone_from(&name);
            }
        }
        if is_opening {
            let Seen { time_ns: opened_ns, thread: opener, stack, .. } = *event;
            self.handles.push(Handle {
                opened_ns,
                closed_ns: None,
                owner,
                opener,
                value,
                object,
                kind,
                name,
                stack,
            });
        }
        Some(())
    }
}

/// `None` if there are no such events.
fn read(analysis: &Analysis) -> Result<Option<Reader<'_>>> {
    let names = &analysis.trace.names;
    let mut reader = None;
    EVENTS.each(analysis, |event| {
        let new = || Reader {
            names,
            processes: processes_by_pid(names),
            handles: Vec::new(),
            open: FastMap::default(),
            type_names: FastMap::default(),
            earlier_closes: Vec::new(),
        };
        reader.get_or_insert_with(new).add(event);
    })?;
    Ok(reader)
}

fn unnamed_type(kind: u64) -> String {
    format!("type {kind}")
}

/// When a process closed handles of a type that it had from before the trace. They have no rows.
pub(crate) fn earlier_closes(
    analysis: &Analysis,
    process: Option<ProcessId>,
    type_name: &str,
) -> Result<Vec<i64>> {
    let Some(Reader { type_names, earlier_closes, .. }) = read(analysis)? else { return Ok(Vec::new()) };
    let is_of_type = |kind| {
        type_names.get(&kind).map_or_else(|| unnamed_type(kind) == type_name, |name| name == type_name)
    };
    let own = earlier_closes.into_iter().filter(|&(_, owner, kind)| owner == process && is_of_type(kind));
    Ok(own.map(|(time_ns, ..)| time_ns).collect())
}

fn rows(analysis: &Analysis) -> Result<Rows> {
    let names = &analysis.trace.names;
    let (mut handles, mut type_names) =
        read(analysis)?.map(|reader| (reader.handles, reader.type_names)).unwrap_or_default();
    for handle in &mut handles {
        let exit_ns = handle.owner.and_then(|owner| names.processes[owner].end_ns);
        handle.closed_ns = handle.closed_ns.or(exit_ns).map(|closed_ns| closed_ns.max(handle.opened_ns));
        type_names.entry(handle.kind).or_insert_with(|| unnamed_type(handle.kind));
    }
    let opens = handles.iter().map(|handle| (handle.opened_ns, 1_i64, handle));
    let closes = handles.iter().filter_map(|handle| Some((handle.closed_ns?, -1, handle)));
    let mut changes: Vec<_> = opens.chain(closes).collect();
    changes.sort_by_key(|change| change.0);

    let each = || changes.iter().map(|change| change.2);
    let openers = each().map(|handle| names.process_of(handle.opener?)?.name.as_deref());
    Ok(of_processes(names, each().map(|handle| handle.owner))
        .with_starts("When it was opened, or closed.", changes.iter().map(|change| change.0))
        .with_numbers(
            "outstanding",
            Unit::Count,
            "1 for a handle that was opened, and -1 for one that was closed or whose process ended.",
            changes.iter().map(|change| Some(change.1)),
        )
        .in_role(Role::Weight)
        .with("type", "The type of its object.", each().map(|handle| Some(&*type_names[&handle.kind])))
        .with("handle", "Its value.", each().map(|handle| Some(Address(handle.value))))
        .with(
            "object",
            "The name of its object, if that has one.",
            each().map(|handle| handle.name.as_deref()),
        )
        .with("opened_by", "The process that opened it, or duplicated it for its owner.", openers)
        .with_numbers(
            "closed_ns",
            Unit::Time,
            "When it was closed; null if it never was.",
            each().map(|handle| handle.closed_ns),
        )
        .with_stacks(analysis, each().map(|handle| handle.stack)))
}

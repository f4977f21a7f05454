//! The work of each GPU engine.
//!
//! Nothing says when a packet began to run. As in PresentMon, an engine runs its packets in turn, so each runs from
//! the later of its submission and the previous completion. Where the GPU schedules by itself, only each queue's turns
//! are known, and queues that share an engine overlap.

use tracewell_base::FastMap;
use tracewell_model::{StackId, ThreadId};
use tracewell_query::graph::Graph;
use tracewell_query::{Rows, Unit};

use super::needs::Needs;
use super::seen::{EventColumns, Holders, Seen, Wanted};
use super::view::{Source, View, group};
use crate::{Analysis, Result};

pub const VIEWS: &[View] = &[GPU];

pub const GPU: View = View {
    name: "gpu",
    title: "GPU use",
    group: group::GRAPHICS,
    question: "Which processes kept each GPU engine busy?",
    source: Source::Derived(|analysis| rows(analysis).map(Rows::shared)),
    main_columns: &["time_ns", "duration_ns", "queued_ns", "adapter", "engine", "process", "pid"],
    default_by: &["adapter", "engine", "process"],
    default_measures: &["sum(duration_ns)", "count", "max(duration_ns)"],
    is_pivot: true,
    graph: Some(Graph::busy("engines busy", "process")),
    needs: Needs::other(
        "The trace has none of Microsoft-Windows-DxgKrnl's packets, or not the state that says which engine ran them.",
        &["wpr -start GPU"],
    ),
    ..View::PLAIN
};

#[rustfmt::skip]
const EVENTS: Wanted = Wanted {
    providers: &["Microsoft-Windows-DxgKrnl"],
    names: &[
        "Device/Start", "Device/DCStart", "Context/Start", "Context/DCStart", "HwQueue/Start", "HwQueue/DCStart",
        "NodeMetadata", "QueuePacket/Start", "QueuePacket/Stop", "DmaPacket/Start", "DmaPacket", "DmaPacket/Stop",
    ],
    fields: &[
        "hDevice", "pDxgAdapter", "hContext", "NodeOrdinal", "ParentDxgHwQueue", "EngineType", "PacketType",
        "SubmitSequence", "ulQueueSubmitSequence", "hQueuePacketContext", "FenceValue", "ObjectCount",
    ],
};
/// `DXGK_ENGINE_TYPE`, from 1.
const ENGINES: [&str; 8] =
    ["3d", "video_decode", "video_encode", "video_processing", "scene_assembly", "copy", "overlay", "crypto"];
/// Of `QueuePacketType`.
const WAIT_PACKET: u64 = 4;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// The kernel gave it to an engine.
    Dma,
    /// It was in a context's queue.
    Queued,
    /// It held up that queue, and was no work.
    Wait,
}

#[derive(Clone, Copy)]
struct Packet {
    role: Role,
    context: u64,
    submitted_ns: i64,
    thread: Option<ThreadId>,
    stack: Option<StackId>,
}

/// An adapter's address and a node's number.
type Node = (u64, u64);

#[derive(Default)]
struct Reader {
    adapters_of_devices: Holders<u64>,
    /// Each context's device and node.
    contexts: Holders<(u64, u64)>,
    contexts_of_queues: Holders<u64>,
    engine_types: FastMap<Node, &'static str>,
    /// By whether it is for DMA, its context and its number.
    open: FastMap<(bool, u64, u64), Packet>,
    /// In the order of their ends.
    done: Vec<(Packet, i64)>,
}

impl Reader {
    fn add(&mut self, event: &Seen<'_>) -> Option<()> {
        let context = event.int("hContext");
        // The state that a session asks for may come after its use.
        let since_ns = Some(event.time_ns).filter(|_| !event.name.ends_with("DCStart"));
        match event.name {
            "Device/Start" | "Device/DCStart" => {
                self.adapters_of_devices.add(event.int("hDevice")?, since_ns, event.int("pDxgAdapter")?)
            }
            "Context/Start" | "Context/DCStart" => {
                self.contexts.add(context?, since_ns, (event.int("hDevice")?, event.int("NodeOrdinal")?))
            }
            "HwQueue/Start" | "HwQueue/DCStart" => {
                self.contexts_of_queues.add(event.int("ParentDxgHwQueue")?, since_ns, context?)
            }
            "NodeMetadata" => {
                let (_, word) =
                    (1..).zip(ENGINES).find(|&(number, word)| event.is("EngineType", number, word))?;
                self.engine_types.insert((event.int("pDxgAdapter")?, event.int("NodeOrdinal")?), word);
            }
            "QueuePacket/Start" => {
                // Three events have this name. One signals some objects, and one waits for a single fence.
                let role = match event.field("PacketType").is_null() {
                    true if event.int("ObjectCount").is_some() => return None,
                    true => Role::Wait,
                    false if event.is("PacketType", WAIT_PACKET, "wait") => Role::Wait,
                    false => Role::Queued,
                };
                let Seen { time_ns: submitted_ns, thread, stack, .. } = *event;
                let packet = Packet { role, context: context?, submitted_ns, thread, stack };
                self.open.insert((false, context?, event.int("SubmitSequence")?), packet);
            }
            "DmaPacket/Start" => {
                // Packets that preempt or page have no number.
                let number = event.int("ulQueueSubmitSequence").filter(|&number| number != 0)?;
                let queue = event.int("hQueuePacketContext").filter(|&queue| queue != 0).or(context)?;
                let queued = self.open.get(&(false, queue, number));
                let packet = Packet {
                    role: Role::Dma,
                    context: context?,
                    submitted_ns: event.time_ns,
                    thread: queued.and_then(|queued| queued.thread),
                    stack: queued.and_then(|queued| queued.stack),
                };
                self.open.insert((true, context?, number), packet);
            }
            // A DMA packet ends at its interrupt, and failing that at its stop.
            name => {
                let is_dma = name != "QueuePacket/Stop";
                let number = event.int(if is_dma { "ulQueueSubmitSequence" } else { "SubmitSequence" })?;
                self.done.push((self.open.remove(&(is_dma, context?, number))?, event.time_ns));
            }
        }
        Some(())
    }

    /// A packet's node, and its hardware queue if it has one. `None` if another packet tells of its work.
    fn place_of(&self, packet: &Packet) -> Option<(Node, Option<u64>)> {
        let time_ns = packet.submitted_ns;
        let (context, queue) = match packet.role {
            Role::Dma => (packet.context, None),
            Role::Queued | Role::Wait => {
                (self.contexts_of_queues.at(packet.context, time_ns)?, Some(packet.context))
            }
        };
        let (device, node) = self.contexts.at(context, time_ns)?;
        Some(((self.adapters_of_devices.at(device, time_ns)?, node), queue))
    }
}

/// A time that an engine ran a packet.
pub(crate) struct Run {
    pub time_ns: i64,
    pub duration_ns: i64,
    /// Its place in [`Work::engines`].
    pub engine: usize,
    pub thread: Option<ThreadId>,
    queued_ns: i64,
    is_of_queue: bool,
    stack: Option<StackId>,
}

pub(crate) struct Work {
    /// Each one's adapter and name.
    pub engines: Vec<(usize, String)>,
    /// In the order of their starts.
    pub runs: Vec<Run>,
}

/// Its place in a list, to which it is added if it is new.
fn place_in<T: std::hash::Hash + Eq>(places: &mut FastMap<T, usize>, item: T) -> usize {
    let next = places.len();
    *places.entry(item).or_insert(next)
}

pub(crate) fn work(analysis: &Analysis) -> Result<Work> {
    let mut reader = Reader::default();
    EVENTS.each(analysis, |event| _ = reader.add(event))?;
    let mut adapters = FastMap::default();
    let mut nodes = FastMap::default();
    let mut free_since: FastMap<(Node, Option<u64>), i64> = FastMap::default();
    let mut work = Work { engines: Vec::new(), runs: Vec::new() };
    for &(packet, end_ns) in &reader.done {
        let Some(place @ (node, queue)) = reader.place_of(&packet) else { continue };
        let time_ns = free_since.insert(place, end_ns).unwrap_or(i64::MIN).max(packet.submitted_ns);
        if packet.role == Role::Wait {
            continue;
        }
        let engine = place_in(&mut nodes, node);
        if engine == work.engines.len() {
            let kind = reader.engine_types.get(&node).unwrap_or(&"node");
            work.engines.push((place_in(&mut adapters, node.0), format!("{kind} {}", node.1)));
        }
        work.runs.push(Run {
            time_ns,
            duration_ns: end_ns - time_ns,
            engine,
            thread: packet.thread,
            queued_ns: time_ns - packet.submitted_ns,
            is_of_queue: queue.is_some(),
            stack: packet.stack,
        });
    }
    work.runs.sort_by_key(|run| run.time_ns);
    Ok(work)
}

fn rows(analysis: &Analysis) -> Result<Rows> {
    let Work { engines, runs } = work(analysis)?;
    let each = || runs.iter();
    let rows = Rows::default()
        .with_starts("When the engine began it.", each().map(|run| run.time_ns))
        .with_lengths("How long it had the engine.", each().map(|run| Some(run.duration_ns)))
        .with_numbers(
            "queued_ns",
            Unit::Duration,
            "How long it waited behind other packets.",
            each().map(|run| Some(run.queued_ns)),
        )
        .with_numbers(
            "adapter",
            Unit::Identifier,
            "The GPU, numbered in the order of first use.",
            each().map(|run| Some(engines[run.engine].0)),
        )
        .with("engine", "The engine's type and number.", each().map(|run| Some(&*engines[run.engine].1)))
        .with(
            "hardware_scheduled",
            "Whether the GPU scheduled it. Its time then includes that of other queues on its engine.",
            each().map(|run| Some(run.is_of_queue)),
        );
    Ok(analysis
        .with_threads(rows, each().map(|run| run.thread))
        .with_stacks(analysis, each().map(|run| run.stack)))
}

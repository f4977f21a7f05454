//! V8's profiles: `.cpuprofile`, alone or in chunks inside a Chrome trace, and `.heapprofile`.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use tracewell_base::{FastMap, FastSet};
use tracewell_model::tables::{Sample, SampleKind};
use tracewell_model::{FrameId, ThreadId, TraceWriter};

use super::intervals::each_with_interval;
use super::unread::{Fields, Items, Json};
use crate::error::{Error, Result};
use crate::source::{self, Extent, scaled_ns};
use crate::tree::Tree;

/// Each level of a nested tree is read again, so its depth multiplies the time.
const MOST_NESTED_CALLS: usize = 4096;

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CallFrame {
    function_name: String,
    url: String,
    /// From 0.
    line_number: Option<i64>,
}

impl CallFrame {
    fn frame(&self, writer: &mut TraceWriter) -> Option<FrameId> {
        let line = self.line_number.and_then(|line| u32::try_from(line).ok()?.checked_add(1));
        let file = self.url.split('?').next().and_then(|url| url.rsplit(['/', '\\']).next()).unwrap_or("");
        let name = match &*self.function_name {
            "(root)" => return None,
            "" if file.is_empty() => "(anonymous)",
            "" => &format!("(anonymous {file}:{})", line.unwrap_or(0)),
            name => name,
        };
        Some(source::frame(writer, None, name, &self.url, line))
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Node {
    id: Option<i64>,
    parent: Option<i64>,
    /// Ids, or in the older form nodes.
    children: Vec<Box<RawValue>>,
    call_frame: Option<CallFrame>,
    // The older form has these in place of `call_frame`, and counts lines from 1.
    function_name: String,
    url: String,
    line_number: Option<i64>,
    hit_count: i32,
    self_size: Option<f64>,
}

/// A sample: the id of its node. A heap profile's are objects, but its nodes say as much.
#[derive(Clone, Copy)]
struct NodeId(i64);

impl<'de> Deserialize<'de> for NodeId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        Ok(Self(<&RawValue>::deserialize(deserializer)?.get().parse().unwrap_or(i64::MIN)))
    }
}

/// An array that is in a file of its own, or that came in a trace's events.
#[derive(Deserialize)]
#[serde(from = "Vec<T>")]
struct List<T> {
    runs_in_file: Vec<Json>,
    in_memory: Vec<T>,
}

impl<T> From<Vec<T>> for List<T> {
    fn from(in_memory: Vec<T>) -> Self {
        Self { runs_in_file: Vec::new(), in_memory }
    }
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<T: Clone + DeserializeOwned + Send> List<T> {
    fn of(file: &Fields, name: &str) -> Result<Self> {
        let runs_in_file = file.unread(name).map(Json::runs).transpose()?.unwrap_or_default();
        Ok(Self { runs_in_file, in_memory: Vec::new() })
    }

    fn iter(&self) -> impl Iterator<Item = Result<T>> {
        Items::of(self.runs_in_file.clone()).chain(self.in_memory.iter().cloned().map(Ok))
    }

    fn is_empty(&self) -> bool {
        self.runs_in_file.is_empty() && self.in_memory.is_empty()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Profile {
    nodes: List<Node>,
    head: Option<Node>,
    samples: List<NodeId>,
    /// In microseconds, as all these times are, except the start and end in the older form.
    time_deltas: List<f64>,
    timestamps: List<f64>,
    pub start_time: f64,
    end_time: Option<f64>,
}

/// What is kept of the nodes.
#[derive(Default)]
struct Calls {
    count: i64,
    /// The id of each, the parent that it names, and its frame.
    frames: Vec<(i64, Option<i64>, Option<FrameId>)>,
    /// For the nodes that others name as their children.
    parents: FastMap<i64, i64>,
    idle: FastSet<i64>,
    hits: Vec<(Option<i64>, i32)>,
    /// Only a heap profile has them.
    sizes: Option<Vec<(i64, f64)>>,
}

impl Calls {
    fn add(&mut self, node: Node, writer: &mut TraceWriter) {
        self.count += 1;
        if node.hit_count > 0 {
            self.hits.push((node.id, node.hit_count));
        }
        if let Some(size) = node.self_size {
            self.sizes.get_or_insert_default().extend(node.id.filter(|_| size != 0.0).map(|id| (id, size)));
        }
        let Some(id) = node.id else { return };
        self.parents
            .extend(node.children.iter().filter_map(|child| Some((child.get().parse::<i64>().ok()?, id))));
        let call = node.call_frame.unwrap_or_else(|| CallFrame {
            function_name: node.function_name,
            url: node.url,
            line_number: node.line_number.map(|line| line.saturating_sub(1)),
        });
        if call.function_name == "(idle)" {
            self.idle.insert(id);
        }
        self.frames.push((id, node.parent, call.frame(writer)));
    }

    fn add_nested(&mut self, head: Node, writer: &mut TraceWriter) -> Result<()> {
        let mut pending = vec![(head, 0)];
        while let Some((mut node, depth)) = pending.pop() {
            if depth > MOST_NESTED_CALLS {
                return Err(Error::Invalid(format!("its calls nest over the limit of {MOST_NESTED_CALLS}")));
            }
            let parent = Some(*node.id.get_or_insert(-1 - self.count));
            for child in node.children.drain(..) {
                pending.push((Node { parent, ..serde_json::from_str(child.get())? }, depth + 1));
            }
            self.add(node, writer);
        }
        Ok(())
    }

    fn take_tree(&mut self) -> Tree<i64> {
        let parents = std::mem::take(&mut self.parents);
        let mut tree = Tree::default();
        for (id, parent, frame) in std::mem::take(&mut self.frames) {
            tree.add(id, parent.or(parents.get(&id).copied()), frame);
        }
        tree
    }
}

/// What one event of a trace holds of a profile.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Chunk {
    cpu_profile: Profile,
    /// The times may be here, beside the samples.
    time_deltas: Vec<f64>,
    start_time: Option<f64>,
}

impl Chunk {
    pub fn parse(arguments: &str) -> Result<Self> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Arguments {
            data: Chunk,
        }
        Ok(serde_json::from_str::<Arguments>(arguments)?.data)
    }

    pub fn start_time(&self) -> f64 {
        self.start_time.unwrap_or(self.cpu_profile.start_time)
    }
}

impl Profile {
    pub fn extend(&mut self, Chunk { cpu_profile: chunk, time_deltas, .. }: Chunk) {
        self.nodes.in_memory.extend(chunk.nodes.in_memory);
        self.samples.in_memory.extend(chunk.samples.in_memory);
        self.time_deltas.in_memory.extend(chunk.time_deltas.in_memory.into_iter().chain(time_deltas));
    }

    /// The time and the node of each sample.
    fn timed(&self) -> impl Iterator<Item = Result<(i64, i64)>> {
        let has_deltas = self.timestamps.is_empty();
        let times = if has_deltas { &self.time_deltas } else { &self.timestamps };
        let mut time = self.start_time;
        times.iter().zip(self.samples.iter()).map(move |(given, id)| {
            time = if has_deltas { time + given? } else { given? };
            Ok((scaled_ns(time, 1e3), id?.0))
        })
    }

    /// Adds the samples, on the profile's own clock, and returns how many they were.
    pub fn write(
        mut self,
        thread: Option<ThreadId>,
        extent: &mut Extent,
        writer: &mut TraceWriter,
    ) -> Result<u64> {
        let ns_per_unit = if self.head.is_some() { 1e9 } else { 1e3 };
        let start_ns = scaled_ns(self.start_time, ns_per_unit);
        let end_ns = self.end_time.map(|end| scaled_ns(end, ns_per_unit));
        let mut calls = Calls::default();
        for node in self.nodes.iter() {
            calls.add(node?, writer);
        }
        if let Some(head) = self.head.take() {
            calls.add_nested(head, writer)?;
        }

        writer.manifest.capabilities.samples_waiting_threads |= calls.sizes.is_none();
        let mut tree = calls.take_tree();
        let mut written = 0;
        let mut declared = None;
        let mut add = |kind: &SampleKind, time_ns: i64, id: i64, weight: f64, count: i32| {
            let stack = tree.stack(&id, writer).unwrap_or_else(|| Some(writer.broken_root()));
            let sample =
                Sample::new(time_ns, *declared.get_or_insert_with(|| writer.sample_kind(kind)), weight);
            let idle = calls.idle.contains(&id);
            extent.push_lasting(&Sample { thread, stack, count, idle, ..sample }, writer);
            written += 1;
        };
        if let Some(sizes) = &calls.sizes {
            let kind = SampleKind::new("allocations", "bytes");
            sizes.iter().for_each(|&(id, size)| add(&kind, 0, id, size, 1));
        } else if self.samples.is_empty() || (self.timestamps.is_empty() && self.time_deltas.is_empty()) {
            let hits: f64 = calls.hits.iter().map(|&(_, count)| f64::from(count)).sum();
            let interval_ns = end_ns
                .filter(|&end_ns| end_ns > start_ns)
                .map(|end_ns| ((end_ns - start_ns) as f64 / hits).round());
            let kind =
                interval_ns.map_or(SampleKind::new(SampleKind::COUNTED, "count"), |_| SampleKind::cpu());
            for (id, count) in calls.hits.iter().filter_map(|&(id, count)| Some((id?, count))) {
                add(&kind, start_ns, id, f64::from(count) * interval_ns.unwrap_or(1.0), count);
            }
        } else {
            let kind = SampleKind::cpu();
            each_with_interval(
                || self.timed(),
                end_ns,
                |time_ns, id, weight| add(&kind, time_ns, id, weight, 1),
            )?;
        }
        Ok(written)
    }
}

pub fn read(file: &Fields, writer: &mut TraceWriter) -> Result<()> {
    let profile = Profile {
        nodes: List::of(file, "nodes")?,
        head: file.get("head")?,
        samples: List::of(file, "samples")?,
        time_deltas: List::of(file, "timeDeltas")?,
        timestamps: List::of(file, "timestamps")?,
        start_time: file.get("startTime")?,
        end_time: file.get("endTime")?,
    };
    let mut extent = Extent::default();
    writer.manifest.source = "v8".into();
    writer.manifest.records = profile.write(None, &mut extent, writer)?;
    writer.manifest.origin_on_own_clock_ns = Some(extent.first_ns()).filter(|&origin_ns| origin_ns > 0);
    extent.begin_at(extent.first_ns(), writer);
    Ok(())
}

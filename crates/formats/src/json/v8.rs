//! V8's profiles: `.cpuprofile`, alone or in chunks inside a Chrome trace, and `.heapprofile`.

use serde::Deserialize;
use serde_json::value::RawValue;
use tracewell_base::{FastMap, FastSet};
use tracewell_model::tables::{Sample, SampleKind};
use tracewell_model::{FrameId, ThreadId, TraceWriter};

use crate::error::{Error, Result};
use crate::source::{self, push_lasting, scaled_ns};
use crate::tree::Tree;

/// Each level of a nested tree is read again, so its depth multiplies the time.
const MOST_NESTED_CALLS: usize = 4096;

#[derive(Default, Deserialize)]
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

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Node<'a> {
    id: Option<i64>,
    parent: Option<i64>,
    /// Ids, or in the older form nodes.
    #[serde(borrow)]
    children: Vec<&'a RawValue>,
    call_frame: Option<CallFrame>,
    // The older form has these in place of `call_frame`, and counts lines from 1.
    function_name: String,
    url: String,
    line_number: Option<i64>,
    hit_count: i32,
    self_size: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Profile<'a> {
    #[serde(borrow)]
    nodes: Vec<Node<'a>>,
    head: Option<Node<'a>>,
    /// Ids of nodes; objects in a heap profile, whose nodes say as much.
    samples: Vec<&'a RawValue>,
    /// In microseconds, as all these times are, except the start and end in the older form.
    pub time_deltas: Vec<f64>,
    timestamps: Vec<f64>,
    pub start_time: f64,
    end_time: Option<f64>,
}

impl<'a> Profile<'a> {
    pub fn extend(&mut self, chunk: Profile<'a>) {
        self.nodes.extend(chunk.nodes);
        self.samples.extend(chunk.samples);
        self.time_deltas.extend(chunk.time_deltas);
    }

    /// Turns the nested form into the flat one.
    fn flatten(&mut self) -> Result<()> {
        let mut pending: Vec<_> = self.head.take().map(|head| (head, 0)).into_iter().collect();
        while let Some((mut node, depth)) = pending.pop() {
            if depth > MOST_NESTED_CALLS {
                return Err(Error::Invalid(format!("its calls nest over the limit of {MOST_NESTED_CALLS}")));
            }
            let parent = Some(*node.id.get_or_insert(-1 - self.nodes.len() as i64));
            for child in node.children.drain(..) {
                pending.push((Node { parent, ..serde_json::from_str(child.get())? }, depth + 1));
            }
            self.nodes.push(node);
        }
        Ok(())
    }

    fn tree(&mut self, writer: &mut TraceWriter) -> (Tree<i64>, FastSet<i64>) {
        let mut parents = FastMap::default();
        for node in &self.nodes {
            parents.extend(
                node.children.iter().filter_map(|child| child.get().parse::<i64>().ok().zip(node.id)),
            );
        }
        let mut tree = Tree::default();
        let mut idle = FastSet::default();
        for node in &mut self.nodes {
            let call = node.call_frame.take().unwrap_or_else(|| CallFrame {
                function_name: std::mem::take(&mut node.function_name),
                url: std::mem::take(&mut node.url),
                line_number: node.line_number.map(|line| line.saturating_sub(1)),
            });
            let Some(id) = node.id else { continue };
            if call.function_name == "(idle)" {
                idle.insert(id);
            }
            tree.add(id, node.parent.or(parents.get(&id).copied()), call.frame(writer));
        }
        (tree, idle)
    }

    /// The samples, on the profile's own clock.
    pub fn into_samples(mut self, thread: Option<ThreadId>, writer: &mut TraceWriter) -> Result<Vec<Sample>> {
        let ns_per_unit = if self.head.is_some() { 1e9 } else { 1e3 };
        let start_ns = scaled_ns(self.start_time, ns_per_unit);
        let end_ns = self.end_time.map(|end| scaled_ns(end, ns_per_unit));
        self.flatten()?;
        let (mut tree, idle) = self.tree(writer);
        if self.timestamps.is_empty() {
            let mut time = self.start_time;
            self.timestamps = self.time_deltas.iter().map(|delta| (time += delta, time).1).collect();
        }

        // Each is a time, a node, a weight and a count.
        let (kind, rows): (_, Vec<(i64, i64, f64, i32)>) =
            if self.nodes.iter().any(|node| node.self_size.is_some()) {
                let row =
                    |node: &Node<'_>| Some((0, node.id?, node.self_size.filter(|&size| size != 0.0)?, 1));
                (SampleKind::new("allocations", "bytes"), self.nodes.iter().filter_map(row).collect())
            } else if self.samples.is_empty() || self.timestamps.is_empty() {
                let hit = || self.nodes.iter().filter(|node| node.hit_count > 0);
                let hits: f64 = hit().map(|node| f64::from(node.hit_count)).sum();
                let interval_ns = end_ns
                    .filter(|&end_ns| end_ns > start_ns)
                    .map(|end_ns| ((end_ns - start_ns) as f64 / hits).round());
                let row = |node: &Node<'_>| {
                    Some((
                        start_ns,
                        node.id?,
                        f64::from(node.hit_count) * interval_ns.unwrap_or(1.0),
                        node.hit_count,
                    ))
                };
                let kind =
                    interval_ns.map_or(SampleKind::new(SampleKind::COUNTED, "count"), |_| SampleKind::cpu());
                (kind, hit().filter_map(row).collect())
            } else {
                let timed = self.timestamps.iter().zip(&self.samples);
                let mut timed: Vec<_> = timed
                    .map(|(&time, id)| (scaled_ns(time, 1e3), id.get().parse().unwrap_or(i64::MIN)))
                    .collect();
                let rows =
                    with_intervals(&mut timed, end_ns).map(|(time_ns, &id, weight)| (time_ns, id, weight, 1));
                (SampleKind::cpu(), rows.collect())
            };
        let mut samples = Vec::new();
        for (time_ns, id, weight, count) in rows {
            let stack = tree.stack(&id, writer).unwrap_or_else(|| Some(writer.broken_root()));
            let sample = Sample::new(time_ns, writer.sample_kind(&kind), weight);
            samples.push(Sample { thread, stack, count, idle: idle.contains(&id), ..sample });
        }
        Ok(samples)
    }
}

/// Sorts samples by time, and gives each the time until the next. The last gets the mean, up to `end_ns`.
pub fn with_intervals<T>(
    samples: &mut [(i64, T)],
    end_ns: Option<i64>,
) -> impl Iterator<Item = (i64, &T, f64)> {
    samples.sort_by_key(|&(time_ns, _)| time_ns);
    let (first_ns, last_ns) =
        samples.first().zip(samples.last()).map_or((0, 0), |(first, last)| (first.0, last.0));
    let mean_ns = (last_ns - first_ns) / (samples.len() as i64 - 1).max(1);
    let last_interval_ns = end_ns.map_or(mean_ns, |end_ns| (end_ns - last_ns).clamp(0, mean_ns));
    let intervals = samples.windows(2).map(|pair| pair[1].0 - pair[0].0).chain([last_interval_ns]);
    samples.iter().zip(intervals).map(|((time_ns, item), interval_ns)| (*time_ns, item, interval_ns as f64))
}

pub fn read(text: &str, writer: &mut TraceWriter) -> Result<()> {
    let samples = serde_json::from_str::<Profile<'_>>(text)?.into_samples(None, writer)?;
    (writer.manifest.source, writer.manifest.records) = ("v8".into(), samples.len() as u64);
    let origin_ns = samples.iter().map(|sample| sample.time_ns).min().unwrap_or(0);
    for sample in samples {
        push_lasting(&Sample { time_ns: sample.time_ns - origin_ns, ..sample }, writer);
    }
    Ok(())
}

//! PerfView's stack files as XML. In the simple form a sample lists its frames, innermost first; in the
//! indexed form it points into tables of stacks and frames.

use std::io::{BufRead, Write};

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion, escape};
use rayon::prelude::*;
use tracewell_base::{FastMap, FastSet};
use tracewell_model::tables::{Sample, SampleKind};
use tracewell_model::{FrameId, StackId, TraceWriter};

use crate::error::{Error, Result};
use crate::outline::Outline;
use crate::shard::{MergedShard, Shard, ShardStack};
use crate::source::whole_ns;
use crate::tree::Tree;
use crate::{diagnostics, text};

const NS_PER_MS: f64 = 1e6;
/// PerfView saves the root that its views add, and ours add their own.
const ROOT: &str = "ROOT";
/// So much of the file is parsed at once, by all cores.
const BATCH_BYTES: u64 = 2 << 20;
const ELEMENTS_IN_A_SHARD: usize = 1024;

pub fn recognises(head: &str) -> bool {
    let head = head.trim_start().to_ascii_lowercase();
    head.starts_with('<') && (head.contains("<stackwindow") || head.contains("<stacksource"))
}

/// PerfView's files do not say what their metric is.
pub fn unknown_kind() -> SampleKind {
    SampleKind::new("metric", "count")
}

fn outermost_first<'a>(
    innermost_first: impl DoubleEndedIterator<Item = &'a str>,
) -> impl Iterator<Item = &'a str> {
    innermost_first.rev().map(str::trim).filter(|&name| !name.is_empty() && name != ROOT)
}

pub fn stack_of<'a>(
    innermost_first: impl DoubleEndedIterator<Item = &'a str>,
    writer: &mut TraceWriter,
) -> Option<StackId> {
    outermost_first(innermost_first).fold(None, |stack, name| {
        let frame = writer.named_frame(name);
        Some(writer.stack(stack, frame))
    })
}

fn attribute(element: &BytesStart<'_>, name: &str) -> Option<String> {
    let mut all = element.attributes();
    let found =
        all.with_checks(false).flatten().find(|found| found.key.0.eq_ignore_ascii_case(name.as_bytes()))?;
    found.normalized_value(XmlVersion::Implicit1_0).ok().map(Into::into)
}

fn number(element: &BytesStart<'_>, name: &str, default: f64) -> Result<f64> {
    attribute(element, name).map_or(Ok(default), |value| {
        let problem = || Error::Invalid(format!("{name}=\"{value}\" is not a number; write it like 1234.5"));
        text::finite(&value).ok_or_else(problem)
    })
}

/// An element that has no others in it, with its text.
type Leaf = (BytesStart<'static>, String);

enum Element<'a> {
    Frame {
        id: i64,
        name: &'a str,
    },
    /// Its id, the caller's and the frame's.
    Stack([i64; 3]),
    Sample {
        time_ms: f64,
        metric: f64,
        count: f64,
        own_stack: Option<ShardStack>,
        stack_id: i64,
    },
    Other,
}

impl<'a> Element<'a> {
    fn parse((element, text): &'a Leaf, shard: &mut Shard<'a>) -> Result<Self> {
        let id = |name| number(element, name, -1.0).map(|id| id as i64);
        Ok(match &*element.local_name().as_ref().to_ascii_lowercase() {
            b"frame" => Self::Frame { id: id("ID")?, name: text },
            b"stack" => Self::Stack([id("ID")?, id("CallerID")?, id("FrameID")?]),
            b"sample" => Self::Sample {
                metric: number(element, "Metric", 1.0)?,
                time_ms: number(element, "Time", 0.0)?,
                count: number(element, "Count", 1.0)?,
                own_stack: shard.stack_of(outermost_first(text.split(['\n', '\r']))),
                stack_id: id("StackID")?,
            },
            _ => Self::Other,
        })
    }

    fn parse_all(leaves: &'a [Leaf]) -> Result<(Vec<Self>, Shard<'a>)> {
        let mut shard = Shard::default();
        Ok((leaves.iter().map(|leaf| Self::parse(leaf, &mut shard)).collect::<Result<_>>()?, shard))
    }
}

/// What the samples weigh, which our own files say on an element that holds others.
fn declared_kind(element: &BytesStart<'_>) -> Option<SampleKind> {
    let event = attribute(element, "Event")?;
    let unit = attribute(element, "Unit")?;
    Some(SampleKind::new(&event, if unit == "ms" { "ns" } else { &unit }))
}

struct Document {
    kind: SampleKind,
    frames: FastMap<i64, Option<FrameId>>,
    /// The id, the caller's and the frame's, of those that are not yet in the tree.
    stacks: Vec<[i64; 3]>,
    tree: Tree<i64>,
    /// The samples from the first whose stack may come later. Each has its stack, or that one's id.
    waiting: Vec<(Sample, Option<i64>)>,
}

impl Document {
    fn add_all(&mut self, leaves: Vec<Leaf>, writer: &mut TraceWriter) -> Result<()> {
        for part in leaves.par_chunks(ELEMENTS_IN_A_SHARD).map(Element::parse_all).collect::<Vec<_>>() {
            let (elements, shard) = part?;
            let stacks = shard.merge_into(writer);
            elements.into_iter().for_each(|element| self.add(element, &stacks, writer));
        }
        Ok(())
    }

    fn add(&mut self, element: Element<'_>, stacks: &MergedShard, writer: &mut TraceWriter) {
        match element {
            Element::Frame { id, name } => {
                _ = self.frames.insert(id, (name != ROOT).then(|| writer.named_frame(name)))
            }
            Element::Stack(ids) => self.stacks.push(ids),
            Element::Sample { time_ms, metric, count, own_stack, stack_id } => {
                let weight = if self.kind.unit == "ns" { (metric * NS_PER_MS).round() } else { metric };
                let sample =
                    Sample::new(whole_ns(time_ms * NS_PER_MS), writer.sample_kind(&self.kind), weight);
                let sample = Sample { count: count as i32, stack: stacks.get(own_stack), ..sample };
                self.add_sample(sample, Some(stack_id).filter(|&id| id >= 0), writer);
            }
            Element::Other => {}
        }
    }

    /// The tables nearly always come first, and then no sample waits.
    fn add_sample(&mut self, sample: Sample, id: Option<i64>, writer: &mut TraceWriter) {
        if writer.manifest.records == 0 && self.are_tables_whole() {
            self.grow_tree(writer);
        }
        writer.manifest.records += 1;
        if self.waiting.is_empty() && id.is_none_or(|id| self.tree.has(&id)) {
            self.write(sample, id, writer);
        } else {
            self.waiting.push((sample, id));
        }
    }

    fn are_tables_whole(&self) -> bool {
        let ids: FastSet<i64> = self.stacks.iter().map(|&[id, ..]| id).collect();
        let is_whole = |[_, caller, frame]: &[i64; 3]| {
            (*caller < 0 || ids.contains(caller)) && self.frames.contains_key(frame)
        };
        self.stacks.iter().all(is_whole)
    }

    fn grow_tree(&mut self, writer: &mut TraceWriter) {
        for [id, caller, frame] in std::mem::take(&mut self.stacks) {
            let frame = self.frames.get(&frame).copied().unwrap_or_else(|| Some(writer.named_frame("?!?")));
            self.tree.add(id, (caller >= 0).then_some(caller), frame);
        }
    }

    fn write(&mut self, sample: Sample, id: Option<i64>, writer: &mut TraceWriter) {
        match id.map_or(Some(sample.stack), |id| self.tree.stack(&id, writer)) {
            Some(stack) => _ = writer.push(&Sample { stack, ..sample }),
            None => writer.diagnose(&diagnostics::BAD_RECORDS, 1, Some(sample.time_ns)),
        }
    }
}

pub fn read(text: impl BufRead, writer: &mut TraceWriter) -> Result<()> {
    writer.manifest.source = "perfview".into();
    let (frames, stacks, tree, waiting) = Default::default();
    let mut document = Document { kind: unknown_kind(), frames, stacks, tree, waiting };
    let mut reader = Reader::from_reader(text);
    let mut buffer = Vec::new();
    reader.config_mut().expand_empty_elements = true;
    let mut open = None;
    let mut content = String::new();
    let mut depth = 0_usize;
    let mut leaves = Vec::new();
    let mut batch_end = BATCH_BYTES;
    let damage = loop {
        if reader.buffer_position() > batch_end {
            document.add_all(std::mem::take(&mut leaves), writer)?;
            batch_end = reader.buffer_position() + BATCH_BYTES;
        }
        buffer.clear();
        match reader.read_event_into(&mut buffer) {
            Ok(Event::Start(element)) => {
                if let Some(kind) = open.replace(element.into_owned()).as_ref().and_then(declared_kind) {
                    document.add_all(std::mem::take(&mut leaves), writer)?;
                    document.kind = kind;
                }
                content.clear();
                depth += 1;
            }
            Ok(Event::End(_)) => {
                depth = depth.saturating_sub(1);
                leaves.extend(open.take().map(|element| (element, content.clone())));
            }
            Ok(Event::Text(text)) => content.push_str(&String::from_utf8_lossy(&text)),
            Ok(Event::CData(text)) => content.push_str(&String::from_utf8_lossy(&text)),
            Ok(Event::GeneralRef(name)) => {
                let reference = format!("&{};", String::from_utf8_lossy(&name));
                content.push_str(&escape::unescape(&reference).unwrap_or((&reference).into()));
            }
            Ok(Event::Eof) => break (depth > 0).then(|| "it ends inside an element".to_owned()),
            Err(cause) => break Some(format!("at byte {}: {cause}", reader.error_position())),
            Ok(_) => {}
        }
    };
    document.add_all(leaves, writer)?;
    match damage {
        Some(cause) if writer.manifest.records == 0 => {
            return Err(Error::Invalid(format!("this XML is damaged: {cause}")));
        }
        Some(cause) => writer.diagnose_with(&diagnostics::CUT_SHORT, None, || cause),
        None => {}
    }

    document.grow_tree(writer);
    for (sample, id) in std::mem::take(&mut document.waiting) {
        document.write(sample, id, writer);
    }
    Ok(())
}

/// XML 1.0 cannot hold control characters, even escaped.
fn escaped(text: &str) -> String {
    escape::escape(text.replace(|letter: char| letter.is_control(), " ")).into_owned()
}

pub fn write(outline: &Outline<'_>, out: &mut dyn Write) -> Result<()> {
    let id = |position: Option<usize>| position.map_or(-1, |position| position as i64);
    let (unit, scale) = if outline.is_time() { ("ms", NS_PER_MS) } else { (&*outline.kind.unit, 1.0) };
    writeln!(out, "<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<StackWindow>")?;
    writeln!(out, " <StackSource Event=\"{}\" Unit=\"{}\">", escaped(&outline.kind.name), escaped(unit))?;
    writeln!(out, "  <Frames Count=\"{}\">", outline.functions.len())?;
    for (position, origin) in outline.functions.iter().enumerate() {
        writeln!(out, "   <Frame ID=\"{position}\">{}</Frame>", escaped(origin.function.long()))?;
    }
    writeln!(out, "  </Frames>\n  <Stacks Count=\"{}\">", outline.calls.len())?;
    for (position, call) in outline.calls.iter().enumerate() {
        let caller = id(call.caller);
        let frame = call.function;
        writeln!(out, "   <Stack ID=\"{position}\" CallerID=\"{caller}\" FrameID=\"{frame}\"/>")?;
    }
    writeln!(out, "  </Stacks>\n  <Samples Count=\"{}\">", outline.leaves.len())?;
    for (position, (sample, call)) in outline.leaves.iter().enumerate() {
        let time = sample.time_ns as f64 / NS_PER_MS;
        let stack = id(*call);
        let metric = sample.weight / scale;
        let count = if sample.count == 1 { String::new() } else { format!(" Count=\"{}\"", sample.count) };
        writeln!(
            out,
            "   <Sample ID=\"{position}\" Time=\"{time}\" StackID=\"{stack}\" Metric=\"{metric}\"{count}/>"
        )?;
    }
    Ok(writeln!(out, "  </Samples>\n </StackSource>\n</StackWindow>")?)
}

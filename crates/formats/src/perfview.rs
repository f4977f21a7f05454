//! PerfView's stack files as XML. In the simple form a sample lists its frames, innermost first; in the
//! indexed form it points into tables of stacks and frames.

use std::io::{BufRead, Write};

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion, escape};
use tracewell_base::{FastMap, FastSet};
use tracewell_model::tables::{Sample, SampleKind};
use tracewell_model::{FrameId, StackId, TraceWriter};

use crate::error::{Error, Result};
use crate::outline::Outline;
use crate::source::whole_ns;
use crate::tree::Tree;
use crate::{diagnostics, text};

const NS_PER_MS: f64 = 1e6;

pub fn recognises(head: &str) -> bool {
    let head = head.trim_start().to_ascii_lowercase();
    head.starts_with('<') && (head.contains("<stackwindow") || head.contains("<stacksource"))
}

/// PerfView's files do not say what their metric is.
pub fn unknown_kind() -> SampleKind {
    SampleKind::new("metric", "count")
}

/// PerfView saves the root that its views add, and ours add their own.
fn frame(name: &str, writer: &mut TraceWriter) -> Option<FrameId> {
    (name != "ROOT").then(|| writer.named_frame(name))
}

pub fn stack_of<'a>(
    innermost_first: impl DoubleEndedIterator<Item = &'a str>,
    writer: &mut TraceWriter,
) -> Option<StackId> {
    let names = innermost_first.rev().map(str::trim).filter(|name| !name.is_empty());
    names.fold(None, |stack, name| {
        let frame = frame(name, writer);
        writer.stack_of(stack, frame)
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
    fn element(&mut self, element: &BytesStart<'_>, text: &str, writer: &mut TraceWriter) -> Result<()> {
        let id = |name| number(element, name, -1.0).map(|id| id as i64);
        match &*element.local_name().as_ref().to_ascii_lowercase() {
            b"frame" => _ = self.frames.insert(id("ID")?, frame(text, writer)),
            b"stack" => self.stacks.push([id("ID")?, id("CallerID")?, id("FrameID")?]),
            b"sample" => {
                let metric = number(element, "Metric", 1.0)?;
                let weight = if self.kind.unit == "ns" { (metric * NS_PER_MS).round() } else { metric };
                let time_ns = whole_ns(number(element, "Time", 0.0)? * NS_PER_MS);
                let kind = writer.sample_kind(&self.kind);
                let count = number(element, "Count", 1.0)? as i32;
                let stack = stack_of(text.split(['\n', '\r']), writer);
                let sample = Sample { count, stack, ..Sample::new(time_ns, kind, weight) };
                self.add_sample(sample, Some(id("StackID")?).filter(|&id| id >= 0), writer);
            }
            _ => {}
        }
        Ok(())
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
    let damage = loop {
        buffer.clear();
        match reader.read_event_into(&mut buffer) {
            Ok(Event::Start(element)) => {
                if let Some((event, unit)) =
                    attribute(&element, "Event").and_then(|event| Some((event, attribute(&element, "Unit")?)))
                {
                    document.kind = SampleKind::new(&event, if unit == "ms" { "ns" } else { &unit });
                }
                content.clear();
                (open, depth) = (Some(element.into_owned()), depth + 1);
            }
            Ok(Event::End(_)) => {
                depth = depth.saturating_sub(1);
                open.take().map_or(Ok(()), |element| document.element(&element, &content, writer))?;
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

//! A table that `xctrace export` wrote. Each value is spelled out once, with an `id`, and later elements have only its `ref`.

use std::io::BufRead;
use std::rc::Rc;

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion, escape};
use tracewell_base::FastMap;
use tracewell_model::tables::{Module, Sample, SampleKind};
use tracewell_model::{FrameId, ModuleId, ProcessId, StackId, ThreadId, TraceWriter};

use crate::error::{Error, Result};
use crate::{diagnostics, source};

const MAX_DEPTH: usize = 64;
const HOW_TO_EXPORT: &str = "Export the samples with `xctrace export --input FILE.trace --xpath \
    '/trace-toc/run[1]/data/table[@schema=\"time-profile\"]'`";

pub fn recognises(head: &str) -> bool {
    head.trim_start().starts_with('<')
        && (head.contains("<trace-query-result") || head.contains("<trace-toc"))
}

#[derive(Clone)]
enum Value {
    Time(i64),
    Weight {
        amount: f64,
        is_cycles: bool,
    },
    Core(u16),
    IsRunning(bool),
    Id(u32),
    Process(ProcessId),
    Thread(ThreadId),
    Binary(ModuleId),
    Path(Rc<str>),
    Source(Rc<str>, Option<u32>),
    Frame(FrameId),
    /// Frames with no names, outermost first, as older versions have them.
    Addresses(Rc<[FrameId]>),
    Stack(Option<StackId>),
}

struct Element {
    start: BytesStart<'static>,
    text: String,
    children: Vec<Value>,
}

/// The first of an element's children that is of this variant.
macro_rules! child {
    ($element:expr, $variant:ident) => {
        $element
            .children
            .iter()
            .find_map(|child| if let Value::$variant(own) = child { Some(own.clone()) } else { None })
    };
}

impl Element {
    fn get(&self, name: &str) -> Option<String> {
        let mut all = self.start.attributes();
        let found = all.with_checks(false).flatten().find(|found| found.key.0 == name.as_bytes())?;
        found.normalized_value(XmlVersion::Implicit1_0).ok().map(Into::into)
    }

    /// Its `fmt` up to the ids that follow the name.
    fn name(&self, before: &[&str]) -> Option<String> {
        let shown = self.get("fmt")?;
        let end = before.iter().filter_map(|mark| shown.rfind(mark)).min().unwrap_or(shown.len());
        Some(shown[..end].trim().into())
    }

    fn stack(&self, writer: &mut TraceWriter) -> Option<StackId> {
        self.children.iter().rev().fold(None, |stack, child| match child {
            Value::Frame(frame) => Some(writer.stack(stack, *frame)),
            Value::Addresses(frames) => writer.stack_of(stack, frames.iter().copied()),
            Value::Stack(whole) => *whole,
            _ => stack,
        })
    }

    fn value(&self, writer: &mut TraceWriter) -> Option<Value> {
        let text = self.text.trim();
        Some(match self.start.name().0 {
            b"sample-time" => Value::Time(text.parse::<i64>().ok()?.clamp(0, source::MOST_NS)),
            name @ (b"weight" | b"cycle-weight") => {
                Value::Weight { amount: text.parse::<u64>().ok()? as f64, is_cycles: name != b"weight" }
            }
            b"core" => Value::Core(text.parse().ok()?),
            b"thread-state" => Value::IsRunning(text == "Running"),
            b"pid" | b"tid" => Value::Id(text.parse::<u64>().ok()? as u32),
            b"process" => {
                let process = writer.process(child!(self, Id)?);
                writer.names.processes[process].name = self.name(&[" ("]);
                Value::Process(process)
            }
            b"thread" => {
                let thread = writer.thread_in(child!(self, Process)?, child!(self, Id)?);
                writer.names.threads[thread].name = self.name(&[" 0x", " (0x"]);
                Value::Thread(thread)
            }
            b"binary" => {
                Value::Binary(writer.module(&Module::at(self.get("path").or_else(|| self.get("name"))?)))
            }
            b"path" => Value::Path(text.into()),
            b"source" => {
                Value::Source(child!(self, Path)?, self.get("line").and_then(|line| line.parse().ok()))
            }
            b"frame" => {
                let name = tracewell_symbols::demangle(&self.get("name").or_else(|| self.get("addr"))?);
                let place = self.children.iter().find_map(|child| match child {
                    Value::Source(file, line) => Some((&**file, *line)),
                    _ => None,
                });
                let (file, line) = place.unwrap_or_default();
                Value::Frame(source::frame(writer, child!(self, Binary), &name, file, line))
            }
            b"text-addresses" => {
                let addresses = text.split_whitespace().rev().filter_map(|word| word.parse::<u64>().ok());
                let frames = addresses.filter(|&address| address != 0).map(|address| format!("{address:#x}"));
                Value::Addresses(frames.map(|name| writer.named_frame(&name)).collect())
            }
            b"backtrace" | b"tagged-backtrace" => Value::Stack(self.stack(writer)),
            _ => return None,
        })
    }

    /// `None` if the row is no weighed sample.
    fn write_row(&self, writer: &mut TraceWriter) -> Option<()> {
        let (amount, is_cycles) = self.children.iter().find_map(|child| match *child {
            Value::Weight { amount, is_cycles } => Some((amount, is_cycles)),
            _ => None,
        })?;
        let time_ns = child!(self, Time)?;
        // Declared even for a thread that waits, so that it is the trace's first.
        let mut kind = writer.sample_kind(&if is_cycles {
            SampleKind::new("cycles", "count")
        } else {
            SampleKind::cpu()
        });
        if !is_cycles && child!(self, IsRunning) == Some(false) {
            kind = writer.sample_kind(&SampleKind::new("waiting", "ns"));
        } else if !is_cycles {
            writer.manifest.sample_interval_ns.get_or_insert(source::whole_ns(amount).max(1));
        }
        let (thread, cpu, stack) = (child!(self, Thread), child!(self, Core), child!(self, Stack).flatten());
        writer.push(&Sample { thread, cpu, stack, ..Sample::new(time_ns, kind, amount) });
        writer.manifest.records += 1;
        Some(())
    }
}

#[derive(Default)]
struct Document {
    open: Vec<Element>,
    values: FastMap<u64, Value>,
    other_rows: u64,
}

impl Document {
    fn close(&mut self, element: Element, writer: &mut TraceWriter) {
        if element.start.name().0 == b"row" {
            self.other_rows += u64::from(element.write_row(writer).is_none());
            return;
        }
        let id = |name| element.get(name)?.parse::<u64>().ok();
        let value = match id("ref") {
            Some(earlier) => self.values.get(&earlier).cloned(),
            None => element.value(writer),
        };
        self.values.extend(value.clone().and_then(|value| Some((id("id")?, value))));
        self.open.last_mut().into_iter().for_each(|parent| parent.children.extend(value.clone()));
    }

    fn add_text(&mut self, text: &str) {
        self.open.last_mut().into_iter().for_each(|element| element.text += text);
    }

    /// Returns the damage at which it stopped.
    fn read(&mut self, text: impl BufRead, writer: &mut TraceWriter) -> Option<String> {
        let mut reader = Reader::from_reader(text);
        let mut buffer = Vec::new();
        let element = |start: BytesStart<'_>| Element {
            start: start.into_owned(),
            text: String::new(),
            children: Vec::new(),
        };
        loop {
            buffer.clear();
            match reader.read_event_into(&mut buffer) {
                Ok(Event::Start(_)) if self.open.len() >= MAX_DEPTH => {
                    return Some(format!("its elements nest past the limit of {MAX_DEPTH}"));
                }
                Ok(Event::Start(start)) => self.open.push(element(start)),
                Ok(Event::Empty(start)) => self.close(element(start), writer),
                Ok(Event::End(_)) => self.open.pop().into_iter().for_each(|ended| self.close(ended, writer)),
                Ok(Event::Text(text)) if !text.trim_ascii().is_empty() => {
                    self.add_text(&String::from_utf8_lossy(&text))
                }
                Ok(Event::GeneralRef(name)) => self.add_text(
                    &escape::unescape(&format!("&{};", String::from_utf8_lossy(&name))).unwrap_or_default(),
                ),
                Ok(Event::Eof) => return (!self.open.is_empty()).then(|| "it ends within an element".into()),
                Ok(_) => {}
                Err(cause) => return Some(format!("at offset {}: {cause}", reader.error_position())),
            }
        }
    }
}

pub fn read(text: impl BufRead, writer: &mut TraceWriter) -> Result<()> {
    writer.manifest.source = "instruments".into();
    let mut document = Document::default();
    match (document.read(text, writer), writer.manifest.records) {
        (Some(damage), 0) => {
            return Err(Error::Invalid(format!("this export of Instruments is damaged: {damage}")));
        }
        (None, 0) => {
            return Err(Error::Invalid(format!(
                "this export of Instruments has no samples. {HOW_TO_EXPORT}"
            )));
        }
        (Some(damage), _) => writer.diagnose_with(&diagnostics::CUT_SHORT, None, || damage),
        (None, _) => {}
    }
    if document.other_rows > 0 {
        writer.diagnose(&diagnostics::SKIPPED_RECORDS, document.other_rows, None);
    }
    Ok(())
}

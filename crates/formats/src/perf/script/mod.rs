//! The text of `perf script`, as samples and events.

mod line;
mod tasks;

use std::io::BufRead;

use rayon::prelude::*;
use serde_json::{Map, Value};
use tracewell_base::FastMap;
use tracewell_model::tables::{Event, Frame, Sample, SampleKind};
use tracewell_model::{Address, FrameId, Id, SampleKindId, TraceWriter};

use super::jit::{self, JitMaps};
use super::names::{Clocks, FIRST_FALSE_TIME, OFF_CPU, base_name, event_type, module_at, on_any_core};
use crate::error::Result;
use crate::{diagnostics, text};
pub use line::recognises;
use line::{FrameLine, Header, Line, Part, first_word, last_word, with_plain_spaces};
use tasks::Tasks;

/// The time of a sample that has none, until the trace's ends are known.
const UNDATED: i64 = i64::MAX;

#[derive(Clone, PartialEq, Eq, Hash)]
struct EventKind {
    name: String,
    has_period: bool,
    is_tracepoint: bool,
}

impl EventKind {
    fn of(header: &Header<'_>) -> Self {
        // Old versions of perf print a tracepoint's name without its system.
        let has_fields = first_word(header.rest).0.contains('=') && !header.event.is_empty();
        let name = on_any_core(header.event);
        Self {
            is_tracepoint: has_fields || base_name(&name).contains(':'),
            name,
            has_period: header.period.is_some(),
        }
    }

    fn sample_kind(&self, clocks: &mut Clocks) -> SampleKind {
        match base_name(&self.name) {
            "cpu-clock" | "task-clock" if self.has_period && clocks.is_cpu_time(&self.name) => {
                SampleKind::cpu()
            }
            "cpu-clock" | "task-clock" if self.has_period => SampleKind::new(&self.name, "ns"),
            OFF_CPU if self.has_period => SampleKind::new(OFF_CPU, "ns"),
            "" => SampleKind::new(SampleKind::COUNTED, "count"),
            _ => SampleKind::new(&self.name, "count"),
        }
    }
}

struct Reader<'a> {
    writer: &'a mut TraceWriter,
    jit: &'a JitMaps,
    tasks: Tasks,
    /// Rows wait until the end, when the first time and the main event are known.
    samples: Vec<Sample>,
    /// For tracepoints, by position in `samples`, the fields.
    fields: Vec<(usize, String)>,
    /// Until the end, a sample's kind is a position in this.
    events: Vec<EventKind>,
    event_ids: FastMap<EventKind, SampleKindId>,
    frames_by_line: FastMap<String, FrameId>,
    /// Of the sample being read, innermost first.
    frames: Vec<FrameId>,
    /// How many of the last of those were inlined, and wait for the module of the next.
    inlined: usize,
    /// The frame on the sample's first line, which stands in for a call chain.
    own_frame: Option<FrameId>,
    is_in_sample: bool,
    line_number: u64,
}

impl Reader<'_> {
    fn part(&mut self, part: Part<'_>) {
        let mut frames = vec![None; part.distinct_frames];
        for line in part.lines {
            self.line_number += 1;
            match line {
                Line::Remark(text) => self.comment(text),
                Line::Frame { text, distinct } if self.is_in_sample => {
                    _ = self.add_frame(text, &mut frames[distinct])
                }
                Line::Frame { text, .. } => self.line(text, Header::parse(text)),
                Line::Other { text, header } => self.line(text, header.map(|header| *header)),
            }
        }
    }

    fn line(&mut self, line: &str, header: Option<Header<'_>>) {
        let number = self.line_number;
        let is_indented = line.starts_with(['\t', ' ']);
        match header {
            Some(header) if header.time_ns.is_some() => self.begin(&header),
            _ if self.is_in_sample && is_indented && self.add_frame(line, &mut None) => {}
            Some(header) if !is_indented || header.tid.is_some() => self.begin(&header),
            // A source line, registers or an instruction.
            _ if is_indented && self.is_in_sample => {}
            _ if line.starts_with("PERF_RECORD_") => {}
            _ => self.writer.diagnose_with(&diagnostics::UNREAD_LINES, None, || format!("line {number}")),
        }
    }

    fn comment(&mut self, line: &str) {
        let Some((key, value)) = line.trim_start_matches('#').split_once(':') else { return };
        let manifest = &mut self.writer.manifest;
        let value = value.trim();
        match key.trim() {
            "hostname" => manifest.machine.name = Some(value.into()),
            "os release" => manifest.machine.os = Some(format!("Linux {value}")),
            "arch" => manifest.machine.arch = Some(value.into()),
            "nrcpus online" => manifest.machine.cpus = value.parse().ok(),
            "cmdline" => manifest.command = Some(value.into()),
            _ => {}
        }
    }

    fn begin(&mut self, header: &Header<'_>) {
        self.end();
        self.writer.manifest.records += 1;
        if header.event.starts_with("PERF_RECORD_LOST") {
            let count = last_word(header.rest).1.parse().unwrap_or(1);
            self.writer.manifest.lost_events = self.writer.manifest.lost_events.saturating_add(count);
            return self.writer.diagnose(&diagnostics::LOST_RECORDS, count, None);
        } else if header.event.starts_with("PERF_RECORD_") {
            return self.writer.diagnose(&diagnostics::SKIPPED_RECORDS, 1, None);
        }
        let kind = *self.event_ids.entry(EventKind::of(header)).or_insert_with_key(|event| {
            self.events.push(event.clone());
            SampleKindId::new(self.events.len() - 1)
        });
        let is_tracepoint = self.events[kind.index()].is_tracepoint;
        let mut rest = header.rest.trim();
        let is_address = |word: &str| word.len() >= 8 && u64::from_str_radix(word, 16).is_ok();
        let mut frame = rest;
        if is_tracepoint {
            // The fields can hold long numbers too, so the frame's address is the last.
            let words = rest.rmatch_indices(' ').map(|(at, _)| at).filter(|_| rest.ends_with(')'));
            let start = words
                .take_while(|&at| !first_word(&rest[at..]).0.contains('='))
                .find(|&at| is_address(first_word(&rest[at..]).0));
            (rest, frame) = rest.split_at(start.unwrap_or(rest.len()));
            self.fields.push((self.samples.len(), fields_as_json(rest.trim())));
        }
        self.own_frame =
            FrameLine::parse(frame).filter(|frame| frame.address.is_some()).map(|frame| self.frame(&frame));
        let idle = !is_tracepoint && header.tid == Some(0) && header.command.starts_with("swapper");
        let thread = self.tasks.thread(header, self.writer);
        let time_ns = header
            .time_ns
            .filter(|&time_ns| time_ns < FIRST_FALSE_TIME)
            .and_then(|time_ns| time_ns.try_into().ok());
        let sample = Sample::new(time_ns.unwrap_or(UNDATED), kind, header.period.unwrap_or(1) as f64);
        self.samples.push(Sample { thread, cpu: header.cpu, idle, ..sample });
        self.is_in_sample = true;
    }

    /// `known` spares a search when the same line comes again.
    fn add_frame(&mut self, line: &str, known: &mut Option<FrameId>) -> bool {
        let frame = match known.or_else(|| self.frames_by_line.get(line).copied()) {
            Some(frame) => frame,
            None => {
                let Some(parsed) = FrameLine::parse(line) else { return false };
                if parsed.module == Some("inlined") {
                    let frame = self.frame(&FrameLine { module: None, ..parsed });
                    self.frames.push(frame);
                    self.inlined += 1;
                    return true;
                }
                let frame = self.frame(&parsed);
                self.frames_by_line.insert(line.into(), frame);
                frame
            }
        };
        *known = Some(frame);
        for inlined in self.frames.iter_mut().rev().take(std::mem::take(&mut self.inlined)) {
            let frames = &self.writer.names.frames;
            *inlined = self.writer.frame(Frame { module: frames[frame].module, ..frames[*inlined] });
        }
        self.frames.push(frame);
        true
    }

    fn frame(&mut self, line: &FrameLine<'_>) -> FrameId {
        let path = line.module.filter(|path| !matches!(*path, "" | "[unknown]" | "unknown"));
        let path = path.map(|path| path.trim_end_matches(" (deleted)"));
        let is_jit = path.is_some_and(|path| path.ends_with(".map"));
        let frame = if matches!(line.symbol, "" | "[unknown]") {
            let managed = path.zip(line.address).and_then(|(path, at)| self.jit.frame(path, at, self.writer));
            if let Some(frame) = managed {
                return frame;
            }
            // In a binary, perf prints an absolute or a relative address, and the text does not say which.
            let address = line.address.filter(|_| is_jit || path.is_none()).map(Address);
            Frame { module: path.map(|path| self.writer.module(&module_at(path))), address, name: None }
        } else if let Some(path) = path.filter(|_| is_jit) {
            jit::method_frame(path, line.symbol, self.writer)
        } else {
            let name = Some(self.writer.name(&tracewell_symbols::demangle(line.symbol)));
            Frame { module: path.map(|path| self.writer.module(&module_at(path))), address: None, name }
        };
        self.writer.frame(frame)
    }

    fn end(&mut self) {
        if let Some(sample) = self.samples.last_mut().filter(|_| self.is_in_sample) {
            let own_frame = self.own_frame.filter(|_| self.frames.is_empty());
            sample.stack = self.writer.stack_of(None, self.frames.drain(..).rev().chain(own_frame));
        }
        self.is_in_sample = false;
        self.inlined = 0;
    }

    fn finish(mut self) {
        self.end();
        let Self { writer, mut samples, fields, events, .. } = self;
        let mut clocks = Clocks::default();
        // Counters are declared first, so that one of them is the main event.
        for event in events.iter().filter(|event| !event.is_tracepoint) {
            writer.sample_kind(&event.sample_kind(&mut clocks));
        }
        let kinds: Vec<_> =
            events.iter().map(|event| writer.sample_kind(&event.sample_kind(&mut clocks))).collect();
        if has_delta_times(&samples) {
            add_up_times(&mut samples);
        }
        let times = || samples.iter().map(|sample| sample.time_ns).filter(|&time_ns| time_ns != UNDATED);
        let origin_ns = times().min().unwrap_or(0);
        let end_ns = times().max().unwrap_or(0);
        writer.manifest.origin_on_own_clock_ns = Some(origin_ns).filter(|&origin_ns| origin_ns > 0);
        samples.iter_mut().for_each(|sample| sample.time_ns = sample.time_ns.min(end_ns) - origin_ns);
        let mut of_counters =
            samples.iter().filter(|sample| !events[sample.kind.index()].is_tracepoint).peekable();
        if of_counters.peek().is_some() && of_counters.all(|sample| sample.idle) {
            writer.diagnose(&diagnostics::ONLY_IDLE, 1, None);
        }
        for (position, fields) in fields {
            let Sample { time_ns, thread, cpu, stack, kind, .. } = samples[position];
            let event = writer.event_type(&event_type(base_name(&events[kind.index()].name)));
            writer.push(&Event { time_ns, thread, cpu, event, fields: Some(fields), payload: None, stack });
        }
        for sample in samples {
            writer.push(&Sample { kind: kinds[sample.kind.index()], ..sample });
        }
    }
}

/// `--deltatime` prints the time since the sample before. True times are in order, but for where texts were joined.
fn has_delta_times(samples: &[Sample]) -> bool {
    let steps_back = samples.windows(2).filter(|pair| pair[1].time_ns < pair[0].time_ns).count();
    let starts_at_zero = samples.first().is_some_and(|first| first.time_ns == 0);
    starts_at_zero && steps_back > 1 && 10 * steps_back >= samples.len()
}

fn add_up_times(samples: &mut [Sample]) {
    let mut time_ns = 0_i64;
    for sample in samples.iter_mut().filter(|sample| sample.time_ns != UNDATED) {
        time_ns = time_ns.saturating_add(sample.time_ns);
        sample.time_ns = time_ns;
    }
}

/// `key=value` pairs as such, and any other wording as `text`.
fn fields_as_json(text: &str) -> String {
    let mut pairs: Vec<(&str, String)> = Vec::new();
    for word in text.split_whitespace().filter(|&word| word != "==>") {
        match (word.split_once('='), pairs.last_mut()) {
            (Some((key, value)), _) => pairs.push((key, value.into())),
            (None, Some((_, value))) => value.extend([" ", word]),
            (None, None) => return serde_json::json!({ "text": text }).to_string(),
        }
    }
    let typed = |value: String| value.parse::<i64>().map_or(Value::String(value), Value::from);
    Value::Object(pairs.into_iter().map(|(key, value)| (key.into(), typed(value))).collect::<Map<_, _>>())
        .to_string()
}

pub fn read(text: impl BufRead, jit: &JitMaps, writer: &mut TraceWriter) -> Result<()> {
    writer.manifest.source = "perf script".into();
    let mut reader = Reader {
        writer,
        jit,
        tasks: Tasks::default(),
        samples: Vec::new(),
        fields: Vec::new(),
        events: Vec::new(),
        event_ids: FastMap::default(),
        frames_by_line: FastMap::default(),
        frames: Vec::new(),
        inlined: 0,
        own_frame: None,
        is_in_sample: false,
        line_number: 0,
    };
    text::in_parts(text, |parts| {
        let plain: Vec<_> = parts.par_iter().map(|part| with_plain_spaces(part)).collect();
        let parsed: Vec<_> = plain.par_iter().map(|part| Part::parse(part)).collect();
        parsed.into_iter().for_each(|part| reader.part(part));
    })?;
    reader.finish();
    Ok(())
}

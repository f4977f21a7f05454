//! The heap, contention and goroutine profiles that gperftools and Go write as text. A sample is some numbers, `@`, and
//! return addresses, the innermost first. Go follows it with its frames' names, as comments.

use std::sync::LazyLock;

use regex::Regex;
use tracewell_base::{FastMap, Input, Progress};
use tracewell_model::tables::{Sample, SampleKind};
use tracewell_model::{FrameId, SampleKindId, ThreadId, TraceWriter};

use super::labels::Labels;
use super::memory_map::MemoryMap;
use crate::error::{Error, Result};
use crate::{diagnostics, source, text};

static HEADER: LazyLock<Regex> = LazyLock::new(|| {
    let heap = r"heap profile:(?<totals>[ \d:\[\]]+)@ *(?<variant>\w+)/?(?<rate>\d*)";
    let others = r"--- (?:contentionz|contention:|mutex:)|(?<counted>\w+) profile: total \d+";
    Regex::new(&format!(r"\A\s*(?:{heap}|{others})")).expect("it is a constant")
});

pub fn recognises(head: &str) -> bool {
    HEADER.is_match(head)
}

enum Profile {
    /// A block was sampled about every `rate` bytes. Some profiles also have all that was ever allocated.
    Heap {
        rate: f64,
        has_allocated: bool,
    },
    Contention {
        period: f64,
        cycles_per_second: f64,
    },
    Counted(String),
}

fn numbers(text: &str) -> Option<Vec<f64>> {
    let words = text.split(|letter: char| letter.is_whitespace() || ":[]".contains(letter));
    words.filter(|word| !word.is_empty()).map(|word| Some(word.parse::<i64>().ok()? as f64)).collect()
}

impl Profile {
    fn of(header: &str) -> Option<Self> {
        let parts = HEADER.captures(header)?;
        if let Some(name) = parts.name("counted") {
            return Some(Self::Counted(name.as_str().into()));
        }
        let Some(totals) = parts.name("totals") else {
            return Some(Self::Contention { period: 1.0, cycles_per_second: 0.0 });
        };
        let [objects, bytes, all_objects, all_bytes] = numbers(totals.as_str())?[..] else { return None };
        let has_allocated =
            (all_objects != objects && all_objects != 0.0) || (all_bytes != bytes && all_bytes != 0.0);
        let rate = parts["rate"].parse::<u64>().unwrap_or(0);
        let rate = match &parts["variant"] {
            "heap_v2" | "heapz_v2" => rate,
            // Go writes twice its rate.
            "heap" => rate / 2,
            _ => 1,
        };
        Some(Self::Heap { rate: rate as f64, has_allocated })
    }

    /// By pprof's names, with its default first.
    fn kinds(&self) -> Vec<(&str, &str)> {
        match self {
            Self::Heap { has_allocated: false, .. } => vec![("space", "bytes"), ("objects", "count")],
            Self::Heap { .. } => {
                vec![
                    ("inuse_space", "bytes"),
                    ("inuse_objects", "count"),
                    ("alloc_space", "bytes"),
                    ("alloc_objects", "count"),
                ]
            }
            Self::Contention { .. } => vec![("delay", "ns"), ("contentions", "count")],
            Self::Counted(name) => vec![(name, "count")],
        }
    }

    /// In the order of its kinds.
    fn values(&self, numbers: &[f64]) -> Option<Vec<f64>> {
        Some(match (self, numbers) {
            (&Self::Heap { rate, .. }, &[objects, bytes, all_objects, all_bytes]) => {
                let unsampled = |objects: f64, bytes: f64| {
                    let chance = if rate > 1.0 { 1.0 - (-bytes / objects / rate).exp() } else { 1.0 };
                    [bytes, objects]
                        .map(|value| if chance > 0.0 { (value * (1.0 / chance)).trunc() } else { 0.0 })
                };
                [unsampled(objects, bytes), unsampled(all_objects, all_bytes)].concat()
            }
            (&Self::Contention { period, cycles_per_second }, &[cycles, count]) => {
                let is_timed = period > 0.0 && cycles_per_second > 0.0;
                let delay =
                    if is_timed { (cycles * period / (cycles_per_second / 1e9)).trunc() } else { cycles };
                vec![delay, count * period.max(1.0)]
            }
            (Self::Counted(_), &[count]) => vec![count],
            _ => return None,
        })
    }

    fn set(&mut self, line: &str, writer: &mut TraceWriter) -> Option<()> {
        let Self::Contention { period, cycles_per_second } = self else { return None };
        let (key, value) = line.split_once('=')?;
        let value = value.trim().parse::<i64>().ok()? as f64;
        match key.trim() {
            "cycles/second" => *cycles_per_second = value,
            "sampling period" => *period = value,
            "ms since reset" => writer.manifest.duration_ns = source::whole_ns(value * 1e6).max(0),
            _ => {}
        }
        Some(())
    }
}

fn begins_map(line: &str) -> bool {
    line.starts_with("MAPPED_LIBRARIES:") || line.starts_with("--- Memory map:")
}

struct Reader {
    profile: Profile,
    kinds: Vec<SampleKindId>,
    map: MemoryMap,
    frames: FastMap<u64, FrameId>,
    /// Those of the latest sample, which is written when its comments have come.
    values: Vec<f64>,
    addresses: Vec<u64>,
    named: Vec<FrameId>,
    thread: Option<ThreadId>,
    labels: Labels,
}

impl Reader {
    fn write_sample(&mut self, writer: &mut TraceWriter) {
        if self.named.is_empty() {
            let frame = |&address: &u64| {
                *self.frames.entry(address).or_insert_with(|| self.map.frame(address, writer))
            };
            self.named.extend(self.addresses.iter().map(frame));
        }
        let stack = writer.stack_of(None, self.named.drain(..).rev());
        for (&kind, value) in self.kinds.iter().zip(self.values.drain(..)).filter(|&(_, value)| value != 0.0)
        {
            writer.push(&Sample { stack, thread: self.thread, ..Sample::new(0, kind, value) });
        }
        self.addresses.clear();
        self.thread = None;
    }

    /// As in `0x4a2b main.run+0x1a /src/main.go:12`.
    fn add_name(&mut self, comment: &str, writer: &mut TraceWriter) -> Option<()> {
        let (_, rest) = comment.trim().strip_prefix("0x")?.split_once(char::is_whitespace)?;
        let (name, rest) = rest.trim().split_once("+0x")?;
        let (file, line) = rest.split_once(char::is_whitespace)?.1.trim().rsplit_once(':')?;
        self.named.push(source::frame(writer, None, name, file, line.parse().ok()));
        Some(())
    }

    fn add_line(&mut self, line: &str, writer: &mut TraceWriter) -> Option<()> {
        if let Some(labels) = line.strip_prefix("# labels:") {
            self.thread = Some(self.labels.thread_of_text(labels.trim(), writer)?);
            return Some(());
        } else if let Some(comment) = line.strip_prefix('#') {
            self.add_name(comment, writer);
            return Some(());
        }
        let Some((counts, addresses)) = line.split_once('@') else { return self.profile.set(line, writer) };
        self.write_sample(writer);
        let address =
            |word: &str| Some(u64::from_str_radix(word.strip_prefix("0x")?, 16).ok()?.wrapping_sub(1));
        self.addresses = addresses.split_whitespace().map(address).collect::<Option<_>>()?;
        self.values = self.profile.values(&numbers(counts)?)?;
        writer.manifest.records += 1;
        Some(())
    }
}

pub fn read(input: &Input, writer: &mut TraceWriter, progress: &Progress) -> Result<()> {
    let profile = Profile::of(&text::of_head(&input.read_at_most(0, text::HEAD_BYTES)?));
    let profile =
        profile.ok_or_else(|| Error::Invalid("the first line of this pprof profile is damaged".into()))?;
    writer.manifest.source = "pprof".into();
    let (mut map, mut map_line) = (MemoryMap::new(input), u64::MAX);
    text::each_line(text::open(input, &Progress::default()), |number, line| {
        if number > map_line {
            map.add(line);
        } else if begins_map(line.trim_start()) {
            map_line = number;
        }
    })?;
    let kinds = profile
        .kinds()
        .into_iter()
        .map(|(name, unit)| writer.sample_kind(&SampleKind::new(name, unit)))
        .collect();
    let (frames, values, addresses, named, labels) = Default::default();
    let mut reader = Reader { profile, kinds, map, frames, values, addresses, named, thread: None, labels };
    let mut is_past_header = false;
    text::each_line(text::open(input, progress), |number, line| {
        let line = line.trim();
        let is_body = number < map_line && !line.is_empty() && std::mem::replace(&mut is_past_header, true);
        if is_body && reader.add_line(line, writer).is_none() {
            writer.diagnose_with(&diagnostics::UNREAD_LINES, None, || format!("the first is line {number}"));
        }
    })?;
    reader.write_sample(writer);
    Ok(())
}

//! The lines of `perf script`. Any field of a sample's first line can be left out with `-F`:
//!
//! ```text
//! command  pid/tid  [cpu]  seconds:  period  event:  fields, or the one frame
//!         address  symbol+offset  (module)
//! ```

use std::borrow::Cow;

use tracewell_base::FastMap;

use crate::text;

#[derive(Default)]
pub(super) struct Header<'a> {
    pub command: &'a str,
    pub pid: Option<u32>,
    pub tid: Option<u32>,
    pub cpu: Option<u16>,
    pub time_ns: Option<u64>,
    pub period: Option<u64>,
    pub event: &'a str,
    pub rest: &'a str,
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_ids(word: &str) -> bool {
    word.splitn(2, '/').all(|id| is_digits(id) || id == "-1")
}

fn time_ns(word: &str) -> Option<u64> {
    let (seconds, fraction) = word.strip_suffix(':')?.split_once('.')?;
    if !is_digits(seconds) || !is_digits(fraction) {
        return None;
    }
    let scale = 10_u64.pow(9_u32.checked_sub(u32::try_from(fraction.len()).ok()?)?);
    seconds
        .parse::<u64>()
        .ok()?
        .checked_mul(1_000_000_000)?
        .checked_add(fraction.parse::<u64>().ok()? * scale)
}

/// What is between the brackets of `[003]`.
fn cpu(word: &str) -> Option<&str> {
    word.strip_prefix('[')?.strip_suffix(']').filter(|cpu| is_ids(cpu))
}

pub(super) fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_once([' ', '\t']).unwrap_or((text, ""))
}

pub(super) fn last_word(text: &str) -> (&str, &str) {
    let text = text.trim_end();
    text.rsplit_once([' ', '\t']).unwrap_or(("", text))
}

/// The text before the first word that `is_wanted`, that word, and the text after it.
fn around(line: &str, is_wanted: impl Fn(&str) -> bool) -> Option<(&str, &str, &str)> {
    let mut rest = line;
    while !rest.is_empty() {
        let (word, after) = first_word(rest);
        if is_wanted(word) {
            return Some((&line[..line.len() - rest.len()], word, after));
        }
        rest = after;
    }
    None
}

impl<'a> Header<'a> {
    /// A command can hold spaces and numbers, so the line is read outwards from its time or its event.
    pub(super) fn parse(line: &'a str) -> Option<Self> {
        let mut header = Self::default();
        let mut task = line;
        if let Some((before, time, after)) = around(line, |word| time_ns(word).is_some()) {
            (task, header.time_ns, header.rest) = (before, time_ns(time), after);
            if let (period, after) = first_word(header.rest)
                && is_digits(period)
            {
                (header.period, header.rest) = (period.parse().ok(), after);
            }
            if let (event, after) = first_word(header.rest)
                && (event.ends_with(':') || event.starts_with("PERF_RECORD_"))
            {
                (header.event, header.rest) = (event.trim_end_matches(':'), after);
            }
        } else if let Some((before, event, after)) = around(line, |word| word.ends_with(':')) {
            (task, header.event, header.rest) = (before, event.trim_end_matches(':'), after);
            let (earlier, period) = last_word(task);
            let (_, word_before) = last_word(earlier);
            if is_digits(period) && (is_ids(word_before) || cpu(word_before).is_some()) {
                (task, header.period) = (earlier, period.parse().ok());
            }
        }
        if let (earlier, "U" | "K" | "H" | "G" | "g") = last_word(task) {
            task = earlier;
        }
        let (earlier, word) = last_word(task);
        if let Some(cpu) = cpu(word) {
            (task, header.cpu) = (earlier, cpu.parse().ok());
        }
        let (earlier, ids) = last_word(task);
        if is_ids(ids) {
            let (pid, tid) = ids.split_once('/').unwrap_or((ids, ids));
            (task, header.pid, header.tid) = (earlier, pid.parse().ok(), tid.parse().ok());
        }
        header.command = task.trim();
        (is_ids(ids) || header.time_ns.is_some() || !header.event.is_empty()).then_some(header)
    }
}

pub(super) struct FrameLine<'a> {
    pub address: Option<u64>,
    pub symbol: &'a str,
    pub module: Option<&'a str>,
}

impl<'a> FrameLine<'a> {
    pub(super) fn parse(line: &'a str) -> Option<Self> {
        let (address, rest) = first_word(line);
        let address = u64::from_str_radix(address, 16).ok();
        let rest = rest.trim();
        // Both a symbol and a module can hold brackets: `f(int) (/bin/a (deleted))`.
        let mut depth = 0;
        let opening = rest.bytes().rposition(|byte| {
            depth += i64::from(byte == b')') - i64::from(byte == b'(');
            depth <= 0
        });
        let opening = opening.filter(|&at| rest.ends_with(')') && (at == 0 || rest[..at].ends_with(' ')));
        let (symbol, module) =
            opening.map_or((rest, None), |at| (rest[..at].trim_end(), rest.get(at + 1..rest.len() - 1)));
        let symbol = symbol.rsplit_once("+0x").map_or(symbol, |(symbol, _)| symbol);
        (address.is_some() || module.is_some()).then_some(Self { address, symbol, module })
    }
}

/// What can be told of a line without the ones before it.
pub(super) enum Line<'a> {
    Remark(&'a str),
    /// It begins with a tab. Equal lines of a part have one number.
    Frame {
        text: &'a str,
        distinct: usize,
    },
    Other {
        text: &'a str,
        header: Option<Box<Header<'a>>>,
    },
}

pub(super) struct Part<'a> {
    pub lines: Vec<Line<'a>>,
    pub distinct_frames: usize,
}

impl<'a> Part<'a> {
    pub(super) fn parse(part: &'a str) -> Self {
        let mut frames = FastMap::default();
        let lines = text::lines(part).map(|text| {
            if text::is_blank_or_comment(text) {
                Line::Remark(text)
            } else if text.starts_with('\t') {
                let unused = frames.len();
                Line::Frame { text, distinct: *frames.entry(text).or_insert(unused) }
            } else {
                Line::Other { text, header: Header::parse(text).map(Box::new) }
            }
        });
        Self { lines: lines.collect(), distinct_frames: frames.len() }
    }
}

/// Text that was copied from a web page has no-break spaces.
pub(super) fn with_plain_spaces(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { text.replace('\u{a0}', " ").into() }
}

pub fn recognises(head: &str) -> bool {
    let head = with_plain_spaces(head);
    let mut lines = head.lines().filter(|line| !text::is_blank_or_comment(line)).take(12).peekable();
    while let Some(line) = lines.next() {
        let is_frame = |line: &&str| {
            // In an indented table of numbers, the second is no symbol.
            let is_symbol = |symbol: &str| !symbol.starts_with(|first: char| first.is_ascii_digit());
            // In folded stacks, a space and a number are the samples that have no stack.
            let is_bare_count = line.strip_prefix(' ').is_some_and(|rest| is_digits(rest.trim_end()));
            line.starts_with(['\t', ' '])
                && !is_bare_count
                && FrameLine::parse(line)
                    .is_some_and(|frame| frame.address.is_some() && is_symbol(frame.symbol))
        };
        if let Some(header) = Header::parse(line)
            && ((header.time_ns.is_some() && header.tid.is_some()) || lines.peek().is_some_and(is_frame))
        {
            return true;
        }
    }
    false
}

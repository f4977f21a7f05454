//! Folded stacks: a line holds frames from the outermost in, joined by `;`, then a space and a number.

use std::collections::BTreeMap;
use std::io::{BufRead, Write};
use std::sync::LazyLock;

use rayon::prelude::*;
use regex::Regex;
use tracewell_model::TraceWriter;
use tracewell_model::tables::{Sample, SampleKind};

use crate::error::Result;
use crate::outline::Outline;
use crate::shard::{Shard, ShardStack};
use crate::{diagnostics, text};

fn split(line: &str) -> Option<(&str, f64)> {
    let (stack, number) = line.trim_end().rsplit_once([' ', '\t'])?;
    // `#0;main 5` is a stack, and `# run 5` a remark.
    (!line.starts_with("# ")).then_some((stack, text::finite(number)?))
}

/// Whether one of its first words holds a time of day, and more words follow.
fn is_log_entry(line: &str) -> bool {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:[^ ;]+ +){0,3}[^ ;]*[0-9]:[0-9]{2}:[0-9]{2}[^ ;]* [^;]").expect("it is a constant")
    });
    START.is_match(line)
}

/// Whether the first line is a header, with as many semicolons as each row.
fn is_table<'a>(mut lines: impl Iterator<Item = &'a str>) -> bool {
    let Some(header) = lines.next().filter(|line| split(line).is_none()) else { return false };
    let separators = header.matches(';').count();
    let mut rows = lines.peekable();
    separators > 0 && rows.peek().is_some() && rows.all(|row| row.matches(';').count() == separators)
}

/// The format has no mark of its own, so most lines must fit it.
pub fn recognises(head: &str) -> bool {
    const LONG_LINE_BYTES: usize = 16 << 10;
    // The last line of a long file's head is cut.
    let head =
        head.rsplit_once('\n').filter(|_| head.len() > LONG_LINE_BYTES).map_or(head, |(whole, _)| whole);
    let lines = || head.lines().filter(|line| !text::is_blank_or_comment(line));
    let is_cut_stack = |line: &str| line.len() > LONG_LINE_BYTES && line.contains(';');
    let fitting =
        lines().filter(|line| (split(line).is_some() || is_cut_stack(line)) && !is_log_entry(line)).count();
    // Prose and logs have lines that end in numbers too.
    let has_calls =
        lines().any(|line| split(line).is_some_and(|(stack, _)| stack.contains(';')) || is_cut_stack(line));
    let is_name = |(name, _): (&str, f64)| !name.trim_end().contains(' ') || name.contains(['!', '(']);
    let is_flat = fitting == lines().count() && lines().filter_map(split).any(is_name);
    !head.contains('\0') && !is_table(lines()) && (is_flat || (has_calls && 2 * fitting >= lines().count()))
}

enum Line {
    Stack { stack: Option<ShardStack>, weight: f64 },
    Blank,
    Unread,
}

fn parse(part: &str) -> (Shard<'_>, Vec<Line>) {
    let mut shard = Shard::default();
    let lines = text::lines(part).map(|line| match split(line) {
        Some((frames, weight)) => Line::Stack { stack: shard.stack_of(frames.split_terminator(';')), weight },
        None if text::is_blank_or_comment(line) => Line::Blank,
        None => Line::Unread,
    });
    let lines = lines.collect();
    (shard, lines)
}

pub fn read(text: impl BufRead, writer: &mut TraceWriter) -> Result<()> {
    writer.manifest.source = "folded".into();
    let kind = writer.sample_kind(&SampleKind::new(SampleKind::COUNTED, "count"));
    let mut number = 0;
    Ok(text::in_parts(text, |parts| {
        for (shard, lines) in parts.par_iter().map(|part| parse(part)).collect::<Vec<_>>() {
            let stacks = shard.merge_into(writer);
            for line in lines {
                number += 1;
                match line {
                    Line::Stack { stack, weight } => {
                        writer.push(&Sample { stack: stacks.get(stack), ..Sample::new(0, kind, weight) });
                        writer.manifest.records += 1;
                    }
                    Line::Blank => {}
                    Line::Unread => writer.diagnose_with(&diagnostics::UNREAD_LINES, None, || {
                        format!("line {number} does not end in a space and a number")
                    }),
                }
            }
        }
    })?)
}

pub fn write(outline: &Outline<'_>, out: &mut dyn Write) -> Result<()> {
    let mut totals = BTreeMap::<Option<usize>, f64>::new();
    outline.leaves.iter().for_each(|(sample, call)| *totals.entry(*call).or_default() += sample.weight);
    let names: Vec<&str> = outline.short_names().collect();
    for (call, total) in totals {
        let frames: Vec<&str> = outline.path(call).into_iter().map(|function| names[function]).collect();
        writeln!(out, "{} {total}", tracewell_frames::folded_stack(&frames))?;
    }
    Ok(())
}

//! An aggregation that DTrace printed: for each entry its other keys, its stacks, and its value on a line of its own.

use std::io::BufRead;
use std::sync::LazyLock;

use regex::Regex;
use tracewell_model::TraceWriter;
use tracewell_model::tables::{Sample, SampleKind};

use super::frames::Frames;
use crate::error::Result;
use crate::{diagnostics, text};

/// Frames are indented by 14 spaces, and other keys by 2.
const FRAME_INDENT: usize = 8;

pub fn recognises(head: &str) -> bool {
    static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
        let (frame, others) = (r"^[ \t]*[^\s`;]+`[^\n`]+\n+", r"(?:[ \t]+\S[^\n]*\n+)*?");
        Regex::new(&format!(r"(?m){frame}{others}[ \t]*[0-9]+[ \t]*$")).expect("it is a constant")
    });
    head.contains('`') && ENTRY.is_match(head)
}

fn split(frame: &str) -> (Option<&str>, &str) {
    frame.split_once('`').map_or((None, frame), |(module, function)| (Some(module), function))
}

/// What DTrace says of itself, and of the probe that printed.
fn is_heading(line: &str) -> bool {
    let words: Vec<_> = line.split_whitespace().take(3).collect();
    let is_number = |word: &str| word.parse::<u32>().is_ok();
    matches!(words[..], ["dtrace:", ..] | ["CPU", "ID", ..] | ["^C"])
        || matches!(words[..], [cpu, id, probe] if is_number(cpu) && is_number(id) && probe.contains(':'))
}

pub fn read(text: impl BufRead, writer: &mut TraceWriter) -> Result<()> {
    writer.manifest.source = "dtrace".into();
    let kind = writer.sample_kind(&SampleKind::new(SampleKind::COUNTED, "count"));
    let mut known = Frames::default();
    let (mut keys, mut frames) = (Vec::new(), Vec::new());
    text::each_line(text, |_, line| {
        let word = line.trim();
        let indent = line.chars().take_while(|letter| letter.is_whitespace());
        let indent: usize = indent.map(|letter| if letter == '\t' { FRAME_INDENT } else { 1 }).sum();
        if let Ok(value) = word.parse::<i64>().map(|value| value as f64) {
            // A key that is a number, such as a pid, is not as far in as a value.
            if frames.is_empty() && (1..FRAME_INDENT).contains(&indent) {
                return keys.push(writer.named_frame(word));
            }
            let stack = writer.stack_of(None, keys.drain(..).chain(frames.drain(..).rev()));
            writer.push(&Sample { stack, ..Sample::new(0, kind, value) });
            writer.manifest.records += 1;
        } else if word.is_empty() || (frames.is_empty() && is_heading(word)) {
        } else if word.contains('`') || word.starts_with("0x") || indent >= FRAME_INDENT {
            frames.push(known.get(word, split, writer));
        } else if indent > 0 {
            keys.push(writer.named_frame(&word.split_whitespace().collect::<Vec<_>>().join(" ")));
        }
    })?;
    if !frames.is_empty() {
        writer.diagnose_with(&diagnostics::CUT_SHORT, None, || "its last stack has no value".into());
    }
    Ok(())
}

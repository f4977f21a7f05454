//! A map that bpftrace printed: `@name[`, keys with commas between, of which stacks have lines of their own, and `]: value`.

use std::io::BufRead;
use std::sync::LazyLock;

use regex::Regex;
use tracewell_model::tables::{Sample, SampleKind};
use tracewell_model::{FrameId, TraceWriter};

use super::frames::Frames;
use crate::error::Result;
use crate::{diagnostics, text};

/// How the names of the kernel's outermost functions begin.
const KERNEL_ENTRIES: [&str; 6] =
    ["entry_", "asm_", "ret_from_fork", "el0", "secondary_start", "common_startup"];

pub fn recognises(head: &str) -> bool {
    static ENTRY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^@\w*\[[^\n\]]*\n\s*[^\s@]").expect("it is a constant"));
    ENTRY.is_match(head)
}

/// In the mode `perf` a frame is `address function (module)`.
fn split(frame: &str) -> (Option<&str>, &str) {
    let after_address = frame.split_once(' ').filter(|(address, _)| u64::from_str_radix(address, 16).is_ok());
    let Some((_, rest)) = after_address else { return (None, frame) };
    let parts = rest.strip_suffix(')').and_then(|rest| rest.rsplit_once(" ("));
    parts.map_or((None, rest), |(function, module)| (Some(module), function))
}

#[derive(Default)]
struct Entry {
    map: String,
    /// Those that are no stacks.
    keys: Vec<FrameId>,
    /// Each with its innermost frame first.
    stacks: Vec<Vec<FrameId>>,
}

impl Entry {
    fn add_keys(&mut self, text: &str, writer: &mut TraceWriter) {
        let keys = text.split(',').map(str::trim).filter(|key| !key.is_empty());
        self.keys.extend(keys.map(|key| writer.named_frame(key)));
        self.stacks.push(Vec::new());
    }

    fn write(mut self, value: f64, writer: &mut TraceWriter) {
        // `kstack, ustack` is the usual order, but either may come first.
        self.stacks.sort_by_key(|stack| {
            let name = stack.last().and_then(|&frame| writer.names.frames[frame].name);
            !name.is_some_and(|name| {
                KERNEL_ENTRIES.iter().any(|start| writer.names.text(name).starts_with(start))
            })
        });
        let stack =
            writer.stack_of(None, self.keys.into_iter().chain(self.stacks.into_iter().flatten().rev()));
        let name = if self.map.is_empty() { SampleKind::COUNTED } else { &self.map };
        let kind = writer.sample_kind(&SampleKind::new(name, "count"));
        writer.push(&Sample { stack, ..Sample::new(0, kind, value) });
        writer.manifest.records += 1;
    }
}

pub fn read(text: impl BufRead, writer: &mut TraceWriter) -> Result<()> {
    writer.manifest.source = "bpftrace".into();
    let mut known = Frames::default();
    let mut open: Option<Entry> = None;
    text::each_line(text, |number, line| {
        let mut unread = |what: &str| {
            writer.diagnose_with(&diagnostics::UNREAD_LINES, None, || format!("line {number} {what}"))
        };
        let mut line = line.trim();
        let start = line.strip_prefix('@').and_then(|rest| rest.split_once('['));
        if let Some((map, keys)) = start {
            if open.replace(Entry { map: map.into(), ..Entry::default() }).is_some() {
                unread("follows a stack with no value");
            }
            line = keys;
        }
        let Some(entry) = &mut open else { return };
        let end = line
            .rsplit_once("]:")
            .filter(|(keys, _)| start.is_some() || keys.is_empty() || keys.starts_with(','));
        match end.map(|(keys, value)| (keys, text::finite(value))) {
            Some((keys, Some(value))) => {
                entry.add_keys(keys, writer);
                open.take().into_iter().for_each(|entry| entry.write(value, writer));
            }
            Some((_, None)) => {
                unread("has a value that is not one number");
                open = None;
            }
            None if start.is_some() || line.starts_with(',') => entry.add_keys(line, writer),
            None if line.is_empty() => {}
            None => entry
                .stacks
                .last_mut()
                .into_iter()
                .for_each(|stack| stack.push(known.get(line, split, writer))),
        }
    })?;
    if open.is_some() {
        writer.diagnose_with(&diagnostics::CUT_SHORT, None, || "its last stack has no value".into());
    }
    Ok(())
}

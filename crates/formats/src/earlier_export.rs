//! Knows the files that [`export`](crate::export) wrote. Another tool's profile in the same format may be all that
//! is left of a run, so it does not pass for one.

use std::io::{self, BufRead, Read};
use std::path::Path;

use prost::encoding::decode_varint;

use crate::export_format::Export;
use crate::text::HEAD_BYTES;
use crate::{pprof, text};

/// No line of folded stacks is longer, since stacks and names have their limits.
const MAX_LINE_BYTES: u64 = 256 << 20;
const MAX_PPROF_BYTES: u64 = 1 << 30;

/// `content` is unpacked.
pub fn is_export(format: Export, path: &Path, content: impl BufRead) -> io::Result<bool> {
    // How each begins, and something that only we write.
    let (start, mark) = match format {
        Export::Folded => return is_folded(path, content),
        Export::Pprof => return is_pprof(content),
        Export::Speedscope => (r#"{"$schema":"https://www.speedscope.app/"#, r#""exporter":"tracewell@"#),
        Export::Firefox => ("{", r#""preprocessedProfileVersion":"#),
        Export::Chrome => (r#"{"otherData":{"#, r#""tracewell":{"#),
        Export::PerfViewXml => ("<?xml ", "<StackWindow>\n <StackSource Event="),
    };
    let mut head = Vec::new();
    content.take(HEAD_BYTES as u64).read_to_end(&mut head)?;
    let head = String::from_utf8_lossy(&head);
    let has_our_note = format != Export::Firefox || head.contains(r#""tracewell":{"#);
    Ok(head.starts_with(start) && head.contains(mark) && has_our_note)
}

/// The format has no mark, and a list such as `eggs 12` fits it. So every line must fit, and one must hold a call.
fn is_folded(path: &Path, mut content: impl BufRead) -> io::Result<bool> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_named_so = name.contains(".folded") || name.contains(".collapsed");
    let mut has_calls = false;
    let mut line = String::new();
    while content.by_ref().take(MAX_LINE_BYTES).read_line(&mut line)? > 0 {
        let Some((stack, weight)) = line.strip_suffix('\n').and_then(|line| line.rsplit_once(' ')) else {
            return Ok(false);
        };
        if weight.ends_with('\r') || text::finite(weight).is_none() {
            return Ok(false);
        }
        // Prose has a space after its semicolons.
        has_calls |= stack.contains(';')
            && !stack.contains("; ")
            && (is_named_so || stack.split(';').any(is_plainly_a_frame));
        line.clear();
    }
    Ok(has_calls)
}

/// A list such as `eggs;large 12` has only plain words.
fn is_plainly_a_frame(name: &str) -> bool {
    name == "main"
        || name.starts_with("Process ")
        || name.starts_with("Thread")
        || name.contains(['!', '(', '_', '`'])
        || name.contains("::")
}

/// Profilers state their sampling period, and we have none to state.
fn is_pprof(content: impl Read) -> io::Result<bool> {
    const PERIOD_TYPE: u64 = 11;
    const PERIOD: u64 = 12;
    const LENGTH_DELIMITED: u64 = 2;
    let mut bytes = Vec::new();
    content.take(MAX_PPROF_BYTES).read_to_end(&mut bytes)?;
    let mut rest = &bytes[..];
    while !rest.is_empty() {
        let key = decode_varint(&mut rest)?;
        let value = decode_varint(&mut rest)?;
        let is_cut = key & 7 == LENGTH_DELIMITED && rest.split_off(..value as usize).is_none();
        if is_cut || matches!(key >> 3, PERIOD_TYPE | PERIOD) {
            return Ok(false);
        }
    }
    Ok(pprof::recognises(&bytes))
}

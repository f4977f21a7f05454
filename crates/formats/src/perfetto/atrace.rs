//! What Android's programs write to the kernel's trace: a letter, a pid and the rest, with `|` between.

use std::hash::BuildHasher;

use serde_json::json;
use tracewell_model::ThreadId;
use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use super::output::Output;
use super::slices::{Edge, Lane};
use crate::text;

const PROVIDER: &str = "atrace";

/// `None` if the text is not in that form.
fn add_marker(text: &str, thread: ThreadId, time_ns: i64, output: &mut Output<'_>) -> Option<()> {
    if text == "E" || text.starts_with("E|") {
        output.slices.add_now(thread, Edge::end(time_ns), output.writer);
        return Some(());
    }
    let (letter, rest) = text.split_once('|')?;
    let (pid, rest) = rest.split_once('|')?;
    let pid: u32 = pid.parse().ok()?;
    let begin = |name: &str, output: &mut Output<'_>| Edge {
        frame: Some(output.writer.named_frame(name)),
        thread: Some(thread),
        ..Edge::end(time_ns)
    };
    let lane = |name: &str, cookie: &str| Lane::Other(Xxh3DefaultBuilder.hash_one((pid, name, cookie)));
    match letter {
        "B" => {
            if output.writer.names.threads[thread].process.is_none() {
                output.writer.names.threads[thread].process = Some(output.process(pid, time_ns));
            }
            let edge = begin(rest, output);
            output.slices.add_now(thread, edge, output.writer);
        }
        // An operation that may end on another thread. `G` and `H` name a track first.
        "S" | "G" => {
            let (names, cookie) = rest.rsplit_once('|')?;
            let (track, name) = names.split_once('|').filter(|_| letter == "G").unwrap_or((names, names));
            let edge = begin(name, output);
            output.slices.add(lane(track, cookie), edge);
        }
        "F" | "H" => {
            let (names, cookie) = rest.rsplit_once('|')?;
            let track = names.split_once('|').filter(|_| letter == "H").map_or(names, |(track, _)| track);
            output.slices.add(lane(track, cookie), Edge::end(time_ns));
        }
        "C" => {
            let mut parts = rest.split('|');
            let (name, value) = (parts.next()?, text::finite(parts.next()?)?);
            let process = Some(output.process(pid, time_ns));
            output.named_reading(time_ns, process, name, value);
        }
        "I" | "N" => {
            let event = output.event_type(PROVIDER, rest);
            output.event(time_ns, Some(thread), event, None, None);
        }
        _ => return None,
    }
    Some(())
}

pub fn add(text: &str, thread: ThreadId, time_ns: i64, output: &mut Output<'_>) {
    if add_marker(text, thread, time_ns, output).is_none() {
        let event = output.event_type(PROVIDER, "print");
        output.event(time_ns, Some(thread), event, Some(json!({ "text": text }).to_string()), None);
    }
}

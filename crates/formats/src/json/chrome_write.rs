//! Writes samples as nested trace events, which Perfetto and Chrome draw as a flame chart.
//!
//! Each sample gets exactly its weight on the time line, so a slice's length is its cost.

use std::io::Write;

use serde_json::{Value, json};
use tracewell_base::FastSet;

use crate::error::Result;
use crate::outline::Outline;

/// Microseconds, to the nanosecond.
fn stamp(time_ns: f64) -> String {
    let time_ns = time_ns.round() as u64;
    format!("{}.{:03}", time_ns / 1000, time_ns % 1000)
}

pub fn write(outline: &Outline<'_>, out: &mut dyn Write) -> Result<()> {
    outline.refuse_negative_weights("Chrome JSON")?;
    // A count is drawn as a millisecond, unless there are so many that times would lose their precision.
    let is_small = outline.leaves.iter().map(|(sample, _)| sample.weight).sum::<f64>() < 1e9;
    let ns_per_unit = if !outline.is_time() && is_small { 1e6 } else { 1.0 };
    let names = outline.short_names().chain(["(no stack)"]);
    let names: Vec<String> = names.map(|name| Value::from(name).to_string()).collect();
    write!(out, r#"{{"otherData":{},"traceEvents":["#, json!({ "tracewell": outline.note(ns_per_unit) }))?;

    let mut separator = "";
    let mut taken = FastSet::default();
    let mut spare_tids = (1..i32::MAX as u32).rev();
    for (task, leaves) in outline.threads() {
        // A reused tid gets another number, or two threads would share a track.
        let pid = task.pid.unwrap_or(0);
        let tid = task.tid.unwrap_or(0);
        let tid = if taken.insert((pid, tid)) { tid } else { spare_tids.next().unwrap_or(tid) };
        let mut event = |fields: std::fmt::Arguments<'_>| {
            write!(
                out,
                "{}\n{{\"pid\":{pid},\"tid\":{tid},{fields}}}",
                std::mem::replace(&mut separator, ",")
            )
        };
        for (what, name) in [("process_name", task.process), ("thread_name", task.thread)] {
            if let Some(name) = name.map(Value::from) {
                event(format_args!(r#""ph":"M","name":"{what}","args":{{"name":{name}}}"#))?;
            }
        }
        let mut open: Vec<usize> = Vec::new();
        let mut change_to = |path: Vec<usize>, time_ns: f64| {
            let shared = open.iter().zip(&path).take_while(|(old, new)| old == new).count();
            let ends = open[shared..].iter().rev().map(|&function| ('E', function));
            for (phase, function) in ends.chain(path[shared..].iter().map(|&function| ('B', function))) {
                event(format_args!(r#""ph":"{phase}","ts":{},"name":{}"#, stamp(time_ns), names[function]))?;
            }
            open = path;
            std::io::Result::Ok(())
        };
        let mut now_ns = None;
        for (sample, call) in leaves.into_iter().filter(|(sample, _)| sample.weight > 0.0) {
            let time_ns = sample.time_ns.max(0) as f64;
            let length_ns = sample.weight * ns_per_unit;
            // A gap shorter than a sample is the timer's jitter, and not a pause.
            let start_ns = now_ns.filter(|&now_ns| time_ns < now_ns + length_ns).unwrap_or(time_ns);
            if let Some(now_ns) = now_ns.filter(|&now_ns| now_ns < start_ns) {
                change_to(Vec::new(), now_ns)?;
            }
            change_to(if call.is_some() { outline.path(*call) } else { vec![names.len() - 1] }, start_ns)?;
            now_ns = Some(start_ns + length_ns);
        }
        change_to(Vec::new(), now_ns.unwrap_or(0.0))?;
    }
    Ok(writeln!(out, "\n]}}")?)
}

//! Finding symbols and sources, checked against LLVM's tools.

mod elf;
mod pdb;
mod server;
mod stores;

use std::collections::BTreeMap;

use tracewell_base::Progress;
use tracewell_model::tables::{Frame, Module, Sample, SampleKind};
use tracewell_model::{Address, TraceWriter};

use crate::support::Sandbox;

const SOURCE: &str = "volatile int sink;
static inline __attribute__((always_inline)) void inner(int n) {
    for (int i = 0; i < n; i++)
        sink += i * 7;
}
__attribute__((noinline)) void outer(int n) { sink = n;
    inner(n);
    sink = 3;
}
int entry(void) {
    sink = 1;
    outer(sink);
    return sink;
}
";

/// A trace with a sample at each address, whose thread's id is that address.
fn writer_with(module: &Module, addresses: impl IntoIterator<Item = u64>) -> TraceWriter {
    let mut writer = TraceWriter::default();
    let (module, kind) =
        (Some(writer.module(module)), writer.sample_kind(&SampleKind::new("samples", "count")));
    for address in addresses {
        let frame = writer.frame(Frame { module, address: Some(Address(address)), name: None });
        let (thread, stack) = (Some(writer.thread(address as u32)), Some(writer.stack(None, frame)));
        writer.push(&Sample { thread, stack, ..Sample::new(0, kind, 1.0) });
    }
    writer
}

fn save(sandbox: &Sandbox, writer: TraceWriter) {
    tracewell_store::save(writer, &sandbox.path("a.twl"), &Progress::default()).unwrap();
}

/// For each address of such a trace, `function (file:line)` for each of its functions, outermost first.
fn our_names(sandbox: &Sandbox, options: &[&str]) -> BTreeMap<u64, Vec<String>> {
    let folded =
        sandbox.text(&[&["stacks", "a.twl", "--view", "line", "--format", "folded"], options].concat());
    let stack = |line: &str| {
        let mut frames = line.rsplit_once(' ').unwrap().0.split(';');
        let address = frames.next().unwrap().trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap();
        (address, frames.map(|frame| frame.split_once('!').unwrap().1.to_owned()).collect())
    };
    folded.lines().map(stack).collect()
}

/// The same from llvm-symbolizer, for the addresses to which it gives lines. Version 14 misreads the lines
/// of inlined code in PDBs.
fn llvm_names(
    sandbox: &Sandbox,
    options: &[&str],
    addresses: std::ops::Range<u64>,
) -> BTreeMap<u64, Vec<String>> {
    let texts: Vec<String> = addresses.clone().map(|address| format!("{address:#x}")).collect();
    let arguments = [
        options,
        &["--output-style=JSON", "--basenames"],
        &texts.iter().map(String::as_str).collect::<Vec<_>>(),
    ]
    .concat();
    let answers: Vec<serde_json::Value> =
        serde_json::from_str(&sandbox.tool("llvm-symbolizer-19", &arguments)).unwrap();
    let names = answers.iter().zip(addresses).filter_map(|(answer, address)| {
        let frames = answer["Symbol"].as_array()?.iter().rev().map(|frame| {
            let file = frame["FileName"].as_str()?.rsplit('\\').next()?;
            (frame["Line"] != 0)
                .then(|| format!("{} ({file}:{})", frame["FunctionName"].as_str().unwrap(), frame["Line"]))
        });
        Some((address, frames.collect::<Option<Vec<_>>>()?))
    });
    let names: BTreeMap<_, _> = names.collect();
    assert!(names.len() > 40 && names.values().any(|frames| frames.len() == 2), "{names:?}");
    names
}

fn after<'a>(text: &'a str, label: &str) -> &'a str {
    text.split_once(label).unwrap().1.split_whitespace().next().unwrap()
}

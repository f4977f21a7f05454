//! Writes a trace of many CPU samples for benchmarks, from 16 CPUs and 128 threads of 8 programs.
//!
//! Usage: `samples OUT.twl SAMPLES STACK_NODES`. Stacks are 30 deep, and each sample's thread and stack are drawn evenly.
//! So every thread runs all of its program's code, which is harder on totals and on call trees than a real machine is.

use std::error::Error;

use fastrand::Rng;
use tracewell_base::Progress;
use tracewell_model::tables::{Frame, Module, Process, Sample, SampleKind, Thread};
use tracewell_model::{FrameId, StackId, ThreadId, TraceWriter};

const CPUS: i64 = 16;
const PROGRAMS: u32 = 8;
const THREADS_PER_PROGRAM: u32 = 16;
const MODULES_PER_PROGRAM: usize = 40;
const FUNCTIONS_PER_MODULE: usize = 50;
const DEPTH: usize = 30;
const INTERVAL_NS: i64 = 1_000_000;

struct Program {
    threads: Vec<ThreadId>,
    stacks: Vec<StackId>,
}

/// Stacks that together have about `nodes` nodes: each branches off an earlier one.
fn call_tree(frames: &[FrameId], nodes: usize, random: &mut Rng, writer: &mut TraceWriter) -> Vec<StackId> {
    let mut paths: Vec<Vec<StackId>> = Vec::new();
    let mut made = 0;
    while made < nodes.max(1) {
        let mut path = match paths.len() {
            0 => Vec::new(),
            count => paths[random.usize(..count)][..DEPTH - random.usize(1..=10)].to_vec(),
        };
        made += DEPTH - path.len();
        while path.len() < DEPTH {
            path.push(writer.stack(path.last().copied(), frames[random.usize(..frames.len())]));
        }
        paths.push(path);
    }
    paths.iter().map(|path| path[DEPTH - 1]).collect()
}

fn program(number: u32, nodes: usize, random: &mut Rng, writer: &mut TraceWriter) -> Program {
    let pid = 1000 * (number + 1);
    let name = Some(format!("service{number}"));
    let process = Some(writer.names.processes.push(Process { pid: Some(pid), name, ..Process::default() }));
    let thread = |index| Thread { tid: Some(pid + 4 * (index + 1)), process, ..Thread::default() };
    let threads = (0..THREADS_PER_PROGRAM).map(|index| writer.names.threads.push(thread(index))).collect();
    let frames: Vec<FrameId> = (0..MODULES_PER_PROGRAM * FUNCTIONS_PER_MODULE)
        .map(|index| {
            let module = writer.module(&Module::at(format!("part{number}x{}", index % MODULES_PER_PROGRAM)));
            let name = writer.name(&format!("function{index}"));
            writer.frame(Frame { module: Some(module), name: Some(name), ..Frame::default() })
        })
        .collect();
    Program { threads, stacks: call_tree(&frames, nodes, random, writer) }
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [path, samples, nodes] = &arguments[..] else {
        return Err("usage: samples OUT.twl SAMPLES STACK_NODES".into());
    };
    let mut writer = TraceWriter::new(std::env::temp_dir());
    writer.manifest.sample_interval_ns = Some(INTERVAL_NS);
    let kind = writer.sample_kind(&SampleKind::cpu());
    let mut random = Rng::with_seed(1);
    let nodes_each = nodes.parse::<usize>()? / PROGRAMS as usize;
    let programs: Vec<Program> =
        (0..PROGRAMS).map(|number| program(number, nodes_each, &mut random, &mut writer)).collect();

    let step_ns = INTERVAL_NS / CPUS;
    for number in 0..samples.parse::<i64>()? {
        let Program { threads, stacks } = &programs[random.usize(..programs.len())];
        writer.push(&Sample {
            thread: Some(threads[random.usize(..threads.len())]),
            cpu: Some((number % CPUS) as u16),
            stack: Some(stacks[random.usize(..stacks.len())]),
            ..Sample::new(number * step_ns + random.i64(0..step_ns / 4), kind, INTERVAL_NS as f64)
        });
    }
    tracewell_store::save(writer, path.as_ref(), &Progress::default())?;
    Ok(())
}

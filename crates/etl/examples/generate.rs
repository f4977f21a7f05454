//! Writes a large kernel trace for benchmarks: CPU samples, each with a 30-frame stack.
//!
//! Usage: `generate OUT.etl MEGABYTES STACK_NODES [switches] [run=N]`. It prints the number of records. With
//! `switches`, each sample comes with a wake-up and a context switch, which have stacks too. Each `run` has the same
//! program, an hour later and with other samples.
//!
//! Stacks are drawn evenly from a random call tree, with no relation between one sample and the next. That
//! is harder on an importer's caches than a real program is.

use std::error::Error;
use std::fs::File;
use std::ops::Range;

use fastrand::Rng;
use tracewell_etl::write::{EtlWriter, Leaves, Options, Phase};

const CPUS: u16 = 16;
const PROCESSES: u32 = 8;
const THREADS_PER_PROCESS: u32 = 16;
const IMAGES_PER_PROCESS: u64 = 40;
const CALL_SITES_PER_IMAGE: u64 = 500;
const DEPTH: usize = 30;
const INTERVAL_NS: u32 = 1_000_000;
const HOUR_NS: i64 = 3_600_000_000_000;
/// A sample record and a stack record.
const BYTES_PER_SAMPLE: u64 = 32 + 32 + 8 * DEPTH as u64;

type Stack = [u64; DEPTH];

fn image(index: u64) -> Range<u64> {
    let base = 0x7FF8_0000_0000 + index * 0x100_0000;
    base..base + 0x80_0000
}

/// Stacks that together have about `nodes` distinct prefixes: each branches off an earlier one.
fn call_tree(nodes: usize, random: &mut Rng) -> Vec<Stack> {
    let mut stacks: Vec<Stack> = Vec::new();
    let mut made = 0;
    while made < nodes.max(1) {
        let (mut stack, fresh) = match stacks.len() {
            0 => ([0; DEPTH], DEPTH),
            count => (stacks[random.usize(..count)], random.usize(1..=10)),
        };
        for address in &mut stack[..fresh] {
            let site = random.u64(1..=CALL_SITES_PER_IMAGE);
            *address = image(random.u64(..IMAGES_PER_PROCESS)).start + site * 0x1230;
        }
        made += fresh;
        stacks.push(stack);
    }
    stacks
}

fn pid(process: u32) -> u32 {
    1000 * (process + 1)
}

fn tid(process: u32, thread: u32) -> u32 {
    pid(process) + 4 * (thread + 1)
}

fn rundown(etl: &mut EtlWriter<File>, phase: Phase) {
    for process in 0..PROCESSES {
        let name = format!("service{process}.exe");
        etl.process(phase, pid(process), 4, &name, &name);
        for thread in 0..THREADS_PER_PROCESS {
            etl.thread(phase, pid(process), tid(process, thread), "");
        }
        for index in 0..IMAGES_PER_PROCESS {
            etl.image(
                phase,
                pid(process),
                image(index),
                &format!(r"C:\service{process}\part{process}x{index}.dll"),
            );
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [path, megabytes, nodes, options @ ..] = &arguments[..] else {
        return Err("usage: generate OUT.etl MEGABYTES STACK_NODES [switches] [run=N]".into());
    };
    let has_switches = options.iter().any(|option| option == "switches");
    let run: u32 = options.iter().find_map(|option| option.strip_prefix("run=")).unwrap_or("0").parse()?;
    let bytes_per_sample = if has_switches { 3 * BYTES_PER_SAMPLE + 16 } else { BYTES_PER_SAMPLE };
    let samples = megabytes.parse::<u64>()? * 1_000_000 / bytes_per_sample;
    let nodes_per_process = nodes.parse::<usize>()? / PROCESSES as usize;
    let mut random = Rng::with_seed(1);
    let trees: Vec<_> = (0..PROCESSES).map(|_| call_tree(nodes_per_process, &mut random)).collect();
    random.seed(random.get_seed().wrapping_add(run.into()));

    let start_unix_ns = Options::default().start_unix_ns + i64::from(run) * HOUR_NS;
    let mut etl =
        EtlWriter::new(File::create(path)?, Options { cpus: CPUS, start_unix_ns, ..Options::default() });
    rundown(etl.sample_interval(INTERVAL_NS), Phase::AtStart);
    let step_ns = i64::from(INTERVAL_NS) / i64::from(CPUS);
    let mut running = [0; CPUS as usize];
    for sample in 0..samples {
        let process = random.u32(..PROCESSES);
        let tree = &trees[process as usize];
        let time_ns = (sample as i64 + 1) * step_ns + random.i64(0..step_ns / 4);
        let stack = &tree[random.usize(..tree.len())];
        let cpu = (sample % u64::from(CPUS)) as u16;
        etl.on_cpu(cpu);
        if has_switches {
            // Each thread keeps to one CPU, so that none runs on two at once.
            let new = tid(process, cpu.into());
            let old = std::mem::replace(&mut running[usize::from(cpu)], new);
            let woken_ns = time_ns - 9000;
            let switched_ns = time_ns - 5000;
            let waker = &trees[(old / 1000).max(1) as usize - 1];
            etl.at(woken_ns)
                .by(old / 1000 * 1000, old)
                .ready(new)
                .stack(woken_ns, &waker[random.usize(..waker.len())]);
            etl.at(switched_ns).by(pid(process), new).switch_from(old, Leaves::Waiting("UserRequest"));
            etl.stack(switched_ns, &tree[random.usize(..tree.len())]);
        } else {
            etl.by(pid(process), tid(process, random.u32(..THREADS_PER_PROCESS)));
        }
        etl.at(time_ns).sample(stack[0]).at(time_ns + 2000).stack(time_ns, stack);
    }
    rundown(etl.at((samples as i64 + 2) * step_ns), Phase::AtEnd);
    println!("{}", etl.records());
    etl.finish()?;
    Ok(())
}

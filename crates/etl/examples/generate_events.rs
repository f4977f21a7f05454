//! Writes a large kernel trace with no stacks, for benchmarks.
//!
//! Usage: `generate_events OUT.etl files|switches COUNT`.

use std::error::Error;
use std::fs::File;

use fastrand::Rng;
use tracewell_etl::write::{EtlWriter, FileHandles, Leaves, Options, Phase};

const PID: u32 = 1000;
const CPUS: u16 = 16;
const THREADS_PER_CPU: u32 = 8;
const STEP_NS: i64 = 10_000;

fn tid(cpu: u16, thread: u32) -> u32 {
    2000 + 4 * (u32::from(cpu) * THREADS_PER_CPU + thread)
}

/// 100,000 files take turns on 16 handles. Every other one is named only as it is closed.
fn files(etl: &mut EtlWriter<File>, count: u64, random: &mut Rng) {
    let mut turn = 0;
    while etl.records() < count {
        turn += 1;
        let cpu = random.u16(..CPUS);
        let irp = random.u64(1..=4);
        let file = FileHandles { object: 0x100 + u64::from(cpu), key: 0x200 + u64::from(cpu) };
        let path = format!(r"\Device\HarddiskVolume2\src\project\module{}\file.cpp", random.u32(..100_000));
        etl.at(turn * STEP_NS).on_cpu(cpu).by(PID, tid(cpu, 0));
        if turn % 2 == 0 {
            etl.file_open(irp, file.object, &path)
                .file_name(Phase::Start, file.key, &path)
                .file_end(irp, 0, 0);
        }
        etl.file_read(irp, file, 0, 4096).file_end(irp, 4096, 0).file_close(irp, file).file_end(irp, 0, 0);
        etl.file_name(Phase::End, file.key, &path);
    }
    etl.volume(r"\Device\HarddiskVolume2\", r"C:\");
}

fn switches(etl: &mut EtlWriter<File>, count: u64, random: &mut Rng) {
    let mut running = [0; CPUS as usize];
    for switch in 1..=count as i64 {
        let cpu = random.u16(..CPUS);
        let old = running[usize::from(cpu)];
        running[usize::from(cpu)] = (old + random.u32(1..THREADS_PER_CPU)) % THREADS_PER_CPU;
        etl.at(switch * STEP_NS).on_cpu(cpu).by(PID, tid(cpu, running[usize::from(cpu)]));
        etl.switch_from(tid(cpu, old), Leaves::Waiting("UserRequest"));
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (path, write, count): (_, fn(&mut _, _, &mut _), _) = match &arguments[..] {
        [path, kind, count] if kind == "files" => (path, files, count),
        [path, kind, count] if kind == "switches" => (path, switches, count),
        _ => return Err("usage: generate_events OUT.etl files|switches COUNT".into()),
    };
    let mut etl = EtlWriter::new(File::create(path)?, Options { cpus: CPUS, ..Options::default() });
    etl.process(Phase::AtStart, PID, 4, "build.exe", "build.exe");
    for thread in 0..u32::from(CPUS) * THREADS_PER_CPU {
        etl.thread(Phase::AtStart, PID, tid(0, thread), "");
    }
    write(&mut etl, count.parse()?, &mut Rng::with_seed(1));
    etl.finish()?;
    Ok(())
}

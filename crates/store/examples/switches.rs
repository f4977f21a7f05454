//! Writes a trace of a server's context switches, for the benchmark of `explain`: `switches FILE SWITCHES`.
//!
//! Sixty-four workers queue for one mutex, which causes half of the switches. Sixteen clients each call a helper over a
//! socket, which causes the rest.

use tracewell_base::Progress;
use tracewell_model::tables::{Process, Sample, SampleKind, Slice, Thread, Wait, awaited};
use tracewell_model::{Address, StackId, ThreadId, TraceWriter};

const WORKERS: i64 = 64;
const CLIENTS: i64 = 16;
const TURN_NS: i64 = 20_000;
const READY_NS: i64 = 2_000;
const SAMPLE_NS: i64 = 1_000_000;
const STACKS: usize = 200;

/// Threads that take turns: each runs, wakes the next, and waits.
struct Ring {
    threads: Vec<ThreadId>,
    /// For each thread, its wait without its times and its stack.
    waits: Vec<Wait>,
    turn_ns: i64,
}

fn stacks(writer: &mut TraceWriter, innermost: &str) -> Vec<Option<StackId>> {
    let stack = |number| {
        let names = ["server!main".into(), format!("server!handler{number}"), innermost.to_owned()];
        let frames = names.map(|name: String| writer.named_frame(&name));
        writer.stack_of(None, frames)
    };
    (0..STACKS).map(stack).collect()
}

fn rings(writer: &mut TraceWriter) -> Vec<Ring> {
    let process =
        Some(writer.add_process(Process { pid: Some(1), name: Some("server".into()), ..Process::default() }));
    let [mutex, reply, request] =
        [awaited::MUTEX, awaited::REPLY, awaited::REQUEST].map(|name| Some(writer.name(name)));
    let mut ring = |waits: Vec<Wait>, turn_ns| {
        let mut thread = || {
            writer.add_thread(Thread {
                tid: Some(writer.names.threads.len() as u32 + 1),
                process,
                ..Thread::default()
            })
        };
        Ring { threads: waits.iter().map(|_| thread()).collect(), waits, turn_ns }
    };
    let on = |awaited| Wait { awaited, ..Wait::default() };
    let mut rings =
        vec![ring(vec![Wait { address: Some(Address(0x1000)), ..on(mutex) }; WORKERS as usize], TURN_NS)];
    rings.extend((0..CLIENTS).map(|_| ring(vec![on(reply), on(request)], CLIENTS * TURN_NS)));
    rings
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [file, switches] = &std::env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: switches FILE SWITCHES".into());
    };
    let mut writer = TraceWriter::default();
    let mut random = fastrand::Rng::with_seed(1);
    let kind = writer.sample_kind(&SampleKind::cpu());
    let [running, locking, receiving] =
        ["server!compute", "libc!pthread_mutex_lock", "libc!recv"].map(|name| stacks(&mut writer, name));
    let rings = rings(&mut writer);
    for step in 0..switches.parse::<i64>()? / 2 {
        for ring in [&rings[0], &rings[1 + (step % CLIENTS) as usize]] {
            let (count, time_ns) = (ring.threads.len(), step * TURN_NS);
            let position = (time_ns / ring.turn_ns) as usize % count;
            let (thread, ran_ns) = (Some(ring.threads[position]), ring.turn_ns - READY_NS);
            writer.push(&Slice {
                time_ns,
                duration_ns: ran_ns,
                thread,
                cpu: None,
                priority: None,
                clipped: false,
            });
            if random.i64(0..SAMPLE_NS) < ran_ns {
                let stack = running[random.usize(..STACKS)];
                writer.push(&Sample {
                    thread,
                    stack,
                    ..Sample::new(time_ns + random.i64(0..ran_ns), kind, SAMPLE_NS as f64)
                });
            }
            writer.push(&Wait {
                time_ns: time_ns + ran_ns,
                duration_ns: ring.turn_ns * count as i64 - ran_ns,
                thread,
                ready_ns: Some(READY_NS),
                waker: Some(ring.threads[(position + count - 1) % count]),
                stack: if count > 2 { locking[random.usize(..STACKS)] } else { receiving[position] },
                ..ring.waits[position]
            });
        }
    }
    tracewell_store::save(writer, file.as_ref(), &Progress::default())?;
    Ok(())
}

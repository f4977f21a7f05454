//! Writes a trace of CPU slices of random threads, for the pivot's benchmark: `slices FILE ROWS THREADS`.

use tracewell_base::Progress;
use tracewell_model::TraceWriter;
use tracewell_model::tables::{Process, Slice, Thread};

const THREADS_IN_A_PROCESS: u32 = 20;
const CPUS: i64 = 16;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [file, rows, threads] = &std::env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: slices FILE ROWS THREADS".into());
    };
    let mut writer = TraceWriter::default();
    let mut random = fastrand::Rng::with_seed(1);
    let thread = |tid: u32| {
        let pid = tid / THREADS_IN_A_PROCESS + 1;
        let row = Process { pid: Some(pid), name: Some(format!("app{pid}")), ..Process::default() };
        let process = writer.find_process(pid).unwrap_or_else(|| writer.add_process(row));
        writer.add_thread(Thread { tid: Some(tid + 1), process: Some(process), ..Thread::default() })
    };
    let threads: Vec<_> = (0..threads.parse()?).map(thread).collect();
    for row in 0..rows.parse::<i64>()? {
        let time_ns = row * 10_000;
        let duration_ns = random.i64(1000..CPUS * 10_000);
        let thread = random.choice(&threads).copied();
        let cpu = Some((row % CPUS) as u16);
        writer.push(&Slice { time_ns, duration_ns, thread, cpu, priority: None, clipped: false });
    }
    tracewell_store::save(writer, file.as_ref(), &Progress::default())?;
    Ok(())
}

use std::path::Path;

use tracewell_base::Progress;
use tracewell_model::tables::{Process, Sample, SampleKind, Thread, Wait};
use tracewell_model::{Departure, Scheduler, Trace, TraceWriter};
use tracewell_store::journal::{Journal, Parts};

const STEP_NS: i64 = 1_000_000;

/// A server that waits from the start, and in each step a short process with 100 samples in its own function.
fn record(folder: &Path, ring_bytes: Option<u64>, steps: i64) -> Journal {
    let mut journal = Journal::create(folder.into(), ring_bytes, None).unwrap();
    let writer = &mut TraceWriter::for_journal();
    let mut scheduler = Scheduler::default();
    let mut random = fastrand::Rng::with_seed(1);
    let mut server =
        writer.add_process(Process { pid: Some(1), name: Some("server".into()), ..Process::default() });
    let mut sleeper = writer.thread_in(server, 1);
    let frame = writer.named_frame("sleep");
    scheduler.block(0, sleeper, Departure { stack: Some(writer.stack(None, frame)), ..Departure::default() });
    for step in 0..steps {
        let start_ns = step * STEP_NS;
        let end_ns = (step + 1) * STEP_NS;
        let name = format!("step {step}");
        let frame = writer.named_frame(&name);
        let stack = Some(writer.stack(None, frame));
        let kind = writer.sample_kind(&SampleKind::cpu());
        let child = Process {
            parent: Some(server),
            name: Some(name),
            start_ns: Some(start_ns),
            ..Process::default()
        };
        let child = writer.add_process(child);
        let thread = Some(writer.add_thread(Thread { process: Some(child), ..Thread::default() }));
        for _ in 0..100 {
            writer.push(&Sample { thread, stack, ..Sample::new(random.i64(start_ns..end_ns), kind, 1.0) });
        }
        (writer.names.processes[server].cpu_ns, writer.manifest.duration_ns) = (Some(end_ns), end_ns);
        journal.flush(writer, |writer| scheduler.clone().finish(writer, end_ns));
        if step % 10 == 9 && step + 1 < steps {
            journal.next_generation(writer, (&[server], &[sleeper]), |ids, writer| {
                (server, sleeper) = (ids.processes[server].unwrap(), ids.threads[sleeper].unwrap());
                scheduler.carry(ids, writer);
            });
        }
    }
    journal.snapshot().unwrap();
    journal
}

fn read(folder: &Path) -> tracewell_store::Result<Trace> {
    Parts::in_folder(folder)?.read(folder, &Progress::default())
}

/// Returns the number of steps that the trace holds.
fn assert_consistent(trace: &Trace) -> i64 {
    let names = &trace.names;
    let duration_ns = trace.manifest.duration_ns;
    let steps = duration_ns / STEP_NS;
    assert_eq!(
        (names.processes.len() as i64, names.processes.first().unwrap().cpu_ns),
        (steps + 1, Some(duration_ns))
    );
    let leaf =
        |stack: Option<_>| names.text(names.frames[names.walk(stack.unwrap()).next().unwrap()].name.unwrap());
    let samples = trace.rows::<Sample>().unwrap();
    assert_eq!(samples.len() as i64, steps * 100);
    for sample in samples {
        let process = names.process_of(sample.thread.unwrap()).unwrap();
        assert_eq!(process.name.as_deref(), Some(leaf(sample.stack)));
        assert_eq!(names.processes[process.parent.unwrap()].pid, Some(1));
    }
    let [wait] = trace.rows::<Wait>().unwrap()[..] else { panic!("expected one wait") };
    assert_eq!(
        (wait.time_ns, wait.duration_ns, wait.clipped, leaf(wait.stack)),
        (0, duration_ns, true, "sleep")
    );
    steps
}

#[test]
fn generations_read_as_one_trace_while_the_journal_is_open() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().join("journal");
    let _journal = record(&folder, None, 35);
    assert_eq!(assert_consistent(&read(&folder).unwrap()), 35);
}

#[test]
fn a_ring_keeps_its_size_and_every_name_that_is_left_in_use() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().join("journal");
    record(&folder, Some(50_000), 200);
    let bytes: u64 = folder.read_dir().unwrap().map(|entry| entry.unwrap().metadata().unwrap().len()).sum();
    assert!((25_000..=50_000).contains(&bytes), "{bytes}");
    assert!((10..100).contains(&assert_consistent(&read(&folder).unwrap())));
}

#[test]
#[cfg(unix)]
fn a_journal_is_its_owners_alone_and_follows_no_link_put_in_its_place() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let parent = tempfile::tempdir().unwrap();
    let [folder, moved, other] = ["journal", "moved", "other"].map(|name| parent.path().join(name));
    let mut journal = record(&folder, None, 5);
    let first = "00000000.generation";
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([mode(&folder), mode(&folder.join(first))], [0o700, 0o600]);

    std::fs::create_dir(&other).unwrap();
    std::fs::write(other.join(first), "another's").unwrap();
    std::fs::rename(&folder, &moved).and_then(|()| symlink(&other, &folder)).unwrap();
    let writer = &mut TraceWriter::for_journal();
    journal.next_generation(writer, (&[], &[]), |_, _| {});
    journal.flush(writer, |_| {});
    let parts = journal.snapshot().unwrap();
    assert!(journal.sizes().failure().is_some());
    assert_eq!(parts.read(parent.path(), &Progress::default()).unwrap().rows::<Sample>().unwrap().len(), 500);
    parts.remove_with_folder();
    assert_eq!(
        (other.read_dir().unwrap().count(), &*std::fs::read(other.join(first)).unwrap()),
        (1, &b"another's"[..])
    );
}

#[test]
fn a_damaged_journal_gives_what_came_before_and_says_so() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().join("journal");
    record(&folder, None, 15);
    let last = folder.join("00000001.generation");
    let bytes = std::fs::read(&last).unwrap();
    for place in (0..bytes.len()).step_by(97) {
        let mut flipped = bytes.clone();
        flipped[place] ^= 0x55;
        for damaged in [&bytes[..place], &flipped] {
            std::fs::write(&last, damaged).unwrap();
            let trace = read(&folder).unwrap();
            let samples = trace.rows::<Sample>().unwrap().len() as i64;
            assert!(samples >= 1000 && samples == trace.manifest.duration_ns / STEP_NS * 100);
        }
    }
    std::fs::write(&last, &bytes[..bytes.len() - 1]).unwrap();
    assert_eq!(read(&folder).unwrap().names.diagnostics[0].name, "journal_cut_short");
}

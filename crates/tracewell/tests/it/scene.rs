//! Writes a trace of one second in which each thread does what a test says.

use tracewell_base::Progress;
use tracewell_model::tables::{Process, Sample, SampleKind, Slice, Thread, Wait};
use tracewell_model::{StackId, ThreadId, TraceWriter};

use crate::support::Sandbox;

pub const MS: i64 = 1_000_000;

pub struct Scene {
    pub writer: TraceWriter,
}

impl Scene {
    /// It starts with what every machine has: a pool of threads that wait throughout, and one that a timer wakes.
    pub fn new() -> Self {
        let mut scene = Self { writer: TraceWriter::default() };
        scene.writer.manifest.duration_ns = 1000 * MS;
        let manager = scene.thread("pool", 90, 90);
        scene.wait(manager, 0..999, "pool!main;libc!epoll_wait", None).run(manager, 999..1000, "pool!main");
        for tid in 91..95 {
            let worker = scene.thread("pool", 90, tid);
            scene.wait(worker, 0..1000, "pool!worker;libc!pthread_cond_wait", Some(manager));
        }
        scene
    }

    pub fn thread(&mut self, name: &str, pid: u32, tid: u32) -> ThreadId {
        let row = Process { pid: Some(pid), name: Some(name.into()), ..Process::default() };
        let process = self.writer.find_process(pid).unwrap_or_else(|| self.writer.add_process(row));
        self.writer.add_thread(Thread { tid: Some(tid), process: Some(process), ..Thread::default() })
    }

    pub fn stack(&mut self, frames: &str) -> Option<StackId> {
        let frames: Vec<_> = frames.split(';').map(|name| self.writer.named_frame(name)).collect();
        self.writer.stack_of(None, frames)
    }

    /// With a sample in each millisecond.
    pub fn run(&mut self, thread: ThreadId, ms: std::ops::Range<i64>, frames: &str) -> &mut Self {
        let (thread, cpu, stack) = (Some(thread), Some(0), self.stack(frames));
        self.writer.push(&Slice {
            time_ns: ms.start * MS,
            duration_ns: (ms.end - ms.start) * MS,
            thread,
            cpu,
            priority: None,
            clipped: false,
        });
        let kind = self.writer.sample_kind(&SampleKind::cpu());
        ms.for_each(|time| {
            _ = self.writer.push(&Sample { thread, cpu, stack, ..Sample::new(time * MS, kind, MS as f64) })
        });
        self
    }

    pub fn blocked(&mut self, thread: ThreadId, ms: std::ops::Range<i64>, frames: &str) -> Wait {
        Wait {
            time_ns: ms.start * MS,
            duration_ns: (ms.end - ms.start) * MS,
            thread: Some(thread),
            ready_ns: Some(0),
            stack: self.stack(frames),
            ..Wait::default()
        }
    }

    /// With no waker, a timer ends it.
    pub fn wait(
        &mut self,
        thread: ThreadId,
        ms: std::ops::Range<i64>,
        frames: &str,
        waker: Option<ThreadId>,
    ) -> &mut Self {
        let woken_by = waker.is_none().then(|| self.writer.name("timer"));
        let wait = Wait { waker, woken_by, ..self.blocked(thread, ms, frames) };
        self.writer.push(&wait);
        self
    }

    /// Makes this thread the command that was recorded.
    pub fn launch(&mut self, thread: ThreadId) {
        let names = &mut self.writer.names;
        names.threads[thread].start_ns = Some(0);
        names.processes[names.threads[thread].process.unwrap()].start_ns = Some(0);
        self.writer.manifest.command = Some("app".into());
    }

    /// As `a.twl`.
    pub fn save(self) -> Sandbox {
        let sandbox = Sandbox::new();
        tracewell_store::save(self.writer, &sandbox.path("a.twl"), &Progress::default()).unwrap();
        sandbox
    }
}

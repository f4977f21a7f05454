//! `tracewell record`, on small programs whose behaviour is known.
#![cfg(target_os = "linux")]

mod life;
mod limits;
mod names;
mod processes;
mod stacks;

use std::path::PathBuf;
use std::process::Command;

use tracewell_model::Trace;
use tracewell_model::tables::{Process, Sample};

use crate::support::{Outcome, Sandbox};

const TRACEWELL: &str = env!("CARGO_BIN_EXE_tracewell");
const SPLIT: &str = include_str!("../../../../bench/record/split.c");

/// A function for test programs: `spin(ms)` uses that much CPU time in its caller, nearly all in user mode.
const SPIN: &str = r"
#define _GNU_SOURCE
#include <time.h>
#define KEEP __attribute__((noinline))
static inline __attribute__((always_inline)) void spin(long ms) {
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        for (volatile int i = 0; i < 100000; i++) {}
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < ms * 1000000);
}
";

/// A folder in which to build programs and record them.
struct Scene(Sandbox);

impl Scene {
    fn new() -> Self {
        Self(Sandbox::new())
    }

    /// A scene with one program, `./program`.
    fn with(source: &str) -> Self {
        let scene = Self::new();
        scene.compile("program", source, &[]);
        scene
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path(name)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path(""));
        command
    }

    /// Builds C with optimisation and without frame pointers.
    fn compile(&self, name: &str, source: &str, flags: &[&str]) {
        self.0.write("source.c", [SPIN, source].concat());
        let usual = ["-O2", "-fomit-frame-pointer", "-fno-optimize-sibling-calls", "-pthread"];
        let status = self.command("cc").args(usual).args(flags).args(["source.c", "-o", name]).status();
        assert!(status.unwrap().success());
    }

    fn run(&self, arguments: &[&str]) -> Outcome {
        self.0.run(&[&["record"], arguments].concat())
    }

    /// Records a command that must succeed.
    fn record(&self, command: &[&str]) -> Recorded {
        self.trace_after(&self.run(&[&["--"], command].concat()))
    }

    fn trace_after(&self, outcome: &Outcome) -> Recorded {
        assert_eq!(outcome.code, Some(0), "{}", outcome.stderr);
        self.trace()
    }

    fn trace(&self) -> Recorded {
        let input = tracewell_model::Input::open(&self.path("trace.twl")).unwrap();
        Recorded::new(tracewell_store::open(&input).unwrap())
    }
}

struct Recorded {
    trace: Trace,
    samples: Vec<Sample>,
    /// Each sample's function names, outermost first, with `;` before and after each.
    stacks: Vec<String>,
}

impl Recorded {
    fn new(trace: Trace) -> Self {
        let (names, samples) = (&trace.names, trace.rows::<Sample>().unwrap());
        let stacks = samples.iter().map(|sample| {
            let frames: Vec<_> = sample.stack.into_iter().flat_map(|stack| names.walk(stack)).collect();
            frames.into_iter().rev().fold(";".to_owned(), |text, frame| {
                let name =
                    names.frames[frame].name.or(names.symbols(frame).first().map(|symbol| symbol.name));
                text + name.map_or("?", |name| names.text(name)) + ";"
            })
        });
        Self { stacks: stacks.collect(), samples, trace }
    }

    /// How many samples have these consecutive calls, as in `main;work`.
    fn count(&self, calls: &str) -> usize {
        let calls = format!(";{calls};");
        self.stacks.iter().filter(|stack| stack.contains(&calls)).count()
    }

    #[track_caller]
    fn assert_share(&self, calls: &str, least_percent: usize) {
        let (count, all) = (self.count(calls), self.stacks.len());
        let other = self.stacks.iter().rfind(|stack| !stack.contains(calls));
        assert!(
            all >= 20 && count * 100 >= all * least_percent,
            "{count} of {all} in {calls:.99}; {other:?}"
        );
    }

    fn diagnostic(&self, name: &str) -> i64 {
        self.trace.names.diagnostics.iter().find(|row| row.name == name).map_or(0, |row| row.count)
    }

    fn processes(&self, name: &str) -> Vec<&Process> {
        self.trace.names.processes.iter().filter(|row| row.name.as_deref() == Some(name)).collect()
    }
}

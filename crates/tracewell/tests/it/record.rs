//! `tracewell record`, on small programs whose behaviour is known.
#![cfg(target_os = "linux")]

mod background;
mod compat;
mod dotnet;
mod files;
mod findings;
mod flags;
mod heap;
mod languages;
mod life;
mod limits;
mod live;
mod locks;
mod loss;
mod names;
mod overview;
mod processes;
mod providers;
mod purity;
mod scopes;
mod self_test;
mod spans;
mod stacks;
mod unprivileged;
mod without_bpf;

use std::path::PathBuf;
use std::process::Command;

use tracewell_model::tables::{Process, Sample};
use tracewell_model::{NameId, StackId, ThreadId, TimedRow, Trace};

use crate::support::{Outcome, Sandbox};

const TRACEWELL: &str = env!("CARGO_BIN_EXE_tracewell");
const SPLIT: &str = include_str!("../../../../bench/record/split.c");

/// A function for test programs: `spin(ms)` uses that much CPU time in its caller, nearly all in user mode.
const SPIN: &str = r"
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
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

    /// Records `./program` with these options.
    fn record_with(&self, options: &[&str]) -> Recorded {
        self.trace_after(&self.run(&[options, &["--", "./program"]].concat()))
    }

    /// Runs a script that must succeed, in a pid namespace of its own: nothing outlives it, and `--all` sees
    /// nothing else. `tw` is Tracewell, and `await` waits until a command succeeds.
    fn script(&self, script: &str) -> Outcome {
        let functions = r#"tw() { "$0" "$@"; }
            await() { for _ in $(seq 600); do "$@" && return; sleep 0.05; done; false; }"#;
        let mut command = self.command("unshare");
        command.args([
            "--pid",
            "--fork",
            "--mount-proc",
            "sh",
            "-ec",
            &format!("{functions}\n{script}"),
            TRACEWELL,
        ]);
        let outcome = Outcome::of(command.env("TRACEWELL_RUNTIME", self.path("run")));
        assert_eq!(outcome.code, Some(0), "{}{}", outcome.stdout, outcome.stderr);
        outcome
    }

    fn trace_after(&self, outcome: &Outcome) -> Recorded {
        assert_eq!(outcome.code, Some(0), "{}", outcome.stderr);
        self.trace()
    }

    fn trace(&self) -> Recorded {
        self.open("trace.twl")
    }

    fn open(&self, file: &str) -> Recorded {
        let input = tracewell_base::Input::open(&self.path(file)).unwrap();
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
        let mut recorded = Self { samples: trace.rows().unwrap(), stacks: Vec::new(), trace };
        recorded.stacks = recorded.samples.iter().map(|sample| recorded.calls(sample.stack)).collect();
        recorded
    }

    fn calls(&self, stack: Option<StackId>) -> String {
        let names = &self.trace.names;
        let frames: Vec<_> = stack.into_iter().flat_map(|stack| names.walk(stack)).collect();
        frames.into_iter().rev().fold(";".to_owned(), |text, frame| {
            let name = names.frames[frame].name.or(names.symbols(frame).first().map(|symbol| symbol.name));
            text + self.text(name) + ";"
        })
    }

    fn text(&self, name: Option<NameId>) -> &str {
        name.map_or("?", |name| self.trace.names.text(name))
    }

    fn rows<R: TimedRow>(&self, keep: impl Fn(&R) -> bool) -> Vec<R> {
        self.trace.rows().unwrap().into_iter().filter(keep).collect()
    }

    fn is_under(&self, stack: Option<StackId>, calls: &str) -> bool {
        self.calls(stack).contains(&format!(";{calls};"))
    }

    fn process_of(&self, thread: Option<ThreadId>) -> &Process {
        self.trace.names.process_of(thread.unwrap()).unwrap()
    }

    /// How many samples have these consecutive calls, as in `main;work`.
    fn count(&self, calls: &str) -> usize {
        let calls = format!(";{calls};");
        self.stacks.iter().filter(|stack| stack.contains(&calls)).count()
    }

    /// The last function of `calls` was sampled, and never under other callers. A few of its stacks may be broken, as
    /// when a sample falls in a fault on the stack itself.
    #[track_caller]
    fn assert_called_as(&self, calls: &str) {
        let function = format!(";{};", calls.rsplit(';').next().unwrap());
        let others = self
            .stacks
            .iter()
            .filter(|stack| stack.contains(&function) && !stack.contains(&format!(";{calls};")));
        let (broken, wrong): (Vec<_>, Vec<_>) = others.partition(|stack| stack.starts_with(";BROKEN;"));
        assert_eq!(wrong.first(), None, "not {calls:.99}");
        assert!(
            self.count(calls) > 4 * broken.len(),
            "{} in {calls:.99}, and {} broken",
            self.count(calls),
            broken.len()
        );
    }

    fn diagnostic(&self, name: &str) -> i64 {
        self.trace.names.diagnostics.iter().find(|row| row.name == name).map_or(0, |row| row.count)
    }

    fn processes(&self, name: &str) -> Vec<&Process> {
        self.trace.names.processes.iter().filter(|row| row.name.as_deref() == Some(name)).collect()
    }
}

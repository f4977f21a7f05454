//! The functions of Python, Java, Node and Go, and of native code whose names or tables are packed away.

use tracewell_model::tables::FileIo;

use super::unprivileged::{AS_NOBODY, TRACED};
use super::{Recorded, SPLIT, Scene};
use crate::explain::first_finding;

const PYTHON: &str = "/usr/bin/python3";

fn with_split(file: &str) -> Scene {
    let scene = Scene::for_anyone();
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../bench/runtimes");
    scene.0.write(file, std::fs::read(folder.join(file)).unwrap());
    scene
}

impl Scene {
    /// With the interpreter's frames folded away, and without modules.
    fn folded(&self) -> String {
        let text = self.0.text(&["stacks", "trace.twl", "--format", "folded"]);
        let frames = text
            .split_inclusive([';', '\n'])
            .map(|frame| frame.split_once('!').map_or(frame, |(_, name)| name));
        frames.collect()
    }

    fn lines(&self) -> String {
        self.0.text(&["stacks", "trace.twl", "--view", "line", "--top", "0"])
    }
}

/// `count` is called by `sixty`, or by 21 calls of `thirty`, and by nothing else.
#[track_caller]
fn assert_split(scene: &Scene, prefix: &str) {
    let folded = scene.folded();
    let count = format!(";{prefix}count");
    let callers = [format!(";{prefix}sixty{count}"), format!(";{prefix}thirty").repeat(21) + &count];
    // The kernel has functions whose names begin so too.
    let has_count = |stack: &str| [';', ' '].iter().any(|end| stack.contains(&format!("{count}{end}")));
    let whole = || folded.lines().filter(|stack| has_count(stack) && !stack.contains("BROKEN"));
    assert_eq!(whole().find(|stack| !callers.iter().any(|calls| stack.contains(calls))), None);
    assert!(callers.iter().all(|calls| whole().any(|stack| stack.contains(calls))), "{folded:.2000}");
}

#[track_caller]
fn assert_mostly_whole(r: &Recorded) {
    assert!(r.count("BROKEN") * 5 < r.samples.len(), "{} of {}", r.count("BROKEN"), r.samples.len());
}

#[test]
#[ignore = "needs root, setpriv and Python"]
fn python_has_its_functions_and_lines_with_root_and_without() {
    for launcher in [&[], AS_NOBODY, &[AS_NOBODY, TRACED].concat()] {
        let scene = with_split("split.py");
        let r = scene.trace_after(&scene.launch(launcher, &["--", PYTHON, "split.py", "1"]));
        assert_split(&scene, "");
        assert_mostly_whole(&r);
        assert!(scene.lines().contains("split.py!count (split.py:12)"));
        let stacks =
            |more: &[&str]| scene.0.text(&[&["stacks", "trace.twl", "--format", "folded"], more].concat());
        assert!(stacks(&[]).contains("split.py!main;split.py!ten;_hashlib"));
        assert!(
            stacks(&["--interpreter"]).contains("!_PyEval_EvalFrameDefault;split.py!<module>;split.py!main")
        );
    }
}

#[test]
#[ignore = "needs root and Python"]
fn python_frames_are_on_the_waits_and_the_files_of_threads_forks_and_coroutines() {
    let scene = Scene::new();
    scene.0.write(
        "app.py",
        "import asyncio, os, threading, time
ledger = threading.Lock()
def audit(): time.sleep(0.05)
def prüfe():
    for _ in range(6):
        with ledger: audit()
        time.sleep(0.005)
async def save(): await asyncio.sleep(0.1); open('saved', 'w').close()
if os.fork() == 0: asyncio.run(save()); os._exit(0)
threads = [threading.Thread(target=prüfe) for _ in range(4)]
for thread in threads: thread.start()
for thread in threads: thread.join()",
    );
    let r = scene
        .trace_after(&scene.run(&["--preset", "general", "--stacks", "FILE_IO", "--", PYTHON, "app.py"]));
    let told = first_finding(&scene.0, "trace.twl", "long_wait");
    assert!(told.contains("held in app.py!audit") && told.contains("in app.py!prüfe at app.py:6"), "{told}");
    let opened = r.rows(|row: &FileIo| r.text(row.path).ends_with("/saved"));
    assert!(r.is_under(opened[0].stack, "save"), "{}", r.calls(opened[0].stack));
}

#[test]
#[ignore = "needs root and Python"]
fn the_gil_is_a_lock_and_a_python_that_hangs_already_shows_where() {
    let scene = Scene::new();
    scene.0.write(
        "app.py",
        "import threading
def crunch():
    for _ in range(20_000_000): pass
def stay(): open('ready', 'w').close(); threading.Event().wait()
threads = [threading.Thread(target=crunch) for _ in range(2)]
for thread in threads: thread.start()
for thread in threads: thread.join()
stay()",
    );
    scene.script(&format!(
        "tw record --preset waits -- sh -c '{PYTHON} app.py & until [ -e ready ]; do sleep 0.05; done'
         is_stuck() {{ grep -q futex /proc/$1/wchan; }}; pid=$(pidof python3); await is_stuck $pid
         tw record -o hung.twl --pid $pid --duration 0.2"
    ));
    assert!(
        scene.0.text(&["report", "locks", "trace.twl", "--where", "lock = GIL"]).contains("app.py!crunch")
    );
    let waits = scene.0.text(&["stacks", "hung.twl", "--source", "waits", "--format", "folded"]);
    assert!(waits.contains("app.py!<module>;app.py!stay;threading.py!Event.wait"), "{waits}");
}

#[test]
#[ignore = "needs root and a JDK"]
fn java_has_its_methods_and_lines_interpreted_and_compiled() {
    let scene = with_split("Split.java");
    scene.0.tool("javac", &["Split.java"]);
    for mode in ["-Xmixed", "-Xint"] {
        assert_mostly_whole(&scene.record(&["java", mode, "Split", "1"]));
        assert_split(&scene, "Split.");
        assert!(scene.lines().contains("java!Split.sixty (Split.java:22)"));
        assert!(
            scene
                .folded()
                .contains("Deflater.deflateBytesBytes;Java_java_util_zip_Deflater_deflateBytesBytes")
        );
    }
}

#[test]
#[ignore = "needs root and a JDK"]
fn a_monitor_is_explained_in_javas_own_frames() {
    let scene = Scene::new();
    scene.0.write(
        "Bank.java",
        "public class Bank extends Thread {
            static void audit() throws Exception { sleep(100); }
            static synchronized void book() throws Exception { audit(); }
            public void run() { try { for (int i = 0; i < 5; i++) { book(); sleep(5); } } catch (Exception e) {} }
            public static void main(String[] a) { for (int i = 0; i < 4; i++) new Bank().start(); }
        }",
    );
    scene.0.tool("javac", &["Bank.java"]);
    scene.trace_after(&scene.run(&["--preset", "waits", "--", "java", "Bank"]));
    let told = first_finding(&scene.0, "trace.twl", "long_wait");
    assert!(
        told.contains("for the monitor in java!Bank.") && told.contains("held in java!Bank.audit"),
        "{told}"
    );
}

#[test]
#[ignore = "needs root and Node"]
fn node_has_its_functions_interpreted_and_optimised() {
    let scene = with_split("split.js");
    for (flag, line) in [("--opt", 14), ("--no-opt", 12)] {
        assert_mostly_whole(&scene.record(&["node", flag, "--no-maglev", "split.js", "2"]));
        assert_split(&scene, "");
        assert!(scene.lines().contains(&format!("split.js!count (split.js:{line})")));
    }
}

#[test]
#[ignore = "needs root and Go"]
fn stripped_go_has_its_functions_and_lines_with_cgo_and_without() {
    for import in ["", "import \"C\"\n"] {
        let scene = with_split("split.go");
        let source = std::fs::read_to_string(scene.path("split.go")).unwrap();
        scene.0.write("split.go", source.replace("import (", &format!("{import}import (")));
        scene.0.tool("env", &["CGO_ENABLED=1", "CC=cc", "go", "build", "-ldflags=-s -w", "split.go"]);
        assert_mostly_whole(&scene.record(&["./split", "1"]));
        assert_split(&scene, "main.");
        assert!(
            scene.lines().contains(&format!("split!main.sixty (split.go:{})", 30 + import.lines().count()))
        );
    }
}

#[test]
#[ignore = "needs root and Go"]
fn c_code_and_the_clock_stand_below_the_goroutine_that_called_them() {
    let scene = Scene::new();
    scene.0.write(
        "app.go",
        r#"package main
// void grind(void) { for (volatile long step = 0; step < 1000000; step++); }
import "C"
import "time"
func native() { for start := time.Now(); time.Since(start) < time.Second; { C.grind() } }
func clock() { for start := time.Now(); time.Since(start) < time.Second; {} }
func main() { native(); clock() }"#,
    );
    scene.0.tool("env", &["CGO_ENABLED=1", "CC=cc", "go", "build", "app.go"]);
    assert_mostly_whole(&scene.record(&["./app"]));
    let folded = scene.folded();
    for (callee, caller) in [(";grind", ";main.main;main.native;"), (";runtime.nanotime1;", ";main.clock;")] {
        assert!(
            folded.lines().any(|stack| stack.contains(callee) && stack.contains(caller)),
            "{folded:.2000}"
        );
    }
    assert_eq!(folded.lines().find(|stack| stack.contains(";grind") && stack.contains("main.clock")), None);
}

#[test]
#[ignore = "needs root, Python, Node and a JDK"]
fn a_container_is_read_from_outside() {
    for (file, command, prefix) in [
        ("split.py", "python3 split.py", ""),
        ("split.js", "node split.js", ""),
        ("Split.java", "java Split", "Split."),
    ] {
        let scene = with_split(file);
        if file == "Split.java" {
            scene.0.tool("javac", &[file]);
        }
        // Its own pids, and a folder that only it has.
        scene.script(&format!(
            "mkdir inside
             unshare --pid --fork --kill-child --mount-proc sh -c \
                 'mount -t tmpfs none inside; cp ?plit.* inside; cd inside; : > ../ready; PATH=/usr/bin:$PATH exec {command} 4' &
             await test -e ready; sleep 0.5; tw record --pid $!"
        ));
        assert_mostly_whole(&scene.trace());
        assert_split(&scene, prefix);
    }
}

#[test]
#[ignore = "needs root, binutils and xz"]
fn a_stripped_program_has_the_names_in_its_minidebuginfo() {
    let scene = Scene::with(SPLIT);
    scene.script("objcopy --only-keep-debug program names; xz names; strip program; objcopy --add-section .gnu_debugdata=names.xz program");
    scene.record(&["./program", "300"]).assert_called_as("main;descend");
}

#[test]
#[ignore = "needs root"]
fn split_dwarf_and_debug_frame_beside_eh_frame_are_read() {
    let scene = Scene::new();
    let source = "KEEP void work(void) { spin(300); } int main(void) { work(); }";
    scene.compile("program", source, &["-g", "-gsplit-dwarf", "-fno-asynchronous-unwind-tables"]);
    scene.record(&["./program"]).assert_called_as("main;work");
    assert!(scene.folded().contains(";main;work;spin "));
}

#[test]
#[ignore = "needs root, setpriv and Python"]
fn code_that_takes_the_place_of_freed_code_has_its_own_name() {
    for launcher in [&[], AS_NOBODY] {
        let scene = Scene::for_anyone();
        scene.0.write(
            "app.py",
            r"import time
for number in range(10, 20):
    source = f'def f{number}(until):\n while time.thread_time() < until: sum(range(9999))'
    names = {'time': time}
    exec(compile(source, f'm{number}.py', 'exec'), names)
    names[f'f{number}'](time.thread_time() + 0.2)
    names.clear()",
        );
        let r = scene.trace_after(&scene.launch(launcher, &["--", PYTHON, "app.py"]));
        (10..20).for_each(|number| assert!(r.count(&format!("f{number}")) > 0, "{number}"));
    }
}

#[test]
#[ignore = "needs root and Python"]
fn one_wait_for_a_python_lock_is_a_locks_and_an_idle_pool_is_not() {
    let scene = Scene::new();
    scene.0.write(
        "app.py",
        "import queue, threading, time
ledger, jobs, simple = threading.Lock(), queue.Queue(), queue.SimpleQueue()
def audit(): time.sleep(1); ledger.release()
def serve(source): source.get()
for source in (jobs, simple): threading.Thread(target=serve, args=[source]).start()
ledger.acquire(); threading.Thread(target=audit).start(); ledger.acquire()
jobs.put(1); simple.put(1)",
    );
    scene.trace_after(&scene.run(&["--preset", "waits", "--", PYTHON, "app.py"]));
    let long = scene.0.rows(&["sql", "select held_in from locks where duration_ns > 5e8", "trace.twl"]);
    assert_eq!(long, [serde_json::json!({"held_in": "app.py!audit"})]);
}

#[test]
#[ignore = "needs root and Python"]
fn the_start_of_a_thread_is_never_below_a_generator_that_is_thrown_into() {
    let scene = Scene::new();
    scene.0.write(
        "app.py",
        "def inner():
    try: yield
    except KeyError: sum(range(20_000_000)); yield
def outer(): yield from inner()
generator = outer(); next(generator); generator.throw(KeyError())",
    );
    let r = scene.record(&[PYTHON, "app.py"]);
    let below: Vec<&str> =
        r.stacks.iter().filter_map(|stack| Some(stack.split_once(";<module>;")?.1)).collect();
    assert!(r.count("inner") > 0 && below.iter().all(|calls| !calls.contains("__libc_start")));
}

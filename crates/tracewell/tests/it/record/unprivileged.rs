//! Recording where perf events and BPF are refused. The workload must not be able to tell.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use super::{SPLIT, Scene, TRACEWELL};
use crate::support::Outcome;

const REFUSE: &str = include_str!("../../../../../bench/record/refuse.c");

pub const AS_NOBODY: &[&str] = &["setpriv", "--reuid", "65534", "--regid", "65534", "--clear-groups"];
pub const WITHOUT_BPF: &[&str] = &["./refuse", "-b"];
pub const TRACED: &[&str] = &["./refuse"];
pub const POLLED: &[&str] = &["./refuse", "-p"];

impl Scene {
    /// With `./refuse` and `./tracewell`, in a folder that any user may write to.
    pub fn for_anyone() -> Self {
        let scene = Self::new();
        std::fs::set_permissions(scene.path(""), PermissionsExt::from_mode(0o777)).unwrap();
        scene.compile("refuse", REFUSE, &[]);
        // By another process: a file that this one had open for writing could be busy in its other tests' forks.
        if std::fs::hard_link(TRACEWELL, scene.path("tracewell")).is_err() {
            scene.0.tool("cp", &[TRACEWELL, "tracewell"]);
        }
        scene
    }

    fn launcher(&self, launcher: &[&str], arguments: &[&str]) -> Command {
        let mut command = self.command("env");
        command.args(launcher).args(["./tracewell", "record"]).args(arguments);
        command
    }

    pub fn launch(&self, launcher: &[&str], arguments: &[&str]) -> Outcome {
        Outcome::of(&mut self.launcher(launcher, arguments))
    }
}

fn scene_with(source: &str) -> Scene {
    let scene = Scene::for_anyone();
    scene.compile(
        "program",
        source,
        &["-include", "signal.h", "-include", "sys/wait.h", "-include", "assert.h"],
    );
    scene
}

#[test]
#[ignore = "needs root and setpriv"]
fn samples_weigh_no_more_than_the_cpu_time_as_nobody() {
    let scene = scene_with(SPLIT);
    let outcome = scene.launch(&[AS_NOBODY, TRACED].concat(), &["--", "./program", "800"]);
    for expected in ["cannot open perf events", "through ptrace, at 199 Hz", "PERFMON", "heavy"] {
        assert!(outcome.stderr.contains(expected), "{}", outcome.stderr);
    }
    let r = scene.trace_after(&outcome);
    r.assert_called_as("main;descend");
    let weight = |calls| {
        r.samples.iter().filter(|row| r.is_under(row.stack, calls)).map(|row| row.weight).sum::<f64>()
    };
    let (heavy, light) = (weight("heavy"), weight("light"));
    assert!(heavy > light && light > 0.0, "{heavy} and {light}");
    assert!(heavy + light <= r.processes("program")[0].cpu_ns.unwrap() as f64);
}

#[test]
#[ignore = "needs ptrace"]
fn the_status_is_the_commands() {
    let scene = Scene::for_anyone();
    for launcher in [TRACED, POLLED] {
        for (script, expected) in [("exit 3", 3), ("kill -9 $$", 137), ("kill -TRAP $$", 133)] {
            assert_eq!(scene.launch(launcher, &["--", "sh", "-c", script]).code, Some(expected));
            assert_eq!(scene.trace().processes("sh")[0].exit_code, Some(expected.into()));
        }
        assert_eq!(scene.launch(launcher, &["--", "./no-such-program"]).code, Some(127));
    }
}

#[test]
#[ignore = "needs ptrace"]
fn signals_stops_and_waits_work_as_they_do_unrecorded() {
    let scene = scene_with(
        r#"#include <errno.h>
        #include <sys/epoll.h>
        volatile int taken;
        void take(int _) { taken++; }
        void *replace(void *_) { spin(20); execlp("sh", "sh", "-c", "exit 9", NULL); return 0; }
        int main(void) {
            int status, ends[2], poll = epoll_create1(0), child;
            struct epoll_event event;
            signal(SIGUSR1, take);
            for (int i = 0; i < 500; i++) raise(SIGUSR1);
            assert(taken == 500);

            pipe(ends), fcntl(ends[0], F_SETFL, O_NONBLOCK);
            if (!(child = fork())) { raise(SIGSTOP); write(ends[1], "", 1); pause(); }
            assert(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status) && WSTOPSIG(status) == SIGSTOP);
            usleep(200000);
            assert(read(ends[0], &status, 1) == -1);
            kill(child, SIGCONT);
            assert(waitpid(child, &status, WCONTINUED) == child && WIFCONTINUED(status));
            while (read(ends[0], &status, 1) != 1) usleep(1000);
            kill(child, SIGTERM);
            assert(wait(&status) == child && WTERMSIG(status) == SIGTERM);

            // Neither an ignored signal nor a sample ends a wait, and a handled signal does.
            if (!fork()) { usleep(50000); _exit(0); }
            assert(epoll_wait(poll, &event, 1, 300) == 0);
            for (int i = 0; i < 300; i++) { spin(1); assert(epoll_wait(poll, &event, 1, 1) == 0); }
            if (!(child = fork())) for (;;) usleep(20000), kill(getppid(), SIGUSR1);
            assert(epoll_wait(poll, &event, 1, -1) == -1 && errno == EINTR);
            kill(child, SIGKILL);
            waitpid(child, 0, 0);

            pthread_t thread;
            pthread_create(&thread, 0, replace, 0);
            for (;;) pause();
        }"#,
    );
    assert_eq!(Outcome::of(&mut scene.command("./program")).code, Some(9));
    let outcome = scene.launch(TRACED, &["--", "./program"]);
    assert_eq!(outcome.code, Some(9), "{}", outcome.stderr);
    let r = scene.trace();
    let codes = Vec::from_iter(r.trace.names.processes.iter().map(|row| row.exit_code));
    assert_eq!(codes, [None, Some(143), Some(0), Some(137), Some(9)]);
    assert!(
        r.processes("program")[0].cpu_ns > Some(320_000_000)
            && r.processes("sh")[0].cpu_ns < Some(320_000_000)
    );

    let outcome = scene.launch(TRACED, &["--", "dd", "if=/dev/zero", "of=/dev/null", "bs=4M", "count=1000"]);
    assert!(outcome.stderr.contains("1000+0 records in"), "{}", outcome.stderr);
}

#[test]
#[ignore = "needs ptrace"]
fn the_workload_outlives_a_recorder_that_is_killed_or_stops_early() {
    let scene = scene_with(
        r#"volatile int taken;
        void take(int _) { taken++; }
        int main(void) {
            int sent = 0, status;
            signal(SIGUSR1, take);
            fcntl(0, F_SETFL, O_NONBLOCK);
            while (read(0, &status, 1)) {
                for (int i = 0; i < 20; i++) sent++, raise(SIGUSR1);
                if (!fork()) _exit(5);
                assert(wait(&status) > 0 && WEXITSTATUS(status) == 5);
                if (sent == 200) puts("running"), fflush(stdout);
            }
            printf("%d lost\n", sent - taken);
        }"#,
    );
    for limit in [None, Some("--duration=0.3")] {
        let mut command = scene.launcher(TRACED, &[limit.as_slice(), &["--", "./program"]].concat());
        let mut recorder =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (input, mut lines) =
            (recorder.stdin.take(), BufReader::new(recorder.stdout.take().unwrap()).lines());
        assert_eq!(lines.next().unwrap().unwrap(), "running");
        if limit.is_none() {
            recorder.kill().unwrap();
        }
        assert_eq!(recorder.wait().unwrap().code(), limit.map(|_| 0));
        drop(input);
        assert_eq!(lines.next().unwrap().unwrap(), "0 lost");
    }
}

#[test]
#[ignore = "needs root"]
fn running_processes_can_be_polled_and_not_sampled() {
    let scene = Scene::for_anyone();
    scene.script(
        r#"sleep 60 & ./refuse ./tracewell record --pid $! 2>&1 | grep PERFMON; test ! -e trace.twl
        ./refuse ./tracewell record --preset overview --all -- sh -c 'sleep 0.5; true'"#,
    );
    let r = scene.trace();
    let lines = Vec::from_iter(r.processes("sleep").iter().map(|row| row.command_line.as_deref().unwrap()));
    assert_eq!(lines, ["sleep 60", "sleep 0.5"]);
}

//! No recording costs the user a file, and no two recordings mix.

use super::Scene;

const BUSY: &str = "int main(void) { for (;;) { for (int i = 0; i < 200; i++) close(-1); usleep(500); } }";

impl Scene {
    fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.path(file)).unwrap()
    }

    fn command_in(&self, file: &str) -> String {
        self.open(file).trace.manifest.command.unwrap()
    }

    fn files(&self, start: &str) -> Vec<String> {
        let names =
            self.path("").read_dir().unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
        let mut names: Vec<_> = names.filter(|name| name.starts_with(start)).collect();
        names.sort();
        names
    }
}

#[test]
fn a_file_that_is_no_recording_is_replaced_only_by_force() {
    let scene = Scene::new();
    scene.0.write("notes.txt", "mine");
    let refused = scene.run(&["-o", "notes.txt", "--", "touch", "ran"]);
    assert_eq!(refused.code, Some(125));
    assert!(refused.stderr.contains("notes.txt exists and is not a recording"), "{}", refused.stderr);
    assert_eq!((scene.files(""), scene.read("notes.txt")), (vec!["notes.txt".to_owned()], "mine".to_owned()));

    let program = scene.run(&["-o", "notes.txt", "--", "./notes.txt"]);
    assert!(program.stderr.contains("is also an input"), "{}", program.stderr);

    assert_eq!(scene.run(&["-o", "notes.txt", "--force", "--", "true"]).code, Some(0));
    assert_eq!((scene.files("").len(), scene.command_in("notes.txt")), (1, "true".into()));
}

#[test]
fn the_last_recording_is_kept_as_old_but_not_over_a_file_of_the_users() {
    let scene = Scene::new();
    for word in ["1", "2", "3"] {
        scene.record(&["true", word]);
    }
    assert_eq!(["trace.twl", "trace.twl.old"].map(|file| scene.command_in(file)), ["true 3", "true 2"]);
    scene.0.write("trace.twl.old", "mine");
    scene.record(&["true", "4"]);
    assert_eq!(scene.files(""), ["trace.twl", "trace.twl.old", "trace.twl.old.1"]);
    assert_eq!([scene.read("trace.twl.old"), scene.command_in("trace.twl.old.1")], ["mine", "true 3"]);
}

#[test]
fn a_file_that_appears_meanwhile_stays_and_so_does_the_recording() {
    let scene = Scene::new();
    let outcome = scene.run(&["-o", "out.txt", "--", "sh", "-c", "echo result >out.txt"]);
    assert_eq!(outcome.code, Some(0));
    assert!(outcome.stderr.contains("this recording is out-2.txt"), "{}", outcome.stderr);
    assert_eq!(scene.read("out.txt"), "result\n");
    assert_eq!(scene.open("out-2.txt").processes("sh").len(), 1);
}

#[test]
fn a_journal_that_is_there_already_is_left_alone() {
    let scene = Scene::new();
    scene.0.write("trace.twl.journal", "mine");
    assert_eq!(
        scene
            .run(&[
                "--",
                "sh",
                "-c",
                "until test -s $0/*.generation; do sleep 0.1; done; kill -9 $PPID",
                "trace.twl.1.journal"
            ])
            .code,
        None
    );
    let killed = scene.path("trace.twl.1.journal/00000000.generation");
    let before = std::fs::read(&killed).unwrap();
    assert_eq!(scene.record(&["true"]).trace.names.processes.len(), 1);
    assert_eq!((std::fs::read(killed).unwrap(), scene.read("trace.twl.journal")), (before, "mine".into()));
}

#[test]
#[ignore = "needs root"]
fn every_way_of_saving_refuses_a_file_of_the_users_and_goes_on_recording() {
    let scene = Scene::new();
    scene.script(
        r#"for file in notes notes.etl notes.etl.zip; do echo mine >$file; done
        refused() { if "$@" 2>said; then false; fi; grep 'exists and is not' said; }
        refused tw start -o notes; tw start
        refused tw snapshot -o notes; refused tw stop -o notes; tw snapshot; tw snapshot; tw stop
        tw xperf -on PROFILE; tw xperf -start User -on Microsoft-Windows-Kernel-Network
        refused tw xperf -flush -f notes.etl; refused tw xperf -d notes.etl; refused tw xperf -stop User -stop -d notes.etl
        cp trace.twl merged.etl; tw xperf -stop User -stop -d merged.etl; cmp trace.twl merged.etl.old
        refused tw xperf -merge kernel.etl notes.etl
        tw wpr -start CPU; refused tw wpr -stop notes.etl
        refused tw perfview /MaxCollectSec:0.1 collect notes
        test "$(cat notes notes.etl notes.etl.zip | xargs)" = 'mine mine mine'
        tw wpr -stop notes.etl --force; tw info notes.etl; test -e snapshot.twl.old"#,
    );
}

#[test]
#[ignore = "needs root"]
fn stop_never_takes_a_newer_recording_for_its_own() {
    let scene = Scene::new();
    scene.script(
        r#"is() { tw status | grep -q $1; }
        tw start -o a.twl -- sh -c 'until test -s a.twl.journal/*.generation; do sleep 0.1; done; kill -9 $PPID'
        await is stale; tw record -o a.twl -- true newer; tw stop
        tw start -o b.twl -- true ended; await is saved; tw record -o b.twl -- true newer; tw stop -o moved.twl"#,
    );
    assert_eq!(
        ["a.twl", "b.twl", "moved.twl"].map(|file| scene.command_in(file)),
        ["true newer", "true newer", "true ended"]
    );
    assert!(scene.command_in("a-2.twl").contains("kill -9"));
}

#[test]
#[ignore = "needs root"]
fn parts_have_their_size_and_those_of_two_runs_never_mix() {
    let scene = Scene::with(BUSY);
    scene.script(
        r#"rotate() { tw start --on SYSCALL --rotate 256K -o r.twl -- sh -c "./program & : $1; wait"; }
        echo mine >r.2.twl
        rotate first; await test -e r.4.twl; tw stop
        test "$(cat r.2.twl)" = mine; ls r.*twl | wc -l >count
        tw record -o r.twl -- true second
        tw record -o r.9.twl -- true unrelated
        if rotate third; then false; fi"#,
    );
    let (old, current): (Vec<_>, Vec<_>) =
        scene.files("r.").into_iter().partition(|file| file.ends_with(".old"));
    assert_eq!(current, ["r.2.twl", "r.9.twl", "r.twl"]);
    assert_eq!(old.len() + 1, scene.read("count").trim().parse::<usize>().unwrap());
    assert!(old.iter().all(|file| scene.command_in(file).contains("first")));
    for whole in ["r.twl.old", "r.1.twl.old", "r.3.twl.old", "r.4.twl.old"] {
        let bytes = scene.path(whole).metadata().unwrap().len();
        assert!((130_000..520_000).contains(&bytes), "{whole} has {bytes} bytes");
    }

    assert_eq!(scene.run(&["-o", "r.twl", "--", "true"]).code, Some(0));
    assert_eq!(scene.files("r."), ["r.2.twl", "r.9.twl", "r.twl", "r.twl.old"]);
}

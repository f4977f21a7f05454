//! Findings, wait chains, and why a view is empty.

use serde_json::Value;
use tracewell_etl::write::{EtlWriter, Leaves, Options, Phase};
use tracewell_model::tables::{DiskIo, FileIo, Interrupt, Mark, Wait};

use crate::scene::{MS, Scene};
use crate::support::{Outcome, Sandbox, row};

/// Checks the kind of the first finding, and that the command of each runs as it is printed.
#[track_caller]
pub fn first_finding(sandbox: &Sandbox, file: &str, kind: &str) -> String {
    let findings = sandbox.rows(&["explain", file]);
    assert!(findings[0]["kind"] == kind && findings[0]["severity"] == "problem", "{findings:#?}");
    for finding in &findings {
        let line = finding["command"].as_str().unwrap().replacen("tracewell", "\"$0\"", 1);
        assert!(
            !sandbox.tool("sh", &["-c", &line, env!("CARGO_BIN_EXE_tracewell")]).is_empty()
                || finding["kind"] == "missing_symbols"
        );
    }
    format!("{} {}", findings[0]["title"], findings[0]["evidence"])
}

fn planted(kind: &str, plant: impl FnOnce(&mut Scene, tracewell_model::ThreadId)) -> String {
    let mut scene = Scene::new();
    let main = scene.thread("app", 10, 10);
    plant(&mut scene, main);
    first_finding(&scene.save(), "a.twl", kind)
}

#[test]
fn a_healthy_trace_raises_no_alarm() {
    let mut scene = Scene::new();
    let (shell, main) = (scene.thread("sh", 9, 9), scene.thread("app", 10, 10));
    scene.wait(shell, 0..1000, "sh!main;libc!wait4", Some(main));
    for step in 0..10 {
        scene.run(main, step * 100..step * 100 + 30, &format!("app!main;app!step{step}"));
        scene.wait(main, step * 100 + 30..step * 100 + 100, "app!main;libc!nanosleep", None);
    }
    let sandbox = scene.save();
    assert!(sandbox.rows(&["explain", "a.twl"]).iter().all(|finding| finding["severity"] == "note"));
    assert!(sandbox.text(&["explain", "a.twl"]).starts_with("No problem stands out"));
    let unseen = row(&sandbox.rows(&["explain", "a.twl"]), "kind", "not_recorded").clone();
    assert!(
        unseen["title"] == "This trace could not show leaks"
            && unseen["next_step"].to_string().contains("--preset memory")
    );
}

#[test]
fn each_fault_of_the_program_or_the_machine_ranks_first() {
    let told = planted("hot_path", |scene, main| {
        _ = scene.run(main, 0..800, "app!main;app!it's hot").run(main, 800..1000, "app!main")
    });
    assert!(told.contains("app!it's hot takes 80%") && told.contains("called from app!main"), "{told}");

    let told = planted("cpu_starvation", |scene, main| {
        let other = scene.thread("other", 20, 20);
        let wait =
            Wait { preempted: true, ready_ns: Some(800 * MS), ..scene.blocked(main, 0..800, "app!mix") };
        scene.run(main, 800..1000, "app!mix").run(other, 0..800, "other!scan").writer.push(&wait);
        scene.launch(main);
    });
    assert!(told.contains("thread 10 waited 800.0 ms for a CPU, taken by other!scan"), "{told}");

    let told = planted("slow_disk", |scene, main| {
        let [disk, path, woken_by] = ["sda", "/data/big", "disk"].map(|name| Some(scene.writer.name(name)));
        for start in (0..900).step_by(90) {
            scene.writer.push(&DiskIo {
                time_ns: start * MS,
                duration_ns: 80 * MS,
                thread: Some(main),
                disk,
                path,
                ..DiskIo::default()
            });
            let wait = Wait { woken_by, ..scene.blocked(main, start..start + 80, "app!main;libc!read") };
            scene.writer.push(&wait);
        }
    });
    assert!(told.contains("app!main waits 800.0 ms for the disk") && told.contains("libc!read"), "{told}");

    let told = planted("slow_file", |scene, main| {
        for (thread, operation, path) in
            [(scene.thread("cat", 30, 30), "read", "/dev/pts/0"), (main, "flush", "/data/log")]
        {
            let [operation, path] = [operation, path].map(|name| Some(scene.writer.name(name)));
            let call = FileIo {
                duration_ns: Some(6 * MS),
                thread: Some(thread),
                operation,
                path,
                ..FileIo::default()
            };
            (0..100).for_each(|step| _ = scene.writer.push(&FileIo { time_ns: step * 10 * MS, ..call }));
        }
    });
    assert!(told.contains("waits 600.0 ms for fsync of /data/log") && told.contains("100 calls"), "{told}");

    let told = planted("trigger", |scene, _| {
        _ = scene.writer.push(&Mark { time_ns: 900 * MS, text: "Trigger: log:a.log~late".into() })
    });
    assert!(told.contains("900.0 ms") && told.contains("log:a.log~late"), "{told}");

    let told = planted("interrupt_storm", |scene, main| {
        let name = Some(scene.run(main, 0..200, "app!main").writer.name("eth0"));
        (0..1000).for_each(|ms| {
            _ = scene.writer.push(&Interrupt {
                time_ns: ms * MS,
                duration_ns: MS / 3,
                cpu: Some(1),
                name,
                ..Interrupt::default()
            })
        });
    });
    assert!(told.contains("33% of CPU 1") && told.contains("eth0"), "{told}");

    let told = planted("long_wait", |scene, main| {
        for (thread, site) in [(main, "app!first"), (scene.thread("app", 10, 11), "app!second")] {
            let wait = Wait {
                clipped: true,
                ready_ns: None,
                ..scene.blocked(thread, 100..1000, &format!("{site};libc!pthread_mutex_lock"))
            };
            scene.writer.push(&wait);
        }
    });
    assert!(told.contains("deadlock") && told.contains("app!first") && told.contains("app!second"), "{told}");
}

#[test]
fn each_doubt_about_the_data_is_a_problem_beside_the_causes() {
    let doubt = |kind: &str, frames: &str, lost_events| {
        let mut scene = Scene::new();
        let main = scene.thread("app", 10, 10);
        let manifest = &mut scene.run(main, 0..1000, frames).writer.manifest;
        (manifest.records, manifest.lost_events) = (900, lost_events);
        let found = row(&scene.save().rows(&["explain", "a.twl"]), "kind", kind).clone();
        assert_eq!(found["severity"], "problem");
        format!("{} {}", found["title"], found["evidence"])
    };
    assert!(doubt("lost_events", "app!main", 100).contains("100 events lost (10.0%"));
    assert!(doubt("broken_stacks", "BROKEN;app!work", 0).contains("100% of CPU stacks"));
    assert!(doubt("missing_symbols", "app!main;plugin!?", 0).contains("plugin (100%)"));
}

#[test]
fn a_chain_leads_through_processes_to_the_one_that_was_spinning() {
    let mut scene = Scene::new();
    let [front, middle, back] =
        [("front", 10), ("middle", 20), ("back", 30)].map(|(name, pid)| scene.thread(name, pid, pid));
    scene.run(back, 0..900, "back!main;back!spin");
    scene.wait(middle, 0..900, "middle!ask", Some(back)).run(middle, 900..910, "middle!reply");
    scene.wait(front, 0..910, "front!ask", Some(middle)).wait(front, 910..1000, "front!nap", None);
    let sandbox = scene.save();

    let steps = sandbox.rows(&["chain", "a.twl", "--thread", "10"]);
    let lines: Vec<String> = steps
        .iter()
        .map(|step| format!("{} {} {}", step["depth"], step["percent"], step["what"].as_str().unwrap()))
        .collect();
    let expected = [
        "0 100 front (10) thread 10",
        "1 91 waiting for middle (20) thread 20",
        "2 90 waiting for back (30) thread 30",
        "3 90 running in back!spin",
        "2 1 running in middle!reply",
        "1 9 waiting for a timer in front!nap",
    ];
    assert_eq!(lines, expected);
    let verdict = "front (10) thread 10 was held up for 900.0 ms of 1.00 s by back (30) thread 30, which was running in back!spin.";
    assert!(sandbox.text(&["chain", "a.twl"]).starts_with(verdict));
    assert!(first_finding(&sandbox, "a.twl", "hot_path").contains("back!spin takes 90%"));
    assert!(
        sandbox
            .text(&["chain", "a.twl", "--thread", "10", "--from", "0.92"])
            .contains("was waiting for a timer")
    );
}

#[test]
fn a_chain_that_goes_round_ends() {
    let mut scene = Scene::new();
    let (first, second) = (scene.thread("app", 10, 10), scene.thread("app", 10, 11));
    scene.wait(first, 0..1000, "app!a", Some(second)).wait(second, 0..1000, "app!b", Some(first));
    let steps = scene.save().rows(&["chain", "a.twl", "--thread", "10"]);
    assert_eq!(steps.len(), 3);
    assert!(steps[2]["what"].as_str().unwrap().ends_with("closes a circle"));
}

fn status_of_samples(write: impl FnOnce(&mut EtlWriter<std::io::Cursor<Vec<u8>>>)) -> (Value, String) {
    let mut etl = EtlWriter::in_memory(Options::default());
    write(&mut etl);
    let sandbox = Sandbox::with("a.etl", etl.into_bytes());
    let Outcome { stderr, .. } = sandbox.run(&["stacks", "a.etl"]);
    (row(sandbox.json(&["info", "a.etl"])["views"].as_array().unwrap(), "name", "samples").clone(), stderr)
}

#[test]
fn the_four_reasons_for_a_missing_profile_are_told_apart() {
    // PROC_THREAD, LOADER and DISK_IO; then CSWITCH, DPC and INTERRUPT, or PROFILE.
    let (diag, profile) = ([0x307, 0x4084, 0, 0, 0, 0, 0, 0], [0x7, 0x2, 0, 0, 0, 0, 0, 0]);
    let (status, said) = status_of_samples(|etl| _ = etl.group_masks(diag));
    assert!(
        status["why_empty"].as_str().unwrap().contains("Diag and DiagEasy do not include it")
            && said.contains("Diag")
    );
    let remedy = status["remedy"].as_str().unwrap();
    assert!(
        remedy.contains("`xperf -on PROC_THREAD+LOADER+PROFILE -stackwalk Profile`")
            && remedy.contains("`tracewell record --preset cpu")
    );

    let (status, _) = status_of_samples(|etl| _ = etl.group_masks(profile));
    assert!(
        status["why_empty"]
            .as_str()
            .unwrap()
            .contains("no sample arrived: another program, such as an antivirus")
    );

    let (status, said) = status_of_samples(|etl| {
        etl.group_masks(profile).process(Phase::Start, 10, 4, "a.exe", "a").thread(Phase::Start, 10, 11, "");
        etl.image(Phase::Start, 10, 0x1000..0x2000, "a.exe").at(MS).by(10, 11).sample(0x1010);
    });
    assert!(
        status["caveats"][0]["why"] == "PROFILE was enabled without stacks."
            && said.contains("without stacks"),
        "{status}"
    );

    let (status, said) =
        status_of_samples(|etl| _ = etl.at(MS).by(10, 11).sample_with_stack(&[0x1010, 0x1020]));
    assert!(
        status["caveats"].as_array().unwrap().len() == 1 && said.contains("no process or image events"),
        "{status}"
    );
}

#[test]
fn a_thread_that_a_filtered_trace_loses_sight_of_is_not_starved() {
    let mut etl = EtlWriter::in_memory(Options::default());
    // PROC_THREAD, LOADER and CSWITCH.
    etl.group_masks([0x7, 0x4, 0, 0, 0, 0, 0, 0]).process(Phase::Start, 10, 4, "a.exe", "a").thread(
        Phase::Start,
        10,
        11,
        "",
    );
    etl.by(10, 11).switch_from(0, Leaves::Preempted).at(MS).by(0, 0).switch_from(11, Leaves::Preempted);
    etl.at(6000 * MS).thread(Phase::AtEnd, 10, 11, "").by(10, 12).switch_from(0, Leaves::Preempted);
    etl.at(6001 * MS).by(0, 0).switch_from(12, Leaves::Waiting("UserRequest"));
    let sandbox = Sandbox::with("a.etl", etl.into_bytes());
    assert!(sandbox.rows(&["explain", "a.etl"]).iter().all(|finding| finding["kind"] != "cpu_starvation"));
    assert_eq!(row(&sandbox.rows(&["report", "thread_time", "a.etl"]), "tid", 11)["unknown_ns"], 6000 * MS);
    assert!(
        sandbox.run(&["stacks", "a.etl", "--source", "waits"]).stderr.contains("No wake-ups were recorded")
    );
}

//! Tracepoints and probes, and the triggers that watch them.

use tracewell_model::tables::{Event, Mark, Span};

use super::{Recorded, Scene};
use crate::support::row;

/// The note is what `sys/sdt.h` writes.
const PROGRAM: &str = r#"
    KEEP long serve(long request) {
        asm volatile("1: nop; .pushsection .note.stapsdt,\"\",\"note\"; .balign 4; .4byte 8, 3f-2f, 3; .asciz \"stapsdt\";"
            "2: .8byte 1b, 0, 0; .asciz \"shop\", \"order\", \"-8@%0 -4@%1\"; 3: .balign 4; .popsection" :: "r"(-request), "n"(7));
        if (request == 3) usleep(300000);
        return request * 2;
    }
    int main(int argc, char **argv) { for (volatile long i = 0; i < 5; i++) { volatile long answer = serve(i); access("some/file", 0); } }"#;

fn events(r: &Recorded, name: &str) -> Vec<(serde_json::Value, String)> {
    let rows = r.rows(|row: &Event| r.trace.names.event_types[row.event].name == name);
    rows.iter().map(|row| (row.fields.as_ref().unwrap().parse().unwrap(), r.calls(row.stack))).collect()
}

#[test]
#[ignore = "needs root"]
fn each_kind_of_provider_gives_typed_fields() {
    let scene = Scene::with(PROGRAM);
    let specs = [
        "usdt:program:shop:order;stacks",
        "uprobe:program:serve",
        "sched:sched_process_exec",
        "syscalls:sys_enter_access;stacks",
        "sched:sched_process_exit;process=another",
    ];
    let r = scene.record_with(specs.map(|spec| ["--provider", spec]).as_flattened());
    let (fields, calls) = &events(&r, "order")[2];
    assert_eq!(
        (fields.to_string().as_str(), calls.ends_with(";main;serve;")),
        (r#"{"arg0":-2,"arg1":7}"#, true)
    );
    assert!(events(&r, "serve").iter().map(|(fields, _)| fields["arg0"].clone()).eq(0..5));
    assert_eq!(events(&r, "sched_process_exec")[0].0["filename"], "./program");
    let (fields, calls) = events(&r, "sys_enter_access").pop().unwrap();
    assert!(fields["filename"] == "some/file" && calls.contains(";main;"), "{fields} {calls}");
    assert!(events(&r, "sched_process_exit").is_empty());
    assert_eq!(
        events(&scene.record_with(&["--provider", "uretprobe:program:ser*"]), "serve:return")[4].0["result"],
        8
    );

    row(&scene.0.rows(&["providers", "--binary", "program"]), "name", "usdt:program:shop:order");
    row(&scene.0.rows(&["providers", "sched_sw"]), "name", "sched:sched_switch");
    assert_eq!(scene.run(&["--provider", "sched:nothing", "--", "true"]).code, Some(125));
    let checks = scene.0.rows(&["doctor"]);
    for source in ["CSWITCH", "DISK_IO", "NETWORKTRACE", "tracepoints", "USDT and function probes"] {
        assert_eq!(row(&checks, "source", source)["works"], true, "{checks:?}");
    }
}

#[test]
#[ignore = "needs root"]
fn each_kind_of_trigger_stops_a_recording() {
    let scene = Scene::with(PROGRAM);
    for trigger in [
        "pair:uprobe:program:serve;stop=uretprobe:program:serve;over=250ms",
        "event:usdt:program:order;where=arg0<-3",
        "counter:working_set_bytes>4k;for=0.1",
        "log:app.log~ti?meout",
    ] {
        scene.script(&format!(
            "tw record --stop-on '{trigger}' --trigger-delay 0.1 -- sh -c './program; echo Timeout >>app.log; sleep 60'"
        ));
        let r = scene.trace();
        assert!(
            r.rows(|_: &Mark| true)[0].text.contains(trigger) && r.processes("sh")[0].exit_code.is_none()
        );
        assert_eq!(
            r.rows(|span: &Span| span.duration_ns >= 300_000_000).len(),
            usize::from(trigger.starts_with("pair"))
        );
    }
}

#[test]
#[ignore = "needs root"]
fn neither_a_files_name_nor_what_triggered_it_runs_in_the_stop_command() {
    let scene = Scene::new();
    scene.script(
        r#"tw record --stop-on log:app.log~slow --trigger-delay 0 -o '$(touch ran);touch ran' \
            --stop-command 'echo $TRACEWELL_FILE >saved' -- sh -c 'while sleep 0.2; do echo "slow;touch ran" >>app.log; done'"#,
    );
    assert_eq!(std::fs::read_to_string(scene.path("saved")).unwrap(), "$(touch ran);touch ran\n");
    assert!(!scene.path("ran").exists());
}

#[test]
#[ignore = "needs root"]
fn a_missing_log_and_a_trigger_that_never_fired_are_reported() {
    let said = Scene::new().script("tw record --stop-on log:none/app.log~slow -- true").stderr;
    assert!(said.contains("none/app.log does not exist") && said.contains("no trigger fired"), "{said}");
}

#[test]
#[ignore = "needs root"]
fn several_captures_each_run_the_stop_command() {
    let scene = Scene::new();
    scene.script(
        r#"tw record --stop-on log:app.log~slow --trigger-delay 0 --captures 3 --stop-command 'echo $TRACEWELL_FILE >>saved' \
            -- sh -c 'while sleep 0.2; do echo slow >>app.log; done'"#,
    );
    assert_eq!(
        std::fs::read_to_string(scene.path("saved")).unwrap(),
        "trace.twl\ntrace.1.twl\ntrace.2.twl\n"
    );
    assert_eq!(scene.open("trace.2.twl").rows(|_: &Mark| true).len(), 1);
}

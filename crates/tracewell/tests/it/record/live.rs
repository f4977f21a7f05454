//! Looking at a recording while it runs. Each program goes on until the test has seen what it waits for.

use super::Scene;

const TWO_PHASES: &str = r#"
KEEP void early(void) { spin(20); }
KEEP void late(void) { spin(20); }
int main(void) {
    close(creat("started", 0600));
    while (access("switch", F_OK)) { early(); usleep(20000); }
    while (access("stop", F_OK)) { late(); usleep(20000); }
}"#;

#[test]
#[ignore = "needs root"]
fn top_prints_what_is_hot_now_and_saves_what_it_saw() {
    let scene = Scene::with(TWO_PHASES);
    scene.script(
        "tw top -o trace.twl -- ./program > tables &
        await grep -q early tables; touch switch
        await grep -q late tables; touch stop; wait $!",
    );
    let stacks = scene.trace().stacks;
    assert!(["early", "late"].iter().all(|name| stacks.iter().any(|stack| stack.contains(name))));
}

#[test]
#[ignore = "needs root"]
fn top_on_a_terminal_sorts_opens_callers_and_saves() {
    let scene = Scene::with(TWO_PHASES);
    // `script` gives it a pseudo-terminal. Each drawing begins by going to the top left.
    scene.script(
        r#"mkfifo keys
        TERM=xterm script -qefc "stty rows 40 cols 100; exec '$0' top -- ./program" /dev/null < keys > screen &
        exec 3> keys
        shows() { tr -d '\r\n' < screen | sed 's/.*\x1b\[H//' | grep -qP "$1"; }
        press() { printf "$1" >&3; await shows "$2" || { tail -n 40 screen; false; }; }
        press '' 'by own time.*\x1b\[7m[^\x1b]*program!early'
        press ' ' 'paused'
        press '\r' 'Callers of program!early.*program!main'
        press '\177' 'Functions, by own time'
        press o 'Functions, by time with callees'
        press o 'Functions, by name.*\x1b\[7m(?![^\x1b]*program!early)'
        press '\to' 'Waits, by count.*\x1b\[7m'
        press '\r' 'Callers of .*program!main'
        press s 'Saved .*top.twl'
        # Some of these come while it draws.
        for _ in $(seq 200); do printf '`' >&3; sleep 0.001; done
        printf q >&3; wait $!"#,
    );
    assert!(!std::fs::read_to_string(scene.path("screen")).unwrap().contains('`'), "a key was echoed");
    assert!(scene.open("top.twl").count("main;early") > 0);
}

#[test]
#[ignore = "needs root"]
fn top_keeps_its_terminal_from_a_script_and_quitting_ends_the_scripts_children() {
    let scene = Scene::with(TWO_PHASES);
    scene.0.write("run.sh", "if (: < /dev/tty); then touch had-terminal; fi; ./program; touch went-on");
    scene.script(
        r#"mkfifo keys
        TERM=xterm script -qefc "stty rows 40 cols 100; exec '$0' top -- sh run.sh" /dev/null < keys > screen &
        exec 3> keys
        await grep -q early screen; printf q >&3; wait $!
        is_gone() { ! grep -qs '(program) [RS]' /proc/[0-9]*/stat; }
        await is_gone"#,
    );
    assert!(!scene.path("had-terminal").exists() && !scene.path("went-on").exists());
    assert!(!std::fs::read_to_string(scene.path("screen")).unwrap().contains("still running"));
}

#[test]
#[ignore = "needs root"]
fn followed_events_come_while_the_program_runs() {
    Scene::with(TWO_PHASES).script(
        r#"tw record -o trace.twl -- ./program & recorder=$!
        await test -e started
        tw events trace.twl --follow --stacks > events &
        await grep -q early events; touch switch
        await grep -q late events; touch stop; wait $recorder; wait $!"#,
    );
}

#[test]
#[ignore = "needs root"]
fn a_signal_after_the_recording_ends_its_viewer() {
    Scene::new().script(
        "\"$0\" record --live --no-open -o trace.twl -- true 2> said & recorder=$!
        await grep -q Recorded said; await grep -q http://127.0.0.1 said
        is_gone() { ! kill $recorder 2> /dev/null; }
        await is_gone",
    );
}

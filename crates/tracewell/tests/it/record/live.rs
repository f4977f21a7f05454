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
fn followed_events_come_while_the_program_runs() {
    Scene::with(TWO_PHASES).script(
        r#"tw record -o trace.twl -- ./program & recorder=$!
        await test -e started
        tw events trace.twl --follow --stacks > events &
        await grep -q early events; touch switch
        await grep -q late events; touch stop; wait $recorder; wait $!"#,
    );
}

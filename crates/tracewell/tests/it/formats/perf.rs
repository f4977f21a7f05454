//! Fresh recordings by perf itself.

use std::process::Command;

use crate::support::{Outcome, Sandbox, row};

const PROGRAM: &str = r#"
#include <sys/wait.h>
#include <unistd.h>
volatile long sink;
#define KEPT __attribute__((noinline))
KEPT void heavy(void) { for (long i = 0; i < 120000000; i++) sink++; }
KEPT void light(void) { for (long i = 0; i < 40000000; i++) sink--; }
KEPT void work(void) { if (fork()) { heavy(); wait(0); } else light(); sink++; }
int main(void) { work(); sink++; }
"#;

fn shell(sandbox: &Sandbox, line: &str) -> String {
    let outcome = Outcome::of(Command::new("sh").args(["-c", line]).current_dir(sandbox.path("")));
    assert_eq!(outcome.code, Some(0), "{line}: {}", outcome.stderr);
    outcome.stdout
}

#[test]
#[ignore = "needs perf and gcc, and the right to record"]
fn top_functions_agree_with_perf_report() {
    let sandbox = Sandbox::with("app.c", PROGRAM);
    for (compiler, options) in [
        ("-O0", "-g -o data ./app"),
        ("-O0", "-g -z -o data ./app"),
        ("-O0", "-g -o - ./app > data"),
        ("-O2 -fomit-frame-pointer", "--call-graph dwarf -o data ./app"),
    ] {
        shell(
            &sandbox,
            &format!(
                "rm -f data; gcc {compiler} -o app app.c && perf record -qN -e cpu-clock -F 999 {options}"
            ),
        );
        let report = shell(&sandbox, "perf report -i data -q --stdio --no-children -g none -F sample,sym");
        shell(&sandbox, "perf script -i data > text");
        assert!(sandbox.run(&["stacks", "data", "text"]).stderr.contains("counted twice"), "{options}");
        for file in ["data", "text"] {
            let rows = sandbox.rows(&["stacks", file]);
            let count = |name: &str, column: &str| row(&rows, "name", name)[column].as_f64().unwrap();
            let mut all = 0.0;
            for words in report.lines().map(|line| line.split_whitespace().collect::<Vec<_>>()) {
                let [samples, _, function, ..] = words[..] else { continue };
                all += samples.parse::<f64>().unwrap();
                if matches!(function, "heavy" | "light") {
                    assert_eq!(
                        count(&format!("app!{function}"), "exc_count").to_string(),
                        samples,
                        "{options}"
                    );
                }
            }
            assert_eq!(count("ROOT", "inc_count"), all, "{options}: {file}");
            let leaves = count("app!heavy", "exc_count") + count("app!light", "exc_count");
            assert!(count("app!main", "inc_count") >= leaves, "{options}: {file}");
        }
    }
}

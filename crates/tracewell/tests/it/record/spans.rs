//! Probes that read text, and the spans between an entry and its return.

use tracewell_model::tables::{Span, Wait};

use super::Scene;

/// The notes are what `sys/sdt.h` writes. The texts lie on a page that nothing has read.
const PROGRAM: &str = r#"
    #define PROBE(name, text) asm volatile("1: nop; .pushsection .note.stapsdt,\"\",\"note\"; .balign 4; .4byte 8, 3f-2f, 3;" \
        ".asciz \"stapsdt\"; 2: .8byte 1b, 0, 0; .asciz \"shop\", \"" name "\", \"8@%0\"; 3: .balign 4; .popsection" :: "r"(text))
    const char texts[3][1 << 20] = {"select 1", "select slow", "select never"};
    KEEP void read_rows(int ms) { usleep(ms * 1000); }
    __attribute__((noipa)) void query(int ms, const char *text) {
        PROBE("query__start", text);
        if (ms < 0) _exit(0);
        read_rows(ms);
        PROBE("query__done", text);
    }
    KEEP void report(void) { query(300, texts[1]); }
    int main(void) { query(1, texts[0]), report(), query(-1, texts[2]); }"#;

#[test]
#[ignore = "needs root"]
fn the_slowest_call_has_its_text_and_its_whole_stack() {
    let scene = Scene::with(PROGRAM);
    for provider in ["uprobe:program:query;span;text=arg1", "usdt:program:shop:query__start;span;text=arg0"] {
        let r = scene.record_with(&["--preset", "waits", "--provider", provider]);
        let spans = r.rows(|_: &Span| true);
        let told: Vec<_> =
            spans.iter().map(|span| (r.text(span.name), r.text(span.detail), span.clipped)).collect();
        assert_eq!(
            told,
            [("query", "select 1", false), ("query", "select slow", false), ("query", "select never", true)]
        );
        assert!(spans[1].duration_ns >= 300_000_000);
        let longest = r.rows(|wait: &Wait| wait.duration_ns >= 300_000_000);
        assert!(
            r.calls(longest[0].stack).contains(";main;report;query;read_rows;"),
            "{}",
            r.calls(longest[0].stack)
        );
        let verdict = scene.0.text(&["chain", "trace.twl", "--span=SLOW"]);
        assert!(
            verdict.starts_with("query \"select slow\" took")
                && verdict.contains("timer in program!read_rows"),
            "{verdict}"
        );
    }
    // A probe's text is as private as a command line.
    assert!(scene.0.text(&["explain", "trace.twl"]).contains("select slow"));
    scene.0.text(&["convert", "trace.twl", "-o", "scrubbed.twl", "--scrub"]);
    assert!(!scene.0.text(&["explain", "scrubbed.twl"]).contains("select slow"));
    let refused = scene.run(&["--provider", "uprobe:program:query;text=sql", "--", "./program"]);
    assert!(refused.code == Some(125) && refused.stderr.contains("no field `sql`"), "{}", refused.stderr);
}

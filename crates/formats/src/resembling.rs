//! Other tools' text that resembles folded stacks or `perf script`, and would be misread as them.

use std::sync::LazyLock;

use regex::RegexSet;

const PPROF: &str = "`pprof -proto PROGRAM FILE` turns it into a profile that Tracewell reads";
const NO_ADVICE: &str = "Tracewell does not read that format";

/// How each begins, what it is, and what to do.
const KINDS: [(&str, &str, &str); 9] = [
    (
        r"\A--- (?:contention|heap|growth|thread|symbol)\w*\b",
        "a pprof profile in one of its rarer text forms",
        PPROF,
    ),
    (r#"\A(?:0x[0-9a-fA-F]+|sym\d+) ".*" ".*" ".*" \d+\s*\n"#, "Very Sleepy's list of symbols", NO_ADVICE),
    (
        r"\A[\d.]+(?:e-?\d+)?(?: (?:0x[0-9a-fA-F]+|sym\d+))+ *\n",
        "Very Sleepy's list of call stacks",
        NO_ADVICE,
    ),
    (r"\A[\d.]+(?:e-?\d+)?\s*\n0x[0-9a-fA-F]+ [\d.]+", "Very Sleepy's list of addresses", NO_ADVICE),
    (r"\AFilename: .*\s+Duration: [\d.]+\s", "Very Sleepy's summary", NO_ADVICE),
    (r"\A# tracer: \w+", "ftrace's text", NO_ADVICE),
    (
        r"\A(?:[^\n]*;[^\n ]+ \d+ \d+\r?\n){2}(?:[^\n]+ \d+ \d+\r?\n)*[^\n]*\z",
        "folded stacks with two counts, as difffolded.pl writes",
        "Give `tracewell diff` the two files that it was made from",
    ),
    (r#"\A# (?:HELP|TYPE) \w+ |\A\w+\{\w+="[^\n]*"\} "#, "Prometheus's text", NO_ADVICE),
    (
        r"\A(?:Attaching \d+ probes?\.\.\.\s+)?@\w*\[",
        "a map that bpftrace printed, with no stacks",
        "Give the map `kstack` or `ustack` as a key",
    ),
];

static STARTS: LazyLock<RegexSet> =
    LazyLock::new(|| RegexSet::new(KINDS.map(|(start, ..)| start)).expect("the patterns are constants"));

/// Says what the file is, if it is one of these.
pub fn refusal(head: &str) -> Option<String> {
    let (_, name, advice) = KINDS[STARTS.matches(head.trim_start()).into_iter().next()?];
    Some(format!("it is {name}. {advice}"))
}

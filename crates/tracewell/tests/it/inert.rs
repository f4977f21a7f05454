//! Text from a trace stays text: in a terminal, a spreadsheet, a picture and a page.

use tracewell_base::Progress;
use tracewell_model::tables::{Sample, SampleKind};
use tracewell_model::{Id, StackId, ThreadId, TraceWriter};

use crate::every_table;
use crate::support::Sandbox;

const TEXT: &str = "=evil()\u{1b}[2J\u{9b}\u{7}\n=evil(),=evil()</text></td></script><evil>'\"&";

const XPERF_ACTIONS: [&str; 17] = [
    "dumper",
    "tracestats -detail",
    "sysconfig",
    "process -thread -image -withcmdline",
    "process -tree -withcmdline",
    "profile -detail",
    "cswitch -process -thread",
    "readythread -stacks",
    "stack -butterfly 0",
    "diskio -detail",
    "filename",
    "hardfault -file",
    "registry",
    "dpcisr",
    "heap -stacks",
    "marks",
    "readythread -list",
];

fn sandbox() -> Sandbox {
    let (sandbox, mut writer) = (Sandbox::new(), TraceWriter::default());
    every_table::fill(&mut writer, TEXT);
    writer.names.sample_kinds[tracewell_model::SampleKindId::new(0)] = SampleKind::cpu();
    let (thread, stack) = (Some(ThreadId::new(2)), Some(StackId::new(2)));
    writer.push(&Sample { thread, stack, ..Sample::new(500_000, Id::new(0), 1e6) });
    tracewell_store::save(writer, &sandbox.path("a.twl"), &Progress::default()).unwrap();
    sandbox
}

fn run(sandbox: &Sandbox, line: &str) -> String {
    let outcome = sandbox.run(&line.split(' ').collect::<Vec<_>>());
    assert!(outcome.code == Some(0) || outcome.stderr.contains("tracewell: "), "{line}: {}", outcome.stderr);
    assert!(
        !outcome.stderr.contains("is not supported") && !outcome.stderr.contains("unexpected"),
        "{}",
        outcome.stderr
    );
    assert_no_controls(line, &outcome.stderr);
    outcome.stdout
}

#[track_caller]
fn assert_no_controls(command: &str, text: &str) {
    let bad = text.lines().find(|line| line.contains(|letter: char| letter.is_control() && letter != '\t'));
    assert_eq!(bad, None, "{command}");
}

#[test]
fn no_answer_for_people_holds_a_control_character() {
    let sandbox = sandbox();
    let views =
        tracewell_analysis::views::all().map(|view| format!("report {} a.twl --no-symbols", view.name));
    let others = [
        "info a.twl",
        "explain a.twl",
        "events a.twl",
        "chain a.twl",
        "heap a.twl",
        "symbols a.twl -o b.twl",
        "diff a.twl a.twl",
        "stacks a.twl --view tree",
        "stacks a.twl --view line --focus evil",
        "stacks a.twl --format folded",
        "stacks a.twl --process nobody",
        "report events a.twl --by provider,stack",
        "fleet import a.twl -o set",
    ];
    let answers: Vec<_> =
        views.chain(others.map(String::from)).map(|line| (run(&sandbox, &line), line)).collect();
    answers.iter().for_each(|(answer, line)| assert_no_controls(line, answer));
    assert!(answers.iter().filter(|(answer, _)| answer.contains("evil")).count() > 30);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs script, from util-linux"]
fn formats_for_programs_cannot_steer_a_terminal_either() {
    let sandbox = sandbox();
    let shown = |line: &str| {
        let line = format!("'{}' {line}; true", env!("CARGO_BIN_EXE_tracewell"));
        sandbox.tool("script", &["-qc", &line, "/dev/null"])
    };
    for line in
        ["report processes a.twl --format csv", "report marks a.twl --format json", "info a.twl --format csv"]
    {
        let text = shown(line);
        assert!(text.contains("=evil()\\u"), "{line}: {text}");
        assert_no_controls(line, &text);
    }
    assert!(shown("convert a.twl -o - --format folded").contains("standard output is a terminal"));
}

#[test]
fn no_cell_of_a_csv_file_starts_a_formula() {
    let sandbox = sandbox();
    sandbox.write("a.wpaProfile", crate::compat::profiles::WPA_PROFILE);
    let lines = [
        "info a.twl",
        "report processes a.twl",
        "events a.twl",
        "stacks a.twl",
        "report events a.twl --by stack",
    ];
    let mut files = Vec::from(lines.map(|line| run(&sandbox, &format!("{line} --format csv"))));
    for line in ["wpaexporter a.twl -profile a.wpaProfile", "perfview UserCommand SaveCPUStacksAsCsv a.twl"] {
        files.extend(
            run(&sandbox, line).lines().map(|file| std::fs::read_to_string(sandbox.path(file)).unwrap()),
        );
    }
    for text in &files {
        let rows = csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes()).into_records();
        rows.for_each(|row| assert!(!row.unwrap().iter().any(|cell| cell.starts_with('=')), "{text}"));
    }
    assert!(files[..3].iter().all(|text| text.contains("'=evil")) && files.len() == 9);
}

#[test]
fn xperfs_unquoted_reports_hold_no_formula_and_no_control_character() {
    let (sandbox, mut with_text) = (sandbox(), 0);
    for action in XPERF_ACTIONS {
        let text = run(&sandbox, &format!("xperf -i a.twl -a {action}"));
        assert_no_controls(action, &text);
        let is_formula = |line: &&str| {
            line.split(',').any(|cell| cell.trim_start_matches([' ', '"']).starts_with("=evil"))
        };
        match action.starts_with("stack") {
            true => assert!(text.contains("&lt;evil&gt;") && !text.contains("<evil>")),
            false => assert_eq!(text.lines().find(is_formula), None, "{action}"),
        }
        with_text += usize::from(text.contains("evil"));
    }
    assert!(with_text >= 10, "{with_text}");
}

#[test]
fn pictures_and_xml_files_are_well_formed_with_no_element_from_the_trace() {
    let sandbox = sandbox();
    run(&sandbox, "perfview UserCommand DumpEventsAsXml a.twl");
    let events = std::fs::read_to_string(sandbox.path("a.etl.xml")).unwrap();
    let lines = [
        "stacks a.twl --format svg",
        "diff a.twl a.twl --format svg",
        "convert a.twl -o - --format perfview",
    ];
    for text in lines.map(|line| run(&sandbox, line)).into_iter().chain([events]) {
        let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
        let document = roxmltree::Document::parse_with_options(&text, options).unwrap();
        assert!(text.contains("&lt;evil") && !document.descendants().any(|node| node.has_tag_name("evil")));
    }
}

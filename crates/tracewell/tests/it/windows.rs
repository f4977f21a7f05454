//! Recording on real Windows.
#![cfg(windows)]

use crate::support::{Sandbox, row};

const BUSY: &str = "for /L %i in (1,1,300000) do @rem";

#[test]
#[ignore = "needs an elevated prompt"]
fn a_command_is_recorded_with_its_samples_and_the_identities_of_its_images() {
    let sandbox = Sandbox::new();
    for file in ["trace.twl", "trace.etl", "trace.etl.zip"] {
        sandbox.text(&[
            "record",
            "--all",
            "--preset",
            "waits",
            "--provider",
            "etw:Microsoft-Windows-Kernel-Process:10",
            "-o",
            file,
            "--",
            "cmd",
            "/C",
            BUSY,
        ]);
        let processes = sandbox.rows(&["report", "processes", file]);
        assert!(
            processes
                .iter()
                .any(|process| process["command_line"].as_str().is_some_and(|line| line.contains("300000")))
        );
        assert!(row(&sandbox.rows(&["stacks", file, "--process", "cmd", "--no-symbols"]), "name", "ROOT")["inc_count"].as_f64() > Some(20.0));
        assert!(row(&sandbox.rows(&["report", "images", file]), "module", "ntdll")["pdb_guid"].is_string());
        let events = sandbox.rows(&[
            "report",
            "events",
            file,
            "--where",
            "provider = Microsoft-Windows-Kernel-Process",
        ]);
        assert!(events.iter().any(|event| event["fields"]["ProcessID"].is_number()));
    }
}

#[test]
#[ignore = "needs an elevated prompt"]
fn a_ring_in_memory_outlives_the_shell_and_keeps_its_marks() {
    let sandbox = Sandbox::new();
    sandbox.text(&["doctor"]);
    sandbox.text(&["wpr", "-start", "CPU", "-instancename", "test"]);
    sandbox.tool("cmd", &["/C", BUSY]);
    sandbox.text(&["wpr", "-stop", "cpu.etl", "done", "-instancename", "test"]);
    assert_eq!(sandbox.rows(&["report", "marks", "cpu.etl"])[0]["text"], "done");
    assert!(!sandbox.rows(&["report", "samples", "cpu.etl", "--process", "cmd"]).is_empty());
}

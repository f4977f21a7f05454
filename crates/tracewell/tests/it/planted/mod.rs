//! Traces of Windows with a planted cause: each view shows it, and it is the first finding.

mod boot;
mod kernel;
mod screen;

use std::io::Cursor;

use tracewell_base::Guid;
use tracewell_etl::write::{EtlWriter, Event, KernelHeader, Leaves, Options, Payload, Phase};

use crate::explain::first_finding;
use crate::scene::MS;
use crate::support::Sandbox;

const SYSTEM: u32 = 4;
/// Each process has one thread, with its own id, and one image here.
const CODE: u64 = 0x1_0000;
const DRIVER: u64 = 0xFFFF_F800_0000_0000;

struct Machine(EtlWriter<Cursor<Vec<u8>>>);

impl Machine {
    fn new() -> Self {
        let mut machine = Self(EtlWriter::in_memory(Options::default()));
        machine.process(Phase::AtStart, 0, SYSTEM, "System");
        machine.0.image(
            Phase::AtStart,
            0,
            DRIVER..DRIVER + 0x1000,
            r"C:\Windows\System32\drivers\scanner.sys",
        );
        machine
    }

    fn process(&mut self, phase: Phase, ms: i64, pid: u32, name: &str) {
        let etl = self.0.at(ms * MS).by(SYSTEM, SYSTEM);
        etl.process(phase, pid, SYSTEM, name, name).thread(phase, pid, pid, "");
        etl.image(phase, pid, CODE..CODE + 0x1000, &format!(r"C:\{name}"));
    }

    /// What follows is written at this time, by this process's thread.
    fn at(&mut self, ms: i64, pid: u32) -> &mut Self {
        self.0.at(ms * MS).by(pid, pid);
        self
    }

    fn event(&mut self, provider: u128, id: u16, payload: impl FnOnce(Payload) -> Payload) {
        self.versioned(provider, id, 0, payload);
    }

    fn versioned(&mut self, provider: u128, id: u16, version: u8, payload: impl FnOnce(Payload) -> Payload) {
        let payload = payload(self.0.payload());
        self.0
            .event(&Event { provider: Guid::from_u128(provider), id, version, ..Event::default() }, &payload);
    }

    fn kernel(&mut self, hook: u16, payload: impl FnOnce(Payload) -> Payload) {
        let payload = payload(self.0.payload());
        self.0.kernel(KernelHeader::System, hook, 3, &payload);
    }

    /// The first CPU goes from one thread, which waits, to another; 0 is the idle thread.
    fn switch(&mut self, ms: i64, from: u32, reason: &'static str, to: u32) {
        self.at(ms, to)
            .0
            .switch_from(from, if from == 0 { Leaves::Preempted } else { Leaves::Waiting(reason) });
    }

    fn end(mut self, ms: i64) -> Sandbox {
        self.at(ms, SYSTEM).0.mark("end");
        Sandbox::with("a.etl", self.0.into_bytes())
    }
}

/// The first finding's text. The viewer has the same one first, and draws the view.
fn found(sandbox: Sandbox, view: &str, kind: &str) -> String {
    let text = first_finding(&sandbox, "a.etl", kind);
    assert!(!sandbox.rows(&["report", view, "a.etl"]).is_empty());
    #[cfg(feature = "viewer")]
    {
        use serde_json::json;
        sandbox.text(&["convert", "a.etl", "-o", "a.twl"]);
        let viewer = crate::viewer::Viewer::of(sandbox);
        let findings = viewer.ask("findings", &json!({}));
        assert_eq!(findings[0]["kind"], kind, "{findings}");
        let summary = viewer.ask("summary", &json!({}));
        let graph = &crate::support::row(summary["views"].as_array().unwrap(), "name", view)["graph"];
        let (route, parts) =
            if graph["kind"] == "lanes" { ("lanes", "lanes") } else { ("timeline", "series") };
        let drawn = viewer.ask(route, &json!({"view": view, "split": graph["by"], "width": 10}));
        assert!(drawn[parts].as_array().is_some_and(|parts| !parts.is_empty()), "{graph} {drawn}");
    }
    text
}

fn assert_says(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{text}");
}

fn assert_lacks(sandbox: &Sandbox, kind: &str) {
    let findings = sandbox.rows(&["explain", "a.etl"]);
    assert!(findings.iter().all(|finding| finding["kind"] != kind), "{findings:#?}");
}

/// What wpaexporter writes for these columns of the table whose GUID begins so.
fn exported(sandbox: &Sandbox, guid: &str, columns: &[&str]) -> String {
    let columns: String =
        columns.iter().map(|name| format!(r#"<Column Name="{name}" IsVisible="true"/>"#)).collect();
    let graph =
        format!(r#"<Graph Guid="{guid}"><Preset Name="P" KeyColumnCount="0">{columns}</Preset></Graph>"#);
    let views = format!("<Views><View><Graphs>{graph}</Graphs></View></Views>");
    sandbox.write(
        "p.wpaProfile",
        format!("<WpaProfileContainer><Content>{views}</Content></WpaProfileContainer>"),
    );
    sandbox.text(&["wpaexporter", "-i", "a.etl", "-profile", "p.wpaProfile", "-outputfolder", guid]);
    let file = std::fs::read_dir(sandbox.path(guid)).unwrap().next().unwrap().unwrap();
    std::fs::read_to_string(file.path()).unwrap()
}

/// These columns of a view's rows.
fn cells(sandbox: &Sandbox, columns: &str, rest: &str) -> serde_json::Value {
    let rows = sandbox.rows(&["sql", &format!("select {columns} from {rest}"), "a.etl"]);
    rows.iter().map(|row| row.as_object().unwrap().values().cloned().collect::<serde_json::Value>()).collect()
}

#[test]
fn each_empty_view_gives_the_wpr_command_that_fills_it() {
    let sandbox = Machine::new().end(10);
    for view in "boot service_starts ui_delays window_focus gpu frames minifilters handles pool cpu_frequency"
        .split(' ')
    {
        assert_says(&sandbox.run(&["report", view, "a.etl"]).stderr, &["`wpr -"]);
    }
}

//! `--scrub` leaves no secret, wherever it stands, and keeps what an analysis needs.

use std::io::Read;

use serde_json::{Value, json};
use tracewell_base::{Input, Progress};
use tracewell_model::tables::{Counter, Frame, Module, Sample, SampleKind, TIMED, Thread};
use tracewell_model::{
    Column, ColumnDef, FrameId, Id, Kind, Manifest, Row, Table, TraceWriter, each_name_table,
};

use crate::compat::{trace, words};
use crate::every_table::{self, ROWS};
use crate::support::{Sandbox, column};

const MARK: &str = "zq9secret";
/// `#` is where the secret stands.
const PLACES: [&str; 26] = [
    "/home/#/app",
    "/mnt/c/Users/Some #/Big # Folder/app.py",
    "/usr/lib/#/libx.so",
    r"C:\Users\A #\My Work\app.exe",
    r"C:\Windows\Temp\#\x.dll",
    r"\\#\share\team #\plan.dll",
    r"\Device\HarddiskVolume2\Users\#\x.dll",
    "/srv/#/app!main",
    "py::hot:/srv/#/src/app.py",
    "~/#/notes.c",
    "../#/src/app.rs",
    "src/#/app.rs",
    "https://#:#@shop.example/",
    "https://#.example/#/app.js?key=#",
    "GET https://shop.example/api?token=#",
    "file:///home/a%20#/app.js",
    "tool --password #",
    "tool -p# run",
    "tool # #",
    "/usr/bin/tool /home/#",
    "Process64 app (7) Args: #",
    "Cannot log in with #, try again",
    "login(the password is #)",
    "find(\"#\")",
    "token=#",
    "mail #@shop.example",
];

struct Secrets(fastrand::Rng);

impl Secrets {
    fn text(&mut self) -> String {
        PLACES[self.0.usize(..PLACES.len())].replace('#', &format!("{MARK}{}", self.0.u16(..)))
    }

    fn fields(&mut self) -> String {
        let bytes = MARK.as_bytes();
        let nested = json!([{ "text": MARK }, self.text()]);
        json!({ self.text(): 1, "text": self.text(), "word": MARK, "Reason": self.text(), "in": nested, "bytes": bytes })
            .to_string()
    }

    fn column(&mut self, definition: &ColumnDef) -> Column {
        if !matches!(definition.kind, Kind::Text | Kind::Bytes) {
            return every_table::column(definition, "");
        }
        let cells: Vec<_> = (0..ROWS)
            .map(|_| if definition.name == "fields" { self.fields() } else { self.text() })
            .collect();
        Column::Bytes(cells.iter().map(|cell| Some(cell.as_bytes())).collect())
    }

    fn columns(&mut self, table: &Table) -> Vec<Column> {
        table.columns.iter().map(|definition| self.column(definition)).collect()
    }

    fn rows<R: Row, T: From<Vec<R>> + std::ops::Deref<Target = [R]>>(&mut self, table: &mut T) {
        let columns = self.columns(R::TABLE);
        *table = Vec::from_iter((0..ROWS).map(|row| R::decode(&columns, row))).into();
    }

    /// Puts a secret in each field that takes a text or a list of them.
    fn manifest(&mut self) -> Manifest {
        let mut all = serde_json::to_value(Manifest::default()).unwrap();
        let keys = |object: &Value| object.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
        let of_machine = keys(&all["machine"]).into_iter().map(|key| format!("/machine/{key}"));
        for pointer in keys(&all).into_iter().map(|key| format!("/{key}")).chain(of_machine) {
            for secret in [json!(self.text()), json!([self.text()])] {
                let mut changed = all.clone();
                *changed.pointer_mut(&pointer).unwrap() = secret;
                if pointer != "/machine" && serde_json::from_value::<Manifest>(changed.clone()).is_ok() {
                    all = changed;
                }
            }
        }
        serde_json::from_value(all).unwrap()
    }

    fn save(&mut self, sandbox: &Sandbox, name: &str) {
        let mut writer = TraceWriter::default();
        each_name_table!(&mut writer.names, |table| self.rows(table));
        writer.name(&format!("unused {MARK}"));
        writer.stack_of(None, (0..ROWS).map(FrameId::new));
        for (position, table) in TIMED.iter().enumerate() {
            let columns = self.columns(table);
            (0..ROWS).for_each(|row| _ = writer.push_from(position, &columns, row));
        }
        writer.manifest = self.manifest();
        tracewell_store::save(writer, &sandbox.path(name), &Progress::default()).unwrap();
    }
}

/// Everything that a file holds, unpacked.
pub fn content(sandbox: &Sandbox, name: &str) -> String {
    let bytes = std::fs::read(sandbox.path(name)).unwrap();
    let mut text = String::from_utf8_lossy(&bytes).into_owned();
    if name.ends_with(".pprof") {
        let mut plain = Vec::new();
        flate2::read::GzDecoder::new(&bytes[..]).read_to_end(&mut plain).unwrap();
        text += &String::from_utf8_lossy(&plain);
    } else if name.ends_with(".twl") {
        let trace = tracewell_store::open(&Input::from_bytes(name, bytes)).unwrap();
        text += &format!("{:?} {:?}", trace.manifest, trace.names);
        for table in TIMED {
            for group in 0..trace.store.groups(table).len() {
                for column in trace.store.read(table, group, &table.all_columns()).unwrap().columns {
                    text.extend((0..column.len()).filter_map(|row| column.text(row)));
                }
            }
        }
    }
    text
}

#[track_caller]
fn assert_no_secret(sandbox: &Sandbox, name: &str, seed: u64) {
    let text = content(sandbox, name);
    let as_numbers = format!("{:?}", &MARK.as_bytes()[..6]).replace(']', "");
    for secret in [MARK, &as_numbers, &as_numbers.replace(' ', "")] {
        let place = text
            .find(secret)
            .map(|at| &text[text.floor_char_boundary(at.saturating_sub(60))..at + secret.len()]);
        assert_eq!(place, None, "seed {seed}, {name}");
    }
}

#[test]
fn no_secret_in_any_cell_reaches_any_output() {
    let sandbox = Sandbox::new();
    let input = &format!("{MARK}.twl");
    let exports = ["o.folded", "o.pprof", "o.speedscope.json", "o.firefox.json", "o.json", "o.perfView.xml"];
    for seed in 0..40 {
        Secrets(fastrand::Rng::with_seed(seed)).save(&sandbox, input);
        assert!(content(&sandbox, input).matches(MARK).count() > 100);
        let others = exports.into_iter().chain(cfg!(feature = "viewer").then_some("o.html"));
        for output in ["o.twl"].into_iter().chain(others.filter(|_| seed < 4)) {
            sandbox.text(&["convert", input, "--scrub", "--no-symbols", "--force", "-o", output]);
            assert_no_secret(&sandbox, output, seed);
        }
    }
}

#[test]
fn no_place_for_a_secret_survives_in_a_frame_a_thread_a_counter_or_a_module() {
    let mut writer = TraceWriter::default();
    let kind = writer.sample_kind(&SampleKind::cpu());
    for text in PLACES.map(|place| place.replace('#', MARK)) {
        let module = Some(writer.module(&Module::at(&text)));
        let name = writer.name(&text);
        let frame = writer.frame(Frame { module, name: Some(name), address: None });
        let stack = writer.stack_of(None, [frame]);
        writer.push(&Sample { stack, ..Sample::new(0, kind, 1.0) });
        writer.push(&Counter { time_ns: 0, process: None, name, value: 1.0 });
        writer.add_thread(Thread { name: Some(text), ..Default::default() });
    }
    let sandbox = Sandbox::new();
    tracewell_store::save(writer, &sandbox.path("a.twl"), &Progress::default()).unwrap();
    sandbox.text(&words("convert a.twl --scrub --no-symbols -o o.twl"));
    assert_no_secret(&sandbox, "o.twl", 0);
}

#[test]
fn a_scrubbed_trace_gives_the_same_answers() {
    let sandbox = trace();
    sandbox.text(&words("convert a.twl --scrub -o o.twl"));
    for question in [
        "stacks FILE --columns name,exc,inc",
        "report waits FILE --columns process,duration_ns,waker_process,woken_by,stack",
        "report disk_io FILE --columns process,operation,bytes,duration_ns",
    ] {
        let answer = |file| {
            let rows = sandbox.rows(&words(&question.replace("FILE", file)));
            rows.into_iter().filter(|row| !row.to_string().contains("Args:")).collect::<Vec<_>>()
        };
        assert!(!answer("a.twl").is_empty());
        assert_eq!(answer("o.twl"), answer("a.twl"), "{question}");
    }
}

#[test]
fn an_event_keeps_its_numbers() {
    let fields = json!({"url": "https://a/b", "status": 200, "cached": true, "Irp": "0xffab", "Verb": "GET"});
    let event = json!([{"ph": "i", "name": "request", "pid": 1, "tid": 1, "ts": 5, "args": fields}]);
    let sandbox = Sandbox::with("a.json", event.to_string());
    sandbox.text(&words("convert a.json --scrub -o o.twl"));
    assert_eq!(
        column(&sandbox.rows(&words("events o.twl")), "fields"),
        json!([{"status": 200, "cached": true, "Irp": "0xffab", "Verb": "GET"}])
    );
}

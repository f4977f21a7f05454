//! Every reader, given files that are cut or changed, gives a trace or an error: no panic, hang or runaway allocation.
//!
//! The changes are seeded. `TRACEWELL_ROUNDS=100` makes a hundred times as many. Each test leaves its undamaged
//! files, and any that failed, in the target folder's `tmp/damage`.

use std::collections::BTreeMap;
use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use fastrand::Rng;
use tracewell_analysis::Selection;
use tracewell_analysis::views::{all_events, builds};
use tracewell_answers::stacks::StackQuery;
use tracewell_answers::{GroupPath, Loaded, Subject, TimelineQuery};
use tracewell_base::Progress;
use tracewell_engine::{Export, OpenOptions};
use tracewell_etl::write::Layout;
use tracewell_query::Page;
use tracewell_query::graph::Graph;
use tracewell_symbols::{Binary, PdbId, Place, Search, Store};

use crate::support::{CAPS, Outcome, Sandbox, after, corpus};
use crate::{dotnet, files, hand_written, heap, old_formats, samples};

const NUMBERS: [&str; 10] = [
    "0",
    "-1",
    "65536",
    "2147483647",
    "4294967296",
    "9223372036854775807",
    "-9223372036854775808",
    "1e308",
    "-1e308",
    "1e-320",
];

fn damaged(whole: &[u8], random: &mut Rng) -> Vec<u8> {
    let (mut bytes, is_text) = (whole.to_vec(), str::from_utf8(whole).is_ok() && !whole.contains(&0));
    if random.u8(..8) == 0 {
        return whole[..random.usize(..whole.len())].into();
    }
    for _ in 0..if is_text { random.usize(1..3) } else { random.usize(1..12) } {
        let (at, any) = (random.usize(..bytes.len().max(1)), random.u8(..));
        let (end, number_at) =
            (bytes.len().min(at + random.usize(1..=8)), bytes.iter().skip(at).position(u8::is_ascii_digit));
        match (random.u8(..8), number_at.map(|skipped| at + skipped)) {
            (0..5, Some(at)) if is_text => {
                let end = at + bytes[at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
                bytes.splice(at..end, random.choice(NUMBERS).unwrap().bytes());
            }
            (5, _) if is_text => {
                _ = bytes.splice(at..end, random.choice(["", "é", "\n", "表"]).unwrap().bytes())
            }
            (0 | 1, _) => bytes[at..end].iter_mut().take(1).for_each(|byte| *byte ^= 1 << (any % 8)),
            (2, _) if at / 4 * 4 + 8 <= bytes.len() => {
                let extreme =
                    random.choice([i64::MAX, i64::MIN, i64::MIN + 1, 1 << 62, i32::MAX.into()]).unwrap();
                bytes[at / 4 * 4..][..8].copy_from_slice(&extreme.to_le_bytes());
            }
            (6, _) => {
                let from = random.usize(..=bytes.len() - (end - at));
                bytes.copy_within(from..from + end - at, at);
            }
            _ => bytes[at..end].fill(random.choice([0, 0x7F, 0x80, 0xFF, any]).unwrap()),
        }
    }
    bytes
}

fn factor() -> u64 {
    std::env::var("TRACEWELL_ROUNDS").map_or(1, |factor| factor.parse().unwrap())
}

/// The place and the message of the latest panic, on any thread, even one that was caught.
static PANIC: Mutex<Option<(String, String)>> = Mutex::new(None);

struct Trial {
    folder: PathBuf,
    /// By the place of the panic.
    failures: BTreeMap<String, String>,
}

impl Trial {
    /// Runs the calling test again, in a process with a cap on memory and time, and there calls `body`.
    fn run(body: impl FnOnce(&mut Self)) {
        const IS_CAPPED: &str = "TRACEWELL_TEST_IS_CAPPED";
        let test = std::thread::current().name().unwrap().to_owned();
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(test.replace("::", "/"));
        if std::env::var_os(IS_CAPPED).is_none() {
            _ = std::fs::remove_dir_all(&folder);
            let mut again = Command::new(std::env::current_exe().unwrap());
            again.args([&test, "--exact", "--include-ignored", "--nocapture"]).env(IS_CAPPED, "1");
            let caps = CAPS.replace("-t 60", &format!("-t {}", 120 * factor()));
            let Outcome { code, stdout, stderr } = Outcome::of(&mut after(&caps, &again));
            return assert!(
                code == Some(0) && stdout.contains(" 1 passed"),
                "see {folder:?}\n{stdout}{stderr}"
            );
        }
        std::fs::create_dir_all(folder.join("whole")).unwrap();
        let usual = std::panic::take_hook();
        std::panic::set_hook(Box::new(|panic| {
            let place = panic.location().unwrap().to_string();
            PANIC.lock().unwrap().get_or_insert((place, panic.payload_as_str().unwrap_or_default().into()));
        }));
        tracewell_base::silence_contained_panics();
        let mut trial = Self { folder, failures: BTreeMap::new() };
        let outcome = catch_unwind(AssertUnwindSafe(|| body(&mut trial)));
        std::panic::set_hook(usual);
        assert!(
            outcome.is_ok() && trial.failures.is_empty(),
            "{:#?} {:?}",
            trial.failures,
            PANIC.lock().unwrap()
        );
    }

    /// `read` returns whether it got an answer out of the file, which it must for the undamaged one.
    fn damage(&mut self, file: &Path, whole: &[u8], rounds: u64, read: impl Fn(&Path) -> bool) {
        let name = file.file_name().unwrap().to_str().unwrap();
        std::fs::write(self.folder.join("whole").join(name), whole).unwrap();
        for round in 0..=rounds * factor() {
            let bytes = if round == 0 { whole.into() } else { damaged(whole, &mut Rng::with_seed(round)) };
            std::fs::write(file, &bytes).unwrap();
            _ = catch_unwind(AssertUnwindSafe(|| {
                assert!(read(file) || round > 0, "the whole file gives no answer")
            }));
            if let Some((place, message)) = PANIC.lock().unwrap().take() {
                self.failures.entry(place).or_insert_with(|| {
                    std::fs::write(self.folder.join(format!("{round}-{name}")), &bytes).unwrap();
                    format!("{round}-{name}: {message}")
                });
            }
        }
        std::fs::remove_file(file).unwrap();
    }

    fn damage_trace(&mut self, name: &str, whole: &[u8], rounds: u64) {
        self.damage(&self.folder.join(name), whole, rounds, open_and_ask);
    }
}

fn open_and_ask(file: &Path) -> bool {
    let options = OpenOptions { cache_folder: None, ..OpenOptions::default() };
    let Ok(trace) = tracewell_engine::open(&[file.into()], &options, &Progress::default()) else {
        return false;
    };
    use Export::*;
    for format in [Folded, Pprof, Speedscope, Firefox, Chrome, PerfViewXml] {
        _ = tracewell_formats::export(format, &trace, Default::default(), &mut std::io::sink());
    }
    ask(&Loaded::new(trace, vec![file.into()]).into_subject()).unwrap_or(false)
}

/// What the commands and the viewer's first screens ask.
fn ask(subject: &Subject) -> tracewell_answers::Result<bool> {
    let everything = Selection::default();
    let states = subject.view_states()?;
    subject.findings(&everything)?;
    let filled = states.iter().filter(|state| state.count.rows > 0).map(|state| state.view);
    for view in filled.chain([&all_events::ALL_EVENTS, &builds::BUILD]) {
        let whole = GroupPath::whole(view);
        let page = Page { limit: 20, ..Page::default() };
        subject.page_of_rows(&whole, &[], &page)?;
        if let Some(Graph::Lanes(_)) = view.graph {
            subject.lanes(&whole, 20, &page)?;
        }
        if view.graph.is_some() {
            subject.timeline(&whole, &TimelineQuery { split: None, steps: 20, series: 3 })?;
        }
        if let Ok(answer) =
            subject.stacks(&StackQuery { source: Some(view), with_when: true, ..StackQuery::default() })
        {
            answer.rows()?;
        }
    }
    _ = subject.analysis.chain(&Default::default(), &everything);
    Ok(tracewell_model::tables::TIMED.iter().any(|table| subject.analysis.trace.row_count(table) > 0))
}

#[test]
fn windows_traces() {
    Trial::run(|trial| {
        trial.damage_trace("a.etl", &samples::etl(Layout::Sequential, true), 40);
        trial.damage_trace("compressed.etl", &samples::etl(Layout::Compressed, true), 20);
        trial.damage_trace("circular.etl", &samples::etl(Layout::Circular { buffers: 6 }, false), 20);
        trial.damage_trace("a.blg", &samples::blg(), 40);
        trial.damage_trace("a.etl.zip", &files::zipped(&[("a.etl", &samples::blg())]), 40);
    });
}

#[test]
fn other_binary_traces() {
    Trial::run(|trial| {
        let sandbox = Sandbox::with("in", crate::formats::SCRIPT);
        sandbox.text(&["convert", "in", "-o", "a.pb.gz"]);
        let (packed, mut pprof) = (std::fs::read(sandbox.path("a.pb.gz")).unwrap(), Vec::new());
        flate2::read::GzDecoder::new(&packed[..]).read_to_end(&mut pprof).unwrap();
        for (name, whole) in [
            ("a.nettrace", dotnet::runtime_nettrace()),
            ("4.nettrace", samples::old_nettrace(4)),
            ("a.netperf", samples::old_nettrace(3)),
            ("a.gcdump", heap::dump(3, Some(2.5))),
            ("perf.data", samples::perf_data()),
            ("compressed.data", samples::compressed_perf_data()),
            ("a.pb.gz", packed),
            ("a.pb", pprof),
        ] {
            trial.damage_trace(name, &whole, 40);
        }
    });
}

#[test]
fn containers() {
    Trial::run(|trial| {
        let tar = crate::archives::tarred(&[("a.etl", &samples::blg())]);
        trial.damage_trace("a.tar", &tar, 20);
        trial.damage_trace("a.tar.zst", &zstd::encode_all(&tar[..], 1).unwrap(), 20);
        trial.damage_trace("a.diagsession", &crate::archives::diagsession(&samples::blg()), 200);
    });
}

#[test]
#[ignore = "needs 7z and xz"]
fn containers_of_other_packers() {
    Trial::run(|trial| {
        let sandbox = Sandbox::with("a", samples::blg());
        sandbox.tool("7zz", &["a", "a.7z", "a"]);
        sandbox.tool("xz", &["a"]);
        for name in ["a.7z", "a.xz"] {
            trial.damage_trace(name, &std::fs::read(sandbox.path(name)).unwrap(), 100);
        }
    });
}

#[test]
fn a_warning_says_where_the_damage_is() {
    let (etl, nettrace, perf) =
        (samples::etl(Layout::Sequential, true), dotnet::runtime_nettrace(), samples::compressed_perf_data());
    let changed = |whole: &[u8], at: usize| [&whole[..at], &[0xEE; 4], &whole[at + 4..]].concat();
    let last_block = samples::old_nettrace(4).len() - 2 - 16;
    for (content, place) in [
        (etl[..2500].into(), "it ends at offset 2500"),
        (changed(&etl, 2048), "first at offset 2048"),
        (changed(&etl, 3072 + 72), "first at offset 3072"),
        (nettrace[..900].into(), "at offset 900"),
        (changed(&samples::old_nettrace(4), last_block), "first at offset "),
        (perf[..perf.len() - 9].into(), " bytes of records"),
    ] {
        let outcome = Sandbox::with("a", content).run(&["info", "a"]);
        assert!(outcome.code == Some(0) && outcome.stderr.contains(place), "{place}: {}", outcome.stderr);
    }
}

#[test]
fn other_profilers_files() {
    use crate::formats::{firefox, jfr, perfetto, profiles};
    Trial::run(|trial| {
        for (name, whole) in [
            ("android.pftrace", perfetto::android(false)),
            ("compact.pftrace", perfetto::android(true)),
            ("chrome.pftrace", perfetto::chrome()),
            ("a.jfr", jfr::recording()),
            ("a.pstats", profiles::pstats()),
            ("gperftools.prof", profiles::gperftools()),
            ("gecko.json", firefox::gecko().to_string().into()),
        ] {
            trial.damage_trace(name, &whole, 40);
        }
        for (name, text) in profiles::TEXTS {
            trial.damage_trace(name, text.as_bytes(), 30);
        }
    });
}

#[test]
fn our_own_files() {
    Trial::run(|trial| {
        let read = |name| std::fs::read(old_formats::fixture(name)).unwrap();
        trial.damage_trace("a.twl", &read("format-1.twl"), 40);
        let journal = trial.folder.join("journal");
        std::fs::create_dir(&journal).unwrap();
        let whole = read("format-1.journal/00000000.generation");
        trial.damage(&journal.join("00000000.generation"), &whole, 40, |_| open_and_ask(&journal));
    });
}

#[test]
fn text_files() {
    Trial::run(|trial| {
        let sandbox = hand_written::sandbox();
        for (name, text, command, _) in hand_written::kinds() {
            let arguments = hand_written::arguments(command, name);
            let is_trace =
                matches!(arguments[..], ["stacks", file] | ["report", _, file, ..] if file == name);
            match is_trace && !name.contains("scenario") {
                true => trial.damage_trace(name, text.as_bytes(), 40),
                false => {
                    trial.damage(&sandbox.path(name), text.as_bytes(), 10, |_| answers(&sandbox, &arguments))
                }
            }
        }
        sandbox.text(&["convert", "a.twl", "-o", "firefox.json", "--format", "firefox", "--to", "3ms"]);
        trial.damage_trace("firefox.json", &std::fs::read(sandbox.path("firefox.json")).unwrap(), 40);
        let patterns = r"[mine] {%}!{*}=>$2 in $1;@^(?<!a)(\w+){1,2}\1->$&;^helper|app->";
        trial.damage(&sandbox.path("patterns"), patterns.as_bytes(), 10, |file| {
            let list = String::from_utf8_lossy(&std::fs::read(file).unwrap()).replace('\0', "");
            answers(&sandbox, &["stacks", "a.twl", "--group", &list])
        });
    });
}

fn answers(sandbox: &Sandbox, arguments: &[&str]) -> bool {
    let outcome = sandbox.run(arguments);
    assert!(matches!(outcome.code, Some(0..=2)), "{}", outcome.stderr);
    outcome.code == Some(0)
}

#[test]
fn symbol_files() {
    Trial::run(|trial| {
        let (search, zero) = (
            Search { stores: vec![Store::Folder(trial.folder.clone())], ..Search::default() },
            "0".repeat(32),
        );
        let pdb = Some(PdbId { path: "a.pdb", guid: &zero, age: 1, image_bytes: None });
        for (path, whole, pdb) in [
            ("jit-7.dump", samples::jitdump(), None),
            ("perf-7.map", b"1000 100 main\n0x2000 0x10 other name\n".into(), None),
            ("a.pdb", samples::portable_pdb(), pdb),
        ] {
            trial.damage(&trial.folder.join(path), &whole, 500, |_| {
                let (binary, places) = (
                    Binary { path, pdb, ..Binary::default() },
                    [Place::Address(0x1001), Place::Managed { token: 1, il_offset: 0 }],
                );
                let found = search.resolve(&binary, &places, &mut Vec::new()).unwrap_or_default().concat();
                let source =
                    search.find_source(&binary, "src/a.cs", None, &Default::default(), &mut Vec::new());
                found.len() == 1 && source.map_or(found[0].name.clone(), |source| source.text) == "main"
            });
        }
    });
}

#[test]
#[ignore = "needs the corpus"]
fn real_files() {
    Trial::run(|trial| {
        for name in [
            "blg/microsoft-Tx/BasicPerfCounters.blg",
            "chrome/jlfwong-speedscope/Chrome/65/simple.cpuprofile",
            "chrome/jlfwong-speedscope/trace-event/multi-thread-with-samples.json",
            "etl/airbus-cert-etl-parser/lxcore_kernel.etl",
            "etl/guscatalano-findneedle/wpptypes-sample.etl",
            "etl/microsoft-perfview/SelfDescribingSingleEvent.etl",
            "etl/microsoft-perfview/gcevents.etl.zip",
            "nettrace/microsoft-perfview/eventpipe-dotnetcore2.1-linux-x64-tracelogging.netperf.zip",
            "perfdata/google-perf_data_converter/perf.data.branch-4.14",
            "perfdata/google-perf_data_converter/perf.data.group_desc-4.14",
            "perfdata/google-perf_data_converter/perf.data.piped.header_features_aligned-6.12",
            "perfdata/microsoft-LinuxTracepoints/pipe.data",
            "perfscript/microsoft-perfview/mixed_switches.perf.data.dump",
            "perfviewxml/microsoft-perfview/ls.strace.perfview.xml",
            "pprof/google-pprof/sample.cpu",
        ] {
            let mut whole = std::fs::read(corpus().join(name)).unwrap();
            // An archive's checksum would stop nearly every change.
            if let Ok(mut archive) = zip::ZipArchive::new(std::io::Cursor::new(whole.clone())) {
                whole.clear();
                archive.by_index(0).unwrap().read_to_end(&mut whole).unwrap();
            }
            trial.damage_trace(
                name.rsplit('/').next().unwrap(),
                &whole,
                if whole.len() > 100_000 { 5 } else { 20 },
            );
        }
    });
}

//! What each fuzz target does with its bytes. An error is a good outcome; a panic, a hang or a vast allocation is not.
//!
//! `cargo fuzz run -O --sanitizer none etl` works on stable Rust. Put some small files in `corpus/etl` first.

use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Once};

use tracewell_base::{Input, Progress};
use tracewell_etl::Decoding;
use tracewell_etl::write::{EtlWriter, Event, Guid, Options};
use tracewell_formats::{Format, Source};
use tracewell_model::TraceWriter;
use tracewell_model::tables::TIMED;
use tracewell_stacks::{Filter, Patterns};
use tracewell_symbols::{Binary, PdbId, Place, Search, Store};

static FOLDER: LazyLock<tempfile::TempDir> =
    LazyLock::new(|| tempfile::tempdir().expect("a temporary folder"));

/// The engine's own hook would abort at a panic that is contained.
fn allow_contained_panics() {
    static ALLOWED: Once = Once::new();
    ALLOWED.call_once(tracewell_base::silence_contained_panics);
}

fn as_file(name: &str, bytes: &[u8]) -> PathBuf {
    allow_contained_panics();
    let path = FOLDER.path().join(name);
    // Cutting a file to nothing makes some file systems write it out at once.
    _ = std::fs::remove_file(&path);
    std::fs::write(&path, bytes).expect("room in the temporary folder");
    path
}

/// Seals what `read` writes, and reads it back, which is when provisional ids are settled.
fn import<E>(bytes: &[u8], read: impl FnOnce(Input, &mut TraceWriter, &Progress) -> Result<(), E>) {
    allow_contained_panics();
    let mut writer = TraceWriter::default();
    if read(Input::from_bytes("fuzz", bytes.into()), &mut writer, &Progress::default()).is_ok() {
        let trace = writer.seal().expect("any rows can be sealed");
        for table in TIMED {
            for group in 0..trace.store.groups(table).len() {
                trace.store.read(table, group, &table.all_columns()).expect("sealed rows can be read");
            }
        }
    }
}

fn import_etl(bytes: &[u8], decoding: &Decoding) {
    import(bytes, |input, writer, progress| tracewell_etl::import(&[input], decoding, writer, progress));
}

/// With its compressed buffers, TraceLogging, embedded schemas and counter logs.
pub fn etl(bytes: &[u8]) {
    import_etl(bytes, &Decoding::default());
}

pub fn nettrace(bytes: &[u8]) {
    import(bytes, |input, writer, progress| tracewell_dotnet::nettrace::import(&input, writer, progress));
}

macro_rules! profiles {
    ($($name:ident: $format:literal),*) => {$(
        pub fn $name(bytes: &[u8]) {
            tracewell_formats::detect(bytes);
            import(bytes, |input, writer, progress| {
                let source = Source { input: &input, beside: &[], log_options: &Default::default(), progress };
                Format::named($format).expect("a format of this name").import(&source, writer)
            });
        }
    )*};
}

profiles!(gcdump: ".gcdump", heapsnapshot: ".heapsnapshot", perf_data: "perf.data", perf_script: "perf script",
    folded: "folded stacks", pprof: "pprof", json: "JSON", perfview_xml: "PerfView's XML", counter_log: "counter logs");
profiles!(perfetto: "Perfetto", jfr: "JFR", callgrind: "callgrind", pstats: "pstats", gperftools: "gperftools' CPU profiles",
    pprof_text: "pprof's text", ninja_log: ".ninja_log", dtrace: "DTrace", bpftrace: "bpftrace",
    instruments: "Instruments' XML", macos_sample: "macOS sample");

/// The bytes are the content of a segment, since a checksum would stop any change to the file itself.
pub fn journal(bytes: &[u8]) {
    let packed = zstd::bulk::compress(bytes, -5).expect("memory to compress in");
    let header = [packed.len() as u32, crc32fast::hash(&packed), 0].map(u32::to_le_bytes);
    let mut file = b"tracewell journal 1\n".to_vec();
    // Once as the names, and once as the rows.
    file.extend([header.as_flattened(), &packed].concat().repeat(2));
    as_file("00000000.generation", &file);
    let parts = tracewell_store::journal::Parts::in_folder(FOLDER.path()).expect("the journal's folder");
    _ = parts.read(FOLDER.path(), &Progress::default());
}

/// Decodes a few events of the provider that the tests' files describe.
fn decode_with(options: &tracewell_etl::Options) {
    static TRACE: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let provider = Guid::from_u128(0x01020304_0506_0708_090a_0b0c0d0e0f10);
        let mut etl = EtlWriter::in_memory(Options { buffer_size: 1024, ..Options::default() });
        let fields = etl.payload().utf16("tea").u32(2).bytes(&[0xFF; 40]);
        for id in [1, 2] {
            etl.event(&Event { provider, id, opcode: id as u8, ..Event::default() }, &fields);
        }
        etl.message(provider, 10, &fields);
        etl.into_bytes()
    });
    if let Ok(decoding) = options.load() {
        import_etl(&TRACE, &decoding);
    }
}

pub fn manifest(bytes: &[u8]) {
    decode_with(&tracewell_etl::Options { manifests: vec![as_file("a", bytes)], ..Default::default() });
}

pub fn tmf(bytes: &[u8]) {
    decode_with(&tracewell_etl::Options { tmf_files: vec![as_file("a", bytes)], ..Default::default() });
}

pub fn regions(bytes: &[u8]) {
    decode_with(&tracewell_etl::Options { regions_files: vec![as_file("a", bytes)], ..Default::default() });
}

pub fn stack_tags(bytes: &[u8]) {
    _ = tracewell_engine::read_stack_tags(&as_file("a", bytes));
}

fn search() -> Search {
    Search { stores: vec![Store::Folder(FOLDER.path().into())], ..Search::default() }
}

/// A jitdump, a perf map and kallsyms.
pub fn jit_names(bytes: &[u8]) {
    for path in ["jit-7.dump", "perf-7.map"] {
        as_file(path, bytes);
        search().resolve(
            &Binary { path, ..Binary::default() },
            &[0, 0x1001, u64::MAX].map(Place::Address),
            &mut Vec::new(),
        );
    }
    if let Ok(symbols) = tracewell_symbols::KernelSymbols::read(bytes) {
        [0, 0x1001, u64::MAX].into_iter().for_each(|address| _ = symbols.lookup(address));
    }
}

/// Only one whose GUID is zero is read past its tables' sizes.
pub fn portable_pdb(bytes: &[u8]) {
    if !bytes.starts_with(b"BSJB") {
        return;
    }
    as_file("a.pdb", bytes);
    let pdb = PdbId { path: "a.pdb", guid: &"0".repeat(32), age: 1, image_bytes: None };
    let binary = Binary { pdb: Some(pdb), ..Binary::default() };
    let places = [(1, 0), (2, u32::MAX)].map(|(token, il_offset)| Place::Managed { token, il_offset });
    for symbol in search().resolve(&binary, &places, &mut Vec::new()).unwrap_or_default().concat() {
        // Only what the PDB itself holds is wanted, and no file of this machine's.
        if let Some(file) = symbol.file.filter(|file| !Path::new(file).is_absolute()) {
            search().find_source(&binary, &file, None, &Default::default(), &mut Vec::new());
        }
    }
}

/// Blocks are unpacked before their checksums are tested, so those hide nothing from the fuzzer.
pub fn diagsession(bytes: &[u8]) {
    tracewell_etl::diagsession::is_packed(bytes);
    _ = std::io::copy(&mut tracewell_etl::diagsession::Unpacked::new(bytes), &mut std::io::sink());
}

pub fn patterns(bytes: &[u8]) {
    let list = String::from_utf8_lossy(bytes).into_owned();
    for patterns in [
        Patterns { group: vec![list.clone()], ..Patterns::default() },
        Patterns { include: list, ..Patterns::default() },
    ] {
        if let Err(fault) = Filter::new(&patterns) {
            assert!(fault.column() <= fault.list.len());
        }
    }
}

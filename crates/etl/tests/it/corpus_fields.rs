//! Decoded fields and the tables made of them, against captured payloads and PerfView's own dumps.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tracewell_etl::write::{EtlWriter, KernelHeader, Options};
use tracewell_model::Trace;
use tracewell_model::tables::{Counter, DiskIo, Event, Network};

use crate::support::*;

fn corpus(path: &str) -> PathBuf {
    folder("TRACEWELL_CORPUS").join(path)
}

fn real(path: &str, options: &tracewell_etl::Options) -> Trace {
    import_with(&inputs(Path::new(path)), options)
}

/// An integer, however either side spells it.
fn integer(value: &Value) -> Option<i128> {
    let text = value.as_str().map_or_else(|| value.to_string(), |text| text.replace(',', ""));
    match (text.strip_prefix("0x"), &*text.to_lowercase()) {
        (Some(hex), _) => i128::from_str_radix(hex, 16).ok(),
        (_, "true") => Some(1),
        (_, "false") => Some(0),
        _ => text.parse().ok(),
    }
}

fn member<'a>(fields: &'a Value, name: &str) -> Option<&'a Value> {
    fields.as_object()?.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

/// libtrace's names for fields, and ours.
#[rustfmt::skip]
const RENAMED: [(&str, &str); 25] = [
    ("BaseAddress", "ImageBase"), ("ModuleSize", "ImageSize"), ("ImageFileName", "FileName"), ("TThreadId", "ThreadID"),
    ("DirectoryTableBase", "PageDirectoryBase"), ("Source", "SampleSource"), ("Lock", "LockAddress"),
    ("SpareByte", "PriorityDecrement"), ("FileObject", "FileKey"), ("IrpPtr", "Irp"), ("TTID", "IssuingThreadId"),
    ("FileAttributes", "CreateAttributes"), ("OpenPath", "FileName"), ("Offset", "ByteOffset"), ("NtStatus", "Status"),
    ("ExtraInfo", "ExtraInformation"), ("FileName", "FilePath"), ("ReservedFlags", "ClockType"),
    ("SpinLockSpinThreshold", "SpinThreshold"), ("SpinLockContentionSampleRate", "ContentionSampleRate"),
    ("SpinLockAcquireSampleRate", "AcquireSampleRate"), ("SpinLockHoldThreshold", "HoldThreshold"),
    ("SessionNameString", "SessionName"), ("LogFileNameString", "LogFileName"), ("Bias", "UtcOffsetMinutes"),
];

fn agrees_with_libtrace(ours: &Value, name: &str, theirs: &Value) -> bool {
    let renamed = || member(ours, RENAMED.iter().find(|pair| pair.0 == name)?.1);
    let counter = || ours["Counters"].get(name.strip_prefix("Counter")?.parse::<usize>().ok()? - 1);
    let own = member(ours, name).or_else(renamed).or_else(counter).unwrap_or(&Value::Null);
    let own_text = own.as_str().unwrap_or_default();
    let number = integer(theirs).unwrap_or_default();
    match name {
        "TimeZoneInformation" => ["Bias", "StandardName", "DaylightName"]
            .iter()
            .all(|name| agrees_with_libtrace(ours, name, &theirs[name])),
        // Padding, and two pointers into the writer's memory.
        _ if (name.starts_with("Reserved") || name == "Padding") && own.is_null() => true,
        "LoggerName" | "LogFileName" => true,
        "UserSID" => {
            let sid: Vec<u8> = serde_json::from_value(theirs["Sid"].clone()).unwrap();
            let parts = sid[8..].as_chunks().0.iter().map(|&part| format!("-{}", u32::from_le_bytes(part)));
            own_text == format!("S-1-{}{}", sid[7], parts.collect::<String>())
        }
        "daddr" | "saddr" => own_text == std::net::Ipv4Addr::from((number as u32).to_le_bytes()).to_string(),
        "dport" | "sport" => own == (number as u16).swap_bytes(),
        "Stack" => [own, theirs]
            .map(|stack| stack.as_array().unwrap().iter().map(integer).collect::<Vec<_>>())
            .windows(2)
            .all(|both| both[0] == both[1]),
        _ if let Ok(time) = own_text.parse::<jiff::Timestamp>() => {
            time.as_nanosecond() / 100 + 116_444_736_000_000_000 == number
        }
        _ => own == theirs || integer(own).is_some_and(|own| Some(own) == integer(theirs)),
    }
}

#[test]
#[ignore = "needs the corpus"]
fn every_captured_kernel_payload_decodes_to_its_values() {
    let cases: Vec<Value> = serde_json::from_str(&expected("kernel-payloads.json")).unwrap();
    let mut etl = EtlWriter::in_memory(Options::default());
    for (case, time) in cases.iter().zip(1..) {
        let hex = case["payload_hex"].as_str().unwrap();
        let bytes: Vec<u8> =
            (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect();
        let [hook, version] = ["hook_id", "version"].map(|name| case[name].as_u64().unwrap() as u16);
        etl.at(time * MS).with_64_bit_pointers(case["pointer_size"] == 8).kernel(
            KernelHeader::System,
            hook,
            version,
            &bytes,
        );
    }
    let trace = import_with(&[input(etl.into_bytes())], &all_records());
    assert!(diagnostics(&trace).iter().all(|diagnostic| diagnostic.0 != "short_payloads"));
    let events = trace.rows::<Event>().unwrap();
    assert_eq!((cases.len(), events.len()), (181, 182));
    let mut wrong = Vec::new();
    for (case, ours) in cases.iter().zip(events[1..].iter().map(fields)) {
        let differing = case["fields"]
            .as_object()
            .unwrap()
            .iter()
            .filter(|(name, theirs)| !agrees_with_libtrace(&ours, name, theirs));
        wrong.extend(
            differing.map(|(name, theirs)| format!("{}: {name} is {theirs}, not as in {ours}", case["name"])),
        );
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// `None` where the two sides cannot be compared, as when one names a number and the other does not.
fn agrees_with_perfview(own: &Value, theirs: &str) -> Option<bool> {
    let own_text = own.as_str().map_or_else(|| own.to_string(), String::from);
    let (start, is_cut) = theirs.strip_suffix("...").map_or((theirs, false), |start| (start, true));
    if let Some(time) =
        start.get(..17).and_then(|time| jiff::civil::DateTime::strptime("%y/%m/%d %T", time).ok())
    {
        return Some(own_text.starts_with(&time.to_string()));
    }
    // PerfView gives drive letters in events too, and we only in tables.
    if let Some((_, path)) =
        start.split_once(":\\").or(start.split_once("\\\\")).filter(|_| own_text.starts_with('\\'))
    {
        return Some(own_text.replace("SystemRoot", "Windows").contains(path));
    }
    match (integer(own), integer(&theirs.into())) {
        // PerfView shows most integers as signed.
        (Some(own), Some(theirs)) => {
            Some(own == theirs || [8, 16, 32, 64].iter().any(|bits| own - theirs == 1 << bits))
        }
        (Some(_), None) | (None, Some(_)) => None,
        _ if own.is_f64() => {
            Some((own.as_f64()? - theirs.replace(',', "").parse::<f64>().ok()?).abs() < 0.001)
        }
        _ if own.is_array() => None,
        _ => {
            let [own, start] = [&*own_text, start]
                .map(|text| text.replace(", ", "|").replace(['\r', '\n'], " ").trim().to_owned());
            Some(if is_cut {
                own.get(..start.len().min(18)) == start.get(..start.len().min(18))
            } else {
                own == start
            })
        }
    }
}

const KNOWN_DIFFERENCES: [&str; 8] = [
    // PerfView shows something other than the payload's field: the header's pid, a process's name, the options
    // without the disposition, and the bits of a combination that has a name.
    "ImageID ProcessID",
    "Services ProcessName",
    "File/Create CreateOptions",
    "KernelEnableParameters keywords",
    "KernelEnableParameters stacks",
    // It shows 0 and nothing, where the payload has a number and a device's name.
    "IRQ IRQNum",
    "PnP PdoName",
    // No manifest describes this one, so it keeps its bytes.
    "Private/GC/PerHeapHistory has no fields",
];

#[test]
#[ignore = "needs the corpus"]
fn fields_agree_with_perfviews_dumps() {
    let mut compared = 0;
    let mut wrong = Vec::new();
    for name in ["net.4.5.2.x64", "net.4.5.x86", "gcevents", "gcrundownevents", "primitive-types"] {
        let trace = real(&format!("etl/microsoft-perfview/{name}.etl.zip"), &all_records());
        let events = trace.rows::<Event>().unwrap();
        let dump =
            std::fs::read_to_string(corpus(&format!("etl/microsoft-perfview/{name}.baseline.txt"))).unwrap();
        for line in dump.lines().filter_map(|line| line.strip_prefix("EVENT ")) {
            let ((time, title), values) = line
                .split_once(" PID=")
                .and_then(|(head, rest)| Some((head.split_once(": ")?, rest)))
                .unwrap();
            let time_ns = (time.replace(',', "").parse::<f64>().unwrap() * 1e6) as i64;
            let values: Vec<_> = values
                .split("; ")
                .filter_map(|pair| pair.split_once('='))
                .skip_while(|pair| pair.0 != "DataLen")
                .skip(1)
                .collect();
            // Of the events of that microsecond, the one that has most of its values.
            let near = events[events.partition_point(|event| event.time_ns < time_ns - 600)..].iter();
            let verdicts = near.take_while(|event| event.time_ns <= time_ns + 600).map(|event| {
                let ours = fields(event);
                let verdict = |&(name, theirs): &(&str, &str)| {
                    let own = member(&ours, name)?;
                    Some((agrees_with_perfview(own, theirs)?, format!("{title} {name}: {own} and {theirs}")))
                };
                values.iter().filter_map(verdict).collect::<Vec<_>>()
            });
            let best = verdicts.max_by_key(|verdicts| {
                verdicts.iter().map(|verdict| if verdict.0 { 2 } else { -1 }).sum::<i32>()
            });
            let best = best.unwrap_or_else(|| panic!("{name} lacks {line}"));
            compared += best.len();
            wrong.extend(best.iter().filter(|verdict| !verdict.0).map(|verdict| verdict.1.clone()));
            if best.is_empty() && !values.is_empty() {
                wrong.push(format!("{title} has no fields"));
            }
        }
    }
    wrong.retain(|text| {
        !KNOWN_DIFFERENCES.iter().any(|known| text.split(':').next().unwrap().ends_with(known))
    });
    assert!(wrong.is_empty(), "{compared} {}", wrong.join("\n"));
    assert!(compared > 5000, "{compared}");
}

#[test]
#[ignore = "needs the corpus"]
fn disk_totals_equal_perfviews() {
    for (name, path) in [
        ("net.4.5.2.x64", "microsoft-perfview/net.4.5.2.x64.etl.zip"),
        ("net.4.5.x86", "microsoft-perfview/net.4.5.x86.etl.zip"),
        ("filtrace-diskio", "JeremyKuhne-filtrace/diskio.etl"),
    ] {
        let trace = real(&format!("etl/{path}"), &Default::default());
        let mut ours = BTreeMap::<(i64, String), [i64; 4]>::new();
        for row in trace.rows::<DiskIo>().unwrap().iter().filter(|row| text(&trace, row.operation) != "flush")
        {
            let pid = row.thread.and_then(|thread| trace.names.process_of(thread)?.pid).map_or(-1, i64::from);
            let totals =
                ours.entry((pid, row.path.map_or("", |path| trace.names.text(path)).into())).or_default();
            totals[usize::from(text(&trace, row.operation) == "write")] += 1;
            (totals[2], totals[3]) = (totals[2] + row.bytes.unwrap(), totals[3] + row.duration_ns);
        }
        // PerfView does not name a folder that is read while it is being opened.
        let folder = ours.remove(&(3676, r"C:\Windows\Microsoft.NET\Framework64\v4.0.30319\en-US".into()));
        ours.extend(folder.map(|totals| ((3676, String::new()), totals)));
        for line in expected(&format!("etl/{name}/disk-io.tsv")).lines().skip(1) {
            let cells: Vec<_> = line.split('\t').collect();
            // A filtered trace does not describe System's threads, but their own records give us their pid.
            let keys =
                [cells[0], &cells[0].replace("-1", "4")].map(|pid| (pid.parse().unwrap(), cells[1].into()));
            let totals =
                keys.iter().find_map(|key| ours.remove(key)).unwrap_or_else(|| panic!("{line}: {ours:?}"));
            assert_eq!(totals.map(|total| total.to_string())[..3], cells[2..5], "{line}");
            assert!(
                (totals[3] as f64 / 1e6 - cells[5].parse::<f64>().unwrap()).abs() < 0.001,
                "{line}: {totals:?}"
            );
        }
        assert!(ours.is_empty(), "{ours:?}");
    }
}

#[test]
#[ignore = "needs the corpus"]
fn real_providers_decode_whole() {
    let with_manifest = tracewell_etl::Options {
        manifests: vec![corpus("manifest/microsoft-Tx/Manifests_HTTP_Server.man")],
        ..Default::default()
    };
    let with_tmf = tracewell_etl::Options {
        tmf_files: ["tmf", "provision"]
            .map(|folder| corpus("etl/guscatalano-findneedle").join(folder))
            .into(),
        ..Default::default()
    };
    let wpp = ["bin", "emitter", "enum", "misc", "ndis", "str", "time", "types"]
        .map(|name| format!("guscatalano-findneedle/wpp{name}-sample.etl"));
    let plain = [
        "microsoft-Tx/KernelNetwork.etl",
        "Alan-Jowett-sonde/test.etl",
        "airbus-cert-etl-parser/lxcore_kernel.etl",
        "microsoft-perfview/SelfDescribingSingleEvent.etl",
    ];
    let cases = wpp.iter().map(|path| (&**path, &with_tmf)).chain(plain.map(|path| (path, &with_tmf)));
    for (path, options) in cases.chain([("microsoft-Tx/HTTP_Server.etl", &with_manifest)]) {
        let trace = real(&format!("etl/{path}"), options);
        let mut events = trace.rows::<Event>().unwrap();
        events.retain(|event| {
            !["Windows Kernel", "KernelTraceControl"]
                .contains(&&*trace.names.event_types[event.event].provider)
        });
        assert!(!events.is_empty(), "{path}");
        for event in events {
            assert!(event.payload.is_none() && fields(&event).is_object(), "{path}: {event:?}");
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn the_network_provider_fills_the_network_table_unaided() {
    let trace = real("etl/microsoft-Tx/KernelNetwork.etl", &Default::default());
    let rows = trace.rows::<Network>().unwrap();
    assert_eq!(rows.len(), 8923);
    // The provider's own manifest gives the same fields as the built-in layouts.
    let manifest = tracewell_etl::Options {
        manifests: vec![corpus("manifest/microsoft-Tx/Manifests_SystemEvents.man")],
        ..Default::default()
    };
    let described = real("etl/microsoft-Tx/KernelNetwork.etl", &manifest);
    for (ours, theirs) in trace.rows::<Event>().unwrap().iter().zip(described.rows::<Event>().unwrap()) {
        let ends =
            |event| ["size", "daddr", "saddr", "dport", "sport"].map(|name| fields(event)[name].clone());
        assert_eq!(json!(ends(ours)), json!(ends(&theirs)));
    }
}

#[test]
#[ignore = "needs the corpus"]
fn every_real_manifest_and_regions_file_loads() {
    let folders =
        |kind| corpus(kind).read_dir().unwrap().map(|entry| entry.unwrap().path()).collect::<Vec<_>>();
    let mut regions_files = folders("stacktags");
    regions_files.retain(|folder| !folder.ends_with("Siemens-Healthineers-ETWAnalyzer"));
    let options =
        tracewell_etl::Options { manifests: folders("manifest"), regions_files, ..Default::default() };
    assert_eq!(options.load().err().map(|error| error.to_string()), None);
}

#[test]
#[ignore = "needs the corpus"]
fn a_binary_counter_log_gives_its_values() {
    let trace = real("blg/microsoft-Tx/BasicPerfCounters.blg", &Default::default());
    let rows = trace.rows::<Counter>().unwrap();
    assert_eq!((rows.len(), diagnostics(&trace)), (6000, vec![]));
    let table = expected("blg/BasicPerfCounters.blg.tsv");
    let lines: Vec<Vec<_>> =
        table.lines().filter(|line| line.starts_with('\\')).map(|line| line.split('\t').collect()).collect();
    assert_eq!(lines.len(), 25);
    for cells in lines {
        let row = rows
            .iter()
            .filter(|row| trace.names.text(row.name) == cells[0])
            .nth(cells[2].parse::<usize>().unwrap() - 1)
            .unwrap();
        let unix_ms = (trace.manifest.origin_unix_ns.unwrap() + row.time_ns) / MS;
        assert_eq!(unix_ms, cells[4].parse::<jiff::Timestamp>().unwrap().as_millisecond());
        assert!((row.value / cells[5].parse::<f64>().unwrap() - 1.0).abs() < 1e-8, "{cells:?}: {row:?}");
    }
}

#[test]
#[ignore = "needs the corpus"]
fn the_http_servers_events_decode_unaided_as_its_manifest_has_them() {
    let manifest = tracewell_etl::Options {
        manifests: vec![corpus("manifest/microsoft-Tx/Manifests_HTTP_Server.man")],
        ..Default::default()
    };
    let [ours, described] = [&Default::default(), &manifest]
        .map(|options| real("etl/microsoft-Tx/HTTP_Server.etl", options).rows::<Event>().unwrap());
    assert_eq!(ours.len(), 2042);
    for (ours, described) in ours.iter().zip(&described).skip(1) {
        let mut expected = fields(described);
        expected.as_object_mut().unwrap().remove("FormattedMessage");
        assert_eq!((fields(ours), &ours.payload), (expected, &None));
    }
}

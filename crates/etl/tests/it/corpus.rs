//! Real traces, against counts and stacks from PerfView's TraceEvent library.

use std::collections::BTreeMap;
use std::path::Path;

use tracewell_model::tables::Event;
use tracewell_model::{Row, Trace};

use crate::support::*;

const PROFILED: [&str; 2] = ["net.4.5.2.x64", "net.4.5.x86"];

fn profiled(name: &str) -> Trace {
    try_import(&inputs(Path::new(&format!("etl/microsoft-perfview/{name}.etl.zip")))).unwrap()
}

#[test]
#[ignore = "needs the corpus"]
fn every_record_is_read_and_accounted_for() {
    let listed: BTreeMap<String, serde_json::Value> =
        serde_json::from_str(&expected("etl-records.json")).unwrap();
    assert!(listed.len() > 20);
    for (path, facts) in listed {
        let trace = try_import(&inputs(Path::new(&path))).unwrap();
        assert_eq!(facts["records"], trace.manifest.records, "{path}");
        assert_eq!(facts["lost"], trace.manifest.lost_events, "{path}");
        let all = import_with(&inputs(Path::new(&path)), &all_records());
        assert_eq!(all.row_count(Event::TABLE) as u64, trace.manifest.records, "{path}");
        for (name, _) in diagnostics(&trace) {
            assert!(
                !["truncated_file", "damaged_buffers", "short_payloads", "unlike_schema"].contains(&name),
                "{path}: {name}"
            );
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn processes_and_their_samples_equal_perfviews() {
    for name in PROFILED {
        let trace = profiled(name);
        let mut counts = BTreeMap::new();
        for sample in samples(&trace).iter().filter(|sample| !sample.idle) {
            *counts.entry(trace.names.threads[sample.thread.unwrap()].process.unwrap()).or_insert(0) +=
                sample.count;
        }
        let described = trace.names.processes.entries().filter(|(_, process)| process.name.is_some());
        let ours = described.map(|(id, process)| {
            let name = process.name.clone().unwrap();
            let command_line = process.command_line.as_deref();
            let count = counts.remove(&id).unwrap_or(0);
            assert_eq!(process.cpu_ns, Some(i64::from(count) * MS));
            format!("{} {name} {} {count}", process.pid.unwrap(), command_line.unwrap_or_default())
        });
        let mut ours: Vec<_> = ours.collect();
        assert!(counts.is_empty(), "{name}: samples in unnamed processes");

        let table = expected(&format!("etl/{name}/processes.tsv"));
        let rows = table.lines().skip(1).map(|line| line.split('\t').collect::<Vec<_>>());
        let is_placeholder =
            |row: &[&str]| row[6] == "0" && (row[0] == "-1" || row[2].starts_with("Process("));
        let mut theirs: Vec<_> = rows
            .filter(|row| !is_placeholder(row))
            .map(|row| [row[0], row[2], row[5], row[6]].join(" "))
            .collect();
        ours.sort();
        theirs.sort();
        assert_eq!(ours, theirs, "{name}");
    }
}

/// Each sample as a line of the expected folded file, in lower case.
fn folded(trace: &Trace) -> Vec<String> {
    let names = &trace.names;
    let lines = samples(trace).into_iter().filter(|sample| !sample.idle).map(|sample| {
        let frames = names.walk(sample.stack.unwrap()).map(|frame| {
            let frame = names.frames[frame];
            let module = frame.module.map_or("?", |module| names.modules[module].short_name()).to_lowercase();
            let function = frame.name.map_or("?", |name| names.text(name));
            format!("{}!{function}", module.trim_end_matches(".sys").trim_end_matches(".drv"))
        });
        let mut line: Vec<_> = frames.collect();
        let thread = sample.thread.unwrap();
        line.extend(
            [names.threads[thread].tid, names.process_of(thread).unwrap().pid]
                .map(|id| id.unwrap().to_string()),
        );
        line.reverse();
        line.join(";").to_lowercase()
    });
    lines.collect()
}

/// Whether our stack is theirs with more known: a module where they have none, or a user half that they lack.
fn completes(ours: &str, theirs: &str) -> bool {
    let (ours, theirs): (Vec<_>, Vec<_>) = (ours.split(';').collect(), theirs.split(';').collect());
    let names_more =
        ours.len() == theirs.len() && ours.iter().zip(&theirs).all(|(a, b)| a == b || *b == "?!?");
    let adds_user_half = ours[..2] == theirs[..2] && ours[2] == "ntdll!?" && ours.ends_with(&theirs[2..]);
    names_more || adds_user_half
}

/// TraceEvent loses part of about 1% of these stacks, for two reasons that docs/etl.md gives.
#[test]
#[ignore = "needs the corpus"]
fn every_stack_equals_perfviews_or_completes_it() {
    for (name, completed) in PROFILED.into_iter().zip([62, 44]) {
        let mut ours = folded(&profiled(name));
        let mut unequal = Vec::new();
        for line in expected(&format!("etl/{name}/cpu-stacks.folded")).to_lowercase().lines() {
            let (stack, count) = line.rsplit_once(' ').unwrap();
            let count: usize = count.parse().unwrap();
            let equal = ours.extract_if(.., |ours| ours == stack).take(count).count();
            unequal.extend(vec![stack.to_owned(); count - equal]);
        }
        assert_eq!((unequal.len(), ours.len()), (completed, completed), "{name}");
        // The longest choose first, since a short stack can be the end of a longer one.
        unequal.sort_by_key(|stack| std::cmp::Reverse(stack.len()));
        for theirs in unequal {
            let position = ours.iter().position(|ours| completes(ours, &theirs));
            ours.swap_remove(position.unwrap_or_else(|| panic!("{name}: {theirs}")));
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn real_images_have_dos_paths_and_pdb_identities() {
    for name in PROFILED {
        let trace = with_threads(1, || profiled(name));
        assert_same(&trace, &with_threads(2, || profiled(name)));
        let kernel = trace.names.modules.iter().find(|module| module.short_name() == "ntoskrnl").unwrap();
        assert_eq!(kernel.path.to_lowercase(), r"c:\windows\system32\ntoskrnl.exe");
        assert_eq!(kernel.pdb_path.as_deref(), Some("ntkrnlmp.pdb"));
        assert!(kernel.is_kernel && kernel.pdb_guid.is_some() && kernel.link_timestamp.is_some());
    }
}

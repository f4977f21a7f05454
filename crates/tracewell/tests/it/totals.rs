//! Stored totals, and lists that merge a process's threads, only save time: each answer is the same without them.

use fastrand::Rng;
use tracewell_analysis::stacks::{Arrangement, Patterns};
use tracewell_analysis::{Analysis, Selection, views};
use tracewell_answers::Subject;
use tracewell_answers::stacks::{Shape, StackQuery};
use tracewell_base::{Input, Progress};
use tracewell_model::tables::{Process, Sample, SampleKind, Thread, Wait};
use tracewell_model::{Column, Row, Trace, TraceWriter};
use tracewell_query::graph::{Chart, GraphSummary, TILE_STEPS};
use tracewell_query::{Rows, Value};

/// Samples of every sort, of which a few cannot be summed.
fn trace(samples: i64, step_ns: i64) -> Trace {
    let mut random = Rng::with_seed(3);
    let mut writer = TraceWriter::default();
    writer.manifest.sample_interval_ns = Some(40);
    let kinds = [SampleKind::cpu(), SampleKind::new("cycles", "count")].map(|kind| writer.sample_kind(&kind));
    let mut threads =
        vec![None, Some(writer.names.threads.push(Thread { tid: Some(9), ..Thread::default() }))];
    for (pid, name) in [(10, "baker"), (20, "miller")] {
        let process = Process { pid: Some(pid), name: Some(name.into()), ..Process::default() };
        let process = Some(writer.names.processes.push(process));
        for tid in [Some(pid + 1), None, Some(pid + 2), Some(pid + 3)] {
            threads.push(Some(writer.names.threads.push(Thread { tid, process, ..Thread::default() })));
        }
    }
    let mut stacks = vec![None];
    for path in ["app!main lib!knead", "app!main lib!rest lib!rest", "lib!knead", "app!main"] {
        let frames: Vec<_> = path.split(' ').map(|name| writer.named_frame(name)).collect();
        stacks.push(frames.into_iter().fold(None, |parent, frame| Some(writer.stack(parent, frame))));
    }
    for number in 0..samples {
        // Threads take turns, as on a real machine.
        let thread = threads[(number / 700 % threads.len() as i64) as usize];
        let stack = stacks[random.usize(..stacks.len())];
        let weight = match random.u16(..2000) {
            0 => 0.5,
            1 => -40.0,
            2 => 900_000.0,
            _ => 40.0,
        };
        let kind = kinds[usize::from(number / 100 % 10 == 0)];
        let sample = Sample::new(number * step_ns + random.i64(0..step_ns), kind, weight);
        let (cpu, idle) = (Some((number / 300 % 2) as u16), number / 100 % 10 == 5);
        writer.push(&Sample { thread, stack, cpu, idle, count: random.i32(1..3), ..sample });
        if number % 50 == 0 {
            let nulls = Wait::TABLE.columns.iter().map(|column| Column::nulls(column.kind, 1));
            let blank = Wait::decode(&Vec::from_iter(nulls), 0);
            writer.push(&Wait {
                time_ns: sample.time_ns,
                duration_ns: 70,
                ready_ns: Some(20),
                thread,
                stack,
                ..blank
            });
        }
    }
    writer.seal().unwrap()
}

fn subject(trace: Trace) -> Subject {
    Subject::new(Analysis::new(trace), Vec::new())
}

fn lines(rows: &Rows) -> Vec<String> {
    let text = |(_, value): (_, Value<'_>)| value.to_text().unwrap_or_default();
    rows.iter().map(|row| row.cells().map(text).collect::<Vec<_>>().join(" | ")).collect()
}

fn within(from_ns: i64, to_ns: i64) -> Selection {
    Selection { from_ns: Some(from_ns), to_ns: Some(to_ns), ..Selection::default() }
}

#[test]
fn a_file_with_totals_answers_as_its_samples_do() {
    let plain = trace(270_000, 100);
    let mut file = std::io::Cursor::new(Vec::new());
    tracewell_store::write_trace(&plain, &mut file, &Progress::default()).unwrap();
    let summed = tracewell_store::open(&Input::from_bytes("summed.twl", file.into_inner())).unwrap();
    assert!(plain.store.totals().is_empty() && summed.store.totals().len() > 64);
    let subjects = [plain, summed].map(subject);
    let alike = |what: &str, answer: &dyn Fn(&Subject) -> Vec<String>| {
        let [plain, summed] = subjects.each_ref().map(answer);
        assert!(!plain.is_empty(), "{what}");
        assert_eq!(summed, plain, "{what}");
    };

    let samples = views::find("samples").unwrap();
    let of_one = Selection {
        processes: vec!["miller".into()],
        ..Selection::of_conditions(&["stack contains knead".into()])
    };
    for selection in [Selection::default(), within(3_000_123, 20_000_456), of_one] {
        for (event, with_when) in [(None, true), (Some("cycles".into()), false)] {
            let query = StackQuery {
                selection: selection.clone(),
                event,
                with_when,
                only_rows: true,
                ..StackQuery::default()
            };
            alike(&format!("{query:?}"), &|subject| lines(&subject.stacks(&query).unwrap().rows().unwrap()));
        }
        for by in [["pid", "stack"], ["tid", "cpu"]] {
            alike(&format!("{by:?} of {selection:?}"), &|subject| {
                let scan = samples.scan(&subject.analysis, &selection, &[]).unwrap();
                let groups = scan.sum_up(&by, &["count", "sum(weight)", "mean(count)"]).unwrap();
                [lines(&groups), vec![scan.count().unwrap().to_string()]].concat()
            });
        }
    }
    let query =
        "select process, count(*), avg(count) from samples where time_ns > 5e6 and not idle group by 1";
    alike(query, &|subject| lines(&subject.analysis.sql(query, &Selection::default()).unwrap()));
    alike("the top tile", &|subject| {
        let scan = samples.scan(&subject.analysis, &Selection::default(), &[]).unwrap();
        let whole = subject.analysis.drawn(Selection::default().range());
        let tile = GraphSummary::new(&scan, Chart::Rate { column: None }, Some("process"), whole, TILE_STEPS)
            .unwrap();
        tile.timeline(whole, 100, 5).series.iter().map(|series| format!("{series:?}")).collect()
    });
}

#[test]
fn a_list_by_name_is_that_of_the_whole_tree_whatever_the_patterns() {
    let subject = subject(trace(8_000, 100));
    let items =
        ["", "", "knead", "lib!", "!", "main", "miller", "Thread (12)", "CPU=", "Thread (11) CPU", "BLOCKED"];
    let groups = ["", "{%}!->module $1", "lib!=>library", "Thread->all", "*->one", "Process->all;main->all"];
    let mut random = Rng::with_seed(5);
    for round in 0..300 {
        let mut item = || items[random.usize(..items.len())].into();
        let patterns = Patterns {
            fold: item(),
            include: item(),
            exclude: item(),
            group: vec![groups[round % groups.len()].into()],
            fold_percent: 0.0,
        };
        let whole = StackQuery {
            source: Some(views::find(["samples", "thread_time"][random.usize(..2)]).unwrap()),
            shape: [Shape::ByName, Shape::Module][usize::from(random.u8(..5) == 0)],
            arrangement: Arrangement { patterns, ..Arrangement::default() },
            with_when: true,
            ..StackQuery::default()
        };
        let [list, tree] = [&StackQuery { only_rows: true, ..whole.clone() }, &whole]
            .map(|query| lines(&subject.stacks(query).unwrap().rows().unwrap()));
        assert_eq!(list, tree, "{:?}", whole.arrangement);
    }

    let nodes = |only_rows| {
        subject
            .stacks(&StackQuery { only_rows, ..StackQuery::default() })
            .unwrap()
            .view()
            .tree
            .entries()
            .len()
    };
    assert!(nodes(true) < nodes(false));
}

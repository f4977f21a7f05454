//! Conditions, pivots, `events`, `sql` and the computed views.

use serde_json::{Value, json};
use tracewell_model::tables::{DiskIo, Event, EventType, FileIo, Mark, Thread, Wait};
use tracewell_model::{Departure, Scheduler, Wake};

use crate::scene::{MS, Scene};
use crate::support::{Sandbox, row};

fn sandbox() -> Sandbox {
    let mut scene = Scene::new();
    let thread = Some(scene.thread("app", 10, 11));
    for ((operation, path, frames), step) in [
        ("read", r"C:\Data\a b.txt", "main;load;read"),
        ("read", r"C:\Data\a b.txt", "main;load;read"),
        ("read", "/etc/hosts", "main;resolve;read"),
        ("write", "/tmp/Ü", "main;save"),
    ]
    .into_iter()
    .zip(1..)
    {
        let (operation, path, stack) =
            (Some(scene.writer.name(operation)), Some(scene.writer.name(path)), scene.stack(frames));
        let (duration_ns, bytes) = (Some(step * 10 * MS), Some(step * 1000).filter(|_| step < 4));
        scene.writer.push(&FileIo {
            time_ns: step * 100 * MS,
            duration_ns,
            thread,
            operation,
            path,
            bytes,
            stack,
            ..FileIo::default()
        });
    }
    let event = scene.writer.event_type(&EventType {
        provider: "Shop".into(),
        name: "Order".into(),
        ..EventType::default()
    });
    for (ms, fields) in [
        (150, json!({"Items": 3, "City": "Oslo"})),
        (250, json!({"Items": 12, "City": r"Rome\Old"})),
        (350, json!({})),
    ] {
        scene.writer.push(&Event {
            time_ns: ms * MS,
            thread,
            cpu: None,
            event,
            fields: Some(fields.to_string()),
            payload: None,
            stack: None,
        });
    }
    scene.writer.push(&Mark { time_ns: 120 * MS, text: "go".into() });
    scene.save()
}

fn column(rows: &[Value], name: &str) -> Value {
    rows.iter().map(|row| row[name].clone()).collect()
}

#[test]
fn conditions_read_as_people_type_them() {
    let sandbox = sandbox();
    let steps = |condition: &str| -> Vec<i64> {
        sandbox
            .rows(&["report", "file-io", "a.twl", "--where", condition])
            .iter()
            .map(|row| row["time_ns"].as_i64().unwrap() / (100 * MS))
            .collect()
    };
    let cases: [(&str, &[i64]); 14] = [
        ("bytes>=2000", &[2, 3]),
        ("Bytes > 2.5kB", &[3]),
        ("bytes != 1000", &[2, 3, 4]),
        ("bytes = null", &[4]),
        ("duration_ns <= 20ms", &[1, 2]),
        ("pid == 0xA", &[1, 2, 3, 4]),
        ("operation = WRITE", &[4]),
        (r"path = c:\data\a b.txt", &[1, 2]),
        ("path = '/tmp/ü'", &[4]),
        (r"path ~ \.txt$", &[1, 2]),
        ("path !~ ^/", &[1, 2]),
        ("stack = resolve", &[3]),
        ("not stack CONTAINS oa", &[3, 4]),
        ("process = other", &[]),
    ];
    cases.iter().for_each(|(condition, expected)| assert_eq!(steps(condition), *expected, "{condition}"));
    for wrong in ["bytes", "size > 1", "bytes > many", "path ~ ("] {
        let outcome = sandbox.run(&["report", "file_io", "a.twl", "--where", wrong]);
        assert_eq!((outcome.code, outcome.stderr.lines().count()), (Some(2), 1), "{wrong}");
    }
}

#[test]
fn a_pivot_groups_measures_sorts_and_clips() {
    let sandbox = sandbox();
    let report = |options: &[&str]| sandbox.json(&[&["report", "file_io", "a.twl"], options].concat());
    assert_eq!(
        report(&[
            "--by",
            "operation",
            "--measure",
            "count,bytes,min(bytes),max(bytes),mean(bytes),p50(duration_ns)"
        ]),
        json!([
            {"operation": "read", "count": 3, "bytes": 6000, "min_bytes": 1000, "max_bytes": 3000, "mean_bytes": 2000, "p50_duration_ns": 20 * MS},
            {"operation": "write", "count": 1, "bytes": null, "min_bytes": null, "max_bytes": null, "mean_bytes": null, "p50_duration_ns": 40 * MS},
        ])
    );
    let by_stack =
        report(&["--by", "stack", "--depth", "2", "--sort", "-duration_ns", "--columns", "stack,count"]);
    assert_eq!(
        by_stack,
        json!([{"stack": ["main", "save"], "count": 1}, {"stack": ["main", "load"], "count": 2}, {"stack": ["main", "resolve"], "count": 1}])
    );
    assert_eq!(
        report(&["--measure", "duration_ns", "--from", "105ms", "--to", "210ms"]),
        json!([{"duration_ns": 15 * MS}])
    );
    let weighed = sandbox.rows(&[
        "stacks",
        "a.twl",
        "--source",
        "file_io",
        "--weight",
        "bytes",
        "--where",
        "operation = read",
    ]);
    assert_eq!(row(&weighed, "name", "load")["inc"], 3000);
}

#[test]
fn events_of_every_table_come_in_time_order_and_their_fields_are_columns() {
    let sandbox = sandbox();
    let events = |options: &[&str]| sandbox.rows(&[&["events", "a.twl"], options].concat());
    let some = events(&["--from", "100ms", "--to", "200ms", "--where", "provider != waits"]);
    assert_eq!(column(&some, "event"), json!(["read", "mark", "Order", "read"]));
    assert_eq!(
        (&some[0]["fields"]["bytes"], &some[0]["stack"], &some[1]["fields"]),
        (&json!(1000), &json!(["main", "load", "read"]), &json!({"text": "go"}))
    );
    assert_eq!(
        events(&["--provider", "shop", "--where", "items > 5", "--columns", "City"]),
        [json!({"City": r"Rome\Old"})]
    );
    assert_eq!(events(&["--text", r"e\old"]).len(), 1);
    assert_eq!(
        events(&["--name", "^ord", "--by", "pid", "--measure", "sum(Items)"]),
        [json!({"pid": 10, "Items": 15})]
    );
}

#[test]
fn sql_reads_every_view_and_nothing_else() {
    let sandbox = sandbox();
    let sql = |query: &str| sandbox.json(&["sql", query, "a.twl"]);
    let joined = "select p.name, sum(bytes) as bytes, percentile(bytes, 50) as middle from file_io f join processes p using (pid) \
                  where time_ns > 100000000 and time_ns <= 3e8 and tid = 11 group by 1";
    assert_eq!(sql(joined), json!([{"name": "app", "bytes": 5000, "middle": 2000}]));
    assert_eq!(
        sql(
            "select stack, stack_leaf(stack) l, stack_depth(stack) d, stack_frame(stack, -2) f from file_io where stack_has(stack, 'RESOLVE') and path regexp '^/e'"
        ),
        json!([{"stack": ["main", "resolve", "read"], "l": "read", "d": 3, "f": "resolve"}])
    );
    assert_eq!(sql("select sum(fields ->> 'Items') n from events"), json!([{"n": 15}]));
    assert_eq!(sql("select count(*) n from columns where description = ''"), json!([{"n": 0}]));
    for view in sandbox.json(&["info", "a.twl"])["views"].as_array().unwrap() {
        let name = view["name"].as_str().unwrap();
        assert_eq!(sql(&format!("select * from {name}")).as_array().unwrap().len(), view["rows"], "{name}");
        let declared = tracewell_analysis::views::find(name).unwrap();
        sandbox.text(&["report", name, "a.twl", "--rows"]);
        sandbox.text(&[
            "report",
            name,
            "a.twl",
            "--by",
            declared.default_by.first().unwrap_or(&declared.main_columns[0]),
        ]);
    }
    for refused in [
        "delete from processes",
        "attach 'x.db' as x",
        "vacuum into 'x.db'",
        "pragma query_only = 0",
        "select 1; select 2",
        "select * from nothing",
    ] {
        assert_eq!(sandbox.run(&["sql", refused, "a.twl"]).code, Some(2), "{refused}");
    }
    assert!(!sandbox.path("x.db").exists());
}

#[test]
fn a_disk_serves_one_request_at_a_time() {
    let mut scene = Scene::new();
    for (start, end) in [(0, 10), (2, 15), (3, 12), (20, 25)] {
        scene.writer.push(&DiskIo { time_ns: start, duration_ns: end - start, ..DiskIo::default() });
    }
    let rows = scene.save().rows(&["report", "disk_io", "a.twl"]);
    assert_eq!(
        (column(&rows, "service_ns"), column(&rows, "queue_depth")),
        (json!([10, 3, 2, 5]), json!([1, 2, 3, 1]))
    );
}

#[test]
fn thread_time_as_stacks_has_cpu_blocked_and_ready_leaves() {
    let mut scene = Scene::new();
    let thread = scene.thread("app", 10, 10);
    let wait = Wait { ready_ns: Some(100 * MS), ..scene.blocked(thread, 300..1000, "main;nap") };
    scene.run(thread, 0..300, "main;work").writer.push(&wait);
    let folded = scene.save().text(&[
        "stacks",
        "a.twl",
        "--source",
        "thread_time",
        "--process",
        "app",
        "--format",
        "folded",
    ]);
    let top = "Process app (10);Thread (10) CPU=300ms;main";
    let leaves = ["nap;BLOCKED_TIME 600000000", "nap;READY_TIME 100000000", "work;CPU_TIME 300000000"];
    assert_eq!(folded, leaves.map(|leaf| format!("{top};{leaf}\n")).concat());
}

#[test]
fn running_ready_waiting_and_unknown_time_add_up_to_each_life() {
    for seed in 0..6 {
        let (mut scene, mut scheduler, mut random) =
            (Scene { writer: Default::default() }, Scheduler::default(), fastrand::Rng::with_seed(seed));
        let writer = &mut scene.writer;
        let threads: Vec<_> =
            (0..5).map(|tid| writer.add_thread(Thread { tid: Some(tid), ..Thread::default() })).collect();
        // Even seeds lose records. Each thread's true time on a CPU is kept beside.
        let (mut on_cpu, mut true_ns) = ([0, 1], [0; 5]);
        for time_ns in (1..=500).map(|step| step * 100) {
            on_cpu.iter().for_each(|&tid| true_ns[tid] += 100);
            let (cpu, next) = (random.usize(..2), random.usize(..5));
            if !on_cpu.contains(&next) {
                let previous = std::mem::replace(&mut on_cpu[cpu], next);
                if seed % 2 == 1 || random.u8(..10) > 0 {
                    scheduler.wake(time_ns - random.i64(0..100), threads[next], Wake::default());
                    scheduler.switch_out(
                        writer,
                        time_ns,
                        cpu as u16,
                        threads[previous],
                        Departure { preempted: random.bool(), ..Departure::default() },
                    );
                    scheduler.switch_in(writer, time_ns, cpu as u16, threads[next], None);
                }
            }
        }
        scheduler.finish(writer, 50_000);
        let sandbox = scene.save();
        for (range, life_ns) in [(&[][..], 50_000), (&["--from", "12345ns", "--to", "40001ns"], 27_656)] {
            let precise = sandbox.rows(&[&["report", "cpu_precise", "a.twl", "--by", "tid"], range].concat());
            for thread in sandbox.rows(&[&["report", "thread_time", "a.twl"], range].concat()) {
                let parts = ["running_ns", "ready_ns", "waiting_ns", "unknown_ns"]
                    .map(|name| thread[name].as_i64().unwrap());
                assert!(
                    parts.iter().all(|&part| part >= 0)
                        && parts.iter().sum::<i64>() == life_ns
                        && thread["life_ns"] == life_ns,
                    "{thread}"
                );
                let same = row(&precise, "tid", thread["tid"].clone());
                assert_eq!(
                    ["running_ns", "ready_ns", "waiting_ns"].map(|name| same[name].as_i64().unwrap_or(0)),
                    parts[..3]
                );
                if seed % 2 == 1 && range.is_empty() {
                    assert_eq!(
                        (parts[0], parts[3]),
                        (true_ns[thread["tid"].as_u64().unwrap() as usize], 0),
                        "seed {seed}"
                    );
                }
            }
        }
    }
}

use tracewell_model::tables::{Event, EventType, FileIo, Sample, SampleKind, TIMED};
use tracewell_model::{Row, TimeRange, TraceWriter};

#[test]
fn every_timed_table_begins_with_its_time_and_describes_its_columns() {
    for table in TIMED {
        assert_eq!(table.columns[0].name, "time_ns");
        assert!(table.columns.iter().all(|column| column.description().ends_with('.')), "{}", table.name);
    }
}

#[test]
fn rows_come_back_in_time_order_with_ties_as_written_whether_or_not_they_spill() {
    let orders: [fn(i64, &mut fastrand::Rng) -> i64; 4] = [
        |row, _| row,
        |_, _| 7,
        |_, random| random.i64(-500..50_000),
        |row, random| if random.u8(..) == 0 { random.i64(0..=row) } else { row },
    ];
    for (time_of, budget) in orders.into_iter().zip([0, 0, 0, usize::MAX]) {
        let mut writer = TraceWriter::default();
        writer.set_memory_budget(budget);
        let event = writer.event_type(&EventType::default());
        let mut random = fastrand::Rng::with_seed(1);
        let mut expected: Vec<Event> = (0..140_000)
            .map(|row| Event {
                time_ns: time_of(row, &mut random),
                thread: None,
                cpu: (row % 3 > 0).then_some(row as u16),
                event,
                fields: (row % 5 > 0).then(|| row.to_string()),
                payload: (row % 7 > 0).then(|| vec![row as u8; row as usize % 4]),
                stack: None,
            })
            .collect();
        expected.iter().for_each(|row| _ = writer.push(row));
        expected.sort_by_key(|row| row.time_ns);

        let trace = writer.seal().unwrap();
        assert!(trace.rows::<Event>().unwrap() == expected);
        let groups = trace.store.groups(Event::TABLE);
        assert!(groups.len() > 1 && groups.iter().all(|group| group.rows < 140_000));
    }
}

#[test]
fn a_row_that_is_already_on_disk_can_still_get_its_stack() {
    let mut writer = TraceWriter::default();
    writer.set_memory_budget(0);
    let kind = writer.sample_kind(&SampleKind::cpu());
    let written: Vec<_> = (0..70_000).map(|time| writer.push(&Sample::new(time, kind, 1.0))).collect();
    let stack = writer.broken_root();
    writer.set_stack(written[3], stack);
    writer.set_stack(written[69_999], stack);

    let trace = writer.seal().unwrap();
    let rows = trace.rows::<Sample>().unwrap();
    let with_stacks: Vec<_> = rows.iter().filter(|row| row.stack.is_some()).map(|row| row.time_ns).collect();
    assert_eq!(with_stacks, [3, 69_999]);
    assert_eq!(trace.manifest.duration_ns, 69_999);
    assert_eq!(trace.groups_in(Sample::TABLE, TimeRange { from_ns: 66_000, to_ns: 67_000 }), [1]);
}

#[test]
fn a_failure_to_spill_names_the_folder() {
    let mut writer = TraceWriter::new("/no/such/folder".into());
    writer.set_memory_budget(0);
    let kind = writer.sample_kind(&SampleKind::cpu());
    writer.push(&Sample::new(0, kind, 1.0));
    assert!(writer.seal().err().unwrap().to_string().contains("/no/such/folder"));
}

#[test]
fn a_name_can_come_after_its_rows_or_never() {
    let mut writer = TraceWriter::default();
    let late = writer.defer_name();
    let never = writer.defer_name();
    for path in [late, never] {
        writer.push(&FileIo { path: Some(path), ..FileIo::default() });
    }
    writer.define_name(late, "a.txt");
    let trace = writer.seal().unwrap();
    let paths: Vec<_> =
        trace.rows::<FileIo>().unwrap().iter().map(|row| Some(trace.names.text(row.path?))).collect();
    assert_eq!(paths, [Some("a.txt"), None]);
}

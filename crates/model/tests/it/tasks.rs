use tracewell_model::TraceWriter;
use tracewell_model::tables::Process;

#[test]
fn a_reused_pid_ends_its_earlier_holder_and_links_to_the_current_parent() {
    let mut writer = TraceWriter::default();
    let parent = writer.process(1);
    let earlier = writer.process(7);
    let later = writer.add_process(Process {
        pid: Some(7),
        parent_pid: Some(1),
        start_ns: Some(50),
        ..Process::default()
    });
    assert_eq!(writer.process(7), later);
    assert_eq!(writer.names.processes[earlier].end_ns, Some(50));
    assert_eq!(writer.names.processes[later].parent, Some(parent));
}

#[test]
fn a_thread_learns_its_process_once_and_its_tid_can_move_on() {
    let mut writer = TraceWriter::default();
    let first = writer.process(1);
    let second = writer.process(2);
    let unknown = writer.thread(9);
    assert_eq!(writer.thread_in(first, 9), unknown);
    assert_ne!(writer.thread_in(second, 9), unknown);
    assert_eq!(writer.names.threads[unknown].process, Some(first));
}

//! The lines of processes, threads and images.

use tracewell_model::{Names, ProcessId, Trace};

use super::fields::Fields;
use super::layouts::{self, Life};
use super::line::Line;
use super::queue::{Queue, idle_process};

/// xperf counts the kernel's own to the idle process.
fn of_process(names: &Names, process: Option<ProcessId>) -> Fields {
    let Some(process) = process.map(|process| &names.processes[process]) else { return idle_process() };
    Fields::default().with("process", process.name.clone()).with("pid", process.pid)
}

struct Lives<'a> {
    queue: &'a mut Queue,
    trace_end_ns: i64,
}

impl Lives<'_> {
    fn add(&mut self, life: &'static Life, start_ns: Option<i64>, end_ns: Option<i64>, fields: &Fields) {
        let start = if start_ns.is_some() { &life.start } else { &life.start_before };
        let end = if end_ns.is_some() { &life.end } else { &life.end_after };
        self.queue.add_line(start_ns.unwrap_or(0), Line::new(start, fields.clone(), Vec::new()));
        self.queue.add_line(end_ns.unwrap_or(self.trace_end_ns), Line::new(end, fields.clone(), Vec::new()));
    }
}

pub fn add_all(queue: &mut Queue, trace: &Trace) {
    let names = &trace.names;
    let mut lives = Lives { queue, trace_end_ns: trace.manifest.duration_ns };
    for (id, process) in names.processes.entries() {
        let fields = of_process(names, Some(id))
            .with("parent_pid", process.parent_pid)
            .with("command_line", process.command_line.as_deref())
            .with("exit_code", process.exit_code);
        lives.add(&layouts::OF_PROCESS, process.start_ns, process.end_ns, &fields);
    }
    for thread in names.threads.iter() {
        let fields = of_process(names, thread.process).with("tid", thread.tid);
        lives.add(&layouts::OF_THREAD, thread.start_ns, thread.end_ns, &fields);
        if let Some(name) = thread.name.as_deref().filter(|name| !name.is_empty()) {
            let line = Line::new(&layouts::THREAD_NAME, fields.with("name", name), Vec::new());
            lives.queue.add_line(thread.start_ns.unwrap_or(0), line);
        }
    }
    for mapping in names.mappings.iter() {
        let module = &names.modules[mapping.module];
        let fields = of_process(names, mapping.process)
            .with("address", mapping.address.0)
            .with("end", mapping.address.0.wrapping_add_signed(mapping.bytes))
            .with("timestamp", module.link_timestamp)
            .with("path", &*module.path);
        lives.add(&layouts::OF_IMAGE, mapping.start_ns, mapping.end_ns, &fields);
    }
}

//! Lines that wait for their time, and the context switches that are only decided when it comes.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;

use anyhow::Result;
use tracewell_model::TimeRange;

use super::fields::Fields;
use super::layouts;
use super::line::{Frame, Line};

const IDLE_THREAD: i64 = 0;

enum Waiting {
    Line(Line),
    SliceStart(Fields),
    /// A switch to idle, which is void if another thread has taken the CPU.
    SliceEnd(Fields),
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    time_ns: i64,
    /// These come after all else of their time.
    is_slice_end: bool,
    arrival: usize,
}

struct Wait {
    fields: Fields,
    stack: Vec<Frame>,
}

#[derive(Default)]
pub struct Queue {
    waiting: BTreeMap<Turn, Waiting>,
    arrivals: usize,
    slice_by_cpu: HashMap<Option<i64>, Fields>,
    latest_wait_by_thread: HashMap<Option<i64>, Wait>,
}

pub fn idle_process() -> Fields {
    Fields::default().with("process", "Idle").with("pid", 0)
}

fn idle_slice() -> Fields {
    idle_process().with("tid", IDLE_THREAD).with("priority", 0)
}

impl Queue {
    fn add(&mut self, time_ns: i64, waiting: Waiting) {
        self.arrivals += 1;
        let is_slice_end = matches!(waiting, Waiting::SliceEnd(_));
        self.waiting.insert(Turn { time_ns, is_slice_end, arrival: self.arrivals }, waiting);
    }

    pub fn add_line(&mut self, time_ns: i64, line: Line) {
        self.add(time_ns, Waiting::Line(line));
    }

    pub fn add_slice(&mut self, start_ns: i64, end_ns: i64, slice: Fields) {
        self.add(start_ns, Waiting::SliceStart(slice.clone()));
        self.add(end_ns, Waiting::SliceEnd(slice));
    }

    /// The switches at its two ends tell of it.
    pub fn add_wait(&mut self, fields: Fields, stack: Vec<Frame>) {
        self.latest_wait_by_thread.insert(fields.int("tid"), Wait { fields, stack });
    }

    fn switch(&mut self, cpu: Option<i64>, old: &Fields, new: Fields) -> Line {
        let ended_wait = self.latest_wait_by_thread.remove(&new.int("tid"));
        let begun_wait = self.latest_wait_by_thread.get(&old.int("tid")).map(|wait| &wait.fields);
        let old_state = match begun_wait.and_then(|wait| wait.flag("preempted")) {
            Some(true) => Some("Ready"),
            Some(false) => Some("Waiting"),
            None => (old.int("tid") == Some(IDLE_THREAD)).then_some("Running"),
        };
        let mut fields = new
            .with("cpu", cpu)
            .with("old_process", old.text("process"))
            .with("old_pid", old.int("pid"))
            .with("old_tid", old.int("tid"))
            .with("old_priority", old.int("priority"))
            .with("old_duration_ns", old.int("duration_ns"))
            .with("old_state", old_state)
            .with("old_reason", begun_wait.map(|wait| wait.text("reason")));
        let mut stack = Vec::new();
        if let Some(wait) = ended_wait {
            fields = fields
                .with("since_ns", wait.fields.int("duration_ns"))
                .with("ready_ns", wait.fields.int("ready_ns"));
            stack = wait.stack;
        }
        Line::new(&layouts::SWITCH, fields, stack)
    }

    fn decide(&mut self, waiting: Waiting) -> Option<Line> {
        match waiting {
            Waiting::Line(line) => Some(line),
            Waiting::SliceStart(slice) => {
                let cpu = slice.int("cpu");
                let old = self.slice_by_cpu.insert(cpu, slice.clone()).unwrap_or_else(idle_slice);
                Some(self.switch(cpu, &old, slice))
            }
            Waiting::SliceEnd(slice) => {
                let cpu = slice.int("cpu");
                if self.slice_by_cpu.get(&cpu) != Some(&slice) {
                    return None;
                }
                self.slice_by_cpu.remove(&cpu);
                Some(self.switch(cpu, &slice, idle_slice()))
            }
        }
    }

    /// Takes out all that comes before `limit_ns`, and writes what lies in `range`.
    pub fn write_before(&mut self, limit_ns: i64, range: TimeRange, out: &mut dyn Write) -> Result<()> {
        while let Some(first) = self.waiting.first_entry().filter(|first| first.key().time_ns < limit_ns) {
            let (Turn { time_ns, .. }, waiting) = first.remove_entry();
            if let Some(line) = self.decide(waiting)
                && range.overlaps(time_ns, time_ns)
            {
                line.write(out, time_ns)?;
            }
        }
        Ok(())
    }
}

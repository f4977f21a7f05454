//! What ptrace or polling tells.

use std::time::SystemTime;

use super::Rows;
use crate::linux::diagnostics;
use crate::linux::follow::{News, Snapshot};
use crate::linux::observer::{Observation, Observer};
use crate::linux::perf::{RecordBytes, Sample, TaskChange};
use crate::linux::unwind::UserStack;

impl Rows {
    pub fn add_news(&mut self, record_ns: u64, news: News, observer: &mut Observer) {
        let Self { tasks, writer, stacks, .. } = self;
        let time_ns = tasks.trace_time(record_ns);
        tasks.now_ns = time_ns;
        writer.manifest.records += 1;
        let mut apply = |observation| tasks.apply(record_ns, observation, &mut stacks.frames, writer);
        match news {
            News::Change(TaskChange::Mmap(mmap)) => {
                let binary = observer.binary(&mmap, SystemTime::now());
                apply(Observation::Mapped(mmap, binary));
            }
            News::Change(change) => apply(Observation::Change(change)),
            News::Handle { pid, handle } => apply(Observation::Handle { pid, handle }),
            News::CommandLine { pid, words } => tasks.executed(pid, &words, writer),
            News::Folder { pid, folder } => tasks.started_in(pid, folder, writer),
            News::Used { pid, tid, usage, is_last } => tasks.used(pid, tid, usage, is_last, writer),
            News::Clock { pid, cpu_ns } => tasks.read_clock(pid, cpu_ns, writer),
            News::Ended { pid, wait_status } => tasks.exited(pid, wait_status, writer),
            News::Sample(Snapshot { pid, tid, cpu, weight_ns, position, stack }) => {
                let user = position.and_then(|position| UserStack::new(position, &stack));
                self.add_sample(
                    time_ns,
                    &Sample { pid, tid, cpu, kernel_chain: RecordBytes::default(), user },
                    weight_ns,
                );
            }
            News::LostSample => {
                let kind = &diagnostics::LOST_SAMPLES;
                self.count_lost(kind, self.lost_so_far(kind) + 1, time_ns);
            }
        }
    }
}

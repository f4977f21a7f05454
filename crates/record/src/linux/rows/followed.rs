//! What ptrace or polling tells.

use super::Rows;
use crate::linux::changes::TaskChange;
use crate::linux::diagnostics;
use crate::linux::follow::{News, Snapshot};
use crate::linux::perf::Sample;
use crate::linux::ring_bytes::RecordBytes;
use crate::linux::stack_copy::UserStack;

impl Rows {
    pub fn add_news(&mut self, record_ns: u64, news: News) {
        let Self { tasks, writer, .. } = self;
        let time_ns = tasks.trace_time(record_ns);
        tasks.now_ns = time_ns;
        writer.manifest.records += 1;
        match news {
            News::Change(TaskChange::Mmap(mmap)) => self.add_if_new(&mmap),
            News::Change(change) => self.change_task(change),
            News::Handle { pid, handle } => tasks.hold(pid, handle, writer),
            News::CommandLine { pid, words } => tasks.executed(pid, &words, writer),
            News::Folder { pid, folder } => tasks.started_in(pid, folder, writer),
            News::Used { pid, tid, usage, is_last } => tasks.used(pid, tid, usage, is_last, writer),
            News::Clock { pid, cpu_ns } => tasks.read_clock(pid, cpu_ns, writer),
            News::Ended { pid, wait_status } => {
                self.end_watched(pid, None);
                self.tasks.exited(pid, wait_status, &mut self.writer);
            }
            News::Sample(Snapshot { pid, tid, cpu, weight_ns, position, stack }) => {
                let user = position.and_then(|position| UserStack::new(position, &stack));
                let [kernel_chain, raw] = [RecordBytes::default(); 2];
                let sample = Sample { pid, tid, cpu, kernel_chain, raw, user };
                self.add_sample(time_ns, &sample, weight_ns);
            }
            News::State(state) => _ = self.add_polled_state(state),
            News::LostSample => self.count_more_lost(&diagnostics::LOST_SAMPLES, 1, time_ns),
        }
    }
}

//! Adds up what a process has used, from sources that each tell part of it and may tell it twice.

use foldhash::HashMap;

use crate::linux::changes::Usage;

/// CPU time, bytes read, and bytes written.
type Amounts = [i64; 3];

fn combine(one: Amounts, other: Amounts, join: fn(i64, i64) -> i64) -> Amounts {
    std::array::from_fn(|index| join(one[index], other[index]))
}

/// It covers all the programs that a process runs, each of which has a row.
#[derive(Default)]
pub struct Account {
    ended: Amounts,
    /// The latest of each thread that has not had its last report, and their sum.
    live: HashMap<u32, Amounts>,
    live_sum: Amounts,
    /// The latest reading of the process's own clock, which covers threads that have made no report.
    clock_ns: i64,
    /// What belongs to earlier rows, or to the time before the recording.
    earlier: Amounts,
    knows_io: bool,
    /// How much of this row's CPU time has been given a place in time.
    placed_ns: i64,
}

impl Account {
    /// For a process that was already running.
    pub fn found(clock_ns: i64, threads: impl Iterator<Item = (u32, Usage)>) -> Self {
        let mut account = Self::default();
        threads.for_each(|(tid, usage)| account.report(tid, usage, false));
        account.ended[0] = (clock_ns - account.live_sum[0]).max(0);
        Self { earlier: account.reported(), knows_io: false, ..account }
    }

    pub fn report(&mut self, tid: u32, usage: Usage, is_last: bool) {
        let [read, written] = usage.io.unwrap_or_default();
        let before = self.forget(tid);
        let now = combine(before, [usage.cpu_ns, read, written], i64::max);
        self.knows_io |= usage.io.is_some();
        let sum = if is_last { &mut self.ended } else { &mut self.live_sum };
        *sum = combine(*sum, now, i64::saturating_add);
        if !is_last {
            self.live.insert(tid, now);
        }
    }

    fn forget(&mut self, tid: u32) -> Amounts {
        let latest = self.live.remove(&tid).unwrap_or_default();
        self.live_sum = combine(self.live_sum, latest, i64::saturating_sub);
        latest
    }

    /// Time of a thread that has ended, from a source that makes no reports.
    pub fn add_cpu_time(&mut self, cpu_ns: i64) {
        self.ended[0] += cpu_ns;
    }

    pub fn read_clock(&mut self, clock_ns: i64) {
        self.clock_ns = self.clock_ns.max(clock_ns);
    }

    pub fn clock_ns(&self) -> i64 {
        self.clock_ns
    }

    pub fn awaits_reports(&self) -> bool {
        !self.live.is_empty()
    }

    fn reported(&self) -> Amounts {
        combine(self.ended, self.live_sum, i64::saturating_add)
    }

    /// `estimated_ns` stands in for what running threads have used and not reported.
    fn in_all(&self, estimated_ns: i64) -> Amounts {
        let [cpu_ns, read, written] = self.reported();
        [self.clock_ns.max(cpu_ns + estimated_ns), read, written]
    }

    /// The CPU time of the current row.
    pub fn cpu_ns(&self, estimated_ns: i64) -> i64 {
        (self.in_all(estimated_ns)[0] - self.earlier[0]).max(0)
    }

    pub fn io(&self) -> Option<[i64; 2]> {
        let [_, io @ ..] = combine(self.reported(), self.earlier, |all, earlier| (all - earlier).max(0));
        self.knows_io.then_some(io)
    }

    /// The row's CPU time that has no place in time yet, rounded down to `step_ns`.
    pub fn take_unplaced_ns(&mut self, step_ns: i64) -> i64 {
        let unplaced_ns = (self.cpu_ns(0) - self.placed_ns).max(0) / step_ns * step_ns;
        self.placed_ns += unplaced_ns;
        unplaced_ns
    }

    pub fn start_row(&mut self, estimated_ns: i64) {
        (self.earlier, self.placed_ns) = (self.in_all(estimated_ns), 0);
    }

    /// The thread that calls exec takes the pid as its tid, and reports all of its life again under that.
    pub fn forget_threads_but(&mut self, pid: u32) {
        let others: Vec<_> = self.live.keys().copied().filter(|&tid| tid != pid).collect();
        others.into_iter().for_each(|tid| _ = self.forget(tid));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn usage(cpu_ns: i64) -> Usage {
        Usage { cpu_ns, io: Some([cpu_ns * 2, 0]), peak_memory_bytes: None }
    }

    #[test]
    fn nothing_is_counted_twice_or_from_before_the_row() {
        let mut account = Account::found(100, [(1, usage(30)), (2, usage(50))].into_iter());
        assert_eq!((account.cpu_ns(0), account.io()), (0, None));
        account.report(1, usage(35), false);
        account.read_clock(112);
        assert_eq!(account.cpu_ns(0), 12);
        account.report(1, usage(40), true);
        account.report(2, usage(70), false);
        assert_eq!((account.cpu_ns(0), account.io()), (30, Some([60, 0])));

        account.start_row(0);
        account.forget_threads_but(1);
        account.report(1, usage(77), true);
        assert_eq!((account.cpu_ns(0), account.io(), account.awaits_reports()), (7, Some([14, 0]), false));
    }
}

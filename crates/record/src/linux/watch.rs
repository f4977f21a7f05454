//! What is known of each thread where no BPF program tells of its waits. `rows/watching` keeps it.

use std::time::Duration;

use foldhash::{HashMap, HashSet};
use tracewell_model::{Departure, StackId};

use super::bpf::calls::Call;

/// How often blocked threads are looked at, and states are polled.
pub const ROUND: Duration = Duration::from_millis(5);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Evidence {
    Switches,
    Polls,
}

pub struct Wait {
    pub since_ns: i64,
    /// What came with its switch.
    pub told: Option<Departure>,
    /// What a look found, and when that began.
    pub seen: Option<(i64, Departure)>,
}

#[derive(Default)]
pub struct Watched {
    pub pid: u32,
    pub wait: Option<Wait>,
    /// What a tracepoint has said of the switch that comes next.
    pub announced: Option<Departure>,
    /// What the latest look found, and the latest that found a short wait.
    pub latest: Option<Departure>,
    pub stand_in: Option<(i64, Departure)>,
    /// Until when we had it stopped, within this wait.
    pub stopped: Option<(i64, Departure)>,
    /// How much of its time ready to run, by the kernel's count, polls have placed.
    pub placed_ready_ns: Option<i64>,
    /// Its latest sample's.
    pub sampled: Option<StackId>,
}

pub struct Watch {
    pub evidence: Evidence,
    pub with_stacks: bool,
    /// By tid.
    pub threads: HashMap<u32, Watched>,
    pub unseen: HashSet<u32>,
    /// Those that wait for a lock with a known holder, and their calls.
    pub held_up: HashMap<u32, (Call, [u64; 6])>,
}

impl Watch {
    pub fn new(evidence: Evidence, with_stacks: bool) -> Self {
        Self {
            evidence,
            with_stacks,
            threads: HashMap::default(),
            unseen: HashSet::default(),
            held_up: HashMap::default(),
        }
    }

    pub fn thread(&mut self, pid: u32, tid: u32) -> &mut Watched {
        let thread = self.threads.entry(tid).or_default();
        thread.pid = pid;
        thread
    }

    pub fn announce(&mut self, pid: u32, tid: u32, departure: Departure) {
        self.thread(pid, tid).announced = Some(departure);
    }

    pub fn note_sample(&mut self, tid: u32, stack: Option<StackId>) {
        self.threads.entry(tid).and_modify(|thread| thread.sampled = stack);
    }

    /// The scheduler keeps what is known of the waits under way.
    pub fn forget_waits(&mut self) {
        for thread in self.threads.values_mut() {
            (thread.announced, thread.latest, thread.stand_in, thread.stopped, thread.sampled) =
                Default::default();
            thread.wait.iter_mut().for_each(|wait| (wait.told, wait.seen) = (None, None));
        }
    }
}

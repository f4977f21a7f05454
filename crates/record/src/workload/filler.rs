//! The workload's dealings with its recording: waits for it, and makes it grow so that its ring wraps or its file is cut.

use std::hash::{BuildHasher, RandomState};
use std::hint::black_box;
use std::time::{Duration, Instant};

use crate::control::{Named, State};

const LONGEST: Duration = Duration::from_secs(30);
/// ETW keeps 192 frames of a stack.
const DEPTH: u32 = 160;

#[inline(never)]
fn spin_deep(depth: u32, until: Instant) {
    if depth > 0 {
        spin_deep(depth - 1, until);
    }
    while Instant::now() < until {}
    black_box(depth);
}

/// ETW writes each stack in full. A journal holds each stack once, but cannot pack a mark of random digits.
fn add_some(recording: &Named) {
    if cfg!(windows) {
        let until = Instant::now() + Duration::from_millis(100);
        std::thread::scope(|scope| {
            for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
                scope.spawn(|| spin_deep(DEPTH, until));
            }
        });
    } else {
        let random = RandomState::new();
        _ = recording
            .mark(&String::from_iter((0..4096).map(|number| format!("{:016x}", random.hash_one(number)))));
    }
}

/// Returns once the only named recording has dealt with all that happened before.
pub fn wait_for_recorder() {
    let Ok(recording) = Named::find(None) else { return };
    // The first answer may come from a round that began earlier.
    for _ in 0..2 {
        recording.state();
    }
}

/// Adds to the only named recording about twice what a ring or a part of `bytes` holds.
pub fn fill(bytes: u64) {
    let Ok(recording) = Named::find(None) else { return };
    let start = Instant::now();
    let mut rounds = 0;
    let mut grown = 0;
    let mut earlier = None;
    // A ring's size stands still and a part's starts anew, so only the first half is watched.
    while grown < bytes / 2 && start.elapsed() < LONGEST {
        add_some(&recording);
        rounds += 1;
        if let State::Recording(so_far) = recording.state() {
            grown += so_far.bytes.saturating_sub(earlier.replace(so_far.bytes).unwrap_or(0));
        }
    }
    (0..3 * rounds + 2).take_while(|_| start.elapsed() < LONGEST).for_each(|_| add_some(&recording));
}

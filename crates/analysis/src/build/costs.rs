//! What each tool and each distinct command cost.

use std::hash::{BuildHasher, Hash, Hasher};

use rayon::prelude::*;
use tracewell_base::FastMap;
use tracewell_model::TimeRange;

use super::steps::{Build, add, length_ns};

/// A run of this many digits, or of hex digits with a digit among them, is a date, a hash or a serial number.
const SERIAL_CHARS: usize = 8;
const TEMPORARY_FOLDERS: [&str; 3] = ["/tmp/", "\\Temp\\", "\\TEMP\\"];

/// The sums over some steps.
#[derive(Clone, Copy, Default)]
pub(super) struct Cost {
    /// The one that lived longest.
    pub example: usize,
    pub count: usize,
    pub own_ns: i64,
    pub cpu_ns: Option<i64>,
    pub peak_memory_bytes: Option<i64>,
}

/// Hashes a word without what differs from one run of a command to the next.
fn hash_word(word: &str, hasher: &mut impl Hasher) {
    // A build may well be in a folder below such a one, so there only gcc's pattern is taken for a random name.
    let (folder, file) = word.split_at(word.rfind(['/', '\\']).map_or(0, |end| end + 1));
    let is_gccs = file.starts_with("cc") && file.find('.') == Some("ccXXXXXX".len());
    let is_temporary =
        TEMPORARY_FOLDERS.iter().any(|end| folder.ends_with(end) || is_gccs && folder.contains(end));
    let word = if is_temporary { file.rsplit_once('.').map_or("", |(_, extension)| extension) } else { word };
    let bytes = word.as_bytes();
    let mut kept = 0;
    let mut run = 0;
    for end in 0..=bytes.len() {
        if bytes.get(end).is_some_and(u8::is_ascii_hexdigit) {
            continue;
        }
        if end - run >= SERIAL_CHARS && bytes[run..end].iter().any(u8::is_ascii_digit) {
            bytes[kept..run].hash(hasher);
            kept = end;
        }
        run = end + 1;
    }
    bytes[kept..].hash(hasher);
}

impl Build {
    /// For each step, a number that is equal for runs of the same command, also in another trace.
    pub(super) fn commands(&self) -> &[u64] {
        self.commands.get_or_init(|| {
            let identify = |step| {
                let mut hasher = foldhash::quality::FixedState::default().build_hasher();
                self.name(step).hash(&mut hasher);
                let arguments = self.process(step).map_or("", |process| process.program_and_arguments().1);
                arguments.split(' ').for_each(|word| hash_word(word, &mut hasher));
                hasher.finish()
            };
            (0..self.steps.len()).into_par_iter().map(identify).collect()
        })
    }

    pub(super) fn cost(&self, step: usize, range: TimeRange) -> Cost {
        Cost {
            example: step,
            count: 1,
            own_ns: self.taken_ns(step, range),
            cpu_ns: self.cpu_in(step, range),
            peak_memory_bytes: self.process(step).and_then(|process| process.peak_memory_bytes),
        }
    }

    /// The dearest first: by CPU time, or where that is unknown by own time.
    pub(super) fn costs_by<K: Hash + Eq>(&self, range: TimeRange, key: impl Fn(usize) -> K) -> Vec<Cost> {
        let mut sums = FastMap::<K, Cost>::default();
        for step in self.steps_in(range) {
            let part = self.cost(step, range);
            let sum = sums.entry(key(step)).or_insert(Cost { example: step, ..Cost::default() });
            let lives_longer = length_ns(self.steps[step].life) > length_ns(self.steps[sum.example].life);
            *sum = Cost {
                example: if lives_longer { step } else { sum.example },
                count: sum.count + 1,
                own_ns: sum.own_ns.saturating_add(part.own_ns),
                cpu_ns: add(sum.cpu_ns, part.cpu_ns),
                peak_memory_bytes: sum.peak_memory_bytes.max(part.peak_memory_bytes),
            };
        }
        let mut costs: Vec<Cost> = sums.into_values().collect();
        costs.sort_unstable_by_key(|cost| (std::cmp::Reverse((cost.cpu_ns, cost.own_ns)), cost.example));
        costs
    }

    pub(super) fn tool_costs(&self, range: TimeRange) -> Vec<Cost> {
        self.costs_by(range, |step| self.name(step))
    }

    pub(super) fn command_costs(&self, range: TimeRange) -> Vec<Cost> {
        let commands = self.commands();
        self.costs_by(range, |step| commands[step])
    }

    pub(super) fn total_cost(&self, range: TimeRange) -> Cost {
        self.costs_by(range, |_| ()).pop().unwrap_or_default()
    }
}

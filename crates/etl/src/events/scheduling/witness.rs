//! Samples as witnesses of switches. A filtered trace lacks the switches at the ends of some slices, which then seem
//! to last from its start or to its end; a CPU that really was busy would have been sampled.

use crate::dense::grown;

/// Many times the longest interval of sampling.
const UNSAMPLED_NS: i64 = 100_000_000;

#[derive(Default)]
pub struct Witness {
    /// The times of the first and the latest sample of each CPU, and of any.
    of_cpus: Vec<Option<[i64; 2]>>,
    of_all: Option<[i64; 2]>,
}

impl Witness {
    #[inline]
    pub fn note_sample(&mut self, cpu: u16, time_ns: i64) {
        for times in [grown(&mut self.of_cpus, cpu.into()), &mut self.of_all] {
            times.get_or_insert([time_ns; 2])[1] = time_ns;
        }
    }

    /// Whether a CPU had no sample in this time, while others were sampled for much of it.
    pub fn refutes(&self, cpu: u16, from_ns: i64, to_ns: i64) -> bool {
        let own = self.of_cpus.get(usize::from(cpu)).copied().flatten();
        own.is_none_or(|[first_ns, last_ns]| last_ns < from_ns || first_ns > to_ns)
            && self.of_all.is_some_and(|[first_ns, last_ns]| {
                last_ns.min(to_ns).saturating_sub(first_ns.max(from_ns)) > UNSAMPLED_NS
            })
    }
}

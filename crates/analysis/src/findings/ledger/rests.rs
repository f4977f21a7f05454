//! The stretches in which the command rested, laid end to end.

use crate::schedule::Stretch;

#[derive(Default)]
pub(super) struct Rests {
    stretches: Vec<Stretch>,
    /// How long the ones before each lasted.
    before_ns: Vec<i64>,
    pub total_ns: i64,
}

impl Rests {
    pub fn new(mut stretches: Vec<Stretch>) -> Self {
        stretches.sort_unstable_by_key(|stretch| stretch.from_ns);
        let mut rests = Self::default();
        for stretch in stretches.into_iter().filter(|stretch| stretch.length_ns() > 0) {
            rests.stretches.push(stretch);
            rests.before_ns.push(rests.total_ns);
            rests.total_ns += stretch.length_ns();
        }
        rests
    }

    /// How much rest lies before a time, and whether the time is within one.
    pub fn place(&self, time_ns: i64) -> (i64, bool) {
        let position = self.stretches.partition_point(|stretch| stretch.to_ns <= time_ns);
        match self.stretches.get(position) {
            Some(stretch) => {
                (self.before_ns[position] + (time_ns - stretch.from_ns).max(0), stretch.from_ns <= time_ns)
            }
            None => (self.total_ns, false),
        }
    }

    pub fn of(&self, time: Stretch) -> Stretch {
        Stretch { from_ns: self.place(time.from_ns).0, to_ns: self.place(time.to_ns).0 }
    }
}

//! The time that some stretches cover, each moment once.

use super::tracks::{Stretch, overlapping};

/// The stretches must come in the order of their starts.
#[derive(Default)]
pub(crate) struct Cover(Vec<Stretch>);

impl Cover {
    pub fn add(&mut self, time: Stretch) {
        match self.0.last_mut() {
            _ if time.length_ns() == 0 => {}
            Some(last) if time.from_ns <= last.to_ns => last.to_ns = last.to_ns.max(time.to_ns),
            _ => self.0.push(time),
        }
    }

    pub fn length_ns(&self) -> f64 {
        self.0.iter().map(|time| time.length_ns() as f64).sum()
    }

    /// The parts of `time` that it covers.
    pub fn within(&self, time: Stretch) -> impl Iterator<Item = Stretch> {
        overlapping(&self.0, time, |own| *own).iter().map(move |own| own.within(time))
    }

    /// How much of it another covers too.
    pub fn shared_ns(&self, other: &Self) -> f64 {
        self.0.iter().flat_map(|&time| other.within(time)).map(|time| time.length_ns() as f64).sum()
    }
}

impl FromIterator<Stretch> for Cover {
    fn from_iter<I: IntoIterator<Item = Stretch>>(times: I) -> Self {
        let mut cover = Self::default();
        times.into_iter().for_each(|time| cover.add(time));
        cover
    }
}

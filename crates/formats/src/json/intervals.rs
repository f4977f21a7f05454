//! Gives samples that have only a time the interval until the next.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::error::Result;

/// Visits samples in time order, each with the time until the next. The last gets the mean, up to `end_ns`.
///
/// They are read twice. The first reading finds how far out of order they come, and only so many then wait in memory.
pub fn each_with_interval<T: Ord, I: Iterator<Item = Result<(i64, T)>>>(
    samples: impl Fn() -> I,
    end_ns: Option<i64>,
    mut visit: impl FnMut(i64, T, f64),
) -> Result<()> {
    let mut count = 0;
    let mut first_ns = i64::MAX;
    let mut last_ns = i64::MIN;
    let mut disorder_ns = 0;
    for sample in samples() {
        let (time_ns, _) = sample?;
        count += 1;
        first_ns = first_ns.min(time_ns);
        last_ns = last_ns.max(time_ns);
        disorder_ns = disorder_ns.max(last_ns - time_ns);
    }

    let mut previous = None;
    let mut pass = |Reverse((time_ns, _, item)): Reverse<(i64, usize, T)>| {
        if let Some((previous_ns, item)) = previous.replace((time_ns, item)) {
            visit(previous_ns, item, (time_ns - previous_ns) as f64);
        }
    };
    let mut waiting = BinaryHeap::new();
    for (position, sample) in samples().enumerate() {
        let (time_ns, item) = sample?;
        waiting.push(Reverse((time_ns, position, item)));
        while waiting.peek().is_some_and(|&Reverse((oldest_ns, ..))| time_ns - oldest_ns >= disorder_ns) {
            waiting.pop().into_iter().for_each(&mut pass);
        }
    }
    std::iter::from_fn(|| waiting.pop()).for_each(pass);
    if let Some((time_ns, item)) = previous {
        let mean_ns = (last_ns - first_ns) / (count - 1).max(1);
        visit(time_ns, item, end_ns.map_or(mean_ns, |end_ns| (end_ns - last_ns).clamp(0, mean_ns)) as f64);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_come_as_a_stable_sort_gives_them() {
        let mut random = fastrand::Rng::with_seed(1);
        for disorder in [1, 2, 10, 5000] {
            let mut samples: Vec<(i64, usize)> =
                (0..1000).map(|position| (position as i64 - random.i64(0..disorder), position)).collect();
            let mut visited = Vec::new();
            let visit = |time_ns, item, interval| visited.push(((time_ns, item), interval));
            each_with_interval(|| samples.iter().copied().map(Ok), Some(0), visit).unwrap();
            samples.sort();
            let intervals = samples.windows(2).map(|pair| (pair[1].0 - pair[0].0) as f64).chain([0.0]);
            assert_eq!(visited, samples.iter().copied().zip(intervals).collect::<Vec<_>>());
        }
    }
}

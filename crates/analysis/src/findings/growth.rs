//! Whether an amount of memory kept growing, or levelled off.

/// A growth must last this share of the process's time, in this many steps. A start-up does not.
const LEAST_SHARE: f64 = 0.2;
const FEWEST_RISES: usize = 4;
/// No one step may be more of it than this. A buffer that doubles takes half at its last.
const LARGEST_STEP: f64 = 0.55;
/// The ends of a growth are where it has this share behind it, or before it.
const MARGIN: f64 = 0.05;
/// It has levelled off if it then stays flat for this share of the growth's length.
const FLAT_SHARE: f64 = 0.2;
/// What is freed within this last share of the time is freed for the shutdown.
const SHUTDOWN_SHARE: f64 = 0.15;

#[derive(Debug, PartialEq)]
pub(super) struct Growth {
    /// Positions among the levels.
    pub from: usize,
    pub to: usize,
    pub bytes: f64,
    pub goes_on: bool,
}

impl Growth {
    /// How far other levels fell meanwhile; 0 if that was mostly in one step.
    pub fn steady_fall(&self, levels: &[f64]) -> f64 {
        let fall = levels[self.from] - levels[self.to];
        let largest =
            levels[self.from..=self.to].windows(2).map(|pair| pair[0] - pair[1]).fold(0.0, f64::max);
        if largest <= LARGEST_STEP * fall { fall } else { 0.0 }
    }
}

/// `levels` are at equal distances over a process's time, and begin with 0.
pub(super) fn find(levels: &[f64]) -> Option<Growth> {
    let steps = levels.len().checked_sub(1)?;
    let shutdown = steps - (SHUTDOWN_SHARE * steps as f64) as usize;
    let (end, &top) = levels.iter().enumerate().skip(shutdown).max_by(|a, b| a.1.total_cmp(b.1))?;
    let end = levels.iter().rposition(|&level| level >= top - MARGIN * top.abs()).unwrap_or(end);
    // What is taken at once as a process starts is its base.
    let starts = [0, 1, steps / 10].into_iter();
    starts.filter_map(|start| growth_to(&levels[..=end], start, top, steps)).next()
}

fn growth_to(levels: &[f64], start: usize, top: f64, steps: usize) -> Option<Growth> {
    let base = levels.get(start..)?.iter().copied().reduce(f64::min)?;
    let bytes = top - base;
    let from = levels.iter().rposition(|&level| level <= base + MARGIN * bytes)?.max(start);
    let to = from + levels[from..].iter().position(|&level| level >= top - MARGIN * bytes)?;
    let rises: Vec<usize> =
        (start.max(1)..=to).filter(|&at| levels[at] > levels[at - 1] && at > start).collect();
    let largest = rises.iter().map(|&at| levels[at] - levels[at - 1]).reduce(f64::max)?;
    // A buffer that fills and is emptied has been as high before.
    let earlier_peak = levels[start..=from].iter().copied().reduce(f64::max)?;
    let is_steady =
        rises.len() >= FEWEST_RISES && largest <= LARGEST_STEP * bytes && earlier_peak - base < bytes / 2.0;
    let last_gap = rises.windows(2).next_back().map_or(0, |pair| pair[1] - pair[0]);
    let flat = levels.len() - 1 - to;
    let goes_on = flat as f64 <= (FLAT_SHARE * (to - from) as f64).max(2.2 * last_gap as f64).max(2.0);
    (is_steady && (to - from) as f64 >= LEAST_SHARE * steps as f64).then_some(Growth {
        from,
        to,
        bytes,
        goes_on,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a level that is this function of the share of the time goes on growing; `None` if it never grew for long.
    fn goes_on(level: impl Fn(f64) -> f64) -> Option<bool> {
        let levels: Vec<f64> =
            (0..=100).map(|step| if step == 0 { 0.0 } else { level(f64::from(step) / 100.0) }).collect();
        find(&levels).map(|growth| growth.goes_on)
    }

    #[test]
    fn a_leak_is_found_whenever_it_starts_and_however_it_ends() {
        assert_eq!(goes_on(|time| time), Some(true));
        assert_eq!(goes_on(|time| (time - 0.7).max(0.0)), Some(true));
        assert_eq!(goes_on(|time| 5.0 + time), Some(true));
        assert_eq!(goes_on(|time| if time < 0.95 { time } else { 0.0 }), Some(true));
        assert_eq!(goes_on(|time| (time * 8.0).floor()), Some(true));
        assert_eq!(goes_on(|time| (time * 110.0).log2().ceil().exp2()), Some(true));
    }

    #[test]
    fn caches_buffers_and_start_ups_are_no_leaks() {
        assert_eq!(goes_on(|time| time.min(0.6)), Some(false));
        assert_eq!(goes_on(|time| 1.0 - (-4.0 * time).exp()), Some(false));
        assert_eq!(goes_on(|time| time.min(0.1)), None);
        assert_eq!(goes_on(|_| 1.0), None);
        assert_eq!(goes_on(|time| (time * 2.99).fract()), None);
        assert_eq!(goes_on(|time| if time < 0.6 { time } else { 0.0 }), None);
    }
}

//! A height over time, in a fixed number of steps.

const TICKS: usize = 4096;

#[derive(Clone)]
pub(crate) struct Ticks {
    from_ns: f64,
    tick_ns: f64,
    /// While heights are added, how much each tick differs from the one before it.
    changes: Vec<f64>,
}

/// The same, once nothing more is added.
pub(crate) struct Heights {
    grid: Ticks,
    /// The area before each tick, and before the end.
    areas: Vec<f64>,
}

impl Ticks {
    pub fn new(from_ns: i64, to_ns: i64) -> Self {
        let tick_ns = (to_ns as f64 - from_ns as f64).max(1.0) / TICKS as f64;
        Self { from_ns: from_ns as f64, tick_ns, changes: vec![0.0; TICKS + 2] }
    }

    /// A tick, and how far into it.
    fn place(&self, time_ns: i64) -> (usize, f64) {
        let place = ((time_ns as f64 - self.from_ns) / self.tick_ns).clamp(0.0, TICKS as f64);
        let tick = (place as usize).min(TICKS - 1);
        (tick, place - tick as f64)
    }

    pub fn add(&mut self, from_ns: i64, to_ns: i64, height: f64) {
        for (time_ns, change) in [(from_ns, height), (to_ns, -height)] {
            let (tick, part) = self.place(time_ns);
            self.changes[tick] += change * (1.0 - part);
            self.changes[tick + 1] += change * part;
        }
    }

    /// `other` must cover the same time.
    pub fn absorb(&mut self, other: &Self) {
        self.changes.iter_mut().zip(&other.changes).for_each(|(own, change)| *own += change);
    }

    /// With `map` applied to the height of each tick.
    pub fn heights(&self, map: impl Fn(f64) -> f64) -> Heights {
        let mut areas = vec![0.0];
        let mut height = 0.0;
        for (tick, change) in self.changes[..TICKS].iter().enumerate() {
            height += change;
            areas.push(areas[tick] + map(height.max(0.0)) * self.tick_ns);
        }
        Heights { grid: Self { changes: Vec::new(), ..*self }, areas }
    }
}

impl Heights {
    pub fn at(&self, time_ns: i64) -> f64 {
        let (tick, _) = self.grid.place(time_ns);
        (self.areas[tick + 1] - self.areas[tick]) / self.grid.tick_ns
    }

    pub fn area(&self, from_ns: i64, to_ns: i64) -> f64 {
        let before = |time_ns| {
            let (tick, part) = self.grid.place(time_ns);
            self.areas[tick] + part * (self.areas[tick + 1] - self.areas[tick])
        };
        before(to_ns) - before(from_ns)
    }
}

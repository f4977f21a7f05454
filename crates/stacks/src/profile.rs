//! Samples summed by stack, before any grouping.

use crate::{Cost, FastMap};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FrameKey(pub(crate) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StackKey(pub(crate) u32);

impl StackKey {
    /// The stack with no frames.
    pub const EMPTY: Self = Self(0);
}

/// Where samples are summed. It can be filled before its stack is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(u32);

/// The times that a profile covers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimeAxis {
    pub from_ns: i64,
    pub to_ns: i64,
    /// Whether the metric is nanoseconds, so that a sample lasts as long as its metric and is clipped.
    pub metric_is_time: bool,
}

impl TimeAxis {
    /// For samples that have no times.
    pub const NONE: Self = Self { from_ns: 0, to_ns: 0, metric_is_time: false };

    /// The part of a sample that lies on the axis.
    #[inline]
    pub fn clip(&self, time_ns: i64, metric: f64, count: f64) -> Option<Cost> {
        let end_ns = if self.metric_is_time { time_ns.saturating_add(metric.abs() as i64) } else { time_ns };
        let (first_ns, last_ns) = (time_ns.max(self.from_ns), end_ns.min(self.to_ns));
        let is_whole = (first_ns, last_ns) == (time_ns, end_ns);
        let metric = if is_whole { metric } else { (last_ns.abs_diff(first_ns) as f64).copysign(metric) };
        (is_whole || first_ns < last_ns).then_some(Cost { metric, count, first_ns, last_ns })
    }
}

/// A long name without its module's folder.
pub fn short_name(long_name: &str) -> &str {
    let module = long_name.split_once('!').map_or("", |(module, _)| module);
    &long_name[module.rfind(['/', '\\']).map_or(0, |slash| slash + 1)..]
}

pub(crate) struct Frame {
    /// What patterns see.
    pub long_name: Box<str>,
    short_start: usize,
}

impl Frame {
    pub fn short_name(&self) -> &str {
        &self.long_name[self.short_start..]
    }
}

pub struct Profile {
    pub axis: TimeAxis,
    pub(crate) frames: Vec<Frame>,
    /// Each stack's caller and innermost frame. The empty stack comes first, and a caller before its callees.
    pub(crate) stacks: Vec<(StackKey, FrameKey)>,
    pub(crate) slots: Vec<(StackKey, Cost)>,
}

pub struct ProfileBuilder {
    profile: Profile,
    frame_keys: FastMap<String, FrameKey>,
    stack_keys: FastMap<(StackKey, FrameKey), StackKey>,
}

impl ProfileBuilder {
    pub fn new(axis: TimeAxis) -> Self {
        let stacks = vec![(StackKey::EMPTY, FrameKey(u32::MAX))];
        let profile = Profile { axis, frames: Vec::new(), stacks, slots: Vec::new() };
        Self { profile, frame_keys: FastMap::default(), stack_keys: FastMap::default() }
    }

    /// A frame of code, as `folder/module!function`. It is shown without the folder.
    pub fn frame(&mut self, long_name: &str) -> FrameKey {
        self.intern_frame(long_name, || long_name.len() - short_name(long_name).len())
    }

    /// A frame that is shown just as it is, such as a process with its command line.
    pub fn label(&mut self, name: &str) -> FrameKey {
        self.intern_frame(name, || 0)
    }

    fn intern_frame(&mut self, name: &str, short_start: impl FnOnce() -> usize) -> FrameKey {
        let frames = &mut self.profile.frames;
        *self.frame_keys.entry_ref(name).or_insert_with(|| {
            frames.push(Frame { long_name: name.into(), short_start: short_start() });
            FrameKey(frames.len() as u32 - 1)
        })
    }

    #[inline]
    pub fn stack(&mut self, caller: StackKey, frame: FrameKey) -> StackKey {
        let stacks = &mut self.profile.stacks;
        *self.stack_keys.entry((caller, frame)).or_insert_with(|| {
            stacks.push((caller, frame));
            StackKey(stacks.len() as u32 - 1)
        })
    }

    pub fn slot(&mut self) -> Slot {
        self.profile.slots.push((StackKey::EMPTY, Cost::NONE));
        Slot(self.profile.slots.len() as u32 - 1)
    }

    pub fn set_stack(&mut self, slot: Slot, stack: StackKey) {
        self.profile.slots[slot.0 as usize].0 = stack;
    }

    /// Adds a sample as [`TimeAxis::clip`] gave it.
    #[inline]
    pub fn add(&mut self, slot: Slot, sample: &Cost) {
        self.profile.slots[slot.0 as usize].1.add(sample);
    }

    pub fn cost(&self, slot: Slot) -> &Cost {
        &self.profile.slots[slot.0 as usize].1
    }

    /// Adds one sample whose frames are given by their long names, outermost first.
    pub fn add_named<'a>(&mut self, frames: impl IntoIterator<Item = &'a str>, time_ns: i64, metric: f64) {
        let Some(sample) = self.profile.axis.clip(time_ns, metric, 1.0) else { return };
        let stack = frames.into_iter().fold(StackKey::EMPTY, |caller, name| {
            let frame = self.frame(name);
            self.stack(caller, frame)
        });
        let slot = self.slot();
        self.set_stack(slot, stack);
        self.add(slot, &sample);
    }

    pub fn finish(self) -> Profile {
        self.profile
    }
}

//! What processes and threads are called in a comparison.
//!
//! They lose all that may differ from run to run, except what the patterns and drills know them by.

use tracewell_base::FastMap;
use tracewell_stacks::{Filter, FrameName, Misses};

use super::{Arrangement, Stacks};
use crate::{Error, Result};

/// The stacks of one trace, once the trace itself is closed.
pub struct Run {
    /// What to call it in messages.
    pub name: String,
    pub stacks: std::sync::Arc<Stacks>,
}

/// By their long names, the frames that keep more than usual.
pub struct CommonNames(FastMap<String, FrameName>);

struct Judge<'a> {
    arrangement: &'a Arrangement,
    filters: Vec<Filter>,
}

impl Judge<'_> {
    fn misses(&self, frame: &FrameName, renamed: &FrameName) -> Result<Misses> {
        let is_called = |frame: &FrameName, name: &str| frame.short() == name || frame.is_thread_called(name);
        let mut drills = self.arrangement.drills.iter();
        if drills.any(|drill| is_called(frame, &drill.name) && !is_called(renamed, &drill.name)) {
            return Ok(Misses::Choosing);
        }
        self.filters
            .iter()
            .try_fold(Misses::None, |worst, filter| Ok(worst.max(filter.misses(frame, renamed)?)))
    }

    /// `None` if it is chosen by its id.
    fn barest_name(&self, frame: &FrameName) -> Result<Option<FrameName>> {
        let (bare, fuller) = (frame.without_ids(), frame.without_numbers());
        let (by_bare, by_fuller) = (self.misses(frame, &bare)?, self.misses(frame, &fuller)?);
        let (misses, name) = if by_bare <= by_fuller { (by_bare, bare) } else { (by_fuller, fuller) };
        Ok((misses < Misses::Choosing).then_some(name))
    }
}

impl CommonNames {
    /// It refuses to choose by an id that only some of the runs have, which would pass for a change.
    pub fn new<'a>(runs: impl Iterator<Item = &'a Run>, arrangement: &Arrangement) -> Result<Self> {
        let of_drills = arrangement.drills.iter().map(|drill| Ok(Filter::new(&drill.patterns)?));
        let judge =
            Judge { arrangement, filters: of_drills.chain([arrangement.filter()]).collect::<Result<_>>()? };
        let mut names = FastMap::default();
        let (mut with_id, mut without_id) = (None, None);
        for run in runs {
            let mut chosen_by_id = None;
            for frame in run.stacks.profile.task_frames() {
                let name = judge.barest_name(frame)?.unwrap_or_else(|| (*chosen_by_id.insert(frame)).clone());
                if name != frame.without_ids() {
                    names.insert(frame.long().into(), name);
                }
            }
            match chosen_by_id {
                Some(frame) => with_id = Some((run, frame)),
                None => without_id = Some(run),
            }
        }
        if let Some(((run, frame), other)) = with_id.zip(without_id) {
            return Err(Error::Request(format!(
                "a pattern or a drill chooses `{}` of {} by its number, which means nothing in {}; choose it by its name",
                frame.public_part(),
                run.name,
                other.name
            )));
        }
        Ok(Self(names))
    }

    pub(super) fn of(&self, frame: &FrameName) -> FrameName {
        self.0.get(frame.long()).cloned().unwrap_or_else(|| frame.without_ids())
    }
}

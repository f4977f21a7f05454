//! Grouping, folding, including and excluding. Patterns see each distinct frame once, never a sample.

use fancy_regex::Regex;
use rayon::prelude::*;
use tracewell_base::{FastMap, PatternError};

use crate::budget::{Budget, MAX_ALL_NAMES_BYTES, MAX_COMPILED_BYTES};
use crate::pattern::{self, GroupRule};
use crate::{FrameKind, FrameName, Profile, ROOT};

/// One bit of a stack's state each.
const MAX_INCLUDES: usize = 60;

/// PerfView's GroupPats, FoldPats, IncPats, ExcPats and Fold%.
#[derive(Clone, Debug, Default, PartialEq, serde::Deserialize, ts_rs::TS)]
#[serde(default)]
pub struct Patterns {
    /// Lists of rules, applied as one. Each may begin with a `[comment]`.
    pub group: Vec<String>,
    pub fold: String,
    pub include: String,
    pub exclude: String,
    pub fold_percent: f64,
}

#[derive(Clone, Debug, Default)]
pub struct Filter {
    group: Vec<GroupRule>,
    fold: Vec<Regex>,
    include: Vec<Regex>,
    exclude: Vec<Regex>,
    pub(crate) fold_percent: f64,
    /// Keeps a function that calls itself as several frames, as exports should. Views show it once.
    pub keep_recursion: bool,
    /// Shows no process with its arguments. Patterns still see them.
    pub hide_arguments: bool,
}

/// Kinds of patterns, by how much it matters that one misses a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Misses {
    None,
    /// Groups and folds.
    Arranging,
    /// Includes and excludes, which change the total.
    Choosing,
}

/// Neighbouring frames merge if these are equal.
#[derive(PartialEq, Eq, Hash)]
enum Identity<'a> {
    Frame(&'a str),
    /// Code with no symbols, which is one thing for each module.
    Unnamed(&'a str),
    Plain(String),
    Entry(String),
}

/// What the patterns make of one frame.
#[derive(Clone, Copy, Default)]
pub(crate) struct Verdict {
    pub name: u32,
    pub identity: u32,
    pub may_merge: bool,
    pub is_excluded: bool,
    pub is_folded: bool,
    pub includes: u64,
}

impl Filter {
    pub fn new(patterns: &Patterns) -> Result<Self, PatternError> {
        let budget = Budget::new(MAX_COMPILED_BYTES);
        let list = |list: &str| {
            pattern::items(list)?
                .map(|item| pattern::compile(list, item, &budget))
                .collect::<Result<Vec<_>, _>>()
        };
        if let Some(extra) = pattern::items(&patterns.include)?.nth(MAX_INCLUDES) {
            let problem =
                format!("there are more than the limit of {MAX_INCLUDES} items; `|` joins alternatives");
            return Err(PatternError::at(&patterns.include, extra, problem));
        }
        Ok(Self {
            group: patterns
                .group
                .iter()
                .map(|list| GroupRule::parse_list(list, &budget))
                .collect::<Result<Vec<_>, _>>()?
                .concat(),
            fold: list(&patterns.fold)?,
            include: list(&patterns.include)?,
            exclude: list(&patterns.exclude)?,
            fold_percent: patterns.fold_percent,
            keep_recursion: false,
            hide_arguments: false,
        })
    }

    fn identify<'a>(&self, frame: &'a FrameName, names: &Budget) -> Result<Identity<'a>, PatternError> {
        let public = (self.hide_arguments && !self.group.is_empty()).then(|| frame.without_arguments());
        let quotable = public.as_ref().unwrap_or(frame).long();
        // A group's name is cut from the public text at the places that matched.
        let matched = if frame.long().starts_with(quotable) { frame.long() } else { quotable };
        let mut group: Option<(String, &GroupRule)> = None;
        for rule in &self.group {
            let renamed = match &group {
                Some((name, _)) => rule.apply(name, name)?,
                None => rule.apply(matched, quotable)?,
            };
            let Some(name) = renamed else { continue };
            let is_last = name.is_empty() || rule.is_entry;
            group = Some((name, rule)).filter(|(name, _)| !name.is_empty());
            if is_last {
                break;
            }
        }
        match group {
            Some((name, rule)) if !names.spend(name.len()) => Err(rule
                .fault(format!("the groups' names are over the limit of {} GiB", MAX_ALL_NAMES_BYTES >> 30))),
            Some((name, rule)) if rule.is_entry => Ok(Identity::Entry(name)),
            Some((name, _)) => Ok(Identity::Plain(name)),
            None if frame.is_unnamed() => Ok(Identity::Unnamed(frame.short())),
            None => Ok(Identity::Frame(frame.long())),
        }
    }

    /// The frame as it is shown, its identity, and its verdict without those two.
    fn judge<'a>(
        &self,
        frame: &'a FrameName,
        names: &Budget,
    ) -> Result<(FrameName, Identity<'a>, Verdict), PatternError> {
        let identity = self.identify(frame, names)?;
        let own = if self.hide_arguments { frame.without_arguments().shortened() } else { frame.shortened() };
        let shown = match &identity {
            Identity::Frame(_) | Identity::Unnamed(_) => own,
            Identity::Plain(name) => FrameName::marker(name),
            Identity::Entry(name) => FrameName::marker(&format!("{name} <<{}>>", own.short())),
        };
        let seen = if let Identity::Frame(long_name) = identity { long_name } else { shown.short() };
        let has_patterns = !(self.exclude.is_empty() && self.fold.is_empty() && self.include.is_empty());
        let other_names = if has_patterns && matches!(identity, Identity::Frame(_)) {
            frame.other_names()
        } else {
            Vec::new()
        };
        let matches = |pattern: &Regex| {
            pattern::matches(pattern, seen)
                || other_names.iter().any(|name| pattern::matches(pattern, name.long()))
        };
        let verdict = Verdict {
            may_merge: !self.keep_recursion || matches!(identity, Identity::Plain(_) | Identity::Entry(_)),
            is_excluded: self.exclude.iter().any(matches),
            is_folded: self.fold.iter().any(matches),
            includes: self
                .include
                .iter()
                .enumerate()
                .map(|(bit, pattern)| u64::from(matches(pattern)) << bit)
                .sum(),
            ..Verdict::default()
        };
        Ok((shown, identity, verdict))
    }

    /// Which of the patterns that match `frame` would miss it under another name.
    pub fn misses(&self, frame: &FrameName, renamed: &FrameName) -> Result<Misses, PatternError> {
        let budget = Budget::new(MAX_ALL_NAMES_BYTES);
        let (_, identity, before) = self.judge(frame, &budget)?;
        let (_, new_identity, after) = self.judge(renamed, &budget)?;
        let is_grouped = |identity| !matches!(identity, Identity::Frame(_));
        Ok(if before.is_excluded && !after.is_excluded || before.includes & !after.includes != 0 {
            Misses::Choosing
        } else if before.is_folded && !after.is_folded || is_grouped(identity) && !is_grouped(new_identity) {
            Misses::Arranging
        } else {
            Misses::None
        })
    }

    /// Whether some pattern matches the frame of one of a profile's threads.
    pub fn touches_threads(&self, profile: &Profile) -> Result<bool, PatternError> {
        let budget = Budget::new(MAX_ALL_NAMES_BYTES);
        for frame in profile.frames.iter().filter(|frame| frame.kind() == FrameKind::Thread) {
            let (_, identity, verdict) = self.judge(frame, &budget)?;
            if !matches!(identity, Identity::Frame(_))
                || verdict.is_excluded
                || verdict.is_folded
                || verdict.includes != 0
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(crate) fn marks_of_all_includes(&self) -> u64 {
        (1 << self.include.len()) - 1
    }

    /// The distinct names that are shown, and a verdict for each frame.
    pub(crate) fn verdicts(
        &self,
        frames: &[FrameName],
    ) -> Result<(Vec<FrameName>, Vec<Verdict>), PatternError> {
        let budget = Budget::new(MAX_ALL_NAMES_BYTES);
        let judged: Vec<_> =
            frames.par_iter().map(|frame| self.judge(frame, &budget)).collect::<Result<_, _>>()?;
        let mut names = vec![FrameName::marker(ROOT)];
        let mut name_keys = FastMap::default();
        let mut identities = FastMap::default();
        let verdicts = judged.iter().map(|(shown, identity, verdict)| {
            let name = *name_keys.entry(shown.short()).or_insert_with(|| {
                names.push(shown.clone());
                names.len() as u32 - 1
            });
            // 0 is the root's, with which nothing merges.
            let unused = identities.len() as u32 + 1;
            Verdict { name, identity: *identities.entry(identity).or_insert(unused), ..*verdict }
        });
        let verdicts = verdicts.collect();
        Ok((names, verdicts))
    }
}

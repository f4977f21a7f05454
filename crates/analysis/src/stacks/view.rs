//! Stacks arranged as a user asked: tagged, grouped, drilled into, flattened.

use std::sync::OnceLock;

use tracewell_query::Unit;
use tracewell_stacks::{
    CallTree, Filter, FrameName, NameKey, Patterns, Profile, ProfileBuilder, StackTag, When,
};

use super::presets::BY_MODULE;
use crate::{Error, Result};

/// How many near misses a message lists.
const SUGGESTIONS: usize = 5;

/// Keeps only the samples of one row. They get their whole stacks back, to be grouped afresh.
#[derive(Clone, Debug, PartialEq, serde::Deserialize, ts_rs::TS)]
pub struct Drill {
    /// The patterns under which the row has its name.
    #[ts(type = "Partial<Patterns>")]
    pub patterns: Patterns,
    pub name: String,
    pub only_exclusive: bool,
    /// Whether a user typed the name, so that a part of it will do. If not, stacks that lack it leave nothing.
    #[serde(skip)]
    pub is_typed: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Arrangement {
    pub tags: Vec<StackTag>,
    pub drills: Vec<Drill>,
    pub patterns: Patterns,
    /// Each sample keeps only the frame in which it ends.
    pub flatten: bool,
    /// Whatever the patterns leave as code is shown as its module.
    pub by_module: bool,
    pub keep_recursion: bool,
    /// Patterns see a process's arguments, and the names that come out are without them.
    pub hide_arguments: bool,
}

impl Arrangement {
    /// The tagged samples that its drills leave. Each drill gets the whole name that it turns out to mean.
    pub(super) fn drill(&mut self, profile: &Profile) -> Result<Profile> {
        let mut profile = if self.tags.is_empty() { profile.clone() } else { profile.tagged(&self.tags) };
        for drill in &mut self.drills {
            let tree = CallTree::new(&profile, &Filter::new(&drill.patterns)?)?;
            let rows = tree.by_name();
            // A drill into a function keeps all its lines.
            let function_of = |name: NameKey| tree.frame(name).without_line();
            if std::mem::take(&mut drill.is_typed) {
                let mut functions: Vec<FrameName> = rows
                    .iter()
                    .map(|row| function_of(row.name).unwrap_or_else(|| tree.frame(row.name).clone()))
                    .collect();
                functions.sort_by(|a, b| a.short().cmp(b.short()));
                functions.dedup_by(|a, b| a.short() == b.short());
                let named: Vec<_> = functions.iter().map(|frame| (frame, frame.short())).collect();
                drill.name = match choose_name(&named, &drill.name) {
                    Err(Error::NoMatch(_)) => tree.name(find_name(&tree, &drill.name)?).into(),
                    chosen => chosen?.into(),
                };
            }
            let names = || rows.iter().map(|row| row.name);
            let is_it = |&name: &NameKey| {
                tree.name(name) == drill.name
                    || tree.frame(name).other_names().iter().any(|other| other.short() == drill.name)
            };
            let mut chosen: Vec<NameKey> = names().filter(is_it).collect();
            if chosen.is_empty() {
                chosen.extend(names().find(|&name| tree.frame(name).is_thread_called(&drill.name)));
            }
            profile = if chosen.is_empty() {
                ProfileBuilder::new(profile.axis).finish()
            } else {
                profile.drill_into(&tree, &chosen, drill.only_exclusive)
            };
        }
        Ok(profile)
    }

    /// For several runs. Fold% would fold each differently, and a drill would then keep other samples in each.
    pub(super) fn with_drills_unfolded(&self) -> Self {
        let mut unfolded = self.clone();
        unfolded.drills.iter_mut().for_each(|drill| drill.patterns.fold_percent = 0.0);
        unfolded
    }

    pub(super) fn filter(&self) -> Result<Filter> {
        let mut patterns = self.patterns.clone();
        if self.by_module {
            patterns.group.push(BY_MODULE.into());
        }
        let mut filter = Filter::new(&patterns)?;
        filter.keep_recursion = self.keep_recursion;
        filter.hide_arguments = self.hide_arguments;
        Ok(filter)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Callers,
    Callees,
}

pub struct StackView {
    pub(super) profile: Profile,
    pub tree: CallTree,
    pub unit: Unit,
    /// Kept, since a tree is read a page at a time.
    pub(super) when: OnceLock<Option<When>>,
    /// Where the threads in `tree` only stand in for others, a view that has the real ones.
    pub(super) threads: Option<Box<Self>>,
}

impl StackView {
    pub fn new(profile: &Profile, unit: Unit, arrangement: &Arrangement) -> Result<Self> {
        let mut profile = arrangement.clone().drill(profile)?;
        let mut tree = CallTree::new(&profile, &arrangement.filter()?)?;
        if arrangement.flatten {
            profile = profile.flatten(&tree);
            tree = CallTree::new(&profile, &Filter::default())?;
        }
        Ok(Self { profile, tree, unit, when: OnceLock::new(), threads: None })
    }

    fn with_tree(&self, tree: CallTree) -> Self {
        Self { profile: self.profile.clone(), tree, unit: self.unit, when: OnceLock::new(), threads: None }
    }

    pub(super) fn with_threads_of(self, threads: Self) -> Self {
        Self { threads: Some(threads.into()), ..self }
    }

    /// With no samples.
    pub fn emptied(&self) -> Result<Self> {
        Self::new(&ProfileBuilder::new(self.profile.axis).finish(), self.unit, &Arrangement::default())
    }

    /// Whether a row has this whole name, with or without a function's parameters.
    pub fn has_name(&self, name: &str) -> bool {
        let is_it = |frame: &FrameName| {
            frame.short() == name || frame.without_parameters() == name || frame.is_thread_called(name)
        };
        self.tree.by_name().iter().any(|row| is_it(self.tree.frame(row.name)))
    }

    /// The tree from the leaves.
    pub fn inverted(&self) -> Self {
        self.with_tree(self.tree.inverted())
    }

    /// What the When column spans.
    pub fn when_range(&self) -> (i64, i64) {
        self.profile.axis.shown
    }

    /// The tree of what calls `focus`, or of what it calls.
    pub fn around(&self, focus: &str, direction: Direction) -> Result<Self> {
        let focus = find_name(&self.tree, focus)?;
        let tree = match direction {
            Direction::Callers => self.tree.callers(focus),
            Direction::Callees => self.tree.callees(focus),
        };
        Ok(self.with_tree(tree))
    }
}

/// The one of `frames` that a user means: by its whole name, by its function alone, or by a part.
pub(crate) fn choose_name<T: Copy>(frames: &[(&FrameName, T)], wanted: &str) -> Result<T> {
    let lower = wanted.to_lowercase();
    let tests: [&dyn Fn(&FrameName) -> bool; 5] = [
        &|frame| frame.short() == wanted,
        &|frame| frame.is_thread_called(wanted),
        &|frame| frame.short().to_lowercase() == lower,
        &|frame| frame.bare().to_lowercase() == lower,
        &|frame| frame.short().to_lowercase().contains(&lower),
    ];
    for test in tests {
        match &frames.iter().filter(|(frame, _)| test(frame)).collect::<Vec<_>>()[..] {
            [] => {}
            [(_, only)] => return Ok(*only),
            several => {
                let some: Vec<_> = several
                    .iter()
                    .take(SUGGESTIONS)
                    .map(|(frame, _)| format!("`{}`", frame.short()))
                    .collect();
                let count = several.len();
                return Err(Error::Request(format!(
                    "`{wanted}` fits {count} names; say which, such as {}",
                    some.join(", ")
                )));
            }
        }
    }
    Err(Error::NoMatch(format!("no frame of these stacks is called `{wanted}`")))
}

pub(super) fn find_name(tree: &CallTree, wanted: &str) -> Result<NameKey> {
    let frames: Vec<_> = tree.by_name().iter().map(|row| (tree.frame(row.name), row.name)).collect();
    choose_name(&frames, wanted)
}

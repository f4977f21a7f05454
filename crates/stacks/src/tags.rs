//! WPA's stack tags: each stack is replaced by the name of what it was doing.

use rayon::prelude::*;

use crate::{FrameName, Profile, ProfileBuilder, StackKey};

/// The tag of a stack that matches none.
const OTHER: &str = "Other";

#[derive(Clone, Debug, PartialEq)]
pub struct StackTag {
    /// Its name, after those of the tags that it is nested in.
    pub path: Vec<String>,
    pub priority: i64,
    pub entrypoints: Vec<Entrypoint>,
    pub hint: Option<Hint>,
}

/// Both may hold `*`, and ignore case.
#[derive(Clone, Debug, PartialEq)]
pub struct Entrypoint {
    pub module: String,
    pub method: String,
}

/// Adds a sub-tag named after the frame beside the one that matched.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hint {
    pub is_caller: bool,
    pub only_module: bool,
}

fn matches_wildcards(pattern: &str, text: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = tail.rsplit_once('*').unwrap_or(("", tail));
    let rest = text
        .strip_prefix(head)
        .and_then(|rest| middle.split('*').try_fold(rest, |rest, part| Some(rest.split_once(part)?.1)));
    rest.is_some_and(|rest| rest.ends_with(last))
}

/// Tag files write a managed method as `Class::Method` or `Class.Method`, and traces as either.
fn comparable(name: &str) -> String {
    name.to_lowercase().replace("::", ".")
}

impl Profile {
    /// A stack takes its match of the highest priority, and of equals the one nearest its leaf.
    pub fn tagged(&self, tags: &[StackTag]) -> Self {
        let entrypoints: Vec<(&StackTag, String, String)> = tags
            .iter()
            .flat_map(|tag| {
                tag.entrypoints
                    .iter()
                    .map(move |entry| (tag, comparable(&entry.module), comparable(&entry.method)))
            })
            .collect();
        let tag_of_frame = |frame: &FrameName| {
            let module = comparable(frame.module()?);
            let method = &*comparable(frame.function().unwrap_or("?"));
            // Frames have lost `.dll` and `.exe`, and managed ones have gained a signature.
            let modules = [module.clone(), format!("{module}.dll"), format!("{module}.exe")];
            let methods = [method, method.split('(').next().unwrap_or(method)];
            let found = entrypoints.iter().rev().filter(|(_, module, method)| {
                modules.iter().any(|name| matches_wildcards(module, name))
                    && methods.iter().any(|name| matches_wildcards(method, name))
            });
            found.map(|(tag, ..)| *tag).max_by_key(|tag| tag.priority)
        };
        let tag_of_frame: Vec<Option<&StackTag>> = self.frames.par_iter().map(tag_of_frame).collect();

        let mut builder = ProfileBuilder::new(self.axis);
        let mut frames = Vec::new();
        for &(stack, cost) in &self.slots {
            frames.clear();
            frames.extend(self.walk(stack));
            let matched =
                frames.iter().enumerate().filter_map(|(place, &frame)| Some((place, tag_of_frame[frame]?)));
            let best = matched.min_by_key(|(_, tag)| std::cmp::Reverse(tag.priority));
            let hint = best.and_then(|(place, tag)| {
                let hint = tag.hint?;
                let neighbour = place.checked_add_signed(if hint.is_caller { 1 } else { -1 })?;
                let frame = &self.frames[*frames.get(neighbour)?];
                // A tag is a marker, from which a process's arguments could not be left out later.
                let name =
                    if frame.program_and_pid().is_some() { frame.public_part() } else { frame.short() };
                Some(frame.module().filter(|_| hint.only_module).unwrap_or(name))
            });
            let path = best.iter().flat_map(|(_, tag)| &tag.path).map(String::as_str);
            let stack = path.chain(hint).chain(best.is_none().then_some(OTHER)).fold(
                StackKey::EMPTY,
                |caller, name| {
                    let frame = builder.marker(name);
                    builder.stack(caller, frame)
                },
            );
            builder.slots.push((stack.into(), cost));
        }
        Self { cells: self.cells.clone(), ..builder.finish() }
    }
}

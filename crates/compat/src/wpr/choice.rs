//! The profiles that a command line names, as `[FILE.wprp!]NAME[.light|.verbose]` or `FILE.wprp`.

use std::path::Path;

use anyhow::{Result, anyhow};
use tracewell_base::xml;
use tracewell_record::{Options, stack_events};

use super::built_in;
use super::profile::Profiles;
use crate::files::read_text;
use crate::tool::wrong;

const SUFFIXES: [&str; 4] = ["light", "verbose", "file", "memory"];

pub fn with_profiles<T>(file: &str, read: impl FnOnce(&Profiles<'_>) -> Result<T, String>) -> Result<T> {
    let text = read_text(file.as_ref())?;
    let outcome = xml::parse(&text).and_then(|document| read(&Profiles::new(&document)?));
    outcome.map_err(|problem| anyhow!("{file}: {problem}"))
}

struct Choice<'a> {
    /// With none, it is built in.
    file: Option<&'a str>,
    /// With none, it is the file's first.
    name: Option<&'a str>,
    is_light: bool,
}

impl<'a> Choice<'a> {
    fn parse(text: &'a str) -> Self {
        if text.to_lowercase().ends_with(".wprp")
            || built_in::find(text).is_none() && Path::new(text).is_file()
        {
            return Self { file: Some(text), name: None, is_light: false };
        }
        let (file, mut name) = text.rsplit_once('!').map_or((None, text), |(file, name)| (Some(file), name));
        let mut is_light = false;
        while let Some((stem, suffix)) = name.rsplit_once('.')
            && SUFFIXES.contains(&&*suffix.to_lowercase())
        {
            is_light |= suffix.eq_ignore_ascii_case("light");
            name = stem;
        }
        Self { file, name: Some(name), is_light }
    }
}

/// Returns the size of the buffers that the profile asks for, or 0.
fn add(text: &str, is_in_memory: bool, options: &mut Options) -> Result<u64> {
    let Choice { file, name, is_light } = Choice::parse(text);
    if let Some(file) = file {
        return with_profiles(file, |profiles| {
            profiles.add_to(profiles.choose(name, is_light, is_in_memory)?, options)
        });
    }
    let Some(profile) = name.and_then(built_in::find) else {
        return Err(wrong(format!("there is no profile `{text}`; `tracewell wpr -profiles` lists them")));
    };
    profile.add_to(options, is_light);
    Ok(0)
}

/// Returns the size of the largest buffers that they ask for, or 0.
pub fn add_all<'a>(
    texts: impl IntoIterator<Item = &'a str>,
    is_in_memory: bool,
    options: &mut Options,
) -> Result<u64> {
    let mut bytes = 0;
    for text in texts {
        bytes = add(text, is_in_memory, options)?.max(bytes);
    }
    // A file names single events and a built-in profile names flags. Together, those flags' events join the list.
    if let Some(hooks) = &mut options.stack_hooks {
        for flag in options.stacks.iter() {
            let own: Vec<_> = stack_events::of_flag(flag).map(|event| event.hook).collect();
            if !own.iter().any(|hook| hooks.contains(hook)) {
                hooks.extend(own);
            }
        }
    }
    Ok(bytes)
}

/// Adds what a profile records, as `wpr -start` would with `-filemode`.
pub fn add_profile(text: &str, options: &mut Options) -> Result<()> {
    add_all([text], false, options).map(drop)
}

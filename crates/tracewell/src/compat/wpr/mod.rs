//! WPR's command line.

mod built_in;
mod profile;

use std::fmt::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use tracewell_base::xml;
use tracewell_record::control::{self, Named, State};
use tracewell_record::{DEFAULT_HZ, Options, stack_events};

use super::clauses::{self, Clause};
use super::{print, read_text, recordings, unsupported, wrong};
use crate::commands::background;
use profile::Profiles;

const TOOL: &str = "wpr";
const SMALLEST_RING: u64 = 64 << 20;
const DEFAULT_RING: u64 = 512 << 20;
const HELP: &str = "\
tracewell wpr takes WPR's command line.

  -start PROFILE [-start PROFILE]... [-filemode]   PROFILE is [FILE.wprp!]NAME[.light|.verbose], or FILE.wprp.
                                                   Without -filemode, only the latest events are kept
  -stop FILE [DESCRIPTION]    -cancel    -status    -marker TEXT
  -profiles [FILE.wprp]    -profiledetails PROFILE[+PROFILE]    -providers    -pmcsources
  -setprofint N    -profint    -resetprofint       The sampling interval of later recordings, in units of 100 ns
  -instancename NAME                               With any of these, to run several recordings at once
";

fn with_profiles<T>(file: &str, read: impl FnOnce(&Profiles<'_>) -> Result<T, String>) -> Result<T> {
    let text = read_text(file.as_ref())?;
    let outcome = xml::parse(&text).and_then(|document| read(&Profiles::new(&document)?));
    outcome.map_err(|problem| anyhow!("{file}: {problem}"))
}

/// Returns the size of the buffers that the profile asks for, or 0.
fn add(text: &str, is_in_memory: bool, options: &mut Options) -> Result<u64> {
    let is_file =
        text.to_lowercase().ends_with(".wprp") || built_in::find(text).is_none() && Path::new(text).is_file();
    let (file, name) = match text.rsplit_once('!') {
        _ if is_file => (Some(text), None),
        Some((file, name)) => (Some(file), Some(name)),
        None => (None, Some(text)),
    };
    let is_suffix = |word: &&str| ["light", "verbose", "file", "memory"].contains(&&*word.to_lowercase());
    let mut words: Vec<_> = name.into_iter().flat_map(|name| name.split('.')).collect();
    let suffixes =
        words.split_off(words.len() - words.iter().skip(1).rev().take_while(|word| is_suffix(word)).count());
    let (name, is_light) =
        (name.map(|_| words.join(".")), suffixes.iter().any(|word| word.eq_ignore_ascii_case("light")));
    let Some(file) = file else {
        let known = built_in::find(&words.join("."));
        known
            .ok_or_else(|| {
                wrong(format!("there is no profile `{text}`; `tracewell wpr -profiles` lists them"))
            })?
            .add_to(options, is_light);
        return Ok(0);
    };
    with_profiles(file, |profiles| {
        profiles.add_to(profiles.choose(name.as_deref(), is_light, is_in_memory)?, options)
    })
}

pub fn add_profile(text: &str, options: &mut Options) -> Result<()> {
    add_all([text], false, options).map(drop)
}

fn add_all<'a>(
    texts: impl IntoIterator<Item = &'a str>,
    is_in_memory: bool,
    options: &mut Options,
) -> Result<u64> {
    let bytes = texts
        .into_iter()
        .try_fold(0, |bytes: u64, text| anyhow::Ok(bytes.max(add(text, is_in_memory, options)?)))?;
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

fn start(name: String, clauses: &[Clause]) -> Result<ExitCode> {
    if let Some(other) =
        clauses.iter().find(|clause| !["start", "filemode", "recordtempto"].contains(&&*clause.name))
    {
        return Err(unsupported(TOOL, &format!("-{} with -start", other.name)));
    }
    let named = |name: &'static str| clauses.iter().filter(move |clause| clause.name == name);
    let folder = named("recordtempto").next().map_or(Ok(""), Clause::one)?;
    let stop =
        name.strip_prefix("wpr-").map_or(String::new(), |instance| format!(" -instancename {instance}"));
    let mut options = recordings::new_options(name.clone(), Path::new(folder).join(format!("{name}.etl")));
    let is_in_memory = named("filemode").next().is_none();
    let bytes =
        add_all(named("start").map(Clause::one).collect::<Result<Vec<_>>>()?, is_in_memory, &mut options)?;
    options.buffers.hold_the_ring = is_in_memory;
    options.ring_bytes =
        is_in_memory.then_some(if bytes == 0 { DEFAULT_RING } else { bytes.max(SMALLEST_RING) });
    recordings::start(&options, &format!("`tracewell wpr -stop FILE{stop}` saves it."))
}

fn status(recording: Option<Named>) -> Result<ExitCode> {
    let Some(recording) = recording else { return print("WPR is not recording\n") };
    let State::Recording(so_far) = recording.state() else {
        return print("WPR is not recording, and has a trace that `wpr -stop FILE` saves\n");
    };
    let seconds = so_far.duration_ns / 1_000_000_000;
    print(format_args!(
        "WPR recording is in progress...\n\nTime since start        : {:02}:{:02}:{:02}\nDropped event           : {}\n\
         Logging mode            : {}\nKernel flags            : {}\n",
        seconds / 3600,
        seconds / 60 % 60,
        seconds % 60,
        so_far.lost_events,
        recording.note.ring_bytes.map_or("File", |_| "Memory"),
        recording.note.flags.join("+"),
    ))
}

fn list_profiles(file: Option<&str>) -> Result<ExitCode> {
    let entry = |name: &str, description: &str| format!("\t{name:<27} {description}\n");
    let mut lines = match file {
        None => built_in::PROFILES.iter().map(|profile| entry(profile.name, profile.description)).collect(),
        Some(file) => with_profiles(file, |profiles| {
            let describe = |&profile| {
                profiles.add_to(profile, &mut Options::new(""))?;
                let [name, description] =
                    ["Name", "Description"].map(|name| xml::attribute(profile, name).unwrap_or_default());
                Ok((name, entry(name, description)))
            };
            let mut all = profiles.all.iter().map(describe).collect::<Result<Vec<_>, String>>()?;
            all.dedup_by_key(|(name, _)| *name);
            Ok(all.into_iter().map(|(_, line)| line).collect::<Vec<_>>())
        })?,
    };
    lines.insert(0, "\n".into());
    print(lines.concat())
}

fn describe(profiles: &str) -> Result<ExitCode> {
    let mut options = Options::new("");
    add_all(profiles.split('+'), false, &mut options)?;
    let (flags, mut text) = (options.all_flags(), String::new());
    for (label, items) in [
        ("Kernel flags", flags.to_vec()),
        ("Stacks", flags.with_stacks(&options.stacks).to_vec()),
        ("Counters", options.pmc),
        ("Providers", options.providers.iter().map(|provider| provider.source.to_string()).collect()),
        ("Left out", options.left_out),
    ] {
        writeln!(text, "{}", format!("{label:<24}: {}", items.join(", ")).trim_end())?;
    }
    print(text)
}

pub fn run(words: &[String]) -> Result<ExitCode> {
    // WPR's own `-force` only allows a name that does not end in `.etl`.
    let replacing = tracewell_base::Replacing::from_force(words.iter().any(|word| word == "--force"));
    let mut clauses = clauses::parse(words);
    let instance = clauses.extract_if(.., |clause| clause.name == "instancename").last();
    let name = recordings::name_of(TOOL, instance.as_ref().map(Clause::one).transpose()?);
    // These choose how WPR itself merges.
    clauses.retain(|clause| !["compress", "skippdbgen", "force"].contains(&&*clause.name));
    let running = || recordings::find(&name).context("there are no trace profiles running (0xc5583000)");
    let only = match &clauses[..] {
        _ if clauses.iter().any(|clause| clause.name == "start") => return start(name, &clauses),
        [] => return print(HELP),
        [only] => only,
        [_, other, ..] => {
            return Err(unsupported(TOOL, &format!("-{} after -{}", other.name, clauses[0].name)));
        }
    };
    match (&*only.name, &only.arguments[..]) {
        ("stop", [file, description @ ..]) => {
            let recording = running()?;
            if !description.is_empty() && matches!(recording.state(), State::Recording(_)) {
                recording.mark(&description.join(" "))?;
            }
            background::describe_file(&background::save(recording, Some(file.as_ref()), replacing)?)?;
            return print("The trace was successfully saved.\n");
        }
        ("stop", []) => return Err(wrong("-stop takes the file to save")),
        ("cancel", _) => running()?.cancel()?,
        ("marker" | "markerflush", text) => running()?.mark(&text.join(" "))?,
        ("status", _) => return status(recordings::find(&name)),
        ("profiles", _) => return list_profiles(only.optional()?),
        ("profiledetails", _) => return describe(only.one()?),
        ("providers", _) => return super::xperf::run(&["-providers".into()]),
        ("pmcsources", _) => return print(recordings::describe_counters()),
        ("setprofint", _) => control::remember_hz(recordings::rate_of(only.one()?)?)?,
        ("resetprofint", _) => control::remember_hz(DEFAULT_HZ)?,
        ("profint", _) => return print(recordings::describe_rate()),
        ("help" | "?", _) => return print(HELP),
        ("", words) => return Err(wrong(format!("`{}` belongs to no option", words.join(" ")))),
        (other, _) => return Err(unsupported(TOOL, &format!("-{other}"))),
    }
    Ok(ExitCode::SUCCESS)
}

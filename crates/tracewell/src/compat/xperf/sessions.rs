//! Starting and stopping xperf's sessions, each of which is a named recording.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use tracewell_base::Replacing;
use tracewell_record::control::Named;
use tracewell_record::flags::{self, FlagChange, Flags};
use tracewell_record::provider::{Provider, Source};
use tracewell_record::{DEFAULT_HZ, Options, stack_events};

use super::TOOL;
use crate::commands::background;
use crate::compat::clauses::{Clause, plain};
use crate::compat::{read_text, recordings, unsupported, wrong};
use crate::output;

pub const KERNEL_SESSION: &str = "NT Kernel Logger";
const DEFAULT_FILES: [&str; 2] = ["kernel.etl", "user.etl"];
const DEFAULT_BUFFER_KB: u32 = 64;
const DEFAULT_MOST_BUFFERS: u32 = 320;

pub fn name_of(session: Option<&str>) -> String {
    recordings::name_of(TOOL, session.filter(|session| !session.eq_ignore_ascii_case(KERNEL_SESSION)))
}

fn running(session: Option<&str>) -> Result<Named> {
    let name = session.unwrap_or(KERNEL_SESSION);
    recordings::find(&name_of(session))
        .ok_or_else(|| anyhow!("{name} is not running; `xperf -loggers` lists what is"))
}

fn all_running() -> Result<Vec<Named>> {
    Ok(Named::all()?.into_iter().filter(|recording| recording.name.split('-').next() == Some(TOOL)).collect())
}

pub fn rate(clause: &Clause) -> Result<u32> {
    let interval = clause.arguments.iter().find(|word| !word.eq_ignore_ascii_case("cached"));
    interval.map_or(Ok(DEFAULT_HZ), |interval| recordings::rate_of(interval))
}

/// `NAME[:KEYWORDS[:LEVEL[:EXTRAS]]]`, where the extras are a mask, or a list whose quotes a shell may have taken.
fn provider(text: &str) -> Result<Provider, String> {
    let end = text.match_indices(':').nth(2).map_or(text.len(), |(at, _)| at);
    let mut provider = Provider::from(Source::parse_etw(&text[..end])?);
    for extra in text[end..].split([':', '\'', ',']).map(str::trim).filter(|extra| !extra.is_empty()) {
        let mask = match &*extra.to_lowercase() {
            "sid" => 1,
            "tsid" => 2,
            "stack" => 4,
            other => tracewell_base::parse_whole::<u8>(other)
                .filter(|mask| *mask < 8)
                .ok_or(format!("`{extra}` is not stack, sid or tsid"))?,
        };
        provider.etw.with_user |= mask & 1 != 0;
        provider.etw.with_terminal_session |= mask & 2 != 0;
        provider.has_stacks |= mask & 4 != 0;
    }
    Ok(provider)
}

fn turn_on(options: &mut Options, list: &str, is_kernel: bool) -> Result<()> {
    for word in plain(list).split('+').map(str::trim).filter(|word| !word.is_empty()) {
        match word.parse::<FlagChange>() {
            Ok(change) if !change.has_all => options.flags.apply(&change),
            Err(problem) if is_kernel && !word.contains(['-', ':', '*']) => return Err(wrong(problem)),
            _ => options.add_provider(provider(word).map_err(|problem| wrong(format!("{word}: {problem}")))?),
        }
    }
    Ok(())
}

/// Returns each stack option that needs a flag, with that flag.
fn walk_stacks(options: &mut Options, list: &str) -> Result<Vec<(String, String)>> {
    let text = list.strip_prefix('@').map_or(Ok(list.into()), |file| read_text(file.as_ref()))?;
    let words = text
        .lines()
        .flat_map(|line| line.split('!').next())
        .flat_map(|line| line.split(['+', ' ', '\t', ',']));
    let mut needs = Vec::new();
    for word in words.filter(|word| !word.is_empty()) {
        let flags = match (stack_events::find(word), word.parse::<FlagChange>()) {
            (Some(event), _) => {
                options.add_stack_event(event);
                Flags::of(event.flag)
            }
            // Our own addition: a flag stands for all of its events.
            (None, Ok(FlagChange { added, has_all: false, .. })) => {
                options.stacks.extend(&added);
                let events = added.iter().flat_map(stack_events::of_flag);
                options.stack_hooks.get_or_insert_default().extend(events.map(|event| event.hook));
                added
            }
            _ => {
                return Err(wrong(format!(
                    "`{word}` is not a stack option; `tracewell xperf -help stackwalk` lists them"
                )));
            }
        };
        needs.extend(flags.iter().map(|flag| (word.into(), flag.into())));
    }
    Ok(needs)
}

/// The options of one `-start` or `-on`.
fn session(clauses: &[Clause]) -> Result<Options> {
    let name =
        clauses.iter().find(|clause| clause.name == "start").map(Clause::optional).transpose()?.flatten();
    let is_kernel = name_of(name) == TOOL;
    let mut options = recordings::new_options(name_of(name), DEFAULT_FILES[usize::from(!is_kernel)]);
    let (mut needs, mut on, mut file_mb, mut mode) =
        (Vec::new(), Vec::new(), None::<u32>, "sequential".to_owned());
    options.stack_hooks = Some(Vec::new());
    for clause in clauses {
        match &*clause.name {
            "start" => {}
            "on" => {
                on.push(clause.one()?);
                turn_on(&mut options, clause.one()?, is_kernel)?;
            }
            "stackwalk" => needs.extend(walk_stacks(&mut options, clause.one()?)?),
            "f" => options.output = clause.one()?.into(),
            "buffersize" => options.buffers.each_kb = Some(clause.number()?),
            "minbuffers" => options.buffers.fewest = Some(clause.number()?),
            "maxbuffers" => options.buffers.most = Some(clause.number()?),
            "maxfile" => file_mb = Some(clause.number()?).filter(|&megabytes| megabytes > 0),
            "filemode" => mode = clause.one()?.to_lowercase(),
            "buffering" => options.buffers.hold_the_ring = clause.exactly::<0>().map(|_| true)?,
            "setprofint" => options.hz = rate(clause)?,
            "pmcprofile" => {
                clause.one()?.split(',').for_each(|name| recordings::add_counter(&mut options, name, None))
            }
            "clocktype" if clause.one()?.eq_ignore_ascii_case("PerfCounter") => {}
            other => return Err(unsupported(TOOL, &format!("-{other}"))),
        }
    }
    if on.is_empty() {
        return Err(wrong("a session needs -on, with its flags or providers"));
    }
    let (bytes, buffers) = (file_mb.map(|megabytes| u64::from(megabytes) << 20), &options.buffers);
    match (&*mode, bytes) {
        _ if buffers.hold_the_ring => {
            let count = buffers.most.max(buffers.fewest).unwrap_or(DEFAULT_MOST_BUFFERS);
            let kilobytes = u64::from(buffers.each_kb.unwrap_or(DEFAULT_BUFFER_KB)) * u64::from(count);
            options.ring_bytes = Some(kilobytes.clamp(256, 1 << 32) << 10);
        }
        ("sequential", _) => options.limit_bytes = bytes,
        ("circular", Some(_)) => options.ring_bytes = bytes,
        ("newfile", Some(_)) => options.rotate_bytes = bytes,
        ("circular" | "newfile", None) => return Err(wrong(format!("-filemode {mode} needs -maxfile"))),
        _ => return Err(unsupported(TOOL, &format!("-filemode {mode}"))),
    }
    let (all, on) = (options.all_flags(), on.join("+"));
    for (option, flag) in needs.iter().filter(|(_, flag)| !all.has(flag)) {
        let group = flags::GROUPS
            .iter()
            .find(|(group, _)| group.eq_ignore_ascii_case(&on))
            .map_or(&*on, |(group, _)| group);
        output::note(format_args!(
            "warning: {group} has no {flag}, so -stackwalk {option} gives no stacks. Add it: -on {group}+{flag}"
        ));
    }
    Ok(options)
}

/// If one fails to start, those before it are withdrawn.
fn start(clauses: &[Clause], replacing: Replacing) -> Result<ExitCode> {
    let groups = clauses.chunk_by(|_, next| next.name != "start");
    let mut sessions = groups.map(session).collect::<Result<Vec<_>>>()?;
    for index in 0..sessions.len() {
        let (started, [options, ..]) = sessions.split_at_mut(index) else { break };
        let (name, output) =
            (options.name.clone().unwrap_or_default(), std::path::absolute(&options.output)?);
        let (others, is_default) = (all_running()?, options.output == Path::new(DEFAULT_FILES[1]));
        if is_default && others.iter().any(|other| other.note.output == output && other.name != name) {
            options.output = format!("{name}.etl").into();
        }
        options.is_forced = replacing == Replacing::Anything;
        let stop = name.strip_prefix("xperf-").map_or(String::new(), |session| format!(" -stop {session}"));
        let status = recordings::start(options, &format!("`tracewell xperf{stop} -d FILE` saves it."))?;
        if status != ExitCode::SUCCESS {
            started
                .iter()
                .filter_map(|options| recordings::find(options.name.as_ref()?))
                .try_for_each(Named::cancel)?;
            return Ok(status);
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn stop(clauses: &[Clause], replacing: Replacing) -> Result<ExitCode> {
    let (mut sessions, mut merged) = (Vec::new(), None);
    for clause in clauses {
        match &*clause.name {
            "stop" if clause.arguments.is_empty() => sessions.push(running(None)?),
            "stop" => clause
                .arguments
                .iter()
                .try_for_each(|name| running(Some(name)).map(|found| sessions.push(found)))?,
            "stopall" => sessions.extend(all_running()?),
            "d" => merged = Some(PathBuf::from(clause.one()?)),
            other => return Err(unsupported(TOOL, &format!("-{other} with -stop or -d"))),
        }
    }
    if clauses.iter().all(|clause| clause.name == "d") {
        sessions.push(running(None)?);
    }
    if let Some(merged) = &merged {
        tracewell_record::check_output(merged, &[], replacing)?;
    }
    sessions.sort_by(|one, other| one.name.cmp(&other.name));
    sessions.dedup_by(|one, other| one.name == other.name);
    // A lone session needs no merging, nor a second copy unless its own file was named.
    let is_direct = |only: &Named| {
        DEFAULT_FILES.iter().any(|file| only.note.output.ends_with(file))
            || merged.as_ref().and_then(|file| std::path::absolute(file).ok()).as_ref()
                == Some(&only.note.output)
    };
    let direct = merged.as_deref().filter(|_| matches!(&sessions[..], [only] if is_direct(only)));
    let files = sessions
        .into_iter()
        .map(|session| background::save(session, direct, replacing))
        .collect::<Result<Vec<_>>>()?;
    files.iter().try_for_each(|file| background::describe_file(file).map(drop))?;
    let Some(merged) = &merged else { return Ok(ExitCode::SUCCESS) };
    let saved = match &files[..] {
        [only] if direct.is_some() && *only != std::path::absolute(merged)? => only.clone(),
        _ if direct.is_some() => merged.clone(),
        _ => tracewell_record::save_merged(merged, replacing, |file| {
            recordings::write_merged(&files, file, false, replacing)
        })?,
    };
    if direct.is_none() {
        crate::commands::record::note_format(&saved);
    }
    crate::compat::print(format_args!("Merged Etl: {}\n", saved.display()))
}

fn flush(clauses: &[Clause], replacing: Replacing) -> Result<ExitCode> {
    for group in clauses.chunk_by(|_, next| next.name != "flush") {
        let session = running(group[0].optional()?)?;
        let file = match &group[1..] {
            [] => session.note.output.clone(),
            [file] if file.name == "f" => file.one()?.into(),
            [.., other] => return Err(unsupported(TOOL, &format!("-{} with -flush", other.name))),
        };
        background::save_snapshot(&session, &file, replacing)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// xperf marks the kernel's session, whoever started it.
fn mark(text: &str) -> Result<ExitCode> {
    let session = running(None).or_else(|error| Named::all()?.into_iter().next().ok_or(error))?;
    Ok(session.mark(text).map(|()| ExitCode::SUCCESS)?)
}

pub fn run(clauses: &[Clause]) -> Result<ExitCode> {
    let (force, clauses): (Vec<_>, Vec<_>) =
        clauses.iter().cloned().partition(|clause| clause.name == "force");
    force.iter().try_for_each(|clause| clause.exactly::<0>().map(drop))?;
    let replacing = Replacing::from_force(!force.is_empty());
    let clauses = &clauses[..];
    match clauses {
        [first, ..] if first.name.is_empty() => {
            Err(wrong(format!("`{}` belongs to no option", first.arguments[0])))
        }
        [first, ..] if ["stop", "stopall", "d"].contains(&&*first.name) => stop(clauses, replacing),
        [first, ..] if first.name == "flush" => flush(clauses, replacing),
        [only] if ["m", "mf", "mark"].contains(&&*only.name) => mark(&only.arguments.join(" ")),
        _ => start(clauses, replacing),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(line: &str) -> Result<Options> {
        session(&crate::compat::clauses::parse(&Vec::from_iter(line.split(' ').map(String::from))))
    }

    #[test]
    fn a_provider_has_its_extras_with_or_without_quotes() {
        for text in ["Mine:0x1f:4:'stack,sid'", "Mine:1F:0x4:stack,SID", "Mine:1f:4:0x5"] {
            let Provider { source, has_stacks, etw, .. } = provider(text).unwrap();
            assert_eq!(
                source,
                Source::Etw { provider: "Mine".into(), event: None, keywords: Some(31), level: Some(4) }
            );
            assert_eq!((has_stacks, etw.with_user, etw.with_terminal_session), (true, true, false));
        }
    }

    #[test]
    fn file_modes_become_limits() {
        let limits = |line| {
            options(line).map(|all| {
                [all.limit_bytes, all.ring_bytes, all.rotate_bytes].map(|bytes| bytes.unwrap_or(0) >> 20)
            })
        };
        assert_eq!(limits("-on base -maxfile 5").unwrap(), [5, 0, 0]);
        assert_eq!(limits("–on base –MaxFile 5 –FileMode Circular").unwrap(), [0, 5, 0]);
        assert_eq!(limits("-on base -maxfile 5 -filemode newfile").unwrap(), [0, 0, 5]);
        assert_eq!(limits("-on base -buffering -buffersize 1024 -minbuffers 30").unwrap(), [0, 30, 0]);
        assert!(limits("-on base -filemode circular").unwrap_err().to_string().contains("-maxfile"));
        let all = options("-on Latency -stackwalk Profile+0x0524 -setprofint 1221").unwrap();
        assert_eq!((all.hz, all.stack_hooks), (8190, Some(vec![0x0F2E, 0x0524])));
    }
}

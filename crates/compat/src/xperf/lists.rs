//! xperf's help, and its lists of sessions and providers.

use std::fmt::Write;

use anyhow::Result;
use tracewell_record::control::{Named, State};
use tracewell_record::provider::WELL_KNOWN;
use tracewell_record::{flags, stack_events};

use super::actions;
use super::session_options::{KERNEL_SESSION, name_of};
use crate::recordings;
use crate::tool::{Tool, wrong};

const HELP: &str = "\
tracewell xperf takes xperf's command line.

Recording
  [-start NAME] -on FLAGS|PROVIDERS   Flags and groups, or NAME[:KEYWORDS[:LEVEL[:'stack,sid,tsid']]], joined by +
      -stackwalk OPTIONS|@FILE        Events that get stacks: see -help stackwalk
      -f FILE                         The session's own file
      -buffersize KB  -minbuffers N  -maxbuffers N
      -maxfile MB  -filemode Sequential|Circular|NewFile
      -buffering                      Keep only the latest events, as many as the buffers hold
      -setprofint N  -pmcprofile COUNTERS
  -stop [NAME...]  -stopall  -d FILE  Stop; -d merges the sessions into FILE
  -flush [NAME] [-f FILE]             Save what a session holds, and let it go on
  -m TEXT                             Set a mark
  -merge FILE... OUT [-compress] [-force]
  -loggers [NAME...]  -providers [K|KF|KG|I|R]  -pmcsources
  -setprofint [N]  -profint           The sampling interval of later sessions, in units of 100 ns

Reading
  FILE                                Open the viewer
  -i FILE... [-o FILE] [-force] [-symbols] [-tle] [-tti] [-a ACTION [-range T1 T2] [-ao FILE] OPTIONS]...
      -force                          Replace an output even if it is an input, or a file of another kind

Actions
";

fn stack_options() -> Result<String> {
    let mut text = String::new();
    writeln!(text, "A stack option does not turn its events on: give its kernel flag to -on.\n")?;
    writeln!(text, "    {:<32}Needs", "Stack option")?;
    for event in stack_events::all() {
        writeln!(text, "    {:<32}{}", event.name, event.flag.unwrap_or("-"))?;
    }
    writeln!(
        text,
        "\nA flag stands for all of its events. On Linux that includes NETWORKTRACE and INTERRUPT."
    )?;
    Ok(text)
}

pub fn help(topic: Option<&str>) -> Result<String> {
    if topic.is_some_and(|topic| topic.eq_ignore_ascii_case("stackwalk")) {
        return stack_options();
    }
    let mut text = HELP.to_owned();
    for action in actions::ALL {
        let options: String = action.options.iter().map(|option| format!(" -{option}")).collect();
        writeln!(text, "  {:<12}{options}", action.name)?;
    }
    Ok(text)
}

fn write_user_providers(text: &mut String) -> Result<()> {
    writeln!(text, "Known User Mode Providers:")?;
    if cfg!(windows) {
        for listed in tracewell_record::list_providers(&|_| true)? {
            let source = listed.source.to_string();
            writeln!(text, "       {:<48}: {}", source.trim_start_matches("etw:"), listed.fields.concat())?;
        }
    } else {
        for (name, guid, flag) in WELL_KNOWN.iter() {
            if let Some(flag) = flag {
                writeln!(text, "       {name:<48}: {guid} (recorded as {flag})")?;
            }
        }
    }
    Ok(())
}

fn write_flags(text: &mut String) -> Result<()> {
    writeln!(text, "Kernel Flags:")?;
    for flag in flags::names() {
        let known = flags::ON_LINUX.iter().find(|(known, _)| *known == flag);
        let description = known.map_or("Only on Windows", |(_, description)| description);
        writeln!(text, "       {flag:<15}: {description}")?;
    }
    Ok(())
}

fn write_groups(text: &mut String) -> Result<()> {
    writeln!(text, "Kernel Groups:")?;
    for (group, members) in flags::GROUPS {
        writeln!(text, "       {group:<15}: {}+{}", flags::ALWAYS.join("+"), members.join("+"))?;
    }
    Ok(())
}

/// A part of what `-providers` lists, and the words that ask for it.
struct Section {
    words: &'static [&'static str],
    write: fn(&mut String) -> Result<()>,
}

const SECTIONS: [Section; 3] = [
    Section { words: &["i", "installed", "r", "registered"], write: write_user_providers },
    Section { words: &["k", "kernel", "kf", "kernelflags"], write: write_flags },
    Section { words: &["k", "kernel", "kg", "kernelgroups"], write: write_groups },
];

/// With no `kinds`, all of them.
pub fn providers(kinds: &[String]) -> Result<String> {
    let asks_for = |kind: &String, section: &Section| section.words.contains(&&*kind.to_lowercase());
    if let Some(kind) = kinds.iter().find(|kind| !SECTIONS.iter().any(|section| asks_for(kind, section))) {
        return Err(wrong(format!("-providers takes I, R, KF, KG or K, and not `{kind}`")));
    }
    let mut text = String::new();
    for section in &SECTIONS {
        if kinds.is_empty() || kinds.iter().any(|kind| asks_for(kind, section)) {
            (section.write)(&mut text)?;
        }
    }
    Ok(text)
}

fn write_logger(text: &mut String, recording: &Named) -> Result<()> {
    let Named { name, note, .. } = recording;
    let own_name = recordings::session_in(Tool::Xperf, name).unwrap_or(name);
    let lost_events = match recording.state() {
        State::Recording(so_far) => so_far.lost_events.to_string(),
        _ => String::new(),
    };
    for (label, value) in [
        ("Logger Name", if *name == name_of(None) { KERNEL_SESSION } else { own_name }.into()),
        ("Logger Id", format!("{:x}", note.pid)),
        ("Events Lost", lost_events),
        ("Log File Mode", if note.ring_bytes.is_some() { "Circular" } else { "Sequential" }.into()),
        ("Maximum File Size", (note.ring_bytes.unwrap_or(0) >> 20).to_string()),
        ("Log Filename", note.output.display().to_string()),
        ("Trace Flags", note.flags.join("+")),
    ] {
        writeln!(text, "{label:<22}: {value}")?;
    }
    Ok(writeln!(text)?)
}

/// With no `names`, all of them.
pub fn loggers(names: &[String]) -> Result<String> {
    let mut text = String::new();
    for recording in Named::all()? {
        if names.is_empty() || names.iter().any(|name| name_of(Some(name)) == recording.name) {
            write_logger(&mut text, &recording)?;
        }
    }
    Ok(if text.is_empty() { "No Selected Active Loggers.\n".into() } else { text })
}

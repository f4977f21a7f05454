//! xperf's help, and its lists of sessions and providers.

use std::fmt::Write;

use anyhow::Result;
use tracewell_record::control::{Named, State};
use tracewell_record::provider::WELL_KNOWN;
use tracewell_record::{EtwSession, flags, stack_events};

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
      -setprofint N  -pmcprofile COUNTERS  -flushtimer N
      -pmc COUNTERS EVENTS            Read counters at each event, such as CSWITCH (Windows)
      -stackcaching BUCKETS KB        Write a stack that repeats only once (Windows)
  -start NAME -heap                   Record heaps, with the options above
      -pids PID...                    Of running processes; with 0, of programs that the registry names (Windows)
      -pidnewprocess \"COMMAND\"        Of a new process
  -boottrace FLAGS|off|query          In place of -on: record from the next start of Windows
  -capturestate NAME PROVIDERS        Have providers log their state
  -stop [NAME...]  -stopall  -d FILE  Stop; -d merges the sessions into FILE. On Windows, NAME may be any program's
                                      session, here and for -flush and -capturestate. -stopall stops only xperf's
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
        writeln!(text, "  {:<16}{options}", action.name)?;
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

fn write_facts(text: &mut String, facts: impl IntoIterator<Item = (&'static str, String)>) -> Result<()> {
    for (label, value) in facts {
        writeln!(text, "{label:<22}: {value}")?;
    }
    Ok(writeln!(text)?)
}

fn write_logger(text: &mut String, recording: &Named) -> Result<()> {
    let Named { name, note, .. } = recording;
    let own_name = recordings::session_in(Tool::Xperf, name).unwrap_or(name);
    let lost_events = match recording.state() {
        State::Recording(so_far) => so_far.lost_events.to_string(),
        _ => String::new(),
    };
    write_facts(
        text,
        [
            ("Logger Name", if *name == name_of(None) { KERNEL_SESSION } else { own_name }.into()),
            ("Logger Id", format!("{:x}", note.pid)),
            ("Events Lost", lost_events),
            ("Log File Mode", if note.ring_bytes.is_some() { "Circular" } else { "Sequential" }.into()),
            ("Maximum File Size", (note.ring_bytes.unwrap_or(0) >> 20).to_string()),
            ("Log Filename", note.output.display().to_string()),
            ("Trace Flags", note.flags.join("+")),
        ],
    )
}

fn write_session(text: &mut String, session: &EtwSession) -> Result<()> {
    let mode = match session {
        EtwSession { is_in_memory: true, .. } => "Buffered",
        EtwSession { is_circular: true, .. } => "Circular",
        EtwSession { file: None, .. } => "Real-time",
        _ => "Sequential",
    };
    write_facts(
        text,
        [
            ("Logger Name", session.name.clone()),
            ("Logger Id", format!("{:x}", session.id)),
            ("Buffer Size", session.buffer_kb.to_string()),
            ("Maximum Buffers", session.most_buffers.to_string()),
            ("Minimum Buffers", session.fewest_buffers.to_string()),
            ("Buffers Written", session.buffers_written.to_string()),
            ("Events Lost", session.events_lost.to_string()),
            ("Log File Mode", mode.into()),
            ("Maximum File Size", session.file_mb.to_string()),
            ("Log Filename", session.file.as_ref().map_or(String::new(), |file| file.display().to_string())),
            ("Trace Flags", session.flags.join("+")),
        ],
    )
}

/// With no `names`, all of them.
pub fn loggers(names: &[String]) -> Result<String> {
    let mut text = String::new();
    let ours = Named::all()?;
    for recording in &ours {
        if names.is_empty() || names.iter().any(|name| name_of(Some(name)) == recording.name) {
            write_logger(&mut text, recording)?;
        }
    }
    for session in tracewell_record::etw().map(|etw| etw.sessions()).unwrap_or_default() {
        let is_listed = ours.iter().any(|recording| Some(recording.note.pid) == session.recorder);
        if names.is_empty() && !is_listed || names.iter().any(|name| name.eq_ignore_ascii_case(&session.name))
        {
            write_session(&mut text, &session)?;
        }
    }
    Ok(if text.is_empty() { "No Selected Active Loggers.\n".into() } else { text })
}

//! xperf's help, and its lists of sessions and providers.

use std::fmt::Write;
use std::process::ExitCode;

use anyhow::Result;
use tracewell_record::control::{Named, Progressed, State};
use tracewell_record::provider::WELL_KNOWN;
use tracewell_record::{flags, stack_events};

use super::report::ACTIONS;
use super::sessions::{KERNEL_SESSION, name_of};
use crate::compat::{print, wrong};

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

pub fn help(topic: Option<&str>) -> Result<ExitCode> {
    let mut text = String::new();
    if topic.is_some_and(|topic| topic.eq_ignore_ascii_case("stackwalk")) {
        writeln!(text, "A stack option does not turn its events on: give its kernel flag to -on.\n")?;
        writeln!(text, "    {:<32}Needs", "Stack option")?;
        for event in stack_events::all() {
            writeln!(text, "    {:<32}{}", event.name, event.flag.unwrap_or("-"))?;
        }
        writeln!(
            text,
            "\nA flag stands for all of its events. On Linux that includes NETWORKTRACE and INTERRUPT."
        )?;
    } else {
        text.push_str(HELP);
        for (name, options, _) in ACTIONS {
            let options = options.split_whitespace().map(|option| format!(" -{option}"));
            writeln!(text, "  {name:<12}{}", options.collect::<String>())?;
        }
    }
    print(text)
}

pub fn providers(kinds: &[String]) -> Result<ExitCode> {
    let mut wanted = [kinds.is_empty(); 3];
    for kind in kinds {
        let parts: &[usize] = match &*kind.to_lowercase() {
            "i" | "installed" | "r" | "registered" => &[0],
            "kf" | "kernelflags" => &[1],
            "kg" | "kernelgroups" => &[2],
            "k" | "kernel" => &[1, 2],
            _ => return Err(wrong(format!("-providers takes I, R, KF, KG or K, and not `{kind}`"))),
        };
        parts.iter().for_each(|&part| wanted[part] = true);
    }
    let mut text = String::new();
    if wanted[0] {
        writeln!(text, "Known User Mode Providers:")?;
        if cfg!(windows) {
            for listed in tracewell_record::list_providers(&|_| true)? {
                writeln!(
                    text,
                    "       {:<48}: {}",
                    listed.source.to_string().trim_start_matches("etw:"),
                    listed.fields.concat()
                )?;
            }
        }
        for (name, guid, flag) in WELL_KNOWN.iter().filter(|_| !cfg!(windows)) {
            flag.iter()
                .try_for_each(|flag| writeln!(text, "       {name:<48}: {guid} (recorded as {flag})"))?;
        }
    }
    if wanted[1] {
        writeln!(text, "Kernel Flags:")?;
        for flag in flags::names() {
            let known = flags::ON_LINUX.iter().find(|(known, _)| *known == flag);
            writeln!(
                text,
                "       {flag:<15}: {}",
                known.map_or("Only on Windows", |(_, description)| description)
            )?;
        }
    }
    if wanted[2] {
        writeln!(text, "Kernel Groups:")?;
        for (group, members) in flags::GROUPS {
            let members = members.join("+");
            writeln!(text, "       {group:<15}: {}+{members}", flags::ALWAYS.join("+"))?;
        }
    }
    print(text)
}

pub fn loggers(names: &[String]) -> Result<ExitCode> {
    let is_wanted = |recording: &Named| {
        names.is_empty() || names.iter().any(|name| name_of(Some(name)) == recording.name)
    };
    let mut text = String::new();
    for recording in Named::all()?.into_iter().filter(is_wanted) {
        let so_far =
            if let State::Recording(so_far) = recording.state() { so_far } else { Progressed::default() };
        let (name, note) = (&*recording.name, &recording.note);
        for (label, value) in [
            (
                "Logger Name",
                name.strip_prefix("xperf-")
                    .unwrap_or(if name == "xperf" { KERNEL_SESSION } else { name })
                    .into(),
            ),
            ("Logger Id", format!("{:x}", note.pid)),
            ("Events Lost", so_far.lost_events.to_string()),
            ("Log File Mode", note.ring_bytes.map_or("Sequential", |_| "Circular").into()),
            ("Maximum File Size", (note.ring_bytes.unwrap_or(0) >> 20).to_string()),
            ("Log Filename", note.output.display().to_string()),
            ("Trace Flags", note.flags.join("+")),
        ] {
            writeln!(text, "{label:<22}: {value}")?;
        }
        text.push('\n');
    }
    print(if text.is_empty() { "No Selected Active Loggers.\n" } else { &text })
}

//! WPR's command line.

mod built_in;
mod choice;
mod profile;

use std::fmt::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use tracewell_base::{Replacing, xml};
use tracewell_record::control::{self, Named, State};
use tracewell_record::{DEFAULT_HZ, Options};

use crate::clauses::{self, Clause};
use crate::host::{Command, Host};
use crate::tool::{Tool, wrong};
use crate::{boot, recordings, xperf};
pub use choice::add_profile;

const SMALLEST_RING_BYTES: u64 = 64 << 20;
const DEFAULT_RING_BYTES: u64 = 512 << 20;
const HELP: &str = "\
tracewell wpr takes WPR's command line.

  -start PROFILE [-start PROFILE]... [-filemode]   PROFILE is [FILE.wprp!]NAME[.light|.verbose], or FILE.wprp.
                                                   Without -filemode, only the latest events are kept
      -recordtempto FOLDER                         Where the data lies until it is saved
  -stop FILE [DESCRIPTION]    -cancel    -status [collectors]    -marker TEXT    -flush
  -merge FILE... OUT [-compress]
  -capturestateondemand                            Have the profiles' providers log their state
  -heaptracingconfig [NAME.exe [enable|disable]]   The programs whose heaps the profile Heap records (Windows)
  [-boottrace] -addboot PROFILE...                 As -start, from the next start of Windows
  [-boottrace] -stopboot FILE [DESCRIPTION]        Save that; this and -cancelboot leave the registry as it was
  -profiles [FILE.wprp]    -profiledetails PROFILE[+PROFILE]    -providers    -pmcsources
  -setprofint N    -profint    -resetprofint       The sampling interval of later recordings, in units of 100 ns
  -instancename NAME                               With any of these, to run several recordings at once

Heap snapshots, -shutdown, on/off scenarios and the other options are not supported.
";

/// A failure that scripts tell by WPR's code for it, which on Windows is the exit status.
#[derive(Debug, thiserror::Error)]
#[error("{problem} ({code:#x})")]
pub struct WprFailure {
    pub code: u32,
    problem: &'static str,
}

const NOT_RUNNING: WprFailure =
    WprFailure { code: 0xC558_3000, problem: "there are no trace profiles running" };
const ALREADY_RUNNING: WprFailure = WprFailure {
    code: 0xC558_3001,
    problem: "the profiles are already running; `wpr -stop FILE` saves them, and `wpr -cancel` discards them",
};

/// `verb` is `start` or `addboot`.
fn start(host: &dyn Host, name: &str, verb: &str, clauses: &[Clause]) -> Result<ExitCode> {
    let mut profiles = Vec::new();
    let mut folder = None;
    let mut is_in_memory = true;
    for clause in clauses {
        match &*clause.name {
            own if own == verb => profiles.push(clause.one()?),
            "recordtempto" => folder = Some(Path::new(clause.one()?)),
            "filemode" => is_in_memory = false,
            other => return Err(Tool::Wpr.unsupported(format_args!("-{other} with -{verb}"))),
        }
    }
    let mut options =
        recordings::new_options(name.into(), folder.unwrap_or("".as_ref()).join(format!("{name}.etl")));
    let ring_bytes = match choice::add_all(profiles, is_in_memory, &mut options)? {
        0 => DEFAULT_RING_BYTES,
        asked => asked.max(SMALLEST_RING_BYTES),
    };
    options.buffers.hold_the_ring = is_in_memory;
    options.ring_bytes = is_in_memory.then_some(ring_bytes);
    let instance = recordings::session_in(Tool::Wpr, name);
    let instance = instance.map_or(String::new(), |instance| format!(" -instancename {instance}"));
    if verb == "addboot" {
        return boot::add(
            host,
            &options,
            folder,
            &format!("`tracewell wpr -stopboot FILE{instance}` saves it."),
        );
    }
    if recordings::find(name).is_some_and(|other| matches!(other.state(), State::Recording(_))) {
        return Err(ALREADY_RUNNING.into());
    }
    let how_to_stop = &format!("`tracewell wpr -stop FILE{instance}` saves it.");
    host.run(Command::Start { options: &options, how_to_stop })
}

fn running(name: &str) -> Result<Named> {
    Ok(recordings::find(name).ok_or(NOT_RUNNING)?)
}

fn stop(host: &dyn Host, name: &str, arguments: &[String], replacing: Replacing) -> Result<ExitCode> {
    let [file, description @ ..] = arguments else { return Err(wrong("-stop takes the file to save")) };
    let recording = running(name)?;
    if !description.is_empty() && matches!(recording.state(), State::Recording(_)) {
        recording.mark(&description.join(" "))?;
    }
    host.run(Command::Describe(&host.stop(recording, Some(file.as_ref()), replacing)?))?;
    host.print("The trace was successfully saved.\n")
}

fn stop_boot(host: &dyn Host, name: &str, arguments: &[String], replacing: Replacing) -> Result<ExitCode> {
    let [file, description @ ..] = arguments else { return Err(wrong("-stopboot takes the file to save")) };
    let mark = Some(description.join(" ")).filter(|text| !text.is_empty());
    boot::save(host, name, file.as_ref(), mark, replacing)?;
    host.print("The trace was successfully saved.\n")
}

fn configure_heap_tracing(arguments: &[String]) -> Result<String> {
    let etw = recordings::on_windows("heaptracingconfig")?;
    let programs = match arguments {
        [] => etw.programs_with_heap_tracing(),
        [program] => vec![program.clone()],
        [program, word] if ["enable", "disable"].contains(&&*word.to_lowercase()) => {
            etw.set_heap_tracing(program, word.eq_ignore_ascii_case("enable"))?;
            vec![program.clone()]
        }
        _ => return Err(wrong("-heaptracingconfig takes a program's name, and then enable or disable")),
    };
    let describe = |program: &String| {
        let state = if etw.has_heap_tracing(program)? { "enabled" } else { "disabled" };
        Ok(format!("\tHeap tracing is {state} for the process: {program}\n"))
    };
    programs.iter().map(describe).collect()
}

/// In WPR's layout, from which scripts read the providers.
fn describe_collectors(recording: &Named) -> String {
    let list = |items: &[String]| -> String {
        items.iter().map(|item| format!("\t{}\n", item.trim_start_matches("etw:"))).collect()
    };
    let heading = format!("\nCollector Name          : {}\nProviders\n", recording.name);
    let (flags, providers) = (list(&recording.note.flags), list(&recording.note.providers));
    format!("{heading}System Keywords\n{flags}{heading}{providers}")
}

fn status(name: &str, arguments: &[String]) -> String {
    let Some(recording) = recordings::find(name) else {
        return match boot::has_begun(name) {
            Some(true) => "WPR boot recording is in progress...\n",
            Some(false) => "WPR is not recording, and begins when Windows next starts\n",
            None => "WPR is not recording\n",
        }
        .into();
    };
    let State::Recording(so_far) = recording.state() else {
        return "WPR is not recording, and has a trace that `wpr -stop FILE` saves\n".into();
    };
    let seconds = so_far.duration_ns / 1_000_000_000;
    let has_collectors = arguments.iter().any(|word| word.eq_ignore_ascii_case("collectors"));
    format!(
        "WPR recording is in progress...\n\nTime since start        : {:02}:{:02}:{:02}\nDropped event           : {}\n\
         Logging mode            : {}\nKernel flags            : {}\n{}",
        seconds / 3600,
        seconds / 60 % 60,
        seconds % 60,
        so_far.lost_events,
        if recording.note.ring_bytes.is_some() { "Memory" } else { "File" },
        recording.note.flags.join("+"),
        if has_collectors { describe_collectors(&recording) } else { String::new() },
    )
}

/// Those of a file, or with none the built-in ones.
fn list_profiles(file: Option<&str>) -> Result<String> {
    let mut text = String::from("\n");
    let mut add = |name: &str, description: &str| text += &format!("\t{name:<27} {description}\n");
    let Some(file) = file else {
        built_in::PROFILES.iter().for_each(|profile| add(profile.name, profile.description));
        return Ok(text);
    };
    choice::with_profiles(file, |profiles| {
        let mut last_name = None;
        for &profile in &profiles.all {
            // This finds its faults.
            profiles.add_to(profile, &mut Options::new(""))?;
            let name = xml::attribute(profile, "Name").unwrap_or_default();
            if last_name.replace(name) != Some(name) {
                add(name, xml::attribute(profile, "Description").unwrap_or_default());
            }
        }
        Ok(())
    })?;
    Ok(text)
}

fn describe(profiles: &str) -> Result<String> {
    let mut options = Options::new("");
    choice::add_all(profiles.split('+'), false, &mut options)?;
    let flags = options.all_flags();
    let mut text = String::new();
    for (label, items) in [
        ("Kernel flags", flags.to_vec()),
        ("Stacks", flags.with_stacks(&options.stacks).to_vec()),
        ("Counters", options.pmc),
        ("Providers", options.providers.iter().map(|provider| provider.source.to_string()).collect()),
        ("Left out", options.left_out),
    ] {
        writeln!(text, "{}", format!("{label:<24}: {}", items.join(", ")).trim_end())?;
    }
    Ok(text)
}

/// `name` is that of the recording.
fn run_one(host: &dyn Host, name: &str, clause: &Clause, replacing: Replacing) -> Result<ExitCode> {
    match &*clause.name {
        "stop" => return stop(host, name, &clause.arguments, replacing),
        "cancel" => running(name)?.cancel()?,
        "marker" | "markerflush" => running(name)?.mark(&clause.arguments.join(" "))?,
        "setprofint" => control::remember_hz(recordings::rate_of(clause.one()?)?)?,
        "resetprofint" => control::remember_hz(DEFAULT_HZ)?,
        "stopboot" => return stop_boot(host, name, &clause.arguments, replacing),
        "cancelboot" => recordings::on_windows("boottrace")?.cancel_boot(name)?,
        "heaptracingconfig" => return host.print(&configure_heap_tracing(&clause.arguments)?),
        "capturestateondemand" => {
            let journal = running(name)?.note.journal;
            tracewell_record::etw().inspect(|etw| etw.capture_state_on_demand(&journal));
        }
        // Every buffer is written as the recording is saved.
        "flush" => _ = running(name)?,
        "status" => return host.print(&status(name, &clause.arguments)),
        "profiles" => return host.print(&list_profiles(clause.optional()?)?),
        "profiledetails" => return host.print(&describe(clause.one()?)?),
        "providers" => return host.print(&xperf::lists::providers(&[])?),
        "pmcsources" => return host.print(&recordings::describe_counters()),
        "profint" => return host.print(&recordings::describe_rate()),
        "help" | "?" => return host.print(HELP),
        "" => return Err(wrong(format!("`{}` belongs to no option", clause.arguments.join(" ")))),
        other => return Err(Tool::Wpr.unsupported(format_args!("-{other}"))),
    }
    Ok(ExitCode::SUCCESS)
}

pub fn run(host: &dyn Host, words: &[String]) -> Result<ExitCode> {
    // WPR's own `-force` only allows a name that does not end in `.etl`.
    let replacing = Replacing::from_force(words.iter().any(|word| word == "--force"));
    let mut clauses = clauses::parse(words);
    let instance = clauses.extract_if(.., |clause| clause.name == "instancename").last();
    let name = recordings::name_of(Tool::Wpr, instance.as_ref().map(Clause::one).transpose()?);
    clauses.retain(|clause| clause.name != "skippdbgen");
    if let [first, rest @ ..] = &clauses[..]
        && first.name == "merge"
    {
        return xperf::merge(host, first, rest);
    }
    let has = |clauses: &[Clause], name: &str| clauses.iter().any(|clause| clause.name == name);
    let is_of_boot = ["addboot", "stopboot", "cancelboot"].iter().any(|verb| has(&clauses, verb));
    // These choose how WPR itself merges, or how much it prints.
    clauses.retain(|clause| !["compress", "force", "details"].contains(&&*clause.name));
    clauses.retain(|clause| !is_of_boot || clause.name != "boottrace");
    match &clauses[..] {
        _ if has(&clauses, "start") => start(host, &name, "start", &clauses),
        _ if has(&clauses, "addboot") => start(host, &name, "addboot", &clauses),
        [only] if only.name == "boottrace" => {
            Err(wrong("-boottrace takes -addboot, -stopboot or -cancelboot"))
        }
        [] => host.print(HELP),
        [only] => run_one(host, &name, only, replacing),
        [first, second, ..] => {
            Err(Tool::Wpr.unsupported(format_args!("-{} after -{}", second.name, first.name)))
        }
    }
}

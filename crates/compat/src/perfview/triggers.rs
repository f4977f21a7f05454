//! PerfView's `/StopOn…` qualifiers, as the triggers of `--stop-on`.

use anyhow::Result;
use tracewell_record::Options;

use super::qualifiers::Qualifiers;
use super::runtime::RUNTIME;
use crate::tool::{Tool, wrong};

/// PerfView's own.
const DEFAULT_COUNTER_SECONDS: f64 = 3.0;

struct Counter {
    /// Windows' category and counter.
    theirs: &'static str,
    ours: &'static str,
    /// How many of our units one of Windows' is.
    scale: f64,
}

const fn same(theirs: &'static str, ours: &'static str) -> Counter {
    Counter { theirs, ours, scale: 1.0 }
}

const COUNTERS: [Counter; 12] = [
    same("Processor:% Processor Time", "cpu_percent"),
    same("Processor Information:% Processor Time", "cpu_percent"),
    same("Process:% Processor Time", "process_cpu_percent"),
    same("Process:Working Set", "working_set_bytes"),
    same("Process:Working Set - Private", "private_working_set_bytes"),
    same("Memory:Available Bytes", "memory_available_bytes"),
    Counter { theirs: "Memory:Available KBytes", ours: "memory_available_bytes", scale: 1024.0 },
    Counter { theirs: "Memory:Available MBytes", ours: "memory_available_bytes", scale: 1_048_576.0 },
    same("PhysicalDisk:Disk Read Bytes/sec", "disk_read_bytes_per_second"),
    same("PhysicalDisk:Disk Write Bytes/sec", "disk_written_bytes_per_second"),
    same("Network Interface:Bytes Received/sec", "network_received_bytes_per_second"),
    same("Network Interface:Bytes Sent/sec", "network_sent_bytes_per_second"),
];

/// From `category:counter:instance>N`.
fn counter(text: &str, seconds: f64) -> Result<String> {
    let malformed = || wrong(format!("/StopOnPerfCounter:{text} is not CATEGORY:COUNTER:INSTANCE>NUMBER"));
    let (path, limit) = text.split_at(text.rfind(['>', '<']).ok_or_else(malformed)?);
    let (name, instance) = path.rsplit_once(':').ok_or_else(malformed)?;
    let (side, threshold) = limit.split_at(1);
    let Some(known) = COUNTERS.iter().find(|known| known.theirs.eq_ignore_ascii_case(name.trim())) else {
        let all = COUNTERS.map(|known| known.theirs).join(", ");
        return Err(wrong(format!("the counter {name} is not supported; these are: {all}")));
    };
    let threshold = threshold.trim().parse::<f64>().map_err(|_| malformed())? * known.scale;
    let process = match instance.trim() {
        instance if known.theirs.starts_with("Process:") => format!(";process={instance}"),
        instance if ["", "*", "_total"].contains(&&*instance.to_lowercase()) => String::new(),
        instance => {
            return Err(wrong(format!("the instance {instance} of {name} is not supported; _Total is")));
        }
    };
    Ok(format!("counter:{}{side}{threshold};for={seconds}{process}", known.ours))
}

/// What follows the event's name in `/StopOnEtwEvent`.
#[derive(Default)]
struct EventSettings<'a> {
    keywords: &'a str,
    level: Option<&'a str>,
    /// With this, the event starts a pair.
    over_ms: Option<&'a str>,
    stop_event: Option<&'a str>,
    /// The field that pairs a start with its stop.
    key: Option<&'a str>,
    /// In our own spelling.
    filters: String,
}

impl<'a> EventSettings<'a> {
    fn parse(text: &'a str) -> Result<Self> {
        let mut settings = Self::default();
        for pair in text.split(';').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            match &*name.to_lowercase() {
                "keywords" => settings.keywords = value,
                "level" => settings.level = Some(value),
                "triggermsec" => settings.over_ms = Some(value),
                "stopevent" => settings.stop_event = Some(value),
                "startstopid" if value.eq_ignore_ascii_case("ThreadID") => {}
                "startstopid" if !value.eq_ignore_ascii_case("ActivityID") => settings.key = Some(value),
                "process" => settings.filters += &format!(";process={value}"),
                "fieldfilter" => settings.filters += &format!(";where={value}"),
                _ => {
                    return Err(Tool::PerfView.unsupported(format_args!("{name}={value} in /StopOnEtwEvent")));
                }
            }
        }
        Ok(settings)
    }
}

/// From `Provider/Event;key=value…`.
fn event(text: &str) -> Result<String> {
    let (start, settings) = text.split_once(';').unwrap_or((text, ""));
    let EventSettings { keywords, level, over_ms, stop_event, key, filters } =
        EventSettings::parse(settings)?;
    let source = |event: &str| format!("etw:{event}:{keywords}:{}", level.unwrap_or("Informational"));
    let Some(over_ms) = over_ms else { return Ok(format!("event:{}{filters}", source(start))) };
    let stop = match (stop_event, start.strip_suffix("Start")) {
        (Some(stop), _) => format!("{}/{stop}", start.split('/').next().unwrap_or_default()),
        (None, Some(stem)) => format!("{stem}Stop"),
        (None, None) => {
            let problem =
                format!("/StopOnEtwEvent:{start} needs a StopEvent, since its name does not end in Start");
            return Err(wrong(problem));
        }
    };
    let key = key.map_or(String::new(), |key| format!(";key={key}"));
    Ok(format!("pair:{};stop={};over={over_ms}ms{key}{filters}", source(start), source(&stop)))
}

/// The qualifiers that stand for a `/StopOnEtwEvent` on one of the runtime's events.
fn runtime_events(qualifiers: &Qualifiers) -> Result<Vec<String>> {
    const FOREGROUND: &str = "FieldFilter=Type!=1;FieldFilter=Type!=BackgroundGC";
    const SUSPEND_START: &str = "EventID(9)";
    const SUSPEND_STOP: &str = "EventID(8)";
    let mut events = Vec::new();
    if let Some(over_ms) = qualifiers.number::<f64>("StopOnGCOverMsec")? {
        events.push(format!(
            "{RUNTIME}/GC/Start;Keywords=1;TriggerMSec={over_ms};StartStopID=Count;{FOREGROUND}"
        ));
    }
    if let Some(over_ms) = qualifiers.number::<f64>("StopOnGCSuspendOverMsec")? {
        events.push(format!(
            "{RUNTIME}/{SUSPEND_START};Keywords=1;TriggerMSec={over_ms};StopEvent={SUSPEND_STOP}"
        ));
    }
    if qualifiers.is_on("StopOnGen2GC") {
        events.push(format!("{RUNTIME}/GC/Start;Keywords=1;FieldFilter=Depth=2;{FOREGROUND}"));
    }
    if let Some(pattern) = qualifiers.text("StopOnException") {
        // PerfView matches `Type: message`, and here each field is tried alone.
        for field in ["ExceptionType", "ExceptionMessage"] {
            events.push(format!("{RUNTIME}/Exception/Start;Keywords=8000;FieldFilter={field}~{pattern}"));
        }
    }
    Ok(events)
}

fn texts(qualifiers: &Qualifiers) -> Result<Vec<String>> {
    let seconds = qualifiers.number("MinSecForTrigger")?.unwrap_or(DEFAULT_COUNTER_SECONDS);
    let process = qualifiers.text("Process").map_or(String::new(), |process| format!(";Process={process}"));
    let mut texts = Vec::new();
    for text in qualifiers.all("StopOnPerfCounter") {
        texts.push(counter(text, seconds)?);
    }
    for text in qualifiers.all("StopOnEtwEvent").map(String::from).chain(runtime_events(qualifiers)?) {
        texts.push(event(&(text + &process))?);
    }
    texts.extend(qualifiers.all("StopOnEventLogMessage").map(|pattern| format!("eventlog:{pattern}")));
    Ok(texts)
}

/// The file's names go in variables, where a shell cannot take them for commands.
fn add_stop_command(script: &str, options: &mut Options) -> Result<()> {
    let file = std::path::absolute(&options.output)?;
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    options.stop_variables = vec![
        ("OUTPUTDIR".into(), file.parent().unwrap_or(&file).display().to_string()),
        ("OUTPUTBASENAME".into(), name.trim_end_matches(".zip").trim_end_matches(".etl").into()),
    ];
    options.stop_command = Some(if cfg!(windows) {
        script.into()
    } else {
        script.replace("%OUTPUTDIR%", "${OUTPUTDIR}").replace("%OUTPUTBASENAME%", "${OUTPUTBASENAME}")
    });
    Ok(())
}

pub fn add(qualifiers: &Qualifiers, options: &mut Options) -> Result<()> {
    options.triggers =
        texts(qualifiers)?.iter().map(|text| text.parse().map_err(wrong)).collect::<Result<_>>()?;
    if let Some(seconds) = qualifiers.number::<f64>("DelayAfterTriggerSec")? {
        options.trigger_delay_ns = (seconds * 1e9) as i64;
    }
    let decay_ns = qualifiers.number::<f64>("DecayToZeroHours")?.map(|hours| (hours * 3600e9) as i64);
    options.decay_ns = decay_ns.filter(|&decay_ns| decay_ns > 0);
    options.captures = qualifiers.number("CollectMultiple")?.unwrap_or(1).max(1);
    if let Some(script) = qualifiers.text("StopCommand") {
        add_stop_command(script, options)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::perfview::qualifiers::CommandLine;

    #[test]
    fn each_trigger_becomes_one_of_ours() {
        for (qualifier, expected) in [
            ("/StopOnPerfCounter:Memory:Available MBytes:<2", "counter:memory_available_bytes<2097152;for=3"),
            (
                "/StopOnPerfCounter=Process:% Processor Time:w3wp>90",
                "counter:process_cpu_percent>90;for=3;process=w3wp",
            ),
            ("/StopOnEventLogMessage:System@disk", "eventlog:System@disk"),
            ("/StopOnEtwEvent:*A/Fail;FieldFilter=Code>3", "event:etw:*A/Fail::Informational;where=Code>3"),
            (
                "/StopOnEtwEvent:*A/Get/Start;TriggerMSec=50;StartStopID=Id;Keywords=0x2;Level=5",
                "pair:etw:*A/Get/Start:0x2:5;stop=etw:*A/Get/Stop:0x2:5;over=50ms;key=Id",
            ),
            (
                "/StopOnGen2GC",
                "event:etw:Microsoft-Windows-DotNETRuntime/GC/Start:1:Informational;where=Depth=2;where=Type!=1;where=Type!=BackgroundGC",
            ),
        ] {
            let qualifiers = CommandLine::parse(&[qualifier.into()]).unwrap().qualifiers;
            assert_eq!(texts(&qualifiers).unwrap(), [expected]);
            add(&qualifiers, &mut Options::new("")).unwrap();
        }
    }
}

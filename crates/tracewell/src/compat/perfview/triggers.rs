//! PerfView's `/StopOn…` qualifiers, as the triggers of `--stop-on`.

use anyhow::Result;
use tracewell_record::Options;

use super::Qualifiers;
use super::collecting::RUNTIME;
use crate::compat::{unsupported, wrong};

/// Windows' category and counter, ours, and how many of our units one of Windows' is.
const COUNTERS: [(&str, &str, f64); 12] = [
    ("Processor:% Processor Time", "cpu_percent", 1.0),
    ("Processor Information:% Processor Time", "cpu_percent", 1.0),
    ("Process:% Processor Time", "process_cpu_percent", 1.0),
    ("Process:Working Set", "working_set_bytes", 1.0),
    ("Process:Working Set - Private", "private_working_set_bytes", 1.0),
    ("Memory:Available Bytes", "memory_available_bytes", 1.0),
    ("Memory:Available KBytes", "memory_available_bytes", 1024.0),
    ("Memory:Available MBytes", "memory_available_bytes", 1_048_576.0),
    ("PhysicalDisk:Disk Read Bytes/sec", "disk_read_bytes_per_second", 1.0),
    ("PhysicalDisk:Disk Write Bytes/sec", "disk_written_bytes_per_second", 1.0),
    ("Network Interface:Bytes Received/sec", "network_received_bytes_per_second", 1.0),
    ("Network Interface:Bytes Sent/sec", "network_sent_bytes_per_second", 1.0),
];

/// From `category:counter:instance>N`.
fn counter(text: &str, seconds: f64) -> Result<String> {
    let malformed = || wrong(format!("/StopOnPerfCounter:{text} is not CATEGORY:COUNTER:INSTANCE>NUMBER"));
    let (path, threshold) = text.split_at(text.rfind(['>', '<']).ok_or_else(malformed)?);
    let ((counter, instance), (side, threshold)) =
        (path.rsplit_once(':').ok_or_else(malformed)?, threshold.split_at(1));
    let known = COUNTERS.iter().find(|(theirs, ..)| theirs.eq_ignore_ascii_case(counter.trim())).ok_or_else(
        || {
            wrong(format!(
                "the counter {counter} is not supported; these are: {}",
                COUNTERS.map(|known| known.0).join(", ")
            ))
        },
    )?;
    let threshold = threshold.trim().parse::<f64>().map_err(|_| malformed())? * known.2;
    let process = match instance.trim() {
        instance if known.0.starts_with("Process:") => format!(";process={instance}"),
        instance if ["", "*", "_total"].contains(&&*instance.to_lowercase()) => String::new(),
        instance => {
            return Err(wrong(format!("the instance {instance} of {counter} is not supported; _Total is")));
        }
    };
    Ok(format!("counter:{}{side}{threshold};for={seconds}{process}", known.1))
}

/// From `Provider/Event;key=value…`.
fn event(text: &str) -> Result<String> {
    let (start, settings) = text.split_once(';').unwrap_or((text, ""));
    let (mut keywords, mut level, mut over, mut stop, mut key, mut rest) =
        ("", "Informational", None, None, None, String::new());
    for (name, value) in settings
        .split(';')
        .filter(|pair| !pair.is_empty())
        .map(|pair| pair.split_once('=').unwrap_or((pair, "")))
    {
        match &*name.to_lowercase() {
            "keywords" => keywords = value,
            "level" => level = value,
            "triggermsec" => over = Some(value),
            "stopevent" => stop = Some(value),
            "startstopid" if value.eq_ignore_ascii_case("ThreadID") => {}
            "startstopid" if !value.eq_ignore_ascii_case("ActivityID") => key = Some(value),
            "process" => rest += &format!(";process={value}"),
            "fieldfilter" => rest += &format!(";where={value}"),
            _ => return Err(unsupported(super::TOOL, &format!("{name}={value} in /StopOnEtwEvent"))),
        }
    }
    let Some(over) = over else { return Ok(format!("event:etw:{start}:{keywords}:{level}{rest}")) };
    let stop = match (stop, start.strip_suffix("Start")) {
        (Some(stop), _) => format!("{}/{stop}", start.split('/').next().unwrap_or_default()),
        (None, Some(stem)) => format!("{stem}Stop"),
        _ => {
            return Err(wrong(format!(
                "/StopOnEtwEvent:{start} needs a StopEvent, since its name does not end in Start"
            )));
        }
    };
    let key = key.map_or(String::new(), |key| format!(";key={key}"));
    Ok(format!(
        "pair:etw:{start}:{keywords}:{level};stop=etw:{stop}:{keywords}:{level};over={over}ms{key}{rest}"
    ))
}

fn texts(qualifiers: &Qualifiers) -> Result<Vec<String>> {
    const FOREGROUND: &str = "FieldFilter=Type!=1;FieldFilter=Type!=BackgroundGC";
    let seconds = qualifiers.number("MinSecForTrigger")?.unwrap_or(3.0);
    let mut events: Vec<String> = qualifiers.all("StopOnEtwEvent").map(String::from).collect();
    let mut of_runtime = |text: Option<String>| events.extend(text.map(|text| format!("{RUNTIME}/{text}")));
    let limit = |name| qualifiers.number::<f64>(name);
    of_runtime(
        limit("StopOnGCOverMsec")?
            .map(|over| format!("GC/Start;Keywords=1;TriggerMSec={over};StartStopID=Count;{FOREGROUND}")),
    );
    of_runtime(
        limit("StopOnGCSuspendOverMsec")?
            .map(|over| format!("EventID(9);Keywords=1;TriggerMSec={over};StopEvent=EventID(8)")),
    );
    of_runtime(
        qualifiers
            .is_on("StopOnGen2GC")
            .then(|| format!("GC/Start;Keywords=1;FieldFilter=Depth=2;{FOREGROUND}")),
    );
    // PerfView matches `Type: message`, and here each field is tried alone.
    for field in ["ExceptionType", "ExceptionMessage"] {
        of_runtime(
            qualifiers
                .text("StopOnException")
                .map(|pattern| format!("Exception/Start;Keywords=8000;FieldFilter={field}~{pattern}")),
        );
    }
    let process = qualifiers.text("Process").map_or(String::new(), |process| format!(";Process={process}"));
    let events = events.into_iter().map(|text| event(&(text + &process)));
    let logs = qualifiers.all("StopOnEventLogMessage").map(|pattern| Ok(format!("eventlog:{pattern}")));
    qualifiers.all("StopOnPerfCounter").map(|text| counter(text, seconds)).chain(events).chain(logs).collect()
}

pub fn add(qualifiers: &Qualifiers, options: &mut Options) -> Result<()> {
    options.triggers =
        texts(qualifiers)?.iter().map(|text| text.parse().map_err(wrong)).collect::<Result<_>>()?;
    let time_ns = |name, unit_ns: f64| {
        anyhow::Ok(qualifiers.number::<f64>(name)?.map(|amount| (amount * unit_ns) as i64))
    };
    options.trigger_delay_ns = time_ns("DelayAfterTriggerSec", 1e9)?.unwrap_or(options.trigger_delay_ns);
    options.decay_ns = time_ns("DecayToZeroHours", 3600e9)?.filter(|&decay_ns| decay_ns > 0);
    options.captures = qualifiers.number("CollectMultiple")?.unwrap_or(1).max(1);
    // The names go in variables, where a shell cannot take them for commands.
    options.stop_command = qualifiers.text("StopCommand").map(|script| match cfg!(windows) {
        true => script.into(),
        false => {
            script.replace("%OUTPUTDIR%", "${OUTPUTDIR}").replace("%OUTPUTBASENAME%", "${OUTPUTBASENAME}")
        }
    });
    if options.stop_command.is_some() {
        let file = std::path::absolute(&options.output)?;
        let stem = file.file_name().unwrap_or_default().to_string_lossy();
        options.stop_variables = vec![
            ("OUTPUTDIR".into(), file.parent().unwrap_or(&file).display().to_string()),
            ("OUTPUTBASENAME".into(), stem.trim_end_matches(".zip").trim_end_matches(".etl").into()),
        ];
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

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
            let (qualifiers, _) = super::super::parse(&[qualifier.into()]).unwrap();
            assert_eq!(texts(&qualifiers).unwrap(), [expected]);
            add(&qualifiers, &mut Options::new("")).unwrap();
        }
    }
}

//! Conditions that stop a recording, as typed. `watch` follows them while it runs.

pub(crate) mod watch;

use std::cmp::Ordering;
use std::path::PathBuf;
use std::str::FromStr;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tracewell_base::{parse_amount, parse_whole};

use crate::provider::{ProcessFilter, Source, split_settings};
use crate::units::parse_duration;
use crate::{counters, dotnet};

const DEFAULT_HOLD_NS: i64 = 3_000_000_000;
const FORMS: &str = "write counter:NAME>VALUE, event:SOURCE, pair:SOURCE;stop=SOURCE;over=TIME, log:FILE~REGEX, eventlog:[LOG@]REGEX or dotnet:exception[~TYPE]|gen2|pause>TIME|COUNTER>VALUE";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Trigger {
    text: String,
    condition: Condition,
    processes: ProcessFilter,
    /// All must hold for an event, or for the start of a pair.
    filters: Vec<FieldFilter>,
}

#[derive(Clone, Debug)]
enum Condition {
    Counter {
        name: String,
        side: Ordering,
        threshold: f64,
        hold_ns: i64,
        /// For a counter that a provider reports.
        source: Option<Source>,
    },
    Event(Source),
    /// With no key, a stop belongs to the latest start on its thread.
    Pair {
        start: Source,
        stop: Source,
        over_ns: i64,
        key: Option<String>,
    },
    Log {
        file: PathBuf,
        pattern: Regex,
    },
    EventLog {
        log: String,
        pattern: Regex,
    },
}

impl Trigger {
    pub(crate) fn log(&self) -> Option<&std::path::Path> {
        if let Condition::Log { file, .. } = &self.condition { Some(file) } else { None }
    }

    /// Whether it times an EventSource's requests, which may start on one thread and stop on another.
    pub(crate) fn follows_activities(&self) -> bool {
        let is_event_source =
            |source: &Source| matches!(source, Source::Etw { provider, .. } if provider.starts_with('*'));
        matches!(&self.condition, Condition::Pair { start, .. } if is_event_source(start))
    }

    /// The flag that must be on for this to fire.
    pub fn flag(&self) -> Option<&'static str> {
        if let Condition::Counter { name, .. } = &self.condition { counters::flag_of(name) } else { None }
    }

    /// The Windows event log that it watches.
    pub fn event_log(&self) -> Option<&str> {
        if let Condition::EventLog { log, .. } = &self.condition { Some(log) } else { None }
    }

    /// The events that must be recorded for this to fire.
    pub fn sources(&self) -> Vec<&Source> {
        match &self.condition {
            Condition::Event(source) | Condition::Counter { source: Some(source), .. } => vec![source],
            Condition::Pair { start, stop, .. } => vec![start, stop],
            _ => Vec::new(),
        }
    }

    /// The fields that the events of `source` must have.
    pub fn fields_of(&self, source: &Source) -> Vec<&str> {
        let sources = self.sources();
        let filters = self.filters.iter().filter(|_| sources.first() == Some(&source));
        let key = match &self.condition {
            Condition::Pair { key, .. } if sources.contains(&source) => key.as_deref(),
            _ => None,
        };
        filters.map(|filter| filter.field.as_str()).chain(key).collect()
    }
}

fn regex(pattern: &str) -> Result<Regex, String> {
    Regex::new(pattern).map_err(|fault| fault.to_string())
}

impl FromStr for Trigger {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kind, rest) = text.split_once(':').ok_or(FORMS)?;
        if let Some(expanded) = dotnet::expand_trigger(rest).filter(|_| kind == "dotnet") {
            return Ok(Self { text: text.into(), ..expanded.parse()? });
        }
        // All that follows a log's `~` is its pattern.
        let (head, settings) = split_settings(if kind.ends_with("log") { "" } else { rest });
        let mut settings: Vec<_> = settings.collect();
        let mut take =
            |key| Vec::from_iter(settings.extract_if(.., |(name, _)| *name == key).map(|(_, value)| value));
        let condition = match kind {
            "dotnet" if cfg!(windows) || !head.contains(['>', '<']) => {
                return Err("write dotnet:exception[~TYPE], dotnet:gen2, dotnet:pause>TIME or on Linux dotnet:COUNTER>VALUE".into());
            }
            "counter" | "dotnet" => {
                let source = (kind == "dotnet").then(dotnet::counter_source);
                let (name, threshold) =
                    head.split_once(['>', '<']).ok_or("write counter:NAME>VALUE or NAME<VALUE")?;
                (source.is_some() || counters::flag_of(name.trim()).is_some()).then_some(()).ok_or_else(
                    || format!("`{name}` is not a counter; `tracewell providers counter` lists them"),
                )?;
                Condition::Counter {
                    name: name.trim().into(),
                    side: if head.contains('>') { Ordering::Greater } else { Ordering::Less },
                    threshold: parse_amount(threshold)?,
                    hold_ns: take("for").pop().map_or(Ok(DEFAULT_HOLD_NS), parse_duration)?,
                    source,
                }
            }
            "event" => Condition::Event(head.parse()?),
            "pair" => Condition::Pair {
                start: head.parse()?,
                stop: take("stop").pop().ok_or("a pair needs `;stop=SOURCE`")?.parse()?,
                over_ns: parse_duration(take("over").pop().ok_or("a pair needs `;over=TIME`")?)?,
                key: take("key").pop().map(String::from),
            },
            "log" => {
                let (file, pattern) = rest
                    .split_once('~')
                    .filter(|(file, _)| !file.is_empty())
                    .ok_or("write log:FILE~REGEX")?;
                Condition::Log { file: file.into(), pattern: regex(&format!("(?i){pattern}"))? }
            }
            "eventlog" => {
                let (log, pattern) = rest.split_once('@').unwrap_or(("Application", rest));
                Condition::EventLog { log: log.into(), pattern: regex(&format!("(?i){pattern}"))? }
            }
            _ => return Err(FORMS.into()),
        };
        let filters = if matches!(condition, Condition::Counter { .. }) { Vec::new() } else { take("where") };
        let filters = filters.into_iter().map(str::parse).collect::<Result<_, _>>()?;
        let processes = ProcessFilter(take("process").into_iter().map(String::from).collect());
        match settings.first() {
            Some((key, _)) => Err(format!("a trigger of the kind `{kind}` has no setting `{key}`")),
            None => Ok(Self { text: text.into(), condition, processes, filters }),
        }
    }
}

impl TryFrom<String> for Trigger {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Trigger> for String {
    fn from(trigger: Trigger) -> Self {
        trigger.text
    }
}

#[derive(Clone, Debug)]
struct FieldFilter {
    field: String,
    test: Test,
}

#[derive(Clone, Debug)]
enum Test {
    Is(Ordering, String),
    IsNot(Ordering, String),
    Matches(Regex),
}

impl FromStr for FieldFilter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wrong = || format!("`{text}` is not FIELD, one of = != < <= > >= ~, and a value");
        let (field, rest) = text.split_at(text.find(['=', '!', '<', '>', '~']).ok_or_else(wrong)?);
        let (operator, value) =
            rest.split_at(if rest[1..].starts_with('=') && !rest.starts_with('~') { 2 } else { 1 });
        let wanted = value.trim().into();
        let test = match operator {
            "~" => Test::Matches(regex(value)?),
            "=" | "==" => Test::Is(Ordering::Equal, wanted),
            "<" => Test::Is(Ordering::Less, wanted),
            ">" => Test::Is(Ordering::Greater, wanted),
            "!=" => Test::IsNot(Ordering::Equal, wanted),
            ">=" => Test::IsNot(Ordering::Less, wanted),
            "<=" => Test::IsNot(Ordering::Greater, wanted),
            _ => return Err(wrong()),
        };
        Ok(Self { field: field.trim().into(), test })
    }
}

fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// As numbers if both are, and else as text in any case, as `--where` does.
fn compare(found: &str, wanted: &str) -> Ordering {
    match (parse_whole::<i128>(found).zip(parse_whole(wanted)), parse_amount(found), parse_amount(wanted)) {
        (Some((found, wanted)), ..) => found.cmp(&wanted),
        (_, Ok(found), Ok(wanted)) => found.total_cmp(&wanted),
        _ => found.to_lowercase().cmp(&wanted.to_lowercase()),
    }
}

impl FieldFilter {
    fn passes(&self, fields: &Map<String, Value>) -> bool {
        fields.get(&self.field).map(text_of).is_some_and(|found| match &self.test {
            Test::Is(side, wanted) => compare(&found, wanted) == *side,
            Test::IsNot(side, wanted) => compare(&found, wanted) != *side,
            Test::Matches(pattern) => pattern.is_match(&found),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_compared_as_a_condition_compares_it() {
        let fields = serde_json::json!({"bytes": 1_000_000, "path": "Log.TXT"});
        let passes = |text: &&str| text.parse::<FieldFilter>().unwrap().passes(fields.as_object().unwrap());
        assert!(["bytes>=1MB", "bytes<=0xF4240", "bytes<1M", "path==log.txt", "path!=a"].iter().all(passes));
        assert!(!["bytes>1MB", "bytes<=999999", "bytes>=1MiB", "size<1"].iter().any(passes));
    }
}

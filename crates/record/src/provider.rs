//! Sources of events other than the flags', as typed: `SOURCE[;SETTING]…`.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use tracewell_base::Guid;
use tracewell_model::tables::Process;

use crate::flags;

pub const DOTNET_RUNTIME: Guid = Guid::from_u128(0xe13c0d23_ccbc_4e12_931b_d9cc2eee27e4);

/// ETW providers, each with the flag that gives the same facts on Linux, if one does.
pub const WELL_KNOWN: [(&str, Guid, Option<&str>); 8] = [
    (
        "Microsoft-Windows-TCPIP",
        Guid::from_u128(0x2f07e2ee_15db_40f1_90ef_9d7ba282188a),
        Some(flags::NETWORKTRACE),
    ),
    (
        "Microsoft-Windows-Kernel-Network",
        Guid::from_u128(0x7dd42a49_5329_4832_8dfd_43d979153a88),
        Some(flags::NETWORKTRACE),
    ),
    (
        "Microsoft-Windows-Winsock-AFD",
        Guid::from_u128(0xe53c6823_7bb8_44bb_90dc_3f86090d48a6),
        Some(flags::NETWORKTRACE),
    ),
    (
        "Microsoft-Windows-Kernel-File",
        Guid::from_u128(0xedd08927_9cc4_4e65_b970_c2560fb5c289),
        Some(flags::FILE_IO),
    ),
    (
        "Microsoft-Windows-Kernel-Disk",
        Guid::from_u128(0xc7bde69a_e1e0_4177_b6ef_283ad1525271),
        Some(flags::DISK_IO),
    ),
    (
        "Microsoft-Windows-Kernel-Process",
        Guid::from_u128(0x22fb2cd6_0e7b_422b_a0c7_2fad1fd0e716),
        Some(flags::PROC_THREAD),
    ),
    ("ImageLoad", Guid::from_u128(0x2cb15d1d_5fc1_11d2_abe1_00a0c911f518), Some(flags::LOADER)),
    ("Microsoft-Windows-DotNETRuntime", DOTNET_RUNTIME, None),
];

/// Names may hold `*` and `?`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Source {
    Tracepoint {
        group: String,
        name: String,
    },
    Usdt {
        binary: String,
        provider: String,
        name: String,
    },
    Function {
        binary: String,
        name: String,
        at_return: bool,
    },
    /// By its registered name, its GUID, or `*` and the name that its GUID is made from. Only a trigger heeds `event`.
    Etw {
        provider: String,
        event: Option<String>,
        keywords: Option<u64>,
        level: Option<u8>,
    },
}

/// In hex, with or without `0x`. Nothing or `*` is every keyword.
pub fn parse_keywords(text: &str) -> Result<Option<u64>, String> {
    let digits = text.trim().to_lowercase();
    let parsed = u64::from_str_radix(digits.trim_start_matches("0x"), 16).map(Some);
    parsed.or_else(|_| {
        ["", "*"]
            .contains(&&*digits)
            .then_some(None)
            .ok_or(format!("the keywords `{text}` are not a number in hex"))
    })
}

/// A number or a name. Nothing is every level.
pub fn parse_level(text: &str) -> Result<Option<u8>, String> {
    let names = ["always", "critical", "error", "warning", "informational", "verbose"];
    let named = names.iter().position(|name| name.eq_ignore_ascii_case(text.trim())).map(|level| level as u8);
    let level = named.or_else(|| tracewell_base::parse_whole(text)).map(Some);
    level
        .or(text.trim().is_empty().then_some(None))
        .ok_or(format!("the level `{text}` is not 0 to 255, or a name such as Verbose"))
}

impl Source {
    pub fn etw(provider: &str) -> Self {
        Self::Etw { provider: provider.into(), event: None, keywords: None, level: None }
    }

    /// `NAME[/EVENT][:KEYWORDS[:LEVEL]]`.
    pub fn parse_etw(text: &str) -> Result<Self, String> {
        let mut parts = text.splitn(3, ':');
        let mut next = || parts.next().unwrap_or("").trim();
        let name = next();
        let keywords = parse_keywords(next())?;
        let level = parse_level(next())?;
        let (provider, event) =
            name.split_once('/').map_or((name, None), |(provider, event)| (provider, Some(event.into())));
        if provider.is_empty() {
            Err("a provider's name is missing".into())
        } else {
            Ok(Self::Etw { provider: provider.into(), event, keywords, level })
        }
    }

    /// Whether an ETW source names this event, or none in particular.
    pub(crate) fn names_event(&self, name: &str, id: Option<u32>) -> bool {
        let Self::Etw { event, .. } = self else { return false };
        let plain = |name: &str| name.replace(['/', ' '], "").to_lowercase();
        event.as_deref().map(plain).is_none_or(|wanted| {
            wanted == plain(name) || id.is_some_and(|id| wanted == format!("eventid({id})"))
        })
    }

    /// The flag that stands in for an ETW provider on Linux.
    pub(crate) fn equivalent_flag(&self) -> Option<&'static str> {
        let Self::Etw { provider, .. } = self else { return None };
        let guid = tracewell_base::parse_guid(provider);
        WELL_KNOWN.iter().find(|known| known.0.eq_ignore_ascii_case(provider) || Some(known.1) == guid)?.2
    }
}

impl FromStr for Source {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // `*Name` is an EventSource, as in PerfView, where it cannot be a pattern for tracepoints.
        let name = text.trim().strip_prefix('*').and_then(|rest| rest.split(':').next());
        if name.is_some_and(|name| !name.is_empty() && !name.contains(['*', '?']))
            && let Ok(source) = Self::parse_etw(text)
        {
            return Ok(source);
        }
        let two = |text: &str| {
            let (one, other) =
                text.split_once(':').filter(|(one, other)| !one.is_empty() && !other.is_empty())?;
            Some((one.to_owned(), other.to_owned()))
        };
        let tracepoint = |text| two(text).filter(|(_, name)| !name.contains(':'));
        let source =
            match text.trim().split_once(':') {
                Some((kind @ ("uprobe" | "uretprobe"), rest)) => two(rest)
                    .map(|(binary, name)| Self::Function { binary, name, at_return: kind == "uretprobe" }),
                Some(("etw", rest)) => return Self::parse_etw(rest),
                Some(("usdt", rest)) => two(rest).map(|(binary, probe)| {
                    let (provider, name) = two(&probe).unwrap_or(("*".into(), probe));
                    Self::Usdt { binary, provider, name }
                }),
                Some(("tracepoint", rest)) => {
                    tracepoint(rest).map(|(group, name)| Self::Tracepoint { group, name })
                }
                _ => tracepoint(text.trim()).map(|(group, name)| Self::Tracepoint { group, name }),
            };
        source.ok_or_else(|| {
            format!(
                "`{text}` is not GROUP:TRACEPOINT, usdt:BINARY:PROVIDER:PROBE, uprobe:BINARY:FUNCTION, \
                 uretprobe:BINARY:FUNCTION, etw:NAME or *EVENTSOURCE; `tracewell providers` lists them"
            )
        })
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Tracepoint { group, name } => write!(out, "{group}:{name}"),
            Self::Usdt { binary, provider, name } => write!(out, "usdt:{binary}:{provider}:{name}"),
            Self::Function { binary, name, at_return: false } => write!(out, "uprobe:{binary}:{name}"),
            Self::Function { binary, name, at_return: true } => write!(out, "uretprobe:{binary}:{name}"),
            Self::Etw { provider, event, .. } => {
                write!(out, "etw:{provider}")?;
                event.iter().try_for_each(|event| write!(out, "/{event}"))
            }
        }
    }
}

/// Pids and names of processes. With none, every process passes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessFilter(pub Vec<String>);

impl ProcessFilter {
    pub fn passes(&self, process: Option<&Process>) -> bool {
        self.0.is_empty()
            || process.is_some_and(|process| self.0.iter().any(|wanted| process.is_called(wanted)))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Provider {
    pub source: Source,
    pub has_stacks: bool,
    pub processes: ProcessFilter,
    /// The fields that point to text.
    #[serde(default)]
    pub texts: Vec<String>,
    /// Whether the probe at the end of each call is wanted too.
    #[serde(default)]
    pub has_spans: bool,
    pub etw: EtwSettings,
}

/// Only these, or all but these.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Choice<T> {
    pub keeps: bool,
    pub items: Vec<T>,
}

impl Choice<u16> {
    /// Event ids, with spaces or commas between them.
    pub fn parse(keeps: bool, text: &str) -> Result<Self, String> {
        let id = |word| tracewell_base::parse_whole(word).ok_or(format!("`{word}` is not an event id"));
        Ok(Self {
            keeps,
            items: text
                .split([' ', ','])
                .filter(|word| !word.is_empty())
                .map(id)
                .collect::<Result<_, _>>()?,
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct EtwSettings {
    pub events: Option<Choice<u16>>,
    pub event_names: Option<Choice<String>>,
    /// The events that get stacks.
    pub stack_events: Option<Choice<u16>>,
    pub with_user: bool,
    pub with_terminal_session: bool,
    /// For the provider itself.
    pub arguments: Vec<(String, String)>,
    /// The keywords with which it is asked to log its state.
    pub state_at_start: Option<u64>,
    pub state_at_end: Option<u64>,
    pub state_on_demand: Option<u64>,
    /// It is on only while it logs its state.
    pub tells_only_state: bool,
    /// If it cannot be turned on, the rest is recorded with a warning.
    pub is_optional: bool,
    /// For the .NET runtime: do not list its compiled methods at the end.
    pub skips_rundown: bool,
}

impl From<Source> for Provider {
    fn from(source: Source) -> Self {
        Self {
            source,
            has_stacks: false,
            processes: ProcessFilter::default(),
            texts: Vec::new(),
            has_spans: false,
            etw: EtwSettings::default(),
        }
    }
}

impl FromStr for Provider {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (source, settings) = split_settings(text);
        let mut provider = Self::from(source.parse::<Source>()?);
        let is_probe = matches!(provider.source, Source::Function { .. } | Source::Usdt { .. });
        for setting in settings {
            match setting {
                ("stacks" | "stack", "") => provider.has_stacks = true,
                ("process", process) if !process.is_empty() => provider.processes.0.push(process.into()),
                ("events", ids) if matches!(provider.source, Source::Etw { .. }) => {
                    provider.etw.events = Some(Choice::parse(true, ids)?)
                }
                ("span" | "spans", "") if is_probe => provider.has_spans = true,
                ("text", fields) if is_probe && !fields.trim().is_empty() => {
                    let fields = fields.split([' ', ',']).filter(|field| !field.is_empty());
                    provider.texts.extend(fields.map(str::to_lowercase))
                }
                (key, _) if is_probe => {
                    return Err(format!(
                        "`{key}` is not `stacks`, `span`, `text=FIELD` or `process=PID|NAME`"
                    ));
                }
                (key, _) => return Err(format!("`{key}` is not `stacks` or `process=PID|NAME`")),
            }
        }
        Ok(provider)
    }
}

/// `head;key=value;key` as its head and its settings.
pub(crate) fn split_settings(text: &str) -> (&str, impl Iterator<Item = (&str, &str)>) {
    let (head, rest) = text.split_once(';').unwrap_or((text, ""));
    let settings = rest.split(';').map(str::trim).filter(|setting| !setting.is_empty());
    (head.trim(), settings.map(|setting| setting.split_once('=').unwrap_or((setting, ""))))
}

/// A name with `*` for any text and `?` for any letter. Brackets are themselves, as in `operator[]`.
pub fn wildcard(text: &str) -> glob::Pattern {
    let mut pattern = String::new();
    for letter in text.chars() {
        match letter {
            // Two would stand for folders.
            '*' if pattern.ends_with('*') => {}
            '[' | ']' => pattern.extend(['[', letter, ']']),
            _ => pattern.push(letter),
        }
    }
    glob::Pattern::new(&pattern).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_source_reads_back() {
        for text in [
            "sched:sched_*",
            "usdt:./a b:app:start",
            "uprobe:/lib/x.so:ns::run",
            "uretprobe:x:f",
            "etw:*Mine",
        ] {
            let provider: Provider = format!("{text}; stacks;process=7").parse().unwrap();
            assert_eq!((provider.source.to_string().as_str(), provider.has_stacks), (text, true));
        }
        for text in ["sched", "uprobe:x", "a:b:c", "a:b;stcks", "a:", "etw:x:verbose"] {
            assert!(text.parse::<Provider>().is_err(), "{text}");
        }
    }

    #[test]
    fn wildcards_match_whole_names() {
        assert!(wildcard("s*_?ork").matches("sched_process_fork") && wildcard("*").matches(""));
        assert!(
            wildcard("a**::operator[]").matches("a<b/c>::operator[]")
                && !wildcard("s*k").matches("sched_forks")
        );
    }
}

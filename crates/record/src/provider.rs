//! Sources of events other than the flags', as typed: `SOURCE[;stacks][;process=PID|NAME]`.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use tracewell_model::tables::Process;

/// Names may hold `*` and `?`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Source {
    Tracepoint { group: String, name: String },
    Usdt { binary: String, provider: String, name: String },
    Function { binary: String, name: String, at_return: bool },
}

impl FromStr for Source {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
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
                "`{text}` is not GROUP:TRACEPOINT, usdt:BINARY:PROVIDER:PROBE, uprobe:BINARY:FUNCTION or \
                 uretprobe:BINARY:FUNCTION; `tracewell providers` lists them"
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
        }
    }
}

/// Pids and names of processes. With none, every process passes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessFilter(pub Vec<String>);

impl ProcessFilter {
    pub fn passes(&self, process: Option<&Process>) -> bool {
        let is_it = |wanted: &String, process: &Process| {
            wanted.parse().ok().is_some_and(|pid| process.pid == Some(pid))
                || process.name.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(wanted))
        };
        self.0.is_empty() || process.is_some_and(|process| self.0.iter().any(|wanted| is_it(wanted, process)))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Provider {
    pub source: Source,
    pub has_stacks: bool,
    pub processes: ProcessFilter,
}

impl FromStr for Provider {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (source, settings) = split_settings(text);
        let mut provider =
            Self { source: source.parse()?, has_stacks: false, processes: ProcessFilter::default() };
        for setting in settings {
            match setting {
                ("stacks" | "stack", "") => provider.has_stacks = true,
                ("process", process) if !process.is_empty() => provider.processes.0.push(process.into()),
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

/// Whether `pattern`, with `*` for any text and `?` for any letter, matches all of `text`.
pub fn matches(pattern: &str, text: &str) -> bool {
    let (pattern, text) = (pattern.as_bytes(), text.as_bytes());
    let (mut at_pattern, mut at_text, mut retry) = (0, 0, None);
    while at_text < text.len() {
        (at_pattern, at_text) = match (pattern.get(at_pattern), &mut retry) {
            (Some(b'*'), _) => *retry.insert((at_pattern + 1, at_text)),
            (Some(&letter), _) if letter == b'?' || letter == text[at_text] => (at_pattern + 1, at_text + 1),
            (_, Some((after_star, from))) => {
                *from += 1;
                (*after_star, *from)
            }
            _ => return false,
        };
    }
    pattern[at_pattern..].iter().all(|&letter| letter == b'*')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_source_reads_back() {
        for text in ["sched:sched_*", "usdt:./a b:app:start", "uprobe:/lib/x.so:ns::run", "uretprobe:x:f"] {
            let provider: Provider = format!("{text}; stacks;process=7").parse().unwrap();
            assert_eq!((provider.source.to_string().as_str(), provider.has_stacks), (text, true));
        }
        for text in ["sched", "uprobe:x", "a:b:c", "a:b;stcks", "a:"] {
            assert!(text.parse::<Provider>().is_err(), "{text}");
        }
    }

    #[test]
    fn wildcards_match_whole_names() {
        assert!(
            matches("s*_?ork", "sched_process_fork") && matches("*", "") && !matches("s*k", "sched_forks")
        );
    }
}

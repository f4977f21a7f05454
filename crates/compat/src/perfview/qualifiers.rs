//! PerfView's grammar: qualifiers such as `/Zip:false`, among a verb and its arguments.

use std::path::PathBuf;
use std::str::FromStr;

use anyhow::Result;
use tracewell_base::Replacing;

use crate::clauses::DASHES;
use crate::tool::{Tool, wrong};

const DEFAULT_FILE: &str = "PerfViewData.etl";

/// The qualifiers that are taken, by what they are for.
pub const KNOWN: [(&str, &str); 4] = [
    (
        "Files and limits",
        "DataFile Zip Merge BufferSizeMB CircularMB InMemoryCircularBuffer MaxCollectSec LogFile SessionName Force",
    ),
    (
        "Events",
        "KernelEvents ClrEvents ClrEventLevel ThreadTime GCCollectOnly GCOnly CpuSampleMSec CpuCounters Providers OnlyProviders \
         FocusProcess NoRundown NoClrRundown",
    ),
    (
        "Triggers",
        "StopOnPerfCounter MinSecForTrigger StopOnEtwEvent StopOnEventLogMessage StopOnException StopOnGCOverMsec StopOnGen2GC \
         StopOnGCSuspendOverMsec Process DecayToZeroHours DelayAfterTriggerSec CollectMultiple StopCommand",
    ),
    (
        "Of no effect here",
        "NoGui NoView AcceptEULA NoNGenPdbs NoNGenRundown NoV2Rundown LowPriority TrustPdbs Freeze MaxDumpCountK",
    ),
];

struct Qualifier {
    name: String,
    /// Empty if it has none.
    value: String,
}

#[derive(Default)]
pub struct Qualifiers(Vec<Qualifier>);

impl Qualifiers {
    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |own| own.name.eq_ignore_ascii_case(name)).map(|own| &*own.value)
    }

    pub fn text(&self, name: &'static str) -> Option<&str> {
        self.all(name).last()
    }

    fn switch(&self, name: &'static str) -> Option<bool> {
        self.text(name).map(|value| !value.eq_ignore_ascii_case("false"))
    }

    pub fn is_on(&self, name: &'static str) -> bool {
        self.switch(name) == Some(true)
    }

    pub fn number<T: FromStr + PartialOrd + Default>(&self, name: &'static str) -> Result<Option<T>> {
        let parse = |text: &str| {
            let number = text.parse().ok().filter(|number| *number >= T::default());
            number
                .ok_or_else(|| wrong(format!("/{name} takes a number that is not negative, as in /{name}:5")))
        };
        self.text(name).map(parse).transpose()
    }

    pub fn replacing(&self) -> Replacing {
        Replacing::from_force(self.is_on("Force"))
    }

    /// PerfView adds the endings that a name lacks.
    pub fn data_file(&self, given: Option<&String>) -> PathBuf {
        let mut name = given.map(String::as_str).or(self.text("DataFile")).unwrap_or(DEFAULT_FILE).to_owned();
        let lower = name.to_lowercase();
        if lower.ends_with(".zip") || lower.ends_with(".twl") {
            return name.into();
        }
        if !lower.ends_with(".etl") {
            name.push_str(".etl");
        }
        if self.switch("Zip").unwrap_or(self.switch("Merge") != Some(false)) {
            name.push_str(".zip");
        }
        name.into()
    }
}

fn is_known(name: &str) -> bool {
    KNOWN.iter().flat_map(|(_, names)| names.split(' ')).any(|known| known.eq_ignore_ascii_case(name))
}

#[derive(Default)]
pub struct CommandLine {
    pub qualifiers: Qualifiers,
    /// The verb, and then its arguments.
    pub words: Vec<String>,
}

impl CommandLine {
    pub fn parse(words: &[String]) -> Result<Self> {
        let mut line = Self::default();
        for word in words {
            line.add(word)?;
        }
        Ok(line)
    }

    pub fn has_verb(&self, verb: &str) -> bool {
        self.words.first().is_some_and(|own| own.eq_ignore_ascii_case(verb))
    }

    fn add(&mut self, word: &str) -> Result<()> {
        let rest = word.strip_prefix('/').or(word.strip_prefix(DASHES)).unwrap_or_default();
        let (name, value) = rest.split_once([':', '=']).unwrap_or((rest, ""));
        let qualifier = |name: &str| Qualifier { name: name.into(), value: value.into() };
        match name {
            // A refusal asks for it in this spelling. After `run` it is the command's own.
            "-force" if !self.has_verb("run") => self.qualifiers.0.push(qualifier("Force")),
            _ if self.has_verb("run") || self.has_verb("UserCommand") => self.words.push(word.into()),
            _ if is_known(name) => self.qualifiers.0.push(qualifier(name)),
            "?" | "help" | "-help" => self.words.insert(0, "help".into()),
            // A path may begin as a qualifier does.
            _ if name.is_empty() || name.contains(['/', '.']) => self.words.push(word.into()),
            _ => return Err(Tool::PerfView.unsupported(format_args!("/{name}"))),
        }
        Ok(())
    }
}

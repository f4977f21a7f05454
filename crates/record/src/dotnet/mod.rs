//! .NET's events. On Windows ETW gives them. Elsewhere each runtime streams them over its diagnostics socket into
//! a file in the journal's folder, and those files join the trace as it is sealed.

#[cfg(target_os = "linux")]
mod gate;
#[cfg(unix)]
pub(crate) mod logs;
#[cfg(target_os = "linux")]
mod port;
#[cfg(target_os = "linux")]
pub(crate) mod runtimes;
#[cfg(target_os = "linux")]
mod stream;

use tracewell_dotnet::runtime::TASKS_PROVIDER;

use crate::provider::{Provider, Source};

const RUNTIME: &str = "Microsoft-Windows-DotNETRuntime";
const COUNTERS: &str = "*System.Runtime";
const INTERVAL_KEY: &str = "EventCounterIntervalSec";

fn source(provider: &str, keywords: u64, level: u8) -> Source {
    Source::Etw { provider: provider.into(), event: None, keywords: Some(keywords), level: Some(level) }
}

pub(crate) fn counter_source() -> Source {
    source(COUNTERS, 0, 4)
}

/// The task library. Even with no `keywords`, it makes a request keep its activity from thread to thread.
pub(crate) fn task_source(keywords: u64) -> Source {
    const FLOW_OF_ACTIVITIES: u64 = 0x80;
    // The GUID of the task library's provider is not made from its name.
    let tasks = if cfg!(windows) {
        "2e5dba47-a3d2-4d16-8ee0-6671ffdcd7b5".into()
    } else {
        format!("*{TASKS_PROVIDER}")
    };
    source(&tasks, keywords | FLOW_OF_ACTIVITIES, 5)
}

/// Loader and Jit: no more than names a process's methods.
#[cfg(target_os = "linux")]
fn names_provider() -> Provider {
    source(RUNTIME, 0x18, 5).into()
}

/// What the preset `dotnet` adds.
pub(crate) fn preset_providers() -> [Provider; 3] {
    // GC, Loader, Jit, Contention, Exception and Threading; then tasks and their ends.
    let with_stacks = [source(RUNTIME, 0x1C019, 5), task_source(0x43)];
    let [runtime, tasks] = with_stacks.map(|source| Provider { has_stacks: true, ..source.into() });
    let mut counters = Provider::from(counter_source());
    counters.etw.arguments.push((INTERVAL_KEY.into(), "1".into()));
    [runtime, tasks, counters]
}

/// What a trigger that is written `dotnet:…` stands for. `None` if it is a counter's.
pub(crate) fn expand_trigger(text: &str) -> Option<String> {
    let (head, settings) = text.split_at(text.find(';').unwrap_or(text.len()));
    let event = |name, keywords| format!("etw:{RUNTIME}/{name}:{keywords}:4");
    let expanded = match (head.trim(), head.split_once(['~', '>'])) {
        ("exception", _) => format!("event:{}", event("Exception/Start", "8000")),
        (_, Some(("exception", pattern))) => {
            format!("event:{};where=ExceptionType~{pattern}", event("Exception/Start", "8000"))
        }
        ("gen2", _) => format!("event:{};where=Depth=2;where=Type!=BackgroundGC", event("GC/Start", "1")),
        (_, Some(("pause", time))) => {
            let start = event("GC/SuspendEEStart", "1");
            let stop = event("GC/RestartEEStop", "1");
            format!("pair:{start};stop={stop};over={time};where=Reason~ForGC")
        }
        _ => return None,
    };
    Some(expanded + settings)
}

impl Source {
    /// The name by which a runtime knows it, if it is an EventSource or one of the runtime's own.
    pub(crate) fn dotnet_name(&self) -> Option<&str> {
        let Self::Etw { provider, .. } = self else { return None };
        let guid = tracewell_base::parse_guid(provider).and_then(tracewell_dotnet::Provider::from_guid);
        let own =
            guid.or(tracewell_dotnet::Provider::from_name(provider)).map(tracewell_dotnet::Provider::name);
        own.or(provider.strip_prefix('*'))
    }
}

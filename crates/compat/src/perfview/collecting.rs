//! What PerfView's qualifiers say to record.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::Result;
use tracewell_record::flags::{self, Flags};
use tracewell_record::provider::{Choice, Provider, Source, parse_keywords, parse_level};
use tracewell_record::{Options, Scope};

use super::qualifiers::Qualifiers;
use super::runtime::{RUNTIME, RUNTIME_DEFAULT, RUNTIME_EVENTS};
use super::triggers;
use crate::clauses::plain;
use crate::recordings;
use crate::tool::wrong;

pub const DEFAULT_RING_BYTES: u64 = 500 << 20;
/// Linux locks its buffers in memory, and needs no more than this.
const LARGEST_LINUX_BUFFER_BYTES: u64 = 64 << 20;
const SAMPLE_INTERVALS_MS: RangeInclusive<f64> = 0.125..=1000.0;
const KERNEL_DEFAULT: &str = "PROFILE+DISK_IO+HARD_FAULTS+NETWORKTRACE+PERF_COUNTER";
/// PerfView's words for sets of flags. Any other is xperf's, without the underscores.
const KERNEL_EVENTS: [(&str, &str); 19] = [
    ("None", ""),
    ("Default", KERNEL_DEFAULT),
    ("ThreadTime", "PROFILE+DISK_IO+HARD_FAULTS+NETWORKTRACE+PERF_COUNTER+CSWITCH+DISPATCHER"),
    (
        "Verbose",
        "PROFILE+DISK_IO+HARD_FAULTS+NETWORKTRACE+PERF_COUNTER+CSWITCH+DISPATCHER+FILE_IO+REGISTRY+VIRT_ALLOC",
    ),
    ("Process", "PROC_THREAD"),
    ("Thread", "PROC_THREAD"),
    ("ImageLoad", "LOADER"),
    ("ProcessCounters", "PERF_COUNTER"),
    ("ContextSwitch", "CSWITCH"),
    ("DeferedProcedureCalls", "DPC"),
    ("SystemCall", "SYSCALL"),
    ("DiskFileIO", "FILENAME"),
    ("Memory", "ALL_FAULTS"),
    ("MemoryHardFaults", "HARD_FAULTS"),
    ("NetworkTCPIP", "NETWORKTRACE"),
    ("VirtualAlloc", "VIRT_ALLOC"),
    ("AdvancedLocalProcedureCalls", "ALPC"),
    ("Driver", "DRIVERS"),
    ("Handle", "OB_HANDLE"),
];

struct Change {
    name: String,
    is_added: bool,
}

/// From a list such as `default+FileIO-Profile`.
fn changes(list: &str) -> Vec<Change> {
    let list = plain(list).replace('-', ",-");
    let words = list.split([',', '+', '|']).map(str::trim).filter(|word| !word.is_empty());
    words
        .map(|word| Change { name: word.trim_start_matches('-').into(), is_added: !word.starts_with('-') })
        .collect()
}

fn kernel_flags(list: &str) -> Result<Flags> {
    let mut all = Flags::default();
    for Change { name, is_added } in changes(list) {
        let set = KERNEL_EVENTS.iter().find(|(known, _)| known.eq_ignore_ascii_case(&name));
        let flag = || flags::names().find(|flag| flag.replace('_', "").eq_ignore_ascii_case(&name));
        let own = set.map(|(_, flags)| *flags).or_else(flag);
        let own = Flags::of(own.ok_or_else(|| wrong(format!("/KernelEvents has no `{name}`")))?.split('+'));
        if is_added {
            all.extend(&own);
        } else {
            all = all.filtered(|flag| !own.has(flag));
        }
    }
    Ok(all)
}

fn runtime_keywords(list: &str) -> Result<u64> {
    let mut all = 0;
    for Change { name, is_added } in changes(list) {
        let known = RUNTIME_EVENTS.iter().find(|(known, _)| known.eq_ignore_ascii_case(&name));
        let own = known.map(|(_, bits)| *bits).or(parse_keywords(&name).ok().flatten());
        let own = own.ok_or_else(|| wrong(format!("/ClrEvents has no `{name}`")))?;
        all = if is_added { all | own } else { all & !own };
    }
    Ok(all)
}

/// `provider[:keywords[:level]][:key=value;…]`.
fn provider(text: &str) -> Result<Provider, String> {
    let values_at = text
        .find('=')
        .map(|equals| text[..equals].rfind(':').ok_or("its values must follow a `:`"))
        .transpose()?;
    let (head, values) = text.split_at(values_at.unwrap_or(text.len()));
    let mut provider = Provider::from(Source::parse_etw(head.trim_end_matches(':'))?);
    for (key, value) in values.trim_start_matches(':').split(';').filter_map(|pair| pair.split_once('=')) {
        match key.trim() {
            "@StacksEnabled" => provider.has_stacks = !value.eq_ignore_ascii_case("false"),
            "@ProcessIDFilter" | "@ProcessNameFilter" => {
                provider.processes.0.extend(value.split_whitespace().map(String::from))
            }
            "@EventIDsToEnable" | "@EventIDsToDisable" => {
                provider.etw.events = Some(Choice::parse(key.ends_with("Enable"), value)?)
            }
            "@EventIDStacksToEnable" | "@EventIDStacksToDisable" => {
                provider.etw.stack_events = Some(Choice::parse(key.ends_with("Enable"), value)?);
            }
            key if key.starts_with('@') => return Err(format!("`{key}` is not a filter")),
            key => provider.etw.arguments.push((key.into(), value.into())),
        }
    }
    Ok(provider)
}

/// The lists that stand for `/KernelEvents` and `/ClrEvents` where those are not given.
struct UsualEvents {
    kernel: &'static str,
    runtime: &'static str,
}

fn usual_events(qualifiers: &Qualifiers) -> UsualEvents {
    if qualifiers.text("OnlyProviders").is_some() {
        UsualEvents { kernel: "None", runtime: "None" }
    } else if qualifiers.is_on("GCCollectOnly") {
        UsualEvents { kernel: "None", runtime: "GC" }
    } else if qualifiers.is_on("GCOnly") {
        UsualEvents { kernel: "VirtualAlloc", runtime: "GC+Stack+Loader+Jit+Type" }
    } else {
        UsualEvents { kernel: "Default", runtime: "Default" }
    }
}

fn add_kernel_events(qualifiers: &Qualifiers, options: &mut Options) -> Result<()> {
    options.flags = kernel_flags(qualifiers.text("KernelEvents").unwrap_or(usual_events(qualifiers).kernel))?;
    if qualifiers.is_on("ThreadTime") {
        options.flags.extend(&Flags::of([flags::CSWITCH, flags::DISPATCHER]));
    }
    let gets_stacks =
        |flag: &str| !flags::ALWAYS.contains(&flag) && (flag != flags::NETWORKTRACE || !cfg!(windows));
    options.stacks = options.flags.filtered(gets_stacks);
    Ok(())
}

fn add_runtime_events(qualifiers: &Qualifiers, options: &mut Options) -> Result<()> {
    let given = qualifiers.text("ClrEvents");
    let keywords = runtime_keywords(given.unwrap_or(usual_events(qualifiers).runtime))?;
    // Away from Windows they cost a session in each .NET process, so they must be asked for.
    let is_wanted = cfg!(windows) || given.is_some() || keywords != RUNTIME_DEFAULT;
    let skips_rundown =
        ["NoRundown", "NoClrRundown", "GCCollectOnly"].into_iter().any(|name| qualifiers.is_on(name));
    options.etw.skips_methods = keywords == 0 || skips_rundown;
    if keywords == 0 || !is_wanted {
        return Ok(());
    }
    let usual_level = if qualifiers.is_on("GCCollectOnly") { "Informational" } else { "Verbose" };
    let level = parse_level(qualifiers.text("ClrEventLevel").unwrap_or(usual_level)).map_err(wrong)?;
    let mut provider = Provider::from(Source::Etw {
        provider: RUNTIME.into(),
        event: None,
        keywords: Some(keywords),
        level,
    });
    provider.etw.skips_rundown = skips_rundown;
    options.add_provider(provider);
    Ok(())
}

fn add_providers_and_counters(qualifiers: &Qualifiers, options: &mut Options) -> Result<()> {
    let lists = qualifiers.all("Providers").chain(qualifiers.all("OnlyProviders"));
    for text in lists.flat_map(|list| list.split(',')) {
        let provider =
            provider(&plain(text)).map_err(|problem| wrong(format!("the provider {text}: {problem}")))?;
        options.add_provider(provider);
    }
    for counter in qualifiers.all("CpuCounters").flat_map(|list| list.split(',')) {
        match counter.split_once(':') {
            Some((name, period)) => recordings::add_counter(options, name, Some(period)),
            None => recordings::add_counter(options, counter, None),
        }
    }
    Ok(())
}

/// From megabytes, where 0 is as if it were not given.
fn bytes(qualifiers: &Qualifiers, name: &'static str) -> Result<Option<u64>> {
    let megabytes = qualifiers.number::<u32>(name)?.filter(|&megabytes| megabytes > 0);
    Ok(megabytes.map(|megabytes| u64::from(megabytes) << 20))
}

fn set_limits(qualifiers: &Qualifiers, options: &mut Options) -> Result<()> {
    options.ring_bytes = bytes(qualifiers, "CircularMB")?;
    let largest_buffer_bytes = if cfg!(windows) { u64::MAX } else { LARGEST_LINUX_BUFFER_BYTES };
    options.buffer_bytes = bytes(qualifiers, "BufferSizeMB")?.map(|bytes| bytes.min(largest_buffer_bytes));
    options.buffers.hold_the_ring = qualifiers.is_on("InMemoryCircularBuffer");
    let seconds = qualifiers.number::<f64>("MaxCollectSec")?.filter(|&seconds| seconds > 0.0);
    options.duration_ns = seconds.map(|seconds| (seconds * 1e9) as i64);
    if let Some(interval_ms) = qualifiers.number::<f64>("CpuSampleMSec")? {
        let interval_ms = interval_ms.clamp(*SAMPLE_INTERVALS_MS.start(), *SAMPLE_INTERVALS_MS.end());
        options.hz = (1000.0 / interval_ms).round() as u32;
    }
    Ok(())
}

pub fn options(qualifiers: &Qualifiers, name: String, output: PathBuf) -> Result<Options> {
    let mut options =
        Options { name: Some(name), is_forced: qualifiers.is_on("Force"), ..Options::new(output) };
    add_kernel_events(qualifiers, &mut options)?;
    add_runtime_events(qualifiers, &mut options)?;
    add_providers_and_counters(qualifiers, &mut options)?;
    set_limits(qualifiers, &mut options)?;
    options.scope = qualifiers.number("FocusProcess")?.map_or(Scope::All, |pid| Scope::Processes(vec![pid]));
    options.keeps_whole_log = true;
    triggers::add(qualifiers, &mut options)?;
    Ok(options)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_provider_has_its_filters_and_its_own_arguments() {
        let read = provider("*Mine:0x11:Warning:@StacksEnabled=true;@EventIDsToDisable=1 2;@ProcessNameFilter=a.exe b.exe;Rate=1:2").unwrap();
        assert_eq!(
            read.source,
            Source::Etw { provider: "*Mine".into(), event: None, keywords: Some(17), level: Some(3) }
        );
        assert_eq!(
            (read.has_stacks, read.etw.events),
            (true, Some(Choice { keeps: false, items: vec![1, 2] }))
        );
        assert_eq!(
            (read.processes.0.join(" "), read.etw.arguments),
            ("a.exe b.exe".into(), vec![("Rate".into(), "1:2".into())])
        );
        assert_eq!(provider("Mine:@StacksEnabled=false").unwrap(), Source::etw("Mine").into());
        assert!(provider("Mine:::@Stacks=true").unwrap_err().contains("@Stacks"));
    }

    #[test]
    fn sets_of_events_are_added_and_taken_away() {
        let flags = kernel_flags("default+FileIOInit,contextswitch-Profile-NetworkTCPIP").unwrap();
        assert_eq!(flags.to_vec().join("+"), "CSWITCH+DISK_IO+FILE_IO_INIT+HARD_FAULTS+PERF_COUNTER");
        assert_eq!(runtime_keywords("GC+Loader+Jit-Loader").unwrap(), 0x11);
    }
}

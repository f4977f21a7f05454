//! What PerfView's qualifiers say to record.

use std::path::PathBuf;

use anyhow::Result;
use tracewell_record::flags::{self, Flags};
use tracewell_record::provider::{Choice, Provider, Source, parse_keywords, parse_level};
use tracewell_record::{Options, Scope};

use super::{Qualifiers, triggers};
use crate::compat::clauses::plain;
use crate::compat::{recordings, wrong};

pub const DEFAULT_RING_BYTES: u64 = 500 << 20;
pub const RUNTIME: &str = "Microsoft-Windows-DotNETRuntime";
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
const RUNTIME_DEFAULT: u64 = 0x4_C14F_CCBD;
const RUNTIME_EVENTS: [(&str, u64); 17] = [
    ("None", 0),
    ("Default", RUNTIME_DEFAULT),
    ("GC", 0x1),
    ("GCHandle", 0x2),
    ("Binder", 0x4),
    ("Loader", 0x8),
    ("Jit", 0x10),
    ("NGen", 0x20),
    ("Security", 0x400),
    ("Interop", 0x2000),
    ("Contention", 0x4000),
    ("Exception", 0x8000),
    ("Threading", 0x1_0000),
    ("JittedMethodILToNativeMap", 0x2_0000),
    ("Type", 0x8_0000),
    ("GCHeapSurvivalAndMovement", 0x40_0000),
    ("Stack", 0x4000_0000),
];

/// The names of a list such as `default+FileIO-Profile`, each with whether it is added.
fn signed(list: &str) -> Vec<(bool, String)> {
    let list = plain(list).replace('-', ",-");
    let words = list.split([',', '+', '|']).map(str::trim).filter(|word| !word.is_empty());
    words.map(|word| (!word.starts_with('-'), word.trim_start_matches('-').into())).collect()
}

fn kernel_flags(list: &str) -> Result<Flags> {
    signed(list).into_iter().try_fold(Flags::default(), |mut all, (is_added, word)| {
        let own =
            KERNEL_EVENTS.iter().find(|(name, _)| name.eq_ignore_ascii_case(&word)).map(|(_, flags)| *flags);
        let own =
            own.or_else(|| flags::names().find(|flag| flag.replace('_', "").eq_ignore_ascii_case(&word)));
        let own = Flags::of(own.ok_or_else(|| wrong(format!("/KernelEvents has no `{word}`")))?.split('+'));
        all.extend(&own);
        Ok(all.filtered(|flag| is_added || !own.has(flag)))
    })
}

fn runtime_keywords(list: &str) -> Result<u64> {
    signed(list).into_iter().try_fold(0, |all, (is_added, word)| {
        let own =
            RUNTIME_EVENTS.iter().find(|(name, _)| name.eq_ignore_ascii_case(&word)).map(|(_, bits)| *bits);
        let own = own
            .or(parse_keywords(&word).ok().flatten())
            .ok_or_else(|| wrong(format!("/ClrEvents has no `{word}`")))?;
        Ok(if is_added { all | own } else { all & !own })
    })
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

fn choose_events(qualifiers: &Qualifiers, options: &mut Options) -> Result<()> {
    let (kernel, runtime) = match () {
        () if qualifiers.text("OnlyProviders").is_some() => ("None", "None"),
        () if qualifiers.is_on("GCCollectOnly") => ("None", "GC"),
        () if qualifiers.is_on("GCOnly") => ("VirtualAlloc", "GC+Stack+Loader+Jit+Type"),
        () if qualifiers.is_on("ThreadTime") => ("ThreadTime", "Default"),
        () => ("Default", "Default"),
    };
    options.flags = kernel_flags(qualifiers.text("KernelEvents").unwrap_or(kernel))?;
    if qualifiers.is_on("ThreadTime") {
        options.flags.extend(&Flags::of([flags::CSWITCH, flags::DISPATCHER]));
    }
    options.stacks = options
        .flags
        .filtered(|flag| !flags::ALWAYS.contains(&flag) && (flag != flags::NETWORKTRACE || !cfg!(windows)));

    let keywords = runtime_keywords(qualifiers.text("ClrEvents").unwrap_or(runtime))?;
    // Away from Windows they cost a session in each .NET process, so they must be asked for.
    if keywords != 0
        && (cfg!(windows) || keywords != RUNTIME_DEFAULT || qualifiers.text("ClrEvents").is_some())
    {
        let usual = if qualifiers.is_on("GCCollectOnly") { "Informational" } else { "Verbose" };
        let level = parse_level(qualifiers.text("ClrEventLevel").unwrap_or(usual)).map_err(wrong)?;
        let mut provider = Provider::from(Source::Etw {
            provider: RUNTIME.into(),
            event: None,
            keywords: Some(keywords),
            level,
        });
        provider.etw.skips_rundown =
            ["NoRundown", "NoClrRundown", "GCCollectOnly"].into_iter().any(|name| qualifiers.is_on(name));
        options.add_provider(provider);
    }
    for text in
        qualifiers.all("Providers").chain(qualifiers.all("OnlyProviders")).flat_map(|list| list.split(','))
    {
        options.add_provider(
            provider(&plain(text)).map_err(|problem| wrong(format!("the provider {text}: {problem}")))?,
        );
    }
    for counter in qualifiers.all("CpuCounters").flat_map(|list| list.split(',')) {
        let (name, period) =
            counter.split_once(':').map_or((counter, None), |(name, period)| (name, Some(period)));
        recordings::add_counter(options, name, period);
    }
    Ok(())
}

pub fn options(qualifiers: &Qualifiers, name: String, output: PathBuf) -> Result<Options> {
    let mut options = Options { name: Some(name), ..Options::new(output) };
    choose_events(qualifiers, &mut options)?;
    let bytes = |name| {
        anyhow::Ok(
            qualifiers
                .number::<u32>(name)?
                .filter(|&megabytes| megabytes > 0)
                .map(|megabytes| u64::from(megabytes) << 20),
        )
    };
    options.ring_bytes = bytes("CircularMB")?;
    // Linux locks its buffers in memory, and needs no more than this.
    options.buffer_bytes =
        bytes("BufferSizeMB")?.map(|bytes| if cfg!(windows) { bytes } else { bytes.min(64 << 20) });
    options.buffers.hold_the_ring = qualifiers.is_on("InMemoryCircularBuffer");
    options.duration_ns = qualifiers
        .number::<f64>("MaxCollectSec")?
        .filter(|&seconds| seconds > 0.0)
        .map(|seconds| (seconds * 1e9) as i64);
    if let Some(milliseconds) = qualifiers.number::<f64>("CpuSampleMSec")? {
        options.hz = (1000.0 / milliseconds.clamp(0.125, 1000.0)).round() as u32;
    }
    options.scope = qualifiers.number("FocusProcess")?.map_or(Scope::All, |pid| Scope::Processes(vec![pid]));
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

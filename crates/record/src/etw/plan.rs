//! What a recording's options come to in ETW's terms.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use tracewell_etl::kernel;

use super::Windows;
use super::providers::{self, Planned};
use super::structures::{self, Properties, class, mode};
use super::warnings::{NO_SOURCE, NO_STACKS, Warnings};
use crate::flags::{self, Flags};
use crate::provider::{DOTNET_RUNTIME, Provider, Source};
use crate::stack_events::of_flag;
use crate::{Error, Options, Scope, StackCache};

const DEFAULT_BUFFER_KB: u32 = 1024;
const DEFAULT_BUFFERS_BYTES: u64 = 256 << 20;
const OVERVIEW_BUFFERS_BYTES: u64 = 32 << 20;
/// If the disk does not say what it has free.
const LARGEST_LOG_BYTES: u64 = 16 << 30;
/// In units of 100 ns.
const INTERVALS: RangeInclusive<u32> = 1221..=10_000_000;
pub const TIMER_SOURCE: u32 = 0;
const DEFAULT_COUNTER: &str = "TotalCycles:3000000";
const DEFAULT_COUNTER_PERIOD: u32 = 65_536;
const THREADS_BIT: u32 = 0x2;
const HEAP_GROUP: u16 = 0x10;
const MOST_STACK_EVENTS: usize = 256;

/// The timer, or a counter that is sampled.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sampled {
    pub id: u32,
    pub name: String,
    pub interval: u32,
}

/// The session that processes' heaps write to.
#[derive(Clone, Serialize, Deserialize)]
pub struct HeapPlan {
    pub properties: Properties,
    /// With none, it takes the programs that the registry names as they start.
    pub pids: Vec<u32>,
    pub stack_hooks: Vec<u16>,
    /// The recording is of nothing else.
    pub is_needed: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub properties: Properties,
    pub masks: [u32; 8],
    pub stack_hooks: Vec<u16>,
    pub stack_cache: Option<StackCache>,
    pub sampled: Vec<Sampled>,
    /// The counters that are read at the events with `counter_hooks`.
    pub read_counters: Vec<u32>,
    pub counter_hooks: Vec<u16>,
    pub providers: Vec<Planned>,
    pub heap: Option<HeapPlan>,
    /// Whether .NET's runtimes list their methods at the end.
    pub lists_methods: bool,
}

pub fn counter_sources(windows: &dyn Windows) -> Vec<structures::CounterSource> {
    let mut list = vec![0; 64 << 10];
    let is_listed = windows.query_information(class::COUNTER_LIST, &mut list).is_ok();
    structures::counter_sources(if is_listed { &list } else { &[] })
}

/// From `NAME` or `NAME:PERIOD`.
fn counter(windows: &dyn Windows, text: &str) -> Result<Sampled, Error> {
    let (name, period) = text.split_once(':').map_or((text, None), |(name, period)| (name, Some(period)));
    let source = counter_sources(windows).into_iter().find(|source| source.name.eq_ignore_ascii_case(name));
    let period = period.map_or(Some(DEFAULT_COUNTER_PERIOD), |period| period.parse().ok());
    let (source, interval) = source.zip(period).ok_or_else(|| Error::Unavailable {
        what: format!("the counter {text}"),
        problem: "write NAME or NAME:PERIOD, with a name from `tracewell xperf -pmcsources`".into(),
    })?;
    Ok(Sampled { id: source.id, name: source.name, interval })
}

fn sampled(windows: &dyn Windows, options: &Options, flags: &Flags) -> Result<Vec<Sampled>, Error> {
    let interval = (10_000_000 / options.hz.max(1)).clamp(*INTERVALS.start(), *INTERVALS.end());
    let timer =
        flags.has(flags::PROFILE).then(|| Ok(Sampled { id: TIMER_SOURCE, name: "Timer".into(), interval }));
    let default = (flags.has(flags::PMC_PROFILE) && options.pmc.is_empty()).then_some(DEFAULT_COUNTER);
    let counters = options.pmc.iter().map(String::as_str).chain(default);
    timer.into_iter().chain(counters.map(|text| counter(windows, text))).collect()
}

/// Where a log stops growing if its recorder is gone. A live one stops it at a third of the free space.
fn largest_log_bytes(options: &Options, free_bytes: Option<u64>) -> u64 {
    let asked = options.limit_bytes.map_or(u64::MAX, |bytes| bytes.saturating_add(DEFAULT_BUFFERS_BYTES));
    free_bytes.map_or(LARGEST_LOG_BYTES, |free| free / 5 * 2).min(asked)
}

fn properties(options: &Options, free_bytes: Option<u64>) -> Properties {
    let buffers = &options.buffers;
    let buffer_kb = buffers.each_kb.unwrap_or(DEFAULT_BUFFER_KB).max(1);
    let count = |bytes: u64| u32::try_from(bytes / (u64::from(buffer_kb) << 10)).unwrap_or(u32::MAX).max(2);
    let usual_bytes = if options.is_overview { OVERVIEW_BUFFERS_BYTES } else { DEFAULT_BUFFERS_BYTES };
    let most = buffers.most.unwrap_or_else(|| count(options.buffer_bytes.unwrap_or(usual_bytes)));
    let fewest = buffers.fewest.unwrap_or(most / 2);
    // A file needs room for its header and some buffers.
    let with_room = |bytes: u64| bytes.max(u64::from(buffer_kb) << 13);
    let (mode, fewest, most, file_bytes) = match options.ring_bytes {
        Some(bytes) if buffers.hold_the_ring => (mode::IN_MEMORY, count(bytes), count(bytes), 0),
        Some(bytes) => (mode::CIRCULAR, fewest, most, with_room(bytes)),
        None => (mode::SEQUENTIAL, fewest, most, with_room(largest_log_bytes(options, free_bytes))),
    };
    Properties {
        buffer_kb,
        fewest_buffers: fewest,
        most_buffers: most.max(fewest),
        file_mb: u32::try_from(file_bytes.div_ceil(1 << 20)).unwrap_or(u32::MAX),
        mode: mode | mode::INDEPENDENT,
        ..Properties::default()
    }
}

fn is_of_kernel(flag: &str) -> bool {
    kernel::masks([flag]) != [0; 8]
}

fn masks(options: &Options, flags: &Flags) -> [u32; 8] {
    // An overview polls memory, since the kernel's reports on it would be most of the log.
    let is_logged = |flag: &&str| !options.is_overview || ![flags::MEMINFO, flags::MEMINFO_WS].contains(flag);
    let mut masks = kernel::masks(flags.iter().filter(is_logged));
    if options.needs_mappings() {
        masks[0] |= kernel::masks([flags::LOADER])[0];
    } else if options.is_overview {
        masks[0] &= !THREADS_BIT;
    }
    masks
}

fn stack_hooks(options: &Options, flags: &Flags) -> Vec<u16> {
    let asked = flags.filtered(|flag| flag.ends_with(flags::PROFILE) || options.stacks.has(flag));
    let mut hooks = match &options.stack_hooks {
        Some(hooks) => hooks.clone(),
        None => asked.iter().flat_map(of_flag).map(|event| event.hook).collect(),
    };
    hooks.sort_unstable();
    hooks.dedup();
    hooks.truncate(MOST_STACK_EVENTS);
    hooks
}

fn own_provider(name: &str, keywords: u64) -> Provider {
    let source = Source::Etw { provider: name.into(), event: None, keywords: Some(keywords), level: Some(5) };
    let mut provider = Provider::from(source);
    provider.etw.is_optional = true;
    provider
}

/// What names the methods of a .NET process that ends before the rundown: Loader, Jit and their list at its exit.
fn method_names() -> Provider {
    own_provider("Microsoft-Windows-DotNETRuntime", 0x8 | 0x10 | 0x80)
}

/// What names processes and their images in a session that has none of the kernel's events.
fn process_names() -> Provider {
    own_provider("Microsoft-Windows-Kernel-Process", 0x10 | 0x40)
}

impl Plan {
    /// `free_bytes` is of the disk that takes the logs.
    pub fn new(
        windows: &dyn Windows,
        options: &Options,
        free_bytes: Option<u64>,
        warnings: &mut Warnings,
    ) -> Result<Self, Error> {
        let flags = options.all_flags();
        let etw = &options.etw;
        flags
            .iter()
            .filter(|&flag| !is_of_kernel(flag) && flag != flags::HEAP)
            .for_each(|flag| warnings.add(&NO_SOURCE, flag));
        let stackless = flags.with_stacks(&options.stacks).filtered(|flag| of_flag(flag).next().is_none());
        stackless.iter().for_each(|flag| warnings.add(&NO_STACKS, flag));

        let (heap_hooks, stack_hooks): (Vec<_>, Vec<_>) =
            stack_hooks(options, &flags).into_iter().partition(|hook| hook >> 8 == HEAP_GROUP);
        let wanted = options.all_providers();
        let has_stacks = !stack_hooks.is_empty()
            || !heap_hooks.is_empty()
            || wanted.iter().any(|provider| provider.has_stacks);
        let asks_kernel = options.flags.iter().any(is_of_kernel)
            || flags.iter().any(|flag| is_of_kernel(flag) && !flags::ALWAYS.contains(&flag));
        // Windows has only eight system loggers.
        let needs_kernel =
            asks_kernel || options.is_narrowed_on_windows() || has_stacks && !etw.is_one_of_several;

        let mut providers = providers::plan(windows, &wanted, warnings)?;
        let has_runtime =
            providers.iter().any(|known| known.request.provider == DOTNET_RUNTIME && known.is_always_on);
        let skips_methods = etw.skips_methods || wanted.iter().any(|provider| provider.etw.skips_rundown);
        let adds_runtime = has_stacks && !has_runtime && !skips_methods && !etw.is_one_of_several;
        let own = adds_runtime.then(method_names).into_iter().chain((!needs_kernel).then(process_names));
        let own: Vec<_> = own.collect();
        if !own.is_empty() {
            providers = providers::plan(windows, &[wanted.clone(), own].concat(), &mut Warnings::default())?;
        }

        let mut properties = properties(options, free_bytes);
        let pids = if let Scope::Processes(pids) = &options.scope { pids } else { &etw.heap_pids };
        let heap = flags.has(flags::HEAP).then(|| HeapPlan {
            properties: properties.clone(),
            pids: pids.iter().copied().filter(|&pid| pid != 0).collect(),
            stack_hooks: heap_hooks,
            is_needed: !asks_kernel && wanted.is_empty(),
        });
        let masks = if needs_kernel { masks(options, &flags) } else { [0; 8] };
        if needs_kernel {
            properties.mode |= mode::SYSTEM_LOGGER;
            properties.flags = masks[0];
        }
        if heap.as_ref().is_some_and(|heap| heap.is_needed) && !properties.is_in_memory() {
            properties.fewest_buffers = 0;
        }
        // A cached stack is written when it leaves the cache, or as the session stops. Only one whole file has them all.
        let is_one_file =
            options.ring_bytes.is_none() && options.rotate_bytes.is_none() && options.captures <= 1;
        let read_counters = etw.read_counters.iter().map(|name| Ok(counter(windows, name)?.id));
        Ok(Self {
            properties,
            masks,
            stack_hooks: if needs_kernel { stack_hooks } else { Vec::new() },
            stack_cache: etw.stack_cache.filter(|_| is_one_file),
            sampled: sampled(windows, options, &flags)?,
            read_counters: read_counters.collect::<Result<_, Error>>()?,
            counter_hooks: etw.counter_hooks.clone(),
            providers,
            heap,
            lists_methods: (has_stacks || has_runtime) && !skips_methods,
        })
    }
}

//! What a recording's options come to in ETW's terms.

use std::ops::RangeInclusive;

use sha1::{Digest, Sha1};
use tracewell_base::Guid;

use super::Windows;
use super::structures::{self, Enable, Properties, class, filter, mode, property};
use crate::flags::{self, Flags};
use crate::provider::{Choice, Provider, Source, WELL_KNOWN};
use crate::stack_events::of_flag;
use crate::{Error, Options};

const DEFAULT_BUFFER_KB: u32 = 1024;
const DEFAULT_BUFFERS_BYTES: u64 = 256 << 20;
const OVERVIEW_BUFFERS_BYTES: u64 = 32 << 20;
/// In units of 100 ns.
const INTERVALS: RangeInclusive<u32> = 1221..=10_000_000;
const TIMER_SOURCE: u32 = 0;
const DEFAULT_COUNTER: &str = "TotalCycles:3000000";
const DEFAULT_COUNTER_PERIOD: u32 = 65_536;
const THREADS_BIT: u32 = 0x2;
const MOST_PIDS: usize = 8;
const MOST_IDS: usize = 64;
const MOST_STACK_EVENTS: usize = 256;

#[derive(Clone)]
pub struct Planned {
    pub name: String,
    pub request: Enable,
    pub provider: Provider,
}

#[derive(Clone)]
pub struct Plan {
    pub properties: Properties,
    pub masks: [u32; 8],
    pub stacks: Vec<(Guid, u8)>,
    /// Each source of samples, and its interval.
    pub intervals: Vec<[u32; 2]>,
    pub providers: Vec<Planned>,
    /// The flags whose stacks were asked for, and that Windows cannot give.
    pub without_stacks: Flags,
}

/// The GUID that EventSource and TraceLogging give a name.
pub fn guid_of_name(name: &str) -> Guid {
    const NAMESPACE: u128 = 0x482C2DB2_C39047C8_87F81A15_BFC130FB;
    let letters: Vec<u8> = name.to_uppercase().encode_utf16().flat_map(u16::to_be_bytes).collect();
    let digest = Sha1::new().chain_update(NAMESPACE.to_be_bytes()).chain_update(letters).finalize();
    let mut bytes: [u8; 16] = std::array::from_fn(|index| digest[index]);
    bytes[7] = bytes[7] & 0x0F | 0x50;
    Guid(bytes)
}

pub fn find_provider(windows: &dyn Windows, name: &str) -> Result<Guid, Error> {
    let known = || WELL_KNOWN.iter().find(|known| known.0.eq_ignore_ascii_case(name)).map(|known| known.1);
    let registered = || windows.providers().into_iter().find(|known| known.0.eq_ignore_ascii_case(name));
    let found = name.strip_prefix('*').map(guid_of_name).or_else(|| tracewell_base::parse_guid(name));
    found.or_else(known).or_else(|| Some(registered()?.1)).ok_or_else(|| Error::Unavailable {
        what: name.into(),
        problem: format!(
            "no provider has that name; for an EventSource or TraceLogging provider, write *{name}"
        ),
    })
}

fn filters(provider: &Provider) -> Result<Vec<(u32, Vec<u8>)>, String> {
    let etw = &provider.etw;
    let processes = &provider.processes.0;
    let pids: Vec<u32> = processes.iter().filter_map(|process| process.parse().ok()).collect();
    let program = |name: &String| {
        if name.to_lowercase().ends_with(".exe") { name.clone() } else { format!("{name}.exe") }
    };
    let programs: Vec<_> =
        processes.iter().filter(|name| name.parse::<u32>().is_err()).map(program).collect();
    let is_long = |ids: &Choice<u16>| ids.items.len() > MOST_IDS;
    if pids.len() > MOST_PIDS || etw.events.iter().chain(&etw.stack_events).any(is_long) {
        return Err(format!("Windows filters by at most {MOST_PIDS} pids and {MOST_IDS} event ids"));
    }
    let all = [
        (filter::PIDS, (!pids.is_empty()).then(|| structures::words(pids))),
        (filter::PROGRAMS, (!programs.is_empty()).then(|| structures::program_filter(&programs))),
        (filter::EVENT_IDS, etw.events.as_ref().map(structures::id_filter)),
        (filter::STACK_IDS, etw.stack_events.as_ref().map(structures::id_filter)),
        (filter::EVENT_NAMES, etw.event_names.as_ref().map(structures::name_filter)),
        (filter::ARGUMENTS, (!etw.arguments.is_empty()).then(|| structures::argument_filter(&etw.arguments))),
    ];
    Ok(all.into_iter().filter_map(|(kind, data)| Some((kind, data?))).collect())
}

/// A session has one setting for each provider, so several requests for one become one that covers them all.
pub fn providers(windows: &dyn Windows, wanted: Vec<Provider>) -> Result<Vec<Planned>, Error> {
    let mut planned: Vec<Planned> = Vec::new();
    for provider in wanted {
        let refuse = |problem| Error::Unavailable { what: provider.source.to_string(), problem };
        let Source::Etw { provider: name, keywords, level, .. } = provider.source.clone() else {
            return Err(refuse("only Linux has tracepoints and probes; write etw:NAME".into()));
        };
        let properties = [
            (provider.has_stacks || provider.etw.stack_events.is_some(), property::STACK),
            (provider.etw.with_user, property::USER_SID),
            (provider.etw.with_terminal_session, property::TERMINAL_SESSION),
        ];
        let request = Enable {
            provider: find_provider(windows, &name)?,
            level: level.unwrap_or(u8::MAX),
            keywords: keywords.filter(|&keywords| keywords != 0).unwrap_or(u64::MAX),
            properties: properties.iter().filter(|(is_on, _)| *is_on).map(|(_, bit)| bit).sum(),
            filters: filters(&provider).map_err(refuse)?,
        };
        match planned.iter_mut().find(|known| known.request.provider == request.provider) {
            Some(Planned { request: known, .. }) => {
                known.level = known.level.max(request.level);
                known.keywords |= request.keywords;
                known.properties |= request.properties;
                known.filters.retain(|kept| kept.0 == filter::ARGUMENTS || request.filters.contains(kept));
            }
            None => planned.push(Planned { name, request, provider }),
        }
    }
    Ok(planned)
}

pub fn counter_sources(windows: &dyn Windows) -> Vec<structures::CounterSource> {
    let mut list = vec![0; 64 << 10];
    let is_listed = windows.query_information(class::COUNTER_LIST, &mut list).is_ok();
    structures::counter_sources(if is_listed { &list } else { &[] })
}

fn intervals(windows: &dyn Windows, options: &Options, flags: &Flags) -> Result<Vec<[u32; 2]>, Error> {
    let timer = (10_000_000 / options.hz.max(1)).clamp(*INTERVALS.start(), *INTERVALS.end());
    let mut intervals = Vec::from_iter(flags.has(flags::PROFILE).then_some([TIMER_SOURCE, timer]));
    let default = (flags.has(flags::PMC_PROFILE) && options.pmc.is_empty()).then_some(DEFAULT_COUNTER);
    for text in options.pmc.iter().map(String::as_str).chain(default) {
        let (name, period) = text.split_once(':').map_or((text, None), |(name, period)| (name, Some(period)));
        let source =
            counter_sources(windows).into_iter().find(|source| source.name.eq_ignore_ascii_case(name));
        let period = period.map_or(Some(DEFAULT_COUNTER_PERIOD), |period| period.parse().ok());
        let found = source.zip(period).ok_or_else(|| Error::Unavailable {
            what: format!("the counter {text}"),
            problem: "write NAME or NAME:PERIOD, with a name from `tracewell xperf -pmcsources`".into(),
        })?;
        intervals.push([found.0.id, found.1]);
    }
    Ok(intervals)
}

fn properties(options: &Options, masks: &[u32; 8]) -> Properties {
    let buffers = &options.buffers;
    let buffer_kb = buffers.each_kb.unwrap_or(DEFAULT_BUFFER_KB).max(1);
    let count = |bytes: u64| u32::try_from(bytes / (u64::from(buffer_kb) << 10)).unwrap_or(u32::MAX).max(2);
    let usual_bytes = if options.is_overview { OVERVIEW_BUFFERS_BYTES } else { DEFAULT_BUFFERS_BYTES };
    let most = buffers.most.unwrap_or_else(|| count(options.buffer_bytes.unwrap_or(usual_bytes)));
    let (mode, fewest, most, file_bytes) = match options.ring_bytes {
        Some(bytes) if buffers.hold_the_ring => (mode::IN_MEMORY, count(bytes), count(bytes), 0),
        // A circular file needs room for its header and some buffers.
        Some(bytes) => {
            (mode::CIRCULAR, buffers.fewest.unwrap_or(most / 2), most, bytes.max(u64::from(buffer_kb) << 13))
        }
        None => (mode::SEQUENTIAL, buffers.fewest.unwrap_or(most / 2), most, 0),
    };
    Properties {
        buffer_kb,
        fewest_buffers: fewest,
        most_buffers: most.max(fewest),
        file_mb: u32::try_from(file_bytes.div_ceil(1 << 20)).unwrap_or(u32::MAX),
        mode: mode | mode::SYSTEM_LOGGER,
        flags: masks[0],
        ..Properties::default()
    }
}

pub fn is_of_kernel(flag: &str) -> bool {
    tracewell_etl::kernel::masks([flag]) != [0; 8]
}

impl Plan {
    pub fn new(windows: &dyn Windows, options: &Options) -> Result<Self, Error> {
        let flags = options.all_flags();
        // An overview polls memory, since the kernel's reports on it would be most of the log.
        let is_logged =
            |flag: &&str| !options.is_overview || ![flags::MEMINFO, flags::MEMINFO_WS].contains(flag);
        let mut masks = tracewell_etl::kernel::masks(flags.iter().filter(is_logged));
        if options.is_overview && !options.needs_mappings() {
            masks[0] &= !THREADS_BIT;
        }
        if options.needs_mappings() {
            masks[0] |= tracewell_etl::kernel::masks([flags::LOADER])[0];
        }

        let asked = flags.filtered(|flag| flag.ends_with(flags::PROFILE) || options.stacks.has(flag));
        let mut hooks = match &options.stack_hooks {
            Some(hooks) => hooks.clone(),
            None => asked.iter().flat_map(of_flag).map(|event| event.hook).collect(),
        };
        hooks.sort_unstable();
        hooks.dedup();
        let stacks = hooks.into_iter().filter_map(tracewell_etl::kernel::class_and_opcode);
        Ok(Self {
            properties: properties(options, &masks),
            masks,
            stacks: stacks.take(MOST_STACK_EVENTS).collect(),
            intervals: intervals(windows, options, &flags)?,
            providers: providers(windows, options.all_providers())?,
            without_stacks: flags
                .with_stacks(&options.stacks)
                .filtered(|flag| is_of_kernel(flag) && of_flag(flag).next().is_none()),
        })
    }

    /// A session that only lists what is running, as it starts and stops.
    pub fn rundown(&self) -> Self {
        let lists = tracewell_etl::kernel::masks([flags::PROC_THREAD, flags::LOADER, flags::FILENAME])[0];
        let flags = self.masks[0] & lists;
        Self {
            properties: Properties {
                buffer_kb: DEFAULT_BUFFER_KB,
                most_buffers: 128,
                mode: mode::SEQUENTIAL | mode::SYSTEM_LOGGER,
                flags,
                ..Properties::default()
            },
            masks: [flags, 0, 0, 0, 0, 0, 0, 0],
            stacks: Vec::new(),
            intervals: Vec::new(),
            providers: Vec::new(),
            without_stacks: Flags::default(),
        }
    }

    pub fn counter_ids(&self) -> Vec<u32> {
        self.intervals.iter().map(|[source, _]| *source).filter(|&source| source != TIMER_SOURCE).collect()
    }
}

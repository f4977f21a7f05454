//! Providers: what each is asked for, and how it is turned on and made to tell its state.

use std::io;

use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};
use tracewell_base::Guid;

use super::Windows;
use super::changes::Changes;
use super::registry::Value;
use super::structures::{self, Enable, code, control, filter, property};
use super::warnings::{NO_ARGUMENTS, NO_PROVIDER, Warnings};
use crate::Error;
use crate::provider::{Choice, DOTNET_RUNTIME, Provider, Source, WELL_KNOWN};

const MOST_PIDS: usize = 8;
const MOST_IDS: usize = 64;
/// For providers to tell their state. One that takes longer goes on without being waited for.
const PATIENCE_MS: u32 = 2000;
/// Where an EventSource of either width looks for its arguments as it registers.
const PUBLISHERS: &str = r"SOFTWARE\Wow6432Node\Microsoft\Windows\CurrentVersion\Winevt\Publishers";
/// xperf's own short names.
const ALIASES: [(&str, Guid); 2] =
    [("ClrAll", DOTNET_RUNTIME), ("DX", Guid::from_u128(0x802ec45a_1e99_4b83_9920_87c98277ba9d))];

#[derive(Clone, Serialize, Deserialize)]
pub struct Planned {
    pub name: String,
    pub request: Enable,
    /// If not, it is on only while it tells its state.
    pub is_always_on: bool,
    pub is_optional: bool,
    /// The keywords with which it is asked for its state.
    pub state_at_start: Option<u64>,
    pub state_at_end: Option<u64>,
    pub state_on_demand: Option<u64>,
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

pub fn is_made_from_a_name(guid: Guid) -> bool {
    guid.0[7] >> 4 == 5
}

pub fn find(windows: &dyn Windows, name: &str) -> Result<Guid, Error> {
    let mut built_in = WELL_KNOWN.into_iter().map(|(name, guid, _)| (name, guid)).chain(ALIASES);
    let known = || built_in.find(|known| known.0.eq_ignore_ascii_case(name)).map(|known| known.1);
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

fn plan_one(windows: &dyn Windows, provider: &Provider) -> Result<Planned, Error> {
    let refuse = |problem| Error::Unavailable { what: provider.source.to_string(), problem };
    let Source::Etw { provider: name, keywords, level, .. } = provider.source.clone() else {
        return Err(refuse("only Linux has tracepoints and probes; write etw:NAME".into()));
    };
    let etw = &provider.etw;
    let properties = [
        (provider.has_stacks || etw.stack_events.is_some(), property::STACK),
        (etw.with_user, property::USER_SID),
        (etw.with_terminal_session, property::TERMINAL_SESSION),
    ];
    let request = Enable {
        provider: find(windows, &name)?,
        level: level.unwrap_or(u8::MAX),
        keywords: keywords.filter(|&keywords| keywords != 0).unwrap_or(u64::MAX),
        properties: properties.iter().filter(|(is_on, _)| *is_on).map(|(_, bit)| bit).sum(),
        filters: filters(provider).map_err(refuse)?,
        // One process that is slow to answer must not hold up the recording.
        timeout_ms: 0,
    };
    Ok(Planned {
        name,
        request,
        is_always_on: !etw.tells_only_state,
        is_optional: etw.is_optional,
        state_at_start: etw.state_at_start,
        state_at_end: etw.state_at_end,
        state_on_demand: etw.state_on_demand,
    })
}

/// A session has one setting for each provider, so several requests for one become one that covers them all.
pub fn plan(
    windows: &dyn Windows,
    wanted: &[Provider],
    warnings: &mut Warnings,
) -> Result<Vec<Planned>, Error> {
    let mut planned: Vec<Planned> = Vec::new();
    for provider in wanted {
        match plan_one(windows, provider) {
            Ok(new) => {
                match planned.iter_mut().find(|known| known.request.provider == new.request.provider) {
                    Some(known) => known.cover(new),
                    None => planned.push(new),
                }
            }
            Err(_) if provider.etw.is_optional => warnings.add(&NO_PROVIDER, &provider.source),
            Err(error) => return Err(error),
        }
    }
    Ok(planned)
}

/// That a provider is slow is no failure.
pub fn ask(windows: &dyn Windows, session: u64, control: u32, request: &Enable) -> io::Result<()> {
    match windows.enable_provider(session, control, request) {
        Err(error) if error.raw_os_error() == Some(code::TIMEOUT) => Ok(()),
        outcome => outcome,
    }
}

impl Planned {
    fn cover(&mut self, other: Self) {
        let both = |one: Option<u64>, other: Option<u64>| {
            one.into_iter().chain(other).reduce(|all, more| all | more)
        };
        self.state_at_start = both(self.state_at_start, other.state_at_start);
        self.state_at_end = both(self.state_at_end, other.state_at_end);
        self.state_on_demand = both(self.state_on_demand, other.state_on_demand);
        self.is_optional &= other.is_optional;
        if self.is_always_on != other.is_always_on {
            if other.is_always_on {
                (self.request, self.is_always_on) = (other.request, true);
            }
            return;
        }
        let (own, other) = (&mut self.request, other.request);
        own.level = own.level.max(other.level);
        own.keywords |= other.keywords;
        own.properties |= other.properties;
        own.filters.retain(|kept| kept.0 == filter::ARGUMENTS || other.filters.contains(kept));
        if own.filters.iter().all(|kept| kept.0 != filter::ARGUMENTS) {
            own.filters.extend(other.filters.into_iter().filter(|added| added.0 == filter::ARGUMENTS));
        }
    }

    /// Whether it may be an EventSource, which writes its manifest as it is enabled or asked for its state.
    pub fn may_write_a_manifest(&self, registered: &[(String, Guid)]) -> bool {
        let guid = self.request.provider;
        let is_registered = registered.iter().any(|known| known.1 == guid);
        self.is_always_on && guid != DOTNET_RUNTIME && (is_made_from_a_name(guid) || !is_registered)
    }

    /// Asks a provider that is on in this session. One that has no state to tell is no failure.
    pub fn ask_for_state(&self, windows: &dyn Windows, session: u64, keywords: u64) {
        let keywords = if keywords == 0 { self.request.keywords } else { keywords };
        let request = Enable { keywords, timeout_ms: PATIENCE_MS, ..self.request.clone() };
        _ = ask(windows, session, control::CAPTURE_STATE, &request);
    }

    /// Turns it on in a session that does not have it, for as long as it tells its state.
    pub fn visit_for_state(&self, windows: &dyn Windows, session: u64, keywords: u64) {
        // Arguments would change what it does for other sessions too.
        let mut request = Enable { keywords, timeout_ms: PATIENCE_MS, ..self.request.clone() };
        request.filters.retain(|kept| kept.0 != filter::ARGUMENTS);
        if ask(windows, session, control::ENABLE, &request).is_ok() {
            self.ask_for_state(windows, session, keywords);
            _ = ask(windows, session, control::DISABLE, &Enable { timeout_ms: 0, ..request });
        }
    }

    /// In the session that records it.
    pub fn tell_state(&self, windows: &dyn Windows, session: u64, keywords: Option<u64>) {
        match keywords {
            Some(keywords) if self.is_always_on => self.ask_for_state(windows, session, keywords),
            Some(keywords) => self.visit_for_state(windows, session, keywords),
            None => {}
        }
    }

    /// Filter data reaches only the providers that are registered at the time. Later ones read it from the registry.
    fn leave_arguments(&self, changes: Changes<'_>, session: u64) -> io::Result<()> {
        let Some((_, arguments)) = self.request.filters.iter().find(|kept| kept.0 == filter::ARGUMENTS)
        else {
            return Ok(());
        };
        let key = format!(r"{PUBLISHERS}\{{{}}}", self.request.provider);
        let name = format!("ControllerData_Session_{}", session & 0xFFFF);
        changes.set(&key, &name, &Value::binary(arguments.clone()))
    }
}

/// `owner` is that of the changes to the registry.
pub fn turn_on(
    windows: &dyn Windows,
    session: u64,
    owner: &str,
    providers: &[Planned],
    warnings: &mut Warnings,
) -> Result<(), Error> {
    for provider in providers {
        if provider.is_always_on {
            if provider.leave_arguments(Changes { registry: windows, owner }, session).is_err() {
                warnings.add(&NO_ARGUMENTS, &provider.name);
            }
            match ask(windows, session, control::ENABLE, &provider.request) {
                Ok(()) => {}
                Err(_) if provider.is_optional => {
                    warnings.add(&NO_PROVIDER, &provider.name);
                    continue;
                }
                Err(cause) => {
                    return Err(Error::Unavailable {
                        what: provider.name.clone(),
                        problem: cause.to_string(),
                    });
                }
            }
        }
        provider.tell_state(windows, session, provider.state_at_start);
    }
    Ok(())
}

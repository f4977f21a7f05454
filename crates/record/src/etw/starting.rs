//! Starts the session that takes the kernel's events and the providers'.

use std::io;
use std::path::Path;

use tracewell_base::Guid;
use tracewell_etl::kernel;

use super::Windows;
use super::logger::refusal;
use super::plan::{Plan, TIMER_SOURCE};
use super::structures::{self, Properties, class, code, mode, words};
use super::warnings::{NO_SETTING, NO_SOURCE, Warnings};
use crate::{Error, flags};

/// The one kernel session that needs no system logger. A Windows Server container has no other.
pub const KERNEL_LOGGER: &str = "NT Kernel Logger";
const KERNEL_LOGGER_GUID: Guid = Guid::from_u128(0x9e814aad_3204_11d2_9a82_006008a86939);
const IN_A_CONTAINER: [&str; 5] =
    [flags::PROC_THREAD, flags::LOADER, flags::PERF_COUNTER, flags::PROFILE, flags::CSWITCH];

pub struct Started {
    pub handle: u64,
    pub is_kernel_logger: bool,
}

fn in_a_container(masks: [u32; 8]) -> [u32; 8] {
    let allowed = kernel::masks(IN_A_CONTAINER);
    std::array::from_fn(|word| masks[word] & allowed[word])
}

/// If Windows gives no system logger, it tries the NT Kernel Logger.
pub fn open(
    windows: &dyn Windows,
    name: &str,
    guid: Guid,
    properties: &Properties,
    file: Option<&Path>,
) -> Result<Started, Error> {
    let cause = match windows.start_trace(name, &properties.bytes(guid, file)) {
        Ok(handle) => return Ok(Started { handle, is_kernel_logger: false }),
        Err(cause) => cause,
    };
    let would_recur = matches!(cause.raw_os_error(), Some(code::DISK_FULL | code::ALREADY_EXISTS));
    if properties.is_system_logger() && !would_recur {
        let plainer = Properties {
            mode: properties.mode & !mode::SYSTEM_LOGGER,
            flags: properties.flags & kernel::masks(IN_A_CONTAINER)[0],
            ..properties.clone()
        };
        if let Ok(handle) = windows.start_trace(KERNEL_LOGGER, &plainer.bytes(KERNEL_LOGGER_GUID, file)) {
            return Ok(Started { handle, is_kernel_logger: true });
        }
    }
    Err(refusal("start an ETW session", name, cause))
}

pub fn set_masks(windows: &dyn Windows, session: u64, masks: [u32; 8]) -> io::Result<()> {
    windows.set_information(session, class::GROUP_MASKS, &words(masks))
}

/// Turns on what the plan asks of the kernel. Its masks become those that Windows took.
pub fn turn_on_kernel(
    windows: &dyn Windows,
    started: &Started,
    plan: &mut Plan,
    warnings: &mut Warnings,
) -> Result<(), Error> {
    let session = started.handle;
    let set = |session, class, data: Vec<u8>| {
        if data.is_empty() { Ok(()) } else { windows.set_information(session, class, &data) }
    };
    if let Some(cache) = plan.stack_cache {
        let settings = words([1, cache.kilobytes.saturating_mul(1024), cache.buckets]);
        _ = set(session, class::STACK_CACHE, settings)
            .map_err(|_| warnings.add(&NO_SETTING, "stack caching"));
    }
    if !plan.properties.is_system_logger() {
        return Ok(());
    }
    let counters = plan.sampled.iter().map(|source| source.id).filter(|&id| id != TIMER_SOURCE);
    let counter_hooks = if plan.read_counters.is_empty() { &[][..] } else { &plan.counter_hooks };
    for (session, class, data, what) in [
        (0, class::SAMPLED_COUNTERS, words(counters), "sample the counters"),
        (session, class::COUNTERS_ON_EVENTS, words(plan.read_counters.iter().copied()), "read the counters"),
        (session, class::EVENTS_WITH_COUNTERS, structures::kernel_events(counter_hooks), "read the counters"),
        (session, class::STACKS, structures::kernel_events(&plan.stack_hooks), "turn on stacks"),
    ] {
        set(session, class, data).map_err(|cause| refusal(what, "", cause))?;
    }
    // The masks come last, so that the first events have their stacks.
    let Err(cause) = set_masks(windows, session, plan.masks) else { return Ok(()) };
    let fewer = in_a_container(plan.masks);
    if !started.is_kernel_logger || set_masks(windows, session, fewer).is_err() {
        return Err(refusal("turn on the kernel's events", "", cause));
    }
    let left_out = kernel::names(plan.masks).filter(|flag| !IN_A_CONTAINER.contains(flag));
    left_out.for_each(|flag| warnings.add(&NO_SOURCE, flag));
    plan.masks = fewer;
    Ok(())
}

//! Lists what is running, so that a log has the names of what is older than its oldest event.
//!
//! Each list has a session and a file of its own. In a ring it would push out what the ring was kept for.

use std::path::Path;
use std::time::Duration;

use tracewell_base::Guid;
use tracewell_etl::kernel;

use super::logger::{self, Logger};
use super::plan::Plan;
use super::structures::{Enable, Properties, control, mode};
use super::{Interruption, Windows, providers, starting};
use crate::{Error, flags};

pub const PURPOSE: &str = "rundown";
const DOTNET_RUNDOWN: Guid = Guid::from_u128(0xa669021c_c450_4609_a035_5af59af4df18);
/// Modules, compiled methods and their IL maps, at the end.
const DOTNET_RUNDOWN_KEYWORDS: u64 = 0x8 | 0x10 | 0x100 | 0x2_0000;
const LOOK_EVERY: Duration = Duration::from_millis(250);
/// Half a minute's worth.
const MOST_LOOKS: u32 = 120;
const LARGEST_MB: u32 = 2048;

fn properties(windows: &dyn Windows, file: &Path) -> Properties {
    let half_free_mb = file.parent().and_then(|folder| windows.free_bytes(folder)).map(|free| free >> 21);
    Properties {
        buffer_kb: 256,
        most_buffers: 1024,
        file_mb: half_free_mb.map_or(LARGEST_MB, |mb| mb.clamp(1, LARGEST_MB.into()) as u32),
        mode: mode::SEQUENTIAL | mode::INDEPENDENT,
        ..Properties::default()
    }
}

/// Processes, threads, images and open files, which a kernel session lists as it stops.
pub fn of_kernel(windows: &dyn Windows, plan: &Plan, file: &Path) -> Result<(), Error> {
    let masks = if plan.properties.is_system_logger() { plan.masks } else { kernel::masks(flags::ALWAYS) };
    let flags = masks[0] & kernel::masks([flags::PROC_THREAD, flags::LOADER, flags::FILENAME])[0];
    let usual = properties(windows, file);
    let properties = Properties { flags, mode: usual.mode | mode::SYSTEM_LOGGER, ..usual };
    let name = logger::name_of(std::process::id(), PURPOSE);
    let started = starting::open(windows, &name, providers::guid_of_name(&name), &properties, Some(file))?;
    logger::stop(windows, if started.is_kernel_logger { starting::KERNEL_LOGGER } else { &name })?;
    Ok(())
}

/// .NET's compiled methods, and the state of the providers that the plan asks it of.
pub fn of_providers(windows: &dyn Windows, plan: &Plan, file: &Path) -> Result<(), Error> {
    let with_state: Vec<_> =
        plan.providers.iter().filter_map(|provider| Some((provider, provider.state_at_end?))).collect();
    if with_state.is_empty() && !plan.lists_methods {
        return Ok(());
    }
    let logger = Logger::open(windows, PURPOSE, &properties(windows, file), Some(file))?;
    for (provider, keywords) in with_state {
        provider.visit_for_state(windows, logger.handle, keywords);
    }
    if plan.lists_methods {
        let request = Enable {
            provider: DOTNET_RUNDOWN,
            level: 5,
            keywords: DOTNET_RUNDOWN_KEYWORDS,
            timeout_ms: 2000,
            ..Enable::default()
        };
        providers::ask(windows, logger.handle, control::ENABLE, &request)?;
        wait_for_silence(windows, &logger.name);
    }
    Ok(())
}

/// Nothing else writes to this session, so it falls silent when the last runtime is done.
fn wait_for_silence(windows: &dyn Windows, name: &str) {
    let written = || {
        _ = logger::flush(windows, name, None);
        logger::query(windows, name).ok().map(|status| status.buffers_written)
    };
    let mut earlier = written();
    for _ in 0..MOST_LOOKS {
        windows.sleep(LOOK_EVERY);
        if std::mem::replace(&mut earlier, written()) == earlier
            || windows.interruption() == Some(Interruption::Closing)
        {
            break;
        }
    }
}

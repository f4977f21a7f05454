//! Native heaps. They write to the one session that has their GUID: those of the pids that it was started with, and
//! those of the programs that the registry names, from their start.

use std::io;
use std::path::Path;

use tracewell_base::Guid;

use super::Windows;
use super::changes::{self, Changes};
use super::plan::HeapPlan;
use super::registry::{Registry, Value};
use super::structures::{self, extension};

pub const GUID: Guid = Guid::from_u128(0x222962ab_6180_4b88_a825_346b75f2a24a);
const PROGRAMS: &str = r"SOFTWARE\Microsoft\Windows NT\CurrentVersion\Image File Execution Options";
const FLAGS: &str = "TracingFlags";
const HEAP_BIT: u32 = 1;

pub fn start(windows: &dyn Windows, name: &str, plan: &HeapPlan, file: Option<&Path>) -> io::Result<u64> {
    let pids = if plan.pids.is_empty() { vec![0] } else { plan.pids.clone() };
    let mut lists = vec![(extension::PIDS, pids)];
    if !plan.stack_hooks.is_empty() {
        lists.push((extension::STACK_HOOKS, plan.stack_hooks.iter().copied().map(u32::from).collect()));
    }
    windows.start_trace(name, &structures::extended(plan.properties.bytes(GUID, file), &lists))
}

/// Windows knows a program by its file's name alone.
fn key_of(program: &str) -> io::Result<String> {
    let name = program.rsplit(['\\', '/']).next().filter(|name| !name.is_empty());
    let name = name.ok_or_else(|| io::Error::other(format!("`{program}` names no program")))?;
    let ending = if name.to_lowercase().ends_with(".exe") { "" } else { ".exe" };
    Ok(format!(r"{PROGRAMS}\{name}{ending}"))
}

fn flags_at(registry: &dyn Registry, key: &str) -> u32 {
    registry.read_value(key, FLAGS).map_or(0, |value| value.as_word())
}

pub fn is_on_for(registry: &dyn Registry, program: &str) -> io::Result<bool> {
    Ok(flags_at(registry, &key_of(program)?) & HEAP_BIT != 0)
}

pub fn programs(registry: &dyn Registry) -> Vec<String> {
    let all = registry.list_key(PROGRAMS).unwrap_or_default().keys;
    all.into_iter().filter(|program| is_on_for(registry, program).unwrap_or(false)).collect()
}

/// Until the changes are undone.
pub fn turn_on_for_now(changes: Changes<'_>, program: &str) -> io::Result<()> {
    let key = key_of(program)?;
    changes.set(&key, FLAGS, &Value::word(flags_at(changes.registry, &key) | HEAP_BIT))
}

/// For good, as the user's own setting.
pub fn set_for(registry: &dyn Registry, program: &str, is_on: bool) -> io::Result<()> {
    let key = key_of(program)?;
    let earlier = flags_at(registry, &key);
    match earlier & !HEAP_BIT | u32::from(is_on) {
        flags if flags == earlier => Ok(()),
        0 => registry.remove_value(&key, FLAGS).and_then(|()| changes::remove_if_empty(registry, &key)),
        flags => registry.write_value(&key, FLAGS, &Value::word(flags)),
    }
}

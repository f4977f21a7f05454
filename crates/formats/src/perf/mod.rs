//! What Linux's `perf` writes: its own file, the text of `perf script`, and the maps that name JIT code.

pub mod data;
mod jit;
pub mod script;

pub use jit::{JitMaps, is_jit_map};
use tracewell_model::tables::{EventType, Module};

const KERNEL: &str = "[kernel.kallsyms]";

fn module_at(path: &str) -> Module {
    let is_driver = ["", ".gz", ".xz", ".zst"]
        .iter()
        .any(|packing| path.strip_suffix(packing).is_some_and(|path| path.ends_with(".ko")));
    Module { is_kernel: is_driver || path.starts_with(KERNEL), ..Module::at(path) }
}

/// An event's name without modifiers such as `:ppp` or `/call-graph=no/`.
fn base_name(event: &str) -> &str {
    let is_modifiers =
        |text: &str| text.len() < 6 && text.chars().all(|letter| "ukhpPGHISDW".contains(letter));
    let event = event.rsplit_once(':').filter(|(_, end)| is_modifiers(end)).map_or(event, |(name, _)| name);
    event.split('/').next().unwrap_or(event)
}

/// A tracepoint's name is `system:event`.
fn event_type(name: &str) -> EventType {
    let (provider, name) = name.split_once(':').unwrap_or(("tracepoint", name));
    EventType { provider: provider.into(), name: name.into(), ..EventType::default() }
}

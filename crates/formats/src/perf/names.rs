//! What perf's names for events and binaries mean.

use tracewell_model::tables::{EventType, Module};

pub const KERNEL: &str = "[kernel.kallsyms]";
/// The event of `perf record --off-cpu`, whose period is a time.
pub const OFF_CPU: &str = "offcpu-time";
/// perf dates the sums that it writes for that event from here: `OFF_CPU_TIMESTAMP` in `bpf_off_cpu.c`.
pub const FIRST_FALSE_TIME: u64 = !0 << 32;
/// How the names begin of the counter units that each serve one kind of core.
const CORE_UNITS: [&str; 6] = ["cpu_core", "cpu_atom", "cpu_lowpower", "armv8_", "armv9_", "apple_"];

pub fn module_at(path: &str) -> Module {
    let is_driver = ["", ".gz", ".xz", ".zst"]
        .iter()
        .any(|packing| path.strip_suffix(packing).is_some_and(|path| path.ends_with(".ko")));
    Module { is_kernel: is_driver || path.starts_with(KERNEL), ..Module::at(path) }
}

/// An event's name without modifiers such as `:ppp` or `/call-graph=no/`.
pub fn base_name(event: &str) -> &str {
    let is_modifiers =
        |text: &str| text.len() < 6 && text.chars().all(|letter| "ukhpPGHISDW".contains(letter));
    let event = event.rsplit_once(':').filter(|(_, end)| is_modifiers(end)).map_or(event, |(name, _)| name);
    event.split('/').next().unwrap_or(event)
}

/// A tracepoint's name is `system:event`.
pub fn event_type(name: &str) -> EventType {
    let (provider, name) = name.split_once(':').unwrap_or(("tracepoint", name));
    EventType { provider: provider.into(), name: name.into(), ..EventType::default() }
}

/// On a hybrid CPU, perf opens an event once for each kind of core, as `cpu_core/cycles/P` and `cpu_atom/cycles/P`.
/// They are one profile, `cycles`. The precision is left out, since the kinds of core differ in it.
pub fn on_any_core(event: &str) -> String {
    let Some((unit, rest)) =
        event.split_once('/').filter(|(unit, _)| CORE_UNITS.iter().any(|own| unit.starts_with(own)))
    else {
        return event.into();
    };
    let (terms, outer) = rest.split_once('/').unwrap_or((rest, ""));
    let (terms, inner) = terms.split_once(':').unwrap_or((terms, ""));
    let name = terms.split(',').next().unwrap_or(terms);
    // A raw code means another event on each kind of core.
    if name.contains('=') || name.is_empty() {
        return format!("{unit}/{rest}");
    }
    let modes: String = inner.chars().chain(outer.chars()).filter(|letter| "ukh".contains(*letter)).collect();
    if modes.is_empty() { name.into() } else { format!("{name}:{modes}") }
}

/// Chooses the clock events whose samples are the CPU time: the first, and any that covers only what it leaves out, as
/// `cpu-clock:k` does beside `cpu-clock:u`. Another would count the same time again.
#[derive(Default)]
pub struct Clocks {
    chosen: Vec<String>,
}

impl Clocks {
    pub fn is_cpu_time(&mut self, clock: &str) -> bool {
        let modes = |event: &str| {
            let letters = event.rsplit_once([':', '/']).map_or("", |(_, letters)| letters);
            let [user, kernel] = ['u', 'k'].map(|mode| letters.contains(mode));
            (user || !kernel, kernel || !user)
        };
        let (user, kernel) = modes(clock);
        let overlaps = |other: &String| user && modes(other).0 || kernel && modes(other).1;
        if !self.chosen.iter().any(overlaps) {
            self.chosen.push(clock.into());
        }
        self.chosen.iter().any(|chosen| chosen == clock)
    }
}

//! Recording on Linux. Perf events give processes, mappings and timer samples; BPF programs give the rest.
//! Where those are refused, `follow` gives what it can.
//!
//! ```text
//! BPF ─────┐                     ┌─► tasks:  processes, threads, address spaces
//! perf ────┼─► one Route ─► rows ┤
//! ptrace ──┤   in time order     └─► stacks: unwind, name, store each once
//! polling ─┘
//! ```

mod address_space;
mod binaries;
mod bpf;
mod changes;
mod command;
mod container_maps;
mod counters;
mod cpus;
mod diagnostics;
mod doctor;
mod follow;
mod frames;
mod futexes;
mod heap;
mod hits;
mod kernel_names;
mod known_stacks;
mod observer;
mod os;
mod pace;
mod pages;
mod perf;
mod procfs;
mod providers;
mod remedy;
mod resident;
mod ring_bytes;
mod route;
mod rows;
mod runtimes;
mod scope;
mod session;
mod side_files;
mod stack_copy;
mod stacks;
mod start;
mod tasks;
mod throttling;
mod unseen_heaps;
mod unwind;
mod watch;

pub use doctor::{examine, exercise};
pub use providers::{list_probes, list_tracepoints as list_providers};
pub use start::start;

/// Leaves the terminal and its session, so that closing them does not end this process.
pub fn detach() -> Result<(), crate::Error> {
    rustix::process::setsid().map_err(std::io::Error::from)?;
    Ok(())
}

/// Here a child gets only the streams that it is given, and leaves the session by itself.
pub fn spawn_to_outlive(command: &mut std::process::Command) -> std::io::Result<std::process::Child> {
    command.spawn()
}

/// The counters that can be sampled, each with a number.
pub fn list_counters() -> Vec<(u32, String)> {
    (1..).zip(perf::Counter::ALL.map(|counter| counter.name.into())).collect()
}

/// The pid and the name of each running process.
pub fn list_processes() -> Vec<(u32, String)> {
    procfs::pids().into_iter().filter_map(|pid| Some((pid, procfs::stat(pid, pid)?.name))).collect()
}

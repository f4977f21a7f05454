//! The names of the running kernel's functions.
//!
//! The kernel takes 50 ms to list them all, and a recording meets a few hundred. So it is asked for each, where BPF
//! can do that.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::thread::JoinHandle;

use foldhash::HashMap;
use tracewell_symbols::KernelSymbols;

use super::bpf::{Namer, Programs};

const LIST: &str = "/proc/kallsyms";
/// How the functions begin that lie between a tracepoint and our program.
const TRACING: [&str; 7] =
    ["bpf_", "__bpf_", "__traceiter_", "perf_trace_", "trace_call_bpf", "perf_call_bpf", "perf_syscall_"];

#[derive(Default)]
pub struct KernelNames {
    namer: Option<Namer>,
    /// Without one, another thread reads the list, since that takes as long as a ring lasts.
    reading: Option<JoinHandle<KernelSymbols>>,
    listed: KernelSymbols,
    known: HashMap<u64, Option<String>>,
}

/// A kernel that hides its addresses from us prints zeros. Some begin with a few true ones.
fn list_shows_addresses() -> bool {
    let mut lines = File::open(LIST).into_iter().flat_map(|list| BufReader::new(list).lines().take(64));
    lines.any(|line| line.is_ok_and(|line| !line.trim_start_matches('0').starts_with(' ')))
}

impl KernelNames {
    pub fn start_reading() -> Self {
        let read = || File::open(LIST).and_then(|list| KernelSymbols::read(BufReader::new(list)));
        let reading = std::thread::Builder::new().spawn(move || read().unwrap_or_default()).ok();
        Self { reading, ..Self::default() }
    }

    pub fn with_programs(programs: &mut Programs) -> Self {
        match list_shows_addresses().then(|| programs.take_namer()).flatten() {
            None => Self::start_reading(),
            namer => Self { namer, ..Self::default() },
        }
    }

    /// Until the list is read, if it is needed.
    pub fn wait(&mut self) -> &KernelSymbols {
        if let Some(reading) = self.reading.take() {
            self.listed = reading.join().unwrap_or_default();
        }
        &self.listed
    }

    pub fn are_hidden(&mut self) -> bool {
        self.namer.is_none() && self.wait().is_empty()
    }

    pub fn name_at(&mut self, address: u64) -> Option<&str> {
        self.wait();
        let name = self.known.entry(address).or_insert_with(|| match &self.namer {
            Some(namer) => namer.name_at(address),
            None => self.listed.lookup(address).pop().map(|symbol| symbol.name),
        });
        name.as_deref()
    }

    pub fn is_of_tracing(&mut self, address: u64) -> bool {
        let is_tracing = |name: &str| TRACING.iter().any(|start| name.starts_with(start));
        // Our own programs may have no names.
        !self.are_hidden() && self.name_at(address).is_none_or(is_tracing)
    }
}

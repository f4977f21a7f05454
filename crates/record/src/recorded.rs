//! A recording's data as it was at one moment.

use std::path::PathBuf;

use tracewell_store::journal::{Parts, no_links};
use tracewell_symbols::HeldBinary;

use crate::etw::collected::Collected;

pub struct Recorded {
    pub parts: Parts,
    /// What .NET's runtimes or JIT compilers wrote, in the journal's folder.
    pub logs: Vec<PathBuf>,
    pub etw: Collected,
    pub binaries: Vec<HeldBinary>,
}

impl Recorded {
    pub fn remove(&self) {
        self.logs.iter().chain(&self.etw.files).for_each(|log| _ = no_links::remove(log));
        self.parts.remove();
    }

    pub fn remove_with_folder(&self) {
        self.remove();
        self.parts.remove_with_folder();
    }
}

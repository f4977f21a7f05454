//! A finished recording, and the bytes of its file.

use std::fs::File;
use std::path::Path;

use tracewell_base::Progress;
use tracewell_model::Trace;
use tracewell_store::journal::give_to;
use tracewell_symbols::HeldBinary;

use crate::{logs, sudo};

pub struct Sealed {
    pub trace: Trace,
    pub log: Log,
}

/// The ETL that a trace was read from.
#[allow(dead_code, reason = "each system makes only some of these")]
pub enum Log {
    /// The system has no such logs.
    None,
    Merged(File),
    /// It holds processes that the trace leaves out.
    Withheld,
}

impl Sealed {
    /// Writes `file` in the format that `name` asks for.
    pub fn write(
        &mut self,
        name: &Path,
        file: &Path,
        binaries: &[HeldBinary],
        progress: &Progress,
    ) -> tracewell_store::Result<()> {
        if logs::names_a_log(name) {
            match &mut self.log {
                Log::Merged(log) => return Ok(logs::save(log, name, file)?),
                Log::Withheld => return Err(std::io::Error::other(logs::HOLDS_EVERY_PROCESS).into()),
                Log::None => {}
            }
        }
        tracewell_engine::store_local_symbols(&mut self.trace, binaries, progress)?;
        tracewell_base::write_atomically(file, |file| {
            tracewell_store::write_trace(&self.trace, &mut *file, progress)?;
            // Some file systems have no owners.
            _ = give_to(sudo::caller(), file);
            Ok(file.sync_all()?)
        })
    }
}

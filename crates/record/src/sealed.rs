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
    /// On Windows, the merged ETL that the trace was read from.
    pub log: Option<File>,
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
        if let Some(log) = self.log.as_mut().filter(|_| logs::names_a_log(name)) {
            return Ok(logs::save(log, name, file)?);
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

//! How files are read.

use std::path::PathBuf;

use tracewell_etl::Decoding;
use tracewell_formats::counter_log::LogOptions;

use crate::cache;
use crate::error::{Error, Result};

#[derive(Clone, Debug)]
pub struct OpenOptions {
    /// Where large imports are kept; `None` keeps none.
    pub cache_folder: Option<PathBuf>,
    pub counter_logs: LogOptions,
    pub etl: tracewell_etl::Options,
}

impl Default for OpenOptions {
    fn default() -> Self {
        Self {
            cache_folder: cache::default_folder(),
            counter_logs: Default::default(),
            etl: Default::default(),
        }
    }
}

impl OpenOptions {
    /// Text that differs whenever these options, or the files that they name, would give another trace.
    pub fn key(&self) -> Result<String> {
        Ok(self.key_with(&self.decoding()?))
    }

    pub(crate) fn key_with(&self, decoding: &Decoding) -> String {
        format!("{} {:032x}", self.counter_logs.key(), decoding.digest)
    }

    pub(crate) fn decoding(&self) -> Result<Decoding> {
        self.etl.load().map_err(|bad| Error::new(bad.path.display(), bad.cause))
    }
}

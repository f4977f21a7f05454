//! How files are read.

use std::path::{Path, PathBuf};

use tracewell_base::Progress;
use tracewell_etl::Decoding;
use tracewell_etl::write::Annotator;
use tracewell_formats::counter_log::LogOptions;
use tracewell_model::Trace;

use crate::cache;
use crate::error::{Error, Result};

/// What only the recorder knows.
#[derive(Clone, Copy, Debug)]
pub struct Recorder {
    /// Reads a journal that has logs of the system's own, with a folder for temporary files. `None` if it has none.
    pub read_journal: fn(&Path, &Path, &Progress) -> Option<tracewell_store::Result<Trace>>,
    /// On Windows, the providers that are registered here.
    pub machine: fn() -> Option<&'static dyn Annotator>,
}

#[derive(Clone, Debug)]
pub struct OpenOptions {
    /// Where large imports are kept; `None` keeps none.
    pub cache_folder: Option<PathBuf>,
    pub counter_logs: LogOptions,
    pub etl: tracewell_etl::Options,
    pub recorder: Option<Recorder>,
}

impl Default for OpenOptions {
    fn default() -> Self {
        Self {
            cache_folder: cache::default_folder(),
            counter_logs: Default::default(),
            etl: Default::default(),
            recorder: None,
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
        let loaded = self.etl.load_with(tracewell_symbols::message_formats);
        let mut decoding = loaded.map_err(|bad| Error::new(bad.path.display(), bad.cause))?;
        decoding.elsewhere.machine = self.recorder.and_then(|recorder| (recorder.machine)());
        Ok(decoding)
    }
}

//! The way to Windows from code that is compiled for every system.

use tracewell_engine::Recorder;
use tracewell_etl::write::Annotator;

use crate::etw::tools::Etw;
use crate::etw::{Windows, saving};

pub fn windows() -> Option<&'static dyn Windows> {
    #[cfg(windows)]
    return Some(&*crate::windows::MACHINE);
    #[cfg(not(windows))]
    None
}

pub fn annotator() -> Option<&'static dyn Annotator> {
    windows().map(|windows| windows as &dyn Annotator)
}

/// `None` away from Windows.
pub fn etw() -> Option<Etw<'static>> {
    windows().map(Etw)
}

/// What reading a trace needs of the recorder.
pub const FOR_READERS: Recorder = Recorder {
    read_journal: |folder, scratch, progress| saving::read_journal(windows(), folder, scratch, progress),
    machine: annotator,
};

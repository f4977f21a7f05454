//! The logs that go into one file, and what they do not say of themselves.

use std::io;
use std::path::{Path, PathBuf};

use tracewell_base::Input;
use tracewell_etl::write::{Additions, SampledSource};

use super::warnings::Warnings;

pub const LOG: &str = "etl";
/// How the name ends of a file that a ring in memory was written to.
pub const FROM_MEMORY: &str = "memory.etl";

#[derive(Default)]
pub struct Collected {
    /// In the journal's folder. They are deleted once they are saved, also those that are no logs.
    pub files: Vec<PathBuf>,
    /// A snapshot's logs, each as long as it was at that moment.
    pub held: Vec<Input>,
    pub sampled: Vec<SampledSource>,
    pub events_lost: u32,
    pub memory_ring_bytes: Option<u64>,
    pub(super) warnings: Warnings,
}

pub fn is_log(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == LOG)
}

pub fn logs_in(folder: &Path) -> Vec<PathBuf> {
    let files = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    files.filter(|file| is_log(file)).collect()
}

impl Collected {
    /// A session that was cut off as it began leaves a file with no header, which is passed over.
    pub fn inputs(&self) -> io::Result<Vec<Input>> {
        let opened = self.files.iter().filter(|file| is_log(file)).map(|file| Input::open(file));
        let mut inputs = [opened.collect::<io::Result<Vec<_>>>()?, self.held.clone()].concat();
        inputs
            .retain(|input| input.read_at_most(0, 512).map_or(true, |head| tracewell_etl::recognises(&head)));
        if inputs.is_empty() {
            Err(io::Error::other("ETW gave nothing: it wrote no log"))
        } else {
            Ok(inputs)
        }
    }

    pub fn additions(&self, inputs: &[Input], marks: Vec<(i64, String)>) -> Additions {
        // Only the buffers that are in use are written, and each CPU has one that is nearly empty.
        let is_full = |input: &&Input| {
            input.name().ends_with(FROM_MEMORY)
                && self.memory_ring_bytes.is_some_and(|ring| input.len() >= ring / 10 * 9)
        };
        Additions {
            marks,
            sampled: self.sampled.clone(),
            events_lost: self.events_lost,
            full_rings: inputs.iter().filter(is_full).map(|input| input.name().into()).collect(),
        }
    }
}

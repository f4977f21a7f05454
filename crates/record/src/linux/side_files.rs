//! What the recorded programs write themselves, and joins the trace as it is sealed: .NET's events, and perf maps.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::container_maps::ContainerMaps;
use super::rows::Rows;
use crate::capture::Occasion;
use crate::dotnet::runtimes::Runtimes;
use crate::{Error, Options};

pub struct SideFiles {
    /// If .NET's events or names are wanted.
    runtimes: Option<Runtimes>,
    maps: ContainerMaps,
}

impl SideFiles {
    pub fn start(options: &Options, journal: &Path, running: &[u32], rows: &Rows) -> Result<Self, Error> {
        let zero_ns = rows.tasks.record_time(0).cast_signed();
        let runtimes = Runtimes::start(options, journal, running, &rows.writer, zero_ns)?;
        Ok(Self { runtimes, maps: ContainerMaps::new(journal) })
    }

    /// For the environment of the command.
    pub fn variables(&self) -> Vec<(&'static str, OsString)> {
        self.runtimes.as_ref().map(Runtimes::variables).unwrap_or_default()
    }

    pub fn advance(&mut self, rows: &mut Rows) {
        for owner in std::mem::take(&mut rows.tasks.compilers) {
            let start_ns = rows
                .tasks
                .get(owner.pid)
                .and_then(|process| rows.writer.names.processes[process.row].start_ns);
            let started_unix_ns =
                start_ns.zip(rows.writer.manifest.origin_unix_ns).map(|(start, origin)| origin + start);
            self.maps.watch(owner, started_unix_ns, &rows.tasks);
        }
        self.maps.advance(&rows.tasks);
        let found = std::mem::take(&mut rows.tasks.dotnet_pids);
        if let Some(runtimes) = &mut self.runtimes {
            found.into_iter().for_each(|pid| runtimes.found(pid));
            runtimes.advance(&mut rows.triggers, &mut rows.writer);
        }
    }

    pub fn finish(&mut self, rows: &mut Rows) {
        if let Some(runtimes) = &mut self.runtimes {
            runtimes.finish(&mut rows.triggers, &mut rows.writer);
        }
    }

    pub fn hand_over(&mut self, occasion: Occasion) -> Vec<PathBuf> {
        let mut files = self.maps.hand_over(occasion);
        if let Some(runtimes) = &mut self.runtimes {
            files.extend(runtimes.logs(occasion));
        }
        files
    }

    pub fn bytes(&self) -> u64 {
        self.runtimes.as_ref().map_or(0, Runtimes::bytes)
    }
}

//! The sessions of one recording, and what they changed on the machine.
//!
//! All of it is noted beside the logs before it is done. So any process can take a snapshot, or end the recording
//! just as its recorder would have.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tracewell_base::{Guid, Input};
use tracewell_etl::write::SampledSource;

use super::changes::Changes;
use super::collected::{Collected, FROM_MEMORY, LOG, logs_in};
use super::logger::{self, PREFIX, refusal};
use super::plan::{Plan, Sampled};
use super::structures::{Properties, Status, class, word_at, words};
use super::warnings::{NO_HEAP, NO_RUNDOWN, Warnings};
use super::{Interruption, Windows, heap, providers, ring_copy, rundown, starting};
use crate::Error;

const NOTE: &str = "sessions.json";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Of the kernel and the providers.
    Main,
    Heap,
}

#[derive(Serialize, Deserialize)]
pub struct Running {
    #[serde(skip)]
    folder: PathBuf,
    /// That of its main session, with which the others begin.
    pub name: String,
    /// Tells its sessions from those of a later recorder that has the same pid.
    salt: u64,
    is_kernel_logger: bool,
    pub plan: Plan,
    /// Each source's interval as it was, to put back.
    earlier_intervals: Vec<[u32; 2]>,
    /// In the names of the files that are being written.
    part: u32,
    /// By the sessions that have stopped.
    events_lost: u32,
    /// What they had counted when this part began.
    lost_before_part: u32,
}

impl Running {
    /// With no session yet.
    pub fn new(name: String, plan: Plan, folder: &Path) -> io::Result<Self> {
        Ok(Self {
            folder: std::path::absolute(folder)?,
            name,
            salt: std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64,
            is_kernel_logger: false,
            plan,
            earlier_intervals: Vec::new(),
            part: 1,
            events_lost: 0,
            lost_before_part: 0,
        })
    }

    /// A journal can come from anywhere, so it is believed only about sessions of ours.
    pub fn read(folder: &Path) -> Option<Self> {
        let noted: Self = serde_json::from_slice(&std::fs::read(folder.join(NOTE)).ok()?).ok()?;
        noted.name.starts_with(PREFIX).then(|| Self { folder: folder.into(), ..noted })
    }

    pub fn note(&self) -> io::Result<()> {
        tracewell_base::write_atomically(&self.folder.join(NOTE), |file| {
            Ok(serde_json::to_writer(file, self)?)
        })
    }

    pub fn changes<'a>(&'a self, windows: &'a dyn Windows) -> Changes<'a> {
        Changes { registry: windows, owner: &self.name }
    }

    pub fn kinds(&self) -> Vec<Kind> {
        [Kind::Main].into_iter().chain(self.plan.heap.as_ref().map(|_| Kind::Heap)).collect()
    }

    pub fn name_of(&self, kind: Kind) -> String {
        match kind {
            Kind::Main if self.is_kernel_logger => starting::KERNEL_LOGGER.into(),
            Kind::Main => self.name.clone(),
            Kind::Heap => format!("{} heap", self.name),
        }
    }

    pub fn guid(&self) -> Guid {
        providers::guid_of_name(&format!("{} {}", self.name, self.salt))
    }

    pub fn properties(&self, kind: Kind) -> &Properties {
        match (kind, &self.plan.heap) {
            (Kind::Heap, Some(heap)) => &heap.properties,
            _ => &self.plan.properties,
        }
    }

    fn file_in(&self, folder: &Path, label: &str, kind: Kind) -> PathBuf {
        let heap = if kind == Kind::Heap { "heap." } else { "" };
        let ending = if self.properties(kind).is_in_memory() { FROM_MEMORY } else { LOG };
        folder.join(format!("{label}.{heap}{ending}"))
    }

    fn file(&self, kind: Kind) -> PathBuf {
        self.file_in(&self.folder, &self.part.to_string(), kind)
    }

    /// `None` for a ring in memory.
    pub fn own_file(&self, kind: Kind) -> Option<PathBuf> {
        Some(self.file(kind)).filter(|_| !self.properties(kind).is_in_memory())
    }

    /// `None` unless the session runs, and is this recording's.
    pub fn status(&self, windows: &dyn Windows, kind: Kind) -> Option<Status> {
        // Windows may spell the rest of the path in another way.
        let end_of =
            |file: &Path| Vec::from_iter(file.iter().rev().take(2).map(|part| part.to_ascii_lowercase()));
        let status = logger::query(windows, &self.name_of(kind)).ok()?;
        let is_anothers = match (&status.file, self.own_file(kind)) {
            _ if status.guid == self.guid() => false,
            _ if providers::is_made_from_a_name(status.guid) => true,
            (Some(theirs), Some(ours)) => end_of(theirs).get(1) != end_of(&ours).get(1),
            (Some(_), None) => !status.properties.is_in_memory(),
            (None, _) => self.is_kernel_logger && !self.properties(kind).is_in_memory(),
        };
        Some(status).filter(|_| !is_anothers)
    }

    fn statuses(&self, windows: &dyn Windows) -> Vec<(Kind, Status)> {
        self.kinds().into_iter().filter_map(|kind| Some((kind, self.status(windows, kind)?))).collect()
    }

    /// The bytes and the lost events of each session that runs, since it started.
    pub fn totals(&self, windows: &dyn Windows) -> Vec<(u64, u32)> {
        let bytes = |status: &Status| {
            u64::from(status.buffers_written) * u64::from(status.properties.buffer_kb) * 1024
        };
        let written =
            |kind, status: &Status| match self.own_file(kind).and_then(|file| std::fs::File::open(file).ok())
            {
                // The size in a folder's listing lags behind that of an open file.
                Some(file) => file.metadata().map_or(0, |about| about.len()),
                None => bytes(status),
            };
        self.statuses(windows)
            .iter()
            .map(|(kind, status)| (written(*kind, status), status.events_lost))
            .collect()
    }

    /// If it fails, nothing is left.
    pub fn start(&mut self, windows: &dyn Windows, warnings: &mut Warnings) -> Result<(), Error> {
        let started = self.set_intervals(windows).and_then(|()| self.open_sessions(windows, warnings));
        started.inspect_err(|_| self.abandon(windows))
    }

    fn set_intervals(&mut self, windows: &dyn Windows) -> Result<(), Error> {
        if !self.plan.sampled.is_empty() || !self.plan.read_counters.is_empty() {
            let taken = windows.enable_privilege("SeSystemProfilePrivilege");
            taken.map_err(|cause| refusal("take the right to sample", "", cause))?;
        }
        for &Sampled { id, interval, .. } in &self.plan.sampled {
            let mut earlier = words([id, interval]);
            if windows.query_information(class::INTERVAL, &mut earlier).is_ok()
                && word_at(&earlier, 4) != interval
            {
                self.earlier_intervals.push([id, word_at(&earlier, 4)]);
            }
        }
        self.note()?;
        self.plan.sampled.iter().try_for_each(|source| {
            let set = windows.set_information(0, class::INTERVAL, &words([source.id, source.interval]));
            set.map_err(|cause| refusal("set the sampling interval", "", cause))
        })
    }

    fn open_sessions(&mut self, windows: &dyn Windows, warnings: &mut Warnings) -> Result<(), Error> {
        self.open_main(windows, warnings)?;
        let Some(plan) = &self.plan.heap else { return Ok(()) };
        let name = self.name_of(Kind::Heap);
        match heap::start(windows, &name, plan, self.own_file(Kind::Heap).as_deref()) {
            Ok(_) => {}
            Err(cause) if plan.is_needed => return Err(refusal("start a session for heaps", "NAME", cause)),
            Err(cause) => {
                warnings.add(&NO_HEAP, cause);
                self.plan.heap = None;
            }
        }
        Ok(())
    }

    fn open_main(&mut self, windows: &dyn Windows, warnings: &mut Warnings) -> Result<(), Error> {
        let file = self.own_file(Kind::Main);
        let started =
            starting::open(windows, &self.name, self.guid(), &self.plan.properties, file.as_deref())?;
        self.is_kernel_logger = started.is_kernel_logger;
        self.note()?;
        starting::turn_on_kernel(windows, &started, &mut self.plan, warnings)?;
        providers::turn_on(windows, started.handle, &self.name, &self.plan.providers, warnings)
    }

    /// Stops the sessions, and deletes their logs.
    pub fn abandon(&self, windows: &dyn Windows) {
        self.statuses(windows).iter().for_each(|(kind, _)| _ = logger::stop(windows, &self.name_of(*kind)));
        self.restore(windows, true);
        let own = self.kinds().into_iter().map(|kind| self.file(kind));
        own.chain([self.folder.join(NOTE)]).for_each(|file| _ = std::fs::remove_file(file));
    }

    /// Stops the sessions at once, and leaves their logs to be recovered.
    pub fn halt(&mut self, windows: &dyn Windows) {
        let running = self.statuses(windows);
        running.iter().for_each(|(kind, status)| _ = self.close(windows, *kind, status, true));
        self.restore(windows, !running.is_empty());
    }

    fn restore(&self, windows: &dyn Windows, with_intervals: bool) {
        for &interval in self.earlier_intervals.iter().filter(|_| with_intervals) {
            _ = windows.set_information(0, class::INTERVAL, &words(interval));
        }
        _ = self.changes(windows).undo();
    }

    fn collected(&self, events_lost: u32) -> Collected {
        let properties = &self.plan.properties;
        let source =
            |own: &Sampled| SampledSource { id: own.id, name: own.name.clone(), interval: own.interval };
        let ring_bytes = u64::from(properties.most_buffers) * u64::from(properties.buffer_kb) * 1024;
        Collected {
            sampled: self.plan.sampled.iter().map(source).collect(),
            events_lost: events_lost.saturating_sub(self.lost_before_part),
            memory_ring_bytes: properties.is_in_memory().then_some(ring_bytes),
            ..Collected::default()
        }
    }

    /// An EventSource writes its manifest once, so a ring loses it, and a later part never has it.
    fn repeat_manifests(&self, windows: &dyn Windows, session: u64) {
        let registered = std::cell::LazyCell::new(|| windows.providers());
        let always_on = self.plan.providers.iter().filter(|provider| provider.is_always_on);
        for provider in always_on.filter(|provider| provider.may_write_a_manifest(&registered)) {
            provider.ask_for_state(windows, session, 0);
        }
    }

    fn prepare_ring(&self, windows: &dyn Windows, running: &[(Kind, Status)]) {
        let is_ring = self.plan.properties.is_in_memory() || self.plan.properties.is_circular();
        if let Some((Kind::Main, main)) = running.first().filter(|_| is_ring) {
            self.repeat_manifests(windows, main.handle);
        }
    }

    /// Returns the files that it wrote. A list that cannot be made costs names, and not the recording.
    fn run_down(
        &self,
        windows: &dyn Windows,
        stem: &Path,
        lists_kernel: bool,
        warnings: &mut Warnings,
    ) -> Vec<PathBuf> {
        let [kernel, state] =
            ["kernel", "state"].map(|what| stem.with_added_extension(what).with_added_extension(LOG));
        if lists_kernel && let Err(error) = rundown::of_kernel(windows, &self.plan, &kernel) {
            warnings.add(&NO_RUNDOWN, error.to_string().lines().next().unwrap_or_default());
        }
        if windows.interruption() != Some(Interruption::Closing)
            && let Err(error) = rundown::of_providers(windows, &self.plan, &state)
        {
            warnings.add(&NO_RUNDOWN, error.to_string().lines().next().unwrap_or_default());
        }
        [kernel, state].into_iter().filter(|file| file.exists()).collect()
    }

    /// What the sessions hold now. They go on, and `scratch` takes some files until the result is dropped.
    pub fn snapshot(&self, windows: &dyn Windows, scratch: &Path) -> io::Result<Collected> {
        let running = self.statuses(windows);
        if running.is_empty() {
            return Ok(self.as_it_lies());
        }
        let mut collected = self.collected(running.iter().map(|(_, status)| status.events_lost).sum());
        // Files in a folder of their own would keep it from being deleted for as long as they are read.
        let unique =
            tempfile::Builder::new().prefix("snapshot-").tempfile_in(std::path::absolute(scratch)?)?;
        let label = unique.path().file_name().unwrap_or_default().to_string_lossy();
        let hold = |file: &Path| Input::open(file).inspect(|_| _ = std::fs::remove_file(file));
        self.prepare_ring(windows, &running);
        for (kind, status) in &running {
            let name = self.name_of(*kind);
            let passing = self.file_in(tracewell_base::folder_of(unique.path()), &label, *kind);
            logger::flush(windows, &name, Some(&*passing).filter(|_| status.properties.is_in_memory()))?;
            if status.properties.is_circular() {
                ring_copy::copy(&self.file(*kind), status.properties.buffer_kb, &passing)?;
            }
            collected.held.push(if passing.exists() {
                hold(&passing)
            } else {
                Input::open(&self.file(*kind))
            }?);
        }
        for file in self.run_down(windows, unique.path(), true, &mut collected.warnings) {
            collected.held.push(hold(&file)?);
        }
        Ok(collected)
    }

    /// Stops one session so that its file holds all that it did.
    fn close(
        &mut self,
        windows: &dyn Windows,
        kind: Kind,
        status: &Status,
        is_hurried: bool,
    ) -> io::Result<()> {
        let (name, file) = (self.name_of(kind), self.file(kind));
        let copy = file.with_extension("copy");
        let mut flushed = Ok(());
        let mut is_copied = false;
        if status.properties.is_in_memory() {
            flushed = logger::flush(windows, &name, Some(&file));
        } else if status.properties.is_circular() && status.properties.is_system_logger() && !is_hurried {
            // Stopping writes the kernel's rundown into the ring.
            let copied = logger::flush(windows, &name, None);
            is_copied =
                copied.and_then(|()| ring_copy::copy(&file, status.properties.buffer_kb, &copy)).is_ok();
        }
        self.events_lost += logger::stop(windows, &name).map_or(status.events_lost, |last| last.events_lost);
        if is_copied && tracewell_base::replace_file(&copy, &file).is_err() {
            _ = std::fs::remove_file(copy);
        }
        flushed
    }

    /// Every session is stopped, even if one could not be saved.
    fn close_all(&mut self, windows: &dyn Windows, running: &[(Kind, Status)]) -> io::Result<()> {
        let is_hurried = windows.interruption() == Some(Interruption::Closing);
        let outcomes: Vec<_> =
            running.iter().map(|(kind, status)| self.close(windows, *kind, status, is_hurried)).collect();
        outcomes.into_iter().collect()
    }

    /// Has a lone session go on in its next file, with no moment lost. It tells whether that worked.
    fn switch_files(&mut self, windows: &dyn Windows, running: &[(Kind, Status)]) -> bool {
        let [(Kind::Main, main)] = running else { return false };
        let next = self.file_in(&self.folder, &(self.part + 1).to_string(), Kind::Main);
        let flags = tracewell_etl::kernel::enable_flags(self.plan.masks);
        if main.properties.is_in_memory()
            || logger::switch_file(windows, &self.name_of(Kind::Main), flags, &next).is_err()
        {
            return false;
        }
        // Flags can name only some of the kernel's events.
        if flags != 0 {
            _ = starting::set_masks(windows, main.handle, self.plan.masks);
        }
        true
    }

    /// Ends this part. The sessions go on with the next, before anything is listed for this one.
    pub fn cut(&mut self, windows: &dyn Windows) -> Result<Collected, Error> {
        let running = self.statuses(windows);
        let lost = running.iter().map(|(_, status)| status.events_lost).sum();
        let mut collected = self.collected(lost);
        collected.files = running.iter().map(|(kind, _)| self.file(*kind)).collect();
        let stem = self.folder.join(self.part.to_string());
        self.prepare_ring(windows, &running);
        if self.switch_files(windows, &running) {
            (self.part, self.lost_before_part) = (self.part + 1, lost);
            self.note()?;
            self.repeat_manifests(windows, running[0].1.handle);
        } else {
            self.close_all(windows, &running)?;
            (self.part, self.events_lost, self.lost_before_part) = (self.part + 1, 0, 0);
            self.open_sessions(windows, &mut collected.warnings)?;
        }
        collected.files.extend(self.run_down(windows, &stem, true, &mut collected.warnings));
        Ok(collected)
    }

    /// Stops the sessions, puts the machine back as it was, and lists what is running.
    pub fn end(&mut self, windows: &dyn Windows, is_recorder: bool) -> io::Result<Collected> {
        let running = self.statuses(windows);
        if windows.interruption() != Some(Interruption::Closing) {
            self.prepare_ring(windows, &running);
        }
        let closed = self.close_all(windows, &running);
        // With no session and no recorder, Windows may have restarted since.
        let is_current = is_recorder || !running.is_empty();
        self.restore(windows, is_current);
        closed?;
        let stem = self.folder.join(self.part.to_string());
        let mut collected = self.collected(self.events_lost);
        collected.files =
            self.kinds().into_iter().map(|kind| self.file(kind)).filter(|file| file.exists()).collect();
        if is_current {
            self.earlier_intervals.clear();
            _ = self.note();
            let has_own_list = matches!(running.first(), Some((Kind::Main, main))
                if main.properties.is_system_logger() && !main.properties.is_in_memory() && !main.properties.is_circular());
            collected.files.extend(self.run_down(windows, &stem, !has_own_list, &mut collected.warnings));
        }
        collected.files.push(self.folder.join(NOTE));
        Ok(collected)
    }

    /// Every log in the folder, with no call to Windows.
    pub fn as_it_lies(&self) -> Collected {
        let mut collected = self.collected(self.events_lost);
        collected.files = logs_in(&self.folder);
        collected.files.push(self.folder.join(NOTE));
        collected
    }
}

/// Ends the recording of a recorder that died, or failed to save, and returns all that it left.
pub fn recover(windows: &dyn Windows, journal: &Path, pid: Option<u32>) -> io::Result<Collected> {
    let Some(mut running) = Running::read(journal) else {
        // The first release noted nothing.
        if let Some(pid) = pid {
            let name = logger::name_of(pid, "");
            if logger::query(windows, &name).is_ok_and(|status| status.properties.is_in_memory()) {
                _ = logger::flush(windows, &name, Some(&journal.join(FROM_MEMORY)));
            }
            ["", rundown::PURPOSE, "triggers"]
                .iter()
                .for_each(|own| _ = logger::stop(windows, &logger::name_of(pid, own)));
        }
        return Ok(Collected { files: logs_in(journal), ..Collected::default() });
    };
    if running.status(windows, Kind::Main).is_some() {
        // Without it, ETW lets no one change the interval.
        _ = windows.enable_privilege("SeSystemProfilePrivilege");
        [rundown::PURPOSE, "triggers"]
            .iter()
            .for_each(|own| _ = logger::stop(windows, &format!("{} {own}", running.name)));
    }
    let warnings = running.end(windows, false)?.warnings;
    Ok(Collected { warnings, ..running.as_it_lies() })
}

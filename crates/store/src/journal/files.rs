//! The files of a journal, and the thread that writes them, so that a slow disk does not hold up a recorder.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};

use tracewell_base::Input;
use tracewell_model::{Manifest, RowBlock};

use super::no_links;
use super::segment::{Description, Heading, MAGIC, Piece, Segment};

pub(super) const GENERATION: &str = "generation";
pub(super) const OPEN_ROWS: &str = "open";
const MOST_HELD: usize = 256;

/// A user id and a group id.
pub type Owner = (u32, u32);

/// Does nothing where files have no such owners.
pub fn give_to(owner: Option<Owner>, file: &File) -> io::Result<()> {
    match owner {
        #[cfg(unix)]
        Some((user, group)) => std::os::unix::fs::fchown(file, Some(user), Some(group)),
        _ => file.metadata().map(drop),
    }
}

pub struct Flush {
    pub generation: u64,
    /// Given if this begins the generation.
    pub heading: Option<Heading>,
    pub manifest: Manifest,
    pub names: Vec<Piece>,
    pub rows: Vec<RowBlock>,
    pub open_rows: Vec<RowBlock>,
}

pub enum Job {
    Flush(Box<Flush>),
    Hand { forget: bool, answer: mpsc::Sender<io::Result<Parts>> },
}

#[derive(Default)]
struct Generation {
    number: u64,
    flushes: u32,
    bytes: u64,
    /// Of its first flush, which holds what it was handed.
    first_bytes: u64,
    open_bytes: u64,
    row_bytes: u64,
}

/// How much a journal holds.
#[derive(Default)]
pub struct Sizes {
    generations: Mutex<VecDeque<Generation>>,
    failure: std::sync::OnceLock<io::Error>,
}

impl Sizes {
    fn generations(&self) -> MutexGuard<'_, VecDeque<Generation>> {
        self.generations.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn on_disk(&self) -> u64 {
        self.generations().iter().map(|generation| generation.bytes + generation.open_bytes).sum()
    }

    /// The most that sealing can need on disk: the finished file, and the rows while they are sorted.
    pub fn to_seal(&self) -> u64 {
        self.generations().iter().map(|generation| 2 * generation.bytes + generation.row_bytes).sum()
    }

    /// Why the journal stopped growing, if it did. What it held until then is intact.
    pub fn failure(&self) -> Option<&io::Error> {
        self.failure.get()
    }

    pub(super) fn added_to(&self, number: u64) -> u64 {
        let generations = self.generations();
        generations
            .back()
            .filter(|last| last.number == number)
            .map_or(0, |last| last.bytes - last.first_bytes)
    }
}

pub struct Files {
    folder: PathBuf,
    ring_bytes: Option<u64>,
    owner: Option<Owner>,
    current: Option<File>,
    /// The folder, locked to show that its writer lives. Not every system can lock one.
    _lock: Option<File>,
    /// Kept open, since the recorded command may clean out the folder that the journal is in.
    held: BTreeMap<u64, File>,
    pub sizes: Arc<Sizes>,
}

pub(super) fn path_of(folder: &Path, generation: u64, extension: &str) -> PathBuf {
    folder.join(format!("{generation:08}.{extension}"))
}

fn input(path: &Path) -> io::Result<Input> {
    Input::from_file(path.display().to_string(), no_links::open(path)?)
}

fn make_folder(folder: &Path, owner: Option<Owner>) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(false).create(folder)?;
    if owner.is_some() {
        // Some file systems have no owners.
        _ = give_to(owner, &no_links::open_folder(folder)?);
    }
    Ok(())
}

impl Files {
    pub fn create(folder: PathBuf, ring_bytes: Option<u64>, owner: Option<Owner>) -> io::Result<Self> {
        make_folder(&folder, owner)?;
        let _lock = no_links::hold_folder(&folder);
        Ok(Self {
            folder,
            ring_bytes,
            owner,
            _lock,
            current: None,
            held: BTreeMap::new(),
            sizes: Arc::default(),
        })
    }

    pub fn serve(mut self, jobs: mpsc::Receiver<Job>) {
        for job in jobs {
            match job {
                Job::Flush(_) if self.sizes.failure().is_some() => {}
                Job::Flush(flush) => _ = self.write(*flush).map_err(|cause| self.sizes.failure.set(cause)),
                Job::Hand { forget, answer } => {
                    let numbers: Vec<_> = self.sizes.generations().iter().map(|known| known.number).collect();
                    let parts = Parts::of(&self.folder, numbers, &self.held);
                    // Before the answer, after which the recorder looks at the sizes again.
                    if forget {
                        self.sizes.generations().clear();
                        self.held.clear();
                    }
                    _ = answer.send(parts);
                }
            }
        }
    }

    fn write(&mut self, flush: Flush) -> io::Result<()> {
        let Flush { generation: number, heading, manifest, names, rows, open_rows } = flush;
        let mut bytes = Vec::new();
        let mut open_bytes = Vec::new();
        if heading.is_some() {
            let file = self.create_file(number, GENERATION)?;
            if self.held.len() < MOST_HELD {
                self.held.insert(number, file.try_clone()?);
            }
            self.current = Some(file);
            self.sizes.generations().push_back(Generation { number, ..Generation::default() });
            bytes.extend_from_slice(MAGIC);
        }
        let flush = self.sizes.generations().back().map_or(0, |last| last.flushes);
        let row_bytes: usize = rows.iter().map(RowBlock::size_bytes).sum();
        let pieces =
            |blocks: Vec<_>| Vec::from_iter(blocks.into_iter().map(|rows| Piece { ids: Vec::new(), rows }));
        Segment::write(
            flush,
            Description { heading, manifest: Some(manifest), tables: Vec::new() },
            &names,
            &mut bytes,
        )?;
        Segment::write(flush, Description::default(), &pieces(rows), &mut bytes)?;
        if !open_rows.is_empty() {
            Segment::write(flush, Description::default(), &pieces(open_rows), &mut open_bytes)?;
        }

        self.make_room((bytes.len() + open_bytes.len()) as u64);
        self.current.as_ref().ok_or(io::ErrorKind::NotFound)?.write_all(&bytes)?;
        if !open_bytes.is_empty() {
            // A new file, since a snapshot may be reading the old one. Renaming over that would force a sync.
            _ = no_links::remove(&path_of(&self.folder, number, OPEN_ROWS));
            self.create_file(number, OPEN_ROWS)?.write_all(&open_bytes)?;
        }
        if let Some(last) = self.sizes.generations().back_mut() {
            last.bytes += bytes.len() as u64;
            last.first_bytes = if flush == 0 { last.bytes } else { last.first_bytes };
            last.open_bytes = last.open_bytes.max(open_bytes.len() as u64);
            last.row_bytes += row_bytes as u64;
            last.flushes += 1;
        }
        Ok(())
    }

    fn create_file(&self, generation: u64, extension: &str) -> io::Result<File> {
        if !self.folder.exists() {
            make_folder(&self.folder, self.owner)?;
        }
        let file = no_links::create(&path_of(&self.folder, generation, extension))?;
        _ = give_to(self.owner, &file);
        Ok(file)
    }

    fn make_room(&mut self, bytes: u64) {
        while self.ring_bytes.is_some_and(|ring_bytes| self.sizes.on_disk() + bytes > ring_bytes) {
            let mut generations = self.sizes.generations();
            let is_not_current = generations.len() > 1;
            let Some(oldest) = generations.pop_front_if(|_| is_not_current) else { break };
            drop(generations);
            remove(&self.folder, oldest.number);
            self.held.remove(&oldest.number);
        }
    }
}

fn remove(folder: &Path, generation: u64) {
    for extension in [GENERATION, OPEN_ROWS] {
        _ = no_links::remove(&path_of(folder, generation, extension));
    }
}

pub(super) fn numbers_in(folder: &Path) -> io::Result<Vec<u64>> {
    let number = |entry: fs::DirEntry| {
        entry.file_name().to_str()?.strip_suffix(GENERATION)?.strip_suffix('.')?.parse::<u64>().ok()
    };
    let mut numbers: Vec<_> = fs::read_dir(folder)?.flatten().filter_map(number).collect();
    numbers.sort_unstable();
    Ok(numbers)
}

/// Whether `path` is the folder of a journal.
pub fn recognises(path: &Path) -> bool {
    numbers_in(path).is_ok_and(|numbers| !numbers.is_empty())
}

/// Whether a recorder is writing to this journal.
pub fn is_growing(folder: &Path) -> bool {
    no_links::is_held(folder)
}

/// Generations of a journal as they were at one moment.
pub struct Parts {
    folder: PathBuf,
    numbers: Vec<u64>,
    /// Held open against a ring that moves on. A journal with more generations opens the rest as it reads.
    held: Vec<Input>,
    pub(super) open_rows: Option<Input>,
    last: Option<Input>,
}

impl Parts {
    pub fn in_folder(folder: &Path) -> io::Result<Self> {
        Self::of(folder, numbers_in(folder)?, &BTreeMap::new())
    }

    fn of(folder: &Path, all: Vec<u64>, files: &BTreeMap<u64, File>) -> io::Result<Self> {
        let open = |number: &u64, extension| match files.get(number).filter(|_| extension == GENERATION) {
            Some(file) => Input::from_file(folder.display().to_string(), file.try_clone()?),
            None => input(&path_of(folder, *number, extension)),
        };
        let mut numbers = Vec::new();
        let mut held = Vec::new();
        for number in all {
            if held.len() < MOST_HELD {
                match open(&number, GENERATION) {
                    Err(cause) if cause.kind() == io::ErrorKind::NotFound => continue,
                    file => held.push(file?),
                }
            }
            numbers.push(number);
        }
        let [last, open_rows] =
            [GENERATION, OPEN_ROWS].map(|extension| open(numbers.last()?, extension).ok());
        Ok(Self { folder: folder.into(), numbers, held, open_rows, last })
    }

    pub(super) fn len(&self) -> usize {
        self.numbers.len()
    }

    pub(super) fn generation(&self, index: usize) -> io::Result<Input> {
        let held = self.last.as_ref().filter(|_| index + 1 == self.len()).or(self.held.get(index));
        held.cloned().map_or_else(|| input(&path_of(&self.folder, self.numbers[index], GENERATION)), Ok)
    }

    /// Deletes these generations.
    pub fn remove(&self) {
        self.numbers.iter().for_each(|&number| remove(&self.folder, number));
    }

    /// Deletes them, and the folder if that leaves it empty.
    pub fn remove_with_folder(&self) {
        self.remove();
        _ = fs::remove_dir(&self.folder);
    }
}

//! Reads a journal as it grows, each flush once, and keeps only the latest of them.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use tracewell_base::Cursor;
use tracewell_model::TraceWriter;

use super::files::{GENERATION, OPEN_ROWS, numbers_in, path_of};
use super::no_links;
use super::read::{Generation, Replay, next_flush};
use super::segment::{MAGIC, Segment, TimedRows};
use crate::read::damaged;
use crate::{Error, Result};

/// The open rows are written just after their flush.
const LOOKS_FOR_OPEN_ROWS: usize = 10;
const BETWEEN_LOOKS: Duration = Duration::from_millis(5);

/// The file of the latest generation.
struct Current {
    number: u64,
    file: File,
    /// The start of a flush whose end is yet to be written.
    unread: Vec<u8>,
    has_flushes: bool,
}

#[derive(Default)]
struct Kept {
    generation: Generation,
    /// The rows of each flush, and the time up to which it wrote.
    flushes: VecDeque<(TimedRows, i64)>,
}

#[derive(Default)]
pub struct Tail {
    folder: PathBuf,
    current: Option<Current>,
    kept: VecDeque<Kept>,
    open_rows: Option<TimedRows>,
    start_ns: i64,
}

fn unreadable() -> Error {
    damaged("the journal", "a part of it cannot be read").into()
}

impl Tail {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, ..Self::default() }
    }

    /// Where the flushes that are kept begin.
    pub fn start_ns(&self) -> i64 {
        self.start_ns
    }

    /// The time up to which it has read.
    pub fn end_ns(&self) -> i64 {
        self.kept.back().map_or(0, |kept| kept.generation.manifest.duration_ns)
    }

    /// Reads what is new, though no more than one generation, and tells whether there was anything.
    pub fn advance(&mut self) -> Result<bool> {
        // They are listed first: once a later one exists, the current one is whole.
        let numbers = numbers_in(&self.folder).unwrap_or_default();
        if self.read_flushes()? {
            return Ok(true);
        }
        let latest = self.current.as_ref().map(|current| current.number);
        let open = |number| Some((number, no_links::open(&path_of(&self.folder, number, GENERATION)).ok()?));
        // A ring may have dropped some since.
        let Some((number, file)) = numbers.into_iter().filter(|&number| Some(number) > latest).find_map(open)
        else {
            return Ok(false);
        };
        self.current = Some(Current { number, file, unread: Vec::new(), has_flushes: false });
        self.read_flushes()
    }

    fn read_flushes(&mut self) -> Result<bool> {
        let Some(Current { number, file, unread, has_flushes }) = &mut self.current else { return Ok(false) };
        file.read_to_end(unread)?;
        let mut rest = match unread.strip_prefix(if *has_flushes { &[][..] } else { MAGIC }) {
            Some(rest) => Cursor::new(rest),
            None if unread.len() < MAGIC.len() => return Ok(false),
            None => return Err(unreadable()),
        };
        let mut latest = None;
        while let Some((names, rows)) = next_flush(&mut rest) {
            if !std::mem::replace(has_flushes, true) {
                self.kept.push_back(Kept::default());
            }
            let Kept { generation, flushes } = self.kept.back_mut().ok_or_else(unreadable)?;
            generation.add_names(names).ok_or_else(unreadable)?;
            generation.names.sort_symbols();
            flushes.push_back((rows.timed_rows().ok_or_else(unreadable)?, generation.manifest.duration_ns));
            latest = Some((rows.flush, unread.len() - rest.rest().len()));
        }
        let Some((flush, read_bytes)) = latest else { return Ok(false) };
        *unread = unread.split_off(read_bytes);
        let path = path_of(&self.folder, *number, OPEN_ROWS);
        let read = |look| {
            std::thread::sleep(if look == 0 { Duration::ZERO } else { BETWEEN_LOOKS });
            let mut bytes = Vec::new();
            no_links::open(&path).ok()?.read_to_end(&mut bytes).ok()?;
            Segment::next(&mut Cursor::new(&bytes)).filter(|rows| rows.flush == flush)?.timed_rows()
        };
        self.open_rows = (0..if self.open_rows.is_some() { LOOKS_FOR_OPEN_ROWS } else { 1 }).find_map(read);
        Ok(true)
    }

    /// Drops the flushes that end by then.
    pub fn forget_until(&mut self, time_ns: i64) {
        for kept in &mut self.kept {
            while let Some((_, end_ns)) = kept.flushes.pop_front_if(|(_, end_ns)| *end_ns <= time_ns) {
                self.start_ns = end_ns;
            }
        }
        while self.kept.len() > 1 && self.kept.pop_front_if(|kept| kept.flushes.is_empty()).is_some() {}
    }

    fn replay(&self, start_ns: i64, open_rows: Option<&TimedRows>) -> Result<TraceWriter> {
        let mut replay = Replay::of_part(start_ns);
        for (position, Kept { generation, flushes }) in self.kept.iter().enumerate() {
            let open_rows = open_rows.filter(|_| position + 1 == self.kept.len());
            let rows = flushes.iter().map(|(rows, _)| rows).chain(open_rows);
            replay.add(generation, rows.cloned().map(Some)).ok_or_else(unreadable)?;
        }
        Ok(replay.writer)
    }

    /// What happened in the time of the flushes that are kept, with intervals cut to that.
    pub fn stretch(&self) -> Result<TraceWriter> {
        self.replay(self.start_ns, self.open_rows.as_ref())
    }

    /// Their rows as they were written. An interval is in the flush in which it ended.
    pub fn rows(&self) -> Result<TraceWriter> {
        self.replay(0, None)
    }
}

//! The journal of a running recording: a folder that always opens as a trace, whenever its writer dies.
//!
//! ```text
//! 00000007.generation   names, rows, names, rows, …   appended to at each flush
//! 00000007.open         rows                          intervals that have not ended; replaced at each flush
//! ```
//!
//! Ids are local to a generation, which begins with the processes that were running. So the recorder forgets
//! its names with each generation, and a ring drops the oldest generation whole. The layout is internal, but
//! every later version must read it: a recording can outlive an upgrade.

mod files;
pub mod no_links;
mod read;
mod segment;
mod tail;

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};

use tracewell_model::tables::{Mapping, Module, Process, Thread};
use tracewell_model::{Id, IdTranslator, ProcessId, Row, RowBlock, ThreadId, TraceWriter};

use files::{Files, Flush, Job};
pub use files::{Owner, Parts, Sizes, give_to, is_growing, recognises};
use segment::{Heading, Piece};
pub use tail::Tail;

const LARGEST_GENERATION: u64 = 8 << 20;
const GENERATIONS_IN_RING: u64 = 8;
/// Rows are counted before they are compressed, so a flush adds far less than this part.
const FLUSHES_TO_AIM: u64 = 4;
/// About what a frame, a stack or a name takes before it is compressed.
const NAME_ROW_BYTES: usize = 24;
/// With these, a generation's names take some tens of megabytes in memory.
const MOST_NEW_TASKS: usize = 10_000;
const MOST_NAMES: usize = 1 << 20;

/// Takes what a [`TraceWriter::for_journal`] holds. A thread of its own compresses and writes it.
pub struct Journal {
    jobs: mpsc::SyncSender<Job>,
    sizes: Arc<Sizes>,
    generation_bytes: u64,
    /// Rows of this size, before compression, are flushed at once.
    flush_bytes: u64,
    written: Written,
}

/// What the current generation holds already.
#[derive(Default)]
struct Written {
    heading: Heading,
    /// Copies of the rows that can change.
    processes: Vec<Process>,
    threads: Vec<Thread>,
    modules: Vec<Module>,
    /// The lengths of the tables that only grow.
    lengths: [usize; 8],
    growing_rows: usize,
}

fn growing_rows(writer: &TraceWriter) -> usize {
    let names = &writer.names;
    names.strings.len() + names.frames.len() + names.mappings.len() + writer.stack_nodes().len()
}

impl Journal {
    /// Makes `folder`. With `ring_bytes`, old generations are dropped so that it holds no more.
    pub fn create(folder: PathBuf, ring_bytes: Option<u64>, owner: Option<Owner>) -> io::Result<Self> {
        let (jobs, queue) = mpsc::sync_channel(2);
        let files = Files::create(folder, ring_bytes, owner)?;
        let sizes = files.sizes.clone();
        std::thread::Builder::new().name("journal".into()).spawn(|| files.serve(queue))?;
        let generation_bytes = ring_bytes.map_or(u64::MAX, |bytes| bytes / GENERATIONS_IN_RING);
        let generation_bytes = generation_bytes.min(LARGEST_GENERATION);
        Ok(Self { jobs, sizes, generation_bytes, flush_bytes: generation_bytes, written: Written::default() })
    }

    /// Has it flushed so often that it does not grow far past `bytes` before its sizes say so.
    pub fn aim_for(&mut self, bytes: u64) {
        self.flush_bytes = self.flush_bytes.min(bytes / FLUSHES_TO_AIM);
    }

    /// As of the last flush that has been written.
    pub fn sizes(&self) -> &Sizes {
        &self.sizes
    }

    /// Whether so many rows wait that a flush should not.
    pub fn wants_flush(&self, writer: &TraceWriter) -> bool {
        let names = &writer.names;
        let new_processes = names.processes.iter().skip(self.written.processes.len());
        let process_bytes: usize =
            new_processes.map(|row| NAME_ROW_BYTES + row.command_line.as_deref().map_or(0, str::len)).sum();
        let new_names = growing_rows(writer).saturating_sub(self.written.growing_rows);
        (writer.row_bytes() + process_bytes + new_names * NAME_ROW_BYTES) as u64 >= self.flush_bytes
    }

    pub fn wants_generation(&self, writer: &TraceWriter) -> bool {
        let names = &writer.names;
        let heading = &self.written.heading;
        let carried = heading.carried_processes.len() + heading.carried_threads.len();
        self.sizes.added_to(heading.generation) >= self.generation_bytes
            || names.processes.len() + names.threads.len() >= carried + MOST_NEW_TASKS
            || writer.stack_nodes().len() + 4 * (names.frames.len() + names.strings.len()) >= MOST_NAMES
    }

    /// `write_open_rows` writes the intervals that have not ended, as they would be if the trace ended now.
    pub fn flush(&mut self, writer: &mut TraceWriter, write_open_rows: impl FnOnce(&mut TraceWriter)) {
        let rows = writer.take_rows();
        write_open_rows(writer);
        let open_rows = writer.take_rows();

        let names = &writer.names;
        let written = &mut self.written;
        let [strings, mappings, frames, symbols, stacks, event_types, kinds, settings] = &mut written.lengths;
        let pieces = vec![
            changed(&names.processes, &mut written.processes),
            changed(&names.threads, &mut written.threads),
            changed(&names.modules, &mut written.modules),
            added(&names.strings, strings),
            added(&names.mappings, mappings),
            added(&names.frames, frames),
            added(&names.frame_symbols, symbols),
            added(writer.stack_nodes(), stacks),
            added(&names.event_types, event_types),
            added(&names.sample_kinds, kinds),
            added(&names.configuration, settings),
            added(&names.diagnostics, &mut 0),
        ];
        written.growing_rows = growing_rows(writer);
        let heading = &mut written.heading;
        let flush = Flush {
            generation: heading.generation,
            heading: (heading.flushes == 0).then(|| heading.clone()),
            manifest: writer.manifest.clone(),
            names: pieces,
            rows,
            open_rows,
        };
        heading.flushes += 1;
        // The thread ends only with this sender, and keeps its failure in `sizes`.
        _ = self.jobs.send(Job::Flush(Box::new(flush)));
    }

    /// Replaces `writer`, which must just have been flushed, with one that knows only these processes and
    /// threads. `carry` translates the ids that the caller holds.
    pub fn next_generation(
        &mut self,
        writer: &mut TraceWriter,
        (processes, threads): (&[ProcessId], &[ThreadId]),
        carry: impl FnOnce(&mut IdTranslator<'_>, &mut TraceWriter),
    ) {
        let earlier = std::mem::replace(writer, TraceWriter::for_journal());
        writer.manifest = earlier.manifest.clone();
        (writer.manifest.records, writer.manifest.lost_events) = (0, 0);
        let names = earlier.into_names();
        let mut ids = IdTranslator::new(&names, writer);
        for &id in processes {
            ids.processes[id] = Some(writer.add_process(names.processes[id].clone()));
        }
        for (row, &id) in writer.names.processes.iter_mut().zip(processes) {
            row.parent = names.processes[id].parent.and_then(|parent| ids.processes[parent]);
            row.end_ns = names.processes[id].end_ns;
        }
        for &id in threads {
            let process = names.threads[id].process.and_then(|process| ids.processes[process]);
            ids.threads[id] = Some(writer.add_thread(Thread { process, ..names.threads[id].clone() }));
        }
        for mapping in &names.mappings {
            if let Some(process) = mapping.process.and_then(|process| ids.processes[process]) {
                let module = ids.module(mapping.module, writer);
                writer.names.mappings.push(Mapping { process: Some(process), module, ..*mapping });
            }
        }
        writer.names.configuration = names.configuration.clone();
        // What has no time holds for the whole recording.
        writer
            .names
            .diagnostics
            .extend(names.diagnostics.iter().filter(|row| row.start_ns.is_none()).cloned());
        let heading = Heading {
            generation: self.written.heading.generation + 1,
            start_ns: writer.manifest.duration_ns,
            carried_processes: processes.iter().map(|id| id.index()).collect(),
            carried_threads: threads.iter().map(|id| id.index()).collect(),
            carried_cpu_ns: writer.names.processes.iter().map(|row| row.cpu_ns.unwrap_or(0)).collect(),
            carried_mappings: writer.names.mappings.len(),
            flushes: 0,
        };
        self.written = Written { heading, ..Written::default() };
        carry(&mut ids, writer);
    }

    /// All that has been flushed. It stays readable while the journal goes on.
    pub fn snapshot(&self) -> io::Result<Parts> {
        self.ask(false)
    }

    /// The same, and the journal forgets it. Any further flush must be of a new generation.
    pub fn cut(&self) -> io::Result<Parts> {
        self.ask(true)
    }

    fn ask(&self, forget: bool) -> io::Result<Parts> {
        let (answer, answered) = mpsc::channel();
        _ = self.jobs.send(Job::Hand { forget, answer });
        answered.recv().map_err(io::Error::other)?
    }
}

fn added<R: Row>(rows: &[R], written: &mut usize) -> Piece {
    let first = std::mem::replace(written, rows.len());
    Piece { ids: (first as i64..rows.len() as i64).collect(), rows: RowBlock::from_rows(&rows[first..]) }
}

fn changed<R: Row + Clone + PartialEq>(rows: &[R], written: &mut Vec<R>) -> Piece {
    let mut piece = Piece { ids: Vec::new(), rows: RowBlock::new(R::TABLE) };
    for (id, row) in rows.iter().enumerate() {
        match written.get_mut(id) {
            Some(known) if known == row => continue,
            Some(known) => known.clone_from(row),
            None => written.push(row.clone()),
        }
        piece.ids.push(id as i64);
        row.encode(&mut piece.rows);
    }
    piece
}

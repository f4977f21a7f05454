//! What the self-test records: steps whose cost the process measures for itself.

mod filler;
mod system;

use std::fs::File;
use std::hint::black_box;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Barrier, Mutex};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

pub const DATA_FILE: &str = "self-test.data";
pub const WRITTEN_BYTES: usize = 4 * BLOCK_BYTES;
pub const LEAKED_BYTES: usize = 8 * BLOCK_BYTES;
/// Large enough for a sampled heap to record each one.
const BLOCK_BYTES: usize = 256 << 10;
const ANSWER_FILE: &str = "answer.json";
const LONGEST_PAUSE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step {
    SpinEarly,
    SpinLong,
    SpinShort,
    Sleep,
    WaitForLock,
    WriteFile,
    Leak,
    LoadLibrary,
}

/// What the workload is told.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Script {
    /// Where it writes its files.
    pub folder: PathBuf,
    /// Before the rest, it spins and then makes a ring of this size wrap.
    pub ring_bytes: Option<u64>,
    /// During the rest, it makes a part of this size fill.
    pub part_bytes: Option<u64>,
    pub steps: Vec<Step>,
    /// It stays until its answer is deleted.
    pub pauses: bool,
}

/// What one step came to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Done {
    pub step: Step,
    /// Its function's name, and where that begins.
    pub function: String,
    pub address: u64,
    pub cpu_ns: u64,
    pub wall_ns: u64,
    pub has_worked: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    pub pid: u32,
    /// The thread that takes the steps.
    pub tid: u32,
    pub done: Vec<Done>,
    /// Where other functions begin that are on the steps' stacks.
    pub other_addresses: Vec<u64>,
}

impl Script {
    pub fn answer_file(&self) -> PathBuf {
        self.folder.join(ANSWER_FILE)
    }
}

pub fn library() -> &'static str {
    system::LIBRARY.to_str().unwrap_or_default()
}

#[inline(never)]
fn spin_for(milliseconds: u64) -> bool {
    let until = system::thread_cpu_time() + Duration::from_millis(milliseconds);
    while system::thread_cpu_time() < until {
        (0..100_000).for_each(|step| _ = black_box(step));
    }
    true
}

#[inline(never)]
fn sleep_for(milliseconds: u64) -> bool {
    std::thread::sleep(Duration::from_millis(milliseconds));
    true
}

#[inline(never)]
fn wait_while_held_for(milliseconds: u64) -> bool {
    let (lock, is_held) = (Mutex::new(()), Barrier::new(2));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let _held = lock.lock();
            is_held.wait();
            sleep_for(milliseconds)
        });
        is_held.wait();
        lock.lock().is_ok()
    })
}

#[inline(never)]
fn write_blocks(folder: &Path) -> bool {
    let write = |mut file: File| {
        (0..WRITTEN_BYTES / BLOCK_BYTES).try_for_each(|_| file.write_all(&vec![1; BLOCK_BYTES]))
    };
    File::create(folder.join(DATA_FILE)).and_then(write).is_ok()
}

#[inline(never)]
fn leak_blocks() -> bool {
    (0..LEAKED_BYTES / BLOCK_BYTES).for_each(|_| system::leak(BLOCK_BYTES));
    true
}

/// Each is one call, which `black_box` keeps from becoming a jump. So it is on the stack, just after its start.
macro_rules! named_functions {
    ($folder:ident; $($step:ident: $name:ident => $call:expr),* $(,)?) => {
        $(
            #[inline(never)]
            fn $name(#[allow(unused_variables)] $folder: &Path) -> bool {
                black_box($call)
            }
        )*

        fn function_of(step: Step) -> (&'static str, fn(&Path) -> bool) {
            match step {
                $(Step::$step => (stringify!($name), $name),)*
            }
        }
    };
}

named_functions!(folder;
    SpinEarly: self_test_spin_early => spin_for(100),
    SpinLong: self_test_spin_long => spin_for(600),
    SpinShort: self_test_spin_short => spin_for(200),
    Sleep: self_test_sleep => sleep_for(200),
    WaitForLock: self_test_wait_for_lock => wait_while_held_for(400),
    WriteFile: self_test_write_file => write_blocks(folder),
    Leak: self_test_leak => leak_blocks(),
    LoadLibrary: self_test_load_library => system::load_library(),
);

#[inline(never)]
fn take(step: Step, folder: &Path) -> Done {
    let (name, function) = function_of(step);
    let (cpu_before, before) = (system::thread_cpu_time(), Instant::now());
    let has_worked = black_box(function)(folder);
    Done {
        step,
        function: name.into(),
        address: function as usize as u64,
        cpu_ns: (system::thread_cpu_time() - cpu_before).as_nanos() as u64,
        wall_ns: before.elapsed().as_nanos() as u64,
        has_worked,
    }
}

pub fn run(script: &Script) -> io::Result<()> {
    let others = [
        spin_for as *const (),
        sleep_for as *const (),
        wait_while_held_for as *const (),
        write_blocks as *const (),
        leak_blocks as *const (),
        take as *const (),
    ];
    let other_addresses = others.map(|function| function.addr() as u64).into();
    let mut answer =
        Answer { pid: std::process::id(), tid: system::main_thread_id(), done: Vec::new(), other_addresses };
    // A recorder reads a program when it first samples it, and may lose samples meanwhile.
    spin_for(20);
    filler::wait_for_recorder();
    if let Some(bytes) = script.ring_bytes {
        answer.done.push(take(Step::SpinEarly, &script.folder));
        filler::fill(bytes);
    }
    std::thread::scope(|scope| {
        if let Some(bytes) = script.part_bytes {
            scope.spawn(move || filler::fill(bytes));
        }
        answer.done.extend(script.steps.iter().map(|&step| take(step, &script.folder)));
    });
    let file = script.answer_file();
    tracewell_base::write_atomically(&file, |file| io::Result::Ok(serde_json::to_writer(file, &answer)?))?;
    let paused = Instant::now();
    while script.pauses && file.exists() && paused.elapsed() < LONGEST_PAUSE {
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(())
}

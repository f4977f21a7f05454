//! Recording on Linux, from perf events.
//!
//! ```text
//! task rings ───► observer ─┐ in time order   ┌─► tasks:  processes, threads, address spaces
//!                           ├───► session ────┤
//! sample rings ─────────────┘                 └─► stacks: unwind, name, store each once
//! ```

mod address_space;
mod binaries;
mod command;
mod diagnostics;
mod observer;
mod os;
mod perf;
mod remedy;
mod session;
mod stacks;
mod tasks;
mod unwind;

use std::io;
use std::os::fd::AsFd;

use rustix::event::{Timespec, epoll};
use tracewell_model::{Machine, Manifest, TraceWriter};

use crate::{Ending, Error, Options, shell_words};
use command::Command;
use perf::Sources;
use session::Session;

pub fn record(options: &Options, writer: &mut TraceWriter) -> Result<Ending, Error> {
    // The events attach to the thread that opens them, and its priority is raised. Neither outlives this one.
    std::thread::scope(|scope| {
        let recorder = std::thread::Builder::new().spawn_scoped(scope, || record_command(options, writer))?;
        recorder.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn record_command(options: &Options, writer: &mut TraceWriter) -> Result<Ending, Error> {
    let period_ns = 1_000_000_000 / u64::from(options.hz);
    let sources = Sources::open(period_ns)?;
    let command_line = shell_words(options.command.iter().map(|word| word.as_encoded_bytes()));
    writer.manifest = manifest(&command_line, period_ns, sources.sample_rings.len());

    let wakers = epoll::create(epoll::CreateFlags::CLOEXEC).map_err(io::Error::from)?;
    let wake_for = |source: std::os::fd::BorrowedFd<'_>| {
        epoll::add(&wakers, source, epoll::EventData::new_u64(0), epoll::EventFlags::IN)
            .map_err(io::Error::from)
    };
    sources.rings().try_for_each(|ring| wake_for(ring.as_fd()))?;

    let mut session = Session::new(sources, period_ns, writer);
    let mut command = Command::start(&options.command)?;
    os::favour_this_thread();
    wake_for(command.as_fd())?;
    session.launched(command.pid(), command_line);

    let mut woken = Vec::with_capacity(64);
    let ending = loop {
        let ending = command.ending()?;
        session.drain();
        if let Some(ending) = ending {
            break ending;
        }
        woken.clear();
        let patience = Timespec::try_from(session.patience()).ok();
        match epoll::wait(&wakers, rustix::buffer::spare_capacity(&mut woken), patience.as_ref()) {
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(error) => return Err(Error::Io(error.into())),
        }
    };
    session.finish(command.pid(), ending);
    Ok(ending)
}

fn manifest(command_line: &str, period_ns: u64, cpus: usize) -> Manifest {
    let (system, memory) = (rustix::system::uname(), rustix::system::sysinfo());
    let flags = ["PROC_THREAD", "LOADER", "PROFILE"].map(String::from).to_vec();
    Manifest {
        source: "recording".into(),
        machine: Machine {
            name: Some(system.nodename().to_string_lossy().into()),
            os: Some(format!("Linux {}", system.release().to_string_lossy())),
            arch: Some(std::env::consts::ARCH.into()),
            cpus: cpus.try_into().ok(),
            memory_bytes: memory.totalram.checked_mul(memory.mem_unit.into()),
        },
        command: Some(command_line.into()),
        requested: flags.clone(),
        enabled: Some(flags),
        sample_interval_ns: Some(period_ns as i64),
        ..Manifest::default()
    }
}

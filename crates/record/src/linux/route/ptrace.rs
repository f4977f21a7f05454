//! Ptrace, for a command. It misses no process, and takes samples too if it has a period.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use super::Route;
use crate::linux::follow::{Duties, Requests, Tracer};
use crate::linux::os;
use crate::linux::rows::Rows;
use crate::linux::scope::Bounds;

pub struct PtraceRoute {
    duties: Duties,
    requests: Requests,
    /// Once there is a command.
    tracer: Option<Tracer>,
}

impl PtraceRoute {
    pub fn new(duties: Duties, requests: Requests) -> Self {
        Self { duties, requests, tracer: None }
    }
}

impl Route for PtraceRoute {
    fn prepare(&mut self, command: &mut std::process::Command) -> io::Result<()> {
        self.tracer = Some(Tracer::start(command, self.duties, self.requests.clone())?);
        Ok(())
    }

    fn wakers(&self) -> Vec<BorrowedFd<'_>> {
        self.tracer.iter().map(AsFd::as_fd).collect()
    }

    fn holds_command(&self) -> bool {
        self.tracer.as_ref().is_none_or(|tracer| !tracer.has_ended())
    }

    fn drain(&mut self, _: &Bounds, rows: &mut Rows) -> u64 {
        for (time_ns, news) in self.tracer.iter().flat_map(Tracer::take_news) {
            rows.add_news(time_ns, news);
        }
        os::monotonic_ns()
    }

    fn can_miss_short_threads(&self) -> bool {
        self.duties.period_ns.is_some()
    }
}

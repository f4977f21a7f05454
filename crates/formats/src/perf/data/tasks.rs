//! The history of processes, threads and their code, from the records that are not samples.

use tracewell_base::{Cursor, FastMap, hex};
use tracewell_model::tables::{Module, Process, Thread};
use tracewell_model::{Code, ModuleId, ProcessId, Region, ThreadId, TraceWriter};

use super::space::{Layers, Space, Target};
use super::stream::{Record, kind};
use crate::perf::names::{FIRST_FALSE_TIME, KERNEL, module_at};

const NO_TASK: u32 = u32::MAX;
/// The low bits of `misc` say whose code a record is about.
const MODE: u16 = 7;
const KERNEL_MODES: [u16; 2] = [1, 4];
/// One bit of `misc` marks an exec in a COMM record, a mapping of data, and a fork that perf made up.
const EXEC: u16 = 1 << 13;
const DATA: u16 = 1 << 13;
const HAS_BUILD_ID: u16 = 1 << 14;
const ANONYMOUS: [&str; 8] =
    ["//anon", "[anon", "/anon_hugepage", "/dev/zero", "/memfd:", "/SYSV", "[heap]", "[stack"];

/// A thread, and the position of its address space, from a time on.
#[derive(Clone, Copy)]
pub struct Tenure {
    since: u64,
    pub thread: ThreadId,
    pub space: usize,
}

struct Program {
    row: ProcessId,
    space: usize,
    has_execed: bool,

    /// The module of its anonymous memory.
    jit: Option<ModuleId>,
}

#[derive(Default)]
pub struct Tasks {
    origin: u64,
    end: u64,
    pub kernel: Space,
    pub spaces: Vec<Space>,
    pub layers: Layers,
    build_ids: FastMap<String, String>,
    programs: FastMap<u32, Program>,
    tenures: FastMap<(u32, u32), Vec<Tenure>>,
}

impl Tasks {
    /// `origin` and `end` are the trace's on the clock of the records, and `build_ids` are by path.
    pub fn new(origin: u64, end: u64, build_ids: FastMap<String, String>) -> Self {
        Self { origin, end, build_ids, ..Self::default() }
    }

    pub fn is_interested_in(record: Record<'_>) -> bool {
        match record.kind {
            kind::MMAP | kind::MMAP2 => record.misc & DATA == 0,
            other => matches!(other, kind::COMM | kind::FORK | kind::EXIT | kind::KSYMBOL),
        }
    }

    #[inline]
    pub fn trace_time(&self, time: u64) -> i64 {
        let time = if time >= FIRST_FALSE_TIME { self.end } else { time };
        time.saturating_sub(self.origin).min(i64::MAX as u64) as i64
    }

    fn observed(&self, time: u64) -> Option<i64> {
        (time > 0).then(|| self.trace_time(time))
    }

    fn start(&mut self, pid: u32, row: Process, space: Space, writer: &mut TraceWriter) -> &mut Program {
        let row = writer.add_process(Process { pid: Some(pid), ..row });
        self.spaces.push(space);
        let program = Program { row, space: self.spaces.len() - 1, has_execed: false, jit: None };
        self.programs.entry(pid).insert(program).into_mut()
    }

    fn program(&mut self, pid: u32, writer: &mut TraceWriter) -> &mut Program {
        if !self.programs.contains_key(&pid) {
            let name = (pid == 0).then(|| "swapper".into());
            return self.start(pid, Process { name, ..Process::default() }, Space::default(), writer);
        }
        self.programs.get_mut(&pid).expect("the pid was just found")
    }

    fn add_thread(&mut self, (pid, tid): (u32, u32), since: u64, writer: &mut TraceWriter) -> Tenure {
        let start_ns = self.observed(since);
        let program = self.program(pid, writer);
        let row = Thread { tid: Some(tid), process: Some(program.row), start_ns, ..Thread::default() };
        let tenure = Tenure { since, thread: writer.add_thread(row), space: program.space };
        self.tenures.entry((pid, tid)).or_default().push(tenure);
        tenure
    }

    /// Who had a pid and tid at a time.
    #[inline]
    pub fn tenure(&mut self, task: (u32, u32), time: u64, writer: &mut TraceWriter) -> Option<Tenure> {
        self.known_tenure(task, time)
            .or_else(|| (task.0 != NO_TASK).then(|| self.add_thread(task, 0, writer)))
    }

    #[inline]
    pub fn known_tenure(&self, task: (u32, u32), time: u64) -> Option<Tenure> {
        let all = self.tenures.get(&task)?;
        all.get(all.partition_point(|tenure| tenure.since <= time).saturating_sub(1)).copied()
    }

    /// Records must come in time order.
    pub fn apply(&mut self, record: Record<'_>, time: u64, writer: &mut TraceWriter) -> Option<()> {
        let mut body = Cursor::new(record.body);
        match record.kind {
            kind::COMM => {
                let task = (body.u32()?, body.u32()?);
                let name = body.utf8();
                if record.misc & EXEC != 0 {
                    self.exec(task.0, time, writer);
                }
                let Some(tenure) = self.tenure(task, time, writer) else { return Some(()) };
                let process = &mut writer.names.processes[self.programs.get(&task.0)?.row];
                if task.0 == task.1 || process.name.is_none() {
                    process.name = Some(name.clone());
                }
                writer.names.threads[tenure.thread].name = Some(name);
            }
            kind::FORK | kind::EXIT => {
                let pid = body.u32()?;
                let parent_pid = body.u32()?;
                let tid = body.u32()?;
                let parent_tid = body.u32()?;
                if record.kind == kind::FORK {
                    self.fork((pid, tid), (parent_pid, parent_tid), time, writer);
                } else if let Some(tenure) = self.tenure((pid, tid), time, writer) {
                    writer.names.threads[tenure.thread].end_ns = self.observed(time);
                    let process = &mut writer.names.processes[self.programs.get(&pid)?.row];
                    if pid == tid || process.end_ns.is_some() {
                        process.end_ns = self.observed(time);
                    }
                }
            }
            kind::KSYMBOL => {
                let start = body.u64()?;
                let size = body.u32()?;
                let is_removal = body.skip(2)?.u16()? & 1 == 1;
                if !is_removal {
                    let module = writer.module(&Module { is_kernel: true, ..Module::at("[bpf]") });
                    let target = Target { module, bias: start, name: Some(writer.name(&body.utf8())) };
                    self.kernel.map(start, start.saturating_add(size.into()), target, time, &mut self.layers);
                }
            }
            _ => self.mmap(record, time, writer)?,
        }
        Some(())
    }

    fn fork(&mut self, task: (u32, u32), parent: (u32, u32), time: u64, writer: &mut TraceWriter) {
        if task.0 == task.1 && task.0 != parent.0 {
            // perf describes a process that was already running as a fork at time zero.
            let source = self.programs.get(&parent.0).filter(|_| time > 0);
            let space = source.map(|source| self.spaces[source.space].forked()).unwrap_or_default();
            let name = source.and_then(|source| writer.names.processes[source.row].name.clone());
            let parent_pid = Some(parent.0).filter(|&pid| pid != NO_TASK);
            let row = Process { parent_pid, name, start_ns: self.observed(time), ..Process::default() };
            if time > 0 || !self.programs.contains_key(&task.0) {
                self.start(task.0, row, space, writer);
            }
        }
        let creator = self.tenures.get(&parent).and_then(|all| all.last());
        let name = creator.and_then(|creator| writer.names.threads[creator.thread].name.clone());
        if time > 0 || !self.tenures.contains_key(&task) {
            let thread = self.add_thread(task, time, writer).thread;
            writer.names.threads[thread].name = name;
        }
    }

    /// The first exec keeps the row of its fork, and each later one starts a row.
    fn exec(&mut self, pid: u32, time: u64, writer: &mut TraceWriter) {
        let start_ns = self.observed(time);
        let main = self.tenure((pid, pid), time, writer);
        let space = self.spaces.len();
        let program = self.program(pid, writer);
        if let Some(main) = main.filter(|_| !std::mem::replace(&mut program.has_execed, true)) {
            (program.space, program.jit) = (space, None);
            self.spaces.push(Space::default());
            self.tenures.entry((pid, pid)).or_default().push(Tenure { since: time, space, ..main });
        } else {
            let Process { parent_pid, parent, .. } = writer.names.processes[program.row];
            let row = Process { parent_pid, parent, start_ns, ..Process::default() };
            self.start(pid, row, Space::default(), writer).has_execed = true;
            self.add_thread((pid, pid), time, writer);
        }
    }

    fn mmap(&mut self, record: Record<'_>, time: u64, writer: &mut TraceWriter) -> Option<()> {
        let mut body = Cursor::new(record.body);
        let pid = body.u32()?;
        let mut start = body.skip(4)?.u64()?;
        let size = body.u64()?;
        let mut offset = body.u64()?;
        let end = start.saturating_add(size);
        let identity = if record.kind == kind::MMAP2 { body.bytes(32)? } else { &[] };
        let path = body.utf8();
        let mut path = path.trim_end_matches(" (deleted)");
        let is_kernel = pid == NO_TASK || KERNEL_MODES.contains(&(record.misc & MODE));
        if path.starts_with(KERNEL) {
            // The offset is the address of `_text`, which old versions of perf do not give as the start.
            start = if (start..end).contains(&offset) { offset } else { start };
            path = KERNEL;
        }
        let build_id = match identity {
            [size, _, _, _, id @ ..] if record.misc & HAS_BUILD_ID != 0 => {
                Some(hex(id.get(..usize::from(*size))?))
            }
            _ => self.build_ids.get(path).cloned(),
        };
        let mut module = Module { build_id, is_kernel, ..module_at(path) };
        let (process, space) = if is_kernel {
            offset = 0;
            (None, None)
        } else {
            let program = self.program(pid, writer);
            (Some(program.row), Some(program.space))
        };
        let is_jit_dump = path.ends_with(".dump") && path.contains("/jit-");
        let is_anonymous =
            !is_kernel && (path.is_empty() || ANONYMOUS.iter().any(|name| path.starts_with(name)));
        let id = if is_anonymous || (is_jit_dump && !is_kernel) {
            // Not interned: it is renamed if the process turns out to write a jitdump file.
            let map = || writer.names.modules.push(Module::at(format!("/tmp/perf-{pid}.map")));
            let id = *self.programs.get_mut(&pid)?.jit.get_or_insert_with(map);
            if is_jit_dump {
                writer.names.modules[id].path = std::mem::take(&mut module.path);
                return Some(());
            }
            offset = start;
            id
        } else {
            writer.module(&module)
        };
        let code = Code::Image { module: id, module_address: offset };
        writer.load(process, Region { start, size: end - start, code }, self.observed(time));
        let target = Target { module: id, bias: start.wrapping_sub(offset), name: None };
        space.map_or(&mut self.kernel, |space| &mut self.spaces[space]).map(
            start,
            end,
            target,
            time,
            &mut self.layers,
        );
        Some(())
    }
}

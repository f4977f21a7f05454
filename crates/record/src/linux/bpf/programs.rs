//! Loads the programs in `bpf/` and talks to them. They are held only by descriptors, so the kernel removes them
//! all when the recorder ends, however it ends.

use std::fmt::Display;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use aya::maps::{Array, HashMap, MapData, RingBuf};
use aya::programs::{Iter, Program, RawTracePoint};
use aya::{Btf, Ebpf, EbpfLoader, Endianness};

use super::names::Namer;
use super::{calls, event, numbering, registers, types};
use crate::Problem;
use crate::flags::{self, Flags};
use crate::linux::scope::Bounds;
use crate::linux::{cpus, perf, procfs, remedy};

static OBJECT: &[u8] = aya::include_bytes_aligned!("../../../bpf/recorder.o");

const KERNELS_TYPES: &str = "/sys/kernel/btf/vmlinux";
const DRAFTS_PER_CPU: u32 = 5;
const MOST_CONNECTIONS: u32 = 16_384;
pub const MOST_SUBMISSIONS: u32 = 16_384;
/// `LISTED` in `bpf/scope.h`.
const LISTED: u64 = 0;
/// In running processes: at least 16 GiB of what they allocate and keep.
const MOST_CHOSEN_BLOCKS: u32 = 1 << 18;
pub const LAYOUT_BYTES: usize = 8 + 48 * 16;
pub const MOST_WITNESSES: usize = 64;
/// `struct known_stack`, in words.
pub type KnownStack = [u64; 4 + 2 * MOST_WITNESSES];

pub struct Settings<'a> {
    pub bounds: &'a Bounds,
    pub flags: &'a Flags,
    pub stacks: &'a Flags,
    pub providers: usize,
    /// A power of two.
    pub ring_bytes: u32,
}

pub struct Programs {
    /// Perf events that programs are attached to, and the attachments.
    held: Vec<OwnedFd>,
    object: Ebpf,
    /// The programs that run on a counter of each CPU, with their numbers.
    pub(super) counted: Vec<(&'static str, perf::Counter, u32)>,
    /// Programs, each with a tracepoint that it runs at.
    attached: Vec<(String, String)>,
}

/// How many events could not be sent, and how many of those may have given memory back.
#[derive(Clone, Copy, Default)]
pub struct Lost {
    pub events: u64,
    pub heap_frees: u64,
    pub page_frees: u64,
}

/// The error and its causes on one line, without the verifier's log.
fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    let lines = causes
        .map(|error| error.to_string().split(". Verifier output").next().unwrap_or_default().to_owned());
    lines
        .reduce(|all, line| if all.contains(&line) { all } else { format!("{all}: {line}") })
        .unwrap_or_default()
}

fn errno_of(error: &(dyn std::error::Error + 'static)) -> Option<i32> {
    std::iter::successors(Some(error), |error| error.source())
        .find_map(|error| error.downcast_ref::<io::Error>()?.raw_os_error())
}

fn refusal(what: impl Display, error: &(dyn std::error::Error + 'static)) -> Problem {
    Problem { cause: format!("{what}: {}", describe(error)), remedy: remedy::for_programs(errno_of(error)) }
}

fn missing(name: &str) -> Problem {
    Problem {
        cause: format!("this build lacks `{name}`"),
        remedy: "Run crates/record/bpf/build.sh, and build again.".into(),
    }
}

fn check_allowed() -> Result<(), Problem> {
    if !remedy::has_capabilities() {
        return Err(refusal("BPF is not allowed", &io::Error::from_raw_os_error(libc::EPERM)));
    }
    if remedy::is_locked_down() {
        return Err(refusal("BPF may not read the kernel", &io::Error::from_raw_os_error(libc::EPERM)));
    }
    let has_btf = std::fs::metadata(KERNELS_TYPES).is_ok_and(|about| about.len() > 0);
    has_btf
        .then_some(())
        .ok_or_else(|| Problem { cause: "the kernel has no BTF".into(), remedy: remedy::for_programs(None) })
}

fn has_cookies() -> bool {
    aya::features().bpf_cookie()
}

/// Gives the programs their constants, and the maps their sizes.
fn load_object(settings: &Settings<'_>) -> Result<Ebpf, Problem> {
    let Settings { bounds, flags, .. } = settings;
    let calls: Vec<u8> = calls::table(flags).into_iter().flat_map(calls::Call::to_bytes).collect();
    let numbers = [
        ("scope", bounds.kind as u32),
        ("pid_namespace", bounds.pid_namespace),
        ("recorder_pid", std::process::id()),
        ("launcher_tid", rustix::thread::gettid().as_raw_pid().cast_unsigned()),
        ("enabled", event::kinds(flags)),
        ("with_stacks", event::kinds(settings.stacks)),
        ("ring_bytes", settings.ring_bytes),
        ("page_bytes", rustix::param::page_size() as u32),
        ("has_cookies", has_cookies().into()),
    ];
    let (mode, mode_mask) = registers::NATIVE_MODE;
    let words = [
        ("cgroup_id", bounds.cgroup_id),
        ("listed_ns", bounds.listed_ns),
        ("native_mode", mode),
        ("native_mode_mask", mode_mask),
    ];
    let [first, second, third, ..] = registers::FUNCTION_ARGUMENTS;
    let function_words = [first, second, third, registers::RESULT].map(u32::from);
    let our_types = std::fs::read(KERNELS_TYPES).ok().and_then(|whole| types::only_ours(&whole));
    let our_types = our_types.and_then(|types| Btf::parse(&types, Endianness::default()).ok());
    let mut loader = EbpfLoader::new();
    if our_types.is_some() {
        loader.btf(our_types.as_ref());
    }
    numbers.iter().for_each(|(name, value)| _ = loader.override_global(name, value, true));
    words.iter().for_each(|(name, value)| _ = loader.override_global(name, value, true));

    let highest_cpu = cpus::present().into_iter().max().unwrap_or(0);
    let has_rings = flags.has(flags::FILE_IO) || flags.has(flags::NETWORKTRACE);
    let probes_allocators = flags.has(flags::HEAP) && !bounds.members.is_empty();
    loader
        .override_global("register_words", &registers::FOR_PROGRAMS[..], true)
        .override_global("function_words", &function_words[..], true)
        .override_global("calls", &calls[..], true)
        .map_max_entries("chosen_blocks", if probes_allocators { MOST_CHOSEN_BLOCKS } else { 1 })
        .map_max_entries("events", settings.ring_bytes)
        .map_max_entries("drafts", (u32::from(highest_cpu) + 1) * DRAFTS_PER_CPU)
        .map_max_entries("layouts", settings.providers.max(1) as u32)
        .map_max_entries("submissions", if has_rings { MOST_SUBMISSIONS } else { 1 })
        .map_max_entries("clients", if flags.has(flags::DISPATCHER) { MOST_CONNECTIONS } else { 1 })
        .map_max_entries("connections", if flags.has(flags::NETWORKTRACE) { MOST_CONNECTIONS } else { 1 });
    loader.load(OBJECT).map_err(|error| refusal("cannot load the BPF programs", &error))
}

impl Programs {
    /// Starts following processes. The ring holds what they send. A command must be launched by this thread.
    pub fn load(settings: &Settings<'_>) -> Result<(Self, RingBuf<MapData>), Problem> {
        check_allowed()?;
        let mut object = load_object(settings)?;
        let ring =
            object.take_map("events").and_then(|map| map.try_into().ok()).ok_or_else(|| missing("events"))?;

        let mut programs = Self { held: Vec::new(), object, counted: Vec::new(), attached: Vec::new() };
        let mut members: HashMap<_, u32, u64> = programs.map("members")?;
        for pid in &settings.bounds.members {
            members.insert(pid, LISTED, 0).map_err(|error| refusal("cannot list the processes", &error))?;
        }
        programs.attach("on_new_task", "task_newtask")?;
        programs.attach("on_exec", "sched_process_exec")?;
        programs.attach("on_exit", "sched_process_exit")?;
        // Before Linux 6.10 there is none, and what a process used is divided among its programs less exactly.
        _ = programs.attach("before_exec", "sched_prepare_exec");
        if !settings.flags.has(flags::CSWITCH) {
            programs.attach("on_last_switch", "sched_switch")?;
        }
        Ok((programs, ring))
    }

    fn map<'a, M: TryFrom<&'a mut aya::maps::Map>>(&'a mut self, name: &str) -> Result<M, Problem> {
        self.object.map_mut(name).and_then(|map| map.try_into().ok()).ok_or_else(|| missing(name))
    }

    /// A program is verified when it is first needed.
    fn program(&mut self, name: &str) -> Result<&mut Program, Problem> {
        let program = self.object.program_mut(name).ok_or_else(|| missing(name))?;
        let loaded = match &mut *program {
            program if program.fd().is_ok() => Ok(()),
            Program::RawTracePoint(program) => program.load(),
            Program::TracePoint(program) => program.load(),
            Program::PerfEvent(program) => program.load(),
            Program::UProbe(program) => program.load(),
            Program::Iter(program) => program
                .load("task", &Btf::from_sys_fs().map_err(|error| refusal("cannot read the BTF", &error))?),
            _ => return Err(missing(name)),
        };
        if let (Err(error), Some(_)) = (&loaded, std::env::var_os("TRACEWELL_BPF_LOG")) {
            eprintln!("{error}");
        }
        loaded.map_err(|error| refusal(format_args!("the kernel refused the program {name}"), &error))?;
        Ok(program)
    }

    /// Tells whether the kernel has that tracepoint. Does nothing if the program is attached there already.
    pub(super) fn attach_if_there(&mut self, name: &str, tracepoint: &str) -> Result<bool, Problem> {
        let pair = (name.to_owned(), tracepoint.to_owned());
        if self.attached.contains(&pair) {
            return Ok(true);
        }
        let program: &mut RawTracePoint = self.program(name)?.try_into().map_err(|_| missing(name))?;
        match program.attach(tracepoint) {
            Ok(_) => self.attached.push(pair),
            Err(error) if errno_of(&error) == Some(libc::ENOENT) => return Ok(false),
            Err(error) => {
                return Err(refusal(format_args!("cannot use the tracepoint {tracepoint}"), &error));
            }
        }
        Ok(true)
    }

    pub(super) fn attach(&mut self, name: &str, tracepoint: &str) -> Result<(), Problem> {
        self.attach_if_there(name, tracepoint)?.then_some(()).ok_or_else(|| Problem {
            cause: format!("the kernel has no tracepoint {tracepoint}"),
            remedy: remedy::for_programs(None),
        })
    }

    pub fn can_load(&mut self, name: &str) -> bool {
        self.program(name).is_ok()
    }

    /// Runs a program whenever `event` fires. The program learns `number`.
    pub fn attach_to_event(&mut self, name: &str, event: OwnedFd, number: u32) -> Result<(), Problem> {
        self.program(name)?;
        let program = self.object.program(name).ok_or_else(|| missing(name))?;
        let code = program.fd().map_err(|_| missing(name))?.as_fd();
        let link = match self.object.map("attachment") {
            Some(aya::maps::Map::PerCpuArray(map)) if !has_cookies() => numbering::link_through_preamble(
                code,
                program.prog_type(),
                event.as_fd(),
                number,
                map.fd().as_fd(),
            ),
            _ => numbering::link(code, event.as_fd(), number),
        };
        let link = link.and_then(|link| perf::enable(&event).map(|()| link));
        self.held.extend([link.map_err(|error| refusal("cannot attach to a perf event", &error))?, event]);
        Ok(())
    }

    pub fn set_layout(&mut self, provider: u32, layout: [u8; LAYOUT_BYTES]) -> Result<(), Problem> {
        let mut layouts: Array<_, [u8; LAYOUT_BYTES]> = self.map("layouts")?;
        layouts.set(provider, layout, 0).map_err(|error| refusal("cannot describe a provider", &error))
    }

    pub fn take_map<K: aya::Pod, V: aya::Pod>(&mut self, name: &str) -> Option<HashMap<MapData, K, V>> {
        self.object.take_map(name)?.try_into().ok()
    }

    pub fn take_namer(&mut self) -> Option<Namer> {
        const NAME: &str = "name_address";
        let program = RawTracePoint::from_program_info(self.program(NAME).ok()?.info().ok()?, NAME.into());
        Namer::new(program.ok()?, self.object.take_map("kernel_name")?.try_into().ok()?)
    }

    /// An event for each recorded thread.
    pub fn list_threads(&mut self) -> Result<Vec<u8>, Problem> {
        const NAME: &str = "list_threads";
        let failed = |error: &(dyn std::error::Error + 'static)| refusal("cannot list threads", error);
        let program: &mut Iter = self.program(NAME)?.try_into().map_err(|_| missing(NAME))?;
        let link =
            program.attach().and_then(|link| program.take_link(link)).map_err(|error| failed(&error))?;
        let mut events = Vec::new();
        link.into_file()
            .map_err(|error| failed(&error))?
            .read_to_end(&mut events)
            .map_err(|error| failed(&error))?;
        Ok(events)
    }

    /// Each event carries the first count too.
    pub fn lost(&mut self) -> Lost {
        let counts = self.map::<Array<_, [u64; 3]>>(".data.lost").ok().and_then(|lost| lost.get(&0, 0).ok());
        let [events, heap_frees, page_frees] = counts.unwrap_or_default();
        Lost { events, heap_frees, page_frees }
    }

    /// How often the kernel did not run a program, since it was running on that CPU already.
    pub fn skipped(&self) -> u64 {
        let skipped = |(_, program): (_, &Program)| {
            let about = std::fs::read_to_string(format!(
                "/proc/self/fdinfo/{}",
                program.fd().ok()?.as_fd().as_raw_fd()
            ));
            procfs::field(&about.ok()?, "recursion_misses")
        };
        self.object.programs().filter_map(skipped).sum()
    }
}

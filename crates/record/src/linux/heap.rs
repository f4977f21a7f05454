//! Samples heaps by bytes: a launched command's through a preloaded library, a running process's through probes on
//! its allocator. The second traps at every call, and so costs far more.

use std::ffi::OsString;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::binaries::HEAP_SAMPLER;
use super::bpf::Programs;
use super::perf::Target;
use super::providers::{Point, find_functions};
use super::{procfs, remedy};
use crate::Problem;

static LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libtracewell-heap.so"));

/// In the order of `enum role` in `bpf/heap.h`.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Notes,
    Frees,
    TakesFirst,
    TakesProduct,
    Moves,
    TakesSecond,
    StoresThird,
}

/// Frees come first, so that no block is chosen whose free could be missed.
const ALLOCATOR: [(&str, Role); 13] = [
    ("free", Role::Frees),
    ("free_sized", Role::Frees),
    ("dallocx", Role::Frees),
    ("sdallocx", Role::Frees),
    ("tc_free_sized", Role::Frees),
    // Each form of `operator delete`, for an allocator whose `new` calls its `malloc`.
    ("_ZdlPv*", Role::Frees),
    ("_ZdaPv*", Role::Frees),
    ("realloc", Role::Moves),
    ("malloc", Role::TakesFirst),
    ("calloc", Role::TakesProduct),
    ("aligned_alloc", Role::TakesSecond),
    ("memalign", Role::TakesSecond),
    ("posix_memalign", Role::StoresThird),
];

fn probe(
    point: &Point,
    program: &str,
    role: Role,
    target: Target<'_>,
    cpu: Option<u16>,
    programs: &mut Programs,
) -> Result<(), Problem> {
    let event = point.open(target, cpu).map_err(|cause| remedy::probe_refused(&cause))?;
    programs.attach_to_event(program, event, role as u32)
}

/// The library, in a folder that goes when the recording ends.
pub struct Preload(TempDir);

impl Preload {
    fn write() -> std::io::Result<Self> {
        // A command that runs as another user must be able to load it.
        let folder = tempfile::Builder::new()
            .prefix("tracewell-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()?;
        if rustix::fs::statvfs(folder.path())?.f_flag.contains(rustix::fs::StatVfsMountFlags::NOEXEC) {
            return Err(std::io::Error::other("the temporary folder is mounted noexec"));
        }
        let preload = Self(folder);
        std::fs::write(preload.path(), LIBRARY)?;
        for path in [&preload.path(), preload.0.path()] {
            std::fs::set_permissions(path, Permissions::from_mode(0o755))?;
        }
        Ok(preload)
    }

    pub fn new(cpu: Option<u16>, programs: &mut Programs) -> Result<Self, Problem> {
        let unusable = |cause: String| Problem {
            cause: format!("cannot prepare the library that samples heaps: {cause}"),
            remedy: "Set TMPDIR to a folder that programs may be run from.".into(),
        };
        let preload = Self::write().map_err(|cause| unusable(cause.to_string()))?;
        for point in find_functions(&preload.path(), "tracewell_heap_note", false).map_err(unusable)? {
            probe(&point, "on_allocator", Role::Notes, Target::Everything, cpu, programs)?;
        }
        Ok(preload)
    }

    fn path(&self) -> PathBuf {
        self.0.path().join(HEAP_SAMPLER)
    }

    /// Goes before the user's own, so that it also sees an allocator that they preload.
    pub fn apply(&self, command: &mut std::process::Command) {
        // AddressSanitizer would refuse to run after another library.
        for (name, first) in
            [("LD_PRELOAD", self.path().into()), ("ASAN_OPTIONS", OsString::from("verify_asan_link_order=0"))]
        {
            let parts: Vec<OsString> = [first].into_iter().chain(std::env::var_os(name)).collect();
            command.env(name, parts.join(":".as_ref()));
        }
    }
}

/// Probes this process alone, in whichever of its binaries have an allocator.
pub fn attach(pid: u32, programs: &mut Programs) -> Result<(), Problem> {
    let mut binaries = procfs::Maps::read(pid, pid).code;
    binaries.retain(|mmap| {
        mmap.inode != 0
            && !mmap.path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"ld-"))
    });
    binaries.dedup_by_key(|mmap| mmap.inode);
    let mut probed = Vec::<Point>::new();
    for mmap in binaries {
        // This reaches a binary that was deleted, or lies in a container.
        let path = Path::new("/proc").join(format!("{pid}/map_files/{:x}-{:x}", mmap.start, mmap.end));
        let find = |name, at_return| find_functions(&path, name, at_return).unwrap_or_default();
        for (name, role) in if find("malloc", false).is_empty() { &[][..] } else { &ALLOCATOR } {
            let returns = if *role == Role::Frees { Vec::new() } else { find(name, true) };
            let ends = returns.into_iter().map(|point| (point, "on_allocator_return"));
            for (point, program) in
                ends.chain(find(name, false).into_iter().map(|point| (point, "on_allocator")))
            {
                if !probed.iter().any(|known| known.is_at(&point)) {
                    probe(&point, program, *role, Target::Process(pid), None, programs)?;
                    probed.push(point);
                }
            }
        }
    }
    match probed.is_empty() {
        false => Ok(()),
        true => Err(Problem {
            cause: format!("no binary of the process {pid} names a `malloc`"),
            remedy: "Keep its symbols, or see its pages in `net_virtual`.".into(),
        }),
    }
}

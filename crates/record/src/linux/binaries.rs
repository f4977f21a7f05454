//! Keeps hold of the binaries that processes map, since builds delete and replace them within milliseconds.
//!
//! A binary is opened when it is first mapped, which keeps its content through a deletion or a rename. Most
//! are read only if a sample lands in them. Whatever is read is checked to be what the process ran.

use std::cell::{Cell, OnceCell};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use foldhash::HashMap;
use tracewell_symbols::HeldBinary;
use tracewell_symbols::elf::{Elf, GoTable, SYSTEM_DEBUG_FOLDER, Variables};
use tracewell_unwind::Code;

use super::changes::Mmap;
use super::{os, procfs};

/// Limits on the binaries that are kept although no running process maps them.
const MOST_IDLE: usize = 256;
const MOST_IDLE_BYTES: u64 = 2 << 30;
/// A file of the user's own that is no larger is read at once: holding it open is no defence against `cp`.
const READ_AT_ONCE_BYTES: u64 = 16 << 20;
const VDSO: &str = "[vdso]";
pub const HEAP_SAMPLER: &str = "libtracewell-heap.so";

/// Tells whether a file was written to.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Stamp {
    bytes: u64,
    modified: SystemTime,
}

impl Stamp {
    fn of(file: &File) -> Option<Self> {
        let metadata = file.metadata().ok()?;
        Some(Self { bytes: metadata.len(), modified: metadata.modified().ok()? })
    }
}

#[derive(Default)]
enum Content {
    File(File, Stamp),
    Vdso,
    /// Generated at run time.
    #[default]
    Memory,
    Gone,
}

/// What a binary runs, where its stacks need more than its unwind tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Go,
    Python,
    Java,
    Node,
}

impl Language {
    fn of_file(path: &str) -> Option<Self> {
        let name = path.rsplit('/').next()?;
        let version = name.trim_start_matches("lib").strip_prefix("python");
        let is_python = version.is_some_and(|version| version.is_empty() || version.starts_with('3'));
        match name {
            "libjvm.so" => Some(Self::Java),
            "node" | "nodejs" => Some(Self::Node),
            _ if name.starts_with("libnode.so") => Some(Self::Node),
            _ => is_python.then_some(Self::Python),
        }
    }
}

#[derive(Default)]
pub struct Binary {
    /// Tells binaries apart; 0 for memory that has no name.
    pub number: u64,
    pub path: PathBuf,
    pub is_heap_sampler: bool,
    pub language: Option<Language>,
    content: Content,
    code: OnceCell<Option<Code>>,
    variables: OnceCell<Option<Variables>>,
    last_mapped: Cell<u64>,
}

impl Binary {
    pub fn is_anonymous(&self) -> bool {
        self.number == 0
    }

    pub fn is_loader(&self) -> bool {
        self.path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"ld-"))
    }

    pub fn is_interpreter(&self) -> bool {
        self.language.is_some_and(|language| language != Language::Go)
    }

    pub fn file(&self) -> Option<&File> {
        if let Content::File(file, _) = &self.content { Some(file) } else { None }
    }

    pub fn code(&self) -> Option<&Code> {
        self.code.get_or_init(|| self.read()).as_ref()
    }

    pub fn variables(&self) -> Option<&Variables> {
        self.variables.get_or_init(|| Variables::read(self.file()?).filter(|_| !self.is_gone())).as_ref()
    }

    fn read(&self) -> Option<Code> {
        let mut elf = match &self.content {
            Content::File(file, _) => Elf::from_file(file).ok().filter(|_| !self.is_gone())?,
            Content::Vdso => Elf::from_bytes(os::vdso()?).ok()?,
            Content::Memory | Content::Gone => return None,
        };
        elf.use_debug_file(&self.path, &[Path::new(SYSTEM_DEBUG_FOLDER)]);
        Some(Code::new(elf))
    }

    /// Whether the content that was mapped can no longer be read.
    pub fn is_gone(&self) -> bool {
        match &self.content {
            Content::File(file, stamp) => Stamp::of(file) != Some(*stamp),
            content => matches!(content, Content::Gone),
        }
    }

    pub fn has_code_at(&self, file_offset: u64, expected: &[u8]) -> bool {
        let mut found = vec![0; expected.len()];
        match &self.content {
            Content::File(file, _) => {
                file.read_exact_at(&mut found, file_offset).is_ok() && found == expected
            }
            Content::Vdso => os::vdso()
                .and_then(|image| image.get(file_offset as usize..))
                .is_some_and(|code| code.starts_with(expected)),
            Content::Memory | Content::Gone => false,
        }
    }

    fn bytes(&self) -> u64 {
        if let Content::File(_, stamp) = &self.content { stamp.bytes } else { 0 }
    }
}

#[derive(Default)]
pub struct Binaries {
    /// By device, inode, the inode's generation, and path.
    known: HashMap<([u64; 3], PathBuf), Rc<Binary>>,
    anonymous: Rc<Binary>,
    mappings_seen: u64,
}

impl Binaries {
    /// The binary of a mapping made at `when`.
    pub fn get(&mut self, mmap: &Mmap, when: SystemTime) -> Rc<Binary> {
        // The offsets in that file would mean something else in each process.
        if mmap.is_dotnet_code() || mmap.inode == 0 && mmap.path != Path::new(VDSO) {
            return self.anonymous.clone();
        }
        let key = ([mmap.device, mmap.inode, mmap.inode_generation], mmap.path.clone());
        let binary = self.known.get(&key).filter(|known| !known.is_gone()).cloned().unwrap_or_else(|| {
            let binary =
                Rc::new(open(mmap, when, procfs::folder_of(mmap.pid).as_deref(), self.mappings_seen + 1));
            self.known.insert(key, binary.clone());
            self.trim();
            binary
        });
        self.mappings_seen += 1;
        binary.last_mapped.set(self.mappings_seen);
        binary
    }

    /// Those that frames lie in. Each is opened anew, so that another thread can read it.
    pub fn held(&self) -> Vec<HeldBinary> {
        let held = |binary: &Rc<Binary>| {
            let file = binary.file()?;
            let build_id = tracewell_base::hex(binary.code.get()?.as_ref()?.elf.build_id.as_ref()?);
            let file = File::open(format!("/proc/self/fd/{}", file.as_raw_fd())).ok()?;
            Some(HeldBinary { build_id, file: file.into() })
        };
        self.known.values().filter_map(held).collect()
    }

    fn trim(&mut self) {
        let is_idle = |binary: &Rc<Binary>| Rc::strong_count(binary) == 1;
        let idle = self.known.values().filter(|binary| is_idle(binary));
        let mut idle: Vec<_> = idle.map(|binary| (binary.last_mapped.get(), binary.bytes())).collect();
        idle.sort_unstable_by(|a, b| b.cmp(a));
        let mut bytes_kept = 0;
        let newest_to_drop = idle.iter().enumerate().find(|&(kept, &(_, bytes))| {
            bytes_kept += bytes;
            kept >= MOST_IDLE || bytes_kept > MOST_IDLE_BYTES
        });
        if let Some((_, &(cutoff, _))) = newest_to_drop {
            self.known.retain(|_, binary| !is_idle(binary) || binary.last_mapped.get() > cutoff);
        }
    }
}

fn open(mmap: &Mmap, when: SystemTime, process: Option<&Path>, number: u64) -> Binary {
    let name = mmap.path.to_string_lossy();
    let name = name.strip_suffix(" (deleted)").unwrap_or(&name);
    let content = match open_file(mmap, when, process) {
        Some((file, stamp)) => Content::File(file, stamp),
        None if name == VDSO => Content::Vdso,
        None if ["/memfd:", "/dev/zero", "/SYSV"].iter().any(|prefix| name.starts_with(prefix)) => {
            Content::Memory
        }
        None => Content::Gone,
    };
    let is_heap_sampler = name.ends_with(HEAP_SAMPLER);
    let is_go = matches!(&content, Content::File(file, _) if GoTable::is_in(file));
    let binary = Binary {
        number,
        path: name.into(),
        is_heap_sampler,
        language: if is_go { Some(Language::Go) } else { Language::of_file(name) },
        content,
        ..Binary::default()
    };
    if binary.bytes() <= READ_AT_ONCE_BYTES
        && !["/usr/", "/lib", VDSO].iter().any(|prefix| name.starts_with(prefix))
    {
        binary.code();
    }
    binary
}

/// Before Linux 6.8, a mapping has the inode of the file beneath an overlay. So its path must do, if nothing has taken that since.
fn is_overlay_of(file: &File, mmap: &Mmap, when: SystemTime) -> bool {
    let is_on_overlay =
        rustix::fs::fstatfs(file).is_ok_and(|system| system.f_type == libc::OVERLAYFS_SUPER_MAGIC);
    let has_its_name = || {
        let path = std::fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()));
        path.is_ok_and(|path| path.file_name() == mmap.path.file_name())
    };
    let changed = |found: std::fs::Metadata| {
        SystemTime::UNIX_EPOCH.checked_add(Duration::new(found.ctime() as u64, found.ctime_nsec() as u32))
    };
    is_on_overlay
        && has_its_name()
        && file.metadata().ok().and_then(changed).is_some_and(|changed| changed <= when)
}

fn open_file(mmap: &Mmap, when: SystemTime, process: Option<&Path>) -> Option<(File, Stamp)> {
    let relative = mmap.path.strip_prefix("/").ok()?;
    // The process's own view comes first, for containers; only root may open `map_files`.
    let through_process = process.into_iter().flat_map(|process| {
        let mapped = format!("map_files/{:x}-{:x}", mmap.start, mmap.end);
        [
            (process.join(mapped), true),
            (process.join("root").join(relative), true),
            (process.join("exe"), false),
        ]
    });
    through_process.chain([(mmap.path.clone(), false)]).find_map(|(path, is_its_view)| {
        path.metadata().is_ok_and(|found| found.is_file()).then_some(())?;
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()?;
        // Device numbers are no help: overlayfs and btrfs report other ones than the mapping has.
        let found = file.metadata().ok().filter(|found| found.is_file())?;
        (found.ino() == mmap.inode || is_its_view && is_overlay_of(&file, mmap, when)).then_some(())?;
        let stamp = Stamp::of(&file)?;
        let was_rewritten = when < stamp.modified && stamp.modified <= SystemTime::now();
        (!was_rewritten).then_some((file, stamp))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn idle_binaries_are_dropped_and_mapped_ones_kept() {
        let mut binaries = Binaries::default();
        let folder = tempfile::tempdir().unwrap();
        let mut map = |number: usize| {
            let path = folder.path().join(number.to_string());
            let inode =
                File::options().create(true).append(true).open(&path).unwrap().metadata().unwrap().ino();
            let mmap = Mmap {
                pid: 1,
                start: 0,
                end: 1,
                file_offset: 0,
                device: 0,
                inode,
                inode_generation: 0,
                path,
            };
            binaries.get(&mmap, SystemTime::now())
        };
        let in_use = map(0);
        let idle = Rc::downgrade(&map(1));
        (2..3 * MOST_IDLE).for_each(|number| drop(map(number)));
        assert!(Rc::ptr_eq(&in_use, &map(0)));
        assert!(idle.upgrade().is_none());
        assert_eq!(binaries.known.len(), MOST_IDLE + 2);
    }
}

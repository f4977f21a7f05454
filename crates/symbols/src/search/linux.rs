//! Where the symbols of Linux code can be: ELF files and their debug files, kallsyms, and what JITs write.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use tracewell_base::hex;

use super::Search;
use crate::attempt::{Attempt, note, try_file};
use crate::elf::{Elf, SYSTEM_DEBUG_FOLDER, Supplement, add_dwarf};
use crate::paths::{file_name, local_path};
use crate::{Binary, KernelPlace, KernelSymbols, Symbol, jit};

type Names = Vec<Vec<Symbol>>;

/// perf keeps copies of what it sampled.
pub fn perfs_copies(build_id: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let parts =
        build_id.split_at_checked(2).filter(|_| build_id.bytes().all(|digit| digit.is_ascii_hexdigit()));
    let folder = std::env::home_dir()
        .zip(parts)
        .map(|(home, (first, rest))| home.join(".debug/.build-id").join(first).join(rest));
    folder
        .into_iter()
        .flat_map(|folder| ["elf", "vdso"].map(|name| folder.join(name)))
        .filter(|path| path.is_file())
}

/// Older versions of perf pad a short build id with zeros.
fn is_same_build(found: &str, wanted: &str) -> bool {
    !found.is_empty()
        && wanted.strip_prefix(found).is_some_and(|rest| rest.bytes().all(|digit| digit == b'0'))
}

impl Search {
    pub(super) fn resolve_linux(
        &self,
        binary: &Binary<'_>,
        addresses: &[u64],
        log: &mut Vec<Attempt>,
    ) -> Option<Names> {
        let name = file_name(binary.path).unwrap_or_default();
        let is_hex = |id: &str| id.len() > 2 && id.bytes().all(|digit| digit.is_ascii_hexdigit());
        let binary = &Binary { build_id: binary.build_id.filter(|id| is_hex(id)), ..*binary };
        if let Some(place) = binary.kernel {
            self.kernel(binary, place, addresses, log)
        } else if name.starts_with("perf-") && name.ends_with(".map") {
            self.jit(binary, log, |file| jit::read_perf_map(file, addresses))
        } else if name.starts_with("jit-") && name.ends_with(".dump") {
            self.jit(binary, log, |file| jit::read_jitdump(file, addresses))
        } else {
            self.elf(binary, addresses, log)
        }
    }

    fn jit(
        &self,
        binary: &Binary<'_>,
        log: &mut Vec<Attempt>,
        read: impl Fn(File) -> Result<Names, String>,
    ) -> Option<Names> {
        let name = file_name(binary.path)?;
        let original = local_path(binary.path).filter(|_| self.recorded_here.is_some()).map(Path::to_owned);
        self.folders()
            .map(|folder| folder.join(name))
            .chain(original)
            .find_map(|path| try_file(&path, log, &read))
    }

    /// A list serves if its kernel lay where the trace's did. The running kernel's also serves after a restart,
    /// if it is the same build; its modules will have moved.
    fn kernel(
        &self,
        binary: &Binary<'_>,
        place: KernelPlace,
        addresses: &[u64],
        log: &mut Vec<Attempt>,
    ) -> Option<Names> {
        let notes = std::fs::read("/sys/kernel/notes").map(|notes| hex(&notes)).unwrap_or_default();
        let is_running_build = binary.build_id.map(|id| notes.contains(id));
        let is_main = place.address == place.kernel_address;
        let read = |file: File, may_have_moved: bool| {
            let symbols = KernelSymbols::read(BufReader::new(file)).map_err(|cause| cause.to_string())?;
            let starts: Vec<u64> =
                ["_text", "_stext"].iter().filter_map(|name| symbols.address_of(name)).collect();
            let base = match starts.first() {
                None => {
                    return Err(
                        "it shows no addresses; reading them needs root, or kernel.kptr_restrict 0".into()
                    );
                }
                Some(_) if starts.contains(&place.kernel_address) => place.address,
                Some(&start) if may_have_moved => start,
                Some(_) => return Err("it is of another kernel, or another boot".into()),
            };
            Ok(addresses.iter().map(|address| symbols.lookup(base.wrapping_add(*address))).collect())
        };
        let given = self
            .folders()
            .find_map(|folder| try_file(&folder.join("kallsyms"), log, |file| read(file, false)));
        given.or_else(|| {
            try_file(Path::new("/proc/kallsyms"), log, |file| match (is_main, is_running_build) {
                (true, Some(true)) => read(file, true),
                (true, Some(false)) => Err("the running kernel is another build".into()),
                _ if self.recorded_here.is_some() => read(file, false),
                _ => Err("the trace is from another machine".into()),
            })
        })
    }

    fn read_elf(&self, file: File, build_id: Option<&str>) -> Result<(Elf, File), String> {
        let elf = Elf::from_file(&file).map_err(|cause| cause.to_string())?;
        let found = elf.build_id.as_deref().map(hex).unwrap_or_default();
        let changed = file.metadata().and_then(|about| about.modified()).ok();
        match build_id {
            Some(wanted) if is_same_build(&found, wanted) => Ok((elf, file)),
            Some(wanted) => {
                Err(format!("it does not match: its build id is {found}, and the trace's {wanted}"))
            }
            None if self.recorded_here.is_none() => {
                Err("the trace is from another machine, and has no build id to check".into())
            }
            None if changed > self.recorded_here => {
                Err("it has changed since the trace, which has no build id to check".into())
            }
            None => Ok((elf, file)),
        }
    }

    fn try_debuginfod<T>(
        &self,
        id: &str,
        kind: &str,
        log: &mut Vec<Attempt>,
        read: impl Fn(File) -> Result<T, String>,
    ) -> Option<T> {
        let cached = self.cache.join("debuginfod").join(id).join(kind);
        let earlier = self.try_cached(&cached, log, &read);
        let ask = |server: &String| {
            self.try_download(
                &format!("{server}/buildid/{id}/{kind}"),
                self.debuginfod_patience,
                &cached,
                log,
                &read,
            )
        };
        earlier.or_else(|| self.debuginfod_servers.iter().find_map(ask))
    }

    /// The binary itself is needed even if it is stripped: only it says which address a file offset has.
    fn elf(&self, binary: &Binary<'_>, offsets: &[u64], log: &mut Vec<Attempt>) -> Option<Names> {
        let (path, mut elf, file) = self.find_binary(binary, log)?;
        let dwarf =
            if elf.has_dwarf { Some((path, file)) } else { self.find_debug_file(&mut elf, &path, log) };
        let mut names: Names = offsets.iter().map(|&offset| elf.lookup(offset)).collect();
        if let Some((path, file)) = dwarf {
            let supplement =
                Supplement::of(&file).and_then(|wanted| self.find_supplement(&wanted, &path, log));
            let places = offsets.iter().map(|&offset| elf.address_of(offset)).zip(&mut names);
            // Go's own table has given its lines.
            let places = places.filter(|(_, symbols)| symbols.iter().all(|symbol| symbol.line.is_none()));
            if let Err(cause) = add_dwarf(&file, supplement.as_ref(), places) {
                note::<()>(log, binary.path, Err(format!("its DWARF cannot be read: {cause}")));
            }
        }
        Some(names)
    }

    fn find_binary(&self, binary: &Binary<'_>, log: &mut Vec<Attempt>) -> Option<(PathBuf, Elf, File)> {
        let read = |file| self.read_elf(file, binary.build_id);
        let mut held = self.held.iter().filter(|held| Some(&*held.build_id) == binary.build_id);
        if let Some((elf, file)) = held.find_map(|held| read(held.file.try_clone().ok()?).ok()) {
            return Some((binary.path.into(), elf, file));
        }
        let mut paths: Vec<PathBuf> = local_path(binary.path).map(Path::to_owned).into_iter().collect();
        for folder in self.folders() {
            paths.extend(file_name(binary.path).map(|name| folder.join(name)));
            let mirrored = folder.join(binary.path.trim_start_matches('/'));
            if mirrored.is_file() {
                paths.push(mirrored);
            }
        }
        paths.extend(binary.build_id.into_iter().flat_map(perfs_copies));
        for path in paths {
            if let Some((elf, file)) = try_file(&path, log, read) {
                return Some((path, elf, file));
            }
        }
        let (elf, file) = self.try_debuginfod(binary.build_id?, "executable", log, read)?;
        Some((binary.path.into(), elf, file))
    }

    fn debug_folders(&self) -> Vec<&Path> {
        self.folders().chain([Path::new(SYSTEM_DEBUG_FOLDER)]).collect()
    }

    /// Also gives `elf` the names in that file.
    fn find_debug_file(&self, elf: &mut Elf, path: &Path, log: &mut Vec<Attempt>) -> Option<(PathBuf, File)> {
        let read = |file| elf.read_debug_file(file);
        let mut candidates = elf.debug_file_candidates(path, &self.debug_folders()).into_iter();
        let local = candidates.find_map(|path| Some((try_file(&path, log, read)?, path)));
        let ((debug, file), path) = local.or_else(|| {
            let id = hex(elf.build_id.as_deref().filter(|id| !id.is_empty())?);
            Some((self.try_debuginfod(&id, "debuginfo", log, read)?, path.to_owned()))
        })?;
        elf.take_names_from(debug);
        Some((path, file))
    }

    /// `referrer` is the file whose DWARF refers to it.
    fn find_supplement(&self, wanted: &Supplement, referrer: &Path, log: &mut Vec<Attempt>) -> Option<File> {
        let read = |file| wanted.check(file);
        let candidates = wanted.candidates(referrer, &self.debug_folders());
        let local = candidates.iter().find_map(|path| try_file(path, log, read));
        local.or_else(|| self.try_debuginfod(&hex(wanted.id()?), "debuginfo", log, read))
    }
}

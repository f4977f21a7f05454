//! Notices the heaps that sampling cannot see, so that their absence is never taken for "no leak".

use std::fs::File;
use std::sync::LazyLock;

use foldhash::HashMap;
use object::read::elf::ElfFile64;
use object::{Object, ObjectSection, ObjectSymbol, ReadCache};
use regex::bytes::Regex;

use super::address_space::AddressSpace;
use super::binaries::Binary;

/// The functions by which jemalloc, mimalloc and tcmalloc are called past `malloc`, as a string table has them.
static OWN_CALLS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:mallocx|rjem_malloc|mi_malloc|mi_malloc_aligned|mi_new|tc_malloc)\x00"));
/// From their messages, for a program that is stripped.
static OWN_MESSAGES: LazyLock<Regex> = LazyLock::new(|| pattern(r"<jemalloc>|mimalloc: |tcmalloc\.cc"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is fixed")
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sampling {
    /// A preloaded library stands in front of the allocator.
    Preloaded,
    /// Probes on `malloc` in the processes that were running.
    Probed,
}

pub struct UnseenHeaps {
    sampling: Sampling,
    /// By the number of the binary.
    reasons: HashMap<u64, Option<&'static str>>,
}

impl UnseenHeaps {
    pub fn new(sampling: Sampling) -> Self {
        Self { sampling, reasons: HashMap::default() }
    }

    /// Why a process that maps this has blocks that are not seen.
    pub fn of_binary(&mut self, binary: &Binary, is_program: bool) -> Option<String> {
        const MOST_REMEMBERED: usize = 4096;
        if self.reasons.len() >= MOST_REMEMBERED {
            self.reasons.clear();
        }
        let file = binary.file().filter(|_| !binary.is_heap_sampler)?;
        let reason =
            *self.reasons.entry(binary.number).or_insert_with(|| examine(file, is_program, self.sampling));
        Some(format!("{} {}", binary.path.display(), reason?))
    }

    /// Whether a process that has the C library has come by it without the sampler, which is loaded earlier.
    pub fn lacks_sampler(&self, space: &AddressSpace) -> bool {
        self.sampling == Sampling::Preloaded && !space.has_heap_sampler()
    }

    /// For a library that is being loaded. The first to define `malloc` gets the calls.
    pub fn comes_before_sampler(&self, binary: &Binary, space: &AddressSpace) -> bool {
        // An older loader has a `malloc` that only it uses.
        let is_other = !(binary.is_heap_sampler || binary.is_loader() || is_c_library(binary));
        is_other && self.lacks_sampler(space) && binary.file().is_some_and(exports_malloc)
    }

    pub fn sees_new_processes(&self) -> bool {
        self.sampling == Sampling::Preloaded
    }
}

pub fn is_c_library(binary: &Binary) -> bool {
    binary.path.file_name().is_some_and(|name| {
        let name = name.as_encoded_bytes();
        name.starts_with(b"libc.so") || name.starts_with(b"libc-2.")
    })
}

fn exports_malloc(file: &File) -> bool {
    let cache = ReadCache::new(file);
    ElfFile64::<object::Endianness, _>::parse(&cache).is_ok_and(|elf| {
        elf.dynamic_symbols().any(|symbol| symbol.is_definition() && symbol.name() == Ok("malloc"))
    })
}

fn examine(file: &File, is_program: bool, sampling: Sampling) -> Option<&'static str> {
    let cache = ReadCache::new(file);
    let Ok(elf) = ElfFile64::<object::Endianness, _>::parse(&cache) else {
        return is_program.then_some("is not a 64-bit program");
    };
    let holds = |section, pattern: &Regex| {
        elf.section_by_name(section)
            .and_then(|section| section.data().ok())
            .is_some_and(|bytes| pattern.is_match(bytes))
    };
    let defines = |name: &str| {
        let is_it = |symbol: object::read::elf::ElfSymbol64<'_, '_, _, _>| {
            symbol.is_definition() && symbol.name() == Ok(name)
        };
        elf.dynamic_symbols().any(is_it) || is_program && elf.symbols().any(is_it)
    };
    let has_malloc = defines("malloc");
    match sampling {
        Sampling::Preloaded if is_program && elf.section_by_name(".interp").is_none() => {
            Some("is linked statically")
        }
        Sampling::Preloaded if is_program && has_malloc => Some("has a malloc of its own"),
        // A probe on its return would end a program whose `new` throws.
        Sampling::Probed if has_malloc && defines("_Znwm") && holds_allocator(&holds, is_program) => {
            Some("has an `operator new` of its own")
        }
        _ if !has_malloc && holds_allocator(&holds, is_program) => {
            Some("calls jemalloc, mimalloc or tcmalloc by their own names")
        }
        _ => None,
    }
}

fn holds_allocator(holds: &impl Fn(&'static str, &Regex) -> bool, is_program: bool) -> bool {
    holds(".dynstr", &OWN_CALLS)
        || holds(".strtab", &OWN_CALLS)
        || is_program && holds(".rodata", &OWN_MESSAGES)
}

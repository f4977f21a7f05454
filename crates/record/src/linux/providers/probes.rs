//! Functions and USDT probes in a binary. The probes' notes are those of SystemTap's `sys/sdt.h`.

use std::ffi::CString;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::read::elf::ElfFile64;
use object::{Object, ObjectSection, ObjectSegment, ObjectSymbol, ReadCache, SymbolKind};
use serde_json::Value;
use tracewell_base::Cursor;
use tracewell_symbols::demangle;

use super::point::{Field, Form, Hook, Place, Point};
use crate::linux::bpf::registers;
use crate::provider::{Source, wildcard};
use crate::{Error, Listed};

struct Binary<'a> {
    path: CString,
    name: String,
    elf: ElfFile64<'a, object::Endianness, &'a ReadCache<File>>,
}

/// A bare name is looked for here, and then as a command.
fn locate(binary: &Path) -> PathBuf {
    let folders = std::env::var_os("PATH").filter(|_| !binary.exists() && binary.components().count() == 1);
    let found = folders.and_then(|folders| {
        std::env::split_paths(&folders).map(|folder| folder.join(binary)).find(|path| path.is_file())
    });
    found.unwrap_or_else(|| binary.into())
}

fn read<T>(binary: &Path, look: impl FnOnce(&Binary<'_>) -> T) -> Result<T, String> {
    let path = locate(binary);
    let failed = |cause: &dyn std::fmt::Display| format!("{}: {cause}", path.display());
    if !path.metadata().map_err(|cause| failed(&cause))?.is_file() {
        return Err(failed(&"it is not a file"));
    }
    let cache = ReadCache::new(File::open(&path).map_err(|cause| failed(&cause))?);
    Ok(look(&Binary {
        elf: ElfFile64::parse(&cache).map_err(|_| failed(&"it is not a 64-bit ELF binary"))?,
        name: path.file_name().unwrap_or_default().to_string_lossy().into(),
        path: CString::new(path.as_os_str().as_bytes()).map_err(|cause| failed(&cause))?,
    }))
}

pub fn find_functions(binary: &Path, pattern: &str, at_return: bool) -> Result<Vec<Point>, String> {
    read(binary, |binary| binary.functions(pattern, at_return))
}

pub fn find(source: &Source) -> Result<Vec<Point>, String> {
    match source {
        Source::Function { binary, name, at_return } => find_functions(binary.as_ref(), name, *at_return),
        Source::Usdt { binary, provider, name } => read(binary.as_ref(), |binary| {
            let [provider, name] = [provider, name].map(|text| wildcard(text));
            binary
                .probes()
                .into_iter()
                .filter(|point| provider.matches(&point.provider) && name.matches(&point.name))
                .collect()
        }),
        Source::Tracepoint { .. } | Source::Etw { .. } => Ok(Vec::new()),
    }
}

/// A binary's USDT probes, and then its functions.
pub fn list_probes(path: &Path) -> Result<Vec<Listed>, Error> {
    let binary = path.to_string_lossy().into_owned();
    let points = read(path, |binary| (binary.probes(), binary.functions("*", false)));
    let (probes, functions) =
        points.map_err(|problem| Error::Unavailable { what: "probes".into(), problem })?;
    let probes = probes.into_iter().map(|point| Listed {
        fields: point.field_names(),
        source: Source::Usdt { binary: binary.clone(), provider: point.provider, name: point.name },
    });
    let functions = functions.into_iter().map(|point| Listed {
        fields: point.field_names(),
        source: Source::Function { binary: binary.clone(), name: point.name, at_return: false },
    });
    let mut all: Vec<_> = probes.chain(functions).collect();
    all.dedup_by(|one, other| one.source == other.source);
    Ok(all)
}

fn in_register(name: String, word: u16, bytes: u32, form: Form) -> Field {
    Field { name, form, place: Place::InContext, offset: word * 8, bytes, displacement: 0 }
}

impl Binary<'_> {
    fn file_offset(&self, address: u64) -> Option<u64> {
        self.elf.segments().find_map(|segment| {
            let (offset, size) = segment.file_range();
            address.checked_sub(segment.address()).filter(|within| *within < size)?.checked_add(offset)
        })
    }

    fn hook(&self, address: u64, semaphore_offset: u64, at_return: bool) -> Option<Hook> {
        Some(Hook::Probe {
            binary: self.path.clone(),
            file_offset: self.file_offset(address)?,
            semaphore_offset,
            at_return,
        })
    }

    fn functions(&self, pattern: &str, at_return: bool) -> Vec<Point> {
        let pattern = wildcard(pattern);
        let whole_word = |name, word| in_register(name, word, 8, Form::Integer { is_signed: true });
        let fields: Vec<_> = if at_return {
            vec![whole_word("result".into(), registers::RESULT)]
        } else {
            (0..)
                .zip(registers::FUNCTION_ARGUMENTS)
                .map(|(number, word)| whole_word(format!("arg{number}"), word))
                .collect()
        };
        let symbols = self.elf.symbols().chain(self.elf.dynamic_symbols());
        let found = symbols
            .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.is_definition())
            .filter_map(|symbol| {
                let raw = symbol.name().ok()?.split('@').next()?;
                let address = symbol.address();
                let name = demangle(raw).to_string();
                let without_parameters = name.split('(').next()?;
                // A return probe replaces a return address, and the first function of a program has none.
                let is_wanted = [raw, &name, without_parameters].iter().any(|name| pattern.matches(name));
                (is_wanted && !(at_return && address == self.elf.entry())).then_some((name, address))
            });
        let mut found: Vec<_> = found.collect();
        found.sort();
        found.dedup();
        let point = |(name, address): (String, u64)| {
            let name = if at_return { format!("{name}:return") } else { name };
            let mut point =
                Point::new(self.name.clone(), name, self.hook(address, 0, at_return)?, fields.clone());
            point.is_function = !at_return;
            Some(point)
        };
        found.into_iter().filter_map(point).collect()
    }

    fn probes(&self) -> Vec<Point> {
        let notes = self.elf.section_by_name(".note.stapsdt").and_then(|section| section.data().ok());
        let mut notes = Cursor::new(notes.unwrap_or_default());
        let descriptions = std::iter::from_fn(|| {
            let name_bytes = notes.u32()? as usize;
            let bytes = notes.u32()? as usize;
            let _kind = notes.u32()?;
            notes.skip(name_bytes.next_multiple_of(4))?.bytes(bytes.next_multiple_of(4))
        });
        descriptions.filter_map(|description| self.probe(Cursor::new(description))).collect()
    }

    fn probe(&self, mut note: Cursor<'_>) -> Option<Point> {
        let address = note.u64()?;
        let base = note.u64()?;
        let semaphore = note.u64()?;
        let provider = note.utf8();
        let name = note.utf8();
        let arguments = note.utf8().replace(", ", ",");
        // Prelinking moves the code and leaves the notes.
        let shift = self
            .elf
            .section_by_name(".stapsdt.base")
            .map_or(0, |section| section.address().wrapping_sub(base));
        let semaphore_offset =
            if semaphore == 0 { 0 } else { self.file_offset(semaphore.wrapping_add(shift))? };
        let fields = (0..).zip(arguments.split_whitespace()).map(|(number, text)| {
            let name = format!("arg{number}");
            parse_argument(name.clone(), text)
                .unwrap_or_else(|| in_register(name, 0, 0, Form::Fixed(Value::Null)))
        });
        Some(Point::new(
            provider,
            name,
            self.hook(address.wrapping_add(shift), semaphore_offset, false)?,
            fields.collect(),
        ))
    }
}

/// Reads `SIZE@OPERAND`, where the operand is a register, a constant, or memory beside a register.
fn parse_argument(name: String, text: &str) -> Option<Field> {
    let (size, operand) = text.split_once('@')?;
    let bytes = size.trim_matches(['-', 'f']).parse().ok()?;
    let form =
        if size.ends_with('f') { Form::Float } else { Form::Integer { is_signed: size.starts_with('-') } };
    if let Ok(constant) = operand.trim_start_matches(['$', '#']).parse::<i64>() {
        return Some(in_register(name, 0, 0, Form::Fixed(constant.into())));
    }
    let on_x86 = operand
        .strip_suffix(')')
        .and_then(|inner| inner.split_once('('))
        .map(|(shift, register)| (register, shift));
    let on_arm = operand
        .strip_prefix('[')
        .and_then(|inner| inner.strip_suffix(']'))
        .map(|inner| inner.split_once(',').unwrap_or((inner, "")));
    let Some((register, shift)) = on_x86.or(on_arm) else {
        return Some(in_register(name, registers::named(operand)?, bytes, form));
    };
    let displacement = if shift.is_empty() { 0 } else { shift.parse().ok()? };
    Some(Field {
        place: Place::AtUserAddress,
        displacement,
        ..in_register(name, registers::named(register)?, bytes, form)
    })
}

//! Functions sorted by address. A binary can have a million of them and a profile meets few, so names stay
//! as raw bytes until one is asked for.

use std::sync::OnceLock;

use crate::{Symbol, demangle};

/// How visible a symbol is outside its file, most visible first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Binding {
    Global,
    Weak,
    Local,
}

pub(crate) struct Function {
    pub start: u64,
    /// The function also ends where the next one starts.
    pub end: u64,
    /// Where its NUL-terminated name starts among the table's strings.
    pub name: usize,
    pub binding: Binding,
}

#[derive(Default)]
pub(crate) struct SymbolTable {
    functions: Vec<Function>,
    strings: Vec<u8>,
    demangled: Vec<OnceLock<Box<str>>>,
}

impl SymbolTable {
    pub fn new(mut functions: Vec<Function>, strings: Vec<u8>) -> Self {
        functions.sort_unstable_by_key(|function| function.start);
        let demangled = vec![OnceLock::new(); functions.len()];
        Self { functions, strings, demangled }
    }

    pub fn is_empty(&self) -> bool {
        self.functions.is_empty()
    }

    pub fn address_of(&self, name: &str) -> Option<u64> {
        self.functions
            .iter()
            .find(|function| string_at(&self.strings, function.name) == name.as_bytes())
            .map(|function| function.start)
    }

    /// From the first function whose name begins so to the start of the last.
    pub fn extent_of(&self, prefix: &str) -> Option<std::ops::Range<u64>> {
        let has_prefix = |function: &&Function| {
            self.strings.get(function.name..).is_some_and(|name| name.starts_with(prefix.as_bytes()))
        };
        Some(self.functions.iter().find(has_prefix)?.start..self.functions.iter().rfind(has_prefix)?.start)
    }

    pub fn name_at(&self, address: u64) -> Option<&str> {
        let last = self.functions.partition_point(|function| function.start <= address).checked_sub(1)?;
        let start = self.functions[last].start;
        // Of several names for one function, the one that callers write: `malloc`, not `__libc_malloc`.
        let (index, function) = (self.functions[..=last].iter().enumerate().rev())
            .take_while(|(_, function)| function.start == start)
            .filter(|(_, function)| address < function.end)
            .min_by_key(|(_, function)| {
                let name = string_at(&self.strings, function.name);
                (name.iter().take_while(|&&byte| byte == b'_').count(), function.binding, name.len(), name)
            })?;
        let name = self.demangled[index].get_or_init(|| {
            demangle(&String::from_utf8_lossy(string_at(&self.strings, function.name))).into()
        });
        (!name.is_empty()).then_some(name)
    }
}

/// The name at `offset` of a string table, less any version suffix such as `@@GLIBC_2.34`.
pub(crate) fn string_at(strings: &[u8], offset: usize) -> &[u8] {
    text_at(strings, offset).split(|&byte| byte == b'@').next().unwrap_or_default()
}

/// The bytes from `offset` up to a NUL.
pub(crate) fn text_at(strings: &[u8], offset: usize) -> &[u8] {
    strings.get(offset..).unwrap_or_default().split(|&byte| byte == 0).next().unwrap_or_default()
}

/// The answer to a look-up for which only a name is known.
pub(crate) fn name_only(name: Option<String>) -> Vec<Symbol> {
    name.map(|name| Symbol { name, file: None, line: None }).into_iter().collect()
}

//! Names of the running 64-bit Linux kernel's functions, from the text of `/proc/kallsyms`.

use std::io::{self, BufRead};

use crate::Symbol;
use crate::table::{Binding, Function, SymbolTable, name_only};

/// The list gives no sizes. Code generated at run time lies in its gaps and must not take the name before it.
const LONGEST_FUNCTION: u64 = 128 << 10;

#[derive(Default)]
pub struct KernelSymbols(SymbolTable);

impl KernelSymbols {
    /// Reads lines of the form `ADDRESS KIND NAME`, with `\t[MODULE]` after those of loadable modules.
    pub fn read(mut list: impl BufRead) -> io::Result<Self> {
        let mut functions = Vec::new();
        let mut strings = Vec::new();
        let mut line = Vec::new();
        while list.read_until(b'\n', &mut line)? > 0 {
            if let Some((start, binding, name)) = parse_line(line.trim_ascii_end()) {
                let is_in_module = name.ends_with(b"]");
                let name = if is_in_module {
                    name.split(|&byte| byte == b'\t').next().unwrap_or(name)
                } else {
                    name
                };
                functions.push(Function {
                    start,
                    end: start.saturating_add(LONGEST_FUNCTION),
                    name: strings.len(),
                    binding,
                });
                strings.extend_from_slice(name);
                strings.push(0);
            }
            line.clear();
        }
        Ok(Self(SymbolTable::new(functions, strings)))
    }

    /// True where the kernel hid its addresses, which it does by printing zeros.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn address_of(&self, name: &str) -> Option<u64> {
        self.0.address_of(name)
    }

    pub fn lookup(&self, address: u64) -> Vec<Symbol> {
        name_only(self.0.name_at(address).map(str::to_owned))
    }
}

/// The address, binding and name of a function.
fn parse_line(line: &[u8]) -> Option<(u64, Binding, &[u8])> {
    let (address, [b' ', kind, b' ', name @ ..]) = line.split_first_chunk::<16>()? else { return None };
    let binding = match kind {
        b'T' => Binding::Global,
        b'W' | b'w' => Binding::Weak,
        b't' => Binding::Local,
        _ => return None,
    };
    let start = u64::from_str_radix(str::from_utf8(address).ok()?, 16).ok()?;
    (start != 0).then_some((start, binding, name))
}

#[cfg(test)]
mod tests {
    use super::KernelSymbols;

    fn read(list: &str) -> KernelSymbols {
        KernelSymbols::read(list.as_bytes()).unwrap()
    }

    #[test]
    fn names_code_but_not_data_or_gaps() {
        let symbols = read(
            "ffffffff81000000 T _stext\nffffffff81000000 T startup\nffffffff81000100 t helper\n\
              ffffffff82000000 D data\nnot a line\nffffffffc0000000 t ext4_read\t[ext4]\n",
        );
        let name = |address| symbols.lookup(address).pop().map(|symbol| symbol.name);
        assert_eq!(name(0xffffffff810000ff).as_deref(), Some("startup"));
        assert_eq!(name(0xffffffff81000100).as_deref(), Some("helper"));
        assert_eq!(name(0xffffffffc0000010).as_deref(), Some("ext4_read"));
        assert_eq!(name(0xffffffff82000010), None);
        assert_eq!(name(0x1000), None);
    }

    #[test]
    fn hidden_addresses_give_no_names() {
        assert!(read("0000000000000000 T schedule\n").is_empty());
    }
}

//! Names of the running Linux kernel's functions, from the text of `/proc/kallsyms`.

use crate::Symbol;
use crate::table::{Binding, Function, SymbolTable, name_only};

/// The list gives no sizes. Code generated at run time lies in its gaps and must not take the name before it.
const LONGEST_FUNCTION: u64 = 128 << 10;

pub struct KernelSymbols(SymbolTable);

impl KernelSymbols {
    /// Reads lines of the form `ADDRESS KIND NAME`, with `\t[MODULE]` after those of loadable modules.
    pub fn parse(mut text: Vec<u8>) -> Self {
        let mut functions = Vec::new();
        let mut line_start = 0;
        for line in text.split(|&byte| byte == b'\n') {
            functions.extend(parse_line(line, line_start));
            line_start += line.len() + 1;
        }
        for byte in &mut text {
            *byte = if matches!(*byte, b'\n' | b'\t') { 0 } else { *byte };
        }
        Self(SymbolTable::new(functions, text))
    }

    /// True where the kernel hid its addresses, which it does by printing zeros.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn lookup(&self, address: u64) -> Vec<Symbol> {
        name_only(self.0.name_at(address).map(str::to_owned))
    }
}

fn parse_line(line: &[u8], line_start: usize) -> Option<Function> {
    let (address, rest) = line.split_at(line.iter().position(|&byte| byte == b' ')?);
    let binding = match rest {
        [_, b'T', b' ', ..] => Binding::Global,
        [_, b'W' | b'w', b' ', ..] => Binding::Weak,
        [_, b't', b' ', ..] => Binding::Local,
        _ => return None,
    };
    let start = u64::from_str_radix(str::from_utf8(address).ok()?, 16).ok().filter(|&start| start != 0)?;
    let name = line_start + address.len() + " T ".len();
    Some(Function { start, end: start.saturating_add(LONGEST_FUNCTION), name, binding })
}

#[cfg(test)]
mod tests {
    use super::KernelSymbols;

    #[test]
    fn names_code_but_not_data_or_gaps() {
        let symbols = KernelSymbols::parse(
            b"ffffffff81000000 T _stext\nffffffff81000000 T startup\nffffffff81000100 t helper\n\
              ffffffff82000000 D data\nnot a line\nffffffffc0000000 t ext4_read\t[ext4]\n"
                .to_vec(),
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
        assert!(KernelSymbols::parse(b"0000000000000000 T schedule\n".to_vec()).is_empty());
    }
}

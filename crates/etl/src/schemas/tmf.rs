//! Trace message format files, which `tracepdb` takes from a PDB, and which describe WPP messages:
//!
//! ```text
//! 9b93a332-c452-3e71-64f7-55130c7de2e4 module // SRC=main.cpp
//! #typev main_cpp36 10 "%0item %10!d!" // LEVEL=GENERAL FUNC=main
//! {
//! id, ItemLong -- 10
//! }
//! ```

use std::sync::Arc;

use tracewell_base::{FastMap, Guid, parse_guid, parse_whole};
use tracewell_fields::{Amount, Field, Layout, Shown, Type, ValueNames};

use super::message::Message;
use super::schema::{Schema, SchemaSet};
use crate::container::record::Source;

/// The insert that stands for a message's first argument. Those below it are the tool's own prefix.
const FIRST_ARGUMENT: usize = 10;

/// A line, and the lines in the braces below it, with their numbers.
struct Block<'a> {
    line: usize,
    heading: &'a str,
    body: Vec<(usize, &'a str)>,
}

fn blocks(text: &str) -> Result<Vec<Block<'_>>, String> {
    let mut blocks = Vec::<Block>::new();
    let mut opened = None;
    let lines = text.lines().flat_map(|line| line.split('\r')).map(str::trim).zip(1..);
    for (text, line) in lines.filter(|(text, _)| !text.is_empty() && !text.starts_with("//")) {
        match (text, blocks.last_mut()) {
            ("{", _) => opened = Some(line),
            ("}", _) => opened = None,
            (_, Some(block)) if opened.is_some() => block.body.push((line, text)),
            _ => blocks.push(Block { line, heading: text, body: Vec::new() }),
        }
    }
    opened.map_or(Ok(blocks), |line| Err(format!("line {line}: this {{ is never closed")))
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

pub fn add(schemas: &mut SchemaSet, text: &str) -> Result<(), String> {
    let blocks = blocks(text)?;
    let is_kind = |block: &Block, kind: &str| first_word(block.heading).0.eq_ignore_ascii_case(kind);
    let enums = blocks.iter().filter(|block| is_kind(block, "#enumv")).map(|block| {
        let entries = block.body.iter().filter_map(|(_, entry)| entry.rsplit_once(','));
        let names = entries.filter_map(|(name, value)| Some((parse_whole(value)?, name.trim().to_owned())));
        (first_word(first_word(block.heading).1).0, names.collect())
    });
    let enums = enums.collect();
    let mut module = None::<(Guid, &str)>;
    let mut messages = 0;
    for block in &blocks {
        let (word, rest) = first_word(block.heading);
        if let Some(guid) = parse_guid(word) {
            module =
                Some((guid, Some(first_word(rest).0).filter(|name| !name.starts_with("//")).unwrap_or("")));
        } else if is_kind(block, "#typev") || is_kind(block, "#type") {
            let (guid, provider) =
                module.ok_or(format!("line {}: no GUID comes before this message", block.line))?;
            let (number, schema) = message(block, rest, &enums)?;
            schemas.insert(
                Source::Message { guid, number },
                0,
                Schema { provider: provider.into(), ..schema },
            );
            messages += 1;
        }
    }
    if messages == 0 { Err("it is not a TMF file: it has no #typev line".into()) } else { Ok(()) }
}

type Enums<'a> = FastMap<&'a str, Vec<(u64, String)>>;

fn message(block: &Block, heading: &str, enums: &Enums) -> Result<(u16, Schema), String> {
    let (name, rest) = first_word(heading);
    let (id, rest) = first_word(rest);
    let quoted = rest.strip_prefix('"').and_then(|rest| rest.rsplit_once('"'));
    let (id, (format, remarks)) = parse_whole(id)
        .zip(quoted)
        .ok_or(format!("line {}: expected a name, a number and a format in quotes", block.line))?;
    let remark =
        |key: &str| remarks.split_whitespace().find_map(|word| word.strip_prefix(key)?.strip_prefix('='));
    let keys = [("Function", "FUNC"), ("Level", "LEVEL"), ("Flags", "FLAGS")];
    let format = keys.iter().fold(format.to_owned(), |format, (_, key)| {
        format.replace(&format!("%!{key}!"), remark(key).unwrap_or_default())
    });
    let message = Message::parse(&format, FIRST_ARGUMENT);
    let fields = block.body.iter().enumerate().map(|(position, &(line, text))| {
        argument(text, message.conversion(position), enums).ok_or(format!(
            "line {line}: expected an argument and a known type, as in \"count, ItemLong -- 10\""
        ))
    });
    let layout = Some(Layout::new(fields.collect::<Result<_, _>>()?));
    let constants = keys.iter().filter_map(|&(name, key)| Some((name, remark(key)?.into()))).collect();
    Ok((id, Schema { name: name.into(), layout, message: Some(message), constants, ..Schema::default() }))
}

/// The parts of `name, ItemKind(list) -- 10`. The kind comes in lower case and without `Item`.
fn declaration(text: &str) -> Option<(&str, String, &str)> {
    const PREFIX: &str = "Item";
    let is_type = |&(at, _): &(usize, &str)| {
        let start = text[at + 1..].trim_start().get(..PREFIX.len());
        start.is_some_and(|start| start.eq_ignore_ascii_case(PREFIX))
    };
    let (comma, _) = text.rmatch_indices(',').filter(is_type).find(|(at, _)| {
        // The names in a list's brackets may start with "Item" too.
        text[*at..].matches('(').count() >= text[*at..].matches(')').count()
    })?;
    let declared = text[comma + 1..].split("--").next()?.trim();
    let (kind, list) = declared.split_once('(').unwrap_or((declared, ""));
    let kind = kind.trim().get(PREFIX.len()..)?.to_ascii_lowercase();
    Some((text[..comma].trim(), kind, list.trim_end_matches(')')))
}

/// An integer's sign and base are known only from the format that prints it.
fn argument(text: &str, conversion: Option<char>, enums: &Enums) -> Option<Field> {
    let (name, kind, list) = declaration(text)?;
    let plain = |stored| Field::new(name, stored);
    let integer = |size| match conversion {
        Some('d' | 'i') => plain(Type::Signed(size)),
        Some('x' | 'X' | 'p') => plain(Type::Unsigned(size)).shown(Shown::Hex),
        Some('c' | 'C') => plain(Type::Unsigned(size)).shown(Shown::Characters),
        _ => plain(Type::Unsigned(size)),
    };
    let named = |size, are_bits, names| {
        plain(Type::Unsigned(size)).shown(Shown::Named(Arc::new(ValueNames { are_bits, names })))
    };
    let items = || list.split(',').map(|name| name.trim().to_owned());
    let values = |size| named(size, false, (0..).zip(items()).collect());
    let bits = |size| named(size, true, (0..64).map(|bit| 1 << bit).zip(items()).collect());
    let declared_names = || enums.get(list.trim()).cloned().unwrap_or_default();
    Some(match kind.as_str() {
        "char" | "uchar" | "byte" => integer(1),
        "short" | "ushort" | "charshort" => integer(2),
        "long" | "ulong" | "winerror" | "merror" => integer(4),
        "longlong" | "ulonglong" | "longlongo" => integer(8),
        "ulongx" | "hresult" | "ntstatus" | "nterror" | "ndis_status" | "ndis_oid" => {
            plain(Type::Unsigned(4)).shown(Shown::Hex)
        }
        "longlongx" | "longlongxx" | "ulonglongx" => plain(Type::Unsigned(8)).shown(Shown::Hex),
        "ptr" => plain(Type::Pointer),
        "float" => plain(Type::Float),
        "double" => plain(Type::Double),
        "string" | "rstring" => plain(Type::Text),
        "wstring" | "rwstring" => plain(Type::Utf16),
        "pstring" => plain(Type::Text).with_length(Amount::Prefixed),
        "pwstring" => plain(Type::Utf16).with_length(Amount::Prefixed),
        "char4" => plain(Type::Text).with_length(Amount::Fixed(4)),
        "hexdump" | "hexbytes" => plain(Type::Bytes).with_length(Amount::Prefixed),
        "macaddr" => plain(Type::Bytes).with_length(Amount::Fixed(6)),
        "guid" | "clsid" | "iid" | "libid" => plain(Type::Guid),
        "sid" => plain(Type::Sid),
        "ipaddr" => plain(Type::Unsigned(4)).shown(Shown::IpAddress),
        "ipv6addr" => plain(Type::Bytes).with_length(Amount::Fixed(16)).shown(Shown::IpAddress),
        "port" => plain(Type::Unsigned(2)).shown(Shown::Port),
        "timestamp" | "waittime" => plain(Type::FileTime),
        "timedelta" => plain(Type::Signed(8)),
        "listbyte" => values(1),
        "listshort" => values(2),
        "listlong" => values(4),
        "setbyte" => bits(1),
        "setshort" => bits(2),
        "setlong" => bits(4),
        "enum" => named(4, false, declared_names()),
        "flagsenum" => named(4, true, declared_names()),
        _ => return None,
    })
}

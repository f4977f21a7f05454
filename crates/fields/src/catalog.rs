//! Built-in layouts, written as text:
//!
//! ```text
//! # Whose events they are, if they are an ETW provider's.
//! provider 01020304-0506-0708-090a-0b0c0d0e0f10 Shop-Orders
//! # A line of events, by id and name. The indented lines below it hold the fields that they share.
//! 0x0443 Read, 0x0444 Write
//!     Irp:ptr Thread:size@..2 Mode:u32=Modes Count:u16 Items:{ Id:u64 Name:wstr }[Count] Label:wstr(32)@3
//! values Modes
//!     0=Off 1=On
//! ```
//!
//! After a type come a length in `()`, a count in `[]`, the `values` or `bits` that name its numbers, and the
//! versions that have it: `@3` from 3 on, `@..2` up to 2, `@1..2`. An empty amount is the rest of the payload.
//! A field called `_` is not shown, and an event called `_` has no name. A line of events that ends in a comma goes on in the next.

use std::sync::Arc;

use tracewell_base::{Guid, parse_guid, parse_whole};

use crate::layout::{Amount, Field, Layout, Shown, Type, ValueNames};

#[derive(Clone, Copy, Debug)]
pub struct Catalog(pub &'static str);

/// Splits off the end of `text` from `opening`.
fn take_suffix<'a>(text: &mut &'a str, opening: char) -> Option<&'a str> {
    let (before, suffix) = text.rsplit_once(opening)?;
    *text = before;
    Some(suffix.trim_end_matches([']', ')']))
}

fn amount(text: &str) -> Amount {
    match text.parse() {
        Ok(count) => Amount::Fixed(count),
        Err(_) if text.is_empty() => Amount::Rest,
        Err(_) => Amount::Field(text.into()),
    }
}

fn has_version(versions: &str, version: u16) -> Option<bool> {
    let (first, last) = versions.split_once("..").unwrap_or((versions, ""));
    let bound = |text: &str, open: u16| if text.is_empty() { Some(open) } else { text.parse().ok() };
    Some((bound(first, 0)?..=bound(last, u16::MAX)?).contains(&version))
}

fn type_named(name: &str) -> Option<(Type, Shown)> {
    let size = || Some(name.get(1..)?.parse::<u8>().ok()? / 8);
    Some(match name {
        "ptr" => (Type::Pointer, Shown::Hex),
        "size" => (Type::Pointer, Shown::Plain),
        "f32" => (Type::Float, Shown::Plain),
        "f64" => (Type::Double, Shown::Plain),
        "guid" => (Type::Guid, Shown::Plain),
        "time" => (Type::FileTime, Shown::Plain),
        "systemtime" => (Type::SystemTime, Shown::Plain),
        "sid" => (Type::Sid, Shown::Plain),
        "user" => (Type::TokenUser, Shown::Plain),
        "str" => (Type::Text, Shown::Plain),
        "wstr" => (Type::Utf16, Shown::Plain),
        "bytes" => (Type::Bytes, Shown::Plain),
        "ip" => (Type::Bytes, Shown::IpAddress),
        "socket" => (Type::Bytes, Shown::SocketAddress),
        "port" => (Type::Unsigned(2), Shown::Port),
        _ => match name.as_bytes().first()? {
            b'u' => (Type::Unsigned(size()?), Shown::Plain),
            b'x' => (Type::Unsigned(size()?), Shown::Hex),
            b'b' => (Type::Unsigned(size()?), Shown::Bool),
            b'i' => (Type::Signed(size()?), Shown::Plain),
            _ => return None,
        },
    })
}

impl Catalog {
    /// Each unindented line, with the words of the indented lines below it.
    fn blocks(self) -> impl Iterator<Item = (&'static str, impl Iterator<Item = &'static str>)> {
        let mut lines = self.0.lines();
        std::iter::from_fn(move || {
            let heading = lines.find(|line| line.starts_with(|first: char| first.is_ascii_alphanumeric()))?;
            let continues = |line: &&str| heading.ends_with(',') && !line.starts_with(' ');
            let body = lines.clone().skip_while(continues).take_while(|line| line.starts_with(' '));
            Some((heading, body.flat_map(str::split_whitespace)))
        })
    }

    fn events(heading: &'static str) -> impl Iterator<Item = (u64, &'static str)> {
        heading
            .trim_end_matches(',')
            .split(", ")
            .filter_map(|event| event.split_once(' '))
            .map_while(|(id, name)| Some((parse_whole(id)?, name)))
    }

    /// The GUID and the name on its `provider` line.
    pub fn provider(self) -> Option<(Guid, &'static str)> {
        let (guid, name) = self.0.lines().find_map(|line| line.strip_prefix("provider "))?.split_once(' ')?;
        Some((parse_guid(guid)?, name))
    }

    /// The lines of events that cannot be read, or whose fields cannot.
    pub fn faults(self) -> Vec<&'static str> {
        let of_events =
            self.blocks().filter(|(heading, _)| heading.starts_with(|first: char| first.is_ascii_digit()));
        let fault = |(heading, mut words): (&'static str, _)| {
            let is_whole = Self::events(heading).count() == heading.split(", ").count();
            (!is_whole || self.fields(&mut words, 0).is_none()).then_some(heading)
        };
        of_events.filter_map(fault).collect()
    }

    /// An event's name and its layout in one version.
    pub fn event(self, id: u16, version: u16) -> Option<(&'static str, Layout)> {
        let (name, mut words) = self.blocks().find_map(|(heading, words)| {
            Some((Self::events(heading).find(|event| event.0 == u64::from(id))?.1, words))
        })?;
        let name = if name == "_" { "" } else { name };
        Some((name, Layout { is_built_in: true, ..Layout::new(self.fields(&mut words, version)?.0) }))
    }

    /// The fields up to the end or to a `}`, and what follows that in its word.
    fn fields(
        self,
        words: &mut impl Iterator<Item = &'static str>,
        version: u16,
    ) -> Option<(Vec<Field>, &'static str)> {
        let mut fields = Vec::new();
        while let Some(word) = words.next() {
            if let Some(suffixes) = word.strip_prefix('}') {
                return Some((fields, suffixes));
            }
            let (name, mut rest) = word.split_once(':')?;
            let mut members = None;
            if rest == "{" {
                let (inner, suffixes) = self.fields(words, version)?;
                (members, rest) = (Some((Type::Struct(inner), Shown::Plain)), suffixes);
            }
            let [versions, names, count, length] =
                ['@', '=', '[', '('].map(|mark| take_suffix(&mut rest, mark));
            let (stored, shown) = members.or_else(|| type_named(rest))?;
            let shown = match names {
                _ if name == "_" => Shown::Hidden,
                Some(names) => Shown::Named(Arc::new(self.value_names(names)?)),
                None => shown,
            };
            if has_version(versions.unwrap_or_default(), version)? {
                let length = length.map(amount);
                let count = count.map(amount);
                fields.push(Field { name: name.into(), stored, shown, length, count });
            }
        }
        Some((fields, ""))
    }

    fn value_names(self, wanted: &str) -> Option<ValueNames> {
        let (heading, words) = self.blocks().find(
            |block| matches!(block.0.split_once(' '), Some(("values" | "bits", name)) if name == wanted),
        )?;
        let names = words.map(|word| {
            word.split_once('=').and_then(|(value, name)| Some((parse_whole(value)?, name.into())))
        });
        Some(ValueNames { are_bits: heading.starts_with("bits"), names: names.collect::<Option<_>>()? })
    }
}

#[cfg(test)]
mod tests {
    use tracewell_base::Cursor;

    use super::*;

    const CATALOG: Catalog = Catalog(
        "1 One,\n2 Two\n  Old:u8@..1 Mode:i8=Modes@2 Set:u8=Bits\n  N:u8 Items:{ Port:port _:u8 Name:str(N) }[N] At:ip(4)\n\
         values Modes\n  0xFFFFFFFF=Off\nbits Bits\n  1=A 2=B\n3 Endless\n  Nothing:bytes(0)[]",
    );

    fn json(id: u16, version: u16, payload: &[u8]) -> String {
        let mut json = String::new();
        CATALOG.event(id, version).unwrap().1.decode(Cursor::new(payload)).write_json(&mut json, &[]);
        json
    }

    #[test]
    fn a_layout_gives_the_fields_of_its_version_that_are_whole() {
        let payload = b"\xFF\x0B\x01\x00\x50?\"\x7F\0\0\x01";
        let items = r#""Set":"A|B|0x8","N":1,"Items":[{"Port":80,"Name":"\""}]"#;
        assert_eq!(json(2, 2, payload), format!(r#"{{"Mode":"Off",{items},"At":"127.0.0.1"}}"#));
        assert_eq!(json(1, 1, &payload[..9]), format!(r#"{{"Old":255,{items}}}"#));
    }

    #[test]
    fn an_array_of_items_that_take_no_room_ends() {
        assert_eq!(json(3, 0, b"x"), "{}");
    }
}

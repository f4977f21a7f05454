//! The types of fields, as manifests name them and as binary schemas number them.

use tracewell_fields::{Amount, Field, Shown, Type};

/// A schema may nest structs this deep.
pub const MAX_DEPTH: usize = 16;

pub const BINARY: u16 = 14;
pub const COUNTED_UTF16: u16 = 22;
pub const COUNTED_TEXT: u16 = 23;
pub const COUNTED_BINARY: u16 = 25;

/// `TDH_IN_TYPE`, by number. TraceLogging shares these.
#[rustfmt::skip]
const IN_TYPES: [&str; 26] = [
    "", "UnicodeString", "AnsiString", "Int8", "UInt8", "Int16", "UInt16", "Int32", "UInt32", "Int64", "UInt64",
    "Float", "Double", "Boolean", "Binary", "GUID", "Pointer", "FILETIME", "SYSTEMTIME", "SID", "HexInt32",
    "HexInt64", "CountedUnicodeString", "CountedAnsiString", "", "CountedBinary",
];

pub fn in_type_named(name: &str) -> Option<u16> {
    IN_TYPES.iter().position(|known| known.eq_ignore_ascii_case(name)).map(|number| number as u16)
}

pub fn field(name: String, in_type: u16) -> Option<Field> {
    let plain = |stored| Field::new(name, stored);
    Some(match in_type {
        1 => plain(Type::Utf16),
        2 => plain(Type::Text),
        3 | 5 | 7 | 9 => plain(Type::Signed(1 << ((in_type - 3) / 2))),
        4 | 6 | 8 | 10 => plain(Type::Unsigned(1 << ((in_type - 4) / 2))),
        11 => plain(Type::Float),
        12 => plain(Type::Double),
        13 => plain(Type::Unsigned(4)).shown(Shown::Bool),
        BINARY => plain(Type::Bytes),
        15 => plain(Type::Guid),
        16 => plain(Type::Pointer),
        17 => plain(Type::FileTime),
        18 => plain(Type::SystemTime),
        19 => plain(Type::Sid),
        20 => plain(Type::Unsigned(4)).shown(Shown::Hex),
        21 => plain(Type::Unsigned(8)).shown(Shown::Hex),
        // From 300 on are the types that only classic providers' MOF classes have.
        COUNTED_UTF16 | 300 => plain(Type::Utf16).with_length(Amount::Prefixed),
        COUNTED_TEXT | 301 => plain(Type::Text).with_length(Amount::Prefixed),
        COUNTED_BINARY => plain(Type::Bytes).with_length(Amount::Prefixed),
        304 => plain(Type::Utf16).with_length(Amount::Rest),
        305 => plain(Type::Text).with_length(Amount::Rest),
        306 => plain(Type::Unsigned(2)).shown(Shown::Characters),
        307 => plain(Type::Unsigned(1)).shown(Shown::Characters),
        308 => plain(Type::Pointer).shown(Shown::Plain),
        310 => plain(Type::TokenUser),
        _ => return None,
    })
}

/// Applies a manifest's out-type, given without its prefix.
pub fn show_as(field: &mut Field, out_type: &str) {
    let is_integer = matches!(field.stored, Type::Signed(_) | Type::Unsigned(_) | Type::Pointer);
    field.shown = match &*out_type.to_ascii_lowercase() {
        "string" if matches!(field.stored, Type::Signed(1 | 2) | Type::Unsigned(1 | 2)) => Shown::Characters,
        "boolean" if is_integer => Shown::Bool,
        "port" => Shown::Port,
        "ipv4" => Shown::IpAddress,
        "ipv6" => {
            field.length.get_or_insert(Amount::Fixed(16));
            Shown::IpAddress
        }
        "socketaddress" => Shown::SocketAddress,
        "ntstatus" | "hresult" | "codepointer" if is_integer => Shown::Hex,
        name if is_integer && name.starts_with("hex") => Shown::Hex,
        _ => return,
    };
}

/// What [`show_as`] calls a `TDH_OUT_TYPE`.
pub fn out_type_name(number: u16) -> &'static str {
    match number {
        1 => "string",
        13 => "boolean",
        16..=19 | 31 | 32 | 37 => "hex",
        22 => "port",
        23 => "ipv4",
        24 => "ipv6",
        25 => "socketaddress",
        _ => "",
    }
}

//! The machine's part of the registry, `HKEY_LOCAL_MACHINE`.

use std::io;

use serde::{Deserialize, Serialize};
use tracewell_base::Cursor;
use tracewell_etl::write::Payload;

/// A value's type, `REG_*`, and its bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Value {
    pub kind: u32,
    pub bytes: Vec<u8>,
}

impl Value {
    pub fn text(text: &str) -> Self {
        Self { kind: 1, bytes: Payload::new(true).utf16(text).to_vec() }
    }

    pub fn binary(bytes: Vec<u8>) -> Self {
        Self { kind: 3, bytes }
    }

    pub fn word(number: u32) -> Self {
        Self { kind: 4, bytes: number.to_le_bytes().into() }
    }

    pub fn long_word(number: u64) -> Self {
        Self { kind: 11, bytes: number.to_le_bytes().into() }
    }

    pub fn as_text(&self) -> String {
        Cursor::new(&self.bytes).utf16()
    }

    pub fn as_word(&self) -> u32 {
        Cursor::new(&self.bytes).u32().unwrap_or(0)
    }
}

/// The names of what a key holds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Listing {
    pub keys: Vec<String>,
    pub values: Vec<String>,
}

pub trait Registry {
    /// `None` if there is no such key.
    fn list_key(&self, key: &str) -> Option<Listing>;
    fn read_value(&self, key: &str, name: &str) -> Option<Value>;
    /// It makes the key, and those above it.
    fn write_value(&self, key: &str, name: &str, value: &Value) -> io::Result<()>;
    fn remove_value(&self, key: &str, name: &str) -> io::Result<()>;
    /// With all that it holds.
    fn remove_key(&self, key: &str) -> io::Result<()>;
}

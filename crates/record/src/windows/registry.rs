//! The registry's calls, and what it says of this installation.

use std::io;

use tracewell_base::Guid;
use tracewell_etl::write::Installation;
use winreg::enums::{KEY_READ, KEY_WRITE, RegType};
use winreg::{HKLM, RegValue};

use crate::etw::registry::{Listing, Registry, Value};

const PUBLISHERS: &str = r"SOFTWARE\Microsoft\Windows\CurrentVersion\WINEVT\Publishers";

pub struct LocalMachine;

/// By their numbers.
const KINDS: [RegType; 12] = {
    use RegType::*;
    [
        REG_NONE,
        REG_SZ,
        REG_EXPAND_SZ,
        REG_BINARY,
        REG_DWORD,
        REG_DWORD_BIG_ENDIAN,
        REG_LINK,
        REG_MULTI_SZ,
        REG_RESOURCE_LIST,
        REG_FULL_RESOURCE_DESCRIPTOR,
        REG_RESOURCE_REQUIREMENTS_LIST,
        REG_QWORD,
    ]
};

impl Registry for LocalMachine {
    fn list_key(&self, key: &str) -> Option<Listing> {
        let key = HKLM.open_subkey_with_flags(key, KEY_READ).ok()?;
        let values = key.enum_values().flatten().map(|(name, _)| name).collect();
        Some(Listing { keys: key.enum_keys().flatten().collect(), values })
    }

    fn read_value(&self, key: &str, name: &str) -> Option<Value> {
        let value = HKLM.open_subkey_with_flags(key, KEY_READ).ok()?.get_raw_value(name).ok()?;
        Some(Value { kind: value.vtype as u32, bytes: value.bytes.into() })
    }

    fn write_value(&self, key: &str, name: &str, value: &Value) -> io::Result<()> {
        let vtype = KINDS.get(value.kind as usize).ok_or(io::ErrorKind::InvalidInput)?.clone();
        let (key, _) = HKLM.create_subkey_with_flags(key, KEY_WRITE)?;
        key.set_raw_value(name, &RegValue { vtype, bytes: value.bytes.as_slice().into() })
    }

    fn remove_value(&self, key: &str, name: &str) -> io::Result<()> {
        HKLM.open_subkey_with_flags(key, KEY_WRITE)?.delete_value(name)
    }

    fn remove_key(&self, key: &str) -> io::Result<()> {
        HKLM.delete_subkey_all(key)
    }
}

/// Whether any provider's manifest is installed. Under Wine none is, and a call of tdh.h would end the process.
pub fn has_manifests() -> bool {
    HKLM.open_subkey_with_flags(PUBLISHERS, KEY_READ).is_ok()
}

pub fn has_manifest(provider: Guid) -> bool {
    HKLM.open_subkey_with_flags(format!(r"{PUBLISHERS}\{{{provider}}}"), KEY_READ).is_ok()
}

pub fn installation() -> Option<Installation> {
    let read = |name| LocalMachine.read_value(r"SOFTWARE\Microsoft\Windows NT\CurrentVersion", name);
    let text = |name| read(name).map_or(String::new(), |value| value.as_text());
    Some(Installation {
        installed_unix_ns: i64::from(read("InstallDate").map_or(0, |value| value.as_word())) * 1_000_000_000,
        build_lab: text("BuildLabEx"),
        product: text("ProductName"),
        windows_folder: std::env::var("SystemRoot").ok()?,
    })
}

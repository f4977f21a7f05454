//! The runtime's own providers. They carry no schema in any trace, so their layouts are built in.
//!
//! Ids are those of the runtime's manifest (ClrEtwAll.man); names are `Task/Opcode`, as PerfView shows them.

use tracewell_base::{Cursor, Guid};
use tracewell_fields::{Catalog, Layout};

use crate::ids::{rundown, runtime};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    Runtime,
    /// Lists what is already loaded, when a session starts or stops.
    Rundown,
    Private,
}

const PROVIDERS: [(Provider, &str, Guid); 3] = [
    (
        Provider::Runtime,
        "Microsoft-Windows-DotNETRuntime",
        Guid::from_u128(0xe13c0d23_ccbc_4e12_931b_d9cc2eee27e4),
    ),
    (
        Provider::Rundown,
        "Microsoft-Windows-DotNETRuntimeRundown",
        Guid::from_u128(0xa669021c_c450_4609_a035_5af59af4df18),
    ),
    (
        Provider::Private,
        "Microsoft-Windows-DotNETRuntimePrivate",
        Guid::from_u128(0x763fd754_7086_4dfe_95eb_c01a46faf4ca),
    ),
];

const CATALOGS: [Catalog; 3] = [
    Catalog(include_str!("layouts/runtime.txt")),
    Catalog(include_str!("layouts/rundown.txt")),
    Catalog(include_str!("layouts/private.txt")),
];

impl Provider {
    #[inline]
    pub fn from_guid(guid: Guid) -> Option<Self> {
        PROVIDERS.iter().find(|provider| provider.2 == guid).map(|provider| provider.0)
    }

    pub fn from_name(name: &str) -> Option<Self> {
        PROVIDERS.iter().find(|provider| provider.1.eq_ignore_ascii_case(name)).map(|provider| provider.0)
    }

    pub fn name(self) -> &'static str {
        PROVIDERS[self as usize].1
    }

    pub fn guid(self) -> Guid {
        PROVIDERS[self as usize].2
    }

    /// The addresses in a `ClrStack/Walk` event, innermost first: the stack of the thread's previous event.
    pub fn stack_walk(self, id: u16, mut payload: Cursor<'_>) -> Option<&[u8]> {
        matches!((self, id), (Self::Runtime, runtime::STACK_WALK) | (Self::Rundown, rundown::STACK_WALK))
            .then_some(())?;
        let frames = payload.skip(4)?.u32()? as usize;
        let len = frames.saturating_mul(payload.pointer_size());
        payload.bytes(len.min(payload.rest().len()))
    }

    /// An event's name and layout.
    pub fn event(self, id: u16, version: u16) -> Option<(&'static str, Layout)> {
        CATALOGS[self as usize].event(id, version)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_layout_is_well_formed() {
        for catalog in super::CATALOGS {
            assert_eq!(catalog.faults(), [""; 0]);
        }
    }
}

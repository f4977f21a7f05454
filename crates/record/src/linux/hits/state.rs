//! What is kept from one hit to the next.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::calls::Calls;
use super::decode::Decoder;
use crate::flags::{self, Flags};

pub struct Hits {
    pub decoder: Decoder,
    pub calls: Calls,
    pub enabled: Flags,
    pub with_stacks: Flags,
    /// Our pid and tid for each tid of the outermost namespace that a switch has named.
    pub inner_ids: HashMap<u32, (u32, u32)>,
    /// The device, the first sector and the key of each disk request under way.
    pub requests: BTreeSet<(u32, u64, u64)>,
    pub latest_key: u64,
    pub disks: HashMap<u32, Option<String>>,
}

impl Hits {
    pub fn new(decoder: Decoder, enabled: Flags, with_stacks: Flags) -> Self {
        let (inner_ids, requests, disks) = Default::default();
        Self {
            decoder,
            calls: Calls::default(),
            enabled,
            with_stacks,
            inner_ids,
            requests,
            latest_key: 0,
            disks,
        }
    }

    /// Descriptors can be looked up only while they are open.
    pub fn names_files(&self) -> bool {
        self.enabled.has(flags::FILE_IO) || self.enabled.has(flags::DISK_IO)
    }
}

//! The labels of version 6: what an event says of itself beside its payload. See NetTraceFormat.md in PerfView.

use tracewell_base::{Cursor, Guid};

use super::format::text;

const ACTIVITY: u8 = 1;
const RELATED_ACTIVITY: u8 = 2;
const TRACE_ID: u8 = 3;
const SPAN_ID: u8 = 4;
const NAMED_TEXT: u8 = 5;
const NAMED_NUMBER: u8 = 6;
const OPCODE: u8 = 7;
const KEYWORDS: u8 = 8;
const LEVEL: u8 = 9;
const VERSION: u8 = 10;
const IS_LAST: u8 = 0x80;

/// What replaces the values in an event's definition.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Overrides {
    pub version: Option<u8>,
    pub opcode: Option<u8>,
}

#[derive(Default)]
pub struct Labels {
    /// Its own, and the related one.
    pub activities: [Guid; 2],
    pub overrides: Overrides,
}

impl Labels {
    pub fn parse(fields: &mut Cursor) -> Option<Self> {
        let mut labels = Self::default();
        loop {
            let kind = fields.u8()?;
            match kind & !IS_LAST {
                ACTIVITY => labels.activities[0] = fields.guid()?,
                RELATED_ACTIVITY => labels.activities[1] = fields.guid()?,
                VERSION => labels.overrides.version = Some(fields.u8()?),
                OPCODE => labels.overrides.opcode = Some(fields.u8()?),
                NAMED_TEXT => labels.add_named(&text(fields)?, text(fields)?.parse().ok()),
                NAMED_NUMBER => labels.add_named(&text(fields)?, fields.varint()?.try_into().ok()),
                TRACE_ID => _ = fields.guid()?,
                SPAN_ID | KEYWORDS => _ = fields.u64()?,
                LEVEL => _ = fields.u8()?,
                _ => return None,
            }
            if kind & IS_LAST != 0 {
                return Some(labels);
            }
        }
    }

    /// Early versions of `dotnet-trace collect-linux` give these by name, and without the format's zigzag coding.
    fn add_named(&mut self, name: &str, value: Option<u8>) {
        match name {
            "Version" => self.overrides.version = value,
            "OpCode" => self.overrides.opcode = value,
            _ => {}
        }
    }
}

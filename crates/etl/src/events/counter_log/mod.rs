//! Performance Monitor's `.blg` logs: an ETL whose records hold a list of counters, and then their raw readings.

mod cook;
mod items;

use tracewell_base::{Cursor, FastMap, Guid};
use tracewell_model::tables::Counter;
use tracewell_model::{NameId, TraceWriter};

use super::event::{Event, Outcome};
use crate::diagnostics;
use cook::{Cooked, Raw};

const LIST: u8 = 32;
const SAMPLE: u8 = 34;
const NAMES: u8 = 36;
/// Far more than a sample of every counter of a large machine.
const MAX_JOINED_BYTES: usize = 256 << 20;

#[derive(Default)]
struct Log {
    /// The parts so far of a record that comes in several, and the number of the latest.
    joined: (Vec<u8>, u32),
    entries: Vec<items::Entry>,
    /// Counters' names by their index.
    names: FastMap<usize, String>,
    /// The readings of the sample before.
    previous: FastMap<NameId, Raw>,
}

#[derive(Default)]
pub struct CounterLogs(FastMap<Guid, Log>);

impl CounterLogs {
    pub(super) fn add(&mut self, writer: &mut TraceWriter, opcode: u8, event: &Event) -> Option<Outcome> {
        let mut fields = event.record.fields();
        let log = self.0.entry(fields.guid()?).or_default();
        let part = fields.u32()?;
        let parts = fields.u32()?;
        let (joined, latest) = &mut log.joined;
        if part == 1 {
            joined.clear();
        } else if Some(part) != latest.checked_add(1) || joined.len() > MAX_JOINED_BYTES {
            return None;
        }
        joined.extend_from_slice(fields.rest());
        *latest = part;
        if part == parts {
            let whole = std::mem::take(&mut log.joined).0;
            match opcode {
                LIST => log.entries = items::entries(&whole)?,
                NAMES => log.add_names(Cursor::new(&whole)),
                SAMPLE => log.add_sample(writer, &whole, event.time_ns),
                _ => {}
            }
        }
        Some(Outcome::Row)
    }
}

impl Log {
    fn add_names(&mut self, mut pairs: Cursor) {
        let _machine = pairs.utf16();
        while !pairs.rest().is_empty() {
            if let Ok(index) = pairs.utf16().parse() {
                self.names.insert(index, pairs.utf16());
            }
        }
    }

    fn add_sample(&mut self, writer: &mut TraceWriter, sample: &[u8], time_ns: i64) {
        let previous = std::mem::take(&mut self.previous);
        let mut unknown = u64::from(self.entries.is_empty());
        let unread = items::read_sample(sample, &self.entries, &self.names, |reading| {
            let name = writer.name(&reading.path);
            // A counter may have been asked for twice.
            if self.previous.try_insert(name, reading.raw).is_ok() {
                match cook::cook(reading.counter_type, reading.raw, previous.get(&name).copied()) {
                    Cooked::Value(value) => _ = writer.push(&Counter { time_ns, process: None, name, value }),
                    Cooked::Nothing => {}
                    Cooked::UnknownType => unknown += 1,
                }
            }
        });
        diagnostics::count(writer, &diagnostics::UNREAD_COUNTERS, unread + unknown);
    }
}

//! Writes the rows of `events`, whichever file they came in.

use tracewell_base::{Cursor, Guid};
use tracewell_model::tables::{Event, EventType};
use tracewell_model::{EventTypeId, RowRef, SpellerId, TraceWriter};

use crate::decode::Decoded;
use crate::json::activity_fields;
use crate::layout::Layout;
use crate::spans::Occurrence;

/// What opens the bytes kept of an event: these bits, then the GUIDs that they announce.
const IS_64_BIT: u8 = 1;
const HAS_ACTIVITY: [u8; 2] = [2, 4];

/// Writes the rows of one kind of event.
#[derive(Clone, Copy)]
pub struct EventRows {
    id: EventTypeId,
    /// Only for a built-in layout: one from a file could make a few bytes into a vast text.
    speller: Option<SpellerId>,
}

/// What a row holds beyond its [`Occurrence`].
pub struct EventDetails<'a> {
    pub cpu: Option<u16>,
    pub related_activity: Option<Guid>,
    pub payload: Cursor<'a>,
    /// Whether the fields account for the payload. If not, it is kept too.
    pub is_exhaustive: bool,
    /// Fields that the payload does not hold.
    pub extra: Vec<(&'static str, String)>,
}

fn spell(layout: &Layout, kept: &[u8], json: &mut String) -> Option<()> {
    let mut kept = Cursor::new(kept);
    let bits = kept.u8()?;
    let [own, related] = HAS_ACTIVITY.map(|bit| if bits & bit == 0 { None } else { kept.guid() });
    let fields = layout.decode(kept.with_64_bit_pointers(bits & IS_64_BIT != 0));
    fields.write_json(json, &activity_fields(own, related));
    Some(())
}

impl EventRows {
    pub fn new(writer: &mut TraceWriter, kind: &EventType, layout: Option<&Layout>) -> Self {
        let built_in = layout.filter(|layout| layout.is_built_in).cloned();
        let speller =
            built_in.map(|layout| writer.add_speller(move |kept, json| _ = spell(&layout, kept, json)));
        Self { id: writer.event_type(kind), speller }
    }

    #[inline]
    pub fn push(self, writer: &mut TraceWriter, event: &Occurrence, details: EventDetails) -> RowRef {
        let EventDetails { cpu, related_activity, payload, is_exhaustive, mut extra } = details;
        let time_ns = event.time_ns;
        let thread = event.thread;
        let row = Event { time_ns, thread, cpu, event: self.id, fields: None, payload: None, stack: None };
        if let Some(speller) = self.speller.filter(|_| is_exhaustive && extra.is_empty()) {
            let mut opening = [0; 33];
            let mut len = 1;
            opening[0] = if payload.pointer_size() == 8 { IS_64_BIT } else { 0 };
            for (bit, guid) in HAS_ACTIVITY.into_iter().zip([event.activity, related_activity]) {
                if let Some(Guid(bytes)) = guid {
                    opening[0] |= bit;
                    opening[len..][..bytes.len()].copy_from_slice(&bytes);
                    len += bytes.len();
                }
            }
            return writer.push_unspelled(&row, speller, [&opening[..len], payload.rest()]);
        }
        extra.extend(activity_fields(event.activity, related_activity));
        let json = |fields: &Decoded| {
            let mut json = String::with_capacity(512);
            fields.write_json(&mut json, &extra);
            json
        };
        let payload = (!is_exhaustive).then(|| payload.rest().to_vec());
        writer.push(&Event { fields: event.fields.map(json), payload, ..row })
    }
}

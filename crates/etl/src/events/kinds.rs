//! What is worked out once for each kind of record, and how a record is kept in `events`.

use tracewell_base::FastMap;
use tracewell_dotnet::runtime::Role;
use tracewell_fields::{Decoded, EventDetails, EventRows, Occurrence};
use tracewell_model::TraceWriter;
use tracewell_model::tables::EventType;

use super::event::Event;
use super::sink::Sink;
use super::spans::{Spans, Triggers};
use crate::container::record::Source;
use crate::dense::grown;
use crate::schemas::{self, Schema, Schemas};
use crate::{diagnostics, ids};

/// How many providers a diagnostic names.
const NAMED_PROVIDERS: usize = 5;

pub struct Kind<'a> {
    pub schema: Schema,
    /// The kernel record that this is, or that says the same.
    pub hook: Option<u16>,
    pub triggers: Triggers<'a>,
    pub role: Role,
    source: Source,
    event_type: EventType,
}

pub struct Kinds<'a> {
    pub schemas: Schemas<'a>,
    places: FastMap<(Source, u16, u64), usize>,
    pub kinds: Vec<Kind<'a>>,
}

impl<'a> Kinds<'a> {
    pub fn new(schemas: Schemas<'a>) -> Self {
        Self { schemas, places: FastMap::default(), kinds: Vec::new() }
    }

    /// The place in `kinds` of a record's kind.
    #[inline]
    pub(super) fn place_of(
        &mut self,
        writer: &mut TraceWriter,
        spans: &mut Spans<'a>,
        event: &Event,
    ) -> usize {
        let source = event.source;
        let record = &event.record;
        *self.places.entry((source, record.version, self.schemas.variant(source, record))).or_insert_with(
            || {
                let schema = self.schemas.find(source, record);
                let event_type = event_type(event, &schema);
                let hook = if let Source::Kernel(hook) = source {
                    Some(hook)
                } else {
                    schemas::equivalent_hook(source)
                };
                let role = Role::of(&event_type);
                let triggers = spans.triggers(writer, event, &event_type, role.makes_spans());
                self.kinds.push(Kind { schema, hook, triggers, role, source, event_type });
                self.kinds.len() - 1
            },
        )
    }
}

fn event_type(event: &Event, schema: &Schema) -> EventType {
    let (guid, id, opcode) = match event.source {
        Source::Kernel(hook) => {
            let (group, opcode) = ids::group_and_opcode(hook);
            (group.map(|group| group.2), None, Some(opcode))
        }
        Source::Classic { class, opcode } => (Some(class), None, Some(opcode)),
        Source::Event { provider, id, opcode } => (Some(provider), Some(id), Some(opcode)),
        Source::Message { guid, number } => (Some(guid), Some(number), None),
        Source::Unknown(_) => (None, None, None),
    };
    EventType {
        provider: schema.provider.clone(),
        name: schema.name.clone(),
        provider_guid: guid.map(|guid| guid.to_string()),
        event_id: id.map(Into::into),
        version: opcode.map(|_| event.record.version),
        opcode: opcode.map(Into::into),
    }
}

#[derive(Default)]
struct Kept {
    rows: Option<EventRows>,
    without_schema: u64,
    unlike_schema: u64,
}

/// Writes the rows of `events`, and counts those that keep their bytes.
#[derive(Default)]
pub struct KeptEvents {
    /// By the place of the kind.
    kept: Vec<Kept>,
}

impl KeptEvents {
    pub(super) fn add(
        &mut self,
        sink: &mut Sink,
        (place, kind): (usize, &Kind),
        event: &Event,
        fields: Option<&Decoded>,
        is_short: bool,
    ) {
        let record = &event.record;
        let kept = grown(&mut self.kept, place);
        let is_exhaustive = !is_short && fields.is_some_and(Decoded::is_exhaustive);
        match fields {
            None => kept.without_schema += u64::from(!record.payload.is_empty()),
            Some(fields) => {
                kept.unlike_schema +=
                    u64::from(!is_exhaustive && (kind.schema.is_partial || !fields.is_complete()))
            }
        }
        let mut extra = kind.schema.constants.clone();
        let message = kind.schema.message.as_ref().zip(fields);
        extra.extend(message.map(|(message, fields)| ("FormattedMessage", message.format(fields))));
        let cpu = Some(event.cpu);
        let related_activity = record.related_activity();
        let details = EventDetails { cpu, related_activity, payload: record.fields(), is_exhaustive, extra };
        let occurrence =
            Occurrence { time_ns: event.time_ns, thread: event.thread, activity: record.activity(), fields };
        let rows = kept.rows.get_or_insert_with(|| {
            EventRows::new(sink.writer, &kind.event_type, kind.schema.layout.as_ref())
        });
        let row = rows.push(sink.writer, &occurrence, details);
        let ticket = sink.ticket();
        sink.stacks.redeem(sink.writer, ticket, row);
    }

    /// Says what would decode the events that kept their bytes.
    pub fn finish(self, writer: &mut TraceWriter, kinds: &[Kind]) {
        let mut report = |problem, count: &dyn Fn(&Kept, &Kind) -> u64| {
            let counted = self.kept.iter().zip(kinds).filter(|(_, kind)| schemas::is_providers(kind.source));
            let mut providers = Vec::new();
            let mut total = 0;
            for (kept, kind) in counted.filter(|(kept, kind)| count(kept, kind) > 0) {
                total += count(kept, kind);
                if providers.len() <= NAMED_PROVIDERS && !providers.contains(&&*kind.schema.provider) {
                    providers.push(&*kind.schema.provider);
                }
            }
            if let Some(last) = providers.get_mut(NAMED_PROVIDERS) {
                *last = "and others";
            }
            if total > 0 {
                writer.diagnose_with(problem, None, || providers.join(", "));
                writer.diagnose(problem, total - 1, None);
            }
        };
        let is_wpp = |kind: &Kind| matches!(kind.source, Source::Message { .. });
        report(&diagnostics::NO_MANIFEST, &|kept, kind| if is_wpp(kind) { 0 } else { kept.without_schema });
        report(&diagnostics::NO_TMF, &|kept, kind| if is_wpp(kind) { kept.without_schema } else { 0 });
        report(&diagnostics::UNLIKE_SCHEMA, &|kept, _| kept.unlike_schema);
    }
}

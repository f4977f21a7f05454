//! Follows the events that triggers wait for, in a real-time session of their own.
//!
//! They are decoded as any log's are: each batch is written as a small log, with its schemas, and read back.

use std::sync::mpsc::{self, Receiver};

use serde_json::Map;
use tracewell_base::{Guid, Input, Progress};
use tracewell_etl::write::{self, EtlWriter};
use tracewell_model::tables::{self, Process};
use tracewell_model::{Trace, TraceWriter};

use super::logger::{Logger, refusal};
use super::structures::{Properties, mode};
use super::warnings::Warnings;
use super::{Event, Windows, providers};
use crate::provider::{Provider, Source};
use crate::trigger::watch::{Occurrence, Triggers};
use crate::{Error, Options};

const MOST_WAITING: usize = 100_000;
const EVENT_SOURCE_MANIFEST: u16 = 0xFFFE;
const MOST_MANIFEST_CHUNKS: usize = 256;

pub struct Live<'a> {
    windows: &'a dyn Windows,
    _logger: Logger<'a>,
    events: Receiver<Event>,
    sources: Vec<(Guid, Source)>,
    /// An EventSource describes itself once, and every later batch needs that.
    manifests: Vec<Event>,
}

impl<'a> Live<'a> {
    /// `None` if no trigger waits for an event.
    pub fn start(windows: &'a dyn Windows, options: &Options) -> Result<Option<Self>, Error> {
        let mut sources = Vec::new();
        for source in options.triggers.iter().flat_map(|trigger| trigger.sources()) {
            if let Source::Etw { provider, .. } = source {
                sources.push((providers::find(windows, provider)?, source.clone()));
            }
        }
        if sources.is_empty() {
            return Ok(None);
        }
        let properties = Properties {
            buffer_kb: 64,
            most_buffers: 512,
            mode: mode::REAL_TIME | mode::INDEPENDENT,
            flush_seconds: 1,
            ..Properties::default()
        };
        let logger = Logger::open(windows, "triggers", &properties, None)?;
        let (sender, events) = mpsc::sync_channel(MOST_WAITING);
        windows
            .listen(&logger.name, sender)
            .map_err(|cause| refusal("listen to events", &logger.name, cause))?;
        // They have no arguments and none is optional, so there is nothing to warn of or to undo.
        let unused = &mut Warnings::default();
        let wanted: Vec<Provider> = sources.iter().map(|(_, source)| source.clone().into()).collect();
        providers::turn_on(
            windows,
            logger.handle,
            &logger.name,
            &providers::plan(windows, &wanted, unused)?,
            unused,
        )?;
        Ok(Some(Self { windows, _logger: logger, events, sources, manifests: Vec::new() }))
    }

    fn decode(&self, events: &[Event], origin_unix_ns: i64) -> Option<Trace> {
        let options =
            write::Options { buffer_size: 128 << 10, start_unix_ns: origin_unix_ns, ..Default::default() };
        let mut log = EtlWriter::in_memory(options);
        let mut described = Vec::new();
        for event in self.manifests.iter().chain(events) {
            let &Event { provider, id, version, opcode, .. } = event;
            log.at((event.unix_ns - origin_unix_ns).max(0))
                .by(event.pid, event.tid)
                .with_64_bit_pointers(event.is_64_bit);
            if !described.contains(&(provider, id, version)) {
                described.push((provider, id, version));
                log.describe_event(self.windows, provider, id, version);
            }
            let items: Vec<_> = event.items.iter().map(|(kind, data)| (*kind, &data[..])).collect();
            log.event(
                &write::Event { provider, id, version, opcode, items: &items, ..Default::default() },
                &event.payload,
            );
        }
        let log = Input::from_bytes("events", log.finish().ok()?.into_inner());
        let mut writer = TraceWriter::new(std::env::temp_dir());
        tracewell_etl::import(&[log], &Default::default(), &mut writer, &Progress::default()).ok()?;
        writer.seal().ok()
    }

    /// Shows the triggers the events that have come. `writer` knows the processes' names.
    pub fn advance(&mut self, triggers: &mut Triggers, writer: &TraceWriter) -> Option<()> {
        let (manifests, events): (Vec<_>, Vec<_>) =
            self.events.try_iter().take(MOST_WAITING).partition(|event| event.id == EVENT_SOURCE_MANIFEST);
        self.manifests.extend(manifests);
        self.manifests.drain(..self.manifests.len().saturating_sub(MOST_MANIFEST_CHUNKS));
        let trace =
            self.decode(Some(&events).filter(|events| !events.is_empty())?, writer.manifest.origin_unix_ns?)?;
        let show = |event: tables::Event| {
            let kind = &trace.names.event_types[event.event];
            let is_it = |(guid, source): &&(Guid, Source)| {
                kind.provider_guid == Some(guid.to_string()) && source.names_event(&kind.name, kind.event_id)
            };
            let sources: Vec<_> =
                self.sources.iter().filter(is_it).map(|(_, source)| source.clone()).collect();
            let pid = event.thread.and_then(|thread| trace.names.process_of(thread)?.pid);
            let known = pid.and_then(|pid| writer.find_process(pid)).map(|row| &writer.names.processes[row]);
            let fields: Option<Map<_, _>> =
                event.fields.and_then(|fields| serde_json::from_str(&fields).ok());
            triggers.event(&Occurrence {
                time_ns: event.time_ns,
                sources: &sources,
                process: Some(known.unwrap_or(&Process { pid, ..Process::default() })),
                tid: event.thread.and_then(|thread| trace.names.threads[thread].tid).unwrap_or(0),
                fields: &fields.unwrap_or_default(),
            });
        };
        trace.for_each(show).ok()
    }
}

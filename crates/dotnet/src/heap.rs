//! Takes a heap snapshot of a running process. The runtime makes a full collection, and tells of each object that
//! it keeps.

use std::time::{Duration, Instant};

use tracewell_base::{Cursor, FastMap};

use crate::ids::{rundown, runtime};
use crate::ipc::{self, Connection, Subscription};
use crate::nettrace::{Event, Reader};
use crate::provider::Provider;

/// GC, Type, GCHeapDump, GCHeapCollect and GCHeapAndTypeNames.
const KEYWORDS: u64 = 0x198_0001;
const VERBOSE: u8 = 5;
/// The process holds the events until they are read, and takes this memory only as it needs it.
const BUFFER_MB: u32 = 4096;
/// A large heap is marked before the first object is told of.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
const WEAK_ROOT: u32 = 2;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Channel(#[from] ipc::Error),
    #[error("process {0} gave no whole snapshot: {1}")]
    Incomplete(u32, String),
}

pub struct Object {
    pub address: u64,
    pub bytes: u64,
    pub type_id: u64,
    pub reference_count: u64,
}

pub enum Root {
    Static(String),
    Local,
    Finalizer,
    Handle,
    Other,
}

/// What the runtime said, with objects known by their addresses.
#[derive(Default)]
pub struct Walk {
    pub objects: Vec<Object>,
    /// Those of each object in turn.
    pub references: Vec<u64>,
    pub roots: Vec<(Root, u64)>,
    /// A key of a ConditionalWeakTable keeps its value alive.
    pub dependents: Vec<(u64, u64)>,
    /// Each with its module's id.
    pub types: FastMap<u64, (String, u64)>,
    pub modules: FastMap<u64, String>,
    has_ended: bool,
}

impl Walk {
    fn add(&mut self, event: &Event<'_>) -> Option<()> {
        let mut fields: Cursor<'_> = event.payload;
        match (event.kind.runtime?, event.kind.id.try_into().ok()?) {
            (Provider::Runtime, runtime::GC_STOP) => self.has_ended |= !self.objects.is_empty(),
            (Provider::Runtime, runtime::BULK_TYPE) => {
                for _ in 0..fields.u32().filter(|_| fields.skip(2).is_some())? {
                    let id = fields.u64()?;
                    let module = fields.u64()?;
                    let name = fields.skip(9)?.utf16();
                    self.types.insert(id, (name, module));
                    fields.u32().and_then(|parameters| fields.skip(8 * parameters as usize).map(drop))?;
                }
            }
            (Provider::Runtime, id @ runtime::BULK_ROOT_EDGE..=runtime::BULK_EDGE) if !self.has_ended => {
                for _ in 0..fields.skip(4)?.u32().filter(|_| fields.skip(2).is_some())? {
                    self.add_item(id, &mut fields)?;
                }
            }
            (Provider::Runtime, runtime::BULK_STATIC_ROOT) => {
                for _ in 0..fields.u32().filter(|_| fields.skip(10).is_some())? {
                    let object = fields.skip(8)?.u64()?;
                    let name = fields.skip(12)?.utf16();
                    self.roots.push((Root::Static(name), object));
                }
            }
            (Provider::Rundown, rundown::MODULE_AT_START | rundown::MODULE_AT_END) => {
                _ = self.modules.insert(fields.u64()?, fields.skip(16)?.utf16())
            }
            _ => {}
        }
        Some(())
    }

    fn add_item(&mut self, event_id: u16, fields: &mut Cursor<'_>) -> Option<()> {
        let address = fields.pointer()?;
        match event_id {
            runtime::BULK_ROOT_EDGE => {
                let kind = fields.u8()?;
                let flags = fields.u32()?;
                let _id = fields.pointer()?;
                let root = [Root::Local, Root::Finalizer, Root::Handle]
                    .into_iter()
                    .nth(kind.into())
                    .unwrap_or(Root::Other);
                if flags & WEAK_ROOT == 0 {
                    self.roots.push((root, address));
                }
            }
            runtime::BULK_DEPENDENT_EDGE => {
                self.dependents.push((address, fields.pointer().filter(|_| fields.pointer().is_some())?))
            }
            runtime::BULK_NODE => self.objects.push(Object {
                address,
                bytes: fields.u64()?,
                type_id: fields.u64()?,
                reference_count: fields.u64()?,
            }),
            _ => self.references.push(fields.skip(4).map(|_| address)?),
        }
        Some(())
    }
}

/// The runtime pauses the process for the collection, and resumes it by itself whatever becomes of us.
pub fn walk(pid: u32) -> Result<Walk, Error> {
    let incomplete = |cause: &dyn std::fmt::Display| Error::Incomplete(pid, cause.to_string());
    let subscription = Subscription::new(Provider::Runtime.name(), KEYWORDS, VERBOSE);
    let session = Connection::open(pid)?.start(&[subscription], BUFFER_MB, true)?;
    #[cfg(unix)]
    session.events.set_read_timeout(Some(LONGEST_SILENCE)).map_err(|cause| incomplete(&cause))?;
    let id = session.id;
    let mut walk = Walk::default();
    let began = Instant::now();
    let mut reader = Reader::new(session.events).map_err(|cause| incomplete(&cause))?;
    reader.is_prompt = true;
    std::thread::scope(|scope| {
        let mut is_stopping = false;
        while reader.advance(&mut |event| _ = walk.add(&event)).map_err(|cause| incomplete(&cause))? {
            let is_over = walk.has_ended || (walk.objects.is_empty() && began.elapsed() > LONGEST_SILENCE);
            if is_over && !std::mem::replace(&mut is_stopping, true) {
                // The answer waits for the last events to be read.
                scope.spawn(move || Connection::open(pid)?.stop(id));
            }
        }
        Ok::<_, Error>(())
    })?;
    let expected = walk.objects.iter().fold(0, |sum: u64, object| sum.saturating_add(object.reference_count));
    match reader.lost_events() {
        0 if walk.has_ended && expected == walk.references.len() as u64 => Ok(walk),
        0 => Err(incomplete(&"it ended or fell silent first")),
        lost => Err(incomplete(&format_args!(
            "{lost} events were lost, since its heap outgrew a buffer of {BUFFER_MB} MB"
        ))),
    }
}

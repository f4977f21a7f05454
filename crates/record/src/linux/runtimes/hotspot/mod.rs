//! Java on HotSpot. Its frames are all in the copy of the stack. What they mean is read from the running process, where it
//! changes seldom.

mod blobs;
mod cache;
mod edges;
mod frames;
mod layout;
mod methods;

use cache::Cache;
use layout::Layout;

use super::call::Call;
use super::frame::Frame;
use super::memory::Memory;
use super::runtime::{Runtime, Unreadable};
use crate::linux::address_space::{AddressSpace, Mapping};
use crate::linux::binaries::Language;

const RETRY_NS: i64 = 10_000_000;

enum HotSpot {
    /// With when its tables may next be tried.
    Starting(Memory, Mapping, i64),
    Running(Box<Cache>),
    Unreadable(Unreadable),
}

pub(super) fn open(pid: u32, library: &Mapping) -> Result<Box<dyn Runtime>, String> {
    library.address_of("gHotSpotVMStructs").ok_or("it is not HotSpot")?;
    match Memory::open(pid) {
        Ok(memory) => Ok(Box::new(HotSpot::Starting(memory, library.clone(), 0))),
        Err(cause) => Err(format!("its memory cannot be read: {cause}")),
    }
}

impl HotSpot {
    fn started(self, time_ns: i64) -> Self {
        match self {
            Self::Starting(memory, library, due_ns) if due_ns <= time_ns => {
                match Layout::read(&memory, &library) {
                    Ok(Some(layout)) => Self::Running(Box::new(Cache::new(memory, layout))),
                    Ok(None) => Self::Starting(memory, library, time_ns + RETRY_NS),
                    Err(cause) => Self::Unreadable(Unreadable::new(Language::Java, &cause)),
                }
            }
            other => other,
        }
    }
}

impl Runtime for HotSpot {
    fn generates_code(&self) -> bool {
        !matches!(self, Self::Unreadable(_))
    }

    fn walk_frame<'s>(
        &mut self,
        frame: Frame<'s>,
        _: &AddressSpace,
        time_ns: i64,
        calls: &mut Vec<Call>,
    ) -> Option<Frame<'s>> {
        if let Self::Starting(..) = self {
            *self = std::mem::replace(self, Self::Unreadable(Unreadable::default())).started(time_ns);
        }
        let Self::Running(cache) = self else { return None };
        cache.now_ns = time_ns;
        frames::walk(cache, frame, calls)
    }

    fn take_problem(&mut self) -> Option<String> {
        if let Self::Unreadable(unreadable) = self { unreadable.take_problem() } else { None }
    }
}

//! What lay at an address at a given time.
//!
//! An address in code that is known to be loaded becomes a final frame at once. Any other becomes a
//! provisional frame, because rundown describes code at the end of a trace; sealing replays the loads and
//! unloads to settle those.

use std::collections::{BTreeMap, BTreeSet};

use tracewell_base::FastMap;

use crate::tables::{Frame, Mapping};
use crate::{Address, FrameId, Id, ModuleId, NameId, ProcessId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    /// `module_address` is the address within the module that lies at the region's start.
    Image { module: ModuleId, module_address: u64 },
    /// A JIT-compiled method. It hides any image at the same address.
    Method { module: Option<ModuleId>, name: NameId },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub start: u64,
    pub size: u64,
    pub code: Code,
}

impl Region {
    fn end(&self) -> u64 {
        self.start.saturating_add(self.size)
    }

    fn layer(&self) -> usize {
        usize::from(matches!(self.code, Code::Image { .. }))
    }

    fn frame(&self, address: u64) -> Frame {
        let offset = address - self.start;
        match self.code {
            Code::Image { module, module_address } => Frame {
                module: Some(module),
                address: Some(Address(module_address.wrapping_add(offset))),
                name: None,
            },
            Code::Method { module, name } => {
                Frame { module, address: Some(Address(offset)), name: Some(name) }
            }
        }
    }
}

struct Load {
    region: Region,
    start_ns: Option<i64>,
    end_ns: Option<i64>,
}

/// Address ranges that do not overlap: start to end and position in `loads`.
#[derive(Default)]
struct Ranges(BTreeMap<u64, (u64, usize)>);

impl Ranges {
    fn find(&self, address: u64) -> Option<usize> {
        self.0
            .range(..=address)
            .next_back()
            .filter(|(_, (end, _))| address < *end)
            .map(|(_, &(_, load))| load)
    }

    /// Takes the range for `load`, telling `displaced` of each load that loses its last part there.
    fn insert(&mut self, start: u64, end: u64, load: usize, mut displaced: impl FnMut(usize, bool)) {
        while let Some((&old_start, &(old_end, old))) = self.0.range(..end).next_back()
            && old_end > start
        {
            self.0.remove(&old_start);
            if old_end > end {
                self.0.insert(end, (old_end, old));
            }
            if old_start < start {
                self.0.insert(old_start, (start, old));
            }
            displaced(old, old_start >= start && old_end <= end);
        }
        self.0.insert(start, (end, load));
    }

    fn remove(&mut self, region: &Region, load: usize) {
        self.0.extract_if(region.start..region.end(), |_, &mut (_, owner)| owner == load).for_each(drop);
    }
}

/// The code of one process, or of the kernel.
#[derive(Default)]
struct Space {
    loads: Vec<Load>,
    /// What is loaded now: methods, then images.
    live: [Ranges; 2],
    /// The times at which addresses lost their meaning, in order.
    changes_ns: Vec<i64>,
    provisional_ids: FastMap<(u64, usize), FrameId>,
    provisional: Vec<(i64, u64, FrameId)>,
    /// Addresses that have been asked for since any code was last loaded over them, and lay in none.
    unknown: BTreeSet<u64>,
}

impl Space {
    fn find(&self, address: u64) -> Option<&Load> {
        self.live.iter().find_map(|ranges| ranges.find(address)).map(|load| &self.loads[load])
    }

    fn changed(&mut self, time_ns: i64) {
        let time_ns = self.changes_ns.last().map_or(time_ns, |&last| last.max(time_ns));
        self.changes_ns.push(time_ns);
    }

    fn load(&mut self, region: Region, start_ns: Option<i64>) {
        let ranges = &mut self.live[region.layer()];
        if region.start == region.end()
            || ranges.find(region.start).is_some_and(|known| self.loads[known].region == region)
        {
            return;
        }
        // An address that was used before this load did not mean this code, but one found by rundown did.
        let mut replaced =
            start_ns.is_some() && self.unknown.extract_if(region.start..region.end(), |_| true).count() > 0;
        ranges.insert(region.start, region.end(), self.loads.len(), |old, wholly| {
            replaced = true;
            if wholly {
                self.loads[old].end_ns = start_ns;
            }
        });
        self.loads.push(Load { region, start_ns, end_ns: None });
        if replaced {
            self.changed(start_ns.unwrap_or(i64::MIN));
        }
    }

    fn unload(&mut self, region: Region, time_ns: i64) {
        let ranges = &mut self.live[region.layer()];
        match ranges.find(region.start).filter(|&load| self.loads[load].region.start == region.start) {
            Some(load) => {
                ranges.remove(&self.loads[load].region, load);
                self.loads[load].end_ns = Some(time_ns);
            }
            None => self.loads.push(Load { region, start_ns: None, end_ns: Some(time_ns) }),
        }
        self.changed(time_ns);
    }

    /// Settles the frames in `open` that lay in this space, and leaves the rest there.
    ///
    /// It goes back in time, so that code known only from an unload or from rundown holds its range from
    /// the previous unload there.
    fn settle(&self, open: &mut Vec<(i64, u64, FrameId)>, mut settled: impl FnMut(FrameId, Frame)) {
        if open.is_empty() {
            return;
        }
        open.sort_unstable_by_key(|&(time_ns, ..)| std::cmp::Reverse(time_ns));
        let mut steps: Vec<(i64, bool, usize)> = Vec::new();
        // Rundown lists every method, and few were ever on a stack.
        let mut addresses: Vec<u64> = open.iter().map(|&(_, address, _)| address).collect();
        addresses.sort_unstable();
        let holds_any = |region: &Region| {
            let first = addresses.get(addresses.partition_point(|&address| address < region.start));
            first.is_some_and(|&address| address < region.end())
        };
        for (index, load) in self.loads.iter().enumerate().filter(|(_, load)| holds_any(&load.region)) {
            steps.push((load.end_ns.unwrap_or(i64::MAX), true, index));
            steps.extend(load.start_ns.map(|start_ns| (start_ns.saturating_sub(1), false, index)));
        }
        steps.sort_unstable_by_key(|&(time_ns, appears, index)| (time_ns, appears, std::cmp::Reverse(index)));

        let mut live: [Ranges; 2] = Default::default();
        open.retain(|&(time_ns, address, frame)| {
            while let Some((_, appears, index)) = steps.pop_if(|step| step.0 >= time_ns) {
                let region = &self.loads[index].region;
                if appears {
                    live[region.layer()].insert(region.start, region.end(), index, |_, _| {});
                } else {
                    live[region.layer()].remove(region, index);
                }
            }
            let found = live.iter().find_map(|ranges| ranges.find(address));
            found.map(|load| settled(frame, self.loads[load].region.frame(address))).is_none()
        });
    }
}

/// The kernel's space, then one for each process.
pub(crate) struct AddressSpaces(Vec<Space>);

impl Default for AddressSpaces {
    fn default() -> Self {
        Self(vec![Space::default()])
    }
}

impl AddressSpaces {
    fn position(process: Option<ProcessId>) -> usize {
        process.map_or(0, |process| process.index() + 1)
    }

    fn get_mut(&mut self, process: Option<ProcessId>) -> &mut Space {
        let position = Self::position(process);
        if position >= self.0.len() {
            self.0.resize_with(position + 1, Space::default);
        }
        &mut self.0[position]
    }

    pub fn load(&mut self, process: Option<ProcessId>, region: Region, time_ns: Option<i64>) {
        self.get_mut(process).load(region, time_ns);
    }

    pub fn unload(&mut self, process: Option<ProcessId>, region: Region, time_ns: i64) {
        self.get_mut(process).unload(region, time_ns);
    }

    #[inline]
    pub fn epoch(&self, process: Option<ProcessId>) -> u64 {
        let changes = |position: usize| self.0.get(position).map_or(0, |space| space.changes_ns.len() as u64);
        changes(0) + changes(Self::position(process))
    }

    /// The frame for an address in code that is known to have been loaded at that time.
    pub fn known_frame(&self, process: Option<ProcessId>, address: u64, time_ns: i64) -> Option<Frame> {
        let own = self.0.get(Self::position(process));
        let load = own.and_then(|space| space.find(address)).or_else(|| self.0[0].find(address))?;
        (load.start_ns <= Some(time_ns)).then(|| load.region.frame(address))
    }

    /// The frame that stands for any other address until sealing. `add` makes one if there is none yet.
    pub fn provisional_frame(
        &mut self,
        process: Option<ProcessId>,
        address: u64,
        time_ns: i64,
        add: impl FnOnce() -> FrameId,
    ) -> FrameId {
        let space = self.get_mut(process);
        let epoch = space.changes_ns.partition_point(|&change_ns| change_ns < time_ns);
        *space.provisional_ids.entry((address, epoch)).or_insert_with(|| {
            let frame = add();
            space.provisional.push((time_ns, address, frame));
            space.unknown.insert(address);
            frame
        })
    }

    /// Gives each provisional frame that lay in known code its meaning, and lists the images' mappings.
    pub fn seal(mut self, mut settled: impl FnMut(FrameId, Frame)) -> Vec<Mapping> {
        let mut mappings = Vec::new();
        let mut unsettled = Vec::new();
        for (position, space) in self.0.iter_mut().enumerate() {
            let mut open = std::mem::take(&mut space.provisional);
            space.settle(&mut open, &mut settled);
            unsettled.append(&mut open);
            mappings.extend(space.loads.iter().filter_map(|load| {
                let Code::Image { module, module_address } = load.region.code else { return None };
                Some(Mapping {
                    process: position.checked_sub(1).map(ProcessId::new),
                    module,
                    address: Address(load.region.start),
                    bytes: load.region.size as i64,
                    module_address: Address(module_address),
                    start_ns: load.start_ns,
                    end_ns: load.end_ns,
                })
            }));
        }
        self.0[0].settle(&mut unsettled, &mut settled);
        // Freeing the ranges of a large rundown takes a tenth as long as reading it.
        rayon::spawn(move || drop(self));
        mappings
    }
}

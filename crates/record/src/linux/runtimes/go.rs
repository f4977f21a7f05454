//! Go. Its frames are native ones, but the BPF programs must know its processes, as `bpf/goroutines.h` says.

use std::cell::RefCell;
use std::rc::Rc;

use aya::maps::MapData;

use super::runtime::Runtime;

/// The map `go_programs`.
pub type GoPrograms = aya::maps::HashMap<MapData, u32, u32>;

struct Go {
    pid: u32,
    programs: Rc<RefCell<GoPrograms>>,
}

pub(super) fn open(pid: u32, programs: &Rc<RefCell<GoPrograms>>) -> Option<Box<dyn Runtime>> {
    programs.borrow_mut().insert(pid, 0, 0).ok()?;
    Some(Box::new(Go { pid, programs: programs.clone() }))
}

impl Runtime for Go {}

impl Drop for Go {
    fn drop(&mut self) {
        _ = self.programs.borrow_mut().remove(&self.pid);
    }
}

//! Languages whose functions are in no binary. Each has a module here, behind [`Runtime`].

mod call;
mod checked;
mod frame;
mod go;
mod hotspot;
mod memory;
mod python;
mod runtime;
mod v8;

use std::cell::RefCell;
use std::rc::Rc;

pub use call::Call;
pub use frame::Frame;
pub use runtime::{Runtime, Walked};

use super::address_space::Mapping;
use super::binaries::Language;
use super::bpf::Programs;
use runtime::Unreadable;

/// What the runtimes of a recording share with the BPF programs, if there are any.
#[derive(Default)]
pub struct Runtimes {
    pythons: Option<Rc<RefCell<python::Shared>>>,
    go_programs: Option<Rc<RefCell<go::GoPrograms>>>,
}

impl Runtimes {
    pub fn with_programs(programs: &mut Programs) -> Self {
        let tables = programs.take_map("pythons").zip(programs.take_map("sent_codes"));
        let tables = tables.map(|(processes, sent_codes)| python::KernelTables { processes, sent_codes });
        Self {
            pythons: tables.map(|tables| Rc::new(RefCell::new(python::Shared::new(tables)))),
            go_programs: programs.take_map("go_programs").map(|map| Rc::new(RefCell::new(map))),
        }
    }

    /// The runtime of a process that has mapped this code; `None` if it holds none.
    pub fn open(&self, pid: u32, mapping: &Mapping) -> Option<Box<dyn Runtime>> {
        let language = mapping.binary.language?;
        let is_x86_64 = cfg!(target_arch = "x86_64");
        let opened = match language {
            Language::Go => return go::open(pid, self.go_programs.as_ref().filter(|_| is_x86_64)?),
            _ if !is_x86_64 => Err("they are read only on x86-64".into()),
            Language::Python => python::open(pid, mapping, self.pythons.as_ref()).transpose()?,
            Language::Java => hotspot::open(pid, mapping),
            Language::Node => v8::open(pid, mapping).transpose()?,
        };
        Some(opened.unwrap_or_else(|cause| Box::new(Unreadable::new(language, &cause))))
    }
}

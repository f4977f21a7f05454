//! Languages whose functions are in no binary. Each has a module here, behind [`Runtime`].

mod call;
mod checked;
mod frame;
mod hotspot;
mod memory;
mod python;
mod runtime;
mod v8;

use std::cell::RefCell;
use std::rc::Rc;

pub use call::Call;
pub use frame::Frame;
pub use python::KernelTables;
pub use runtime::{Runtime, Walked};

use super::address_space::Mapping;
use super::binaries::Language;
use runtime::Unreadable;

/// What the runtimes of a recording share.
#[derive(Default)]
pub struct Runtimes {
    /// Only with BPF.
    pythons: Option<Rc<RefCell<python::Shared>>>,
}

impl Runtimes {
    pub fn new(tables: Option<KernelTables>) -> Self {
        Self { pythons: tables.map(|tables| Rc::new(RefCell::new(python::Shared::new(tables)))) }
    }

    /// The runtime of a process that has mapped this code; `None` if it holds none.
    pub fn open(&self, pid: u32, mapping: &Mapping) -> Option<Box<dyn Runtime>> {
        let language = mapping.binary.language?;
        let opened = match language {
            Language::Python => python::open(pid, mapping, self.pythons.as_ref()).transpose()?,
            Language::Java => hotspot::open(pid, mapping),
            Language::Node => v8::open(pid, mapping).transpose()?,
        };
        let checked = opened.and_then(|runtime| match cfg!(target_arch = "x86_64") {
            true => Ok(runtime),
            false => Err("they are read only on x86-64".into()),
        });
        Some(checked.unwrap_or_else(|cause| Box::new(Unreadable::new(language, &cause))))
    }
}

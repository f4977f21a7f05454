//! A frame in a runtime's own language.

use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

pub struct Function {
    /// No other has it.
    pub number: u64,
    /// Stands before the `!`: its script, or its language.
    pub module: String,
    pub name: String,
    pub file: Option<String>,
}

impl Function {
    pub fn new(module: String, name: String, file: Option<String>) -> Rc<Self> {
        static NUMBERS: AtomicU64 = AtomicU64::new(0);
        Rc::new(Self { number: NUMBERS.fetch_add(1, Ordering::Relaxed), module, name, file })
    }
}

#[derive(Clone)]
pub struct Call {
    pub function: Rc<Function>,
    pub line: Option<u32>,
}

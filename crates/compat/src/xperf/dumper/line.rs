//! One line of a dump, with the stack that follows it.

use std::borrow::Cow;
use std::io::Write;

use anyhow::Result;

use super::fields::Fields;
use super::layouts::{self, Cell, Layout};
use crate::xperf::lines::{
    CELL_WIDTH, PROCESS_WIDTH, hex, inert, microseconds, or_empty, pointer, process_label, quoted,
};

const NAME_WIDTH: usize = 23;
/// xperf's id for a thread that it does not know.
const UNKNOWN_THREAD: i64 = -1;

#[derive(Clone)]
pub struct Frame {
    pub address: Option<u64>,
    /// `image!function`.
    pub code: String,
}

pub struct Line {
    name: Cow<'static, str>,
    layout: &'static Layout,
    fields: Fields,
    /// The cells after those of its layout.
    more: Vec<String>,
    /// Innermost first.
    stack: Vec<Frame>,
}

fn cell_text(cell: Cell, fields: &Fields) -> String {
    match cell {
        Cell::Empty => String::new(),
        Cell::Always(text) => text.into(),
        Cell::Plain(field) => fields.text(field),
        Cell::Process { name, pid } => process_label(&fields.text(name), &fields.text(pid)),
        Cell::Thread(field) => fields.int(field).unwrap_or(UNKNOWN_THREAD).to_string(),
        Cell::Hex64(field) => pointer(fields.int(field).map(i64::cast_unsigned)),
        Cell::Hex32(field) => hex(fields.int(field).map(|bits| u64::from(bits as u32)), 8),
        Cell::Microseconds(field) => or_empty(fields.int(field).map(microseconds)),
        Cell::Quoted(field) => quoted(&fields.text(field)),
    }
}

pub fn write_heading(out: &mut dyn Write, name: &str, layout: &Layout, more: &[String]) -> Result<()> {
    write!(out, "{:>NAME_WIDTH$}, {:>CELL_WIDTH$}", inert(name), "TimeStamp")?;
    for column in layout.columns {
        let width = if let Cell::Process { .. } = column.cell { PROCESS_WIDTH } else { CELL_WIDTH };
        write!(out, ", {:>width$}", column.heading)?;
    }
    for field in more {
        write!(out, ", {}", inert(field))?;
    }
    Ok(writeln!(out)?)
}

impl Line {
    pub fn new(layout: &'static Layout, fields: Fields, stack: Vec<Frame>) -> Self {
        Self { name: layout.name.into(), layout, fields, more: Vec::new(), stack }
    }

    pub fn generic(name: String, fields: Fields, more: Vec<String>, stack: Vec<Frame>) -> Self {
        Self { name: name.into(), layout: &layouts::GENERIC, fields, more, stack }
    }

    pub fn write(&self, out: &mut dyn Write, time_ns: i64) -> Result<()> {
        let time_us = microseconds(time_ns);
        write!(out, "{:>NAME_WIDTH$}, {time_us:>CELL_WIDTH$}", inert(&self.name))?;
        for column in self.layout.columns {
            write!(out, ", {:>CELL_WIDTH$}", inert(&cell_text(column.cell, &self.fields)))?;
        }
        for value in &self.more {
            write!(out, ", {}", inert(value))?;
        }
        writeln!(out)?;
        if self.stack.is_empty() { Ok(()) } else { self.write_stack(out, time_us) }
    }

    /// These are most of a dump, so they go by no layout.
    fn write_stack(&self, out: &mut dyn Write, time_us: i64) -> Result<()> {
        let tid = self.fields.int(self.layout.stack_thread).unwrap_or(UNKNOWN_THREAD);
        let start =
            format!("{:>NAME_WIDTH$}, {time_us:>CELL_WIDTH$}, {tid:>CELL_WIDTH$}", layouts::STACK.name);
        for (number, Frame { address, code }) in (1..).zip(&self.stack) {
            writeln!(out, "{start}, {number:>CELL_WIDTH$}, {:>18}, {}", pointer(*address), inert(code))?;
        }
        Ok(())
    }
}

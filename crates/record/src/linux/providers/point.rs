//! One place where events arise, and how its fields are read.

use std::ffi::CString;
use std::os::fd::OwnedFd;

use serde_json::{Map, Value};
use tracewell_base::Cursor;

use crate::Problem;
use crate::linux::bpf::{LAYOUT_BYTES, Programs};
use crate::linux::perf::{Event, Target};
use crate::linux::{procfs, remedy};
use crate::provider::{ProcessFilter, Source};

/// `MOST_FIELDS` in `bpf/providers.h`.
pub(super) const MOST_FIELDS: usize = 48;

/// In the order of `enum source` in `bpf/providers.h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    InContext,
    AtDataLoc,
    AtRelLoc,
    AtUserAddress,
    UserText,
    UserTextFromMemory,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Form {
    Integer {
        is_signed: bool,
    },
    Integers {
        bytes: usize,
        is_signed: bool,
    },
    Float,
    Address,
    Text,
    /// Nothing is read.
    Fixed(Value),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Field {
    pub(super) name: String,
    pub(super) form: Form,
    pub(super) place: Place,
    pub(super) offset: u16,
    pub(super) bytes: u32,
    pub(super) displacement: i64,
}

#[derive(PartialEq)]
pub(super) enum Hook {
    Tracepoint(u64),
    Probe { binary: CString, file_offset: u64, semaphore_offset: u64, at_return: bool },
}

/// A point's part in a span, with the number of the point that stands for that kind of span.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Edge {
    Entry(usize),
    Exit(usize),
}

/// One place where events arise.
pub struct Point {
    pub provider: String,
    pub name: String,
    pub(super) hook: Hook,
    pub edge: Option<Edge>,
    /// Whether it is the first instruction of a function.
    pub is_function: bool,
    pub(super) fields: Vec<Field>,
    pub fields_left_out: usize,
    /// The sources that it was asked for as, and for which processes.
    pub sources: Vec<Source>,
    pub filters: Vec<ProcessFilter>,
    pub(super) has_stacks: bool,
}

impl Point {
    pub(super) fn new(provider: String, name: String, hook: Hook, mut fields: Vec<Field>) -> Self {
        let fields_left_out = fields.drain(fields.len().min(MOST_FIELDS)..).count();
        Self {
            provider,
            name,
            hook,
            edge: None,
            is_function: false,
            fields,
            fields_left_out,
            sources: Vec::new(),
            filters: Vec::new(),
            has_stacks: false,
        }
    }

    pub(super) fn field_names(&self) -> Vec<String> {
        self.fields.iter().map(|field| field.name.clone()).collect()
    }

    pub(super) fn has_field(&self, name: &str) -> bool {
        self.fields.iter().any(|field| field.name == name)
    }

    /// Has a field read as the text that it points to.
    pub(super) fn read_as_text(&mut self, name: &str) {
        if let Some(field) = self.fields.iter_mut().find(|field| field.name == name)
            && let Form::Integer { .. } | Form::Address = field.form
        {
            field.form = Form::Text;
            field.place =
                if field.place == Place::AtUserAddress { Place::UserTextFromMemory } else { Place::UserText };
        }
    }

    fn has_text(&self) -> bool {
        self.fields.iter().any(|field| field.form == Form::Text)
    }

    /// `struct layout`.
    fn layout(&self) -> [u8; LAYOUT_BYTES] {
        let mut bytes = [self.fields.len() as u32, self.has_stacks.into()].map(u32::to_le_bytes).concat();
        for field in &self.fields {
            bytes.extend([field.place as u16, field.offset].map(u16::to_le_bytes).as_flattened());
            bytes.extend(field.bytes.to_le_bytes().into_iter().chain(field.displacement.to_le_bytes()));
        }
        std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0))
    }

    /// A BPF program runs for every CPU, whichever one its event was opened on.
    pub fn open(&self, target: Target<'_>, cpu: Option<u16>) -> std::io::Result<OwnedFd> {
        let event = match &self.hook {
            Hook::Tracepoint(id) => Event::tracepoint(*id),
            Hook::Probe { binary, file_offset, semaphore_offset, at_return } => {
                let kind = procfs::text("/sys/bus/event_source/devices/uprobe/type")
                    .and_then(|kind| kind.trim().parse().ok());
                let kind = kind.ok_or_else(|| std::io::Error::from_raw_os_error(libc::ENOSYS))?;
                Event::probe(kind, semaphore_offset << 32 | u64::from(*at_return), binary, *file_offset)
            }
        };
        event.open(target, cpu)
    }

    pub fn is_at(&self, other: &Self) -> bool {
        self.hook == other.hook
    }

    pub fn attach(&self, number: u32, cpu: Option<u16>, programs: &mut Programs) -> Result<(), Problem> {
        programs.set_layout(number, self.layout())?;
        let program = match self.hook {
            Hook::Tracepoint(_) => "on_tracepoint",
            // Linux has such programs from 6.0 on.
            _ if self.has_text() && programs.can_load("on_probe_with_text") => "on_probe_with_text",
            _ => "on_probe",
        };
        let event = self.open(Target::Everything, cpu).map_err(|cause| remedy::probe_refused(&cause))?;
        programs.attach_to_event(program, event, number)
    }

    pub fn decode(&self, data: &[u8]) -> Map<String, Value> {
        let mut data = Cursor::new(data);
        let mut next = || data.u16().and_then(|length| data.bytes(length.into())).unwrap_or_default();
        self.fields.iter().map(|field| (field.name.clone(), field.form.read(next()))).collect()
    }
}

fn integer(bytes: &[u8], is_signed: bool) -> Value {
    let word = bytes.iter().take(8).rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
    let spare_bits = 64 - 8 * bytes.len().clamp(1, 8);
    if is_signed { ((word << spare_bits).cast_signed() >> spare_bits).into() } else { word.into() }
}

impl Form {
    fn read(&self, value: &[u8]) -> Value {
        match *self {
            Self::Fixed(ref value) => value.clone(),
            Self::Integers { bytes, is_signed } => {
                value.chunks(bytes.max(1)).map(|one| integer(one, is_signed)).collect()
            }
            _ if value.is_empty() => Value::Null,
            Self::Text => Cursor::new(value).utf8().into(),
            Self::Integer { is_signed } => integer(value, is_signed),
            Self::Address => format!("{:#x}", integer(value, false).as_u64().unwrap_or(0)).into(),
            Self::Float => {
                let single = value.try_into().ok().map(|bytes| f32::from_le_bytes(bytes).into());
                single.or(value.try_into().ok().map(f64::from_le_bytes)).into()
            }
        }
    }
}

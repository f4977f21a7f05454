//! One chunk: a header, and events among which lie their own description and the constants that they refer to.

use std::borrow::Cow;

use tracewell_base::FastMap;

use super::bytes::{Bytes, Text};
use super::metadata::{Class, Field, Metadata, Shape, TimeUnit};
use crate::source::MOST_NS;

pub const MAGIC: &[u8] = b"FLR\0";
pub const HEADER_BYTES: usize = 68;
const METADATA: u64 = 0;
const CONSTANTS: u64 = 1;
const MAX_DEPTH: usize = 16;

#[derive(Clone, Copy)]
pub struct Header {
    pub major: u16,
    pub size: u64,
    metadata_offset: u64,
    pub start_ns: i64,
    pub duration_ns: i64,
    start_ticks: i64,
    ns_per_tick: f64,
}

impl Header {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let mut bytes = Bytes(bytes.strip_prefix(MAGIC)?);
        let [major, _minor] = [bytes.array()?, bytes.array()?].map(u16::from_be_bytes);
        let mut next = || bytes.array().map(i64::from_be_bytes);
        let [size, _constants, metadata_offset, start_ns, duration_ns, start_ticks, frequency] =
            [next()?, next()?, next()?, next()?, next()?, next()?, next()?];
        Some(Self {
            major,
            size: size as u64,
            metadata_offset: metadata_offset as u64,
            start_ns: start_ns.clamp(0, MOST_NS),
            duration_ns: duration_ns.clamp(0, MOST_NS),
            start_ticks,
            ns_per_tick: 1e9 / frequency.max(1) as f64,
        })
    }

    /// Since 1970.
    #[inline]
    pub fn time_ns(&self, ticks: i64) -> i64 {
        let since_start_ns = (ticks.saturating_sub(self.start_ticks) as f64 * self.ns_per_tick) as i64;
        self.start_ns.saturating_add(since_start_ns).clamp(0, MOST_NS)
    }

    #[inline]
    pub fn length_ns(&self, length: i64, unit: TimeUnit) -> i64 {
        match unit {
            TimeUnit::Ticks => (length as f64 * self.ns_per_tick) as i64,
            TimeUnit::Nanoseconds(each) => length.saturating_mul(each),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Null,
    Number(i64),
    Float(f64),
    Text(Text<'a>),
    Constant {
        class: usize,
        key: u64,
    },
    /// Fields that are yet to be read.
    Record {
        class: usize,
        bytes: &'a [u8],
    },
    /// Its length, and then its items.
    Array(&'a [u8]),
}

impl Value<'_> {
    #[inline]
    pub fn number(self) -> Option<i64> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }
}

/// The values of a class's fields.
pub struct Record<'a> {
    pub class: &'a Class,
    pub values: Vec<Value<'a>>,
}

impl<'a> Record<'a> {
    #[inline]
    pub fn at(&self, position: Option<usize>) -> Value<'a> {
        position.and_then(|position| self.values.get(position)).copied().unwrap_or(Value::Null)
    }

    #[inline]
    pub fn get(&self, field: &str) -> Value<'a> {
        self.at(self.class.position(field))
    }
}

pub struct Chunk<'a> {
    pub header: Header,
    pub metadata: &'a Metadata,
    events: &'a [u8],
    /// For each class, where each of its constants begins.
    pools: Vec<FastMap<u64, &'a [u8]>>,
    strings: Option<usize>,
}

/// `bytes` are those of a whole chunk, or of as much as there is.
pub fn metadata_of(header: &Header, bytes: &[u8]) -> Option<Metadata> {
    let is_metadata = |&(kind, _): &(u64, Bytes<'_>)| kind == METADATA;
    let at_offset =
        bytes.get(usize::try_from(header.metadata_offset).ok()?..).and_then(|rest| Bytes(rest).event());
    // A chunk that is cut short may have an earlier one.
    let mut events = Bytes(bytes.get(HEADER_BYTES..)?);
    let found = at_offset
        .filter(is_metadata)
        .or_else(|| std::iter::from_fn(|| events.event()).filter(is_metadata).last());
    Metadata::parse(found?.1)
}

impl<'a> Chunk<'a> {
    /// Gives `visit` the class and the body of each event. Also returns whether all could be found.
    pub fn survey(
        header: Header,
        metadata: &'a Metadata,
        bytes: &'a [u8],
        mut visit: impl FnMut(usize, Bytes<'a>),
    ) -> (Self, bool) {
        let events = bytes.get(HEADER_BYTES..).unwrap_or_default();
        let pools = vec![FastMap::default(); metadata.classes.len()];
        let mut chunk = Self { header, metadata, events, pools, strings: metadata.named("java.lang.String") };
        let mut rest = Bytes(events);
        let mut is_whole = true;
        while let Some((kind, body)) = rest.event() {
            match kind {
                METADATA => {}
                CONSTANTS => is_whole &= chunk.add_constants(body).is_some(),
                _ => metadata.position(kind).into_iter().for_each(|class| visit(class, body)),
            }
        }
        (chunk, is_whole && rest.0.is_empty())
    }

    fn add_constants(&mut self, mut bytes: Bytes<'a>) -> Option<()> {
        let [_start, _duration, _previous] = [bytes.number()?, bytes.number()?, bytes.number()?];
        let _purpose = bytes.byte()?;
        for _ in 0..bytes.count()? {
            let class = self.metadata.position(bytes.number()?)?;
            for _ in 0..bytes.count()? {
                let key = bytes.number()?;
                let start = bytes;
                self.plain(class, self.metadata.classes[class].shape, false, &mut bytes, 0)?;
                self.pools[class].insert(key, bytes.since(start));
            }
        }
        Some(())
    }

    /// Each event's class, if it is known, and its body.
    pub fn events(&self) -> impl Iterator<Item = (Option<usize>, Bytes<'a>)> {
        let mut rest = Bytes(self.events);
        let all = std::iter::from_fn(move || rest.event());
        all.filter(|&(kind, _)| kind > CONSTANTS).map(|(kind, body)| (self.metadata.position(kind), body))
    }

    #[inline]
    fn plain(
        &self,
        class: usize,
        shape: Shape,
        is_unsigned: bool,
        bytes: &mut Bytes<'a>,
        depth: usize,
    ) -> Option<Value<'a>> {
        Some(match shape {
            Shape::Long => Value::Number(bytes.number()? as i64),
            Shape::Int if is_unsigned => Value::Number((bytes.number()? as u32).into()),
            Shape::Int => Value::Number((bytes.number()? as i32).into()),
            Shape::Short if is_unsigned => Value::Number((bytes.number()? as u16).into()),
            Shape::Short => Value::Number((bytes.number()? as i16).into()),
            Shape::Byte if !is_unsigned => Value::Number((bytes.byte()? as i8).into()),
            Shape::Byte | Shape::Boolean => Value::Number(bytes.byte()?.into()),
            Shape::Float => Value::Float(f32::from_be_bytes(bytes.array()?).into()),
            Shape::Double => Value::Float(f64::from_be_bytes(bytes.array()?)),
            Shape::Text => Value::Text(bytes.text()?),
            Shape::Fields => Value::Record { class, bytes: self.skip_record(class, bytes, depth)? },
        })
    }

    /// A record has at least a byte, so that the work is bounded by the bytes.
    fn skip_record(&self, class: usize, bytes: &mut Bytes<'a>, depth: usize) -> Option<&'a [u8]> {
        (depth < MAX_DEPTH).then_some(())?;
        let start = *bytes;
        for field in &self.metadata.classes[class].fields {
            self.value(field, bytes, depth + 1)?;
        }
        Some(bytes.since(start)).filter(|read| !read.is_empty())
    }

    #[inline]
    fn item(&self, field: &Field, bytes: &mut Bytes<'a>, depth: usize) -> Option<Value<'a>> {
        match field.is_pooled {
            true => Some(Value::Constant { class: field.class, key: bytes.number()? }),
            false => self.plain(field.class, field.shape, field.is_unsigned, bytes, depth),
        }
    }

    #[inline]
    fn value(&self, field: &Field, bytes: &mut Bytes<'a>, depth: usize) -> Option<Value<'a>> {
        if !field.is_array {
            return self.item(field, bytes, depth);
        }
        let start = *bytes;
        for _ in 0..bytes.count()? {
            self.item(field, bytes, depth)?;
        }
        Some(Value::Array(bytes.since(start)))
    }

    /// The items of the array in `field`.
    pub fn items(&self, field: &'a Field, array: Value<'a>) -> impl Iterator<Item = Value<'a>> {
        let mut bytes = Bytes(if let Value::Array(bytes) = array { bytes } else { &[] });
        (0..bytes.count().unwrap_or(0)).map_while(move |_| self.item(field, &mut bytes, 0))
    }

    /// Reads into a record that is kept for its room.
    #[inline]
    pub fn fill(&self, record: &mut Record<'a>, class: usize, bytes: &mut Bytes<'a>) -> Option<()> {
        record.class = &self.metadata.classes[class];
        record.values.clear();
        for field in &record.class.fields {
            // Nearly every field of a frequent event is one of the first two.
            match field {
                Field { is_array: false, is_pooled: true, class, .. } => {
                    record.values.push(Value::Constant { class: *class, key: bytes.number()? })
                }
                Field { is_array: false, shape: Shape::Long, .. } => {
                    record.values.push(Value::Number(bytes.number()? as i64))
                }
                _ => record.values.push(self.value(field, bytes, 0)?),
            }
        }
        Some(())
    }

    pub fn empty_record(&self, class: usize) -> Record<'a> {
        Record { class: &self.metadata.classes[class], values: Vec::new() }
    }

    /// What a constant stands for; any other value as it is.
    pub fn resolved(&self, value: Value<'a>) -> Value<'a> {
        let (class, key) = match (value, self.strings) {
            (Value::Constant { class, key }, _) | (Value::Text(Text::Pooled(key)), Some(class)) => {
                (class, key)
            }
            _ => return value,
        };
        match (self.pools[class].get(&key), self.metadata.classes[class].shape) {
            (None, _) => Value::Null,
            (Some(bytes), Shape::Fields) => Value::Record { class, bytes },
            (Some(bytes), shape) => {
                self.plain(class, shape, false, &mut Bytes(bytes), 0).unwrap_or(Value::Null)
            }
        }
    }

    pub fn record(&self, value: Value<'a>) -> Option<Record<'a>> {
        let Value::Record { class, bytes } = self.resolved(value) else { return None };
        let mut record = self.empty_record(class);
        self.fill(&mut record, class, &mut Bytes(bytes)).map(|()| record)
    }

    /// Symbols, states and causes are records of one text.
    pub fn text(&self, mut value: Value<'a>) -> Option<Cow<'a, str>> {
        if let Some(record) = self.record(value) {
            value = record.at(Some(0).filter(|_| record.values.len() == 1));
        }
        if let Value::Text(text) = self.resolved(value) { text.spelled() } else { None }
    }

    /// The length of time in a field.
    pub fn length_ns(&self, record: &Record<'a>, position: Option<usize>) -> Option<i64> {
        let unit = record.class.fields.get(position?)?.timespan?;
        Some(self.header.length_ns(record.at(position).number()?, unit).clamp(0, MOST_NS))
    }
}

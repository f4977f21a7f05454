//! A counter log's list of counters, and the raw readings in one sample.

use tracewell_base::{Cursor, FastMap};

use super::cook::{self, Raw};

/// What was asked for: a counter, a counter of every instance, or a whole object.
pub struct Entry {
    counter_type: u32,
    frequency: i64,
    /// `\\machine\object`.
    object: String,
    instance: Option<String>,
    counter: String,
}

pub struct Reading {
    /// As Performance Monitor spells it: `\\machine\object(instance)\counter`.
    pub path: String,
    pub counter_type: u32,
    pub raw: Raw,
}

fn u32_at(bytes: &[u8], offset: usize) -> Option<usize> {
    Some(Cursor::new(bytes).skip(offset)?.u32()? as usize)
}

fn i64_at(bytes: &[u8], offset: usize) -> Option<i64> {
    Cursor::new(bytes).skip(offset)?.i64()
}

fn text_at(bytes: &[u8], offset: usize) -> Option<String> {
    Some(Cursor::new(bytes.get(offset..)?).utf16())
}

/// Splits off a piece that has its own length, of at least `least`, at `offset`.
fn take<'a>(bytes: &mut &'a [u8], offset: usize, least: usize) -> Option<&'a [u8]> {
    bytes.split_off(..u32_at(bytes, offset).filter(|&length| length >= least)?)
}

pub fn entries(list: &[u8]) -> Option<Vec<Entry>> {
    const STRINGS_AT: usize = 52;
    let mut rest = list.get(8..)?;
    let mut entries = Vec::new();
    while !rest.is_empty() {
        let entry = take(&mut rest, 0, STRINGS_AT)?;
        let text = |at| text_at(&entry[STRINGS_AT..], u32_at(entry, at)?);
        let instance = text(36).map(|instance| {
            let parent = text(40).map_or(String::new(), |parent| parent + "/");
            let repeat = u32_at(entry, 44).filter(|repeat| (1..1 << 31).contains(repeat));
            format!("{parent}{instance}{}", repeat.map_or(String::new(), |repeat| format!("#{repeat}")))
        });
        entries.push(Entry {
            counter_type: u32_at(entry, 12)? as u32,
            frequency: i64_at(entry, 16)?,
            object: format!("{}\\{}", text(28).unwrap_or_default(), text(32)?),
            instance,
            counter: text(48).unwrap_or_default(),
        });
    }
    Some(entries)
}

/// Instances of one name are told apart by a number.
#[derive(Default)]
struct Repeats(FastMap<String, usize>);

impl Repeats {
    fn name(&mut self, name: String) -> String {
        match *self.0.entry(name.clone()).and_modify(|seen| *seen += 1).or_insert(0) {
            0 => name,
            repeat => format!("{name}#{repeat}"),
        }
    }
}

/// Gives each reading of a sample to `found`, and returns how many of its items could not be read.
pub fn read_sample(
    sample: &[u8],
    entries: &[Entry],
    names: &FastMap<usize, String>,
    mut found: impl FnMut(Reading),
) -> u64 {
    const ONE_VALUE: u8 = 1;
    const INSTANCES: u8 = 2;
    const OBJECT: u8 = 5;
    let mut rest = sample.get(8..).unwrap_or_default();
    let read = entries.iter().map(|entry| {
        let item = take(&mut rest, 4, 8)?;
        match item[3] {
            ONE_VALUE => entry.one_value(&item[8..], &mut found),
            INSTANCES => entry.instances(&item[8..], &mut found),
            OBJECT => entry.object(&item[8..], names, &mut found),
            _ => None,
        }
    });
    read.filter(Option::is_none).count() as u64
}

impl Entry {
    fn path(&self, instance: Option<&str>, counter: &str) -> String {
        match instance {
            Some(instance) => format!("{}({instance})\\{counter}", self.object),
            None => format!("{}\\{counter}", self.object),
        }
    }

    fn reading(&self, instance: Option<&str>, value: i64, base: i64) -> Reading {
        let raw = Raw { value, base, frequency: self.frequency };
        Reading { path: self.path(instance, &self.counter), counter_type: self.counter_type, raw }
    }

    /// A `PDH_RAW_COUNTER`. A status above 1 says that the counter was not there.
    fn one_value(&self, body: &[u8], found: &mut impl FnMut(Reading)) -> Option<()> {
        if u32_at(body, 0)? <= 1 {
            found(self.reading(self.instance.as_deref(), i64_at(body, 16)?, i64_at(body, 24)?));
        }
        Some(())
    }

    fn instances(&self, body: &[u8], found: &mut impl FnMut(Reading)) -> Option<()> {
        let mut repeats = Repeats::default();
        for at in (1..=u32_at(body, 4)?).map(|instance| 24 * instance) {
            let name = repeats.name(text_at(body, u32_at(body, at)?)?);
            found(self.reading(Some(&name), i64_at(body, at + 8)?, i64_at(body, at + 16)?));
        }
        Some(())
    }

    /// A `PERF_DATA_BLOCK` with one object.
    fn object(
        &self,
        block: &[u8],
        names: &FastMap<usize, String>,
        found: &mut impl FnMut(Reading),
    ) -> Option<()> {
        const NO_INSTANCES: usize = u32::MAX as usize;
        const DEFINITION_SIZE: usize = 40;
        let object = block.get(u32_at(block, 24)?..)?;
        let mut data = object.get(u32_at(object, 4)?..)?;
        let mut rest = object.get(u32_at(object, 8)?..)?;
        let definitions = (0..u32_at(object, 32)?).map(|_| take(&mut rest, 0, DEFINITION_SIZE));
        let definitions: Vec<&[u8]> = definitions.collect::<Option<_>>()?;
        let instances = u32_at(object, 40)?;
        let mut repeats = Repeats::default();
        for _ in 0..if instances == NO_INSTANCES { 1 } else { instances } {
            let mut instance = None;
            if instances != NO_INSTANCES {
                let header = take(&mut data, 0, 24)?;
                instance = Some(repeats.name(text_at(header, u32_at(header, 16)?)?));
            }
            let values = take(&mut data, 0, 4)?;
            let value = |definition: &[u8]| match (u32_at(definition, 32)?, u32_at(definition, 36)?) {
                (4, offset) => Some(u32_at(values, offset)? as i64),
                (8, offset) => i64_at(values, offset),
                _ => None,
            };
            for (place, definition) in definitions.iter().enumerate() {
                let index = u32_at(definition, 4)?;
                let counter_type = u32_at(definition, 28)? as u32;
                let (clock, frequency) = match counter_type & cook::CLOCK_MASK {
                    0 => (i64_at(block, 56)?, i64_at(block, 64)?),
                    0x10_0000 => (i64_at(block, 72)?, 10_000_000),
                    _ => (i64_at(object, 48)?, i64_at(object, 56)?),
                };
                let base = match counter_type & cook::SUBTYPE_MASK {
                    cook::BASE => None,
                    cook::FRACTION | cook::PRECISION => {
                        definitions.get(place + 1).and_then(|next| value(next))
                    }
                    _ => Some(clock),
                };
                if let Some((value, base)) = value(definition).zip(base) {
                    let counter = names.get(&index).cloned().unwrap_or_else(|| index.to_string());
                    let path = self.path(instance.as_deref(), &counter);
                    found(Reading { path, counter_type, raw: Raw { value, base, frequency } });
                }
            }
        }
        Some(())
    }
}

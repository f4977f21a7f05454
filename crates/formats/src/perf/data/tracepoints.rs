//! The fields of tracepoints, by the kernel's descriptions of them that perf keeps in the file.

use std::fmt::Write;

use serde_json::Value;
use tracepoint_decode::{
    EventHeaderEnumeratorContext, PerfByteReader, PerfConvertOptions, PerfEventDecodingStyle,
    PerfEventFormat, PerfFieldArray, PerfFieldFormat,
};
use tracewell_base::{Cursor, FastMap, contained, hex};
use tracewell_model::tables::EventType;

use crate::perf::names::event_type;

const JSON: PerfConvertOptions = PerfConvertOptions::Default
    .and_not(PerfConvertOptions::Space)
    .and_not(PerfConvertOptions::IntHexAsString);

#[derive(Default)]
pub struct Tracepoints(FastMap<u64, PerfEventFormat>);

fn sized<'a>(cursor: &mut Cursor<'a>) -> Option<&'a [u8]> {
    let size = usize::try_from(cursor.u64()?).ok()?;
    cursor.bytes(size)
}

fn integer(bytes: &[u8], is_signed: bool) -> i128 {
    let is_negative = is_signed && bytes.last().is_some_and(|&top| top >= 0x80);
    bytes.iter().rev().fold(-i128::from(is_negative), |value, &byte| value << 8 | i128::from(byte))
}

/// What a field of varying length points to: `place` is an offset and, if it has four bytes, a length.
fn located<'a>(field: &PerfFieldFormat, place: &[u8], raw: &'a [u8]) -> Option<&'a [u8]> {
    let is_relative = matches!(field.array(), PerfFieldArray::RelLoc2 | PerfFieldArray::RelLoc4);
    let base = if is_relative { usize::from(field.offset()) + place.len() } else { 0 };
    let mut place = Cursor::new(place);
    let rest = raw.get(base + place.u16().map_or(0, usize::from)..)?;
    place.u16().map_or(Some(rest), |length| rest.get(..length.into()))
}

impl Tracepoints {
    /// The layout is that of the start of a `trace.dat` file: see trace-cmd.dat.v6(5).
    pub fn read(&mut self, tracing_data: &[u8]) -> Option<()> {
        let cursor = &mut Cursor::new(tracing_data.strip_prefix(b"\x17\x08\x44tracing")?);
        let _version = cursor.utf8();
        let _endianness = cursor.u8()?;
        let long_bytes = cursor.u8()?;
        let _page_bytes = cursor.u32()?;
        for _page_and_event_headers in 0..2 {
            cursor.utf8();
            sized(cursor)?;
        }
        self.read_system("ftrace", long_bytes == 8, cursor)?;
        (0..cursor.u32()?).try_for_each(|_| self.read_system(&cursor.utf8(), long_bytes == 8, cursor))
    }

    fn read_system(&mut self, system: &str, is_64_bit: bool, cursor: &mut Cursor<'_>) -> Option<()> {
        for _ in 0..cursor.u32()? {
            let text = String::from_utf8_lossy(sized(cursor)?);
            let format = contained(|| PerfEventFormat::parse(is_64_bit, system, &text)).flatten();
            self.0.extend(format.map(|format| (format.id().into(), format)));
        }
        Some(())
    }

    pub fn name(&self, id: u64) -> Option<String> {
        self.0.get(&id).map(|format| format!("{}:{}", format.system_name(), format.name()))
    }

    /// A sample's fields as a JSON object, and its type if it names one of its own, as `user_events` can.
    pub fn decode(&self, id: u64, raw: &[u8]) -> Option<(String, Option<EventType>)> {
        contained(|| Self::decode_as(self.0.get(&id)?, raw))?
    }

    fn decode_as(format: &PerfEventFormat, raw: &[u8]) -> Option<(String, Option<EventType>)> {
        let mut json = String::from("{");
        let mut own_type = None;
        if format.decoding_style() == PerfEventDecodingStyle::EventHeader {
            let mut context = EventHeaderEnumeratorContext::new();
            let data = raw.get(format.common_fields_size().into()..)?;
            let limit = EventHeaderEnumeratorContext::MOVE_NEXT_LIMIT_DEFAULT;
            let mut items = context.enumerate_with_name_and_data(format.name(), data, limit).ok()?;
            own_type = Some(event_type(&items.event_info().identity_display().to_string()));
            items.write_json_item_and_move_next_sibling(&mut json, false, JSON).ok()?;
        } else {
            for (position, field) in format.fields().iter().skip(format.common_field_count()).enumerate() {
                write!(json, "{}{}:", if position == 0 { "" } else { "," }, Value::from(field.name()))
                    .ok()?;
                let bytes = raw.get(usize::from(field.offset())..)?.get(..field.size().into())?;
                // The crate gives types that it does not know, such as `pid_t`, as hex.
                if field.array() == PerfFieldArray::None
                    && matches!(bytes.len(), 1 | 2 | 4 | 8)
                    && !field.field().contains('[')
                {
                    write!(json, "{}", integer(bytes, field.signed() == Some(true))).ok()?;
                    continue;
                }
                // The crate loses text, and other bytes, that lie elsewhere in the record.
                if !matches!(field.array(), PerfFieldArray::None | PerfFieldArray::Fixed)
                    && field.element_size() == 0
                {
                    let content = located(field, bytes, raw).unwrap_or_default();
                    let text = if field.field().contains("char") {
                        Cursor::new(content).utf8()
                    } else {
                        hex(content)
                    };
                    write!(json, "{}", Value::from(text)).ok()?;
                    continue;
                }
                let value = field.get_field_value_with_data_and_reader(raw, PerfByteReader::new(false));
                value.write_json_to(&mut json, JSON).ok()?;
            }
        }
        json.push('}');
        serde_json::from_str::<serde::de::IgnoredAny>(&json).ok()?;
        Some((json, own_type))
    }
}

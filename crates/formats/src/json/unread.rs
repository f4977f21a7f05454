//! JSON that stays in its file until it is needed, so that a file of any size is read in little memory.
//!
//! One pass over an object or an array finds where its members lie. A long array is cut into runs of whole items,
//! which all cores then parse, a few runs at a time.

use std::collections::HashMap;
use std::io::{BufReader, Read};
use std::ops::Range;
use std::sync::LazyLock;

use rayon::prelude::*;
use regex::{Captures, Regex};
use serde::de::{DeserializeOwned, Error as _, IgnoredAny};
use tracewell_base::{Input, Progress};

use super::nesting::{BLOCK_BYTES, Nesting};
use crate::error::{Error, Result};

const SCANNED_BYTES: usize = 256 << 10;
const RUN_BYTES: u64 = 32 << 10;

/// Enough for every core, and no more: what is parsed takes several times the room of its text.
pub fn runs_at_once() -> usize {
    (4 * rayon::current_num_threads()).min(32)
}

/// JavaScript writes half of a character where it has cut a name short. JSON allows that, and a Rust string does not.
fn without_lone_surrogates(text: String) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let pair = r"\\u(?i-u:d[89ab][0-9a-f]{2})\\u(?i-u:d[c-f][0-9a-f]{2})";
        Regex::new(&format!(r"\\\\|{pair}|(\\u(?i-u:d[89a-f][0-9a-f]{{2}}))")).expect("it is a constant")
    });
    if !text.contains(r"\u") {
        return text;
    }
    let mended =
        |escape: &Captures<'_>| if escape.get(1).is_some() { r"\ufffd" } else { &escape[0] }.to_owned();
    ESCAPE.replace_all(&text, mended).into_owned()
}

/// A value, or a run of an array's items, that has not been read.
#[derive(Clone)]
pub struct Json {
    input: Input,
    progress: Progress,
    /// That of the field whose value it is.
    key: Option<String>,
}

/// What an object or an array holds, cut at its own commas and colons.
struct Members {
    ranges: Vec<Range<u64>>,
    /// The offset after its closing bracket, unless it is cut short.
    end: Option<u64>,
}

impl Json {
    pub fn of_file(input: &Input, progress: &Progress) -> Result<Self> {
        let input = match encoding_rs::Encoding::for_bom(&input.read_at_most(0, 3)?) {
            None => input.clone(),
            Some((encoding, mark_bytes)) if encoding == encoding_rs::UTF_8 => {
                input.slice("", mark_bytes as u64, u64::MAX)
            }
            Some(_) => {
                let mut bytes = Vec::new();
                crate::text::open(input, &Progress::default()).read_to_end(&mut bytes)?;
                Input::from_bytes("", bytes)
            }
        };
        Ok(Self { input, progress: progress.clone(), key: None })
    }

    pub fn of_text(text: String) -> Result<Self> {
        Self::of_file(&Input::from_bytes("", text.into()), &Progress::default())
    }

    fn part(&self, range: Range<u64>) -> Self {
        let input = self.input.slice("", range.start, range.end - range.start);
        Self { input, progress: self.progress.clone(), key: None }
    }

    /// The first byte that is no white space.
    fn opening(&self) -> Result<Option<u8>> {
        let mut bytes = BufReader::with_capacity(256, self.input.reader()).bytes();
        Ok(bytes.find(|byte| !byte.as_ref().is_ok_and(u8::is_ascii_whitespace)).transpose()?)
    }

    pub fn is_array(&self) -> Result<bool> {
        Ok(self.opening()? == Some(b'['))
    }

    pub fn is_object(&self) -> Result<bool> {
        Ok(self.opening()? == Some(b'{'))
    }

    pub fn text(&self) -> Result<String> {
        self.progress.advance(self.input.len());
        let text = String::from_utf8(self.input.read_at_most(0, usize::MAX)?);
        let text = text.unwrap_or_else(|invalid| String::from_utf8_lossy(invalid.as_bytes()).into_owned());
        Ok(without_lone_surrogates(text))
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_str(&self.text()?)?)
    }

    /// The first thing in it that is not JSON, with its line and column.
    pub fn damage(&self) -> Option<serde_json::Error> {
        serde_json::from_reader::<_, IgnoredAny>(BufReader::new(self.input.reader())).err()
    }

    /// An error from a part of it gives a place within that part, so any damage is looked for anew.
    pub fn explain(&self, error: Error) -> Error {
        self.damage().filter(|damage| damage.is_syntax()).map_or(error, Error::from)
    }

    fn not_a(&self, expected: &str) -> Error {
        let place = self.key.as_ref().map_or(String::new(), |key| format!(" for `{key}`"));
        self.damage()
            .unwrap_or_else(|| serde_json::Error::custom(format!("expected {expected}{place}")))
            .into()
    }

    /// Each range but the last has at least `least_bytes`.
    fn members(&self, least_bytes: u64) -> Result<Members> {
        let mut ranges = Vec::new();
        let mut start = 0;
        let mut nesting = Nesting::default();
        for offset in (0..self.input.len()).step_by(SCANNED_BYTES) {
            let bytes = self.input.read_at_most(offset, SCANNED_BYTES)?;
            for (offset, block) in (offset..).step_by(BLOCK_BYTES).zip(bytes.chunks(BLOCK_BYTES)) {
                let may_cut = offset + BLOCK_BYTES as u64 - start > least_bytes;
                if let Some(after) =
                    block.as_array().and_then(|block| nesting.after_block(block, may_cut.into()))
                {
                    nesting = after;
                    continue;
                }
                for (at, &byte) in (offset..).zip(block) {
                    let was_outside = nesting.depth == 0;
                    nesting = nesting.after_byte(byte);
                    let is_between = nesting.depth == 1 && !nesting.is_quoted && matches!(byte, b',' | b':');
                    if was_outside {
                        start = at + 1;
                    } else if nesting.depth == 0 {
                        ranges.push(start..at);
                        return Ok(Members { ranges, end: Some(at + 1) });
                    } else if is_between && at - start >= least_bytes {
                        ranges.push(start..at);
                        start = at + 1;
                    }
                }
            }
        }
        ranges.push(start..self.input.len());
        Ok(Members { ranges, end: None })
    }

    /// The fields of an object up to any damage, and whether there was none.
    pub fn fields_so_far(&self) -> Result<(Fields, bool)> {
        if self.opening()? != Some(b'{') {
            return Err(self.not_a("an object"));
        }
        let Members { ranges, end } = self.members(0)?;
        let mut fields = Fields::default();
        let (pairs, rest) = ranges.as_chunks();
        for [key, value] in pairs {
            let Ok(key) = self.part(key.clone()).parse::<String>() else { return Ok((fields, false)) };
            fields.0.insert(key.clone(), Self { key: Some(key), ..self.part(value.clone()) });
        }
        let Some(end) = end else { return Ok((fields, false)) };
        let mut has_more = self.part(end..self.input.len()).opening()?.is_some();
        if let [lone] = rest {
            has_more |= self.part(lone.clone()).opening()?.is_some();
        }
        Ok((fields, !has_more))
    }

    pub fn fields(&self) -> Result<Fields> {
        match self.fields_so_far()? {
            (fields, true) => Ok(fields),
            _ => Err(self.not_a("an object")),
        }
    }

    fn pieces(&self, least_bytes: u64) -> Result<Vec<Self>> {
        if !self.is_array()? {
            return Err(self.not_a("an array"));
        }
        let mut pieces: Vec<_> =
            self.members(least_bytes)?.ranges.into_iter().map(|at| self.part(at)).collect();
        if pieces.last().map(Self::opening).transpose()? == Some(None) {
            pieces.pop();
        }
        Ok(pieces)
    }

    /// The runs of an array's items. If it is cut short, so is the last.
    pub fn runs(&self) -> Result<Vec<Self>> {
        self.pieces(RUN_BYTES)
    }

    /// For an array of a few large items.
    pub fn unread_items(&self) -> Result<Vec<Self>> {
        self.pieces(0)
    }

    pub fn items<T>(&self) -> Result<Items<T>> {
        Ok(Items::of(self.runs()?))
    }
}

/// The items of an array, in order.
pub struct Items<T> {
    runs: std::vec::IntoIter<Json>,
    parsed: std::iter::Flatten<std::vec::IntoIter<Vec<T>>>,
}

impl<T> Items<T> {
    pub fn of(runs: Vec<Json>) -> Self {
        Self { runs: runs.into_iter(), parsed: Vec::new().into_iter().flatten() }
    }

    /// Before any is taken.
    pub fn is_empty(&self) -> bool {
        self.runs.len() == 0
    }
}

impl<T> Default for Items<T> {
    fn default() -> Self {
        Self::of(Vec::new())
    }
}

impl<T: DeserializeOwned + Send> Items<T> {
    #[cold]
    fn parse_more(&mut self) -> Result<()> {
        let runs: Vec<Json> = self.runs.by_ref().take(runs_at_once()).collect();
        let parsed = runs.par_iter().map(|run| Ok(serde_json::from_str(&format!("[{}]", run.text()?))?));
        self.parsed = parsed.collect::<Result<Vec<Vec<T>>>>()?.into_iter().flatten();
        Ok(())
    }
}

impl<T: DeserializeOwned + Send> Iterator for Items<T> {
    type Item = Result<T>;

    #[inline]
    fn next(&mut self) -> Option<Result<T>> {
        loop {
            if let Some(item) = self.parsed.next() {
                return Some(Ok(item));
            } else if self.runs.len() == 0 {
                return None;
            } else if let Err(error) = self.parse_more() {
                return Some(Err(error));
            }
        }
    }
}

/// The keys of an object, with their values not yet read.
#[derive(Default)]
pub struct Fields(HashMap<String, Json>);

impl Fields {
    pub fn unread(&self, name: &str) -> Option<&Json> {
        self.0.get(name)
    }

    pub fn required(&self, name: &'static str) -> Result<&Json> {
        self.unread(name).ok_or_else(|| serde_json::Error::missing_field(name).into())
    }

    pub fn get<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T> {
        Ok(self.unread(name).map(Json::parse).transpose()?.unwrap_or_default())
    }

    /// An array that is missing or null has none.
    pub fn items<T>(&self, name: &str) -> Result<Items<T>> {
        match self.unread(name) {
            Some(array) if array.opening()? != Some(b'n') => array.items(),
            _ => Ok(Items::default()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn file(text: &str) -> Json {
        Json::of_file(&Input::from_bytes("", text.into()), &Progress::default()).unwrap()
    }

    #[test]
    fn a_long_array_gives_its_items_whatever_their_texts_hold() {
        let texts = ["],[", "\\", "\"},{\":", "\\\",", "é"];
        let items: Vec<Value> = (0..60_000).map(|n| json!({ texts[n % 5]: [n, texts[n % 3]] })).collect();
        let text = json!({ "a,\":": { "items": 1 }, "items": items, "none": null, "empty": [] }).to_string();
        let fields = file(&text).fields().unwrap();
        assert!(fields.required("items").unwrap().runs().unwrap().len() > runs_at_once());
        assert!(fields.items("items").unwrap().collect::<Result<Vec<Value>>>().unwrap() == items);
        assert_eq!(fields.get::<Value>("a,\":").unwrap(), json!({ "items": 1 }));
        for name in ["none", "empty", "missing"] {
            assert_eq!(fields.items::<Value>(name).unwrap().count(), 0);
        }
    }

    #[test]
    fn half_a_character_becomes_a_replacement() {
        let text: String = file(r#""a\ud83d \uD83D\ude00 \\ud83d \udc00""#).parse().unwrap();
        assert_eq!(text, "a\u{fffd} \u{1f600} \\ud83d \u{fffd}");
    }

    #[test]
    fn damage_is_told_by_its_place_in_the_file() {
        for (text, expected) in [
            ("{\"a\":1}\n{\"a\":2}", "trailing characters at line 2"),
            ("{\"a\":1,\n\"b\"}", "expected `:` at line 2"),
            ("{\"a\":\n[1,2", "EOF while parsing a list at line 2"),
            ("[1]", "expected an object"),
        ] {
            let error = file(text).fields().err().unwrap().to_string();
            assert!(error.contains(expected), "{error}");
        }
        assert!(file(" { } ").fields().unwrap().0.is_empty());
    }
}

//! A long text that a stored trace reads only when it is looked at: a night's build has hundreds of megabytes of them.

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, LazyLock};

use crate::schema::cell;
use crate::{Column, Kind};

/// The texts of a row group, end to end.
struct Texts {
    all: String,
    ends: Vec<usize>,
}

/// A column of texts that is yet to be read.
#[derive(Clone)]
pub struct UnreadTexts(Arc<LazyLock<Texts, Box<dyn FnOnce() -> Texts + Send>>>);

impl UnreadTexts {
    pub fn new(read: impl FnOnce() -> Column + Send + 'static) -> Self {
        Self(Arc::new(LazyLock::new(Box::new(|| {
            let column = read();
            let mut texts = Texts { all: String::new(), ends: Vec::new() };
            for row in 0..column.len() {
                texts.all += &column.text(row).unwrap_or_default();
                texts.ends.push(texts.all.len());
            }
            texts
        }))))
    }

    pub fn at(&self, row: usize) -> LongText {
        LongText(Place::Stored(self.clone(), row as u32))
    }
}

#[derive(Clone)]
enum Place {
    Own(Box<str>),
    Stored(UnreadTexts, u32),
}

#[derive(Clone)]
pub struct LongText(Place);

impl Deref for LongText {
    type Target = str;

    fn deref(&self) -> &str {
        match &self.0 {
            Place::Own(text) => text,
            Place::Stored(UnreadTexts(texts), row) => {
                let row = *row as usize;
                let Some(&end) = texts.ends.get(row) else { return "" };
                &texts.all[row.checked_sub(1).map_or(0, |before| texts.ends[before])..end]
            }
        }
    }
}

impl From<String> for LongText {
    fn from(text: String) -> Self {
        Self(Place::Own(text.into()))
    }
}

impl From<&str> for LongText {
    fn from(text: &str) -> Self {
        Self(Place::Own(text.into()))
    }
}

impl PartialEq for LongText {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl fmt::Debug for LongText {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self, out)
    }
}

cell!(LongText, Kind::Text, "".into(), |v, block| block.put_bytes(v.as_bytes()), |c, row| c
    .text(row)
    .map(|text| text.into_owned().into()));

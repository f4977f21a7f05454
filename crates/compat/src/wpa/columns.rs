//! What one of WPA's columns holds, in terms of a view's columns.

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Value,
    Stack,
    Time,
    Duration,
    /// The part of a duration that is in the selected time.
    InView,
    /// That as a share of all CPUs.
    Share,
    Bytes,
    /// 1 for each row that counts.
    Count,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// One of the view's columns.
    Field(&'static str),
    /// SQL over the view's columns.
    Formula(&'static str),
    /// `name (pid)`, from these two columns.
    Process {
        name: &'static str,
        pid: &'static str,
    },
    EachRow,
    /// The length of a life, as far as the trace saw it.
    Lifetime,
    /// One of an event's own fields, counted from 0.
    EventField(u32),
    /// The GUID of an event's provider.
    ProviderId,
    /// The rest are of the wait that came before a thread ran. This is one of its columns.
    OfWait(&'static str),
    Waker,
    /// Whether it was no preemption.
    WasBlocked,
    ReadyTime,
}

/// A value that WPA spells in its own way.
#[derive(Clone, Copy)]
pub struct Word {
    pub theirs: &'static str,
    /// Empty for no value.
    pub ours: &'static str,
}

#[derive(Clone, Copy)]
pub struct Column {
    /// WPA's versions differ.
    pub names: &'static [&'static str],
    pub form: Form,
    pub source: Source,
    pub words: &'static [Word],
}

impl Column {
    pub const fn new(names: &'static [&'static str], form: Form, source: Source) -> Self {
        Self { names, form, source, words: &[] }
    }

    pub const fn with_words(self, words: &'static [Word]) -> Self {
        Self { words, ..self }
    }

    pub fn in_our_words<'a>(&self, value: &'a str) -> &'a str {
        self.words.iter().find(|word| word.theirs.eq_ignore_ascii_case(value)).map_or(value, |word| word.ours)
    }

    /// The view's own column, if it is no more than that.
    pub fn field(&self) -> Option<&'static str> {
        match self.source {
            Source::Field(field) | Source::OfWait(field) | Source::Process { name: field, .. } => Some(field),
            Source::Waker => Some("waker_process"),
            _ => None,
        }
    }
}

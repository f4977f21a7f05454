//! The notes of a trace, which several pages may write at once, through this server or another.

use std::collections::HashMap;
use std::io;

use serde::Deserialize;
use tracewell_engine::Notes;
use ts_rs::TS;

#[derive(Deserialize, TS)]
pub struct NotesRequest {
    /// It tells one page from another.
    page: String,
    /// It rises with each text of a page.
    number: f64,
    /// The notes that the page began with.
    loaded: String,
    text: String,
}

pub struct Notebook {
    notes: Notes,
    /// By page.
    latest: HashMap<String, NotesRequest>,
}

impl Notebook {
    pub fn new(notes: Notes) -> Self {
        Self { notes, latest: HashMap::new() }
    }

    pub fn read(&self) -> Option<String> {
        self.notes.read()
    }

    /// A page can take out only what it has had. The lines that others wrote stay before its own, and are returned.
    pub fn write(&mut self, asked: NotesRequest) -> io::Result<Vec<String>> {
        let had = match self.latest.get(&asked.page) {
            // Requests can overtake one another.
            Some(latest) if latest.number > asked.number => return Ok(Vec::new()),
            Some(latest) => &latest.text,
            None => &asked.loaded,
        };
        let kept = self.notes.read().unwrap_or_default();
        let is_others = |line: &&str| !had.lines().chain(asked.text.lines()).any(|own| own == *line);
        let others: Vec<String> = kept.lines().filter(is_others).map(String::from).collect();
        self.notes.write(&[&others[..], std::slice::from_ref(&asked.text)].concat().join("\n"))?;
        self.latest.insert(asked.page.clone(), asked);
        Ok(others)
    }
}

//! What the terminal shows, and what the keys do to it.

use anyhow::Result;
use console::{Key, style};
use tracewell_base::printable;
use tracewell_query::{Page, Sort};

use super::second::{Pane, Second};
use crate::output::shortening::{keeping_start, shortened};
use crate::output::{Layout, Listing};

const KEYS: &str = "↑↓ choose  Tab other list  Enter callers  o order  Space pause  s save  q quit";
const KEYS_IN_CALLERS: &str = "Esc back  Space pause  s save  q quit";
/// For each pane, its title, and the columns that it can be ordered by with the words for them.
const PANES: [(&str, [(&str, &str); 3]); 2] = [
    ("Functions", [("exc", "own time"), ("inc", "time with callees"), ("name", "name")]),
    ("Waits", [("blocked_ns", "time blocked"), ("waits", "count"), ("name", "name")]),
];
/// The headline and the keys.
const OTHER_LINES: usize = 2;
/// A title and a heading.
const LINES_ABOVE_ROWS: usize = 2;

pub enum Action {
    Save,
    Quit,
}

#[derive(Default)]
pub struct Screen {
    second: Option<Second>,
    pane: Pane,
    /// For each pane, a position among its orders, and the chosen row.
    orders: [usize; 2],
    chosen: [usize; 2],
    /// That of the row which was last drawn as the chosen one.
    chosen_name: Option<String>,
    callers_of: Option<String>,
    is_paused: bool,
    /// Shown in place of the keys, until one is pressed.
    pub message: Option<String>,
}

impl Screen {
    /// Returns whether it changed.
    pub fn advance(&mut self, second: Second) -> bool {
        if !self.is_paused {
            self.second = Some(second);
        }
        !self.is_paused
    }

    pub fn press(&mut self, key: &Key) -> Option<Action> {
        self.message = None;
        let pane = self.pane as usize;
        match key {
            Key::Char('q') | Key::CtrlC => return Some(Action::Quit),
            Key::Char('s') => return Some(Action::Save),
            Key::Char(' ') => self.is_paused = !self.is_paused,
            Key::Escape | Key::Backspace | Key::ArrowLeft => self.callers_of = None,
            _ if self.callers_of.is_some() => {}
            Key::Enter | Key::ArrowRight => self.callers_of.clone_from(&self.chosen_name),
            Key::ArrowUp | Key::Char('k') => self.chosen[pane] = self.chosen[pane].saturating_sub(1),
            Key::ArrowDown | Key::Char('j') => self.chosen[pane] += 1,
            Key::Tab | Key::BackTab => {
                self.pane = if self.pane == Pane::Waits { Pane::Functions } else { Pane::Waits }
            }
            Key::Char('o') => self.orders[pane] = (self.orders[pane] + 1) % PANES[pane].1.len(),
            _ => {}
        }
        None
    }

    /// Exactly `height` lines. The rows scroll to keep the chosen one in view.
    fn pane_lines(
        &mut self,
        pane: Pane,
        listing: &Listing,
        (height, width): (usize, usize),
    ) -> Result<Vec<String>> {
        let (title, orders) = PANES[pane as usize];
        let (column, words) = orders[self.orders[pane as usize]];
        let chosen = &mut self.chosen[pane as usize];
        *chosen = (*chosen).min(listing.scan.count()?.saturating_sub(1));
        let limit = height.saturating_sub(LINES_ABOVE_ROWS).max(1);
        let sort = Some(Sort { column: column.into(), descending: column != "name" });
        let page = Page { offset: (*chosen + 1).saturating_sub(limit), limit, sort };
        let (rows, _) = listing.scan.page(&listing.fields_for_people()?, &page)?;
        let marked = (pane == self.pane).then_some(*chosen - page.offset);
        if let Some(marked) = marked {
            self.chosen_name = rows.iter().nth(marked).and_then(|row| row.text("name"));
        }

        let (mut lines, _) = Layout::new(Some(width)).lines(&Listing::of(rows, &[]), limit)?;
        if let Some(line) = marked.and_then(|marked| lines.get_mut(marked + 1)) {
            *line = style(&line).reverse().force_styling(true).to_string();
        }
        lines.insert(0, style(keeping_start(&format!("{title}, by {words}"), width)).bold().to_string());
        lines.resize(height, String::new());
        Ok(lines)
    }

    fn body(&mut self, (height, width): (usize, usize)) -> Result<Vec<String>> {
        let Some(second) = &self.second else { return Ok(Vec::new()) };
        if let Some(name) = &self.callers_of {
            let title = style(shortened(&printable(&format!("Callers of {name}")), width)).bold().to_string();
            let (rows, _) = Layout::new(Some(width)).lines(&second.callers(self.pane, name)?, height)?;
            return Ok([vec![title], rows].concat());
        }
        let [functions, waits] = [Pane::Functions, Pane::Waits].map(|pane| second.listing(pane));
        let lower = 2 * height / 5;
        let upper = self.pane_lines(Pane::Functions, &functions, (height - lower, width))?;
        Ok([upper, self.pane_lines(Pane::Waits, &waits, (lower, width))?].concat())
    }

    /// For a terminal of this many rows and columns. `warning` is shown beside the headline.
    pub fn lines(
        &mut self,
        (height, width): (usize, usize),
        warning: Option<&String>,
    ) -> Result<Vec<String>> {
        let headline =
            self.second.as_ref().map_or("Waiting for the first second…", |second| &second.headline);
        let warning = warning.filter(|text| text.starts_with("warning")).map_or("", String::as_str);
        let headline = format!("{headline}{}  {warning}", if self.is_paused { " (paused)" } else { "" });
        let room = height.saturating_sub(OTHER_LINES);
        let mut lines = self.body((room, width))?;
        lines.resize(room, String::new());
        let keys =
            self.message.as_deref().unwrap_or(if self.callers_of.is_some() { KEYS_IN_CALLERS } else { KEYS });
        lines.insert(0, keeping_start(&printable(&headline), width));
        lines.push(keeping_start(&printable(keys), width));
        Ok(lines)
    }
}

//! Takes the whole terminal and its keys, and gives it back as it was.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use console::{Key, Term};

use super::keyboard::Keyboard;

/// The other screen, and no cursor.
const ENTER: &str = "\x1b[?1049h\x1b[?25l";
const LEAVE: &str = "\x1b[?25h\x1b[?1049l";
const HOME: &str = "\x1b[H";
const CLEAR_LINE: &str = "\x1b[2K";

pub struct Terminal {
    screen: Term,
    keyboard: Keyboard,
}

impl Terminal {
    pub fn is_there() -> bool {
        // On Windows, asking also turns escape sequences on.
        let takes_sequences = !cfg!(windows) || Term::stdout().features().colors_supported();
        let is_dumb = std::env::var_os("TERM").is_some_and(|kind| kind == "dumb");
        io::stdin().is_terminal() && io::stdout().is_terminal() && takes_sequences && !is_dumb
    }

    pub fn take() -> io::Result<Self> {
        let mut terminal = Self { screen: Term::buffered_stdout(), keyboard: Keyboard::take()? };
        terminal.write(ENTER)?;
        Ok(terminal)
    }

    fn write(&mut self, text: &str) -> io::Result<()> {
        self.screen.write_all(text.as_bytes())?;
        self.screen.flush()
    }

    /// Its rows and its columns.
    pub fn size(&self) -> (usize, usize) {
        let (rows, columns) = self.screen.size();
        (rows.into(), columns.into())
    }

    /// Waits up to `patience` for one.
    pub fn key(&mut self, patience: Duration) -> Option<Key> {
        self.keyboard.key(patience)
    }

    pub fn draw(&mut self, lines: &[String]) -> io::Result<()> {
        self.write(&format!("{HOME}{CLEAR_LINE}{}", lines.join(&format!("\r\n{CLEAR_LINE}"))))
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = self.write(LEAVE);
    }
}

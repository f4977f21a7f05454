//! Takes the whole terminal and its keys, and gives it back as it was.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use console::{Key, Term};

/// The other screen, and no cursor.
const ENTER: &str = "\x1b[?1049h\x1b[?25l";
const LEAVE: &str = "\x1b[?25h\x1b[?1049l";
const HOME: &str = "\x1b[H";
const CLEAR_LINE: &str = "\x1b[2K";

/// The thread that waits for a key has the terminal in raw mode, and cannot be told to stop.
#[cfg(unix)]
#[allow(unsafe_code)]
mod mode {
    pub struct Kept(libc::termios);

    pub fn keep() -> Option<Kept> {
        let mut mode = std::mem::MaybeUninit::uninit();
        // SAFETY: the call writes to `mode` alone, and has filled it if it returns 0.
        unsafe {
            (libc::tcgetattr(libc::STDIN_FILENO, mode.as_mut_ptr()) == 0).then(|| Kept(mode.assume_init()))
        }
    }

    impl Drop for Kept {
        fn drop(&mut self) {
            // SAFETY: the call only reads a mode that the system gave us.
            unsafe { libc::tcsetattr(libc::STDIN_FILENO, libc::TCSANOW, &self.0) };
        }
    }
}

pub struct Terminal {
    screen: Term,
    keys: Receiver<Key>,
    /// Has the reading thread wait for one more key. It is not reading after a key that ends us.
    ask: mpsc::Sender<()>,
    is_asked: bool,
    #[cfg(unix)]
    _mode: Option<mode::Kept>,
}

impl Terminal {
    pub fn is_there() -> bool {
        // On Windows, asking also turns escape sequences on.
        let takes_sequences = !cfg!(windows) || Term::stdout().features().colors_supported();
        let is_dumb = std::env::var_os("TERM").is_some_and(|kind| kind == "dumb");
        io::stdin().is_terminal() && io::stdout().is_terminal() && takes_sequences && !is_dumb
    }

    pub fn take() -> io::Result<Self> {
        let ((ask, asked), (pressed, keys)) = (mpsc::channel(), mpsc::channel());
        let mut terminal = Self {
            screen: Term::buffered_stdout(),
            keys,
            ask,
            is_asked: false,
            #[cfg(unix)]
            _mode: mode::keep(),
        };
        std::thread::Builder::new().name("keys".into()).spawn(move || {
            asked.iter().try_for_each(|()| pressed.send(Term::stdout().read_key_raw().ok()?).ok())
        })?;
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

    /// Waits up to `patience` for one. A terminal that is gone counts as Ctrl-C.
    pub fn key(&mut self, patience: Duration) -> Option<Key> {
        if !std::mem::replace(&mut self.is_asked, true) {
            _ = self.ask.send(());
        }
        let key = match self.keys.recv_timeout(patience) {
            Err(RecvTimeoutError::Timeout) => return None,
            key => key.unwrap_or(Key::CtrlC),
        };
        self.is_asked = false;
        Some(key)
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

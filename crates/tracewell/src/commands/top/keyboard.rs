//! Waits for keys, for a limited time. A terminal that is gone counts as Ctrl-C.

#[cfg(unix)]
pub use unix::Keyboard;
#[cfg(windows)]
pub use windows::Keyboard;

#[cfg(unix)]
mod unix {
    use std::io;
    use std::time::Duration;

    use console::{Key, Term};
    use rustix::event::{PollFd, PollFlags, poll};
    use rustix::stdio::stdin;
    use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};

    /// Keeps the terminal raw between keys too. Otherwise it would echo those typed meanwhile, and act on Backspace.
    pub struct Keyboard {
        usual: Termios,
    }

    impl Keyboard {
        pub fn take() -> io::Result<Self> {
            let usual = tcgetattr(stdin())?;
            let mut raw = usual.clone();
            raw.make_raw();
            tcsetattr(stdin(), OptionalActions::Now, &raw)?;
            Ok(Self { usual })
        }

        pub fn key(&mut self, patience: Duration) -> Option<Key> {
            let mut input = [PollFd::from_borrowed_fd(stdin(), PollFlags::IN)];
            let is_ready = poll(&mut input, patience.try_into().ok().as_ref()) == Ok(1);
            is_ready.then(|| Term::stdout().read_key_raw().unwrap_or(Key::CtrlC))
        }
    }

    impl Drop for Keyboard {
        fn drop(&mut self) {
            _ = tcsetattr(stdin(), OptionalActions::Now, &self.usual);
        }
    }
}

#[cfg(windows)]
mod windows {
    use std::io;
    use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
    use std::time::Duration;

    use console::{Key, Term};

    pub struct Keyboard {
        keys: Receiver<Key>,
        /// Has the reading thread wait for one more key. It is not reading after a key that ends us.
        ask: mpsc::Sender<()>,
        is_asked: bool,
    }

    impl Keyboard {
        pub fn take() -> io::Result<Self> {
            let ((ask, asked), (pressed, keys)) = (mpsc::channel(), mpsc::channel());
            std::thread::Builder::new().name("keys".into()).spawn(move || {
                asked.iter().try_for_each(|()| pressed.send(Term::stdout().read_key_raw().ok()?).ok())
            })?;
            Ok(Self { keys, ask, is_asked: false })
        }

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
    }
}

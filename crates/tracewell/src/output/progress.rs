use std::io::IsTerminal;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use tracewell_base::Progress;

/// Work that ends sooner shows no bar.
const QUIET: Duration = Duration::from_millis(400);
const REDRAW: Duration = Duration::from_millis(100);

/// Runs `work`, with a progress bar if it is long and someone is watching.
pub fn with_progress<T>(work: impl FnOnce(&Progress) -> T) -> T {
    let progress = Progress::default();
    if !std::io::stderr().is_terminal() {
        return work(&progress);
    }
    let (running, ended) = mpsc::channel::<()>();
    let watched = progress.clone();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}% {elapsed}");
            let bar =
                ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
            let mut pause = QUIET;
            while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let (stage, done, total) = watched.snapshot();
                bar.set_length(total);
                bar.set_position(done);
                bar.set_message(stage);
                pause = REDRAW;
            }
            bar.finish_and_clear();
        });
        let _running = running;
        work(&progress)
    })
}

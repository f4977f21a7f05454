//! Copies a circular log that ETW goes on overwriting.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use tracewell_base::Input;

const MOST_TRIES: usize = 8;

/// Each buffer is read until it is the same twice, so that none is half of an old one and half of a new one.
pub fn copy_buffers(ring: &Input, buffer_bytes: usize, copy: &mut impl Write) -> io::Result<()> {
    for offset in (0..ring.len()).step_by(buffer_bytes.max(1024)) {
        let read = || ring.read_at_most(offset, buffer_bytes.max(1024));
        let mut buffer = read()?;
        for _ in 0..MOST_TRIES {
            if std::mem::replace(&mut buffer, read()?) == buffer {
                break;
            }
        }
        copy.write_all(&buffer)?;
    }
    Ok(())
}

pub fn copy(ring: &Path, buffer_kb: u32, copy: &Path) -> io::Result<()> {
    let copied = copy_buffers(&Input::open(ring)?, buffer_kb as usize * 1024, &mut File::create(copy)?);
    copied.inspect_err(|_| _ = std::fs::remove_file(copy))
}

//! What a thread is blocked in, and on what.

use std::os::unix::fs::FileTypeExt;
use std::{fs, io};

use super::files::{file_of, folder_of};

/// Where a blocked thread stands.
pub struct Blocked {
    /// The number of its system call, and the arguments.
    pub call: Option<(usize, [u64; 6])>,
    pub sp: u64,
    pub pc: u64,
}

/// `Ok(None)` if it is not blocked. It takes the permission to trace the thread.
pub fn blocked(pid: u32, tid: u32) -> io::Result<Option<Blocked>> {
    let path = file_of(pid, tid, "syscall").ok_or(io::ErrorKind::Unsupported)?;
    Ok(parse_blocked(&fs::read_to_string(path)?))
}

fn parse_blocked(line: &str) -> Option<Blocked> {
    let (number, rest) = line.split_once(' ')?;
    let hex = |word: &str| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok();
    let words: Vec<u64> = rest.split_whitespace().map_while(hex).collect();
    let (arguments, &[sp, pc]) = words.split_last_chunk()?;
    Some(Blocked { call: number.parse().ok().zip(arguments.try_into().ok()), sp, pc })
}

/// What a descriptor stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Opened {
    /// Also a folder or a disk. Its path may not be known.
    File(Option<String>),
    Pipe,
    Socket,
    Terminal,
    Other,
}

/// `AT_FDCWD` stands for the working folder.
pub fn opened(pid: u32, descriptor: i32) -> Option<Opened> {
    let name = if descriptor == libc::AT_FDCWD { "cwd".into() } else { format!("fd/{descriptor}") };
    let link = folder_of(pid)?.join(name);
    let kind = fs::metadata(&link).ok()?.file_type();
    Some(if kind.is_file() || kind.is_dir() || kind.is_block_device() {
        let path = fs::read_link(link).ok()?.to_string_lossy().into_owned();
        Opened::File(Some(path.strip_suffix(" (deleted)").unwrap_or(&path).into()))
    } else if kind.is_fifo() {
        Opened::Pipe
    } else if kind.is_socket() {
        Opened::Socket
    } else if kind.is_char_device() {
        Opened::Terminal
    } else {
        Opened::Other
    })
}

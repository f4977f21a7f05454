//! What is said on a recording's socket: one line of JSON, and one in answer.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::destination::Destination;
use crate::news::Progressed;

const LONGEST_MESSAGE: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
pub enum Ask {
    Mark(String),
    Status,
    SnapshotTo(Destination),
    /// With nothing, since the file goes where the recording was told at its start.
    Stop(()),
    StopTo(Destination),
    Cancel,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Reply {
    #[serde(flatten)]
    pub progressed: Progressed,
    /// Where a snapshot went.
    pub file: Option<PathBuf>,
}

pub type Answer = Result<Reply, String>;

pub fn send(mut stream: impl Write, message: &impl Serialize) -> io::Result<()> {
    stream.write_all(&[&serde_json::to_vec(message)?[..], b"\n"].concat())
}

pub fn receive<T: DeserializeOwned>(stream: impl Read) -> io::Result<T> {
    let mut line = String::new();
    BufReader::new(stream.take(LONGEST_MESSAGE)).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}

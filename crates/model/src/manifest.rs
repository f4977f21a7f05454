//! What is known about a trace as a whole. Stored as JSON: fields may be added, never changed.

use serde::{Deserialize, Serialize};

use crate::{Capabilities, TimeRange};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    /// Where the rows came from, such as `etl` or `recording`. A merged trace lists several, with commas.
    pub source: String,
    pub machine: Machine,
    pub capabilities: Capabilities,
    /// The wall-clock time of `time_ns` 0, in nanoseconds since 1970 UTC.
    pub origin_unix_ns: Option<i64>,
    /// The time of `time_ns` 0 on the clock of the tool that recorded it, which is the same in each of its outputs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin_on_own_clock_ns: Option<i64>,
    /// Where a trimmed trace begins. Trimming changes no row's time.
    pub start_ns: i64,
    /// Sealing raises it to the end of the last row.
    pub duration_ns: i64,
    /// Event records in the source.
    pub records: u64,
    pub lost_events: u64,
    /// The command that was recorded.
    pub command: Option<String>,
    /// The sources that were asked for, by xperf's flag names.
    pub requested: Vec<String>,
    /// The sources that were really on, where the trace says.
    pub enabled: Option<Vec<String>>,
    /// Those of them whose events were given stacks, where the trace says.
    pub with_stacks: Option<Vec<String>>,
    pub sample_interval_ns: Option<i64>,
    /// Fingerprints of the traces that it was trimmed or merged from, by which their data is not counted twice.
    pub made_from: Vec<String>,
    /// Its place among the files of a recording that saved several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part: Option<Part>,
    /// In the journal of a recording that sees more processes than it was asked for: which ones saving keeps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub followed: Option<Followed>,
    /// What someone who looked at it wrote down.
    pub notes: Option<String>,
    /// The viewer's state when they did, in the viewer's own terms.
    pub layout: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    /// The same in all files of one recording: when it was asked for, in microseconds since 1970 UTC.
    pub run: u64,
    /// As in the file's name, and 0 for the first.
    pub number: u32,
}

/// The processes that a recording is of, with those that they start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Followed {
    /// The pid of the command that was launched, and that of the recorder, which is its parent.
    pub command: Option<(u32, u32)>,
    /// What was running when the recording began.
    pub at_start: Vec<PidHolder>,
}

/// The process that had a pid when a recording began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PidHolder {
    pub pid: u32,
    pub is_followed: bool,
    /// When it started, on a clock that serves only to order these processes.
    pub created: u64,
    /// When it was seen to have ended. From then on its pid may be another's.
    pub ended_unix_ns: Option<i64>,
}

impl Manifest {
    pub fn comes_from(&self, source: &str) -> bool {
        self.source.split(", ").any(|own| own == source)
    }

    /// Whether the trace says that this source was on.
    pub fn is_enabled(&self, flag: &str) -> bool {
        self.enabled.iter().flatten().any(|own| own == flag)
    }

    /// The part of `range` that the trace covers. It is never reversed.
    pub fn covered(&self, range: TimeRange) -> TimeRange {
        let end_ns = self.duration_ns.max(0);
        let from_ns = range.from_ns.max(self.start_ns).clamp(0, end_ns);
        TimeRange { from_ns, to_ns: range.to_ns.clamp(from_ns, end_ns) }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ts_rs::TS)]
#[serde(default)]
pub struct Machine {
    pub name: Option<String>,
    /// The system and its version, such as `Windows 10.0.19045` or `Linux 6.1.0`.
    pub os: Option<String>,
    pub arch: Option<String>,
    pub cpus: Option<u32>,
    pub memory_bytes: Option<u64>,
}

//! A line of the log.

pub const NS_PER_MS: i64 = 1_000_000;
const OTHER: &str = "other";

pub struct Step {
    pub start_ms: i64,
    pub end_ms: i64,
    /// A moment while it ran, unless it left its output as it was. `None` if it is only known to the second.
    pub modified_ms: Option<i64>,
    pub output: String,
    pub command: String,
}

impl Step {
    pub fn parse(line: &str) -> Option<Self> {
        let [start, end, modified, output, command] = line.trim().splitn(5, '\t').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let [start_ms, end_ms] = [start.parse::<u32>().ok()?, end.parse().ok()?].map(i64::from);
        let modified_ms = match modified.parse::<i64>().ok()? {
            ns if ns % 1_000_000_000 == 0 => None,
            ns @ 100_000_000_000_000_000.. => Some(ns / NS_PER_MS),
            // Windows counts in 100 ns.
            ticks @ 100_000_000_000_000.. => Some(ticks / 10_000),
            _ => None,
        };
        (start_ms <= end_ms).then(|| Self {
            start_ms,
            end_ms,
            modified_ms,
            output: output.into(),
            command: command.into(),
        })
    }

    /// The log has no commands, so a step is called by what it makes.
    pub fn kind(&self) -> &'static str {
        let file = self.output.rsplit(['/', '\\']).next().unwrap_or_default();
        match file.rsplit_once('.').map(|(_, ending)| ending) {
            Some("o" | "obj" | "pch" | "gch" | "pcm") => "compile",
            Some("a" | "lib" | "rlib") => "archive",
            Some("so" | "dll" | "dylib" | "exe") => "link",
            _ if file.contains(".so.") => "link",
            _ => OTHER,
        }
    }

    pub fn is_custom(&self) -> bool {
        self.kind() == OTHER
    }
}

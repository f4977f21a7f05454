//! Follows the triggers of a running recording, and tells when the first of them fires.

use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use serde_json::{Map, Value};
use tracewell_model::tables::Process;

use super::{Condition, Trigger, text_of};
use crate::provider::Source;

/// Starts that never stop, and processes that end, must not fill the memory.
const MOST_OPEN: usize = 100_000;
const LONGEST_LINE: u64 = 64 << 10;
const MOST_LOG_BYTES_AT_ONCE: u64 = 4 << 20;

/// An event of a provider.
pub struct Occurrence<'a> {
    pub time_ns: i64,
    /// The sources, as they were asked for, that it is one of.
    pub sources: &'a [Source],
    pub process: Option<&'a Process>,
    pub tid: u32,
    pub fields: &'a Map<String, Value>,
}

struct Watch {
    trigger: Trigger,
    /// Since when a counter has been beyond its threshold, or when pairs started, by pid or tid and by key.
    open: HashMap<(Option<u32>, String), Vec<i64>>,
    log: Log,
}

pub struct Triggers {
    watches: Vec<Watch>,
    decay_ns: Option<i64>,
    /// When, and what to say of it.
    fired: Option<(i64, String)>,
}

impl Triggers {
    /// With `decay_ns`, thresholds fall steadily, to reach zero after that time.
    pub fn new(triggers: &[Trigger], decay_ns: Option<i64>) -> Self {
        let watch = |trigger: &Trigger| {
            let log = if let Condition::Log { file, .. } = &trigger.condition {
                Log::at_end(file)
            } else {
                Log::default()
            };
            Watch { trigger: trigger.clone(), open: HashMap::new(), log }
        };
        Self { watches: triggers.iter().map(watch).collect(), decay_ns, fired: None }
    }

    fn decay(&self, time_ns: i64) -> f64 {
        self.decay_ns.map_or(1.0, |decay_ns| (1.0 - time_ns as f64 / decay_ns as f64).max(0.0))
    }

    pub fn take_fired(&mut self) -> Option<(i64, String)> {
        self.fired.take()
    }

    pub fn counter(&mut self, time_ns: i64, counter: &str, process: Option<&Process>, value: f64) {
        let decay = self.decay(time_ns);
        for Watch { trigger, open, .. } in &mut self.watches {
            let Condition::Counter { name, side, threshold, hold_ns, .. } = &trigger.condition else {
                continue;
            };
            if name != counter || process.is_some() && !trigger.processes.passes(process) {
                continue;
            }
            let key = (process.and_then(|process| process.pid), String::new());
            if value.total_cmp(&(threshold * decay)) != *side {
                open.remove(&key);
            } else if time_ns - open.entry(key.clone()).or_insert_with(|| vec![time_ns])[0] >= *hold_ns {
                open.remove(&key);
                self.fired.get_or_insert_with(|| (time_ns, format!("{} (it was {value:.0})", trigger.text)));
            }
        }
    }

    /// Returns when a pair started, if this is its stop and it lasted too long.
    pub fn event(&mut self, event: &Occurrence<'_>) -> Option<i64> {
        let decay = self.decay(event.time_ns);
        let mut slow_since_ns = None;
        for Watch { trigger, open, .. } in &mut self.watches {
            let is = |source| event.sources.contains(source) && trigger.processes.passes(event.process);
            let passes = || trigger.filters.iter().all(|filter| filter.passes(event.fields));
            match &trigger.condition {
                Condition::Event(source) if is(source) && passes() => {
                    let fields = || Value::Object(event.fields.clone());
                    self.fired
                        .get_or_insert_with(|| (event.time_ns, format!("{} {}", trigger.text, fields())));
                }
                Condition::Pair { start, stop, over_ns, key } if is(start) || is(stop) => {
                    let key = match event.fields.get(key.as_deref().unwrap_or("ActivityID")) {
                        Some(value) => (event.process.and_then(|process| process.pid), text_of(value)),
                        None => (Some(event.tid), String::new()),
                    };
                    let mut starts = open.remove(&key).unwrap_or_default();
                    let stopped = starts.pop_if(|_| is(stop));
                    if let Some(start_ns) =
                        stopped.filter(|start_ns| (event.time_ns - start_ns) as f64 > *over_ns as f64 * decay)
                    {
                        let milliseconds = (event.time_ns - start_ns) as f64 / 1e6;
                        self.fired.get_or_insert_with(|| {
                            (event.time_ns, format!("{} (it took {milliseconds:.1} ms)", trigger.text))
                        });
                        slow_since_ns = Some(start_ns);
                    }
                    if is(start) && starts.len() < MOST_OPEN {
                        // A start that is filtered out still has its stop, and is never too long ago.
                        starts.push(if passes() { event.time_ns } else { i64::MAX });
                    }
                    if open.len() >= MOST_OPEN {
                        open.clear();
                    }
                    if !starts.is_empty() {
                        open.insert(key, starts);
                    }
                }
                _ => {}
            }
        }
        slow_since_ns
    }

    pub fn event_log(&mut self, time_ns: i64, its_log: &str, message: &str) {
        for Watch { trigger, .. } in &self.watches {
            if matches!(&trigger.condition, Condition::EventLog { log, pattern } if log == its_log && pattern.is_match(message))
            {
                self.fired.get_or_insert_with(|| (time_ns, format!("{} ({message:.200})", trigger.text)));
            }
        }
    }

    pub fn read_logs(&mut self, time_ns: i64) {
        for Watch { trigger, log, .. } in &mut self.watches {
            if let Condition::Log { file, pattern } = &trigger.condition {
                // A log that is missing may yet be made.
                _ = log.read(file, |line| {
                    if pattern.is_match(line) {
                        self.fired
                            .get_or_insert_with(|| (time_ns, format!("{} ({line:.200})", trigger.text)));
                    }
                });
            }
        }
    }
}

/// How far a log has been read.
#[derive(Default)]
struct Log {
    identity: u64,
    position: u64,
}

fn identity(file: &Metadata) -> u64 {
    #[cfg(unix)]
    return std::os::unix::fs::MetadataExt::ino(file);
    #[cfg(not(unix))]
    file.created()
        .ok()
        .and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok())
        .map_or(0, |time| time.as_nanos() as u64)
}

impl Log {
    fn at_end(path: &Path) -> Self {
        path.metadata()
            .map_or(Self::default(), |file| Self { identity: identity(&file), position: file.len() })
    }

    /// Gives the whole lines that are new. A log that was rotated or emptied is read from its start.
    fn read(&mut self, path: &Path, mut new_line: impl FnMut(&str)) -> io::Result<()> {
        let about = path.metadata()?;
        if identity(&about) != self.identity || about.len() < self.position {
            *self = Self { identity: identity(&about), position: 0 };
        }
        if !about.is_file() || about.len() == self.position {
            return Ok(());
        }
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(self.position))?;
        let mut file = BufReader::new(file.take(MOST_LOG_BYTES_AT_ONCE));
        let mut line = Vec::new();
        while file.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)? as u64 == LONGEST_LINE
            || line.ends_with(b"\n")
        {
            self.position += line.len() as u64;
            new_line(String::from_utf8_lossy(&line).trim_start_matches('\u{feff}').trim_end());
            line.clear();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: i64 = 1_000_000_000;

    fn watching(text: &str, decay_ns: Option<i64>) -> Triggers {
        Triggers::new(&[text.parse().unwrap()], decay_ns)
    }

    fn first_firing(mut triggers: Triggers, values: &[f64]) -> Option<i64> {
        (0..)
            .zip(values)
            .for_each(|(second, &value)| triggers.counter(second * SECOND, "cpu_percent", None, value));
        triggers.take_fired().map(|(time_ns, _)| time_ns / SECOND)
    }

    #[test]
    fn a_counter_must_stay_beyond_a_threshold_which_may_decay() {
        let spikes = [90.0, 90.0, 10.0, 90.0, 90.0, 90.0, 90.0];
        assert_eq!(first_firing(watching("counter:cpu_percent>80;for=2", None), &spikes), Some(5));
        assert_eq!(first_firing(watching("counter:cpu_percent<20;for=0", None), &spikes), Some(2));
        assert_eq!(first_firing(watching("counter:cpu_percent>80;for=0", None), &[45.0; 20]), None);
        assert_eq!(
            first_firing(watching("counter:cpu_percent>80;for=0", Some(10 * SECOND)), &[45.0; 20]),
            Some(5)
        );
    }

    fn send(triggers: &mut Triggers, second: i64, source: &str, fields: Value) -> Option<i64> {
        let sources = &[source.parse().unwrap()];
        let fields = fields.as_object().unwrap();
        triggers.event(&Occurrence { time_ns: second * SECOND, sources, process: None, tid: 1, fields })
    }

    #[test]
    fn an_event_must_pass_every_filter() {
        let triggers = &mut watching("event:a:b;where=size>9;where=path~^/tmp;where=mode!=0x10", None);
        for (size, path, mode, fires) in
            [(10, "/tmp/x", 1, true), (9, "/tmp", 1, false), (10, "/x", 1, false), (10, "/tmp", 16, false)]
        {
            send(triggers, 0, "a:b", serde_json::json!({"size": size, "path": path, "mode": mode}));
            assert_eq!(triggers.take_fired().is_some(), fires);
        }
    }

    #[test]
    fn pairs_are_told_apart_by_their_key() {
        let triggers = &mut watching("pair:a:start;stop=a:stop;over=2s;key=id", None);
        let steps =
            [(0, "a:start", 1), (3, "a:start", 2), (4, "a:stop", 2), (5, "a:stop", 3), (6, "a:stop", 1)];
        let slow =
            steps.map(|(second, source, id)| send(triggers, second, source, serde_json::json!({"id": id})));
        assert_eq!(slow, [None, None, None, None, Some(0)]);
    }

    #[test]
    fn only_new_whole_lines_of_a_log_count_also_after_it_is_emptied() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "old timeout\n").unwrap();
        let mut triggers = watching(&format!("log:{}~timeout$", file.path().display()), None);
        for (content, fires) in
            [("old timeout\nnew time", false), ("old timeout\nnew timeOUT\r\n", true), ("timeout\n", true)]
        {
            std::fs::write(&file, content).unwrap();
            triggers.read_logs(0);
            assert_eq!(triggers.take_fired().is_some(), fires, "{content}");
        }
    }

    #[test]
    fn a_wrong_trigger_says_what_is_wrong() {
        for (text, expected) in [
            ("cpu>1", "write counter:"),
            ("counter:cpu>1", "not a counter"),
            ("event:a:b;for=1", "no setting `for`"),
            ("event:a:b;where=x!1", "one of"),
            ("pair:a:b;stop=a:c", "over=TIME"),
            ("log:x~(", "unclosed"),
        ] {
            assert!(text.parse::<Trigger>().unwrap_err().contains(expected), "{text}");
        }
    }
}

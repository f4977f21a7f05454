//! What a sample weighs, which only the recording's settings say.

use tracewell_base::FastMap;
use tracewell_model::tables::SampleKind;

use super::chunk::{Chunk, Record};
use crate::{source, text};

const SAMPLE: &str = "jdk.ExecutionSample";
/// async-profiler's, where its settings say 0.
const DEFAULT_CPU_NS: f64 = 10e6;
const DEFAULT_WALL_NS: f64 = 50e6;

/// A kind of sample, and what one weighs.
pub type Weighing = (SampleKind, f64);

/// By event and setting. They hold until a later chunk changes them.
#[derive(Default)]
pub struct Settings(FastMap<(String, String), String>);

impl Settings {
    /// Takes a `jdk.ActiveSetting`.
    pub fn add<'a>(&mut self, chunk: &Chunk<'a>, setting: &Record<'a>) -> Option<()> {
        let class = chunk.metadata.position(setting.get("id").number()? as u64)?;
        let key = (chunk.metadata.classes[class].name.clone(), chunk.text(setting.get("name"))?.into());
        let value = chunk.text(setting.get("value"))?;
        // Beside async-profiler, the JVM's own sampler is off, and says so.
        if key.1 != "period" || period_ns(&value).is_some() {
            self.0.insert(key, value.into());
        }
        Some(())
    }

    fn get(&self, event: &str, name: &str) -> Option<&str> {
        self.0.get(&(event.into(), name.into())).map(String::as_str)
    }

    fn positive(&self, name: &str) -> Option<f64> {
        text::finite(self.get(SAMPLE, name)?).filter(|&number| number > 0.0)
    }

    /// What async-profiler was asked to sample.
    fn event(&self) -> Option<&str> {
        self.get("jdk.ActiveRecording", "event")
    }

    /// Whether samples of running threads and of all threads may both be `jdk.ExecutionSample`s.
    pub fn mixes_wall_samples(&self) -> bool {
        self.get(SAMPLE, "wall").and_then(text::finite).is_some_and(|interval| interval >= 0.0)
    }

    pub fn of_wall_samples(&self) -> Weighing {
        let of_main_event = self.positive("interval").filter(|_| self.event() == Some("wall"));
        (
            SampleKind::new(SampleKind::THREAD_TIME, "ns"),
            self.positive("wall").or(of_main_event).unwrap_or(DEFAULT_WALL_NS),
        )
    }

    pub fn of_execution_samples(&self) -> Weighing {
        let interval = self.positive("interval");
        match self.event() {
            Some("wall") => self.of_wall_samples(),
            Some("cpu" | "itimer" | "ctimer" | "cpu-clock") => {
                (SampleKind::cpu(), interval.unwrap_or(DEFAULT_CPU_NS))
            }
            Some(counter) if !counter.is_empty() => {
                (SampleKind::new(counter, "count"), interval.unwrap_or(1.0))
            }
            _ => match interval.or_else(|| period_ns(self.get(SAMPLE, "period")?)) {
                Some(interval_ns) => (SampleKind::cpu(), interval_ns),
                None => (SampleKind::new(SampleKind::COUNTED, "count"), 1.0),
            },
        }
    }
}

/// As in `20 ms`.
fn period_ns(period: &str) -> Option<f64> {
    let (number, unit) = period.split_at(period.find(char::is_alphabetic)?);
    Some(text::finite(number)? * source::ns_in(unit.trim())?).filter(|&ns| ns > 0.0 && ns.is_finite())
}

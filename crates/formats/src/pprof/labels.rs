//! A sample's labels. Those that name a process or a thread become one, and any other texts join the thread's name.

use std::collections::BTreeMap;

use tracewell_base::FastMap;
use tracewell_model::tables::{Process, Thread};
use tracewell_model::{ProcessId, ThreadId, TraceWriter};

use super::schema::Label;

#[derive(Default)]
pub struct Labels {
    /// The positions of the keys under which a number is an id.
    id_keys: Vec<u64>,
    threads: FastMap<Vec<(u64, u64, i64)>, ThreadId>,
    threads_by_text: FastMap<String, ThreadId>,
    processes: Processes,
}

type Processes = FastMap<(Option<u32>, Option<String>), ProcessId>;

const PID_KEYS: [&str; 2] = ["pid", "process_id"];
const TID_KEYS: [&str; 3] = ["tid", "thread_id", "thread id"];
const PROCESS_KEYS: [&str; 3] = ["process", "process_name", "comm"];
const THREAD_KEYS: [&str; 4] = ["thread", "thread_name", "thread name", "thread_comm"];

impl Labels {
    pub fn new(strings: &[Vec<u8>]) -> Self {
        let is_id = |text: &[u8]| PID_KEYS.iter().chain(&TID_KEYS).any(|key| key.as_bytes() == text);
        let id_keys =
            (0..).zip(strings).filter(|(_, text)| is_id(text)).map(|(position, _)| position).collect();
        Self { id_keys, ..Self::default() }
    }

    /// Other numbers, such as a block's size or a time, differ from sample to sample and are left out.
    pub fn thread(
        &mut self,
        labels: &[Label],
        text: &impl Fn(u64) -> String,
        writer: &mut TraceWriter,
    ) -> Option<ThreadId> {
        let kept =
            labels.iter().filter(|label| label.text != 0 || self.id_keys.binary_search(&label.key).is_ok());
        let mut kept: Vec<_> = kept.map(|label| (label.key, label.text, label.number)).collect();
        kept.sort_unstable();
        (!kept.is_empty()).then_some(())?;
        Some(*self.threads.entry(kept).or_insert_with_key(|kept| {
            let spelled = |&(key, value, number): &(u64, u64, i64)| {
                (text(key), if value == 0 { number.to_string() } else { text(value) })
            };
            add_thread(kept.iter().map(spelled).collect(), &mut self.processes, writer)
        }))
    }

    /// The same for labels as Go prints them: `{"key":"value"}`.
    pub fn thread_of_text(&mut self, json: &str, writer: &mut TraceWriter) -> Option<ThreadId> {
        let labels: BTreeMap<String, String> = serde_json::from_str(json).ok()?;
        let add = || add_thread(labels.into_iter().collect(), &mut self.processes, writer);
        Some(*self.threads_by_text.entry_ref(json).or_insert_with(add))
    }
}

fn add_thread(
    mut rest: Vec<(String, String)>,
    processes: &mut Processes,
    writer: &mut TraceWriter,
) -> ThreadId {
    rest.sort();
    let mut take =
        |keys: &[&str]| Some(rest.remove(rest.iter().position(|(key, _)| keys.contains(&&**key))?).1);
    let [pid, tid] = [take(&PID_KEYS), take(&TID_KEYS)].map(|id| id?.parse().ok());
    let (program, own_name) = (take(&PROCESS_KEYS), take(&THREAD_KEYS));
    let words: Vec<_> =
        own_name.into_iter().chain(rest.iter().map(|(key, value)| format!("{key}={value}"))).collect();
    let process = (pid.is_some() || program.is_some()).then(|| {
        let row = Process { pid, name: program.clone(), ..Process::default() };
        *processes.entry((pid, program)).or_insert_with(|| writer.add_process(row))
    });
    let name = (!words.is_empty()).then(|| words.join(" "));
    writer.add_thread(Thread { tid, process, name, ..Thread::default() })
}

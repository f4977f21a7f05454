//! The ways in which the workload is recorded.

use std::time::Duration;

use anyhow::Result;
use tracewell_record::verdict::Verdict;
use tracewell_record::workload::{Answer, Script, Step};

use super::known_answers::Recorded;
use super::stage::Stage;

/// Far from the usual rate, so that a trace which has lost its own is wrong by much.
const FAST: &str = "--hz 8000";
/// A journal is written each second.
const TIME_TO_WRITE: Duration = Duration::from_millis(2500);

pub struct Scenario {
    pub name: &'static str,
    /// It records every process, through ETW, so its files are never passed on.
    pub is_of_machine: bool,
    pub run: fn(&Stage) -> Result<Vec<Verdict>>,
}

pub const SCENARIOS: [Scenario; 6] = [
    Scenario { name: "file", is_of_machine: false, run: file },
    Scenario { name: "ring", is_of_machine: false, run: ring },
    Scenario { name: "snapshot", is_of_machine: false, run: snapshot },
    Scenario { name: "rotation", is_of_machine: false, run: rotation },
    Scenario { name: "killed", is_of_machine: false, run: killed },
    Scenario { name: "memory", is_of_machine: true, run: ring_in_memory },
];

/// Of a ring or a part: room for the steps, and little enough to fill at once. ETW has a large buffer for each CPU.
fn kilobytes() -> u64 {
    let cpus = std::thread::available_parallelism().map_or(1, usize::from) as u64;
    if cfg!(windows) { (8 + 4 * cpus) << 10 } else { 256 }
}

fn wrapping(stage: &Stage) -> Script {
    Script { ring_bytes: Some(kilobytes() << 10), ..stage.script(&[Step::SpinLong]) }
}

fn after_its_end(stage: &Stage) -> Result<Answer> {
    stage.answer(|| Ok(true))
}

fn check_ring(stage: &Stage, answer: Answer) -> Result<Vec<Verdict>> {
    let recorded = Recorded::new(stage.traces(false)?, answer)?;
    Ok(vec![recorded.has_wrapped()?, recorded.cpu_time(Step::SpinLong)?])
}

fn file(stage: &Stage) -> Result<Vec<Verdict>> {
    use Step::*;
    let script = stage.script(&[SpinLong, SpinShort, Sleep, WaitForLock, WriteFile, Leak, LoadLibrary]);
    let flags = "CSWITCH+DISPATCHER+FILE_IO+HEAP";
    stage.run(
        &format!("record --name test -o file.twl --on PROFILE+{flags} --stacks {flags}"),
        Some(&script),
    )?;
    let recorded = Recorded::new(stage.traces(true)?, after_its_end(stage)?)?;
    Ok(vec![
        recorded.cpu_time(SpinLong)?,
        recorded.cpu_time(SpinShort)?,
        recorded.names(SpinLong),
        recorded.wait_time(Sleep)?,
        recorded.wait_time(WaitForLock)?,
        recorded.waker(WaitForLock)?,
        recorded.written_bytes()?,
        recorded.leaked_bytes()?,
        recorded.library(),
    ])
}

fn ring(stage: &Stage) -> Result<Vec<Verdict>> {
    stage.run(
        &format!("record --name test -o ring.twl --ring {}K {FAST}", kilobytes()),
        Some(&wrapping(stage)),
    )?;
    check_ring(stage, after_its_end(stage)?)
}

fn snapshot(stage: &Stage) -> Result<Vec<Verdict>> {
    let script = Script { pauses: true, ..wrapping(stage) };
    stage.run(&format!("start --name test -o unsaved --ring {}K {FAST}", kilobytes()), Some(&script))?;
    let answer = stage.answer(|| Ok(false))?;
    stage.run("snapshot -o snapshot.twl", None)?;
    check_ring(stage, answer)
}

fn rotation(stage: &Stage) -> Result<Vec<Verdict>> {
    let script = Script { part_bytes: Some(kilobytes() << 10), ..stage.script(&[Step::SpinLong]) };
    stage.run(&format!("record --name test -o part.twl --rotate {}K {FAST}", kilobytes()), Some(&script))?;
    let parts = stage.traces(false)?;
    let count = Verdict::of("parts", parts.len() > 1, format!("{} saved", parts.len()));
    Ok(vec![count, Recorded::new(parts, after_its_end(stage)?)?.cpu_time(Step::SpinLong)?])
}

fn killed(stage: &Stage) -> Result<Vec<Verdict>> {
    let script = Script { pauses: true, ..stage.script(&[Step::SpinLong]) };
    let mut recorder = stage.spawn(&format!("record --name test -o killed.twl {FAST}"), Some(&script))?;
    let answer = stage.answer(|| recorder.has_ended())?;
    std::thread::sleep(TIME_TO_WRITE);
    drop(recorder);
    stage.run("stop", None)?;
    Ok(vec![Recorded::new(stage.traces(false)?, answer)?.cpu_time(Step::SpinLong)?])
}

/// As `wpr -start` and `xperf -buffering` keep one.
fn ring_in_memory(stage: &Stage) -> Result<Vec<Verdict>> {
    let buffers = format!("-buffering -buffersize 1024 -maxbuffers {}", kilobytes() >> 10);
    stage.run(
        &format!("xperf -on PROFILE -stackwalk Profile -setprofint 1250 {buffers} -f memory.twl"),
        None,
    )?;
    stage.run("", Some(&wrapping(stage)))?;
    stage.run("xperf -stop", None)?;
    check_ring(stage, after_its_end(stage)?)
}

//! How long Windows' services took to start.

use tracewell_base::FastMap;
use tracewell_model::{Names, ProcessId, ThreadId};
use tracewell_query::Rows;
use tracewell_query::graph::{Graph, LaneStyle};

use super::needs::Needs;
use super::seen::{EventColumns, Wanted, processes_by_pid};
use super::view::{Source, View};
use crate::columns::of_processes;
use crate::{Analysis, Result};

pub const VIEWS: &[View] = &[SERVICE_STARTS];

pub const SERVICE_STARTS: View = View {
    name: "service_starts",
    title: "Service starts",
    question: "How long did each Windows service take to start?",
    source: Source::Derived(|analysis| rows(analysis).map(Rows::shared)),
    main_columns: &["time_ns", "duration_ns", "service", "outcome", "process", "pid"],
    default_by: &["service", "outcome"],
    default_measures: &["sum(duration_ns)", "count"],
    graph: Some(Graph::Lanes(LaneStyle { largest_by: Some("duration_ns"), ..LaneStyle::by("service") })),
    needs: Needs::other(
        "The trace has no service that Microsoft-Windows-Services reported as starting.",
        &[
            "wpr -boottrace -addboot GeneralProfile -filemode",
            "xperf -start Services -on Microsoft-Windows-Services",
        ],
    ),
    ..View::PLAIN
};

const STATUS: Wanted = Wanted {
    providers: &["Microsoft-Windows-Services"],
    names: &["ServiceStatusChange/StatusChange"],
    fields: &["ServiceName", "CurrentState", "PID"],
};
/// `SERVICE_STATUS`'s states.
const STOPPED: u64 = 1;
const START_PENDING: u64 = 2;
const STOP_PENDING: u64 = 3;
const RUNNING: u64 = 4;
const PAUSED: u64 = 7;

pub(crate) struct ServiceStart {
    pub service: String,
    pub time_ns: i64,
    pub duration_ns: i64,
    /// `running`, `failed`, or `starting` if the trace ended first.
    pub outcome: &'static str,
    pub process: Option<ProcessId>,
    /// The service manager's thread that was told of the outcome.
    pub told: Option<ThreadId>,
}

impl ServiceStart {
    /// A service whose process ends before `by_ns` has failed, though nothing may report that.
    fn fail_if_exited(&mut self, names: &Names, by_ns: i64) -> bool {
        let exit_ns = self.process.and_then(|process| names.processes[process].end_ns);
        let Some(exit_ns) = exit_ns.filter(|&exit_ns| exit_ns < by_ns) else { return false };
        self.outcome = "failed";
        self.duration_ns = (exit_ns - self.time_ns).max(0);
        true
    }
}

pub(crate) fn starts(analysis: &Analysis) -> Result<Vec<ServiceStart>> {
    let trace = &analysis.trace;
    let mut processes = None;
    let mut starts: Vec<ServiceStart> = Vec::new();
    let mut pending: FastMap<String, usize> = FastMap::default();
    STATUS.each(analysis, |event| {
        let Some(service) = event.text("ServiceName") else { return };
        let key = service.to_lowercase();
        if pending.get(&key).is_some_and(|&place| starts[place].fail_if_exited(&trace.names, event.time_ns)) {
            pending.remove(&key);
        }
        if event.is("CurrentState", START_PENDING, "start") && !pending.contains_key(&key) {
            pending.insert(key.clone(), starts.len());
            let time_ns = event.time_ns;
            let duration_ns = (trace.manifest.duration_ns - time_ns).max(0);
            starts.push(ServiceStart {
                service,
                time_ns,
                duration_ns,
                outcome: "starting",
                process: None,
                told: None,
            });
        }
        let Some(start) = pending.get(&key).map(|&place| &mut starts[place]) else { return };
        let processes = processes.get_or_insert_with(|| processes_by_pid(&trace.names));
        let pid = event.int("PID").filter(|&pid| pid != 0);
        start.process = pid.and_then(|pid| processes.at(pid, event.time_ns)).or(start.process);
        if event.is("CurrentState", RUNNING, "running") || event.is("CurrentState", PAUSED, "paused") {
            start.outcome = "running";
        } else if event.is("CurrentState", STOPPED, "stopped")
            || event.is("CurrentState", STOP_PENDING, "stop")
        {
            start.outcome = "failed";
        } else {
            return;
        }
        start.duration_ns = event.time_ns - start.time_ns;
        start.told = event.thread;
        pending.remove(&key);
    })?;
    pending.into_values().for_each(|place| _ = starts[place].fail_if_exited(&trace.names, i64::MAX));
    Ok(starts)
}

fn rows(analysis: &Analysis) -> Result<Rows> {
    let starts = starts(analysis)?;
    let each = || starts.iter();
    Ok(of_processes(&analysis.trace.names, each().map(|start| start.process))
        .with_starts("When it was first reported as starting.", each().map(|start| start.time_ns))
        .with_lengths("How long it was until it ran or stopped.", each().map(|start| Some(start.duration_ns)))
        .with("service", "Its short name.", each().map(|start| Some(&*start.service)))
        .with(
            "outcome",
            "`running`; `failed` if it stopped instead; `starting` if the trace ended first.",
            each().map(|start| Some(start.outcome)),
        ))
}

//! Compares recordings with what the workload measured for itself.
//!
//! A step is known by the address of its function, since a released program may have no symbols.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use tracewell_model::tables::{Allocation, FileIo, Frame, Sample, Wait};
use tracewell_model::{BROKEN, FrameId, NameId, StackId, ThreadId, TimedRow, Trace};
use tracewell_record::flags;
use tracewell_record::verdict::{Standing, Verdict};
use tracewell_record::workload::{self, Answer, Done, Step};

/// A step's function is one call.
const FUNCTION_BYTES: u64 = 96;
const TOLERANCE: f64 = 0.25;
/// Windows counts a thread's CPU time in ticks of 16 ms.
const SLACK_MS: f64 = 20.0;

struct Part {
    trace: Trace,
    steps: HashMap<FrameId, Step>,
}

impl Part {
    fn new(trace: Trace, answer: &Answer) -> Self {
        let names = &trace.names;
        let in_module = |address: u64| {
            let own = names.mappings.iter().find(|mapping| {
                let is_its =
                    mapping.process.is_some_and(|process| names.processes[process].pid == Some(answer.pid));
                is_its && address.wrapping_sub(mapping.address.0) < mapping.bytes as u64
            })?;
            Some((own.module, address - own.address.0 + own.module_address.0))
        };
        let steps = answer.done.iter().map(|done| (done.address, Some(done.step)));
        let functions = steps.chain(answer.other_addresses.iter().map(|&address| (address, None)));
        let starts: Vec<_> =
            functions.filter_map(|(address, step)| Some((in_module(address)?, step))).collect();
        let step_of = |frame: &Frame| {
            let (module, address) = (frame.module?, frame.address?.0);
            let near = starts
                .iter()
                .filter(|((own, start), _)| *own == module && address.wrapping_sub(*start) < FUNCTION_BYTES);
            near.max_by_key(|((_, start), _)| *start)?.1
        };
        let steps = names.frames.entries().filter_map(|(id, frame)| Some((id, step_of(frame)?))).collect();
        Self { trace, steps }
    }

    fn is_in(&self, stack: Option<StackId>, step: Step) -> bool {
        let mut frames = stack.into_iter().flat_map(|stack| self.trace.names.walk(stack));
        frames.any(|frame| self.steps.get(&frame) == Some(&step))
    }

    /// The time of as many samples as a diagnostic counts.
    fn counted_ns(&self, diagnostic: &str) -> f64 {
        let rows = self.trace.names.diagnostics.iter().filter(|row| row.name == diagnostic);
        let interval_ns = self.trace.manifest.sample_interval_ns.unwrap_or(0);
        rows.map(|row| row.count as f64 * interval_ns as f64).sum()
    }

    /// Of the samples that it reports as lost, and of a thread's that it reports to have lost their stacks.
    fn lost_ns(&self, tid: u32) -> Result<f64> {
        let names = &self.trace.names;
        let mut broken_ns = 0.0;
        self.trace.for_each(|sample: Sample| {
            let root = sample.stack.and_then(|stack| names.walk(stack).last());
            let is_broken = root.is_some_and(|root| self.text(names.frames[root].name) == BROKEN);
            if is_broken && sample.thread.is_some_and(|thread| names.threads[thread].tid == Some(tid)) {
                broken_ns += sample.weight;
            }
        })?;
        Ok(self.counted_ns("lost_samples") + self.counted_ns("lost_stacks").min(broken_ns))
    }

    fn text(&self, name: Option<NameId>) -> &str {
        name.map_or("", |name| self.trace.names.text(name))
    }

    fn pid_of(&self, thread: Option<ThreadId>) -> Option<u32> {
        self.trace.names.process_of(thread?)?.pid
    }
}

pub struct Recorded {
    parts: Vec<Part>,
    answer: Answer,
}

fn is_near(found: f64, known: f64, slack: f64) -> bool {
    (found - known).abs() <= known * TOLERANCE + slack
}

impl Recorded {
    pub fn new(traces: Vec<Trace>, answer: Answer) -> Result<Self> {
        ensure!(!traces.is_empty(), "no file was saved");
        Ok(Self { parts: traces.into_iter().map(|trace| Part::new(trace, &answer)).collect(), answer })
    }

    fn done(&self, step: Step) -> Result<&Done> {
        self.answer.done.iter().find(|done| done.step == step).context("the workload left out a step")
    }

    fn sum<R: TimedRow>(&self, amount: impl Fn(&Part, R) -> Option<f64>) -> Result<f64> {
        let mut sum = 0.0;
        for part in &self.parts {
            part.trace.for_each(|row| sum += amount(part, row).unwrap_or(0.0))?;
        }
        Ok(sum)
    }

    /// A check is excused if the recorder said that this account may not have its flag. On Windows, one that may
    /// record at all may have every flag.
    fn verdict(&self, flag: &str, check: String, holds: bool, detail: String) -> Verdict {
        let mut said = self.parts.iter().flat_map(|part| &part.trace.names.diagnostics);
        match said.find(|row| row.name.starts_with("unavailable_") && row.message.contains(flag)) {
            Some(excuse) if !holds && !cfg!(windows) => {
                Verdict::new(check, Standing::Skipped, &excuse.message)
            }
            _ => Verdict::of(check, holds, detail),
        }
    }

    fn time(&self, flag: &str, check: String, found_ns: f64, known_ns: u64) -> Verdict {
        let (found, known) = (found_ns / 1e6, known_ns as f64 / 1e6);
        self.verdict(
            flag,
            check,
            is_near(found, known, SLACK_MS),
            format!("{found:.0} ms, and {known:.0} ms by its own clock"),
        )
    }

    fn bytes(&self, flag: &str, check: &str, found: f64, known: usize) -> Verdict {
        self.verdict(
            flag,
            check.into(),
            is_near(found, known as f64, 0.0),
            format!("{found:.0} bytes of {known}"),
        )
    }

    fn sampled_ns(&self, step: Step) -> Result<f64> {
        self.sum(|part, sample: Sample| part.is_in(sample.stack, step).then_some(sample.weight))
    }

    /// With small buffers on a busy machine, samples or their stacks are lost. That is no fault if the trace counts them.
    pub fn cpu_time(&self, step: Step) -> Result<Verdict> {
        let done = self.done(step)?;
        let sampled_ns = self.sampled_ns(step)?;
        let lost_ns = self.parts.iter().map(|part| part.lost_ns(self.answer.tid)).sum::<Result<f64>>()?;
        let excused_ns =
            if sampled_ns > 0.0 { (done.cpu_ns as f64 - sampled_ns).clamp(0.0, lost_ns) } else { 0.0 };
        let check = format!("CPU time in {}", done.function);
        let mut verdict = self.time(flags::PROFILE, check, sampled_ns + excused_ns, done.cpu_ns);
        if excused_ns > 0.0 {
            verdict.detail +=
                &format!("; {:.0} ms are samples that the trace reports as lost", excused_ns / 1e6);
        }
        Ok(verdict)
    }

    pub fn has_wrapped(&self) -> Result<Verdict> {
        let early_ms = self.sampled_ns(Step::SpinEarly)? / 1e6;
        let has_wrapped = early_ms == 0.0 && self.sampled_ns(Step::SpinLong)? > 0.0;
        Ok(self.verdict(
            flags::PROFILE,
            "it has wrapped".into(),
            has_wrapped,
            format!("{early_ms:.0} ms of the first step are left"),
        ))
    }

    pub fn names(&self, step: Step) -> Verdict {
        let (Part { trace, steps }, check) = (&self.parts[0], "functions' names");
        let frames = steps.iter().filter(|(_, own)| **own == step);
        let mut symbols = frames.flat_map(|(&frame, _)| trace.names.symbols(frame).first());
        let Some((symbol, done)) = symbols.next().zip(self.done(step).ok()) else {
            return Verdict::new(
                check,
                Standing::Skipped,
                "no symbols were found for this copy of the program",
            );
        };
        let name = trace.names.text(symbol.name);
        // A PDB of a build without debug information has only the public functions, of which the nearest is taken.
        if cfg!(windows) && !name.contains("self_test") {
            return Verdict::new(
                check,
                Standing::Skipped,
                format!("this program's PDB has only {name} there"),
            );
        }
        Verdict::of(check, name.contains(&done.function), name)
    }

    pub fn wait_time(&self, step: Step) -> Result<Verdict> {
        let done = self.done(step)?;
        let found = self.sum(|part, wait: Wait| {
            // A new thread's wait for its first turn has the stack of the thread that made it.
            let is_its = part.trace.names.threads[wait.thread?].tid == Some(self.answer.tid);
            (is_its && part.is_in(wait.stack, step)).then_some(wait.duration_ns as f64)
        })?;
        Ok(self.time(
            flags::CSWITCH,
            format!("waiting in {}", done.function),
            found,
            done.wall_ns.saturating_sub(done.cpu_ns),
        ))
    }

    pub fn waker(&self, step: Step) -> Result<Verdict> {
        let wakes = self.sum(|part, wait: Wait| {
            let is_its_holder = wait.waker != wait.thread && part.pid_of(wait.waker) == Some(self.answer.pid);
            (is_its_holder && part.is_in(wait.stack, step)).then_some(1.0)
        })?;
        let detail = format!("its holder ended {wakes} of the waits");
        Ok(self.verdict(flags::DISPATCHER, "the lock's waker".into(), wakes > 0.0, detail))
    }

    pub fn written_bytes(&self) -> Result<Verdict> {
        let found = self.sum(|part, row: FileIo| {
            let is_its =
                part.text(row.operation) == "write" && part.text(row.path).ends_with(workload::DATA_FILE);
            Some(row.bytes? as f64).filter(|_| is_its && part.is_in(row.stack, Step::WriteFile))
        })?;
        Ok(self.bytes(flags::FILE_IO, "writes to a file", found, workload::WRITTEN_BYTES))
    }

    pub fn leaked_bytes(&self) -> Result<Verdict> {
        let found = self.sum(|part, row: Allocation| {
            let is_its = (part.text(row.kind), part.text(row.operation)) == ("heap", "allocate");
            Some(row.bytes? as f64).filter(|_| is_its && part.is_in(row.stack, Step::Leak))
        })?;
        Ok(self.bytes(flags::HEAP, "heap allocations", found, workload::LEAKED_BYTES))
    }

    pub fn library(&self) -> Verdict {
        let (check, library) = ("a library that is loaded", workload::library());
        if !self.done(Step::LoadLibrary).is_ok_and(|done| done.has_worked) {
            return Verdict::new(check, Standing::Skipped, format!("this system has no {library}"));
        }
        // The name that is loaded may be a link to one with a version in it.
        let stem = library.split('.').next().unwrap_or(library);
        let mut modules = self.parts[0].trace.names.modules.iter();
        let module = modules.find(|module| module.file_name().to_lowercase().starts_with(stem));
        // Linux reads the identity only of a binary that is on some stack.
        let (holds, detail) = match module.map(|module| module.pdb_guid.as_ref()) {
            Some(Some(identity)) => (true, format!("{library}, whose PDB is {identity}")),
            Some(None) if cfg!(windows) => (false, format!("{library} has no identity of its PDB")),
            Some(None) => (true, library.into()),
            None => (false, format!("{library} is not in the trace")),
        };
        self.verdict(flags::LOADER, check.into(), holds, detail)
    }
}

#[cfg(test)]
mod tests {
    use tracewell_model::tables::{Mapping, Module, Process, SampleKind};
    use tracewell_model::{Address, TraceWriter};

    use super::*;

    /// A step at 0x5100 that took 600 ms, and one sample of it.
    fn cpu_time(offset: u64, weight_ms: f64) -> Standing {
        let mut writer = TraceWriter::default();
        let process = Some(writer.names.processes.push(Process { pid: Some(7), ..Process::default() }));
        let module = writer.module(&Module::at("tracewell"));
        let (address, module_address) = (Address(0x5000), Address(0x1000));
        let mapping =
            Mapping { process, module, address, bytes: 0x1000, module_address, start_ns: None, end_ns: None };
        writer.names.mappings.push(mapping);
        let frame = writer.frame(Frame { module: Some(module), address: Some(Address(offset)), name: None });
        let (stack, kind) = (Some(writer.stack(None, frame)), writer.sample_kind(&SampleKind::cpu()));
        writer.push(&Sample { stack, ..Sample::new(0, kind, weight_ms * 1e6) });
        let (step, function) = (Step::SpinLong, "spin".into());
        let done =
            Done { step, function, address: 0x5100, cpu_ns: 600_000_000, wall_ns: 0, has_worked: true };
        let answer = Answer { pid: 7, tid: 7, done: vec![done], other_addresses: vec![0x5120] };
        Recorded::new(vec![writer.seal().unwrap()], answer).unwrap().cpu_time(step).unwrap().standing
    }

    #[test]
    fn wrong_weights_and_wrong_stacks_fail() {
        assert_eq!(cpu_time(0x1110, 590.0), Standing::Holds);
        for (offset, weight_ms) in [(0x1110, 4800.0), (0x1110, 300.0), (0x1128, 600.0), (0x10F0, 600.0)] {
            assert_eq!(cpu_time(offset, weight_ms), Standing::Fails);
        }
    }
}

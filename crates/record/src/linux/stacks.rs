//! Turns a sample's registers and bytes into a stack of the trace, and gives each new frame its name.

use std::fs::File;
use std::io::BufReader;

use foldhash::HashMap;
use tracewell_model::tables::{Frame, FrameSymbol, Module};
use tracewell_model::{Address, FrameId, StackId, TraceWriter};
use tracewell_symbols::{KernelSymbols, Symbol};

use super::binaries::Binary;
use super::diagnostics;
use super::perf::Sample;
use super::tasks::Process;
use super::unwind::{Outcome, OuterStack, Place, Unwinder, unwind};

pub struct Stacks {
    unwinder: Unwinder,
    /// Named at the end, since reading the kernel's list takes as long as a ring lasts.
    kernel_frames: HashMap<u64, FrameId>,
    places: Vec<Place>,
    /// Outermost first.
    frames: Vec<FrameId>,
    /// The previous stack, outermost first: the next one mostly begins the same way.
    previous: Vec<(FrameId, StackId)>,
}

impl Stacks {
    pub fn new() -> Self {
        let (kernel_frames, places, frames, previous) = Default::default();
        Self { unwinder: Unwinder::default(), kernel_frames, places, frames, previous }
    }

    /// `round` numbers the times that the rings were drained.
    pub fn of(
        &mut self,
        sample: &Sample<'_>,
        process: &mut Process,
        round: u64,
        writer: &mut TraceWriter,
    ) -> (Option<StackId>, Outcome) {
        self.places.clear();
        let outcome = self.unwind(sample, process, round);

        self.frames.clear();
        for (depth, address) in sample.kernel_addresses().enumerate() {
            let address = address - u64::from(depth > 0);
            self.frames.push(*self.kernel_frames.entry(address).or_insert_with(|| {
                let module = Some(writer.module(&Module { is_kernel: true, ..Module::at("kernel") }));
                writer.frame(Frame { module, address: Some(Address(address)), name: None })
            }));
        }
        for &place in &self.places {
            let binary = process.space.binary(place);
            let mut known = binary.frames.borrow_mut();
            self.frames.push(
                *known
                    .entry(place.file_offset)
                    .or_insert_with(|| new_frame(binary, place.file_offset, writer)),
            );
        }
        if outcome == Outcome::Broken {
            self.frames.push(writer.named_frame(tracewell_model::BROKEN));
        }
        self.frames.reverse();

        let shared = self.previous.iter().zip(&self.frames).take_while(|((old, _), new)| old == *new).count();
        self.previous.truncate(shared);
        let mut stack = self.previous.last().map(|&(_, stack)| stack);
        for &frame in &self.frames[shared..] {
            self.previous.push((frame, *stack.insert(writer.stack(stack, frame))));
        }
        (stack, outcome)
    }

    fn unwind(&mut self, sample: &Sample<'_>, process: &mut Process, round: u64) -> Outcome {
        let Some(registers) = sample.registers else { return Outcome::Whole };
        let leaf = process.space.place_of(registers.pc);
        // While the kernel loads a program the thread has no user stack, only the old program's registers.
        process.is_starting &= leaf.is_none() || sample.stack.len() == 0;
        if process.is_starting && sample.kernel_addresses().next().is_some() {
            return Outcome::Whole;
        }
        if sample.is_32_bit {
            self.places.extend(leaf);
            return Outcome::Broken;
        }
        let mut of_ended_thread = OuterStack::new(sample.tid);
        let outer = process
            .threads
            .get_mut(&sample.tid)
            .map_or(&mut of_ended_thread, |thread| &mut thread.outer_stack);
        outer.enter_round(round);
        unwind(&mut self.unwinder, &process.space, registers, sample.stack, outer, &mut self.places)
    }

    pub fn name_kernel_frames(self, writer: &mut TraceWriter) {
        let addresses = || self.kernel_frames.keys().copied();
        let (Some(lowest), Some(highest)) = (addresses().min(), addresses().max()) else { return };
        let symbols = File::open("/proc/kallsyms")
            .and_then(|list| KernelSymbols::read(BufReader::new(list), lowest..=highest))
            .unwrap_or_default();
        if symbols.is_empty() {
            writer.diagnose(&diagnostics::KERNEL_NAMES_HIDDEN, self.kernel_frames.len() as u64, None);
        }
        for (address, frame) in self.kernel_frames {
            add_symbols(frame, &symbols.lookup(address), writer);
        }
    }
}

fn new_frame(binary: &Binary, file_offset: u64, writer: &mut TraceWriter) -> FrameId {
    let frame = Frame { module: binary.module, address: Some(Address(file_offset)), name: None };
    let (Some(code), Some(module)) = (binary.code(), binary.module) else {
        if binary.is_gone() {
            writer.diagnose_with(&diagnostics::BINARY_GONE, None, || binary.path.display().to_string());
        }
        return writer.frame(frame);
    };
    let symbols = code.elf.lookup(file_offset);
    let Some(build_id) = &code.elf.build_id else {
        // Two builds at one path would be one module, so the name is part of what tells frames apart.
        let name = symbols.first().map(|symbol| writer.name(&symbol.name));
        return writer.frame(Frame { name, ..frame });
    };
    let hex = || build_id.iter().map(|byte| format!("{byte:02x}")).collect();
    writer.names.modules[module].build_id.get_or_insert_with(hex);
    let frame = writer.frame(frame);
    add_symbols(frame, &symbols, writer);
    frame
}

fn add_symbols(frame: FrameId, symbols: &[Symbol], writer: &mut TraceWriter) {
    for (inline_depth, symbol) in (0..u16::MAX).zip(symbols) {
        let (name, file) = (writer.name(&symbol.name), symbol.file.as_deref().map(|file| writer.name(file)));
        writer.names.frame_symbols.push(FrameSymbol { frame, inline_depth, name, file, line: symbol.line });
    }
}

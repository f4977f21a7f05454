//! Gives places in binaries and in the kernel their frames in the trace, and each new frame its name.

use foldhash::HashMap;
use tracewell_model::tables::{Frame, FrameSymbol, Module};
use tracewell_model::{Address, FrameId, ModuleId, TraceWriter};
use tracewell_symbols::Symbol;

use tracewell_unwind::Place;

use super::address_space::AddressSpace;
use super::binaries::Binary;
use super::diagnostics;
use super::kernel_names::KernelNames;
use super::runtimes::Call;
use crate::generated_code::Owner;

/// The ids that one writer has given out.
#[derive(Default)]
pub struct Frames {
    /// By the number of the binary.
    modules: HashMap<u64, ModuleId>,
    in_binaries: HashMap<(u64, u64), FrameId>,
    generated: HashMap<(Owner, u64), FrameId>,
    /// By the number of the function, and the line.
    in_scripts: HashMap<(u64, Option<u32>), FrameId>,
    in_kernel: HashMap<u64, FrameId>,
    unnamed: Vec<(u64, FrameId)>,
}

impl Frames {
    /// None for memory that has no name.
    pub fn module(&mut self, binary: &Binary, writer: &mut TraceWriter) -> Option<ModuleId> {
        // Not interned: its build id is added once it has been read, and may set it apart from a namesake.
        let role = binary.is_interpreter().then(|| Module::INTERPRETER.into());
        let add = || writer.names.modules.push(Module { role, ..Module::at(binary.path.to_string_lossy()) });
        (!binary.is_anonymous()).then(|| *self.modules.entry(binary.number).or_insert_with(add))
    }

    pub fn at(&mut self, space: &AddressSpace, place: Place, writer: &mut TraceWriter) -> FrameId {
        let binary = space.binary(place);
        if !binary.is_anonymous() {
            return self.in_binary(binary, place.file_offset, writer);
        }
        *self.generated.entry((space.owner, place.file_offset)).or_insert_with(|| {
            let module = Some(writer.module(&space.owner.module()));
            writer.frame(Frame { module, address: Some(Address(place.file_offset)), name: None })
        })
    }

    fn in_binary(&mut self, binary: &Binary, file_offset: u64, writer: &mut TraceWriter) -> FrameId {
        if let Some(&frame) = self.in_binaries.get(&(binary.number, file_offset)) {
            return frame;
        }
        let frame = new_frame(binary, self.module(binary, writer), file_offset, writer);
        self.in_binaries.insert((binary.number, file_offset), frame);
        frame
    }

    pub fn of_call(&mut self, Call { function, line }: &Call, writer: &mut TraceWriter) -> FrameId {
        *self.in_scripts.entry((function.number, *line)).or_insert_with(|| {
            let module = Some(
                writer.module(&Module { role: Some(Module::SCRIPT.into()), ..Module::at(&function.module) }),
            );
            let name = Some(writer.name(&function.name));
            let frame = writer.frame(Frame { module, address: line.map(|line| Address(line.into())), name });
            add_symbols(
                frame,
                &[Symbol { name: function.name.clone(), file: function.file.clone(), line: *line }],
                writer,
            );
            frame
        })
    }

    pub fn in_kernel(&mut self, address: u64, writer: &mut TraceWriter) -> FrameId {
        *self.in_kernel.entry(address).or_insert_with(|| {
            let module = Some(writer.module(&Module { is_kernel: true, ..Module::at("kernel") }));
            let frame = writer.frame(Frame { module, address: Some(Address(address)), name: None });
            self.unnamed.push((address, frame));
            frame
        })
    }

    pub fn name_kernel_frames(&mut self, names: &mut KernelNames, writer: &mut TraceWriter) {
        if self.unnamed.is_empty() {
            return;
        }
        if names.are_hidden() {
            writer.diagnose(&diagnostics::KERNEL_NAMES_HIDDEN, self.unnamed.len() as u64, None);
        }
        for (address, frame) in self.unnamed.drain(..) {
            let symbol =
                names.name_at(address).map(|name| Symbol { name: name.into(), file: None, line: None });
            add_symbols(frame, symbol.as_slice(), writer);
        }
    }
}

fn new_frame(
    binary: &Binary,
    module: Option<ModuleId>,
    file_offset: u64,
    writer: &mut TraceWriter,
) -> FrameId {
    let frame = Frame { module, address: Some(Address(file_offset)), name: None };
    let (Some(code), Some(module)) = (binary.code(), module) else {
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
    writer.names.modules[module].build_id.get_or_insert_with(|| tracewell_base::hex(build_id));
    let frame = writer.frame(frame);
    add_symbols(frame, &symbols, writer);
    frame
}

fn add_symbols(frame: FrameId, symbols: &[Symbol], writer: &mut TraceWriter) {
    for (inline_depth, symbol) in (0..u16::MAX).zip(symbols) {
        let name = writer.name(&symbol.name);
        let file = symbol.file.as_deref().map(|file| writer.name(file));
        writer.names.frame_symbols.push(FrameSymbol {
            frame,
            inline_depth,
            name,
            file,
            line: symbol.line,
            file_checksum: None,
        });
    }
}

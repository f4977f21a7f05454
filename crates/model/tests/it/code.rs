use tracewell_model::tables::Module;
use tracewell_model::{Code, ProcessId, Region, StackId, TraceWriter};

use crate::stacks::describe;

fn image(writer: &mut TraceWriter, path: &str, start: u64, size: u64) -> Region {
    Region { start, size, code: Code::Image { module: writer.module(&Module::at(path)), module_address: 0 } }
}

fn at(writer: &mut TraceWriter, process: Option<ProcessId>, address: u64, time_ns: i64) -> StackId {
    let frame = writer.frame_at(process, address, time_ns);
    writer.stack(None, frame)
}

#[test]
fn a_reused_address_means_what_was_loaded_at_the_time() {
    let w = &mut TraceWriter::default();
    let process = Some(w.process(7));
    let old = image(w, r"C:\old.DLL", 0x1000, 0x100);
    let new = image(w, r"C:\new.dll", 0x1000, 0x100);
    w.load(process, old, Some(10));
    let during_old = at(w, process, 0x1004, 15);
    let epoch = w.epoch(process);
    w.unload(process, old, 20);
    assert_ne!(w.epoch(process), epoch);
    let between = at(w, process, 0x1004, 25);
    w.load(process, new, Some(30));
    let stacks = [during_old, between, at(w, process, 0x1004, 35), at(w, process, 0x1004, 12)];
    assert_eq!(describe(std::mem::take(w), &stacks), ["old+4", "?+1004", "new+4", "old+4"]);
}

#[test]
fn rundown_and_unloads_name_earlier_addresses() {
    let w = &mut TraceWriter::default();
    let process = Some(w.process(7));
    let first = at(w, process, 0x1004, 1);
    let gone = image(w, "gone", 0x1000, 0x100);
    w.unload(process, gone, 5);
    let stacks = [first, at(w, process, 0x1004, 6), at(w, process, 0xF008, 6), at(w, process, 0x2002, 6)];
    let stayed = image(w, "stayed", 0x1000, 0x100);
    let kernel = image(w, "kernel", 0xF000, 0x100);
    let method = Region { start: 0x2000, size: 8, code: Code::Method { module: None, name: w.name("Run") } };
    w.load(process, stayed, None);
    w.load(None, kernel, None);
    w.load(process, method, None);
    assert_eq!(describe(std::mem::take(w), &stacks), ["gone+4", "stayed+4", "kernel+8", "Run+2"]);
}

#[test]
fn a_mapping_over_part_of_another_leaves_the_rest() {
    let w = &mut TraceWriter::default();
    let process = Some(w.process(7));
    let wide = image(w, "wide", 0x1000, 0x300);
    let narrow = image(w, "narrow", 0x1100, 0x100);
    w.load(process, wide, Some(0));
    w.load(process, narrow, Some(1));
    let stacks = [0x1001, 0x1101, 0x1201].map(|address| at(w, process, address, 2));
    assert_eq!(describe(std::mem::take(w), &stacks), ["wide+1", "narrow+1", "wide+201"]);
}

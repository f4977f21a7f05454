//! Joining stacks to their events, and naming their frames.

use tracewell_dotnet::Provider;
use tracewell_etl::write::{EtlWriter, Event, Half, KernelHeader, Options, Phase};

use crate::support::*;

fn started() -> Etl {
    app(Options::default())
}

#[test]
fn halves_join_however_they_arrive() {
    let kernel = [KERNEL + 1, KERNEL + 3];
    let user = [APP + 5, APP + 7];
    let mut etl = started();
    etl.at(MS).sample_with_stack(&[kernel, user].concat());
    etl.at(2 * MS).sample_with_stack(&kernel).at(400 * MS).on_cpu(1).stack(2 * MS, &user);
    etl.at(500 * MS).sample(kernel[0]).stack(500 * MS, &user).stack(500 * MS, &kernel);
    etl.at(600 * MS).sample(kernel[0]).stack_key(600 * MS, Half::Kernel, 9).stack(600 * MS, &user);
    // A kernel key and a user key with one value are live together.
    etl.at(700 * MS).sample(kernel[0]).stack_key(700 * MS, Half::Kernel, 9).stack_key(
        700 * MS,
        Half::User,
        9,
    );
    etl.at(9000 * MS).define_stack_key(9, &user).define_stack_key(9, &kernel);
    let trace = import(etl);
    assert_eq!(sample_stacks(&trace), ["app+6 app+5 ntoskrnl+2 ntoskrnl+1"; 5]);
    assert_eq!(diagnostics(&trace), []);
}

#[test]
fn a_32_bit_process_may_have_code_above_2_gb() {
    let mut etl = EtlWriter::in_memory(Options { is_64_bit: false, ..Options::default() });
    etl.process(Phase::AtStart, PID, 4, "app.exe", "app").thread(Phase::AtStart, PID, TID, "");
    etl.image(Phase::AtStart, PID, 0x9000_0000..0x9001_0000, r"C:\app.exe");
    etl.at(MS)
        .by(PID, TID)
        .sample_with_stack(&[0xE080_0001])
        .at(2 * MS)
        .stack(MS, &[0x9000_0005, 0x9000_0008]);
    etl.at(3 * MS).image(Phase::AtEnd, 0, 0xE080_0000..0xE0A0_0000, r"C:\Windows\ntoskrnl.exe");
    assert_eq!(sample_stacks(&import(etl)), ["app+7 app+5 ntoskrnl+1"]);
}

#[test]
fn one_user_half_completes_every_kernel_half_that_waits() {
    let mut etl = started();
    etl.at(MS).sample_with_stack(&[KERNEL + 1]).at(2 * MS).sample_with_stack(&[KERNEL + 2]);
    etl.at(3 * MS).by(4, 8).sample_with_stack(&[KERNEL + 3]);
    etl.at(60_000 * MS).sample_with_stack(&[KERNEL + 4]);
    etl.by(PID, TID).stack(2 * MS, &[APP + 5]).at(60_001 * MS).sample_with_stack(&[KERNEL + 6]);
    let expected = ["app+5 ntoskrnl+1", "app+5 ntoskrnl+2", "ntoskrnl+3", "ntoskrnl+4", "ntoskrnl+6"];
    assert_eq!(sample_stacks(&import(etl)), expected);
}

#[test]
fn a_reused_key_means_its_next_definition_in_each_process() {
    let mut etl = started();
    etl.image(Phase::AtStart, 200, APP..APP + IMAGE_SIZE, "other.exe");
    etl.at(MS).sample(APP + 1).stack_key(MS, Half::User, 7);
    etl.at(2 * MS).by(200, 204).sample(APP + 1).stack_key(2 * MS, Half::User, 7);
    etl.at(3 * MS).image(Phase::End, 200, APP..APP + IMAGE_SIZE, "other.exe");
    etl.at(4 * MS).define_stack_key(7, &[APP + 1]);
    etl.at(5 * MS).by(PID, TID).sample(APP + 2).stack_key(5 * MS, Half::User, 7);
    etl.at(6 * MS).define_stack_key(7, &[APP + 2]);
    assert_eq!(sample_stacks(&import(etl)), ["app+1", "other+1", "app+2"]);
}

#[test]
fn a_sample_keeps_whatever_is_known_of_its_stack() {
    let mut etl = started();
    etl.at(MS).sample(APP + 1);
    etl.at(2 * MS).sample_with_stack(&[KERNEL + 2]).stack_key(2 * MS, Half::User, 1);
    etl.at(3 * MS).sample(APP + 3).stack_key(3 * MS, Half::User, 2);
    etl.at(5 * MS).stack(4 * MS, &[APP + 4]);
    let trace = import(etl);
    assert_eq!(sample_stacks(&trace), ["app+1", "ntoskrnl+2", "app+3"]);
    assert_eq!(diagnostics(&trace), [("undefined_stack_keys", 2), ("stacks_without_event", 1)]);
}

#[test]
fn closing_rundown_alone_names_samples_with_and_without_stacks() {
    let mut etl = EtlWriter::in_memory(Options::default());
    etl.at(MS).by(PID, TID).sample(APP + 1).at(5000 * MS).sample(KERNEL + 2);
    etl.at(9000 * MS).sample_with_stack(&[KERNEL + 3, APP + 4]);
    rundown(&mut etl, Phase::AtEnd);
    let trace = import(etl);
    assert_eq!(sample_stacks(&trace), ["app+1", "ntoskrnl+2", "app+4 ntoskrnl+3"]);
    assert_eq!(diagnostics(&trace), [("assumed_sample_interval", 1)]);
}

#[test]
fn an_address_means_the_image_that_was_there_at_the_time() {
    let mut etl = started();
    let plugin = 0x900_0000;
    for (time_ns, name) in [(MS, "first.dll"), (5 * MS, "second.dll")] {
        etl.at(time_ns).image(Phase::Start, PID, plugin..plugin + 16, name);
        etl.at(time_ns + MS).sample_with_stack(&[plugin]);
        etl.at(time_ns + 2 * MS).image(Phase::End, PID, plugin..plugin + 16, name);
        etl.at(time_ns + 3 * MS).sample_with_stack(&[plugin]);
    }
    assert_eq!(sample_stacks(&import(etl)), ["first+0", "?+9000000", "second+0", "?+9000000"]);
}

#[test]
fn a_late_user_half_sees_the_code_that_was_loaded_meanwhile() {
    let mut etl = started();
    etl.at(MS).sample_with_stack(&[KERNEL + 1]).at(2 * MS).image(Phase::Start, PID, 16..32, "ntdll.dll");
    etl.at(3 * MS).stack(MS, &[17]).at(4 * MS).sample_with_stack(&[17]);
    assert_eq!(sample_stacks(&import(etl)), ["ntdll+1 ntoskrnl+1", "ntdll+1"]);
}

#[test]
fn other_events_get_their_stacks() {
    let mut etl = started();
    etl.at(MS).kernel(KernelHeader::Perfinfo, 0x0530, 2, &[0; 8]).stack(MS, &[APP + 1]);
    etl.at(2 * MS).image(Phase::Start, PID, 16..32, "a.dll").image_id(PID, 32..48, 1, "b.dll");
    etl.stack(2 * MS, &[APP + 2]);
    let inline = etl.payload().u64(0).u32(APP as u32 + 3);
    etl.at(3 * MS).event(&Event { id: 1, items: &[(5, &inline)], ..Event::default() }, b"");
    let runtime = |id| Event { provider: Provider::Runtime.guid(), id, ..Event::default() };
    let walk = etl.payload().u32(0).u32(1).pointers(&[APP + 4, 0]);
    etl.at(4 * MS).event(&runtime(80), b"").at(5 * MS).event(&runtime(82), &walk);
    let trace = import(etl);
    let stacks = ["Thread/SetPriority", "Image/Load", "ImageID/Info", "EventID(1)", "Exception/Start"]
        .map(|name| describe(&trace.names, events_named(&trace, name)[0].stack));
    assert_eq!(stacks, ["app+1", "app+2", "", "app+3", "app+4"]);
}

#[test]
fn jit_code_is_named_by_loads_and_by_rundown() {
    const JITTED: u32 = 8;
    let method = |etl: &mut Etl, provider: Provider, id, address, flags, name| {
        let fields = etl.payload().u64(1).u64(77).u64(address).u32(16).u32(0).u32(flags);
        let fields = fields.utf16("Shop.Cart").utf16(name).utf16("instance void  (int32)").u16(0);
        etl.event(&Event { provider: provider.guid(), id, version: 1, ..Event::default() }, &fields);
    };
    let mut etl = started();
    method(etl.at(MS), Provider::Runtime, 143, 0x1000, JITTED, "Add");
    etl.at(2 * MS).sample_with_stack(&[0x1004, 0x2010, APP + 1]);
    method(etl.at(3 * MS), Provider::Runtime, 144, 0x1000, JITTED, "Add");
    method(etl.at(4 * MS), Provider::Runtime, 143, 0x1000, JITTED, "Remove");
    etl.at(5 * MS).sample_with_stack(&[0x1004, 0x2010, APP + 1]);
    method(etl.at(6 * MS), Provider::Rundown, 144, 0x2000, JITTED, "Run");
    method(&mut etl, Provider::Rundown, 144, APP, 0, "Precompiled");
    let module = etl.payload().u64(77).zeros(16).utf16(r"C:\Shop.dll").utf16("").u16(0);
    etl.event(&Event { provider: Provider::Rundown.guid(), id: 154, ..Event::default() }, &module);
    let expected =
        ["Add", "Remove"].map(|name| format!("app+0 Shop!Shop.Cart.Run(int32) Shop!Shop.Cart.{name}(int32)"));
    assert_eq!(sample_stacks(&import(etl)), expected);
}

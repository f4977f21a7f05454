//! Clocks, layouts, header kinds and several files.

use tracewell_etl::write::{Clock, EtlWriter, Event, Guid, KernelHeader, Layout, Options, Phase};
use tracewell_model::tables;

use crate::support::*;

/// Sample `n` is at `n` ms, at the address `APP + n`. CPU 0 takes few, so that its buffers come late.
fn write_samples(etl: &mut Etl, count: i64) {
    for n in 1..=count {
        let cpu = if n % 7 == 0 { 0 } else { 1 + n % 2 };
        etl.at(n * MS).on_cpu(cpu as u16).sample_with_stack(&[APP + n as u64, APP + 0x11]);
    }
}

fn small_buffers(layout: Layout) -> Options {
    Options { cpus: 3, buffer_size: 1024, layout, ..Options::default() }
}

#[test]
fn every_clock_layout_and_pointer_width_gives_the_same_samples() {
    let clocks = [
        Clock::PerformanceCounter { hz: 10_000_000 },
        Clock::PerformanceCounter { hz: 3_579_545 },
        Clock::SystemTime,
        Clock::CpuCycles { mhz: 2893 },
    ];
    let expected: Vec<_> = (1..=200).map(|n| format!("app+10 app+{n:x}")).collect();
    for clock in clocks {
        for layout in [Layout::Sequential, Layout::Compressed, Layout::Circular { buffers: 100 }] {
            for is_64_bit in [true, false] {
                let options = Options { clock, is_64_bit, ..small_buffers(layout) };
                let mut etl = app(options.clone());
                write_samples(&mut etl, 200);
                let records = etl.records();
                let trace = import(etl);
                assert_eq!(sample_stacks(&trace), expected, "{options:?}");
                for (sample, n) in samples(&trace).iter().zip(1..) {
                    assert!(sample.time_ns.abs_diff(n * MS) < 300, "{options:?}: {sample:?}");
                }
                assert_eq!(trace.manifest.records, records);
                assert_eq!(trace.manifest.origin_unix_ns, Some(options.start_unix_ns));
                assert_eq!(diagnostics(&trace), []);
            }
        }
    }
}

#[test]
fn a_wrapped_file_is_named_by_its_closing_rundown() {
    let mut etl = app(small_buffers(Layout::Circular { buffers: 20 }));
    write_samples(&mut etl, 1000);
    rundown(etl.sample_interval(2 * MS as u32), Phase::AtEnd);
    let trace = import(etl);

    assert_eq!(diagnostics(&trace)[0], ("circular_file_wrapped", 1));
    let complete_from_ns = trace.names.diagnostics[0].start_ns.unwrap();
    assert!((700 * MS..950 * MS).contains(&complete_from_ns), "{complete_from_ns}");
    let complete = (complete_from_ns / MS..=1000).map(|n| format!("app+10 app+{n:x}"));
    assert!(sample_stacks(&trace).ends_with(&complete.collect::<Vec<_>>()));
    let samples = samples(&trace);
    assert!(samples.iter().all(|sample| sample.weight == 2e6));
    let app = trace.names.processes.iter().find(|process| process.pid == Some(PID)).unwrap();
    assert_eq!(app.cpu_ns, Some(samples.len() as i64 * 2 * MS));
}

#[test]
fn every_header_kind_is_read_in_both_widths() {
    let guid = Guid::from_u128(0x01020304_0506_0708_090a_0b0c0d0e0f10);
    let mut etl = EtlWriter::in_memory(Options::default());
    for is_64_bit in [false, true] {
        etl.with_64_bit_pointers(is_64_bit).by(PID, TID).on_cpu(300).at(5 * MS);
        etl.kernel(KernelHeader::System, 0x010A, 3, b"system");
        etl.kernel(KernelHeader::Compact, 0x0220, 2, b"compact");
        // Two counter values stand between this header and its payload.
        etl.kernel(KernelHeader::Perfinfo, 0x0524, 0x0204, &[&[7; 16][..], b"perfinfo"].concat());
        etl.classic(guid, 9, 1, b"classic").instance(guid, 8, b"instance").message(guid, 12, b"message");
        let items = [(12, &b"\x09\0Vendor\0"[..]), (11, b"\x0c\0\x80\0Started\0")];
        etl.event(&Event { provider: guid, id: 3, ..Event::default() }, b"event");
        etl.event(&Event { provider: guid, items: &items, ..Event::default() }, b"described");
    }
    let trace = import(etl);
    let rows = trace.rows::<tables::Event>().unwrap().into_iter().skip(1).map(|event| {
        assert_eq!((event.time_ns, event.cpu), (5 * MS, Some(300)));
        let kind = &trace.names.event_types[event.event];
        let tid = event.thread.and_then(|thread| trace.names.threads[thread].tid);
        let payload = String::from_utf8(event.payload.unwrap()).unwrap();
        format!("{} {} {tid:?} {payload}", kind.provider, kind.name)
    });
    let expected = [
        "Windows Kernel DiskIO/Read Some(104) system",
        "Windows Kernel Memory/HardFault Some(104) compact",
        "Windows Kernel Thread/CSwitch None perfinfo",
        "01020304-0506-0708-090a-0b0c0d0e0f10 Opcode(9) Some(104) classic",
        "01020304-0506-0708-090a-0b0c0d0e0f10 Opcode(8) Some(104) instance",
        "01020304-0506-0708-090a-0b0c0d0e0f10 Message(12) Some(104) message",
        "01020304-0506-0708-090a-0b0c0d0e0f10 EventID(3) Some(104) event",
        "Vendor Started Some(104) described",
    ];
    assert_eq!(rows.collect::<Vec<_>>(), expected.repeat(2));
}

#[test]
fn unmerged_files_share_one_clock_in_either_order() {
    let first = Options::default();
    // The second session starts a second later, but its coarse wall clock says 1.01 s.
    let start_unix_ns = first.start_unix_ns + 1010 * MS;
    for (clock, expected_ns) in [(first.clock, 1005 * MS), (Clock::SystemTime, 1015 * MS)] {
        let mut kernel = app(first.clone());
        kernel.at(1006 * MS).stack(1005 * MS, &[APP + 5]);
        let uptime_ns = first.uptime_ns + 1000 * MS;
        let mut user = EtlWriter::in_memory(Options { clock, start_unix_ns, uptime_ns, ..first.clone() });
        user.at(5 * MS).by(PID, TID).event(&Event { id: 1, ..Event::default() }, b"");
        let mut inputs = [input(user.into_bytes()), input(kernel.into_bytes())];

        let trace = try_import(&inputs).unwrap();
        let event = &events_named(&trace, "EventID(1)")[0];
        assert_eq!(event.time_ns, expected_ns);
        assert_eq!(trace.names.process_of(event.thread.unwrap()).unwrap().name.as_deref(), Some("app"));
        assert_eq!(event.stack.is_some(), expected_ns == 1005 * MS);
        inputs.reverse();
        assert_same(&trace, &try_import(&inputs).unwrap());
    }
}

#[test]
fn the_thread_count_never_changes_the_answer() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut etl = app(Options { cpus: 8, ..Options::default() });
    let mut expected = Vec::new();
    // Ten megabytes, which is several batches. Few call sites, so that stacks share callers of every depth.
    for n in 0..10_000 {
        let sites: Vec<u64> = (0..random.u32(1..240)).map(|_| 1 + u64::from(random.u32(..40) == 0)).collect();
        let addresses: Vec<u64> = sites.iter().rev().map(|site| APP + site).collect();
        etl.at(n * MS).on_cpu(random.u16(..8)).sample_with_stack(&addresses);
        let frames = sites.iter().zip(1..).map(|(site, depth)| site - u64::from(depth < sites.len()));
        expected.push(frames.map(|offset| format!("app+{offset}")).collect::<Vec<_>>().join(" "));
    }
    let inputs = [input(etl.into_bytes())];
    let serial = with_threads(1, || try_import(&inputs).unwrap());
    assert!(sample_stacks(&serial) == expected);
    for threads in [2, 5] {
        assert_same(&serial, &with_threads(threads, || try_import(&inputs).unwrap()));
    }
}

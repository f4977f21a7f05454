//! Each of xperf's actions, and its lists.

use tracewell_model::Address;
use tracewell_model::tables::{DiskIo, Fault, Frame, Module, Network, Sample, SampleKind};

use super::{trace, words};
use crate::scene::{MS, Scene};
use crate::support::Sandbox;

/// The output with no padding, and with `|` between its fields.
fn unpadded(text: &str) -> String {
    let line = |line: &str| {
        Vec::from_iter(line.split(',').map(|field| Vec::from_iter(field.split_whitespace()).join(" ")))
            .join("|")
    };
    text.lines().map(|text| line(text) + "\n").collect()
}

#[track_caller]
fn assert_holds(output: &str, expected: &str) {
    assert!(
        format!("\n{output}").contains(&format!("\n{expected}\n")),
        "expected\n{expected}\nin\n{output:.4000}"
    );
}

#[test]
fn each_action_has_its_columns_and_values() {
    let sandbox = trace();
    for (action, expected) in [
        (
            "tracestats",
            "Start time (UTC) : 2023/11/14:22:13:20.0000000\nEnd time (UTC) : 2023/11/14:22:13:21.0000000 (+ 0:00:00:01.0000000)\nTotal # Lost Buffers : 0\nTotal # Lost Events : 7",
        ),
        ("tracestats -detail", "TotalCount|Provider|Name\n501|samples|cpu"),
        ("sysconfig -disk", "disk 0\nmodel : Spinner"),
        (
            "process -withcmdline",
            "Start Time|End Time|Process|DataPtr|Process Name ( PID)|ParentPID|SessionID|UniqueKey|Command Line",
        ),
        ("process -withcmdline", "0|MAX|Process||app.exe ( 10)|20|||app --fast"),
        ("process -thread", "MIN|MAX|Thread||helper ( 20)|21"),
        (
            "profile -util 0.5",
            "StartTime|EndTime|Cpu 0|Cpu 1\n0|500000|80.00|0.00\n500000|1000000|20.20|0.00",
        ),
        (
            "profile -detail",
            "Process Name ( PID)|Weight|Usage %|Module Name!Function Name\napp.exe ( 10)|300000|15.00|\"Unknown\"!app!work<T>",
        ),
        ("cswitch", "StartTime|EndTime|Cpu 0|Cpu 1\n0|1000000|49.90|100.00"),
        (
            "cswitch -process -range 200ms 550000",
            "CPU Time (us)|Process Name ( PID)\n450000|Idle ( 0)\n150000|app.exe ( 10)\n100000|helper ( 20)",
        ),
        ("cswitch -thread", "CPU Time (us)|Process Name ( PID)|ThreadID\n400000|app.exe ( 10)|11"),
        ("readythread", "Count|Process Name ( PID)|ThreadID|Rdy Process Name ( PID)|Rdy TID"),
        ("readythread -list -stacks", "400000|helper ( 20)|21|app.exe ( 10)|11|helper!main;helper!feed"),
        ("diskio", "StartTime|EndTime|Disk 0\n0|1000000|2.00"),
        ("diskio -counts", "StartTime|EndTime|Read|Write\n0|1000000|1|1"),
        (
            "diskio -summary",
            "Count|Size|SrvT|R-Count|R-Size|R-SrvT|W-Count|W-Size|W-SrvT|IOTime|Filename\n2|8192|20000|1|4096|10000|1|4096|10000|40000|\"C:\\a.dat\"",
        ),
        (
            "diskio -detail",
            "IO Type|Start Time|End Time|IO Time|Disk SrvT|IO Size|Byte Offset|Pri|QD/I|QD/C|IBCB|IBCA|IACB|Process Name ( PID)|Disk|Filename\n\
             Read|100000|130000|30000|10000|0x00001000|0x0000000200||0|0|0|0|1|app.exe ( 10)|0|\"C:\\a.dat\"\n\
             Write|110000|120000|10000|10000|0x00001000|0x0000000200||1|1|0|1|0|app.exe ( 10)|0|\"C:\\a.dat\"",
        ),
        ("filename", "FileName\n\"C:\\a.dat\""),
        (
            "hardfault -bytes",
            "Process Name ( PID)|Count|Bytes|IOTime|FileName\napp.exe ( 10)|2|16384|2000|\"C:\\a.dat\"",
        ),
        (
            "registry",
            "Process Name ( PID)|Operation|Count|ElapsedTime|Key\napp.exe ( 10)|open|2|10|\"\\REGISTRY\\A\"",
        ),
        ("registry -counts 0.6", "StartTime|EndTime|Open\n0|600000|1\n600000|1000000|1"),
        ("dpcisr -dpc", "CPU 0 Usage|CPU 1 Usage|\nusec %|usec %|Module\n0 0.00|6 0.00|timer"),
        ("dpcisr", "Total = 2 for module timer\nElapsed Time|> 2 usecs AND <= 4 usecs|2|or 100.00%"),
        (
            "heap -pid 10 -stacks so",
            "Alloc #|Alloc KB|Out #|Out KB|Stack\n2|4.0|1|2.0|app!main;app!take\n2|4.0|1|2.0|TOTAL",
        ),
        ("marks", "Mark Type|TimeStamp|Label\nMark|250000|begin\nMark|550000|end"),
        (
            "stack -butterfly 50 -process app",
            "<tr><td>app!work&lt;T&gt;</td><td>300</td><td>75.00%</td><td>300</td></tr>",
        ),
        ("stack -butterfly", "<tr><td>&lt;-- helper!main</td><td>100</td><td>19.96%</td><td>0</td></tr>"),
    ] {
        assert_holds(&unpadded(&sandbox.text(&words(&format!("xperf -i a.twl -tle -a {action}")))), expected);
    }
}

fn report(sandbox: &Sandbox, action: &str) -> String {
    unpadded(&sandbox.text(&words(&format!("xperf -i a.twl -a {action}"))))
}

#[test]
fn advice_on_an_empty_view_is_given_once() {
    let sandbox = Sandbox::with("a.folded", "main;work 1\n");
    for action in ["registry", "registry -counts", "diskio -summary -detail", "hardfault", "dpcisr"] {
        let advice = sandbox.run(&words(&format!("xperf -i a.folded -a {action}"))).stderr;
        assert_eq!(advice.matches(" is empty.").count(), 1, "{action}: {advice}");
    }
}

#[test]
fn what_the_trace_does_not_hold_is_an_empty_cell_and_never_a_zero() {
    // It says neither how many CPUs there were, nor which took the sample.
    let mut scene = Scene { writer: Default::default() };
    scene.writer.manifest.duration_ns = 1000 * MS;
    let thread = Some(scene.thread("app", 10, 11));
    let woken = scene.thread("app", 10, 12);
    scene.wait(woken, 0..5, "app!sleep", None);
    let writer = &mut scene.writer;
    let timer = writer.sample_kind(&SampleKind::cpu());
    writer.push(&Sample { thread, ..Sample::new(0, timer, 100e6) });
    let kind = Some(writer.name("hard"));
    writer.push(&Fault { thread, kind, ..Fault::default() });
    let sandbox = scene.save();
    for (action, expected) in [
        ("process", "MIN|MAX|Process||app ( 10)|||"),
        ("profile", "StartTime|EndTime|Cpu 0|Any Cpu\n0|1000000||10.00"),
        ("profile -detail", "app ( 10)|100000||\"Unknown\""),
        ("hardfault", "app ( 10)|1|||\"Unknown\""),
        ("readythread", "1|\"Unknown\" ( -1)||app ( 10)|12"),
        ("heap", "||||TOTAL"),
        ("dpcisr -dpc", "Total =\nTotal|\n\nStartTime|EndTime|Cpu 0\n0|1000000|"),
        ("dumper", "HardFault|0|app ( 10)|11||||||\"Unknown\""),
        ("dumper", "SampledProfile|0|app ( 10)|11|||||1|Unbatched"),
    ] {
        assert_holds(&report(&sandbox, action), expected);
    }
    assert!(report(&sandbox, "dumper").contains("|Trace Start:|Trace Length: 1 sec|PointerSize:|"));
}

#[test]
fn a_row_is_never_printed_as_another_kind_or_under_another_file() {
    let mut scene = Scene::new();
    let thread = Some(scene.thread("app", 10, 11));
    let writer = &mut scene.writer;
    let timer = writer.sample_kind(&SampleKind::cpu());
    for (path, weight_ns) in [(r"C:\app.exe", 2e6), (r"C:\app.dll", 7e6)] {
        let module = Some(writer.module(&Module::at(path)));
        let frame = writer.frame(Frame { module, address: Some(Address(16)), name: None });
        let stack = writer.stack_of(None, [frame]);
        writer.push(&Sample { thread, stack, ..Sample::new(0, timer, weight_ns) });
    }
    let [discard, udp, connect] = ["discard", "udp", "connect"].map(|text| Some(writer.name(text)));
    writer.push(&DiskIo { thread, operation: discard, ..DiskIo::default() });
    writer.push(&Network { thread, protocol: udp, operation: connect, ..Network::default() });
    let sandbox = scene.save();
    assert_holds(&report(&sandbox, "profile -detail"), "app ( 10)|7000||app.dll\napp ( 10)|2000||app.exe");
    let dump = report(&sandbox, "dumper");
    let (_, rows) = dump.split_once("EndHeader").unwrap();
    assert!(rows.contains("\nDiskOther|") && rows.contains("\nUdpOther|"), "{rows}");
    assert!(!rows.contains("\nDiskWrite") && !rows.contains("\nTcp"), "{rows}");
}

#[test]
fn a_range_hides_none_of_the_requests_that_were_queued_with_one() {
    let detail = report(&trace(), "diskio -detail -range 125ms 200ms");
    assert!(detail.contains("|0x0000000200||0|0|0|0|1|app.exe") && !detail.contains("Write"), "{detail}");
}

#[test]
fn stacks_can_be_of_several_threads() {
    let page = trace().text(&words("xperf -i a.twl -a stack -tid 11 21"));
    assert!(page.contains("app!main") && page.contains("helper!feed") && !page.contains("pool"), "{page}");
}

#[test]
fn two_reports_are_never_sent_to_one_file() {
    let sandbox = trace();
    for line in ["-a marks -ao x.txt -a process -ao ./x.txt", "-o x.txt -a marks -a process -ao x.txt"] {
        let outcome = sandbox.run(&words(&format!("xperf -i a.twl {line}")));
        assert!(outcome.code == Some(2) && outcome.stderr.contains("two outputs"), "{}", outcome.stderr);
    }
}

#[test]
fn the_dumper_prints_every_event_in_order_under_its_heading() {
    let text = trace().text(&words("xperf -i a.twl"));
    assert!(
        text.contains("\n         SampledProfile,          0,          app.exe (  10),         11, "),
        "{text:.9000}"
    );
    let text = unpadded(&text);
    let (header, rest) = text.strip_prefix("BeginHeader\n").unwrap().split_once("EndHeader\n").unwrap();
    assert!(rest.starts_with("OS Version: unknown|Trace Size: ") && rest.contains("|Events Lost: 7|"));
    let (mut last_us, rows) = (0, rest.lines().skip(3).map(|line| Vec::from_iter(line.split('|'))));
    for row in rows {
        let heading = header.lines().find(|line| line.starts_with(&format!("{}|TimeStamp", row[0])));
        assert_eq!(heading.map(|line| line.split('|').count()), Some(row.len()), "{row:?}");
        assert!(std::mem::replace(&mut last_us, row[1].parse().unwrap()) <= last_us, "{row:?}");
    }
    for expected in [
        "P-Start|0|app.exe ( 10)|20||||||app --fast",
        "Shop/Sale/Info|50000|app.exe ( 10)|11|0|||||'=pen|3",
        "DiskRead|130000|app.exe ( 10)|11||0x0000000000000200|0x00001000|30000|0||10000||||\"C:\\a.dat\"",
        "CSwitch|300000|helper ( 20)|21||-1|||app.exe ( 10)|11||-1|Waiting|||300000|0||||",
        "ReadyThread|400000|helper ( 20)|21|app.exe ( 10)|11|||\nStack|400000|21|1||helper!feed",
        "CSwitch|400000|Idle ( 0)|0|0|-1|||helper ( 20)|21||-1||||100000|0||||",
        "CSwitch|500000|app.exe ( 10)|11||-1|200000|100000|Idle ( 0)|0|0|-1|Running||||0||||\nStack|500000|11|1||\"Unknown\"!app!read",
        "Mark|550000|end",
    ] {
        let kind = expected.split('|').next().unwrap();
        let near: String = rest.split_inclusive('\n').filter(|line| line.starts_with(kind)).collect();
        assert!(rest.contains(&format!("\n{expected}\n")), "expected\n{expected}\nin\n{near}");
    }
    assert_holds(
        header,
        "Shop/Sale/Info|TimeStamp|Process Name ( PID)|ThreadID|CPU|etw:ActivityId|etw:Related ActivityId|etw:UserSid|etw:SessionId|Item|Price",
    );
}

#[test]
fn pasted_dashes_work_and_each_action_can_have_its_own_file() {
    let sandbox = trace();
    assert_eq!(sandbox.text(&words("XPerf –i a.twl –o output.txt –a Registry —a marks -ao marks.txt")), "");
    let read = |file| std::fs::read_to_string(sandbox.path(file)).unwrap();
    assert!(
        read("output.txt").contains("REGISTRY")
            && !read("output.txt").contains("begin")
            && read("marks.txt").contains("begin")
    );
    assert!(sandbox.run(&words("xperf -i a.twl -o a.twl")).stderr.contains("also an input"));
}

#[test]
fn the_lists_name_flags_groups_stack_options_and_counters() {
    let sandbox = trace();
    let kernel = unpadded(&sandbox.text(&words("xperf -providers k")));
    assert_holds(
        &kernel,
        "DiagEasy : PROC_THREAD+LOADER+DISK_IO+HARD_FAULTS+DPC+INTERRUPT+CSWITCH+PERF_COUNTER",
    );
    assert_holds(&kernel, "PROFILE : CPU samples on a timer");
    let help = unpadded(&sandbox.text(&words("xperf -help stackwalk")));
    ["Profile PROFILE", "ReadyThread DISPATCHER", "FileRead FILE_IO_INIT"]
        .iter()
        .for_each(|pair| assert_holds(&help, pair));
    if cfg!(target_os = "linux") {
        assert_holds(
            &unpadded(&sandbox.text(&words("xperf -pmcsources"))),
            "1 cycles TotalCycles|UnhaltedCoreCycles",
        );
    }
}

#[test]
#[cfg(feature = "viewer")]
fn a_lone_file_opens_in_the_viewer() {
    use std::io::{BufRead, BufReader};
    use std::process::Stdio;

    let sandbox = trace();
    // With no path, no browser can be started.
    let mut command = sandbox.command(&["xperf", "a.twl"]);
    let mut viewer = command
        .env("PATH", sandbox.path("none"))
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let address = BufReader::new(viewer.stdout.take().unwrap()).lines().next();
    viewer.kill().and_then(|()| viewer.wait()).unwrap();
    assert!(address.unwrap().unwrap().starts_with("http://127.0.0.1:"));
}

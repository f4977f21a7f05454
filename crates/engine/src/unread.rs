//! Files that people send in place of a trace, and that we know but do not read.

const UNPACK: &str = "Unpack it first";

struct Known {
    what: &'static str,
    advice: &'static str,
    recognises: fn(&[u8]) -> bool,
}

fn starts_with_any(head: &[u8], marks: &[&[u8]]) -> bool {
    marks.iter().any(|mark| head.starts_with(mark))
}

fn is_elf_core(head: &[u8]) -> bool {
    head.starts_with(b"\x7FELF") && matches!(head.get(16..18), Some([4, 0] | [0, 4]))
}

/// Once unpacked, it has no mark but a small version number.
fn is_msbuild_log(head: &[u8]) -> bool {
    matches!(head, [1..=63, 0, 0, 0, ..]) && head.windows(7).any(|word| word.eq_ignore_ascii_case(b"msbuild"))
}

const KNOWN: &[Known] = &[
    Known {
        what: "a Windows event log (.evtx)",
        advice: "Open it in Event Viewer, or print it with `wevtutil qe FILE /lf:true`",
        recognises: |head| head.starts_with(b"ElfFile\0"),
    },
    Known {
        what: "MSBuild's binary log (.binlog)",
        advice: "Open it in the MSBuild Structured Log Viewer, or record the build with `tracewell record --preset overview`",
        recognises: is_msbuild_log,
    },
    Known {
        what: "a dump of a process",
        advice: "Open it in WinDbg or `dotnet-dump analyze`. For a .NET heap, `PerfView HeapSnapshotFromProcessDump` makes a .gcdump, which Tracewell reads",
        recognises: |head| head.starts_with(b"MDMP"),
    },
    Known {
        what: "a dump of the Windows kernel",
        advice: "Open it in WinDbg, where `!wmitrace.logsave` saves a session's buffers as an ETL, which Tracewell reads",
        recognises: |head| starts_with_any(head, &[b"PAGEDUMP", b"PAGEDU64"]),
    },
    Known {
        what: "a core dump",
        advice: "Open it in gdb, or for .NET in `dotnet-dump analyze`",
        recognises: is_elf_core,
    },
    Known {
        what: "a program or a library",
        advice: "`tracewell record -- PROGRAM` records one, and `tracewell size` says what it is made of",
        recognises: |head| starts_with_any(head, &[b"\x7FELF", b"MZ\x90\0", b"MZx\0"]),
    },
    Known {
        what: "a PDB",
        advice: "Give its folder with `--symbol-path` when you open the trace",
        recognises: |head| starts_with_any(head, &[b"Microsoft C/C++ MSF", b"BSJB"]),
    },
    Known {
        what: "a Java heap dump (.hprof)",
        advice: "Open it in Eclipse Memory Analyzer or VisualVM",
        recognises: |head| head.starts_with(b"JAVA PROFILE "),
    },
    Known {
        what: "Process Monitor's log (.pml)",
        advice: "Open it in Process Monitor, or record the same with `wpr -start FileIO -start Registry`",
        recognises: |head| head.starts_with(b"PML_"),
    },
    Known {
        what: "a capture of network packets",
        advice: "Open it in Wireshark",
        recognises: |head| starts_with_any(head, &[b"\xD4\xC3\xB2\xA1", b"\x4D\x3C\xB2\xA1", b"\n\r\r\n"]),
    },
    Known {
        what: "trace-cmd's recording",
        advice: "Open it in KernelShark, or print it with `trace-cmd report`",
        recognises: |head| head.starts_with(b"\x17\x08Dtracing"),
    },
    Known {
        what: "gprof's profile",
        advice: "Print it with `gprof PROGRAM FILE`",
        recognises: |head| head.starts_with(b"gmon\x01\0\0\0"),
    },
    Known { what: "a RAR archive", advice: UNPACK, recognises: |head| head.starts_with(b"Rar!\x1A\x07") },
    Known { what: "a cabinet", advice: UNPACK, recognises: |head| head.starts_with(b"MSCF\0\0\0\0") },
    Known {
        what: "a bzip2 file",
        advice: UNPACK,
        recognises: |head| matches!(head, [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', ..]),
    },
    Known { what: "an LZ4 file", advice: UNPACK, recognises: |head| head.starts_with(b"\x04\x22\x4D\x18") },
];

/// Says what a file that begins so is, and what to do with it instead.
pub fn refusal(head: &[u8]) -> Option<String> {
    let Known { what, advice, .. } = KNOWN.iter().find(|known| (known.recognises)(head))?;
    Some(format!("it is {what}, and not a trace that Tracewell reads. {advice}"))
}

//! The rows that the dumper prints, and where each column's value comes from.

use std::collections::HashMap;
use std::io::Write;
use std::sync::LazyLock;

use anyhow::Result;
use serde_json::{Map, Value};

use crate::compat::xperf::report::{PROCESS, inert, microseconds, process_label, quoted};

/// A row of a view, by its columns' names.
pub type Fields = Map<String, Value>;

/// The names of rows, then their columns after `TimeStamp`: `HEADING=FIELD:FORM`, or a heading alone for what the
/// trace's tables do not keep, which prints as 0. The forms are `p` for the process whose fields have that prefix,
/// `x` and `X` for hex of 16 and 8 digits, `us`, and `q` for a path.
const LAYOUTS: [(&str, &str); 26] = [
    (
        "P-Start P-DCStart",
        "PROC=:p, ParentPID=parent_pid, SessionID, UniqueKey, DirectoryTableBase, Flags, UserSid, Command Line=command_line",
    ),
    (
        "P-End P-DCEnd",
        "PROC=:p, ParentPID=parent_pid, SessionID, UniqueKey, Status=exit_code:X, DirectoryTableBase, Flags, UserSid, Command Line=command_line",
    ),
    ("T-Start T-End T-DCStart T-DCEnd", "PROC=:p, ThreadID=tid"),
    ("ThreadName", "PROC=:p, ThreadID=tid, ThreadName=name:q"),
    (
        "I-Start I-End I-DCStart I-DCEnd",
        "PROC=:p, BaseAddr=address:x, EndAddr=end:x, Checksum, TimeDateStamp=timestamp:X, DefaultBase, FileName=path:q",
    ),
    (
        "SampledProfile",
        "PROC=:p, ThreadID=tid, PrgrmCtr=address:x, CPU=cpu, ThreadStartImage!Function=start, Image!Function=code, Count=count, SampledProfile type=type",
    ),
    (
        "PmcInterrupt",
        "PROC=:p, ThreadID=tid, PrgrmCtr=address:x, CPU=cpu, Image!Function=code, ProfileSource=event",
    ),
    ("Stack", "ThreadID, No., Address, Image!Function"),
    (
        "CSwitch",
        "New PROC=:p, New TID=tid, NPri=priority, NQnt=quantum, TmSinceLast=since_ns:us, WaitTime=ready_ns:us, Old PROC=old_:p, \
         Old TID=old_tid, OPri=old_priority, OQnt=quantum, OldState=state, Wait Reason=reason, Swapable, InSwitchTime=old_duration_ns:us, \
         CPU=cpu, IdealProc, OldRemQnt, NewPriDecr, PrevCState",
    ),
    (
        "ReadyThread",
        "PROC=waker_:p, ThreadID=waker_tid, Rdy PROC=:p, Rdy TID=tid, AdjustReason, AdjustIncrement, InDPC=woken_by",
    ),
    (
        "DiskRead DiskWrite",
        "PROC=:p, ThreadID=tid, IrpPtr, ByteOffset=offset:x, IOSize=bytes:X, ElapsedTime=duration_ns:us, DiskNum=disk, IrpFlags, \
         DiskSvcTime=service_ns:us, I/O Pri, VolSnap, FileObject, FileName=path:q",
    ),
    ("DiskReadInit DiskWriteInit DiskFlushInit", "PROC=:p, ThreadID=tid, IrpPtr"),
    (
        "DiskFlush",
        "PROC=:p, ThreadID=tid, IrpPtr, ElapsedTime=duration_ns:us, DiskNum=disk, IrpFlags, DiskSvcTime=service_ns:us, I/O Pri",
    ),
    (
        "FileIoRead FileIoWrite",
        "PROC=:p, ThreadID=tid, LoggingProcessName ( PID)=:p, LoggingThreadID=tid, CPU, IrpPtr, FileObject, ByteOffset=offset:x, \
         Size=bytes:X, Flags, ExtraFlags, Priority, FileName=path:q",
    ),
    (
        "FileIoCreate FileIoCleanup FileIoClose FileIoFlush FileIoDelete FileIoRename FileIoOther",
        "PROC=:p, ThreadID=tid, LoggingProcessName ( PID)=:p, LoggingThreadID=tid, CPU, IrpPtr, FileObject, Operation=operation, FileName=path:q",
    ),
    (
        "FileIoOpEnd",
        "PROC=:p, ThreadID=tid, LoggingProcessName ( PID)=:p, LoggingThreadID=tid, CPU, IrpPtr, FileObject, ElapsedTime=duration_ns:us, \
         Status=result:X, ExtraInfo=bytes:x, Type=type, FileName=path:q",
    ),
    (
        "HardFault",
        "PROC=:p, ThreadID=tid, VirtualAddr=address:x, ByteOffset, IOSize=bytes:X, ElapsedTime=duration_ns:us, FileObject, FileName=path:q",
    ),
    ("PageFault", "PROC=:p, ThreadID=tid, VirtualAddr=address:x, Type=kind"),
    ("DPC DPCTmr", "ElapsedTime=duration_ns:us, CPU=cpu, ServiceAddr, Image!Function=routine"),
    (
        "Interrupt",
        "ElapsedTime=duration_ns:us, CPU=cpu, Vector=vector_id, MessageIndex, Status, ServiceAddr, Image!Function=routine",
    ),
    ("SysCallEnter", "PROC=:p, ThreadID=tid, ServiceAddr, Image!Function=routine"),
    ("SysCallExit", "PROC=:p, ThreadID=tid, Status=result:X"),
    (
        "TcpSend TcpRecv TcpConnect TcpAccept TcpDisconnect TcpRetransmit TcpOther UdpSend UdpRecv",
        "PROC=:p, Transfer Size=bytes, Remote IPv4 Addr=remote_address, Remote IPv4 Port=remote_port, Local IPv4 Addr=local_address, \
         Local IPv4 Port=local_port",
    ),
    (
        "VirtualAlloc VirtualFree HeapAlloc HeapFree",
        "PROC=:p, BaseAddr=address:x, EndAddr=end:x, Flags=operation",
    ),
    (
        "Registry",
        "PROC=:p, ThreadID=tid, Operation=operation, Status=result:X, ElapsedTime=duration_ns:us, Key=key:q, Value=value",
    ),
    ("Mark", "Label=text"),
];
/// For a provider's event, and for the rows of other tables. Their own fields follow.
const GENERIC: &str = "PROC=:p, ThreadID=tid, CPU=cpu, etw:ActivityId=none, etw:Related ActivityId=none, etw:UserSid=none, etw:SessionId=none";

/// A heading, and where its value comes from.
type Column = (&'static str, Option<&'static str>);

/// By a row's name; the empty one has the generic columns.
static COLUMNS: LazyLock<HashMap<&str, Vec<Column>>> = LazyLock::new(|| {
    let column = |text: &'static str| {
        text.split_once('=').map_or((text, None), |(heading, source)| (heading, Some(source)))
    };
    let layouts = LAYOUTS.into_iter().chain([("", GENERIC)]);
    layouts
        .flat_map(|(names, columns)| {
            names.split(' ').map(move |name| (name, columns.split(", ").map(column).collect()))
        })
        .collect()
});

pub fn is_known(name: &str) -> bool {
    COLUMNS.contains_key(name)
}

fn columns(name: &str) -> impl Iterator<Item = Column> {
    COLUMNS.get(name).unwrap_or_else(|| &COLUMNS[""]).iter().copied()
}

pub fn text(value: Option<&Value>) -> String {
    match value {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
    }
}

/// A number, or an address's bits.
pub fn integer(fields: &Fields, name: &str) -> i64 {
    let bits = |value: &Value| value.as_u64().or_else(|| tracewell_base::parse_whole(value.as_str()?));
    fields.get(name).and_then(|value| value.as_i64().or_else(|| Some(bits(value)? as i64))).unwrap_or(0)
}

fn cell(fields: &Fields, source: &str) -> String {
    let (field, form) = source.split_once(':').unwrap_or((source, ""));
    let own = |suffix| text(fields.get(&format!("{field}{suffix}")));
    match form {
        "p" => process_label(own("process"), own("pid")),
        "x" => format!("{:#018x}", integer(fields, field)),
        "X" => format!("{:#010x}", integer(fields, field) as u32),
        "us" => microseconds(integer(fields, field) as f64).to_string(),
        "q" => quoted(own("")),
        _ if field.ends_with("tid") && fields.get(field).is_none_or(Value::is_null) => "-1".into(),
        _ => text(fields.get(field)),
    }
}

pub fn write_heading<'a>(
    out: &mut dyn Write,
    name: &str,
    more: impl Iterator<Item = &'a String>,
) -> Result<()> {
    write!(out, "{:>23}, {:>10}", inert(name), "TimeStamp")?;
    for (heading, _) in columns(name) {
        write!(
            out,
            ", {:>1$}",
            heading.replace("PROC", PROCESS),
            if heading.contains("PROC") { 23 } else { 10 }
        )?;
    }
    more.into_iter().try_for_each(|field| write!(out, ", {}", inert(field)))?;
    Ok(writeln!(out)?)
}

pub fn write_known_headings(out: &mut dyn Write) -> Result<()> {
    LAYOUTS
        .iter()
        .flat_map(|(names, _)| names.split(' '))
        .try_for_each(|name| write_heading(out, name, [].into_iter()))
}

pub fn write_row(
    out: &mut dyn Write,
    name: &str,
    time_ns: i64,
    fields: &Fields,
    more: &[String],
) -> Result<()> {
    write!(out, "{:>23}, {:>10}", inert(name), microseconds(time_ns as f64))?;
    for (_, source) in columns(name) {
        write!(out, ", {:>10}", inert(&source.map_or("0".into(), |source| cell(fields, source))))?;
    }
    more.iter().try_for_each(|value| write!(out, ", {}", inert(value)))?;
    Ok(writeln!(out)?)
}

/// These are most of a dump, so they go by no layout.
pub fn write_stack(out: &mut dyn Write, time_ns: i64, tid: i64, frames: &[(u64, String)]) -> Result<()> {
    let start = format!("{:>23}, {:>10}, {tid:>10}", "Stack", microseconds(time_ns as f64));
    (1..).zip(frames).try_for_each(|(number, (address, code))| {
        Ok(writeln!(out, "{start}, {number:>10}, {address:#018x}, {}", inert(code))?)
    })
}

//! Decodes what `bpf/event.h` sends.

use tracewell_base::Cursor;

use crate::flags::{self, Flags};
use crate::linux::ring_bytes::RecordBytes;
use crate::linux::stack_copy::{OuterWords, ScriptFrames, UserStack};

/// In the order of `enum kind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    CommandLine,
    Exit,
    Usage,
    Switch,
    Wake,
    Syscall,
    FileIo,
    Memory,
    Network,
    DiskStart,
    DiskEnd,
    DiskMerge,
    HardFault,
    SoftFault,
    Interrupt,
    Softirq,
    CounterSample,
    AnonymousSample,
    Provider,
    ThreadState,
    Folder,
    Heap,
    HeapFree,
    TimerSample,
    PythonCode,
    RingStart,
    RingEnd,
}

impl Kind {
    fn numbered(number: u16) -> Option<Self> {
        use Kind::*;
        const ALL: [Kind; 27] = [
            CommandLine,
            Exit,
            Usage,
            Switch,
            Wake,
            Syscall,
            FileIo,
            Memory,
            Network,
            DiskStart,
            DiskEnd,
            DiskMerge,
            HardFault,
            SoftFault,
            Interrupt,
            Softirq,
            CounterSample,
            AnonymousSample,
            Provider,
            ThreadState,
            Folder,
            Heap,
            HeapFree,
            TimerSample,
            PythonCode,
            RingStart,
            RingEnd,
        ];
        ALL.get(usize::from(number)).copied()
    }
}

/// The flags that need programs, and the events of each.
pub const KINDS: [(&str, Kind); 13] = [
    (flags::CSWITCH, Kind::Switch),
    (flags::DISPATCHER, Kind::Wake),
    (flags::SYSCALL, Kind::Syscall),
    (flags::FILE_IO, Kind::FileIo),
    (flags::VIRT_ALLOC, Kind::Memory),
    (flags::HEAP, Kind::Heap),
    (flags::NETWORKTRACE, Kind::Network),
    (flags::DISK_IO, Kind::DiskStart),
    (flags::HARD_FAULTS, Kind::HardFault),
    (flags::ALL_FAULTS, Kind::SoftFault),
    (flags::INTERRUPT, Kind::Interrupt),
    (flags::DPC, Kind::Softirq),
    (flags::PMC_PROFILE, Kind::CounterSample),
];

pub fn kinds(flags: &Flags) -> u32 {
    KINDS.iter().filter(|(flag, _)| flags.has(flag)).fold(0, |bits, (_, kind)| bits | 1 << *kind as u32)
}

pub fn needs_programs(flag: &str) -> bool {
    KINDS.iter().any(|(known, _)| *known == flags::source_of(flag))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// An idle CPU, an interrupt, or a task that the recording does not count.
    None,
    /// Outside the scope.
    Anonymous,
    Known {
        pid: u32,
        tid: u32,
    },
}

impl From<u64> for Task {
    fn from(ids: u64) -> Self {
        match (ids as u32, (ids >> 32) as u32) {
            (0, _) => Self::None,
            (u32::MAX, _) => Self::Anonymous,
            (pid, tid) => Self::Known { pid, tid },
        }
    }
}

#[allow(
    clippy::large_enum_variant,
    reason = "one event is held at a time, and a box would cost each of them"
)]
pub enum UserHalf<'a> {
    Absent,
    NoRoom,
    Known(u32),
    Copied(UserStack<'a>),
}

pub struct Event<'a> {
    pub time_ns: u64,
    pub task: Task,
    pub kind: Kind,
    pub cpu: u16,
    pub lost_before: u32,
    pub detail: u32,
    pub values: [u64; 4],
    pub data: &'a [u8],
    /// Addresses, innermost first.
    pub kernel_stack: &'a [u8],
    pub user: UserHalf<'a>,
}

impl<'a> Event<'a> {
    pub fn parse(bytes: &mut Cursor<'a>) -> Option<Self> {
        let time_ns = bytes.u64()?;
        let task = bytes.u64()?.into();
        let kind = Kind::numbered(bytes.u16()?)?;
        let cpu = bytes.u16()?;
        let lost_before = bytes.u32()?;
        let data_bytes = usize::from(bytes.u16()?);
        let kernel_bytes = bytes.u16()?;
        let user_bytes = bytes.u32()?;
        let known = bytes.u32()?;
        let detail = bytes.u32()?;
        let values = [bytes.u64()?, bytes.u64()?, bytes.u64()?, bytes.u64()?];
        let data = &bytes.bytes(data_bytes.next_multiple_of(8))?[..data_bytes];
        let kernel_stack = bytes.bytes(kernel_bytes.into())?;
        let user = match (known, bytes.bytes(user_bytes as usize)?) {
            (0, []) => UserHalf::Absent,
            (0, copy) => UserHalf::Copied(user_stack(Cursor::new(copy))?),
            (u32::MAX, _) => UserHalf::NoRoom,
            (number, _) => UserHalf::Known(number),
        };
        Some(Self { time_ns, task, kind, cpu, lost_before, detail, values, data, kernel_stack, user })
    }

    pub fn has_stack(&self) -> bool {
        !self.kernel_stack.is_empty() || !matches!(self.user, UserHalf::Absent)
    }
}

fn user_stack(mut copy: Cursor<'_>) -> Option<UserStack<'_>> {
    let registers = [copy.u64()?, copy.u64()?, copy.u64()?, copy.u64()?];
    let thread_pointer = copy.u64()?;
    let [outer_words, version, script_records, script_reading] =
        [copy.u32()?, copy.u32()?, copy.u32()?, copy.u32()?];
    let outer = OuterWords { version, values: RecordBytes::new(copy.bytes(8 * outer_words as usize)?, &[]) };
    let bytes = copy.bytes(copy.rest().len().checked_sub(16 * script_records as usize)?)?;
    let records = RecordBytes::new(copy.rest(), &[]);
    let after_first = RecordBytes::new(copy.rest().get(16..).unwrap_or_default(), &[]);
    // In the order of `enum script_reading`.
    let readings = [
        ScriptFrames::NotRead,
        ScriptFrames::Read { records, is_whole: true },
        ScriptFrames::Read { records, is_whole: false },
        ScriptFrames::Torn,
        ScriptFrames::Standing { thread_pointer },
        ScriptFrames::Goroutine { start: records.word(8).unwrap_or(0), bytes: after_first },
    ];
    Some(UserStack {
        outer,
        script: *readings.get(script_reading as usize)?,
        ..UserStack::new(registers, bytes)?
    })
}

/// Reads a path as `bpf/paths.h` writes it.
pub fn take_path(data: &mut Cursor<'_>) -> String {
    let rest = data.rest();
    let names: Vec<_> = rest.split(|&byte| byte == 0).take_while(|name| !name.is_empty()).collect();
    let length: usize = names.iter().map(|name| name.len() + 1).sum();
    data.skip((length + 1).min(rest.len()));
    let mut path = String::with_capacity(length);
    for name in names.into_iter().rev().filter(|name| *name != b"/") {
        path.push('/');
        path.push_str(&String::from_utf8_lossy(name));
    }
    if path.is_empty() { "/".into() } else { path }
}

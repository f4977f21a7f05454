//! The tables that rows in time point into, and others that are small enough to hold in memory.

use tracewell_base::Guid;

use crate::schema::table;
use crate::{Address, FrameId, LongText, ModuleId, NameId, ProcessId, StackId, Unit};

table! {
    /// Each distinct short text once; other tables refer to it by id.
    #[derive(Eq, Hash)]
    Name in "strings" {
        /// The text.
        text: String,
    }
}

table! {
    /// A row for each program run. A pid can have several: it is reused, and each exec after the first starts a row.
    #[derive(Default)]
    Process in "processes" {
        /// The operating system's id for the process.
        pid: Option<u32> [Identifier],
        /// The pid of the process that started it.
        parent_pid: Option<u32> [Identifier],
        /// The process that started it, if that is in the trace.
        parent: Option<ProcessId>,
        /// The program's name, with no folder and no `.exe`.
        name: Option<String>,
        /// The program and its arguments.
        command_line: Option<LongText>,
        /// When it started; null if that was before the trace.
        start_ns: Option<i64> [Time] => Start,
        /// When it ended; null if that was after the trace.
        end_ns: Option<i64> [Time] => End,
        /// CPU time that it used during the trace, without its children's.
        cpu_ns: Option<i64> [Duration],
        /// Its exit status; on Linux, 128 plus the signal if it was killed.
        exit_code: Option<i64> [Identifier],
        /// The width of its pointers: 32 or 64.
        bits: Option<u16> [Identifier],
        /// Whether it ran on Windows.
        is_windows: bool,
        /// The folder that it started in.
        working_folder: Option<LongText>,
        /// The most resident memory that it had.
        peak_memory_bytes: Option<i64> [Bytes],
        /// What its read calls returned, from files, pipes and terminals.
        read_bytes: Option<i64> [Bytes],
        /// What its write calls took.
        written_bytes: Option<i64> [Bytes],
    }
}

impl Process {
    /// Whether a user means this program by `name`. Case and `.exe` make no difference.
    pub fn same_name(own: &str, name: &str) -> bool {
        fn letters(name: &str) -> impl Iterator<Item = char> {
            let stem = name.trim().rsplit_once('.').filter(|(_, ending)| ending.eq_ignore_ascii_case("exe"));
            stem.map_or(name.trim(), |(stem, _)| stem).chars().flat_map(char::to_lowercase)
        }
        letters(own).eq(letters(name))
    }

    pub fn is_called(&self, pid_or_name: &str) -> bool {
        pid_or_name.trim().parse().is_ok_and(|pid| self.pid == Some(pid))
            || self.name.as_deref().is_some_and(|own| Self::same_name(own, pid_or_name))
    }

    /// The command line's first word, without its quotes, and the rest.
    pub fn program_and_arguments(&self) -> (&str, &str) {
        let command = self.command_line.as_deref().unwrap_or("").trim_start();
        let parts = match command.chars().next() {
            Some(quote @ ('"' | '\'')) => command[1..].split_once(quote),
            _ => command.split_once(' '),
        };
        parts.map_or((command, ""), |(program, arguments)| (program, arguments.trim()))
    }
}

table! {
    /// A row for each thread of each process.
    #[derive(Default)]
    Thread in "threads" {
        /// The operating system's id for the thread.
        tid: Option<u32> [Identifier],
        /// The process that it belongs to.
        process: Option<ProcessId> => Process,
        /// The last name that it had.
        name: Option<String>,
        /// When it started; null if that was before the trace.
        start_ns: Option<i64> [Time] => Start,
        /// When it ended; null if that was after the trace.
        end_ns: Option<i64> [Time] => End,
    }
}

impl Thread {
    /// A row that only stands for its process, as that of all outside a recording does, has none.
    pub fn has_frame(&self) -> bool {
        self.tid.is_some() || self.name.is_some() || self.process.is_none()
    }
}

table! {
    /// A row for each distinct binary, with what is needed to find its symbols.
    #[derive(Default, Eq, Hash)]
    Module in "modules" {
        /// Where it was on the recorded machine.
        path: String,
        /// Whether it is the kernel or a driver.
        is_kernel: bool,
        /// The size of a PE image in memory.
        image_bytes: Option<i64> [Bytes],
        /// The link timestamp of a PE image.
        link_timestamp: Option<u32> [Identifier],
        /// The build id of an ELF image, in lower-case hex.
        build_id: Option<String>,
        /// The name or build-time path of its PDB.
        pdb_path: Option<String>,
        /// The GUID of its PDB, as 32 upper-case hex digits in the order of a symbol server's key.
        pdb_guid: Option<String>,
        /// The age of its PDB.
        pdb_age: Option<u32> [Identifier],
        /// `interpreter` for a binary that runs another language, and `script` for code in that language.
        role: Option<String>,
    }
}

impl Module {
    pub const INTERPRETER: &str = "interpreter";
    pub const SCRIPT: &str = "script";

    pub fn has_role(&self, role: &str) -> bool {
        self.role.as_deref() == Some(role)
    }

    pub fn at(path: impl Into<String>) -> Self {
        Self { path: path.into(), ..Self::default() }
    }

    pub fn set_pdb(&mut self, path: String, guid: Guid, age: u32) {
        self.pdb_path = Some(path);
        self.pdb_guid = Some(format!("{:032X}", guid.to_u128()));
        self.pdb_age = Some(age);
    }

    /// The path without `.dll` or `.exe`, as it stands before the `!` in a frame's long name.
    pub fn long_name(&self) -> &str {
        let stem = self.path.len().saturating_sub(4);
        match self.path.get(stem..) {
            Some(end) if end.eq_ignore_ascii_case(".dll") || end.eq_ignore_ascii_case(".exe") => {
                &self.path[..stem]
            }
            _ => &self.path,
        }
    }

    /// The long name without its folder.
    pub fn short_name(&self) -> &str {
        self.long_name().rsplit(['/', '\\']).next().unwrap_or_default()
    }

    /// Its path without the folder.
    pub fn file_name(&self) -> &str {
        self.path.rsplit(['/', '\\']).next().unwrap_or_default()
    }
}

table! {
    /// Where a module lay in a process, and for how long.
    Mapping in "mappings" {
        /// The process; null for the kernel's modules, which lie in all of them.
        process: Option<ProcessId> => Process,
        /// The binary.
        module: ModuleId,
        /// Its first address.
        address: Address,
        /// Its size in memory.
        bytes: i64 [Bytes],
        /// The address within the module that lies at `address`.
        module_address: Address,
        /// When it was loaded; null if that was before the trace.
        start_ns: Option<i64> [Time] => Start,
        /// When it was unloaded; null if that was not seen.
        end_ns: Option<i64> [Time] => End,
    }
}

table! {
    /// A place in code: a module and an address, a JIT-compiled method and an offset, or a bare name.
    #[derive(Copy, Default, Eq, Hash)]
    Frame in "frames" {
        /// The binary that holds the code.
        module: Option<ModuleId>,
        /// The relative address in a PE image, the file offset in an ELF one, the offset in a JIT-compiled method, the
        /// line in a script, or with no module and no name the address in the process. A caller's is one below its return address.
        address: Option<Address>,
        /// The name, where the source gives one and no symbols are needed.
        name: Option<NameId>,
    }
}

table! {
    /// What a frame's address means. A frame in inlined code has several rows.
    #[derive(Copy)]
    FrameSymbol in "frame_symbols" {
        /// The frame that this row names.
        frame: FrameId,
        /// 0 for the function that was really called, 1 for one inlined into it, and so on.
        inline_depth: u16 [Count],
        /// The function, demangled.
        name: NameId,
        /// The source file, as the compiler saw it.
        file: Option<NameId>,
        /// The line in that file.
        line: Option<u32> [Identifier],
        /// A checksum of that file as it was when the recording was saved, which tells if it has changed since.
        file_checksum: Option<u32> [Identifier],
    }
}

table! {
    /// A row for each time that a managed method was compiled, with what leads from its code to its source.
    Method in "methods" {
        /// The assembly that defines it.
        module: ModuleId,
        /// Its name, as its frames have it.
        name: NameId,
        /// Its metadata token.
        token: u32 [Identifier],
        /// Pairs of little-endian 32-bit offsets: in the native code, then in the IL.
        il_map: Option<Vec<u8>>,
    }
}

impl Method {
    /// The IL that the code at this offset was compiled from.
    pub fn il_offset(&self, native_offset: u64) -> Option<u32> {
        // The highest values stand for the prologue, the epilogue and code with no IL.
        const FIRST_SPECIAL: u32 = 0xFFFF_FFFD;
        let (words, _) = self.il_map.as_ref()?.as_chunks::<4>();
        let pairs =
            words.chunks_exact(2).map(|pair| (u32::from_le_bytes(pair[0]), u32::from_le_bytes(pair[1])));
        pairs
            .filter(|&(native, il)| u64::from(native) <= native_offset && il < FIRST_SPECIAL)
            .max()
            .map(|(_, il)| il)
    }
}

table! {
    /// Each distinct stack once, as a tree: a parent always comes before its children.
    #[derive(Copy, Eq, Hash)]
    Stack in "stacks" {
        /// The stack of its callers; null for an outermost frame.
        parent: Option<StackId>,
        /// The innermost frame.
        frame: FrameId,
    }
}

table! {
    /// A row for each kind of event in `events`.
    #[derive(Default, Eq, Hash)]
    EventType in "event_types" {
        /// The provider's name, or its GUID if it has no known name.
        provider: String,
        /// The event's name.
        name: String,
        /// The GUID of an ETW provider or event class.
        provider_guid: Option<String>,
        /// The event's id within its provider.
        event_id: Option<u32> [Identifier],
        /// The version of its layout.
        version: Option<u16> [Identifier],
        /// Its opcode: 1 starts something and 2 stops it.
        opcode: Option<u16> [Identifier],
    }
}

table! {
    /// A row for each thing that was sampled.
    #[derive(Eq, Hash)]
    SampleKind in "sample_kinds" {
        /// What was sampled: `cpu` for a timer, else the counter's or the profile's own word.
        name: String,
        /// The unit of its samples' weight: `ns`, `bytes` or `count`.
        unit: String,
    }
}

impl SampleKind {
    /// The name of a kind whose weights are numbers of samples, as in folded stacks.
    pub const COUNTED: &str = "samples";
    /// The name of a kind whose weights were measured and not sampled, as a call's start and end are.
    pub const MEASURED: &str = "time";
    /// The name of a kind that samples every thread, whether it runs or waits.
    pub const THREAD_TIME: &str = "thread_time";

    pub fn new(name: &str, unit: &str) -> Self {
        Self { name: name.into(), unit: unit.into() }
    }

    pub fn weight_unit(&self) -> Unit {
        Unit::of_word(&self.unit)
    }

    pub fn is_time(&self) -> bool {
        self.weight_unit() == Unit::Duration
    }

    /// One name for what several tools measure. `None` for an event that does not say what it is of, as after an export.
    pub fn meaning_of(event: &str) -> Option<String> {
        const PERFS_MODIFIERS: &str = "ukhIGHpPSDWeb";
        let is_modifiers = |text: &str| text.chars().all(|letter| PERFS_MODIFIERS.contains(letter));
        let event =
            event.rsplit_once(':').filter(|(_, end)| is_modifiers(end)).map_or(event, |(name, _)| name);
        match event.to_lowercase().as_str() {
            Self::COUNTED | Self::MEASURED | "bytes" => None,
            "cpu-cycles" => Some("cycles".into()),
            "cpu-clock" | "task-clock" | "cpu_time" => Some(Self::cpu().name),
            other => Some(other.into()),
        }
    }

    /// Timer samples whose interval is known.
    pub fn cpu() -> Self {
        Self::new("cpu", "ns")
    }
}

table! {
    /// What was lost, skipped or doubtful while the trace was recorded or read.
    Diagnostic in "diagnostics" {
        /// A fixed name for the kind of problem.
        name: String,
        /// `loss` if data is missing, `warning` if it may mislead, else `info`.
        severity: String,
        /// How many times it happened.
        count: i64 [Count],
        /// What happened.
        message: String,
        /// What to do about it.
        remedy: Option<String>,
        /// When it first happened.
        start_ns: Option<i64> [Time],
        /// When it last happened.
        end_ns: Option<i64> [Time],
    }
}

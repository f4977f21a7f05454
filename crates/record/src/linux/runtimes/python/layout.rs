//! Where CPython keeps its threads, frames and code on x86-64. From 3.13 on it says so itself, in `_Py_DebugOffsets`.

use tracewell_base::Cursor;
use tracewell_symbols::elf::Variables;

use crate::linux::binaries::Binary;

pub(super) const RUNTIME: &str = "_PyRuntime";
pub(super) const LENGTH_OF_OBJECT: usize = 16;
/// A `bytes` has its content here, and a `str` its flags.
pub(super) const BODY_OF_OBJECT: usize = 32;

/// How a frame is tied to the interpreter's C frame that runs it. In the order of `enum anchoring` in `bpf/python.h`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Anchoring {
    /// Each has its own.
    Order,
    /// The first of each group has a flag, and a chain of `cframe`s on the C stack has one link for each group.
    Flag,
    /// Before each group comes a frame that lies on the C stack.
    Shim,
}

/// Offsets of fields.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub minor_version: u8,
    pub anchoring: Anchoring,
    /// In `_PyRuntime`.
    pub interpreters: u32,
    // In an interpreter.
    pub next_interpreter: u32,
    pub threads: u32,
    // In a thread's state.
    pub next_thread: u32,
    pub thread_id: u32,
    /// Its innermost frame, or a `cframe` that has that.
    pub current: u32,
    pub frame_in_cframe: Option<u32>,
    pub previous_cframe: u32,
    // In a frame.
    pub previous: u32,
    pub code: u32,
    pub position: u32,
    pub owner: u32,
    // In a code object.
    pub name: u32,
    pub file: u32,
    pub lines: u32,
    pub first_line: u32,
    pub instructions: u32,
    /// In a string of ASCII.
    pub characters: u32,
}

const PYTHON_3_9: Layout = Layout {
    minor_version: 9,
    anchoring: Anchoring::Order,
    interpreters: 32,
    next_interpreter: 0,
    threads: 8,
    next_thread: 8,
    thread_id: 176,
    current: 24,
    frame_in_cframe: None,
    previous_cframe: 0,
    previous: 24,
    code: 32,
    position: 104,
    owner: 0,
    name: 112,
    file: 104,
    lines: 120,
    first_line: 40,
    instructions: 0,
    characters: 48,
};

const PYTHON_3_10: Layout = Layout { minor_version: 10, position: 96, ..PYTHON_3_9 };

const PYTHON_3_11: Layout = Layout {
    minor_version: 11,
    anchoring: Anchoring::Flag,
    interpreters: 40,
    threads: 16,
    thread_id: 152,
    current: 56,
    frame_in_cframe: Some(8),
    previous_cframe: 16,
    previous: 48,
    position: 56,
    owner: 68,
    name: 128,
    file: 112,
    lines: 136,
    first_line: 72,
    instructions: 184,
    ..PYTHON_3_9
};

const PYTHON_3_12: Layout = Layout {
    minor_version: 12,
    anchoring: Anchoring::Shim,
    threads: 72,
    thread_id: 136,
    frame_in_cframe: Some(0),
    previous: 8,
    code: 0,
    owner: 70,
    first_line: 68,
    instructions: 192,
    characters: 40,
    ..PYTHON_3_11
};

/// Where the parts of `_Py_DebugOffsets` begin that move between versions: those of threads, frames, code and strings.
const PARTS_IN_3_13: [usize; 4] = [152, 224, 272, 536];
const PARTS_IN_3_14: [usize; 4] = [176, 248, 312, 616];
const DEBUG_OFFSETS_BYTES: usize = 648;

fn from_debug_offsets(
    bytes: &[u8],
    minor_version: u8,
    [thread, frame, code, string]: [usize; 4],
) -> Option<Layout> {
    let at = |position: usize| u32::try_from(Cursor::new(bytes.get(position..)?).u64()?).ok();
    let is_free_threaded = at(16)? != 0;
    (bytes.starts_with(b"xdebugpy") && !is_free_threaded).then_some(())?;
    Some(Layout {
        minor_version,
        anchoring: Anchoring::Shim,
        interpreters: at(40)?,
        next_interpreter: at(64)?,
        threads: at(72)?,
        next_thread: at(thread + 16)?,
        current: at(thread + 32)?,
        thread_id: at(thread + 40)?,
        frame_in_cframe: None,
        previous_cframe: 0,
        previous: at(frame + 8)?,
        code: at(frame + 16)?,
        position: at(frame + 24)?,
        owner: at(frame + 40)?,
        file: at(code + 8)?,
        name: at(code + 24)?,
        lines: at(code + 32)?,
        first_line: at(code + 40)?,
        instructions: at(code + 72)?,
        characters: at(string + 24)?,
    })
}

/// Before 3.11, only the file's name tells.
fn minor_version(binary: &Binary, variables: &Variables) -> Option<u8> {
    if let Some([_, _, minor, 3]) = variables.first_bytes(binary.file()?, "Py_Version") {
        return Some(minor);
    }
    let (_, rest) = binary.path.file_name()?.to_str()?.split_once("python3.")?;
    rest.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
}

impl Layout {
    pub fn of(binary: &Binary, variables: &Variables) -> Result<Self, String> {
        let minor = minor_version(binary, variables).ok_or("its version cannot be told")?;
        let described = |parts| {
            let bytes =
                binary.file().and_then(|file| variables.first_bytes::<DEBUG_OFFSETS_BYTES>(file, RUNTIME));
            bytes
                .and_then(|bytes| from_debug_offsets(&bytes, minor, parts))
                .ok_or("a free-threaded build is not read".into())
        };
        match minor {
            9 => Ok(PYTHON_3_9),
            10 => Ok(PYTHON_3_10),
            11 => Ok(PYTHON_3_11),
            12 => Ok(PYTHON_3_12),
            13 => described(PARTS_IN_3_13),
            14 => described(PARTS_IN_3_14),
            _ => Err(format!("it is 3.{minor}, and only 3.9 to 3.14 are read")),
        }
    }
}

/// The layout in one process.
#[derive(Clone, Copy)]
pub(super) struct Addresses {
    pub layout: Layout,
    /// Of the pointer to its first interpreter.
    pub interpreters: u64,
    pub code_type: u64,
}

/// `struct python`.
pub type Description = [u8; 88];

impl Addresses {
    pub fn for_kernel(&self) -> Description {
        let layout = &self.layout;
        let offsets = [
            layout.anchoring as u32,
            layout.next_interpreter,
            layout.threads,
            layout.next_thread,
            layout.thread_id,
            layout.current,
            layout.frame_in_cframe.unwrap_or(u32::MAX),
            layout.previous_cframe,
            layout.previous,
            layout.code,
            layout.position,
            layout.owner,
            layout.name,
            layout.file,
            layout.lines,
            layout.first_line,
            layout.characters,
            BODY_OF_OBJECT as u32,
        ];
        let addresses = [self.interpreters, self.code_type].into_iter().flat_map(u64::to_le_bytes);
        let mut bytes = addresses.chain(offsets.into_iter().flat_map(u32::to_le_bytes));
        std::array::from_fn(|_| bytes.next().unwrap_or(0))
    }
}

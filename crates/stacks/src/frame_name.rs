//! What a frame is, and what it is called. The names are PerfView's, since its patterns must match them.
//!
//! A name is put together here and nowhere else, and keeps the places of its parts, so nothing need take it apart.

use std::ops::Range;

use tracewell_base::{without_options, without_url_secrets};

/// The name of the top of every tree.
pub const ROOT: &str = "ROOT";
/// The frame under a thread whose stack walk stopped short.
const BROKEN: &str = "BROKEN";

/// A function or a module that is not known.
const UNKNOWN: &str = "?";
const ARGUMENTS: &str = " Args:";
const COST: &str = " CPU=";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameKind {
    Process,
    Thread,
    Code,
    /// What is neither code nor a task: `BROKEN`, a kind of time, a type, a group.
    Marker,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Parts {
    Process {
        program: Range<usize>,
        arguments_start: usize,
    },
    /// Whether its name holds what differs from run to run.
    Thread {
        varies: bool,
    },
    Code {
        module_start: usize,
        function_start: usize,
        /// Of the source line that follows the function, if one does.
        line_bytes: usize,
    },
    Marker,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FrameName {
    text: Box<str>,
    parts: Parts,
}

/// Where the first number in brackets, such as ` (1234)`, lies in `text`.
fn id_in(text: &str) -> Option<Range<usize>> {
    text.match_indices(" (").find_map(|(start, opening)| {
        let (digits, _) = text[start + opening.len()..].split_once(')')?;
        digits.parse::<u32>().ok().map(|_| start..start + opening.len() + digits.len() + ")".len())
    })
}

/// A thread's name without its CPU time.
fn without_cost(text: &str) -> String {
    match text.split_once(COST) {
        Some((start, cost)) => format!("{start}{}", cost.find(' ').map_or("", |end| &cost[end..])),
        None => text.into(),
    }
}

/// Where a function's parameters begin, or else its end. Brackets within a template's arguments, around a namespace or
/// in `operator()` are a part of its name.
fn parameters_start(function: &str) -> usize {
    let mut depth = 0_usize;
    for (position, letter) in function.char_indices() {
        let before = &function[..position];
        match letter {
            '<' | '{' if !before.ends_with("operator") && !before.ends_with("operator<") => depth += 1,
            '>' | '}' => depth = depth.saturating_sub(1),
            '(' if depth == 0
                && !before.is_empty()
                && !before.ends_with("operator")
                && !before.ends_with([':', '.']) =>
            {
                return position;
            }
            _ => {}
        }
    }
    function.len()
}

/// `process 123:"python app.py"`.
fn py_spy_process(text: &str) -> Option<Parts> {
    let (pid, command) = text.strip_prefix("process ")?.split_once(":\"")?;
    pid.parse::<u32>().ok()?;
    let start = text.len() - command.len();
    let end = start + command.find([' ', '"']).unwrap_or(command.len());
    Some(Parts::Process { program: start..end, arguments_start: end })
}

impl FrameName {
    /// `Process64 name (pid) Args: …`.
    pub fn process(bits: Option<u16>, program: Option<&str>, pid: Option<u32>, arguments: &str) -> Self {
        let mut text = bits.map_or("Process ".into(), |bits| format!("Process{bits} "));
        let program_start = text.len();
        text += program.unwrap_or("unknown");
        let program = program_start..text.len();
        if let Some(pid) = pid {
            text += &format!(" ({pid})");
        }
        let parts = Parts::Process { program, arguments_start: text.len() };
        Self { text: format!("{text}{ARGUMENTS} {arguments}").into(), parts }
    }

    /// `Thread (tid) CPU=123ms (name)`.
    pub fn thread(tid: Option<u32>, cpu_ns: f64, name: Option<&str>) -> Self {
        let mut text = String::from("Thread");
        if let Some(tid) = tid {
            text += &format!(" ({tid})");
        }
        if cpu_ns > 0.0 {
            text += &format!("{COST}{:.0}ms", cpu_ns / 1e6);
        }
        if let Some(name) = name.filter(|name| !name.is_empty()) {
            text += &format!(" ({name})");
        }
        Self { text: text.into(), parts: Parts::Thread { varies: tid.is_some() || cpu_ns > 0.0 } }
    }

    /// `folder/module!function`, with `?` for what is not known.
    pub fn code(module: Option<&str>, function: Option<&str>) -> Self {
        let module = module.unwrap_or(UNKNOWN);
        let module_start = module.rfind(['/', '\\']).map_or(0, |slash| slash + 1);
        Self {
            text: format!("{module}!{}", function.unwrap_or(UNKNOWN)).into(),
            parts: Parts::Code { module_start, function_start: module.len() + "!".len(), line_bytes: 0 },
        }
    }

    pub fn marker(text: &str) -> Self {
        Self { text: text.into(), parts: Parts::Marker }
    }

    /// A frame of which another tool's file gives only the whole name.
    pub fn from_foreign(text: &str) -> Self {
        let parts = match text.split_once(' ') {
            Some((word @ ("Process" | "Process32" | "Process64"), _)) => {
                let program_start = word.len() + " ".len();
                let arguments_start = text.find(ARGUMENTS).filter(|&start| start >= program_start);
                match (id_in(&text[..arguments_start.unwrap_or(text.len())]), arguments_start) {
                    (Some(id), _) if id.start >= program_start => {
                        Some(Parts::Process { program: program_start..id.start, arguments_start: id.end })
                    }
                    (_, Some(start)) => {
                        Some(Parts::Process { program: program_start..start, arguments_start: start })
                    }
                    _ => None,
                }
            }
            Some(("process", _)) => py_spy_process(text),
            Some(("Thread", rest)) if id_in(text).is_some() || rest.starts_with("CPU=") => {
                Some(Parts::Thread { varies: true })
            }
            _ => None,
        };
        match (parts, text.split_once('!')) {
            (Some(parts), _) => Self { text: text.into(), parts },
            (None, Some((module, function))) => Self::code(Some(module), Some(function)),
            (None, None) if text == BROKEN => Self::marker(text),
            (None, None) => Self {
                text: text.into(),
                parts: Parts::Code { module_start: 0, function_start: 0, line_bytes: 0 },
            },
        }
    }

    pub fn kind(&self) -> FrameKind {
        match self.parts {
            Parts::Process { .. } => FrameKind::Process,
            Parts::Thread { .. } => FrameKind::Thread,
            Parts::Code { .. } => FrameKind::Code,
            Parts::Marker => FrameKind::Marker,
        }
    }

    /// What patterns see.
    pub fn long(&self) -> &str {
        &self.text
    }

    /// What is shown: code is without its module's folder.
    pub fn short(&self) -> &str {
        match self.parts {
            Parts::Code { module_start, .. } => &self.text[module_start..],
            _ => &self.text,
        }
    }

    /// Without its folder; `None` if it is not code, or no module is known.
    pub fn module(&self) -> Option<&str> {
        let Parts::Code { module_start, function_start, .. } = self.parts else { return None };
        Some(&self.text[module_start..function_start.checked_sub("!".len())?])
            .filter(|module| *module != UNKNOWN)
    }

    /// With its parameters, if it has any; `None` if it is not code, or has no symbol.
    pub fn function(&self) -> Option<&str> {
        let Parts::Code { function_start, .. } = self.parts else { return None };
        Some(&self.text[function_start..]).filter(|function| *function != UNKNOWN)
    }

    /// The function without its parameters; for any other frame, its short name.
    pub fn bare(&self) -> &str {
        let Some(function) = self.function() else { return self.short() };
        &function[..parameters_start(function)]
    }

    /// The short name without a function's parameters.
    pub fn without_parameters(&self) -> &str {
        match (&self.parts, self.function()) {
            (&Parts::Code { module_start, function_start, .. }, Some(_)) => {
                &self.text[module_start..function_start + self.bare().len()]
            }
            _ => self.short(),
        }
    }

    /// Whether it is the thread of that name, whose CPU time may be that of another range.
    pub fn is_thread_called(&self, name: &str) -> bool {
        self.kind() == FrameKind::Thread && without_cost(&self.text) == without_cost(name)
    }

    /// Code with no symbol.
    pub fn is_unnamed(&self) -> bool {
        self.kind() == FrameKind::Code && self.function().is_none()
    }

    pub fn is_broken(&self) -> bool {
        self.parts == Parts::Marker && *self.text == *BROKEN
    }

    /// A process's name and id.
    pub fn program_and_pid(&self) -> Option<&str> {
        let Parts::Process { program, arguments_start } = &self.parts else { return None };
        Some(&self.text[program.start..*arguments_start])
    }

    /// The long name up to a process's arguments.
    pub fn public_part(&self) -> &str {
        match self.parts {
            Parts::Process { arguments_start, .. } => &self.text[..arguments_start],
            _ => &self.text,
        }
    }

    /// As it may be sent: without a process's arguments, options in a task's name, or the secrets of a URL.
    pub fn without_arguments(&self) -> Self {
        let text = &*self.text;
        match self.parts {
            Parts::Process { ref program, arguments_start } => {
                let program_end = program.start + without_options(&text[program.clone()]).len();
                let text = format!("{}{}", &text[..program_end], &text[program.end..arguments_start]);
                let parts =
                    Parts::Process { program: program.start..program_end, arguments_start: text.len() };
                Self { text: text.into(), parts }
            }
            Parts::Thread { .. } => {
                let cost_end = text.find(COST).map_or(0, |start| start + COST.len());
                let public = &text[..cost_end + without_options(&text[cost_end..]).len()];
                let is_open = public.len() < text.len() && public.rfind('(') > public.rfind(')');
                let text = format!("{}{}", without_url_secrets(public), if is_open { ")" } else { "" });
                Self { text: text.into(), parts: self.parts.clone() }
            }
            Parts::Code { function_start, .. } if function_start > 0 && without_url_secrets(text) != text => {
                let module = without_url_secrets(&text[..function_start - "!".len()]);
                Self::code(Some(&module), Some(&without_url_secrets(&text[function_start..])))
            }
            _ => Self { text: without_url_secrets(text).into(), parts: self.parts.clone() },
        }
    }

    /// Without what differs from run to run. Folders need no such care, since views join frames by their short names.
    pub fn without_ids(&self) -> Self {
        match &self.parts {
            Parts::Process { program, .. } => {
                Self::process(None, Some(&self.text[program.clone()]), None, "").without_arguments()
            }
            Parts::Thread { varies: true } => Self::thread(None, 0.0, None),
            _ => self.clone(),
        }
    }

    /// Without ids and CPU time, but with a process's arguments and a thread's name.
    pub fn without_numbers(&self) -> Self {
        match &self.parts {
            Parts::Process { program, arguments_start } => Self {
                text: format!("{}{}", &self.text[..program.end], &self.text[*arguments_start..]).into(),
                parts: Parts::Process { program: program.clone(), arguments_start: program.end },
            },
            Parts::Thread { varies: true } => {
                let mut text = without_cost(&self.text);
                text.replace_range(id_in(&text).unwrap_or_default(), "");
                Self { text: text.into(), parts: Parts::Thread { varies: false } }
            }
            _ => self.clone(),
        }
    }

    /// What other views call the same thing: a line's function, and a task as a comparison names it.
    pub fn other_names(&self) -> Vec<Self> {
        match self.kind() {
            FrameKind::Process | FrameKind::Thread => vec![self.without_ids(), self.without_numbers()],
            FrameKind::Code | FrameKind::Marker => Vec::from_iter(self.without_line()),
        }
    }

    /// The same code at one line of its source.
    pub fn at_line(&self, file: &str, line: u32) -> Self {
        let file = without_url_secrets(file);
        let file_name = file.rsplit(['/', '\\']).next().unwrap_or_default();
        let (place, mut parts) = (format!(" ({file_name}:{line})"), self.parts.clone());
        if let Parts::Code { line_bytes, .. } = &mut parts {
            *line_bytes = place.len();
        }
        Self { text: format!("{}{place}", self.text).into(), parts }
    }

    /// The function of a frame that is at a line.
    pub fn without_line(&self) -> Option<Self> {
        let Parts::Code { module_start, function_start, line_bytes: line_bytes @ 1.. } = self.parts else {
            return None;
        };
        let text = self
            .text
            .get(..self.text.len().checked_sub(line_bytes)?)
            .filter(|text| text.len() >= function_start)?;
        Some(Self { text: text.into(), parts: Parts::Code { module_start, function_start, line_bytes: 0 } })
    }

    /// With its short name for a long one, so that the same code from two folders is one frame.
    pub fn shortened(&self) -> Self {
        match self.parts {
            Parts::Code { module_start, function_start, line_bytes } => Self {
                text: self.short().into(),
                parts: Parts::Code {
                    module_start: 0,
                    function_start: function_start - module_start,
                    line_bytes,
                },
            },
            _ => self.clone(),
        }
    }
}

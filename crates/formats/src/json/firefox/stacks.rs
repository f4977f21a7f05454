//! The stacks of a thread, or of all threads where they share their tables.

use std::sync::LazyLock;

use regex::Regex;
use tracewell_model::{FrameId, StackId, TraceWriter};

use super::libraries::Library;
use super::table::{Cell, Table, own_or_shared};
use crate::error::{Error, Result};
use crate::json::unread::{Fields, Json};
use crate::source;
use crate::tree::Tree;

pub const TABLES: [&str; 6] =
    ["stackTable", "frameTable", "funcTable", "resourceTable", "stringArray", "stringTable"];
/// In `frameTable.flags`, where there is that column.
const HAS_ADDRESS: usize = 1 << 1;

/// A frame as the innermost of a stack, and as a caller. Those differ where an address is still a return address.
#[derive(Clone, Copy)]
struct Forms {
    innermost: FrameId,
    caller: FrameId,
}

impl From<FrameId> for Forms {
    fn from(frame: FrameId) -> Self {
        Self { innermost: frame, caller: frame }
    }
}

pub struct Stacks {
    strings: Vec<Option<String>>,
    callers: Tree<usize>,
    /// Each stack's caller and innermost frame.
    rows: Vec<(Option<usize>, FrameId)>,
}

pub fn unknown_version() -> Error {
    Error::Invalid("this version of the Firefox Profiler's format is not one that Tracewell reads".into())
}

fn hex(name: &str) -> Option<u64> {
    u64::from_str_radix(name.strip_prefix("0x")?, 16).ok()
}

/// Gecko has an address, `name (in library) + 12`, `name (URL:line:column)` or a label.
fn gecko_frame(location: &str, libraries: &[Library], writer: &mut TraceWriter) -> Forms {
    static NAMED: LazyLock<Regex> = LazyLock::new(|| {
        let (native, script) = (r"in [^)]*\)(?: \+ \d+| \(.*\))?", r"(.+?):(\d+)(?::\d+)?\)(?:\[\d+\])?");
        Regex::new(&format!(r"^(.*?) \((?:{native}|{script})$")).expect("it is a constant")
    });
    let place = |address| libraries.iter().find_map(|library| Some((library.relative(address)?, library)));
    if let Some((address, library)) = hex(location).and_then(place) {
        return Forms {
            innermost: library.frame(address, writer),
            caller: library.frame(address.saturating_sub(1), writer),
        };
    }
    let Some(parts) = NAMED.captures(location) else { return writer.named_frame(location).into() };
    let (file, line) = (
        parts.get(2).map_or("", |file| file.as_str()),
        parts.get(3).and_then(|line| line.as_str().parse().ok()),
    );
    source::frame(writer, None, &parts[1], file, line).into()
}

fn text(strings: &[Option<String>], position: Cell) -> Option<&str> {
    strings.get(position.position()?)?.as_deref()
}

fn processed_frames(
    table: impl Fn(&str) -> Result<Table>,
    strings: &[Option<String>],
    libraries: &[Library],
    writer: &mut TraceWriter,
) -> Result<Vec<Option<Forms>>> {
    let functions = table("funcTable")?.rows(["name", "resource"])?;
    let resources = table("resourceTable")?.rows(["lib"])?;
    let frames = table("frameTable")?;
    let names_libraries = frames.has("lib");
    let frame = |[function, address, library, flags]: [Cell; 4]| {
        let &[name, resource] = functions.get(function.position()?)?;
        let name = text(strings, name)?;
        let library = if names_libraries {
            Some(library)
        } else {
            resource.position().and_then(|at| Some(resources.get(at)?[0]))
        };
        let has_address = flags.position().is_none_or(|flags| flags & HAS_ADDRESS != 0);
        let library = library.and_then(|library| libraries.get(library.position()?)).filter(|_| has_address);
        // Without symbols a function is called by its address.
        Some(Forms::from(match library.zip(hex(name)) {
            Some((library, named)) => {
                library.frame(address.position().map_or(named, |own| own as u64), writer)
            }
            None => writer.named_frame(name),
        }))
    };
    Ok(frames.rows(["func", "address", "lib", "flags"])?.into_iter().map(frame).collect())
}

impl Stacks {
    pub fn read(
        thread: &Fields,
        shared: &Fields,
        libraries: &[Library],
        writer: &mut TraceWriter,
    ) -> Result<Self> {
        let table = |name: &str| Table::of(own_or_shared(name, thread, shared));
        let strings =
            own_or_shared("stringArray", thread, shared).or(own_or_shared("stringTable", thread, shared));
        let strings: Vec<Option<String>> = strings.map(Json::parse).ok_or_else(unknown_version)??;
        let frames = match table("frameTable")? {
            frames if frames.has("location") => {
                let frame =
                    |[location]: [Cell; 1]| Some(gecko_frame(text(&strings, location)?, libraries, writer));
                frames.rows(["location"])?.into_iter().map(frame).collect()
            }
            _ => processed_frames(table, &strings, libraries, writer)?,
        };
        let stacks = table("stackTable")?;
        if !stacks.has("frame") || !(stacks.has("prefix") || stacks.has("prefixOffset")) {
            return Err(unknown_version());
        }
        let (mut callers, mut rows, mut is_whole) = (Tree::default(), Vec::new(), true);
        stacks.each(["frame", "prefix", "prefixOffset"], |[frame, prefix, distance]| {
            // Later versions give a stack's caller as a distance back.
            let back = distance.position().filter(|&distance| distance > 0);
            let caller = prefix.position().or(back.and_then(|distance| rows.len().checked_sub(distance)));
            let Some(&Some(forms)) = frame.position().and_then(|frame| frames.get(frame)) else {
                return is_whole = false;
            };
            callers.add(rows.len(), caller, Some(forms.caller));
            rows.push((caller, forms.innermost));
        })?;
        is_whole.then_some(Self { strings, callers, rows }).ok_or_else(unknown_version)
    }

    pub fn text(&self, position: Cell) -> Option<&str> {
        text(&self.strings, position)
    }

    /// `None` if there is no such stack.
    pub fn get(&mut self, position: Cell, writer: &mut TraceWriter) -> Option<Option<StackId>> {
        let Some(position) = position.position() else { return Some(None) };
        let &(caller, frame) = self.rows.get(position)?;
        let caller = caller.and_then(|caller| {
            self.callers.stack(&caller, writer).unwrap_or_else(|| Some(writer.broken_root()))
        });
        Some(Some(writer.stack(caller, frame)))
    }
}

//! The names of files and registry keys, which records give only as handles.
//!
//! A handle is reused, and may be named before its uses or only after them: when it is freed, or by the closing
//! rundown. Records come in time order, so each handle needs just its present meaning, and a look-up takes
//! constant time however often it was reused. Texts are settled at the end, when the volumes are known too.

use tracewell_base::{FastMap, utf16};
use tracewell_model::{NameId, TraceWriter};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Path(u32);

enum Meaning {
    Text(String),
    /// What a handle turned out to mean, which is always a text.
    Handle(Option<Path>),
    Below {
        parent: Path,
        relative: Path,
    },
}

#[derive(Clone, Copy)]
enum Handle {
    Named(Path),
    /// I/O can complete after the name is deleted, so this stands until the handle is named again.
    Freed(Path),
    /// Used, and waiting for its name.
    Awaited(Path),
}

/// What a record that names a handle says of it.
#[derive(Clone, Copy, PartialEq)]
pub enum Naming {
    Created,
    Freed,
    Present,
}

#[derive(Default)]
pub struct Paths {
    /// Each path's meaning, and its deferred id if a row uses it.
    paths: Vec<(Meaning, Option<NameId>)>,
    texts: FastMap<Box<[u8]>, Path>,
    joined: FastMap<(Path, Path), Path>,
    handles: FastMap<u64, Handle>,
}

fn add(paths: &mut Vec<(Meaning, Option<NameId>)>, meaning: Meaning) -> Path {
    paths.push((meaning, None));
    Path(paths.len() as u32 - 1)
}

impl Paths {
    /// From UTF-16; `None` if it is empty.
    pub fn text(&mut self, text: &[u8]) -> Option<Path> {
        let text = Some(text).filter(|text| !text.is_empty())?;
        Some(self.texts.get(text).copied().unwrap_or_else(|| {
            let path = add(&mut self.paths, Meaning::Text(utf16(text)));
            self.texts.insert(text.into(), path);
            path
        }))
    }

    pub fn below(&mut self, parent: Path, relative: Path) -> Path {
        *self
            .joined
            .entry((parent, relative))
            .or_insert_with(|| add(&mut self.paths, Meaning::Below { parent, relative }))
    }

    pub fn name_handle(&mut self, handle: u64, text: &[u8], naming: Naming) {
        let Some(path) = self.text(text) else { return };
        let now = if naming == Naming::Freed { Handle::Freed(path) } else { Handle::Named(path) };
        if let Some(Handle::Awaited(awaited)) = self.handles.insert(handle, now)
            && let Meaning::Handle(meaning) = &mut self.paths[awaited.0 as usize].0
            // Uses between a handle's end and its next creation were of the earlier holder.
            && (naming != Naming::Created || meaning.is_none())
        {
            *meaning = Some(path);
        }
    }

    /// The handle's name, if the trace has given it already.
    #[inline]
    pub fn known(&self, handle: u64) -> Option<Path> {
        if let Some(&Handle::Named(path)) = self.handles.get(&handle) { Some(path) } else { None }
    }

    /// The handle's name, whenever the trace gives it.
    pub fn of_handle(&mut self, handle: u64) -> Option<Path> {
        let earlier = match self.handles.get(&Some(handle).filter(|&handle| handle != 0)?) {
            Some(&(Handle::Named(path) | Handle::Awaited(path))) => return Some(path),
            Some(&Handle::Freed(path)) => Some(path),
            None => None,
        };
        let path = add(&mut self.paths, Meaning::Handle(earlier));
        self.handles.insert(handle, Handle::Awaited(path));
        Some(path)
    }

    /// The id for a row to hold.
    #[inline]
    pub fn name(&mut self, writer: &mut TraceWriter, path: Option<Path>) -> Option<NameId> {
        Some(*self.paths[path?.0 as usize].1.get_or_insert_with(|| writer.defer_name()))
    }

    fn spell(&self, path: Path) -> Option<String> {
        match &self.paths[path.0 as usize].0 {
            Meaning::Text(text) => Some(text.clone()),
            &Meaning::Handle(path) => self.spell(path?),
            &Meaning::Below { parent, relative } => {
                Some(format!("{}\\{}", self.spell(parent).as_deref().unwrap_or("?"), self.spell(relative)?))
            }
        }
    }

    pub fn finish(mut self, writer: &mut TraceWriter, translate: impl Fn(&mut String)) {
        for (meaning, _) in &mut self.paths {
            if let Meaning::Text(text) = meaning {
                translate(text);
            }
        }
        for (path, (_, name)) in (0..).map(Path).zip(&self.paths) {
            if let Some((name, text)) = name.and_then(|name| Some((name, self.spell(path)?))) {
                writer.define_name(name, &text);
            }
        }
    }
}

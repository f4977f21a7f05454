//! What a JavaScript function is called, and where its script's lines begin.

use std::rc::Rc;

use foldhash::HashMap;

use super::heap::Heap;
use crate::linux::runtimes::call::{Call, Function};

const MOST_FUNCTIONS: usize = 1 << 17;
/// A scope with more variables keeps their names in a table of their own.
const MOST_LISTED_VARIABLES: u64 = 74;

struct Script {
    name: String,
    /// `None` if its text could not be read.
    line_ends: Option<Vec<u32>>,
}

impl Script {
    fn read(heap: &Heap, script: u64, source: u64) -> Self {
        let name = heap
            .field(script, heap.layout.name_in_script)
            .and_then(|name| heap.text(name))
            .filter(|name| !name.is_empty());
        // A `data:` address is the script's whole text.
        let name = name.filter(|name| !name.starts_with("data:"));
        let name = name.map_or("<eval>".into(), |name| name.trim_start_matches("file://").into());
        let ends = |units: Vec<u16>| {
            (0..)
                .zip(units)
                .filter(|&(_, unit)| unit == u16::from(b'\n'))
                .map(|(position, _)| position)
                .collect()
        };
        Self { name, line_ends: heap.units(source).map(ends) }
    }

    fn line_at(&self, position: u64) -> Option<u32> {
        Some(1 + self.line_ends.as_ref()?.partition_point(|&end| u64::from(end) < position) as u32)
    }
}

pub(super) struct JsFunction {
    function: Rc<Function>,
    script: Rc<Script>,
    first_line: Option<u32>,
}

impl JsFunction {
    /// At a position in its script; with none, at its first line.
    pub fn call_at(&self, position: Option<u64>) -> Call {
        let line = position.and_then(|position| self.script.line_at(position)).or(self.first_line);
        Call { function: self.function.clone(), line }
    }
}

/// Its own name or else the one that was inferred for it, and its position. `None` for the scope of a whole script.
fn name_and_position(heap: &Heap, scope: u64) -> Option<(Option<String>, Option<u64>)> {
    let layout = &heap.layout;
    let variables = heap.integer(scope, layout.locals_in_scope)?;
    let slots = variables + if variables <= MOST_LISTED_VARIABLES { variables } else { 1 };
    // After the variables come its name, that name's slot, the inferred name and the position.
    let after = layout.first_variable_in_scope + 8 * slots;
    let text = |offset: u64| heap.text(heap.field(scope, after + offset)?);
    let own = text(0)?;
    let name = Some(own).filter(|name| !name.is_empty()).or_else(|| text(16).filter(|name| !name.is_empty()));
    Some((
        name,
        heap.integer(scope, if layout.has_position_first { layout.locals_in_scope + 8 } else { after + 24 }),
    ))
}

/// The collector moves objects, so each is known by its own address together with those of its parts.
#[derive(Default)]
pub(super) struct Functions {
    functions: HashMap<[u64; 3], Rc<JsFunction>>,
    scripts: HashMap<[u64; 2], Rc<Script>>,
}

impl Functions {
    /// For a `SharedFunctionInfo`. `None` also for one of V8's own, which has no script.
    pub fn get(&mut self, heap: &Heap, shared: u64) -> Option<Rc<JsFunction>> {
        let layout = &heap.layout;
        let (scope, script) =
            (heap.field(shared, layout.name_in_shared)?, heap.field(shared, layout.script_in_shared)?);
        if let Some(known) = self.functions.get(&[shared, scope, script]) {
            return Some(known.clone());
        }
        if self.functions.len() >= MOST_FUNCTIONS {
            *self = Self::default();
        }
        heap.checked(shared, layout.shared_type)?;
        let source = heap.field(heap.checked(script, layout.script_type)?, layout.source_in_script)?;
        let text = self
            .scripts
            .entry([script, source])
            .or_insert_with(|| Rc::new(Script::read(heap, script, source)))
            .clone();
        let (name, position) = match heap.checked(scope, layout.scope_type) {
            Some(scope) => name_and_position(heap, scope).unwrap_or_default(),
            None => (Some(heap.text(scope)?).filter(|name| !name.is_empty()), None),
        };
        let first_line = position.and_then(|position| text.line_at(position));
        let name = name.unwrap_or_else(|| {
            first_line.map_or("<anonymous>".into(), |line| format!("<anonymous at line {line}>"))
        });
        let file = Some(text.name.clone()).filter(|path| path.starts_with('/'));
        let found = Rc::new(JsFunction {
            function: Function::new(text.name.clone(), name, file),
            script: text,
            first_line,
        });
        self.functions.insert([shared, scope, script], found.clone());
        Some(found)
    }
}

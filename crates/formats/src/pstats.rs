//! What Python's `cProfile` and `profile` save: a dictionary, in the `marshal` format, from each function to its times and
//! its callers.

use std::rc::Rc;

use tracewell_base::{Cursor, FastMap, Input};
use tracewell_model::tables::{Module, Sample, SampleKind};
use tracewell_model::{FrameId, TraceWriter};

use crate::call_graph::CallGraph;
use crate::error::{Error, Result};
use crate::{diagnostics, source};

/// In a value's first byte, it says that later ones may refer to it.
const IS_SHARED: u8 = 0x80;
const MAX_DEPTH: usize = 8;
/// The file of a function that is not Python's.
const BUILT_IN: &str = "~";
const ROUNDING_NS: i64 = 1000;

pub fn recognises(head: &[u8]) -> bool {
    let unshared: Vec<u8> = head.iter().take(7).map(|byte| byte & !IS_SHARED).collect();
    let is_text = |kind: &u8| b"stuaAzZ".contains(kind);
    matches!(&unshared[..], [b'{', b')', 3, kind, ..] | [b'{', b'(', 3, 0, 0, 0, kind] if is_text(kind))
}

#[derive(Clone)]
enum Object<'a> {
    /// Also what ends a dictionary.
    Null,
    Number(f64),
    Text(&'a [u8]),
    Tuple(Rc<[Object<'a>]>),
    Dictionary(Rc<[(Object<'a>, Object<'a>)]>),
}

struct Marshal<'a> {
    bytes: Cursor<'a>,
    shared: Vec<Object<'a>>,
    /// Python 2 shares only texts, and numbers them apart.
    interned: Vec<Object<'a>>,
}

impl<'a> Marshal<'a> {
    fn length(&mut self, is_short: bool) -> Option<usize> {
        if is_short { self.bytes.u8().map(Into::into) } else { self.bytes.u32()?.try_into().ok() }
    }

    fn text(&mut self, is_short: bool) -> Option<&'a [u8]> {
        self.length(is_short).and_then(|length| self.bytes.bytes(length))
    }

    /// Its digits have 15 bits each, and the lowest comes first.
    fn long_number(&mut self) -> Option<f64> {
        let count = self.bytes.i32()?;
        let digits = (0..count.unsigned_abs()).map(|_| self.bytes.u16()).collect::<Option<Vec<_>>>()?;
        Some(
            digits
                .iter()
                .rev()
                .fold(0.0, |sum, &digit| sum * 32768.0 + f64::from(digit))
                .copysign(count.into()),
        )
    }

    fn object(&mut self, depth: usize) -> Option<Object<'a>> {
        let first = self.bytes.u8().filter(|_| depth < MAX_DEPTH)?;
        let place = (first & IS_SHARED != 0).then_some(self.shared.len());
        self.shared.extend(place.map(|_| Object::Null));
        let object = match first & !IS_SHARED {
            b'0' => Object::Null,
            b'i' => Object::Number(self.bytes.i32()?.into()),
            b'I' => Object::Number(self.bytes.i64()? as f64),
            b'l' => Object::Number(self.long_number()?),
            b'g' => Object::Number(f64::from_bits(self.bytes.u64()?)),
            b'f' => Object::Number(str::from_utf8(self.text(true)?).ok()?.parse().ok()?),
            b's' | b'u' | b'a' | b'A' => Object::Text(self.text(false)?),
            b'z' | b'Z' => Object::Text(self.text(true)?),
            b't' => {
                let text = Object::Text(self.text(false)?);
                self.interned.push(text.clone());
                text
            }
            b'r' => self.length(false).and_then(|at| self.shared.get(at))?.clone(),
            b'R' => self.length(false).and_then(|at| self.interned.get(at))?.clone(),
            kind @ (b'(' | b')' | b'[') => Object::Tuple(
                (0..self.length(kind == b')')?).map(|_| self.object(depth + 1)).collect::<Option<_>>()?,
            ),
            b'{' => {
                let mut entries = Vec::new();
                while let key @ (Object::Tuple(_) | Object::Text(_)) = self.object(depth + 1)? {
                    entries.push((key, self.object(depth + 1)?));
                }
                Object::Dictionary(entries.into())
            }
            _ => return None,
        };
        // A profile shares no more than keys and numbers. Sharing more would let a small file describe a vast one.
        let is_small = match &object {
            Object::Tuple(items) => {
                items.iter().all(|item| !matches!(item, Object::Tuple(_) | Object::Dictionary(_)))
            }
            Object::Dictionary(entries) => entries.is_empty(),
            _ => true,
        };
        place.filter(|_| is_small).into_iter().for_each(|place| self.shared[place] = object.clone());
        Some(object)
    }
}

/// A function's file, line and name.
type Key<'a> = (&'a [u8], u32, &'a [u8]);

fn key_of<'a>(object: &Object<'a>) -> Option<Key<'a>> {
    let Object::Tuple(parts) = object else { return None };
    let [Object::Text(file), Object::Number(line), Object::Text(name)] = parts[..] else { return None };
    Some((file, line as u32, name))
}

/// What views would show it as.
fn shown((file, _, name): Key<'_>) -> (&[u8], &[u8]) {
    (file.rsplit(|byte| b"/\\".contains(byte)).next().unwrap_or_default(), name)
}

fn frame(key: Key<'_>, has_namesakes: bool, writer: &mut TraceWriter) -> FrameId {
    let [file, name] = [key.0, key.2].map(String::from_utf8_lossy);
    if file == BUILT_IN {
        return writer.named_frame(&name);
    }
    let module = writer.module(&Module { role: Some(Module::SCRIPT.into()), ..Module::at(&*file) });
    let name = match (has_namesakes, &*name) {
        (false, _) => name.into(),
        // Every package has an `__init__.py`, whose code begins on its first line.
        (true, "<module>") => format!("<module> of {}", file.rsplit(['/', '\\']).nth(1).unwrap_or_default()),
        (true, _) => format!("{name}:{}", key.1),
    };
    source::frame(writer, Some(module), &name, &file, Some(key.1))
}

fn graph_of(entries: &[(Object<'_>, Object<'_>)], writer: &mut TraceWriter) -> Option<CallGraph> {
    let ns = |seconds: f64| source::whole_ns(seconds * 1e9);
    let mut namesakes = FastMap::<_, usize>::default();
    let keys = entries.iter().map(|(key, _)| key_of(key)).collect::<Option<Vec<_>>>()?;
    keys.iter().for_each(|&key| *namesakes.entry(shown(key)).or_default() += 1);
    let mut graph = CallGraph::default();
    graph.rounding = ROUNDING_NS;
    let function = |&key: &_| (key, graph.function(frame(key, namesakes[&shown(key)] > 1, writer)));
    let functions: FastMap<Key<'_>, usize> = keys.iter().map(function).collect();
    for (key, (_, entry)) in keys.iter().zip(entries) {
        let Object::Tuple(parts) = entry else { return None };
        let [
            _,
            Object::Number(calls),
            Object::Number(own),
            Object::Number(inclusive),
            Object::Dictionary(callers),
        ] = &parts[..]
        else {
            return None;
        };
        graph.add_own(functions[key], ns(*own));
        graph.set_inclusive(functions[key], ns(*inclusive));
        for (caller, call) in callers.iter() {
            let seconds = match call {
                Object::Tuple(parts) if let [.., Object::Number(seconds)] = parts[..] => seconds,
                // `profile` only counts each caller's calls.
                Object::Number(count) => inclusive * count / calls.max(1.0),
                _ => return None,
            };
            if let Some(&caller) = functions.get(&key_of(caller)?) {
                graph.add_call(caller, functions[key], ns(seconds));
            }
        }
    }
    Some(graph)
}

pub fn read(input: &Input, writer: &mut TraceWriter) -> Result<()> {
    let damaged = || Error::Invalid("this Python profile is damaged or cut short".into());
    let bytes = input.read_at_most(0, usize::MAX)?;
    let mut marshal = Marshal { bytes: Cursor::new(&bytes), shared: Vec::new(), interned: Vec::new() };
    let Some(Object::Dictionary(entries)) = marshal.object(0) else { return Err(damaged()) };
    let graph = graph_of(&entries, writer).ok_or_else(damaged)?;
    writer.manifest.source = "pstats".into();
    writer.manifest.records = entries.len() as u64;
    writer.diagnose(&diagnostics::ESTIMATED_STACKS, 1, None);
    let kind = writer.sample_kind(&SampleKind::new(SampleKind::MEASURED, "ns"));
    for (stack, cost) in graph.stacks(writer) {
        writer.push(&Sample { stack, ..Sample::new(0, kind, cost as f64) });
    }
    Ok(())
}

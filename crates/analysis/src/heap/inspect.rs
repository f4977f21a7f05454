//! One object: the path from the roots to it, what else refers to it, and what it refers to.

use std::cmp::Reverse;

use tracewell_base::FastMap;
use tracewell_model::tables::HeapObject;
use tracewell_model::{Column, Id, NameId, Row, StackId, Trace};
use tracewell_query::{Rows, Unit};

use super::objects::{Objects, each_row};
use crate::{Analysis, Error, Result, Selection};

pub const INSPECTED_COLUMNS: &[&str] =
    &["object", "address", "bytes", "retained_bytes", "count", "field", "type"];

/// Which object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Number(u32),
    Address(u64),
    /// Of the objects whose type holds this text, the one that retains most.
    OfType(String),
}

impl Target {
    pub fn parse(text: &str) -> Self {
        let text = text.trim();
        let hex =
            text.strip_prefix("0x").or(text.strip_prefix("0X")).map(|digits| u64::from_str_radix(digits, 16));
        // Chrome writes an object's id as `@123`.
        let address = hex.or(text.strip_prefix('@').map(str::parse)).and_then(std::result::Result::ok);
        address
            .map(Self::Address)
            .or(text.parse().ok().map(Self::Number))
            .unwrap_or_else(|| Self::OfType(text.into()))
    }
}

/// What an object is to the one that is inspected, in the order in which they are listed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tie {
    Owner,
    Itself,
    Referrer,
    Referent,
}

impl Tie {
    fn word(self) -> &'static str {
        match self {
            Self::Owner => "owner",
            Self::Itself => "object",
            Self::Referrer => "referrer",
            Self::Referent => "referent",
        }
    }
}

struct Line {
    tie: Tie,
    object: u32,
    field: Option<NameId>,
    /// How many objects in a row it stands for.
    count: usize,
}

/// How well an object answers to a target, from the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Part,
    /// With or without its namespace.
    WholeName,
    Exact,
}

fn fit_of(name: &str, part: &str) -> Option<Fit> {
    let name = name.to_lowercase();
    let part = part.to_lowercase();
    if name == part || name.ends_with(&format!(".{part}")) {
        Some(Fit::WholeName)
    } else {
        name.contains(&part).then_some(Fit::Part)
    }
}

impl Objects {
    fn choose(&self, analysis: &Analysis, target: &Target) -> Result<u32> {
        let trace = &*analysis.trace;
        let mut best = None;
        let mut fits = FastMap::default();
        each_row(
            trace,
            HeapObject::TABLE,
            ["object", "address", "retained_bytes", "stack"],
            |key, [object, address, retained, stack]| {
                let Some(object) = self.find(object).filter(|_| key == self.key) else { return };
                let fit = match target {
                    Target::Number(number) => (object == *number).then_some(Fit::Exact),
                    Target::Address(wanted) => (address as u64 == *wanted).then_some(Fit::Exact),
                    Target::OfType(part) => {
                        // Lists of types name each as the last frame of its objects' stacks does.
                        let stack = usize::try_from(stack).ok().map(StackId::new);
                        let frame = stack.and_then(|stack| trace.names.walk(stack).next());
                        *fits.entry((self.types[object as usize], frame)).or_insert_with_key(|&(name, _)| {
                            let listed = stack.and_then(|stack| analysis.stack_names(stack).pop());
                            let is_listed = listed == Some(part.as_str());
                            if is_listed { Some(Fit::Exact) } else { fit_of(trace.names.text(name), part) }
                        })
                    }
                };
                best = best.max(fit.map(|fit| (fit, retained, Reverse(object))));
            },
        )?;
        let missing = "the snapshot has no such object; give a number from `report heap_objects`, an address as 0x…, or a type";
        best.map(|(.., Reverse(object))| object).ok_or_else(|| Error::NoMatch(missing.into()))
    }

    /// From the top down to `object`.
    fn path(&self, object: u32) -> Vec<Line> {
        let owners =
            std::iter::successors(self.owner(object), |&below| self.owner(below)).take(self.types.len());
        let line = |tie, object| Line { tie, object, field: None, count: 1 };
        let mut lines: Vec<Line> = [line(Tie::Itself, object)]
            .into_iter()
            .chain(owners.map(|owner| line(Tie::Owner, owner)))
            .collect();
        lines.reverse();
        lines
    }

    /// Makes one line of a list's nodes: owners of one type, each held by the same field of the one before.
    fn shortened(&self, mut path: Vec<Line>) -> Vec<Line> {
        path.dedup_by(|next, run| {
            let is_alike = next.tie == Tie::Owner
                && next.field == run.field
                && self.types[next.object as usize] == self.types[run.object as usize];
            run.count += usize::from(is_alike);
            is_alike
        });
        path
    }

    fn rows_of(&self, trace: &Trace, lines: &[Line]) -> Result<Vec<HeapObject>> {
        let mut wanted: Vec<(usize, usize)> = lines
            .iter()
            .enumerate()
            .map(|(line, found)| (self.first_row + found.object as usize, line))
            .collect();
        wanted.sort_unstable();
        let mut found = Vec::new();
        let mut rest = &wanted[..];
        let mut start = 0;
        for (group, info) in trace.store.groups(HeapObject::TABLE).iter().enumerate() {
            let (here, later) = rest.split_at(rest.partition_point(|&(row, _)| row < start + info.rows));
            rest = later;
            if !here.is_empty() {
                let columns: Vec<Column> =
                    trace.store.read(HeapObject::TABLE, group, &HeapObject::TABLE.all_columns())?.columns;
                found.extend(
                    here.iter().map(|&(row, line)| (line, HeapObject::decode(&columns, row - start))),
                );
            }
            start += info.rows;
        }
        found.sort_unstable_by_key(|&(line, _)| line);
        Ok(found.into_iter().map(|(_, row)| row).collect())
    }
}

impl Analysis {
    fn ties_of(&self, selection: &Selection, target: &Target) -> Result<Vec<(Line, HeapObject)>> {
        let trace = &*self.trace;
        let all = self.snapshots()?;
        let objects = self
            .latest(&all, selection)?
            .ok_or_else(|| Error::NoMatch("there is no heap snapshot here".into()))?;
        let object = objects.choose(self, target)?;

        let mut lines = objects.path(object);
        let on_path: FastMap<u32, usize> =
            lines.iter().enumerate().map(|(line, step)| (step.object, line)).collect();
        let path_length = lines.len();
        objects.each_reference(trace, |source, target, field| {
            if let Some(&line) = on_path.get(&target).filter(|_| objects.owner(target) == Some(source)) {
                lines[line].field = lines[line].field.or(field);
            }
            if target == object {
                lines.push(Line { tie: Tie::Referrer, object: source, field, count: 1 });
            }
            if source == object {
                lines.push(Line { tie: Tie::Referent, object: target, field, count: 1 });
            }
        })?;
        let neighbours = lines.split_off(path_length);
        let mut lines = objects.shortened(lines);
        let path_length = lines.len();
        lines.extend(neighbours);
        let rows = objects.rows_of(trace, &lines)?;
        let mut lines: Vec<(Line, HeapObject)> = lines.into_iter().zip(rows).collect();
        lines[path_length..].sort_by_key(|(line, row)| (line.tie, Reverse(row.retained_bytes)));
        Ok(lines)
    }

    /// `global → app: Object → rows: Rows`.
    pub(crate) fn path_in_words(&self, selection: &Selection, target: &Target) -> Result<String> {
        let names = &self.trace.names;
        let ties = self.ties_of(selection, target)?;
        let path = ties.iter().filter(|(line, _)| matches!(line.tie, Tie::Owner | Tie::Itself));
        let steps = path.map(|(line, object)| {
            let field = line.field.map(|field| format!("{}: ", names.text(field)));
            let count = (line.count > 1).then(|| format!(" ×{}", line.count));
            format!("{}{}{}", field.unwrap_or_default(), names.text(object.r#type), count.unwrap_or_default())
        });
        Ok(steps.collect::<Vec<_>>().join(" → "))
    }

    /// In the latest snapshot of the selection.
    pub fn inspect(&self, selection: &Selection, target: &Target) -> Result<Rows> {
        let ties = self.ties_of(selection, target)?;
        let lines = || ties.iter().map(|(line, _)| line);
        let objects = || ties.iter().map(|(_, object)| object);
        let names = &self.trace.names;
        let role = "`owner` on the path from the roots, `object` itself, `referrer` if it refers to that, or `referent`.";
        let counts = lines().map(|line| Some(line.count).filter(|&count| count > 1));
        Ok(Rows::default()
            .with("role", role, lines().map(|line| Some(line.tie.word())))
            .with_numbers(
                "object",
                Unit::Identifier,
                "Its number within the snapshot.",
                lines().map(|line| Some(line.object)),
            )
            .with("type", "Its type.", objects().map(|object| Some(names.text(object.r#type))))
            .with(
                "field",
                "The field that holds the reference.",
                lines().map(|line| Some(names.text(line.field?))),
            )
            .with_numbers("count", Unit::Count, "How many owners of this type follow one another.", counts)
            .with("address", "Where it lay; for JavaScript, its id.", objects().map(|object| object.address))
            .with_numbers("bytes", Unit::Bytes, "Its own size.", objects().map(|object| Some(object.bytes)))
            .with_numbers(
                "retained_bytes",
                Unit::Bytes,
                "What would be freed with it.",
                objects().map(|object| Some(object.retained_bytes)),
            )
            .with(
                "reachable",
                "Whether a root keeps it alive.",
                objects().map(|object| Some(object.reachable)),
            ))
    }
}

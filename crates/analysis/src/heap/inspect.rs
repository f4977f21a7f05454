//! One object: the path from the roots to it, what else refers to it, and what it refers to.

use tracewell_base::FastMap;
use tracewell_model::tables::HeapObject;
use tracewell_model::{Column, Id, NameId, Row, StackId, Trace};

use super::{Objects, each_row};
use crate::{Analysis, Error, Result, Rows, Selection};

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

struct Line {
    role: &'static str,
    object: u32,
    field: Option<NameId>,
    /// How many objects in a row it stands for.
    count: usize,
}

/// 2 if `part` is the whole of a type's name, with or without its namespace; 1 if it is in it; else 0.
fn fit_of(name: &str, part: &str) -> u8 {
    let (name, part) = (name.to_lowercase(), part.to_lowercase());
    u8::from(name.contains(&part)) + u8::from(name.ends_with(&format!(".{part}")) || name == part)
}

impl Objects {
    fn choose(&self, analysis: &Analysis, target: &Target) -> Result<u32> {
        let (trace, mut best, mut fits) = (&*analysis.trace, None, FastMap::default());
        each_row(
            trace,
            HeapObject::TABLE,
            ["object", "address", "retained_bytes", "stack"],
            |key, [object, address, retained, stack]| {
                let Some(object) = self.find(object).filter(|_| key == self.key) else { return };
                let fit = match target {
                    Target::Number(number) => u8::from(object == *number),
                    Target::Address(wanted) => u8::from(address as u64 == *wanted),
                    Target::OfType(part) => {
                        // Lists of types name each as the last frame of its objects' stacks does.
                        let stack = usize::try_from(stack).ok().map(StackId::new);
                        let frame = stack.and_then(|stack| trace.names.walk(stack).next());
                        *fits.entry((self.types[object as usize], frame)).or_insert_with_key(|&(name, _)| {
                            let listed = stack.and_then(|stack| analysis.stack_names(stack).pop());
                            let is_listed = listed == Some(part.as_str());
                            if is_listed { 3 } else { fit_of(trace.names.text(name), part) }
                        })
                    }
                };
                best = best.max((fit > 0).then_some((fit, retained, std::cmp::Reverse(object))));
            },
        )?;
        let missing = "the snapshot has no such object; give a number from `report heap_objects`, an address as 0x…, or a type";
        best.map(|(.., object)| object.0).ok_or_else(|| Error::NoMatch(missing.into()))
    }

    /// From the top down to `object`. A run of one type, such as a list's nodes, is one line.
    fn path(&self, object: u32) -> Vec<Line> {
        let mut lines = vec![Line { role: "object", object, field: None, count: 1 }];
        for owner in
            std::iter::successors(self.owner(object), |&below| self.owner(below)).take(self.types.len())
        {
            match lines.last_mut() {
                Some(run)
                    if run.role == "owner"
                        && self.types[run.object as usize] == self.types[owner as usize] =>
                {
                    (run.object, run.count) = (owner, run.count + 1)
                }
                _ => lines.push(Line { role: "owner", object: owner, field: None, count: 1 }),
            }
        }
        lines.reverse();
        lines
    }

    fn rows_of(&self, trace: &Trace, lines: &[Line]) -> Result<Vec<HeapObject>> {
        let mut wanted: Vec<(usize, usize)> = lines
            .iter()
            .enumerate()
            .map(|(line, found)| (self.first_row + found.object as usize, line))
            .collect();
        wanted.sort_unstable();
        let (mut found, mut rest, mut start) = (Vec::new(), &wanted[..], 0);
        for (group, info) in trace.store.groups(HeapObject::TABLE).iter().enumerate() {
            let here;
            (here, rest) = rest.split_at(rest.partition_point(|&(row, _)| row < start + info.rows));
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
    /// In the latest snapshot of the selection.
    pub fn inspect(&self, selection: &Selection, target: &Target) -> Result<Rows> {
        let (trace, all) = (&*self.trace, self.snapshots()?);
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
            let ends = [("referrer", target, source), ("referent", source, target)];
            let others = ends.into_iter().filter(|&(_, own, _)| own == object);
            lines.extend(others.map(|(role, _, object)| Line { role, object, field, count: 1 }));
        })?;
        let rows = objects.rows_of(trace, &lines)?;
        let mut lines: Vec<(Line, HeapObject)> = lines.into_iter().zip(rows).collect();
        lines[path_length..]
            .sort_by_key(|(line, row)| (line.role == "referent", std::cmp::Reverse(row.retained_bytes)));

        let (lines, names) = (|| lines.iter(), &trace.names);
        let role = "`owner` on the path from the roots, `object` itself, `referrer` if it refers to that, or `referent`.";
        Ok(Rows::default()
            .with("role", role, lines().map(|(line, _)| Some(line.role)))
            .with("object", "Its number within the snapshot.", lines().map(|(line, _)| Some(line.object)))
            .with("type", "Its type.", lines().map(|(_, row)| Some(names.text(row.r#type))))
            .with(
                "field",
                "The field that holds the reference.",
                lines().map(|(line, _)| Some(names.text(line.field?))),
            )
            .with(
                "count",
                "How many owners of this type follow one another.",
                lines().map(|(line, _)| Some(line.count).filter(|&count| count > 1)),
            )
            .with("address", "Where it lay; for JavaScript, its id.", lines().map(|(_, row)| row.address))
            .with("bytes", "Its own size.", lines().map(|(_, row)| Some(row.bytes)))
            .with(
                "retained_bytes",
                "What would be freed with it.",
                lines().map(|(_, row)| Some(row.retained_bytes)),
            )
            .with("reachable", "Whether a root keeps it alive.", lines().map(|(_, row)| Some(row.reachable))))
    }
}

//! What holds most of a heap.

use tracewell_model::Row;
use tracewell_model::tables::HeapObject;
use tracewell_query::{Rows, Unit};

use super::objects::each_row;
use crate::stacks::{Arrangement, StackSource};
use crate::views::heap::HEAP_RETAINED;
use crate::{Analysis, Result, Selection};

pub const TYPE_COLUMNS: &[&str] = &["count", "bytes", "retained_bytes", "retained_percent", "type"];

pub(crate) struct Retainer<'a> {
    pub object: u32,
    pub type_name: &'a str,
    pub bytes: f64,
    pub share: f64,
    /// Whether most of that is other objects.
    pub is_collection: bool,
}

/// An object that may retain over half of its heap. The innermost sorts first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Large {
    retained: i64,
    object: u32,
    bytes: i64,
}

/// A group of roots, such as `[static vars]` or `(GC roots)`.
fn is_group(type_name: &str, bytes: i64) -> bool {
    bytes == 0 || type_name.starts_with('[')
}

impl Analysis {
    /// The innermost object that retains over half of the latest snapshot; in a list, its head.
    pub(crate) fn main_retainer(&self, selection: &Selection) -> Result<Option<Retainer<'_>>> {
        let all = self.snapshots()?;
        let Some(objects) = self.latest(&all, selection)? else { return Ok(None) };
        let mut total = 0;
        let mut large = Vec::new();
        each_row(
            &self.trace,
            HeapObject::TABLE,
            ["object", "bytes", "retained_bytes"],
            |key, [object, bytes, retained]| {
                if let Some(object) =
                    objects.find(object).filter(|_| key == objects.key && retained > total / 2)
                {
                    total = total.max(retained);
                    large.push(Large { retained, object, bytes });
                }
            },
        )?;
        let name = |object: u32| self.trace.names.text(objects.types[object as usize]);
        large.retain(|large| large.retained > total / 2 && !is_group(name(large.object), large.bytes));
        large.sort_unstable();
        let head = large.first().and_then(|innermost| {
            large.iter().take_while(|next| name(next.object) == name(innermost.object)).last()
        });
        Ok(head.map(|&Large { retained, object, bytes }| Retainer {
            object,
            type_name: name(object),
            bytes: retained as f64,
            share: retained as f64 / total as f64,
            is_collection: bytes < retained / 2,
        }))
    }

    /// A row for each type, the one whose objects retain most first.
    pub fn heap_types(&self, selection: &Selection) -> Result<Rows> {
        let source =
            StackSource { view: &HEAP_RETAINED, selection: selection.clone(), ..StackSource::default() };
        let tree = self.stacks(&source)?.arranged(&Arrangement::default())?.tree;
        let mut types = tree.by_name();
        types.retain(|row| !is_group(tree.name(row.name), row.exc.metric as i64));
        types.sort_by(|a, b| b.inc.metric.total_cmp(&a.inc.metric));
        let types = || types.iter();
        let retained =
            "What its objects retain. Those that only several of them keep alive together are not counted.";
        Ok(Rows::default()
            .with("type", "The type, after its assembly.", types().map(|row| Some(tree.name(row.name))))
            .with_numbers(
                "count",
                Unit::Count,
                "How many objects it has.",
                types().map(|row| Some(row.exc.count.round())),
            )
            .with_numbers(
                "bytes",
                Unit::Bytes,
                "Their own size.",
                types().map(|row| Some(row.exc.metric.round())),
            )
            .with_numbers(
                "retained_bytes",
                Unit::Bytes,
                retained,
                types().map(|row| Some(row.inc.metric.round())),
            )
            .with_numbers(
                "retained_percent",
                Unit::Percent,
                "That as a share of the heap.",
                types().map(|row| Some(100.0 * row.inc.metric / tree.total.metric)),
            ))
    }
}

//! A large table's filters and sums run in our scans, and a small one's in SQLite. Both must give the same.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fastrand::Rng;
use tracewell_model::{Batch, Column, NULL, TimeRange};
use tracewell_query::sql::{self, Catalog, Table};
use tracewell_query::{Field, Relation, Result, Role, Rows, Scan, Unit, distinct_labels};

use crate::{lines, names, stacks};

const ROWS: usize = 240;
const GROUP_ROWS: usize = 32;

/// Rows in many groups, which count their reads.
struct InGroups {
    rows: Rows,
    reads: AtomicUsize,
}

impl Relation for InGroups {
    fn fields(&self) -> &[Field] {
        self.rows.fields()
    }

    fn row_count(&self) -> usize {
        ROWS
    }

    fn groups(&self, range: TimeRange) -> Vec<usize> {
        let reaches = |group: &usize| {
            let first_ns = (10 * group * GROUP_ROWS) as i64;
            range.overlaps(first_ns, first_ns + 10 * GROUP_ROWS as i64 + 50)
        };
        (0..ROWS.div_ceil(GROUP_ROWS)).filter(reaches).collect()
    }

    fn read(&self, group: usize, fields: &[usize]) -> Result<Batch> {
        self.reads.fetch_add(1, Relaxed);
        let rows: Vec<usize> = (group * GROUP_ROWS..ROWS.min((group + 1) * GROUP_ROWS)).collect();
        self.rows.take(&rows).read(0, fields)
    }
}

fn loaves(random: &mut Rng) -> Arc<InGroups> {
    let mut numbers = |range: std::ops::Range<i64>| -> Vec<Option<i64>> {
        (0..ROWS).map(|_| (random.u8(..8) > 0).then(|| random.i64(range.clone()))).collect()
    };
    let quarters = |all: Vec<Option<i64>>| all.into_iter().map(|number| Some(number? as f64 / 4.0));
    let mut rows = Rows::default()
        .with_numbers("put_in", Unit::Time, "", (0..ROWS as i64).map(|row| Some(10 * row)))
        .in_role(Role::Start)
        .with_numbers("baked", Unit::Duration, "", numbers(0..50))
        .in_role(Role::Length)
        .with_numbers("tray", Unit::Identifier, "", numbers(0..5))
        .with_numbers("count", Unit::Count, "", numbers(-9..9))
        .with_numbers("grams", Unit::Count, "", numbers(0..900).into_iter().map(|grams| Some(grams? as f64)))
        .with_numbers("price", Unit::Count, "", quarters(numbers(0..40)))
        .with_numbers("huge", Unit::Count, "", numbers(1 << 53..1 << 54))
        .with("sold", "", numbers(0..2).into_iter().map(|sold| Some(sold? == 1)))
        .with("note", "", numbers(0..3).into_iter().map(|note| Some(["", "7", "it's"][note? as usize])));
    let ovens = numbers(0..4).into_iter().map(|oven| Some(["East", "east", "West", "1"][oven? as usize]));
    let (kind, ovens) = distinct_labels(ovens);
    rows.push(Field::new("oven", "", kind), Column::Int(ovens.into()));
    let steps = numbers(0..3).into_iter().map(|stack| stack.unwrap_or(NULL)).collect();
    rows.push(Field::new("steps", "", stacks()).in_role(Role::Stack), Column::Int(steps));
    Arc::new(InGroups { rows, reads: AtomicUsize::new(0) })
}

struct Bakery {
    scan: Scan,
    is_small: bool,
}

impl Catalog for Bakery {
    fn names(&self) -> Vec<String> {
        vec!["loaves".into()]
    }

    fn open(&self, _: &str) -> Result<Table> {
        Ok(Table { scan: self.scan.clone(), is_small: self.is_small })
    }

    fn hint(&self) -> &str {
        ""
    }
}

fn answer(scan: &Scan, is_small: bool, query: &str) -> std::result::Result<Vec<String>, String> {
    let answer = sql::run(Arc::new(Bakery { scan: scan.clone(), is_small }), query);
    let rows = answer.map_err(|error| error.to_string())?.rows;
    let units: Vec<_> = rows.fields().iter().map(|field| (field.unit(), field.role)).collect();
    Ok([vec![format!("{:?} {units:?}", names(&rows))], lines(&rows)].concat())
}

const KEYS: &[&str] = &[
    "oven",
    "tray",
    "sold",
    "note",
    "steps",
    "l.tray",
    "\"oven\"",
    "[count]",
    "lower(oven)",
    "tray % 2",
    "put_in / 500",
    "stack_leaf(steps)",
    "price",
    "case when grams > 400 and sold then 1 end",
];
const MEASURED: &[&str] = &[
    "grams",
    "baked",
    "price",
    "count",
    "huge",
    "put_in",
    "l.GRAMS",
    "sold",
    "oven",
    "grams / 3",
    "distinct tray",
];
const FUNCTIONS: &[&str] = &["sum", "total", "avg", "min", "max", "count", "COUNT"];
const OTHER_AGGREGATES: &[&str] = &[
    "count(*)",
    "count()",
    "count(1)",
    "count(*) * 2",
    "sum(grams) / count(*)",
    "sum(price) / 2",
    "percentile(grams, 50)",
    "count(*) filter (where sold)",
    "max(min(grams), 5)",
    "length(group_concat(tray))",
];
const TERMS: &[&str] = &[
    "put_in >= 300",
    "put_in < 1500.5",
    "put_in > 1e3",
    "put_in = 40",
    "put_in = 40.5",
    "put_in != 20",
    "put_in <= 2*(500+5)",
    "put_in between 95 and 2000",
    "put_in not between 95 and 900",
    "baked between 5 and 20",
    "l.put_in > -1",
    "put_in > 1/0",
    "tray = 2",
    "tray <> 2",
    "tray == '2'",
    "tray in (1, 3)",
    "2 < tray",
    "tray = 1 = 0",
    "tray is null",
    "price > 2.25",
    "huge > 13510798882111488.0",
    "sold",
    "sold = 1",
    "not sold = 1",
    "oven = 'East'",
    "oven > 'East'",
    "oven = 1",
    "oven = 'east' collate nocase",
    "oven like 'e%'",
    "oven != 'We''st'",
    "note = 7",
    "note = 'it''s'",
    "stack_has(steps, 'KNEAD')",
    "not stack_has(steps, 'rest')",
    "stack_has(steps, oven)",
    "(tray = 1 or sold)",
    "tray is not distinct from 3",
    "count < 0 /* and tray = 1 */",
    "case when tray = 1 and sold then 0 else 1 end",
];

fn query(random: &mut Rng) -> String {
    let mut some = |all: &[&str], counts: std::ops::Range<usize>| -> Vec<String> {
        (0..random.usize(counts)).map(|_| all[random.usize(..all.len())].into()).collect()
    };
    let keys = some(KEYS, 0..3);
    let terms = some(TERMS, 0..4);
    let calls = some(FUNCTIONS, 1..3).into_iter().zip(some(MEASURED, 2..3));
    let mut columns = keys.clone();
    columns.extend(calls.map(|(function, column)| format!("{function}({column})")));
    columns.extend(some(OTHER_AGGREGATES, 0..2));

    let joint = if random.u8(..8) == 0 { " or " } else { " and " };
    let condition = if terms.is_empty() { String::new() } else { format!("where {}", terms.join(joint)) };
    let groups = if keys.is_empty() { String::new() } else { format!("group by {}", keys.join(", ")) };
    let (columns, from) =
        (columns.join(", "), format!("from loaves {} {condition}", ["l", "as l"][random.usize(..2)]));
    match random.u8(..8) {
        0 => format!("select put_in, oven, steps {from} order by put_in"),
        1 => format!("select distinct oven, tray {from} order by 1, 2;"),
        2 => format!("select {columns}, sum(grams) as grams {from} {groups} order by grams desc, 1 limit 5"),
        3 => format!("select {columns} {from} {groups} having count(*) > 3 and max(baked) > 10 -- end"),
        _ => format!("SELECT {columns} {from} {groups}"),
    }
}

#[test]
fn random_queries_give_what_sqlite_alone_gives() {
    let mut random = Rng::with_seed(20);
    let whole = Scan::new(loaves(&mut random));
    let mut part = whole.clone();
    part.keep_within(TimeRange { from_ns: 333, to_ns: 1777 });
    let mut with_rows = 0;
    for round in 0..600 {
        let query = query(&mut random);
        let scan = if round % 3 == 0 { &part } else { &whole };
        let expected = answer(scan, true, &query);
        assert_eq!(answer(scan, false, &query), expected, "{query}");
        with_rows += usize::from(expected.is_ok_and(|lines| lines.len() > 1));
    }
    assert!(with_rows > 400, "only {with_rows} queries gave rows");
}

#[test]
fn a_sum_over_a_range_reads_its_groups_once() {
    let loaves = loaves(&mut Rng::with_seed(1));
    let query = "select oven, sum(grams) from loaves where put_in between 400 and 600 group by 1";
    answer(&Scan::new(loaves.clone()), false, query).unwrap();
    assert_eq!(loaves.reads.load(Relaxed), 1);
}

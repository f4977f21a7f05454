//! Writes a `.gcdump` for the heap benchmark: `heap FILE OBJECTS`.
//!
//! It is a server's cache. Each entry is in a table and in a linked list, and holds a session, which holds a string
//! and a buffer and refers to two other sessions at random.

use tracewell_formats::heap::gcdump::{Origin, encode};
use tracewell_formats::heap::{HeapType, Snapshot};

const SESSION_TYPES: u32 = 8;
const PARTS: u32 = 4;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [file, objects] = &std::env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: heap FILE OBJECTS".into());
    };
    let mut snapshot = Snapshot::new(0);
    let mut random = fastrand::Rng::with_seed(1);
    let entries = objects.parse::<u32>()? / PARTS;
    let names = ["[.NET Roots]", "Entry[]", "Entry", "System.String", "System.Byte[]"].map(String::from);
    let names = names.into_iter().chain((0..SESSION_TYPES).map(|kind| format!("Session{kind}")));
    snapshot.types = names.map(|name| HeapType { name, ..HeapType::default() }).collect();
    let mut add = |kind, bytes, targets: &[u32]| {
        targets.iter().for_each(|&target| snapshot.graph.refer_to(target));
        snapshot.addresses.push(0x7F00_0000_0000 + 64 * snapshot.bytes.len() as u64);
        snapshot.end_object(kind, bytes);
    };
    let entry = |index: u32| 2 + PARTS * (index % entries);
    let mut table: Vec<u32> = (0..entries).map(entry).collect();
    random.shuffle(&mut table);
    add(0, 0, &[1]);
    add(1, 8 * i64::from(entries), &table);
    for index in 0..entries {
        let [first, second] = [(); 2].map(|()| entry(random.u32(..entries)) + 1);
        add(2, 40, &[entry(index + 1), entry(index + entries - 1), entry(index) + 1]);
        add(5 + random.u32(..SESSION_TYPES), 64, &[entry(index) + 2, entry(index) + 3, first, second]);
        add(3, random.i64(24..200), &[]);
        add(4, random.i64(24..4000), &[]);
    }
    Ok(std::fs::write(file, encode(&snapshot, &Origin::default())?)?)
}

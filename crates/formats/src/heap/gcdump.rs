//! `.gcdump`: the heap snapshots of PerfView, dotnet-gcdump and Visual Studio.

use tracewell_base::{Cursor, Input};
use tracewell_model::TraceWriter;
use tracewell_model::tables::Process;

use super::serialized::{END, NULL, Stream, Versions, Writer, varint};
use super::{HeapType, Snapshot};
use crate::diagnostics;
use crate::error::{Error, Result};

const SIGNATURE: &str = "!FastSerialization.1";
const DUMP: Versions = Versions { own: 10, reader: 8 };
/// The format counts hundreds of nanoseconds from the year 1.
const UNIX_EPOCH_TICKS: i64 = 621_355_968_000_000_000;
/// Its offsets have 32 bits.
const MAX_BYTES: u64 = u32::MAX as u64;

/// Whose heap it is.
#[derive(Default)]
pub struct Origin {
    pub unix_ns: Option<i64>,
    pub machine: String,
    pub process: String,
    pub pid: Option<u32>,
}

/// Old `.netperf` files begin alike, so the name of the first type decides.
pub fn recognises(head: &[u8]) -> bool {
    head.get(4..).is_some_and(|rest| rest.starts_with(SIGNATURE.as_bytes()))
        && head.windows(10).take(128).any(|name| name == b"GCHeapDump")
}

pub fn read(input: &Input, writer: &mut TraceWriter) -> Result<()> {
    if input.len() > MAX_BYTES {
        return Err(Error::Invalid("a .gcdump over the limit of 4 GiB cannot be read".into()));
    }
    let bytes = input.read_at_most(0, usize::MAX)?;
    let mut stream = Stream::new(&bytes);
    let damaged = |stream: &Stream<'_>| {
        Error::Invalid(format!("this .gcdump is cut short or damaged at offset {}", stream.offset()))
    };
    let versions = stream.string().and_then(|_| stream.begin()?).ok_or_else(|| damaged(&stream))?;
    if versions.own < DUMP.reader || versions.reader > DUMP.own {
        return Err(Error::Invalid(format!(
            "this .gcdump is of version {}, and 8 to 10 can be read",
            versions.own
        )));
    }
    let mut snapshot = read_graph(&mut stream).ok_or_else(|| damaged(&stream))?;
    let origin = read_rest(&mut stream, versions, &mut snapshot).unwrap_or_else(|| {
        writer.diagnose_with(&diagnostics::CUT_SHORT, None, || {
            format!("at offset {}; if it is a sampled snapshot, its sizes are not scaled up", stream.offset())
        });
        Origin::default()
    });
    drop(bytes);

    origin.write(snapshot, writer)
}

impl Origin {
    pub fn write(self, snapshot: Snapshot, writer: &mut TraceWriter) -> Result<()> {
        let known = |text: String| Some(text).filter(|text| !text.is_empty());
        let manifest = &mut writer.manifest;
        (manifest.source, manifest.origin_unix_ns, manifest.machine.name) =
            ("gcdump".into(), self.unix_ns, known(self.machine));
        let process =
            writer.add_process(Process { pid: self.pid, name: known(self.process), ..Process::default() });
        snapshot.write(0, process, writer)
    }
}

/// Up to the addresses.
fn read_graph(stream: &mut Stream<'_>) -> Option<Snapshot> {
    let versions = stream.begin()??;
    let mut snapshot = Snapshot::new(stream.rest.skip(8)?.u32()?);
    let mut usual_sizes = Vec::new();
    for _ in 0..stream.count(12)? {
        let name = stream.string()?;
        usual_sizes.push(stream.rest.i32()?);
        snapshot.types.push(HeapType { name, module: Some(stream.string()?), scale: None });
    }
    let offsets = stream.count(4).and_then(|count| stream.rest.bytes(4 * count))?;
    let records = stream.count(1).and_then(|length| stream.rest.bytes(length))?;
    for (object, offset) in offsets.as_chunks().0.iter().enumerate() {
        let record = &mut Cursor::new(records.get(u32::from_le_bytes(*offset) as usize..)?);
        let code = varint(record)?;
        let bytes = if code & 1 == 1 { varint(record)? } else { *usual_sizes.get(code as usize >> 1)? };
        for _ in 0..varint(record)? {
            snapshot.graph.refer_to((object as u32).wrapping_add_signed(varint(record)?));
        }
        snapshot.end_object(code as u32 >> 1, bytes.into());
        // Objects that all pointed at one long record would fill the memory from a small file.
        (snapshot.graph.reference_count() <= records.len()).then_some(())?;
    }
    if versions.reader >= 1 {
        name_deferred_types(stream, &mut snapshot.types)?;
    }
    Some(snapshot)
}

/// .NET Native leaves a type's name to its PDB, and gives a number in its place.
fn name_deferred_types(stream: &mut Stream<'_>, types: &mut [HeapType]) -> Option<()> {
    stream.rest.skip(4)?;
    for index in 0..stream.count(9)? {
        let id = stream.rest.i32()?;
        if stream.begin()?.is_some() {
            stream.string().and_then(|_| stream.rest.skip(24).map(drop))?;
            stream.string().and_then(|_| stream.rest.skip(20).map(drop))?;
            stream.end()?;
        }
        let suffix = stream.string()?;
        if let Some(unnamed) = types.get_mut(index).filter(|kind| kind.name.is_empty()) {
            unnamed.name = format!("TypeID({id:#x}){suffix}");
        }
    }
    stream.end()
}

fn read_rest(stream: &mut Stream<'_>, versions: Versions, snapshot: &mut Snapshot) -> Option<Origin> {
    let addresses = stream.count(8).and_then(|count| stream.rest.bytes(8 * count))?;
    snapshot.addresses = addresses.as_chunks().0.iter().map(|address| u64::from_le_bytes(*address)).collect();
    stream.end()?;
    if versions.own == 8 {
        return Some(Origin::default());
    }
    stream.rest.skip(9)?;
    if stream.begin()?.is_some() {
        stream.end()?;
    }
    if stream.begin()?.is_some() {
        stream.rest.skip(8)?;
        for _ in 0..stream.count(1)? {
            let segment = stream.begin()??;
            stream.rest.skip(if segment.own >= 1 { 56 } else { 48 })?;
            stream.end()?;
        }
        stream.end()?;
    }
    let _log = stream.string()?;
    let ticks = stream.rest.i64()?;
    let unix_ns = ticks
        .checked_sub(UNIX_EPOCH_TICKS)
        .filter(|&ticks| ticks > 0)
        .and_then(|ticks| ticks.checked_mul(100));
    let machine = stream.string()?;
    let process = stream.string()?;
    let pid = stream.rest.u32()?;
    stream.rest.skip(16)?;
    for index in 0..stream.count(4)? {
        let scale = stream.float()?;
        if let Some(kind) = snapshot.types.get_mut(index) {
            kind.scale =
                Some(f64::from(scale)).filter(|scale| scale.is_finite() && *scale > 0.0 && *scale != 1.0);
        }
    }
    Some(Origin { unix_ns, machine, process, pid: Some(pid).filter(|&pid| pid != 0) })
}

/// The file's bytes.
pub fn encode(snapshot: &Snapshot, origin: &Origin) -> Result<Vec<u8>> {
    // The format keeps type 0, and the record at offset 0, for objects that were never defined.
    let mut records = Writer::default();
    let mut offsets = Writer::default();
    records.varint(0).varint(0);
    for (object, (&kind, &bytes)) in snapshot.object_types.iter().zip(&snapshot.bytes).enumerate() {
        let targets = snapshot.graph.targets(object as u32);
        offsets.i32(records.0.len() as i32);
        records
            .varint((kind as i32 + 1) << 1 | 1)
            .varint(bytes.try_into().unwrap_or(i32::MAX))
            .varint(targets.len() as i32);
        targets.iter().for_each(|&target| _ = records.varint(target as i32 - object as i32));
    }

    let mut out = Writer::default();
    let objects = snapshot.bytes.len();
    out.string(SIGNATURE)
        .begin("GCHeapDump", DUMP)
        .begin("Graphs.MemoryGraph", Versions { own: 1, reader: 0 });
    out.i64(snapshot.bytes.iter().sum()).i32(snapshot.graph.root as i32).i32(snapshot.types.len() as i32 + 1);
    out.string("UNDEFINED").i32(0).i32(-1);
    for kind in &snapshot.types {
        out.string(&kind.name).i32(-1);
        match &kind.module {
            Some(module) => out.string(module),
            None => out.i32(-1),
        };
    }
    out.i32(objects as i32)
        .bytes(&offsets.0)
        .i32(records.0.len() as i32)
        .bytes(&records.0)
        .i32(objects as i32);
    (0..objects)
        .for_each(|object| _ = out.i64(snapshot.addresses.get(object).map_or(0, |&address| address as i64)));
    let is_64_bit = [8, 1];
    let one = 1f32.to_le_bytes();
    out.bytes(&is_64_bit).bytes(&[END, 1]).bytes(&one).bytes(&one).bytes(&[NULL, NULL]).string("");
    out.i64(origin.unix_ns.map_or(0, |unix_ns| unix_ns / 100 + UNIX_EPOCH_TICKS));
    out.string(&origin.machine).string(&origin.process).i32(origin.pid.unwrap_or(0) as i32).i64(0).i64(0);
    let is_sampled = snapshot.types.iter().any(|kind| kind.scale.is_some());
    let scales =
        [None].into_iter().chain(snapshot.types.iter().map(|kind| kind.scale)).filter(|_| is_sampled);
    out.i32(scales.clone().count() as i32);
    scales.for_each(|scale| _ = out.bytes(&(scale.unwrap_or(1.0) as f32).to_le_bytes()));
    out.bytes(&[END, END]);
    // An empty table of forward references, where that is, and where that is said.
    let table = out.0.len() as i32;
    out.i32(0).i32(table).i32(table.wrapping_add(4));
    match out.0.len() <= i32::MAX as usize {
        true => Ok(out.0),
        false => {
            Err(Error::Invalid("this heap is over a .gcdump's limit of 2 GiB; save it as a .twl".into()))
        }
    }
}

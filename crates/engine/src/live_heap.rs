//! A running .NET process's heap, as a snapshot file.

use std::io::Write;
use std::path::Path;

use tracewell_base::{FastMap, Progress};
use tracewell_dotnet::heap::{Root, Walk};
use tracewell_formats::heap::gcdump::{self, Origin};
use tracewell_formats::heap::{HeapType, Snapshot};
use tracewell_model::TraceWriter;

use crate::error::{InFile, Result};

/// The groups of roots, which come after the objects and have PerfView's names. The first is the top.
struct Groups {
    first: u32,
    all: Vec<(String, Vec<u32>)>,
    numbers: FastMap<String, usize>,
}

impl Groups {
    fn add(&mut self, path: &[&str], object: u32) {
        let group = path.iter().fold(0, |parent, &name| {
            *self.numbers.entry_ref(name).or_insert_with(|| {
                let number = self.all.len();
                self.all[parent].1.push(self.first + number as u32);
                self.all.push((name.into(), Vec::new()));
                number
            })
        });
        self.all[group].1.push(object);
    }
}

fn snapshot(walk: &Walk) -> Snapshot {
    let numbers: FastMap<u64, u32> = walk.objects.iter().map(|object| object.address).zip(0..).collect();
    let mut dependents: FastMap<u64, Vec<u64>> = FastMap::default();
    walk.dependents.iter().for_each(|&(key, value)| dependents.entry(key).or_default().push(value));
    let mut snapshot = Snapshot::new(walk.objects.len() as u32);
    let mut types = FastMap::default();
    let mut references = walk.references.iter();
    for object in &walk.objects {
        let targets = references
            .by_ref()
            .take(object.reference_count as usize)
            .chain(dependents.get(&object.address).into_iter().flatten());
        // Literals and other frozen objects lie outside the collected heap.
        targets
            .filter_map(|address| numbers.get(address))
            .for_each(|&target| snapshot.graph.refer_to(target));
        let type_index = *types.entry(object.type_id).or_insert_with(|| {
            let known = walk.types.get(&object.type_id).filter(|(name, _)| !name.is_empty());
            let name =
                known.map_or_else(|| format!("TypeID({:#x})", object.type_id), |(name, _)| name.clone());
            snapshot.types.push(HeapType {
                name,
                module: known.and_then(|(_, module)| walk.modules.get(module).cloned()),
                scale: None,
            });
            snapshot.types.len() as u32 - 1
        });
        snapshot.end_object(type_index, object.bytes as i64);
        snapshot.addresses.push(object.address);
    }

    let mut groups = Groups {
        first: snapshot.graph.root,
        all: vec![("[.NET Roots]".into(), Vec::new())],
        numbers: FastMap::default(),
    };
    for (root, &object) in walk.roots.iter().filter_map(|(root, address)| Some((root, numbers.get(address)?)))
    {
        match root {
            Root::Static(field) => groups.add(&["[static vars]", &format!("[static var {field}]")], object),
            Root::Local => groups.add(&["[local vars]"], object),
            Root::Finalizer => groups.add(&["[other roots]", "[finalizer Handles]"], object),
            Root::Handle => groups.add(&["[other roots]", "[strong Handles]"], object),
            Root::Other => groups.add(&["[other roots]", "[other Handles]"], object),
        }
    }
    for (name, members) in groups.all {
        members.into_iter().for_each(|member| snapshot.graph.refer_to(member));
        snapshot.types.push(HeapType { name, ..HeapType::default() });
        snapshot.end_object(snapshot.types.len() as u32 - 1, 0);
    }
    snapshot
}

/// A name that ends in `.twl` gives that, and any other a `.gcdump`.
pub fn save_live_heap(pid: u32, path: &Path, progress: &Progress) -> Result<()> {
    progress.begin("Walking the heap", 0);
    let snapshot = snapshot(&tracewell_dotnet::heap::walk(pid).in_file(path.display())?);
    let origin = Origin {
        unix_ns: std::time::UNIX_EPOCH.elapsed().ok().map(|since| since.as_nanos() as i64),
        machine: gethostname::gethostname().to_string_lossy().into(),
        process: std::fs::read_to_string(format!("/proc/{pid}/comm")).unwrap_or_default().trim().into(),
        pid: Some(pid),
    };
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("twl")) {
        let mut writer = TraceWriter::default();
        origin.write(snapshot, &mut writer).in_file(path.display())?;
        return tracewell_store::save(writer, path, progress).map(drop).in_file(path.display());
    }
    let bytes = gcdump::encode(&snapshot, &origin).in_file(path.display())?;
    tracewell_base::write_atomically(path, |file| file.write_all(&bytes)).in_file(path.display())
}

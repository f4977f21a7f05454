//! Names a trace's frames from symbol files. Symbols can come at any time, and never change a stack's id.

mod heat;
mod places;

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use rayon::prelude::*;
use tracewell_base::{FastMap, Progress};
use tracewell_model::tables::{FrameSymbol, Method, Module, Name};
use tracewell_model::{FrameId, Id, IdVec, ModuleId, NameId, Names, Trace};
pub use tracewell_symbols::{Attempt, Source};
use tracewell_symbols::{
    Binary, KernelPlace, MICROSOFT_SERVER, PdbId, Place, Search, SourcePath, Store, parse_symbol_path,
};

use crate::cache;
use heat::heat;
pub use places::SymbolOptions;
use places::{archived_pdbs, folders_beside};

/// How the look-up went for one module.
#[derive(Clone, Debug)]
pub struct ModuleReport {
    pub module: ModuleId,
    /// How many samples have it on their stacks, counting each time that it is entered.
    pub samples: u64,
    pub frames: usize,
    pub named_frames: usize,
    pub attempts: Vec<Attempt>,
}

pub struct Symbolizer {
    pub(crate) search: Search,
    source_path: SourcePath,
}

impl Symbolizer {
    /// `files` are those that `trace` was opened from.
    pub fn new(trace: &Trace, files: &[PathBuf], options: &SymbolOptions) -> Self {
        let manifest = &trace.manifest;
        let host = gethostname::gethostname();
        let is_here = manifest.machine.name.as_ref().is_some_and(|name| host.eq_ignore_ascii_case(name));
        let saved = files
            .iter()
            .filter(|file| file.is_file())
            .filter_map(|file| file.metadata().ok()?.modified().ok())
            .min();
        let ended = manifest
            .origin_unix_ns
            .and_then(|origin| u64::try_from(origin.checked_add(manifest.duration_ns)?).ok());
        let ended = ended.map(|end_ns| SystemTime::UNIX_EPOCH + Duration::from_nanos(end_ns)).or(saved);
        let mut symbolizer = Self::of_files(files, options);
        symbolizer.search.recorded_here = is_here.then(|| ended.unwrap_or_else(SystemTime::now));
        symbolizer
    }

    pub(crate) fn of_files(files: &[PathBuf], options: &SymbolOptions) -> Self {
        let files = || files.iter().filter(|file| file.is_file());
        let mut stores: Vec<Store> =
            files().flat_map(|file| folders_beside(file)).map(Store::Folder).collect();
        stores.extend(parse_symbol_path(&options.symbol_path));
        stores.extend(
            options.use_microsoft_server.then(|| Store::Server { url: MICROSOFT_SERVER.into(), cache: None }),
        );

        let mut search = Search {
            archived: files().flat_map(|file| archived_pdbs(file)).collect(),
            stores,
            debuginfod_servers: options.debuginfod_servers.clone(),
            cache: cache::default_folder().unwrap_or_else(|| ".tracewell".into()).join("symbols"),
            retries_missing: options.retries_missing,
            ..Search::default()
        };
        search.http.tokens.clone_from(&options.tokens);
        search.http.timeout = options.timeout.unwrap_or(search.http.timeout);
        Self {
            search,
            source_path: SourcePath {
                folders: options.source_folders.clone(),
                may_fetch: options.fetches_source,
            },
        }
    }

    /// Adds names, lines and inlined functions to the frames that lack them. The hottest modules come first.
    pub fn name_frames(
        &self,
        trace: &mut Trace,
        progress: &Progress,
    ) -> tracewell_model::Result<Vec<ModuleReport>> {
        let names = &trace.names;
        let mut wanted: IdVec<ModuleId, (Vec<FrameId>, Vec<Place>)> =
            vec![Default::default(); names.modules.len()].into();
        let methods = methods_by_name(names);
        for (id, frame) in names.frames.entries() {
            let (Some(module), Some(address)) = (frame.module, frame.address) else { continue };
            let place = match frame.name {
                Some(name) if names.modules[module].pdb_guid.is_some() => {
                    let Some((method, is_unique)) = methods.get(&(module, name)) else { continue };
                    let il_offset = method.il_offset(address.0).filter(|_| *is_unique).unwrap_or(0);
                    Place::Managed { token: method.token, il_offset }
                }
                // Other profilers' frames come named, and their addresses mean nothing in a binary.
                Some(_) if !trace.manifest.comes_from("recording") => continue,
                _ => Place::Address(address.0),
            };
            if names.symbols(id).iter().all(|symbol| symbol.line.is_none()) {
                wanted[module].0.push(id);
                wanted[module].1.push(place);
            }
        }

        drop(methods);

        let heat = heat(trace)?;
        let mut order: Vec<ModuleId> = names.modules.entries().map(|(id, _)| id).collect();
        order.sort_by_key(|&module| std::cmp::Reverse(heat[module]));
        progress.begin("Finding symbols", order.len() as u64);
        let mut found: Vec<_> = (order.iter().enumerate().par_bridge())
            .map(|(rank, &module)| {
                let (mut log, places) = (Vec::new(), &wanted[module].1);
                let symbols =
                    (!places.is_empty()).then(|| self.resolve(names, module, places, &mut log)).flatten();
                progress.advance(1);
                (rank, module, symbols.unwrap_or_default(), log)
            })
            .collect();
        found.sort_by_key(|&(rank, ..)| rank);

        let symbols =
            found.iter().flat_map(|(_, module, symbols, _)| wanted[*module].0.iter().copied().zip(symbols));
        add_symbols(&mut trace.names, symbols.filter(|(_, symbols)| !symbols.is_empty()).collect());
        let names = &trace.names;
        let mut counts: IdVec<ModuleId, (usize, usize)> = vec![(0, 0); names.modules.len()].into();
        for (id, frame, module) in
            names.frames.entries().filter_map(|(id, frame)| Some((id, frame, frame.module?)))
        {
            counts[module].0 += 1;
            counts[module].1 += usize::from(frame.name.is_some() || !names.symbols(id).is_empty());
        }
        let reports = found.into_iter().map(|(_, module, _, attempts)| {
            let (frames, named_frames) = counts[module];
            ModuleReport { module, samples: heat[module], frames, named_frames, attempts }
        });
        Ok(reports.filter(|report| report.frames > 0).collect())
    }

    fn resolve(
        &self,
        names: &Names,
        id: ModuleId,
        places: &[Place],
        log: &mut Vec<Attempt>,
    ) -> Option<Vec<Vec<tracewell_symbols::Symbol>>> {
        let module = &names.modules[id];
        if module.pdb_guid.is_none() && (module.image_bytes.is_some() || module.path.contains('\\')) {
            let problem =
                "the trace has no PDB identity for it; `xperf -merge` on the recording machine adds those";
            log.push(Attempt { place: module.path.clone(), problem: Some(problem.into()) });
            return None;
        }
        let mut binary = binary(module);
        if module.is_kernel && binary.pdb.is_none() {
            let mut kernel = names.mappings.iter().filter(|mapping| mapping.process.is_none());
            let own = kernel.clone().find(|mapping| mapping.module == id)?;
            let main = kernel
                .find(|mapping| names.modules[mapping.module].path.starts_with("[kernel"))
                .unwrap_or(own);
            binary.kernel = Some(KernelPlace { address: own.address.0, kernel_address: main.address.0 });
        }
        self.search.resolve(&binary, places, log)
    }

    /// The text of a source file that a frame of `module` names.
    pub fn source(&self, module: Option<&Module>, file: &str, log: &mut Vec<Attempt>) -> Option<Source> {
        self.search.find_source(&module.map(binary).unwrap_or_default(), file, &self.source_path, log)
    }
}

fn binary(module: &Module) -> Binary<'_> {
    let pdb = module.pdb_path.as_deref().zip(module.pdb_guid.as_deref());
    let image_bytes = module.image_bytes.and_then(|bytes| u64::try_from(bytes).ok());
    let pdb = pdb.map(|(path, guid)| PdbId { path, guid, age: module.pdb_age.unwrap_or(1), image_bytes });
    Binary { path: &module.path, build_id: module.build_id.as_deref(), pdb, kernel: None }
}

/// With whether it was compiled only once. If not, an offset could be in any of its versions.
fn methods_by_name(names: &Names) -> FastMap<(ModuleId, NameId), (&Method, bool)> {
    let mut methods: FastMap<_, (&Method, bool)> = FastMap::default();
    for method in &names.methods {
        let known = methods.entry((method.module, method.name)).or_insert((method, true));
        known.1 &= known.0.il_map == method.il_map;
    }
    methods
}

fn add_symbols(names: &mut Names, found: Vec<(FrameId, &Vec<tracewell_symbols::Symbol>)>) {
    if found.is_empty() {
        return;
    }
    let mut known: FastMap<&str, NameId> =
        names.strings.entries().map(|(id, name)| (&*name.text, id)).collect();
    let (mut new_strings, mut rows) = (Vec::new(), Vec::new());
    let mut intern = |text| {
        *known.entry(text).or_insert_with(|| {
            new_strings.push(Name { text: text.into() });
            NameId::new(names.strings.len() + new_strings.len() - 1)
        })
    };
    for &(frame, symbols) in &found {
        for (inline_depth, symbol) in (0..=u16::MAX).zip(symbols) {
            let own_name = names.frames[frame].name.filter(|_| inline_depth == 0);
            let name = own_name.unwrap_or_else(|| intern(&symbol.name));
            rows.push(FrameSymbol {
                frame,
                inline_depth,
                name,
                file: symbol.file.as_deref().map(&mut intern),
                line: symbol.line,
            });
        }
    }
    drop(known);
    new_strings.into_iter().for_each(|name| _ = names.strings.push(name));
    // Of two rows for one place the first stays, and the new ones know more.
    rows.append(&mut names.frame_symbols);
    names.frame_symbols = rows;
    names.sort_symbols();
}

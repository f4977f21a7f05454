//! Names a trace's frames from symbol files. Symbols can come at any time, and never change a stack's id.

mod heat;
pub(crate) mod messages;
mod places;
pub(crate) mod stored;

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use rayon::prelude::*;
use tracewell_base::{FastMap, Progress};
use tracewell_model::tables::{FrameSymbol, Method, Module, Name};
use tracewell_model::{FrameId, Id, IdVec, ModuleId, NameId, Names, Trace};
pub use tracewell_symbols::{Attempt, Source};
use tracewell_symbols::{
    Binary, KernelPlace, MICROSOFT_SERVER, PdbId, Place, Search, SourcePath, Store, parse_symbol_path,
    without_password,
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
    /// Servers that are configured for other tools, and not asked.
    offered_servers: Vec<String>,
    /// By a source file's path, and the build id or else the path of the binary that it went into.
    source_checksums: FastMap<(String, String), u32>,
}

fn identity(module: &Module) -> &str {
    module.build_id.as_deref().unwrap_or(&module.path)
}

fn source_checksums(names: &Names) -> FastMap<(String, String), u32> {
    let with_checksums = names.frame_symbols.iter().filter_map(|symbol| {
        Some(((symbol.file?, names.frames[symbol.frame].module?), symbol.file_checksum?))
    });
    let by_ids: FastMap<(NameId, ModuleId), u32> = with_checksums.collect();
    let spelled = |(file, module): (NameId, ModuleId)| {
        (names.text(file).into(), identity(&names.modules[module]).into())
    };
    by_ids.into_iter().map(|(ids, checksum)| (spelled(ids), checksum)).collect()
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
        symbolizer.source_checksums = source_checksums(&trace.names);
        symbolizer
    }

    pub(crate) fn of_files(files: &[PathBuf], options: &SymbolOptions) -> Self {
        let files = || files.iter().filter(|file| file.is_file());
        let mut stores: Vec<Store> =
            files().flat_map(|file| folders_beside(file)).map(Store::Folder).collect();
        stores.extend(parse_symbol_path(&options.symbol_path));
        if options.use_microsoft_server {
            stores.push(Store::Server { url: MICROSOFT_SERVER.into(), cache: None });
        }

        let mut search = Search {
            archived: files().flat_map(|file| archived_pdbs(file)).collect(),
            stores,
            debuginfod_servers: options.debuginfod_servers.clone(),
            cache: cache::default_folder().unwrap_or_else(|| ".tracewell".into()).join("symbols"),
            retries_missing: options.retries_missing,
            debuginfod_patience: options.debuginfod_patience,
            ..Search::default()
        };
        search.http.tokens.clone_from(&options.tokens);
        if options.timeout.is_some() {
            search.patience.silence = options.timeout;
            search.debuginfod_patience.silence = options.timeout;
        }
        let is_unasked = |url: &&String| !options.debuginfod_servers.contains(url);
        Self {
            search,
            offered_servers: options.offered_debuginfod_servers.iter().filter(is_unasked).cloned().collect(),
            source_checksums: FastMap::default(),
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
        let wanted = wanted_places(trace);
        let heat = heat(trace)?;
        let mut order: Vec<ModuleId> = names.modules.entries().map(|(id, _)| id).collect();
        order.sort_by_key(|&module| std::cmp::Reverse(heat[module]));
        progress.begin("Finding symbols", order.len() as u64);
        let mut found: Vec<_> = (order.iter().enumerate().par_bridge())
            .map(|(rank, &module)| {
                let mut log = Vec::new();
                let places = &wanted[module].places;
                let symbols =
                    if places.is_empty() { None } else { self.resolve(names, module, places, &mut log) };
                progress.advance(1);
                (rank, module, symbols.unwrap_or_default(), log)
            })
            .collect();
        found.sort_by_key(|&(rank, ..)| rank);

        let symbols = found
            .iter()
            .flat_map(|(_, module, symbols, _)| wanted[*module].frames.iter().copied().zip(symbols));
        let symbols = symbols.filter(|(frame, symbols)| fits(names, *frame, symbols)).collect();
        add_symbols(&mut trace.names, symbols);

        let names = &trace.names;
        let blank = |(module, _)| ModuleReport {
            module,
            samples: heat[module],
            frames: 0,
            named_frames: 0,
            attempts: Vec::new(),
        };
        let mut reports: IdVec<ModuleId, ModuleReport> = names.modules.entries().map(blank).collect();
        for (id, frame) in names.frames.entries() {
            if let Some(module) = frame.module {
                reports[module].frames += 1;
                reports[module].named_frames +=
                    usize::from(frame.name.is_some() || !names.symbols(id).is_empty());
            }
        }
        let reports =
            found.into_iter().map(|(_, module, _, attempts)| ModuleReport { attempts, ..reports[module] });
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
        let key = module.map(|module| (file.to_owned(), identity(module).to_owned()));
        let checksum = key.and_then(|key| self.source_checksums.get(&key).copied());
        self.search.find_source(
            &module.map(binary).unwrap_or_default(),
            file,
            checksum,
            &self.source_path,
            log,
        )
    }

    /// What to tell the user after [`Self::name_frames`]: which servers failed, and which could be asked.
    pub fn advice(&self, names: &Names, reports: &[ModuleReport]) -> Vec<String> {
        let describe = |(server, cause)| {
            format!("warning: the symbol server {server} failed, so names may be missing: {cause}")
        };
        let mut advice: Vec<String> = self.search.http.failures().into_iter().map(describe).collect();
        let could_be_named = |report: &ModuleReport| {
            report.named_frames < report.frames && names.modules[report.module].build_id.is_some()
        };
        if !self.offered_servers.is_empty() && reports.iter().any(could_be_named) {
            let servers: Vec<String> = self.offered_servers.iter().map(|url| without_password(url)).collect();
            advice.push(format!(
                "Some code lacks names. DEBUGINFOD_URLS names {}, which was not asked, since it would learn the build \
                 ids of the trace's binaries. `--debuginfod` asks it, and servers in TRACEWELL_DEBUGINFOD_URLS are always asked.",
                servers.join(" and ")
            ));
        }
        advice
    }
}

/// The frames of one module that have no line yet, and their places in it.
#[derive(Clone, Default)]
struct Wanted {
    frames: Vec<FrameId>,
    places: Vec<Place>,
}

fn wanted_places(trace: &Trace) -> IdVec<ModuleId, Wanted> {
    let names = &trace.names;
    let mut wanted: IdVec<ModuleId, Wanted> = vec![Wanted::default(); names.modules.len()].into();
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
            wanted[module].frames.push(id);
            wanted[module].places.push(place);
        }
    }
    wanted
}

/// Builds with no build id share a module, and only the names in their frames tell which of them a file is.
fn fits(names: &Names, frame: FrameId, symbols: &[tracewell_symbols::Symbol]) -> bool {
    let frame = names.frames[frame];
    let is_managed = frame.module.is_some_and(|module| names.modules[module].pdb_guid.is_some());
    let own_name = frame.name.filter(|_| !is_managed);
    symbols.first().is_some_and(|outermost| own_name.is_none_or(|name| names.text(name) == outermost.name))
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
    let mut new_strings = Vec::new();
    let mut rows = Vec::new();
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
                file_checksum: None,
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

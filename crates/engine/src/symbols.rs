//! Names a trace's frames from symbol files. Symbols can come at any time, and never change a stack's id.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rayon::prelude::*;
use tracewell_model::tables::{FrameSymbol, Method, Module, Name, Sample};
use tracewell_model::{FastMap, FrameId, Id, IdVec, ModuleId, NameId, Names, Progress, Row, StackId, Trace};
use tracewell_symbols::{
    Archived, Binary, KernelPlace, MICROSOFT_SERVER, PdbId, Place, Search, SourcePath, Store,
    parse_symbol_path,
};
pub use tracewell_symbols::{Attempt, Source};

use crate::cache;

/// Where to look, beyond the binaries' own places and the trace's archive and folder.
#[derive(Clone, Debug, Default)]
pub struct SymbolOptions {
    /// In the form of `_NT_SYMBOL_PATH`.
    pub symbol_path: String,
    pub use_microsoft_server: bool,
    pub debuginfod_servers: Vec<String>,
    /// Each host with the token that it alone is sent.
    pub tokens: Vec<(String, String)>,
    pub timeout: Option<Duration>,
    pub retries_missing: bool,
    pub source_folders: Vec<PathBuf>,
    pub fetches_source: bool,
}

impl SymbolOptions {
    /// What the user's environment configures.
    pub fn from_environment() -> Self {
        let variable = |name| std::env::var(name).unwrap_or_default();
        let tokens = variable("TRACEWELL_TOKENS");
        Self {
            symbol_path: ["_NT_SYMBOL_PATH", "_NT_ALT_SYMBOL_PATH"].map(variable).join(";"),
            debuginfod_servers: variable("DEBUGINFOD_URLS")
                .split_whitespace()
                .map(|url| url.trim_end_matches('/').into())
                .collect(),
            tokens: tokens
                .split_whitespace()
                .filter_map(|pair| pair.split_once('='))
                .map(|(host, token)| (host.into(), token.into()))
                .collect(),
            source_folders: variable("_NT_SOURCE_PATH")
                .split(';')
                .filter(|folder| !folder.is_empty())
                .map(Into::into)
                .collect(),
            ..Self::default()
        }
    }
}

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
                Some(_) if !trace.manifest.source.contains("recording") => continue,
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

/// The trace's folder, and those beside it in which PerfView and WPR leave PDBs.
fn folders_beside(file: &Path) -> Vec<PathBuf> {
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let own = [".NGENPDB", ".NGenPdb", ".ngenpdb", ".EmbeddedPdbs"].map(|suffix| {
        PathBuf::from_iter([[file.as_os_str(), suffix.as_ref()].join(std::ffi::OsStr::new(""))])
    });
    let present = own.into_iter().chain([folder.join("symbols")]).filter(|folder| folder.is_dir());
    [folder.to_owned()].into_iter().chain(present).collect()
}

/// An entry is unpacked to a file with no name, so its own name can lead nowhere.
fn archived_pdbs(file: &Path) -> Vec<Archived> {
    let open = |file: &Path| zip::ZipArchive::new(std::io::BufReader::new(std::fs::File::open(file)?));
    // Looking for an index at the end of something else would read all of it.
    let head = tracewell_model::Input::open(file).and_then(|input| input.read_at_most(0, 2));
    let Some(archive) = head.is_ok_and(|head| head == b"PK").then(|| open(file).ok()).flatten() else {
        return Vec::new();
    };
    let names = (0..archive.len())
        .filter_map(|index| Some((index, archive.name_for_index(index)?.ok()?.into_owned())));
    let pdbs = names.filter(|(_, name)| name.to_lowercase().ends_with(".pdb")).map(|(index, name)| {
        let path = file.to_owned();
        let unpack = move || {
            let mut copy = tempfile::tempfile()?;
            let mut allowance = tracewell_model::Allowance::new(path.metadata()?.len());
            std::io::copy(&mut allowance.watch(open(&path)?.by_index(index)?), &mut copy)?;
            std::io::Seek::rewind(&mut copy).map(|()| copy)
        };
        Archived { archive: file.display().to_string(), name, unpack: Box::new(unpack) }
    });
    pdbs.collect()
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

/// For each module, the samples that pass through it. A long trace is judged by a spread of its row groups.
fn heat(trace: &Trace) -> tracewell_model::Result<IdVec<ModuleId, u64>> {
    const GROUPS_READ: usize = 16;
    const CALLERS_SEARCHED: usize = 256;
    let names = &trace.names;
    let mut samples: IdVec<StackId, u64> = vec![0; names.stacks.len()].into();
    let groups = trace.store.groups(Sample::TABLE).len();
    let step = groups.div_ceil(GROUPS_READ).max(1);
    for group in (0..groups).step_by(step) {
        let batch = trace.store.read(Sample::TABLE, group, Sample::TABLE.position("stack").as_slice())?;
        (0..batch.rows)
            .filter_map(|row| batch.columns[0].int(row))
            .for_each(|stack| samples[StackId::new(stack as usize)] += step as u64);
    }
    let mut heat: IdVec<ModuleId, u64> = vec![0; names.modules.len()].into();
    let module_of = |stack: StackId| names.frames[names.stacks[stack].frame].module;
    let callers = |id: StackId| std::iter::successors(names.stacks[id].parent, |&id| names.stacks[id].parent);
    for (id, stack) in names.stacks.entries().rev() {
        let count = samples[id];
        let is_first =
            |&module: &_| callers(id).take(CALLERS_SEARCHED).all(|caller| module_of(caller) != Some(module));
        if let Some(module) = module_of(id).filter(|module| count > 0 && is_first(module)) {
            heat[module] += count;
        }
        stack.parent.into_iter().for_each(|parent| samples[parent] += count);
    }
    Ok(heat)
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

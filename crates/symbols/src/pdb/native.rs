//! Microsoft's PDB format, for native, NGEN, ReadyToRun and older managed code.

use std::collections::HashMap;
use std::error::Error;
use std::fs::File;

use pdb_addr2line::pdb::{self, FallibleIterator, FileChecksum, PDB, SymbolData};
use pdb_addr2line::{ContextPdbData, TypeFormatterFlags};

use crate::source_facts::{Algorithm, SourceFacts};
use crate::{Place, Symbol, demangle};

pub(crate) struct Native(pub(super) PDB<'static, File>);

/// For each managed method, by its token: IL offsets with their files and lines.
type ManagedLines = HashMap<u32, Vec<(u32, String, u32)>>;

/// Where each section lies in the image.
///
/// An NGEN PDB gives only their sizes, which the library packs end to end, under no names. The true layout is
/// the one whose alignment gives the image the size that the trace saw.
fn section_starts(sections: &[pdb::ImageSectionHeader], image_bytes: Option<u64>) -> Option<Vec<u64>> {
    if sections.iter().any(|section| !section.name().is_empty()) {
        return Some(sections.iter().map(|section| section.virtual_address.into()).collect());
    }
    let layouts = [(0x1000, 0x1000), (0x2000, 0x2000), (0x1_0000, 0x1_0000), (0x200, 0x200), (0x400, 0x200)];
    layouts.into_iter().find_map(|(mut next, alignment): (u64, u64)| {
        let place = |section: &pdb::ImageSectionHeader| {
            let end = (next + u64::from(section.virtual_size)).next_multiple_of(alignment);
            std::mem::replace(&mut next, end)
        };
        let starts = sections.iter().map(place).collect();
        image_bytes
            .is_none_or(|bytes| bytes.next_multiple_of(0x1000) == next.next_multiple_of(0x1000))
            .then_some(starts)
    })
}

impl Native {
    /// With its GUID and age.
    pub fn open(file: File) -> pdb::Result<(Self, u128, u32)> {
        let mut pdb = PDB::open(file)?;
        let about = pdb.pdb_information()?;
        // Tools that add to a PDB raise its own age, and leave the one that the image knows.
        let age = pdb.debug_information()?.age().unwrap_or(about.age);
        Ok((Self(pdb), about.guid.as_u128(), age))
    }

    pub fn lookup(
        mut self,
        places: &[Place],
        image_bytes: Option<u64>,
    ) -> Result<Vec<Vec<Symbol>>, Box<dyn Error>> {
        let mut names = vec![Vec::new(); places.len()];
        let addresses = || {
            places.iter().enumerate().filter_map(|(position, place)| match *place {
                Place::Address(address) => Some((position, u32::try_from(address).ok()?)),
                Place::Managed { .. } => None,
            })
        };
        if addresses().count() < places.len() {
            let methods = self.managed_lines()?;
            for (place, symbols) in places.iter().zip(&mut names) {
                let Place::Managed { token, il_offset } = place else { continue };
                let Some(lines) = methods.get(token) else { continue };
                let found = lines
                    .iter()
                    .filter(|line| line.0 <= *il_offset)
                    .max_by_key(|line| line.0)
                    .or(lines.first());
                symbols.extend(found.map(|(_, file, line)| Symbol {
                    name: String::new(),
                    file: Some(file.clone()),
                    line: Some(*line),
                }));
            }
        }
        if addresses().next().is_none() {
            return Ok(names);
        }

        // NGEN and ReadyToRun PDBs list no contributions, without which the library finds nothing.
        if self
            .0
            .debug_information()?
            .section_contributions()
            .and_then(|mut parts| parts.next())
            .ok()
            .flatten()
            .is_none()
        {
            let publics = self.publics(image_bytes)?;
            for (position, address) in addresses() {
                let before = &publics[..publics.partition_point(|public| public.0 <= address.into())];
                names[position].extend(before.last().map(|(_, name)| Symbol {
                    name: demangle(name),
                    file: None,
                    line: None,
                }));
            }
            return Ok(names);
        }
        let data = ContextPdbData::try_from_pdb(self.0)?;
        let flags = TypeFormatterFlags::default()
            | TypeFormatterFlags::NO_FUNCTION_RETURN
            | TypeFormatterFlags::NO_ARGUMENTS;
        let context = data.make_context_with_formatter_flags(flags)?;
        for (position, address) in addresses() {
            let Ok(Some(found)) = context.find_frames(address) else { continue };
            names[position].extend(found.frames.into_iter().rev().map(|frame| Symbol {
                name: frame.function.map_or_else(|| "?".into(), |name| demangle(&name)),
                file: frame.file.map(Into::into),
                line: frame.line,
            }));
        }
        Ok(names)
    }

    pub fn symbol_starts(mut self) -> Result<Vec<(u64, String)>, Box<dyn Error>> {
        let addresses = self.0.address_map()?;
        let mut starts = Vec::new();
        self.each_module(|module, _| {
            module.symbols()?.for_each(|symbol| {
                if let Ok(SymbolData::Procedure(function)) = symbol.parse() {
                    let start = function.offset.to_rva(&addresses);
                    starts.extend(start.map(|start| (start.0.into(), function.name.to_string().into())));
                }
                Ok(())
            })
        })?;
        starts.append(&mut self.publics(None)?);
        Ok(starts)
    }

    /// Sorted by relative address.
    fn publics(&mut self, image_bytes: Option<u64>) -> Result<Vec<(u64, String)>, Box<dyn Error>> {
        let sections = self.0.sections()?.unwrap_or_default();
        let table = self.0.global_symbols()?;
        let starts =
            section_starts(&sections, image_bytes).ok_or("its sections do not add up to the image's size")?;
        let mut symbols = table.iter();
        let mut publics = Vec::new();
        while let Some(symbol) = symbols.next()? {
            if let Ok(SymbolData::Public(public)) = symbol.parse() {
                let start =
                    usize::from(public.offset.section).checked_sub(1).and_then(|section| starts.get(section));
                publics.extend(
                    start.map(|start| {
                        (start + u64::from(public.offset.offset), public.name.to_string().into())
                    }),
                );
            }
        }
        publics.sort();
        Ok(publics)
    }

    fn each_module(
        &mut self,
        mut visit: impl FnMut(&pdb::ModuleInfo<'_>, &pdb::StringTable<'_>) -> pdb::Result<()>,
    ) -> pdb::Result<()> {
        let strings = self.0.string_table()?;
        let information = self.0.debug_information()?;
        let mut modules = information.modules()?;
        while let Some(module) = modules.next()? {
            self.0.module_info(&module)?.map_or(Ok(()), |module| visit(&module, &strings))?;
        }
        Ok(())
    }

    fn managed_lines(&mut self) -> pdb::Result<ManagedLines> {
        /// Marks code that the compiler made up.
        const HIDDEN_LINE: u32 = 0xFE_EFEE;
        let mut methods = ManagedLines::new();
        self.each_module(|module, strings| {
            let program = module.line_program()?;
            let mut symbols = module.symbols()?;
            while let Some(symbol) = symbols.next()? {
                let Ok(SymbolData::ManagedProcedure(method)) = symbol.parse() else { continue };
                let mut lines =
                    program.lines_for_symbol(method.offset).filter(|line| Ok(line.line_start != HIDDEN_LINE));
                while let Some(line) = lines.next()? {
                    let file = program.get_file_info(line.file_index)?.name.to_string_lossy(strings)?;
                    let il_offset = line.offset.offset.saturating_sub(method.offset.offset);
                    methods.entry(method.token.0).or_default().push((
                        il_offset,
                        file.into(),
                        line.line_start,
                    ));
                }
            }
            Ok(())
        })?;
        Ok(methods)
    }

    /// The `srcsrv` stream is never read: it holds commands.
    pub fn source_facts(mut self, path: &str) -> pdb::Result<SourceFacts> {
        let mut facts = SourceFacts::default();
        self.each_module(|module, strings| {
            let program = module.line_program()?;
            let mut files = program.files();
            while facts.checksum.is_none()
                && let Some(file) = files.next()?
            {
                if file.name.to_string_lossy(strings)?.eq_ignore_ascii_case(path) {
                    facts.checksum = match file.checksum {
                        FileChecksum::None => None,
                        FileChecksum::Md5(sum) => Some((Algorithm::Md5, sum.into())),
                        FileChecksum::Sha1(sum) => Some((Algorithm::Sha1, sum.into())),
                        FileChecksum::Sha256(sum) => Some((Algorithm::Sha256, sum.into())),
                    };
                }
            }
            Ok(())
        })?;
        let mut stream =
            |name: String| self.0.named_stream(name.as_bytes()).ok().map(|stream| stream.as_slice().to_vec());
        facts.source_links.extend(stream("sourcelink".into()));
        facts.source_links.extend((1..).map_while(|number| stream(format!("sourcelink${number}"))));
        Ok(facts)
    }
}

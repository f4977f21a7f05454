//! The size of a folder or an image as a trace whose samples are bytes, so that every stack view shows it.

use std::path::{Path, PathBuf};

use tracewell_base::Progress;
use tracewell_model::tables::{Sample, SampleKind};
use tracewell_model::{DiagnosticKind, SampleKindId, Severity, StackId, Trace, TraceWriter};

use crate::error::{InFile, Result};
use crate::symbols::{SymbolOptions, Symbolizer};

const UNREADABLE: DiagnosticKind = DiagnosticKind {
    name: "unreadable_files",
    severity: Severity::Loss,
    message: "Files or folders that could not be read were left out",
    remedy: None,
};
const NO_SYMBOLS: DiagnosticKind = DiagnosticKind {
    name: "no_symbols",
    severity: Severity::Warning,
    message: "The image's PDB was not found, so its sections are not divided",
    remedy: Some("Put the PDB beside it, or give --symbol-path"),
};

struct Sizes {
    writer: TraceWriter,
    kind: SampleKindId,
}

/// The crate or outermost namespace of a function.
fn namespace(symbol: &str) -> Option<&str> {
    let (first, _) = symbol.trim_start_matches(['<', '&']).split_once("::")?;
    first.chars().all(|letter| letter.is_alphanumeric() || letter == '_').then_some(first)
}

impl Sizes {
    fn under(&mut self, parent: Option<StackId>, name: &str) -> Option<StackId> {
        let frame = self.writer.named_frame(name);
        Some(self.writer.stack(parent, frame))
    }

    fn add(&mut self, parent: Option<StackId>, names: impl IntoIterator<Item = String>, bytes: u64) {
        let stack = names.into_iter().fold(parent, |parent, name| self.under(parent, &name));
        self.writer.push(&Sample { stack, ..Sample::new(0, self.kind, bytes as f64) });
        self.writer.manifest.records += 1;
    }

    /// Links count as themselves, and are not followed.
    fn add_folder(&mut self, top: &Path, progress: &Progress) -> std::io::Result<()> {
        top.read_dir()?;
        let mut pending: Vec<(PathBuf, _)> =
            vec![(top.into(), self.under(None, &format!("DIR: {}", top.display())))];
        while let Some((folder, stack)) = pending.pop() {
            let entries = folder.read_dir().map_or_else(|cause| vec![Err(cause)], Iterator::collect);
            for entry in entries {
                match entry.and_then(|entry| Ok((entry.metadata()?, entry.path()))) {
                    Ok((about, path)) => {
                        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
                        if about.is_dir() {
                            pending.push((path, self.under(stack, &format!("DIR: {name}"))));
                            continue;
                        }
                        let extension =
                            path.extension().map(|end| format!(".{}", end.to_string_lossy().to_lowercase()));
                        let extension = format!("EXT: {}", extension.as_deref().unwrap_or("(none)"));
                        self.add(stack, [extension, format!("FILE: {name}")], about.len());
                        progress.advance(1);
                    }
                    Err(cause) => self
                        .writer
                        .diagnose_with(&UNREADABLE, None, || format!("{}: {cause}", folder.display())),
                }
            }
        }
        Ok(())
    }

    fn add_image(&mut self, path: &Path, symbols: &SymbolOptions) -> std::io::Result<()> {
        let bytes = std::fs::read(path)?;
        let mut attempts = Vec::new();
        let symbolizer = Symbolizer::of_files(&[path.into()], symbols);
        let parts = (symbolizer.search.image_parts(&bytes, path, &mut attempts)).map_err(|cause| {
            std::io::Error::other(format!("not a folder, or an ELF or PE image: {cause}"))
        })?;
        if !attempts.is_empty() && parts.iter().all(|part| part.symbol.is_none()) {
            self.writer.diagnose(&NO_SYMBOLS, 1, None);
        }
        for part in parts {
            let section =
                part.section.map_or("(headers and padding)".into(), |name| format!("SECTION: {name}"));
            let namespace =
                part.symbol.as_deref().and_then(namespace).map(|name| format!("NAMESPACE: {name}"));
            self.add(None, [Some(section), namespace, part.symbol].into_iter().flatten(), part.bytes);
        }
        Ok(())
    }
}

pub fn measure_size(path: &Path, symbols: &SymbolOptions, progress: &Progress) -> Result<Trace> {
    let mut writer = TraceWriter::default();
    writer.manifest.source = "size".into();
    let mut sizes =
        Sizes { kind: writer.sample_kind(&SampleKind::new(SampleKind::MEASURED, "bytes")), writer };
    progress.begin("Measuring", 0);
    let measured = std::path::absolute(path).and_then(|path| {
        if path.is_dir() { sizes.add_folder(&path, progress) } else { sizes.add_image(&path, symbols) }
    });
    measured.in_file(path.display().to_string())?;
    sizes.writer.seal().in_file(path.display().to_string())
}

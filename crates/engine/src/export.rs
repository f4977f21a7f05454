//! Writes a trace out, in our format or another profiler's.

use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;

use tracewell_base::Progress;
pub use tracewell_formats::{Contents, Export};
use tracewell_model::Trace;

use crate::error::{InFile, Result};

/// Writes a whole trace as `.twl`, or with a `format` its `contents`. `-` is standard output.
pub fn save(
    trace: &Trace,
    format: Option<Export>,
    contents: Contents<'_>,
    path: &Path,
    progress: &Progress,
) -> Result<()> {
    let is_standard = path == Path::new("-");
    let name = if is_standard { "standard output".into() } else { path.display().to_string() };
    let Some(format) = format else {
        if !is_standard {
            return tracewell_store::save_trace(trace, path, progress).in_file(name);
        }
        // A zip is written out of order, which a pipe does not allow.
        let mut file = tempfile::tempfile().in_file(&name)?;
        tracewell_store::write_trace(trace, &mut file, progress).in_file(&name)?;
        let copied = file.rewind().and_then(|()| io::copy(&mut file, &mut io::stdout().lock()));
        return copied.map(drop).or_else(unless_reader_left).in_file(name);
    };
    progress.begin("Exporting", 0);
    let write = |out: &mut dyn Write| {
        let mut out = BufWriter::with_capacity(1 << 16, out);
        let extension = path.extension().unwrap_or_default();
        if extension.eq_ignore_ascii_case("gz") && format != Export::Pprof {
            let mut packed = BufWriter::new(flate2::write::GzEncoder::new(&mut out, Default::default()));
            tracewell_formats::export(format, trace, contents, &mut packed)?;
            packed.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?;
        } else if extension.eq_ignore_ascii_case("zip") {
            let mut archive = zip::ZipWriter::new_stream(&mut out);
            let options = zip::write::SimpleFileOptions::default();
            archive
                .start_file(path.file_stem().unwrap_or_default().to_string_lossy(), options)
                .map_err(io::Error::from)?;
            let mut entry = BufWriter::new(archive);
            tracewell_formats::export(format, trace, contents, &mut entry)?;
            entry.into_inner().map_err(io::IntoInnerError::into_error)?.finish().map_err(io::Error::from)?;
        } else {
            tracewell_formats::export(format, trace, contents, &mut out)?;
        }
        tracewell_formats::Result::Ok(out.flush()?)
    };
    if !is_standard {
        return tracewell_base::write_atomically(path, |file| write(file)).in_file(name);
    }
    match write(&mut io::stdout().lock()) {
        Err(tracewell_formats::Error::Io(cause)) => unless_reader_left(cause).in_file(name),
        outcome => outcome.in_file(name),
    }
}

/// `| head` is no failure.
fn unless_reader_left(cause: io::Error) -> io::Result<()> {
    if cause.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(cause) }
}

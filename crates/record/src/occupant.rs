//! What lies at a path that a recording is to take.

use std::io::BufReader;
use std::path::Path;

use tracewell_base::Input;
use tracewell_model::Part;

/// Enough to tell a `.twl` or an ETL by.
const HEAD_BYTES: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occupant {
    Nothing,
    /// An empty file, as `mktemp` makes, or a link that leads nowhere.
    Placeholder,
    /// With its place among its recording's files, if there were several.
    Recording(Option<Part>),
    Other,
}

impl Occupant {
    pub fn at(path: &Path) -> Self {
        match path.metadata() {
            Err(_) if path.is_symlink() => Self::Placeholder,
            Err(_) => Self::Nothing,
            Ok(about) if !about.is_file() => Self::Other,
            Ok(about) if about.len() == 0 => Self::Placeholder,
            Ok(_) => match Input::open(path) {
                Ok(input) if is_recording(&input) => Self::Recording(
                    tracewell_store::manifest_of(&input).ok().and_then(|manifest| manifest.part),
                ),
                _ => Self::Other,
            },
        }
    }

    pub fn part(self) -> Option<Part> {
        if let Self::Recording(part) = self { part } else { None }
    }
}

/// Whether it is of a kind that a recording is saved as: a `.twl`, an ETL, or PerfView's archive of one.
pub fn is_recording(input: &Input) -> bool {
    let head = input.read_at_most(0, HEAD_BYTES).unwrap_or_default();
    tracewell_store::recognises(&head)
        || tracewell_etl::recognises(&head)
        || head.starts_with(b"PK") && is_archived_log(input)
}

/// PerfView packs one log with its symbols and its own log file. Any other archive is the user's own.
fn is_archived_log(input: &Input) -> bool {
    let Ok(archive) = zip::ZipArchive::new(BufReader::new(input.reader())) else { return false };
    let names: Vec<String> = (0..archive.len())
        .filter_map(|index| Some(archive.name_for_index(index)?.ok()?.to_lowercase()))
        .collect();
    let is_companion = |name: &str| name.ends_with(".pdb") || name.ends_with("logfile.txt");
    names.iter().filter(|name| name.ends_with(".etl")).count() == 1
        && names.iter().all(|name| name.ends_with(".etl") || is_companion(name))
}

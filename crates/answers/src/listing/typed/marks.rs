//! Tells the files that we wrote from other programs' files of the same formats.

use tracewell_base::Input;

/// In a part of the footer that no other program copies when it saves the same table.
pub const WRITTEN_BY: &str = "tracewell tables";
pub const ARROW_MAGIC: &[u8] = b"ARROW1";

/// Both formats end with a footer, its length and their magic.
fn footer(file: &Input, magic: &[u8]) -> Option<Vec<u8>> {
    let end = file.len().checked_sub(4 + magic.len() as u64)?;
    let tail = file.read_at_most(end, 4 + magic.len()).ok()?;
    let length = u32::from_le_bytes(tail.strip_suffix(magic)?.try_into().ok()?);
    file.read_at_most(end.checked_sub(length.into())?, length as usize).ok()
}

fn is_marked(file: &Input, magic: &[u8]) -> bool {
    let mark = WRITTEN_BY.as_bytes();
    footer(file, magic).is_some_and(|footer| footer.windows(mark.len()).any(|bytes| bytes == mark))
}

pub fn is_our_parquet(file: &Input) -> bool {
    is_marked(file, b"PAR1")
}

pub fn is_our_arrow(file: &Input) -> bool {
    is_marked(file, ARROW_MAGIC)
}

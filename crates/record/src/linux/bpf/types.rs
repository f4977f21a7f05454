//! Cuts the kernel's BTF down to the types that `bpf/kernel.h` names.
//!
//! The loader searches all types for each of ours, which with a whole kernel's takes longer than the rest of starting.
//! The layout is that of the kernel's `Documentation/bpf/btf.rst`.

use foldhash::{HashMap, HashSet};

const DECLARATIONS: &str = include_str!("../../../bpf/kernel.h");
const HEADER_WORDS: usize = 6;
const POINTER: u32 = 2;
const ARRAY: u32 = 3;
const STRUCT: u32 = 4;
const UNION: u32 = 5;
const ENUM: u32 = 6;
/// Typedef, volatile, const, restrict and tag: each stands for one other type.
const ALIASES: [u32; 5] = [8, 9, 10, 11, 18];

type Word = [u8; 4];

fn number(word: Word) -> u32 {
    u32::from_ne_bytes(word)
}

fn kind_of(record: &[Word]) -> u32 {
    number(record[1]) >> 24 & 0x1f
}

/// `None` for a kind that is newer than we are.
fn words_in_record(info: u32) -> Option<usize> {
    let count = (info & 0xffff) as usize;
    let rest = match info >> 24 & 0x1f {
        1 | 14 | 17 => 1,
        ARRAY => 3,
        STRUCT | UNION | 15 | 19 => 3 * count,
        ENUM | 13 => 2 * count,
        POINTER | 7..=12 | 16 | 18 => 0,
        _ => return None,
    };
    Some(3 + rest)
}

/// The positions in a record of the types that it is made of. What a pointer leads to is not among them.
fn parts_of(record: &[Word]) -> Vec<usize> {
    match kind_of(record) {
        ARRAY => vec![3, 4],
        STRUCT | UNION => (4..record.len()).step_by(3).collect(),
        kind if ALIASES.contains(&kind) => vec![2],
        _ => Vec::new(),
    }
}

fn wanted_names() -> HashSet<&'static [u8]> {
    let words: Vec<&str> =
        DECLARATIONS.split(|letter: char| !letter.is_alphanumeric() && letter != '_').collect();
    let names = words.windows(2).filter(|pair| ["struct", "enum"].contains(&pair[0]));
    names.filter_map(|pair| pair[1].split("___").next()).map(str::as_bytes).collect()
}

/// `None` if `whole` cannot be read.
pub fn only_ours(whole: &[u8]) -> Option<Vec<u8>> {
    let header = whole.as_chunks().0.get(..HEADER_WORDS)?;
    let section = |at: usize| {
        let start = number(header[1]) as usize + number(header[at]) as usize;
        whole.get(start..start + number(header[at + 1]) as usize)
    };
    let (mut rest, names) = (section(2)?.as_chunks::<4>().0, section(4)?);
    let mut records = Vec::new();
    while let Some(&info) = rest.get(1) {
        records.push(rest.split_off(..words_in_record(number(info))?)?);
    }

    let wanted = wanted_names();
    let is_wanted = |record: &[Word]| {
        let name = || names.get(number(record[0]) as usize..)?.split(|&byte| byte == 0).next();
        [STRUCT, ENUM].contains(&kind_of(record)) && name().is_some_and(|name| wanted.contains(name))
    };
    // Types are numbered from 1, and 0 is `void`.
    let mut kept: Vec<u32> =
        (1..).zip(&records).filter(|(_, record)| is_wanted(record)).map(|(id, _)| id).collect();
    let mut new_ids: HashMap<u32, u32> = kept.iter().copied().zip(1..).chain([(0, 0)]).collect();
    let mut types = Vec::new();
    let mut done = 0;
    while let Some(&id) = kept.get(done) {
        let mut record = records.get(id as usize - 1)?.to_vec();
        for part in parts_of(&record) {
            let new_id = *new_ids.entry(number(record[part])).or_insert_with_key(|&id| {
                kept.push(id);
                kept.len() as u32
            });
            record[part] = new_id.to_ne_bytes();
        }
        if kind_of(&record) == POINTER {
            record[2] = [0; 4];
        }
        types.extend(record.as_flattened());
        done += 1;
    }
    let sizes =
        [4 * HEADER_WORDS, 0, types.len(), types.len(), names.len()].map(|size| (size as u32).to_ne_bytes());
    Some([&header[0], sizes.as_flattened(), &types, names].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn btf(types: &[&[u32]], names: &[u8]) -> Vec<u8> {
        let types = types.concat();
        let bytes = 4 * types.len() as u32;
        let header = [0x1_eb9f, 24, 0, bytes, bytes, names.len() as u32];
        header.iter().chain(&types).flat_map(|word| word.to_ne_bytes()).chain(names.iter().copied()).collect()
    }

    #[test]
    fn a_named_type_is_kept_with_its_parts_but_not_with_what_it_points_to() {
        let names = b"\0other\0inode\0";
        let (other, inode, of_two) = (1, 7, STRUCT << 24 | 2);
        let int = [0, 1 << 24, 4, 32];
        let whole = btf(
            &[
                &[other, STRUCT << 24, 0],
                &int,
                &[0, POINTER << 24, 1],
                &[inode, of_two, 16, 0, 3, 0, 0, 2, 64],
            ],
            names,
        );
        let cut = btf(&[&[inode, of_two, 16, 0, 2, 0, 0, 3, 64], &[0, POINTER << 24, 0], &int], names);
        assert_eq!(only_ours(&whole), Some(cut));
        (0..whole.len()).for_each(|length| assert_eq!(only_ours(&whole[..length]), None));
    }
}

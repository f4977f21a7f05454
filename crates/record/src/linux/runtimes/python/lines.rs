//! Which line an instruction is on, by the three tables that CPython has had.

use tracewell_base::Cursor;

/// 3.9's pairs say how far the offset and the line go on before the next line begins.
pub(super) fn in_lnotab(table: &[u8], byte_offset: i64) -> Option<i64> {
    let (mut offset, mut line) = (0, 0);
    for &[bytes, lines] in table.as_chunks().0 {
        offset += i64::from(bytes);
        if offset > byte_offset {
            break;
        }
        line += i64::from(lines.cast_signed());
    }
    Some(line)
}

/// 3.10's give the length of each range, and its line.
pub(super) fn in_ranges(table: &[u8], byte_offset: i64) -> Option<i64> {
    let (mut end, mut line) = (0, 0);
    for &[bytes, lines] in table.as_chunks().0 {
        let change = Some(lines.cast_signed()).filter(|&change| change != i8::MIN);
        line += i64::from(change.unwrap_or(0));
        end += i64::from(bytes);
        if end > byte_offset {
            return change.map(|_| line);
        }
    }
    None
}

fn signed_number(bytes: &[u8]) -> Option<i64> {
    const GOES_ON: u8 = 0x40;
    let mut bytes = Cursor::new(bytes);
    let mut value = 0;
    for shift in (0..36).step_by(6) {
        let byte = bytes.u8()?;
        value |= i64::from(byte % GOES_ON) << shift;
        if byte & GOES_ON == 0 {
            break;
        }
    }
    Some(if value & 1 == 0 { value >> 1 } else { -(value >> 1) })
}

/// From 3.11 on, each entry begins with a byte that has the top bit, its form, and how many instructions it covers.
pub(super) fn in_locations(table: &[u8], byte_offset: i64) -> Option<i64> {
    const NO_LOCATION: u8 = 15;
    let (mut end, mut line) = (0, 0);
    for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
        let form = entry[0] >> 3 & 15;
        line += match form {
            10..=12 => i64::from(form - 10),
            13 | 14 => signed_number(&entry[1..])?,
            _ => 0,
        };
        end += 2 * i64::from(entry[0] % 8 + 1);
        if end > byte_offset {
            return (form != NO_LOCATION).then_some(line);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_count_from_the_first_and_may_go_back_or_be_missing() {
        assert_eq!([0, 6, 14].map(|at| in_lnotab(&[0, 1, 6, 2, 8, 0xff], at)), [Some(1), Some(3), Some(2)]);
        assert_eq!([0, 6, 8].map(|at| in_ranges(&[6, 1, 2, 0x80, 4, 0xff], at)), [Some(1), None, Some(0)]);
        let table = [0xd9, 4, 5, 0xf8, 0xe8, 0x48, 1, 0xe8, 3];
        assert_eq!(
            [2, 4, 6, 8, 10].map(|at| in_locations(&table, at)),
            [Some(1), None, Some(37), Some(36), None]
        );
    }
}

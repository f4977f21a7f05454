//! Compares the rows of two traces.

use std::borrow::Cow;
use std::cell::OnceCell;

use tracewell_base::FastSet;
use tracewell_model::tables::{Sample, TIMED};
use tracewell_model::{Batch, Manifest, Result, Table, TimeRange, Trace};

use super::keys::{RowKey, RowKeys, mix};
use super::rhythm::Rhythm;
use super::{moments, profiles};

/// How many rows of a table are compared, from where two traces begin to overlap.
const COMPARED_ROWS: usize = 4096;
/// So many rows in common are no accident, however many others there are.
const CONVINCING_ROWS: usize = 64;

/// The keys of a table's rows from some time on, in order.
#[derive(Clone)]
struct Window {
    rows: Vec<RowKey>,
    /// Whether it reaches the table's end.
    is_whole: bool,
}

/// A trace, with what is needed to compare it.
pub struct Contents<'a> {
    pub trace: &'a Trace,
    keys: RowKeys<'a>,
    /// Of each table in [`TIMED`].
    first_rows: Vec<Window>,
    pub(super) fingerprint: u64,
    rhythm: Rhythm,
    profiles: OnceCell<Vec<u64>>,
}

impl<'a> Contents<'a> {
    pub fn of(trace: &'a Trace) -> Result<Self> {
        let keys = RowKeys::new(&trace.names);
        let first_rows =
            TIMED.iter().map(|table| window(trace, &keys, table, i64::MIN)).collect::<Result<Vec<_>>>()?;
        let mut fingerprint =
            trace.manifest.origin_unix_ns.or(trace.manifest.origin_on_own_clock_ns).unwrap_or(0) as u64;
        for (table, window) in TIMED.iter().zip(&first_rows).filter(|(_, window)| !window.rows.is_empty()) {
            fingerprint = mix(fingerprint, trace.row_count(table) as u64);
            fingerprint =
                window.rows.iter().fold(fingerprint, |all, row| mix(mix(all, row.time_ns as u64), row.whole));
        }
        let mut rhythm = Rhythm::default();
        trace.for_each(|sample: Sample| {
            rhythm.add(&sample, &trace.names);
            let stack = sample.stack.map_or(0, |stack| keys.stack(stack));
            fingerprint =
                fingerprint.wrapping_add(mix(stack ^ sample.time_ns as u64, sample.weight.to_bits()));
        })?;
        Ok(Self { trace, keys, first_rows, fingerprint, rhythm, profiles: OnceCell::new() })
    }

    /// The same for every whole copy of the trace, in any release.
    pub fn fingerprint(&self) -> String {
        format!("{:016x}", self.fingerprint)
    }

    /// The fingerprints of the traces that this was trimmed or merged from, or else its own.
    pub fn originals(&self) -> Vec<String> {
        let made_from = &self.trace.manifest.made_from;
        if made_from.is_empty() { vec![self.fingerprint()] } else { made_from.clone() }
    }

    /// Each is the same for a recording and another tool's texts of it.
    pub fn families_of_samples(&self) -> impl Iterator<Item = String> {
        let of_rhythm = self.rhythm.family().map(|family| format!("samples {family:016x}"));
        let origins_ns = self.trace.manifest.origin_on_own_clock_ns.zip(self.rhythm.origin_ns);
        let first_us = origins_ns.map(|(origin_ns, first_ns)| origin_ns.saturating_add(first_ns) / 1000);
        of_rhythm.into_iter().chain(first_us.map(|first_us| format!("first sample {first_us}")))
    }

    fn has_rows(&self) -> bool {
        self.first_rows.iter().any(|window| !window.rows.is_empty())
    }

    pub fn shares_data_with(&self, other: &Self) -> Result<bool> {
        let Some(shift_ns) = self.shift_from(other).filter(|_| self.has_rows() && other.has_rows()) else {
            return Ok(false);
        };
        let own = &self.trace.manifest;
        let theirs = &other.trace.manifest;
        if self.fingerprint == other.fingerprint {
            return Ok(true);
        }
        if shift_ns == 0 && own.source != theirs.source {
            let profiles = other.profiles()?;
            if self.profiles()?.iter().any(|profile| profiles.contains(profile)) {
                return Ok(true);
            }
        }
        if own.source != theirs.source && self.rhythm.matches(&other.rhythm) {
            return Ok(true);
        }
        if moments::are_shared(self.trace, other.trace)? {
            return Ok(true);
        }
        let originals = other.originals();
        let is_related = self.originals().iter().any(|original| originals.contains(original));
        // Rows at a trace's very start prove nothing: formats with no times put all of theirs there, and a trimmed
        // trace shares those with the part before it.
        let start_ns = own.start_ns.max(theirs.start_ns.saturating_add(shift_ns));
        let from_ns = if is_related && start_ns == 0 { 0 } else { start_ns.saturating_add(1) };
        if is_related || origins_on_one_clock(own, theirs).is_some() {
            self.has_rows_of(other, shift_ns, from_ns)
        } else {
            self.is_part_or_whole_of(other, from_ns)
        }
    }

    /// What to add to the other's times to get ours, unless it is of another machine.
    fn shift_from(&self, other: &Self) -> Option<i64> {
        let own = &self.trace.manifest;
        let theirs = &other.trace.manifest;
        if let (Some(one), Some(another)) = (&own.machine.name, &theirs.machine.name)
            && !one.eq_ignore_ascii_case(another)
        {
            return None;
        }
        Some(origins_on_one_clock(own, theirs).map_or(0, |(own, theirs)| theirs.saturating_sub(own)))
    }

    /// The same for a trace and a whole export of it.
    pub fn profiles(&self) -> Result<&[u64]> {
        if self.profiles.get().is_none() {
            _ = self.profiles.set(profiles::of(self.trace)?);
        }
        Ok(self.profiles.get().map_or(&[], Vec::as_slice))
    }

    fn has_rows_of(&self, other: &Self, shift_ns: i64, from_ns: i64) -> Result<bool> {
        for position in 0..TIMED.len() {
            let Some([own, theirs]) = self.overlap(other, position, shift_ns, from_ns)? else { continue };
            let known: FastSet<_> =
                theirs.iter().map(|row| (row.time_ns.saturating_add(shift_ns), row.identity())).collect();
            let shared = own.iter().filter(|row| known.contains(&(row.time_ns, row.identity()))).count();
            if shared > 0 && shared >= own.len().min(theirs.len()).div_ceil(2).min(CONVINCING_ROWS) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Without a clock, two runs may have many rows in common. So all must agree, and on threads with the same ids.
    fn is_part_or_whole_of(&self, other: &Self, from_ns: i64) -> Result<bool> {
        let mut is_part = true;
        let mut is_whole = true;
        let mut has_threads = false;
        for position in 0..TIMED.len() {
            let Some([own, theirs]) = self.overlap(other, position, 0, from_ns)? else { continue };
            is_part &= own.iter().all(|row| theirs.binary_search(row).is_ok());
            is_whole &= theirs.iter().all(|row| own.binary_search(row).is_ok());
            if !is_part && !is_whole {
                return Ok(false);
            }
            has_threads |= !theirs.is_empty() && own.iter().any(|row| row.occurrence.is_some());
        }
        Ok(has_threads)
    }

    /// Each one's rows of a table, in the first stretch from `from_ns` on that both cover.
    fn overlap<'b>(
        &'b self,
        other: &'b Self,
        position: usize,
        shift_ns: i64,
        from_ns: i64,
    ) -> Result<Option<[Cow<'b, [RowKey]>; 2]>> {
        let (Some(own), Some(theirs)) =
            (self.first_rows[position].rows.first(), other.first_rows[position].rows.first())
        else {
            return Ok(None);
        };
        let from_ns = from_ns.max(own.time_ns).max(theirs.time_ns.saturating_add(shift_ns));
        let mut own = self.rows_from(position, from_ns)?;
        let mut theirs = other.rows_from(position, from_ns.saturating_sub(shift_ns))?;
        let (Some(own_last), Some(their_last)) = (own.last(), theirs.last()) else { return Ok(None) };
        let to_ns = own_last.time_ns.min(their_last.time_ns.saturating_add(shift_ns));
        for (rows, to_ns) in [(&mut own, to_ns), (&mut theirs, to_ns.saturating_sub(shift_ns))] {
            let count = rows.partition_point(|row| row.time_ns <= to_ns);
            match rows {
                Cow::Borrowed(rows) => *rows = &rows[..count],
                Cow::Owned(rows) => rows.truncate(count),
            }
        }
        Ok(Some([own, theirs]))
    }

    fn rows_from(&self, position: usize, from_ns: i64) -> Result<Cow<'_, [RowKey]>> {
        let first = &self.first_rows[position];
        let known = &first.rows[first.rows.partition_point(|row| row.time_ns < from_ns)..];
        if first.is_whole || known.len() >= COMPARED_ROWS / 2 {
            return Ok(known.into());
        }
        Ok(window(self.trace, &self.keys, TIMED[position], from_ns)?.rows.into())
    }

    /// Trimming keeps whole each row that crosses a cut, so parts that follow one another both have it. This finds
    /// the rows of a trimmed trace that a part before it also has.
    pub fn rows_before_cut(&self, others: &[&Self]) -> Result<RepeatedRows> {
        let start_ns = self.trace.manifest.start_ns;
        let mut rows = FastSet::default();
        for other in others.iter().filter(|_| start_ns > 0) {
            let Some(shift_ns) = self.shift_from(other) else { continue };
            let cut_ns = start_ns.saturating_sub(shift_ns);
            for table in TIMED {
                let first_ns =
                    self.trace.store.groups(table).first().map_or(i64::MAX, |group| group.first_ns);
                let range = TimeRange { from_ns: first_ns.saturating_sub(shift_ns), to_ns: cut_ns };
                for group in other.trace.groups_in(table, range).into_iter().filter(|_| first_ns <= start_ns)
                {
                    let batch = other.trace.store.read(table, group, &table.all_columns())?;
                    for row in 0..batch.rows {
                        let time_ns = batch.columns[0].int(row).unwrap_or(0);
                        let length_ns =
                            table.length_column().and_then(|column| batch.columns[column].int(row));
                        if time_ns <= cut_ns && time_ns.saturating_add(length_ns.unwrap_or(0)) >= cut_ns {
                            rows.insert((
                                time_ns.saturating_add(shift_ns),
                                other.keys.row(table, &batch, row).identity(),
                            ));
                        }
                    }
                }
            }
        }
        Ok(RepeatedRows(rows))
    }

    /// `rows` has all of the table's columns.
    pub fn is_repeated(&self, repeated: &RepeatedRows, table: &Table, rows: &Batch, row: usize) -> bool {
        if repeated.0.is_empty() || rows.columns[0].int(row) > Some(self.trace.manifest.start_ns) {
            return false;
        }
        let key = self.keys.row(table, rows, row);
        repeated.0.contains(&(key.time_ns, key.identity()))
    }
}

fn origins_on_one_clock(one: &Manifest, other: &Manifest) -> Option<(i64, i64)> {
    let on_own_clock = one.origin_on_own_clock_ns.zip(other.origin_on_own_clock_ns);
    one.origin_unix_ns.zip(other.origin_unix_ns).or(on_own_clock)
}

/// By their time and key.
pub struct RepeatedRows(FastSet<(i64, u64)>);

/// Rows of one time are taken together, since their order may differ between copies.
fn window(trace: &Trace, keys: &RowKeys<'_>, table: &Table, from_ns: i64) -> Result<Window> {
    let mut window = Window { rows: Vec::new(), is_whole: true };
    'groups: for group in trace.groups_in(table, TimeRange { from_ns, to_ns: i64::MAX }) {
        let batch = trace.store.read(table, group, &table.all_columns())?;
        let times = batch.columns[0].ints();
        let first = times.partition_point(|&time_ns| time_ns < from_ns);
        for (row, &time_ns) in times.iter().enumerate().skip(first) {
            if window.rows.len() >= COMPARED_ROWS
                && window.rows.last().is_some_and(|last| last.time_ns < time_ns)
            {
                window.is_whole = false;
                break 'groups;
            }
            window.rows.push(keys.row(table, &batch, row));
        }
    }
    window.rows.sort_unstable();
    Ok(window)
}

//! Reads a record where it lies in a ring, which wraps only between 64-bit words.

/// Bytes that may wrap around the end of a ring.
#[derive(Clone, Copy, Default)]
pub struct RecordBytes<'a> {
    first: &'a [u8],
    second: &'a [u8],
}

impl<'a> RecordBytes<'a> {
    pub fn new(first: &'a [u8], second: &'a [u8]) -> Self {
        Self { first, second }
    }

    pub fn len(&self) -> usize {
        self.first.len() + self.second.len()
    }

    pub fn word(&self, offset: usize) -> Option<u64> {
        let rest = match offset.checked_sub(self.first.len()) {
            None => self.first.get(offset..),
            Some(offset) => self.second.get(offset..),
        };
        rest?.first_chunk().copied().map(u64::from_le_bytes)
    }

    /// Brings the first bytes into the processor's cache, all at once.
    pub fn touch(&self, bytes: usize) {
        const LINE_BYTES: usize = 64;
        let lines = [self.first, self.second].into_iter().flat_map(|part| part.iter().step_by(LINE_BYTES));
        std::hint::black_box(lines.take(bytes / LINE_BYTES).fold(0, |all, byte| all | byte));
    }

    pub fn words(self) -> impl DoubleEndedIterator<Item = u64> + 'a {
        self.first.as_chunks().0.iter().chain(self.second.as_chunks().0).copied().map(u64::from_le_bytes)
    }

    pub fn slice(&self, offset: usize, length: usize) -> Option<Self> {
        let end = offset.checked_add(length)?;
        let wrap = self.first.len();
        Some(Self {
            first: self.first.get(offset.min(wrap)..end.min(wrap))?,
            second: self.second.get(offset.saturating_sub(wrap)..end.saturating_sub(wrap))?,
        })
    }

    pub fn take(&mut self, length: usize) -> Option<Self> {
        let taken = self.slice(0, length)?;
        *self = self.slice(length, self.len() - length)?;
        Some(taken)
    }

    pub fn take_word(&mut self) -> Option<u64> {
        self.take(8)?.word(0)
    }

    pub fn take_halves(&mut self) -> Option<(u32, u32)> {
        self.take_word().map(|word| (word as u32, (word >> 32) as u32))
    }

    pub fn until_nul(&self) -> Vec<u8> {
        self.first.iter().chain(self.second).copied().take_while(|&byte| byte != 0).collect()
    }
}

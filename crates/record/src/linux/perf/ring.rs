//! The memory through which one perf event hands over its records.
//!
//! The kernel writes at the head and never passes the tail, which we move; so the bytes between the two are
//! ours to read in place. When the ring is full the kernel drops records, and never blocks the workload.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicU64, Ordering};

use perf_event_open_sys::bindings::perf_event_mmap_page;
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};
use rustix::param::page_size;

use super::record::{HEADER_BYTES, Record};
use crate::linux::ring_bytes::RecordBytes;

pub struct Ring {
    event: OwnedFd,
    /// A control page, followed by `size` bytes of records.
    control: *mut perf_event_mmap_page,
    size: usize,
    tail: u64,
}

impl Ring {
    /// `size` must be a power of two, and at least a page.
    pub fn map(event: OwnedFd, size: usize) -> io::Result<Self> {
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: a new mapping at an address of the kernel's choice overlaps nothing.
        let start =
            unsafe { mmap(std::ptr::null_mut(), page_size() + size, access, MapFlags::SHARED, &event, 0) }?;
        Ok(Self { event, control: start.cast(), size, tail: 0 })
    }

    /// The oldest record that has not been popped.
    pub fn peek(&self) -> Option<Record<'_>> {
        self.at(self.tail).map(Record::parse)
    }

    /// All that have not been popped, oldest first.
    /// After its end it goes on, if more have come.
    pub fn unread(&self) -> impl Iterator<Item = Record<'_>> {
        let mut position = self.tail;
        std::iter::from_fn(move || self.at(position).inspect(|record| position += record.len() as u64))
            .map(Record::parse)
    }

    /// Gives the oldest record's room back to the kernel.
    pub fn pop(&mut self) {
        self.tail += self.at(self.tail).map_or(0, |record| record.len() as u64);
        // SAFETY: the control page is mapped and aligned, and the kernel reads this field atomically.
        unsafe { AtomicU64::from_ptr(&raw mut (*self.control).data_tail) }
            .store(self.tail, Ordering::Release);
    }

    /// `position` is the tail, or the end of a record after it.
    fn at(&self, position: u64) -> Option<RecordBytes<'_>> {
        // SAFETY: the control page is mapped and aligned, and the kernel writes this field atomically.
        let head = unsafe { AtomicU64::from_ptr(&raw mut (*self.control).data_head) }.load(Ordering::Acquire);
        let unread = (head.wrapping_sub(position) as usize).min(self.size);
        let offset = position as usize & (self.size - 1);
        let before_wrap = unread.min(self.size - offset);
        // SAFETY: both pieces lie inside the mapping, and between tail and head, where the kernel does not
        // write until `pop` moves the tail; that needs `&mut self`, which ends these borrows.
        let unread = unsafe {
            let records = self.control.cast::<u8>().add(page_size());
            RecordBytes::new(
                std::slice::from_raw_parts(records.add(offset), before_wrap),
                std::slice::from_raw_parts(records, unread - before_wrap),
            )
        };
        let length = (unread.word(0)? >> 48) as usize;
        unread.slice(0, length.max(HEADER_BYTES))
    }
}

impl AsFd for Ring {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.event.as_fd()
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // SAFETY: this is the mapping made in `map`, and no borrow of it outlives `self`.
        let _ = unsafe { munmap(self.control.cast(), page_size() + self.size) };
    }
}

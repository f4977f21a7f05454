//! Spares glibc's allocator most of its page faults, which took a quarter of some commands' time.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};

/// Blocks from this size on are mappings of their own. A row group's columns are smaller, and so are reused.
const LARGE_BYTES: usize = 4 << 20;
/// A heap keeps this much freed memory, which is what the row groups in flight need.
const KEPT_BYTES: i32 = 32 << 20;

pub fn tune() {
    // SAFETY: these set two of the allocator's thresholds, before there is another thread.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, LARGE_BYTES as i32);
        libc::mallopt(libc::M_TRIM_THRESHOLD, KEPT_BYTES);
    }
}

/// The system's allocator, with huge pages for large blocks: trees of stacks are read at random.
struct WithHugePages;

#[global_allocator]
static ALLOCATOR: WithHugePages = WithHugePages;

#[inline]
fn advised(block: *mut u8, bytes: usize) -> *mut u8 {
    if bytes >= LARGE_BYTES && !block.is_null() {
        // SAFETY: `block` is malloc's, and the advice changes no byte of the pages that it touches.
        unsafe {
            // The whole mapping gets it, since one that is split can no longer grow in place.
            let before = block.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let length = before + libc::malloc_usable_size(block.cast());
            libc::madvise(block.wrapping_sub(before).cast(), length, libc::MADV_HUGEPAGE);
        }
    }
    block
}

// SAFETY: every block is the system allocator's, as it gave it.
unsafe impl GlobalAlloc for WithHugePages {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's duties are the same.
        advised(unsafe { System.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's duties are the same.
        advised(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller's duties are the same.
        advised(unsafe { System.realloc(block, layout, bytes) }, bytes)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's duties are the same.
        unsafe { System.dealloc(block, layout) }
    }
}

//! What the doctor records: a little of everything that a source can tell of.
#![allow(unsafe_code)]

use std::fs::File;
use std::hint::black_box;
use std::io::{self, Write};
use std::net::{Ipv4Addr, UdpSocket};
use std::time::Duration;

use rustix::fs::{Advice, fadvise};
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};

use crate::linux::os;

const BUSY_NS: u64 = 40_000_000;
const FILE_BYTES: usize = 4096;
/// Far more than a sampled heap can miss.
const BLOCK_BYTES: usize = 4 << 20;

/// Writes to a disk, and reads that back through a page fault.
fn use_disk(mut file: File) -> io::Result<()> {
    file.write_all(&[1; FILE_BYTES])?;
    file.sync_all()?;
    fadvise(&file, 0, None, Advice::DontNeed)?;
    // SAFETY: the mapping is new, is of a file that no one else can reach, and is read only within its length.
    unsafe {
        let page = mmap(std::ptr::null_mut(), FILE_BYTES, ProtFlags::READ, MapFlags::SHARED, &file, 0)?;
        page.cast::<u8>().read_volatile();
        Ok(munmap(page, FILE_BYTES)?)
    }
}

fn use_network() -> io::Result<usize> {
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
    socket.send_to(&[1], socket.local_addr()?)
}

/// The USDT probe `tracewell:exercise`, as SystemTap's notes describe one. Unlike a symbol, it outlasts stripping.
#[inline(never)]
fn pass_probe() {
    // SAFETY: the one instruction does nothing, and the rest is data in a section that is never loaded.
    unsafe {
        std::arch::asm!(
            "990: nop",
            ".pushsection .note.stapsdt, \"\", \"note\"",
            ".balign 4",
            ".4byte 8, 993f - 992f, 3",
            ".asciz \"stapsdt\"",
            "992: .8byte 990b, 0, 0",
            ".asciz \"tracewell\", \"exercise\", \"\"",
            "993: .balign 4",
            ".popsection",
        );
    }
}

/// It begins once its input has ended. What fails here shows as a source with no event.
pub fn exercise() {
    _ = io::copy(&mut io::stdin(), &mut io::sink());
    // Any of these may be in memory, or not be ours to write to.
    for folder in [std::env::temp_dir(), "/var/tmp".into(), ".".into()] {
        _ = tempfile::tempfile_in(folder).and_then(use_disk);
    }
    _ = use_network();
    pass_probe();
    // SAFETY: the block is freed once, and never read. The program's own allocator would not call the C library's.
    unsafe { libc::free(black_box(libc::malloc(BLOCK_BYTES))) };
    _ = std::thread::spawn(|| std::thread::sleep(Duration::from_millis(30))).join();
    let until_ns = os::own_cpu_time_ns() + BUSY_NS;
    while os::own_cpu_time_ns() < until_ns {
        (0..100_000).for_each(|step| _ = black_box(step));
    }
}

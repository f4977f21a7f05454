//! Attaches a program to a perf event with a number, by which the program tells its events apart.
//!
//! From Linux 5.15 the kernel keeps that number. Before, each event gets a few instructions of its own, which note the
//! number for that CPU and go on to the program. Those kernels never run one such program within another.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use aya::programs::ProgramType;
use perf_event_open_sys::ioctls;

/// `enum bpf_cmd`.
#[derive(Clone, Copy)]
enum Command {
    CreateMap = 0,
    UpdateMap = 2,
    LoadProgram = 5,
    CreateLink = 28,
}

const PROGRAM_ARRAY: u64 = 3;
const PERF_EVENT_LINK: u64 = 41;

/// `request` is the start of `union bpf_attr`, in words.
///
/// # Safety
/// Each address in it must be of live memory that has what `command` reads there.
unsafe fn call(command: Command, request: &[u64]) -> io::Result<i32> {
    // SAFETY: the kernel reads only `request`, and what the caller has vouched for.
    match unsafe { libc::syscall(libc::SYS_bpf, command as i32, request.as_ptr(), size_of_val(request)) } {
        ..0 => Err(io::Error::last_os_error()),
        result => Ok(result as i32),
    }
}

/// # Safety
/// As for [`call`], and `command` must be one that makes a descriptor.
unsafe fn create(command: Command, request: &[u64]) -> io::Result<OwnedFd> {
    // SAFETY: nothing else owns a descriptor that the kernel has just made.
    unsafe { call(command, request).map(|descriptor| OwnedFd::from_raw_fd(descriptor)) }
}

fn halves(low: u64, high: u64) -> u64 {
    high << 32 | low
}

fn number_of(descriptor: &impl AsRawFd) -> u64 {
    descriptor.as_raw_fd() as u64
}

fn address_of<T: ?Sized>(value: &T) -> u64 {
    std::ptr::from_ref(value).expose_provenance() as u64
}

/// The attachment lasts as long as the result.
pub fn link(program: BorrowedFd<'_>, event: BorrowedFd<'_>, number: u32) -> io::Result<OwnedFd> {
    let request = [halves(number_of(&program), number_of(&event)), PERF_EVENT_LINK, number.into()];
    // SAFETY: the request holds no address.
    unsafe { create(Command::CreateLink, &request) }
}

fn instruction(code: u8, target: u8, source: u8, offset: i16, value: i32) -> u64 {
    let registers = u64::from(source << 4 | target);
    halves(
        u64::from(offset.cast_unsigned()) << 16 | registers << 8 | u64::from(code),
        value.cast_unsigned().into(),
    )
}

fn preamble(number: u32, attachment: BorrowedFd<'_>, programs: &OwnedFd) -> [u64; 16] {
    const COPY: u8 = 0xbf;
    const SET: u8 = 0xb7;
    const ADD: u8 = 0x07;
    const STORE: u8 = 0x62;
    const LOAD_MAP: u8 = 0x18;
    const SKIP_IF_EQUAL: u8 = 0x15;
    const CALL: u8 = 0x85;
    const EXIT: u8 = 0x95;
    const STACK: u8 = 10;
    const LOOK_UP: i32 = 1;
    const TAIL_CALL: i32 = 12;
    [
        instruction(COPY, 6, 1, 0, 0),
        // attachment[0] = number
        instruction(STORE, STACK, 0, -4, 0),
        instruction(COPY, 2, STACK, 0, 0),
        instruction(ADD, 2, 0, 0, -4),
        instruction(LOAD_MAP, 1, 1, 0, attachment.as_raw_fd()),
        0,
        instruction(CALL, 0, 0, 0, LOOK_UP),
        instruction(SKIP_IF_EQUAL, 0, 0, 1, 0),
        instruction(STORE, 0, 0, 0, number.cast_signed()),
        // return programs[0](context)
        instruction(COPY, 1, 6, 0, 0),
        instruction(LOAD_MAP, 2, 1, 0, programs.as_raw_fd()),
        0,
        instruction(SET, 3, 0, 0, 0),
        instruction(CALL, 0, 0, 0, TAIL_CALL),
        instruction(SET, 0, 0, 0, 0),
        instruction(EXIT, 0, 0, 0, 0),
    ]
}

/// The same for older kernels. `attachment` is the map of that name. The program runs only while the result lasts.
pub fn link_through_preamble(
    program: BorrowedFd<'_>,
    kind: ProgramType,
    event: BorrowedFd<'_>,
    number: u32,
    attachment: BorrowedFd<'_>,
) -> io::Result<OwnedFd> {
    // As `enum bpf_prog_type` numbers them.
    let kind = match kind {
        ProgramType::TracePoint => 5,
        ProgramType::PerfEvent => 7,
        _ => 2,
    };
    let (key, value) = (0_u32, program.as_raw_fd());
    // SAFETY: the key and the value have the 4 bytes that the map is made for, the code has the length that is given,
    // the licence ends with a NUL, and the last request takes only a descriptor.
    unsafe {
        let programs = create(Command::CreateMap, &[halves(PROGRAM_ARRAY, 4), halves(4, 1)])?;
        call(Command::UpdateMap, &[number_of(&programs), address_of(&key), address_of(&value), 0])?;
        let code = preamble(number, attachment, &programs);
        let request = [halves(kind, code.len() as u64), address_of(&code), address_of(c"Dual MIT/GPL")];
        let first = create(Command::LoadProgram, &request)?;
        match ioctls::SET_BPF(event.as_raw_fd(), first.as_raw_fd().cast_unsigned()) {
            ..0 => Err(io::Error::last_os_error()),
            _ => Ok(programs),
        }
    }
}

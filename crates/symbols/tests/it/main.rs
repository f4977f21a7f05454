//! Reads binaries built by the system's C compiler, which Rust needs as its linker anyway.
#![cfg(target_os = "linux")]

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;
use tracewell_symbols::elf::Elf;

const PROGRAM: &str = r#"
#include <stdio.h>
__attribute__((noinline)) static int private_step(int n) { return puts("step") + n; }
int __public_step(int n) { return private_step(n) * 3; }
int public_step(int n) __attribute__((weak, alias("__public_step")));
int main(int argc, char **argv) { return public_step(argc); }
"#;

/// Runs `script` in a new folder that holds `a.c`.
fn build(script: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.c"), PROGRAM).unwrap();
    assert!(Command::new("sh").args(["-ec", script]).current_dir(&folder).status().unwrap().success());
    folder
}

/// Every name that some byte of the binary `a` has.
fn names(folder: &TempDir) -> BTreeSet<String> {
    let path = folder.path().join("a");
    let mut elf = Elf::from_file(&File::open(&path).unwrap()).unwrap();
    elf.use_debug_file(&path, &[&folder.path().join("debug")]);
    (0..fs::metadata(path).unwrap().len())
        .flat_map(|offset| elf.lookup(offset))
        .map(|symbol| symbol.name)
        .collect()
}

#[test]
fn names_functions_and_stubs_however_the_program_is_linked() {
    for flags in ["-fPIE -pie", "-no-pie", "-Wl,-z,now"] {
        let names = names(&build(&format!("cc {flags} a.c -o a")));
        for expected in ["main", "private_step", "public_step", "puts@plt"] {
            assert!(names.contains(expected), "{flags}: no {expected} in {names:?}");
        }
        assert!(!names.contains("__public_step"));
    }
}

#[test]
fn a_stripped_binary_keeps_its_exports_and_does_not_lend_them_to_neighbours() {
    let folder = build("cc -rdynamic a.c -o whole; strip whole -o a");
    let read = |name| Elf::from_bytes(&fs::read(folder.path().join(name)).unwrap()).unwrap();
    let whole = read("whole");
    let stripped = read("a");
    assert!(names(&folder).contains("public_step"));
    for offset in 0..1 << 16 {
        assert!(stripped.lookup(offset).iter().all(|symbol| whole.lookup(offset).contains(symbol)));
    }
}

#[test]
fn a_debug_link_is_followed_only_to_the_same_build() {
    for build_id in ["sha1", "none"] {
        let split = format!(
            "cc -Wl,--build-id={build_id} a.c -o a; objcopy --only-keep-debug a a.debug; \
             objcopy --strip-all --add-gnu-debuglink=a.debug a"
        );
        assert!(names(&build(&split)).contains("private_step"));
        let stale = format!("{split}; cc -Dprivate_step=other -O1 -Wl,--build-id={build_id} a.c -o a.debug");
        assert!(!names(&build(&stale)).contains("main"));
    }
}

#[test]
fn a_debug_file_is_found_by_build_id() {
    let folder = build(
        "cc -Wl,--build-id=0xabcdef01 a.c -o a; mkdir -p debug/.build-id/ab; \
         objcopy --only-keep-debug a debug/.build-id/ab/cdef01.debug; strip a",
    );
    assert!(names(&folder).contains("private_step"));
}

#[test]
fn damaged_binaries_do_not_panic() {
    let whole = fs::read(build("cc a.c -o a").path().join("a")).unwrap();
    assert!(Elf::from_bytes(&whole[..100]).is_err());
    for position in (0..whole.len()).step_by(7).filter(|&at| at < 2048 || at + 4096 > whole.len()) {
        let mut damaged = whole.clone();
        damaged[position..].iter_mut().take(8).for_each(|byte| *byte = 0xff);
        if let Ok(mut elf) = Elf::from_bytes(&damaged) {
            elf.use_debug_file(Path::new("a"), &[]);
            (0..8192).step_by(61).for_each(|offset| drop(elf.lookup(offset)));
        }
    }
}

//! `tracewell size`.

use crate::support::{Sandbox, row};

#[test]
fn a_folder_is_divided_by_path_and_extension() {
    let sandbox = Sandbox::new();
    std::fs::create_dir_all(sandbox.path("top/inner")).unwrap();
    for (name, bytes) in [("top/a.txt", 10), ("top/inner/b.TXT", 200), ("top/inner/Makefile", 3000)] {
        sandbox.write(name, vec![0; bytes]);
    }
    let rows = sandbox.rows(&["size", "top", "-o", "top.twl"]);
    let inc = ["ROOT", "DIR: inner", "EXT: .txt", "FILE: Makefile"]
        .map(|name| row(&rows, "name", name)["inc"].clone());
    assert_eq!(inc, [3210, 3200, 210, 3000]);
    assert_eq!(sandbox.rows(&["stacks", "top.twl"]), rows);
    assert!(
        sandbox.run(&["size", "top/a.txt"]).stderr.contains("top/a.txt: not a folder, or an ELF or PE image")
    );
}

#[test]
#[ignore = "needs clang and lld"]
fn an_image_is_divided_by_section_and_symbol_and_adds_up_to_its_file() {
    let source = "const char table[40960] = {1}; char zeros[1 << 20];
                  static __attribute__((noinline)) int pick(int at) { return table[at] + zeros[at]; }
                  int main(int count, char **words) { return pick(count); }";
    let sandbox = Sandbox::with("a.c", source);
    sandbox.tool("clang", &["a.c", "-o", "a.elf"]);
    sandbox
        .tool("clang", &["--target=x86_64-pc-windows-msvc", "-g", "-gcodeview", "-c", "a.c", "-o", "a.obj"]);
    sandbox.tool("lld-link", &["/debug", "/nodefaultlib", "/entry:main", "a.obj", "/out:a.exe"]);
    for (file, section) in [("a.elf", "SECTION: .rodata"), ("a.exe", "SECTION: .rdata")] {
        let rows = sandbox.rows(&["size", file]);
        let inc = |name| row(&rows, "name", name)["inc"].as_u64().unwrap();
        assert_eq!(inc("ROOT"), sandbox.path(file).metadata().unwrap().len());
        assert!(
            (40960..42000).contains(&inc("table")) && inc(section) >= inc("table") && inc("pick") < 100,
            "{file}: {rows:?}"
        );
    }
}

//! Builds the library that samples a launched program's heap.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=preload/heap.c");
    if std::env::var("CARGO_CFG_TARGET_OS")? != "linux" {
        return Ok(());
    }
    let library = std::path::Path::new(&std::env::var("OUT_DIR")?).join("libtracewell-heap.so");
    let mut compile = cc::Build::new().opt_level(2).debug(false).try_get_compiler()?.to_command();
    let status = compile
        .args(["-shared", "-fPIC", "-fexceptions", "preload/heap.c", "-ldl", "-o"])
        .arg(library)
        .status()?;
    if status.success() { Ok(()) } else { Err("the C compiler could not build preload/heap.c".into()) }
}

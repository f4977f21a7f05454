//! Builds the libraries that a launched program loads.

use std::path::Path;

type Error = Box<dyn std::error::Error>;

fn main() -> Result<(), Error> {
    println!("cargo::rerun-if-changed=preload");
    if std::env::var("CARGO_CFG_TARGET_OS")? != "linux" {
        return Ok(());
    }
    build("heap", &["-fexceptions", "-ldl"])?;
    build("gate", &[])
}

fn build(name: &str, flags: &[&str]) -> Result<(), Error> {
    let source = format!("preload/{name}.c");
    let library = Path::new(&std::env::var("OUT_DIR")?).join(format!("libtracewell-{name}.so"));
    let mut compile = cc::Build::new().opt_level(2).debug(false).try_get_compiler()?.to_command();
    let status = compile.args(["-shared", "-fPIC", &source]).args(flags).arg("-o").arg(library).status()?;
    if status.success() { Ok(()) } else { Err(format!("the C compiler could not build {source}").into()) }
}

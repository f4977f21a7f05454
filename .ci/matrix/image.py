"""Builds a guest's root file system, as an archive that the kernel unpacks into memory."""

import shutil
import subprocess
from pathlib import Path

from . import known
from .kernels import X86_64, Architecture, Kernel, fetch_kernel, fetch_userland, modules
from .places import SOURCES


def compile_workload(architecture: Architecture, folder: Path) -> None:
    macros = [f"-D{name}={value}" for name, value in vars(known).items() if name.isupper()]
    compiler = [
        f"{architecture.name}-linux-gnu-gcc",
        "-O2",
        "-fomit-frame-pointer",
        "-Wall",
        "-Werror",
        *macros,
    ]
    program32 = SOURCES / "workload" / "program32.c"
    sources = sorted(set((SOURCES / "workload").glob("*.c")) - {program32})
    # A function that ends in a call would otherwise be on no stack.
    options = ["-fno-optimize-sibling-calls", "-pthread", "-Wl,-z,now"]
    subprocess.run([*compiler, *options, *sources, "-o", folder / "workload"], check=True)
    if architecture == X86_64:
        options = ["-m32", "-nostdlib", "-static", "-fno-pie"]
        subprocess.run([*compiler, *options, program32, "-o", folder / "program32"], check=True)


def build(kernel: Kernel, program: Path, plan: str, folder: Path) -> Path:
    root = folder / "root"
    shutil.copytree(fetch_userland(kernel.architecture), root, symlinks=True)
    shutil.copy(program, root / "bin" / "tracewell")
    compile_workload(kernel.architecture, root / "bin")
    (root / "modules").mkdir()
    for position, (name, code) in enumerate(modules(fetch_kernel(kernel)).items()):
        (root / "modules" / f"{position:02}-{name}").write_bytes(code)
    shutil.copy(SOURCES / "init.sh", root / "init")
    (root / "init").chmod(0o755)
    (root / "plan").write_text(plan)

    archive = folder / "root.cpio"
    names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
    pack = ["cpio", "--create", "--quiet", "--format=newc", "--owner=0:0", "-O", str(archive)]
    subprocess.run(pack, input=names, text=True, cwd=root, check=True)
    return archive

"""The kernels that are booted, and the small userland that runs on them."""

import lzma
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .debian import Archive, own_source
from .places import CACHE


@dataclass(frozen=True)
class Architecture:
    name: str
    debian_name: str
    machine: tuple[str, ...]
    console: str


X86_64 = Architecture("x86_64", "amd64", ("-machine", "q35", "-cpu", "max"), "ttyS0")
# `max` has pointer authentication, which is very slow to emulate with its real cipher.
AARCH64 = Architecture("aarch64", "arm64", ("-machine", "virt", "-cpu", "max,pauth-impdef=on"), "ttyAMA0")


@dataclass(frozen=True)
class Kernel:
    name: str
    architecture: Architecture
    release: str
    metapackage: str


KERNELS = [
    Kernel("5.10", X86_64, "bullseye", "linux-image-cloud-amd64"),
    Kernel("6.1", X86_64, "bookworm", "linux-image-cloud-amd64"),
    Kernel("6.12", X86_64, "bookworm-security", "linux-image-6.12-cloud-amd64"),
    Kernel("6.1-arm64", AARCH64, "bookworm", "linux-image-cloud-arm64"),
]
MODULES = ["nvme", "crc32c_generic", "ext4", "overlay", "mq-deadline", "bfq"]


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """Gives a folder its name only once it is whole, so that an interrupted download is not kept."""
    partial = folder.with_name(folder.name + ".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    yield partial
    partial.rename(folder)


def fetch_kernel(kernel: Kernel) -> Path:
    folder = CACHE / "linux" / kernel.name
    if not folder.exists():
        archive = Archive(kernel.release, kernel.architecture.debian_name)
        with filling(folder) as partial:
            archive.unpack(archive.dependency(kernel.metapackage, r"linux-image-\d\S+"), partial)
    return folder


def fetch_userland(architecture: Architecture) -> Path:
    """It is of this machine's release, whose C library the program and the workload are linked with."""
    release = own_source()[1]
    folder = CACHE / "userland" / f"{release}-{architecture.name}"
    if not folder.exists():
        archive = Archive(release, architecture.debian_name)
        with filling(folder) as partial:
            for name in ("bin", "sbin", "lib", "lib64"):
                (partial / "usr" / name).mkdir(parents=True)
                (partial / name).symlink_to(f"usr/{name}")
            for package in ("busybox-static", "libc6", "libgcc-s1", "libcap2", "libcap2-bin"):
                archive.unpack(package, partial, ["--exclude=./usr/share", "--exclude=gconv"])
            archive.unpack("coreutils", partial, ["--wildcards", "*/bin/true"])
    return folder


def modules(folder: Path) -> dict[str, bytes]:
    """Those of MODULES that are not built into the kernel, each after the ones that it needs."""
    files = {file.name.split(".")[0].replace("_", "-"): file for file in folder.rglob("*.ko*")}
    ordered: dict[str, bytes] = {}

    def add(name: str) -> None:
        file = files.get(name.replace("_", "-"))
        if file is None:
            return
        code = lzma.decompress(file.read_bytes()) if file.suffix == ".xz" else file.read_bytes()
        for needed in re.findall(rb"\0depends=([^\0]+)", code):
            for other in needed.decode().split(","):
                add(other)
        ordered.setdefault(file.name.removesuffix(".xz"), code)

    for name in MODULES:
        add(name)
    return ordered

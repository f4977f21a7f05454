#!/usr/bin/env python3
"""Makes the zip and the wheel for Windows, and prints the path of the zip."""

import argparse
import os
import re
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TARGET = "x86_64-pc-windows-gnu"
MACHINES = {0x8664: "x86_64", 0xAA64: "aarch64"}
WHEEL_PLATFORMS = {"x86_64": "win_amd64", "aarch64": "win_arm64"}
# The program acts as the tool that it is named after. A zip holds no links, and scripts ask for `xperf.exe`.
NAMES = ["tracewell", "xperf", "wpr", "wpaexporter", "PerfView"]


def compile_program() -> Path:
    command = ["cargo", "build", "--locked", "--release", "-p", "tracewell", "--target", TARGET]
    subprocess.run(command, cwd=ROOT, check=True)
    return ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / TARGET / "release/tracewell.exe"


def machine_of(program: bytes) -> str:
    (header,) = struct.unpack_from("<I", program, 0x3C)
    return MACHINES[struct.unpack_from("<H", program, header + 4)[0]]


def documents() -> list[str]:
    listed = subprocess.check_output(
        ["git", "ls-files", "-z", "*.md", "LICENSE-*", "docs/*.png", "docs/*.ipynb"], cwd=ROOT, text=True
    )
    return [name for name in listed.split("\0") if name.startswith("docs/") or name and "/" not in name]


def make_wheel(program: Path, machine: str, folder: Path) -> None:
    settings = {
        "TRACEWELL_WHEEL_PROGRAM": str(program.resolve()),
        "TRACEWELL_WHEEL_PLATFORM": WHEEL_PLATFORMS[machine],
    }
    pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--disable-pip-version-check", "--no-deps"]
    subprocess.run([*pip, "--wheel-dir", str(folder), str(ROOT)], env=os.environ | settings, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "program", type=Path, nargs="?", help="with none, it is compiled for x86-64 with MinGW"
    )
    parser.add_argument("--fast", action="store_true", help="do not compress the zip")
    arguments = parser.parse_args()

    path = arguments.program or compile_program()
    program = path.read_bytes()
    version = re.findall(r'(?m)^version = "(.+)"', (ROOT / "Cargo.toml").read_text(encoding="utf-8"))[0]
    stem = f"tracewell-{version}-{machine_of(program)}-windows"
    arguments.folder.mkdir(parents=True, exist_ok=True)
    output = arguments.folder / f"{stem}.zip"
    method = zipfile.ZIP_STORED if arguments.fast else zipfile.ZIP_DEFLATED
    with zipfile.ZipFile(output, "w", method, strict_timestamps=False) as archive:
        for name in NAMES:
            archive.write(path, f"{stem}/{name}.exe")
        if path.with_suffix(".pdb").exists():
            archive.write(path.with_suffix(".pdb"), f"{stem}/tracewell.pdb")
        for name in documents():
            archive.write(ROOT / name, f"{stem}/{name}")
    make_wheel(path, machine_of(program), arguments.folder)
    print(output)


if __name__ == "__main__":
    main()

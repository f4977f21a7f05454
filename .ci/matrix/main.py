"""The command line."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from . import plan, qemu, table
from .accounts import ACCOUNTS
from .judge import judge, report
from .kernels import KERNELS, X86_64, Architecture, Kernel
from .places import CACHE, CI_CACHE
from .selection import NAMES, Work, select

RUNS_KEPT = 30


def list_of(choices: Sequence[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        for name in text.split(","):
            if name not in choices:
                raise argparse.ArgumentTypeError(f"{name} is none of {', '.join(choices)}")
        return text.split(",")

    return parse


def parse_arguments() -> argparse.Namespace:
    kernels, accounts = [kernel.name for kernel in KERNELS], [account.name for account in ACCOUNTS]
    parser = argparse.ArgumentParser(description="Checks the recorder on Debian's kernels, under QEMU.")
    add = parser.add_argument
    add("kernels", nargs="*", metavar="KERNEL", type=list_of(kernels), help=f"{', '.join(kernels)}; else all")
    add("--only", type=list_of(NAMES), default=NAMES, metavar="CHECK,…", help=", ".join(NAMES))
    add("--account", type=list_of(accounts), default=accounts, metavar="NAME,…", help=", ".join(accounts))
    add(
        "--program",
        type=Path,
        default=CI_CACHE / "target/debug/tracewell",
        metavar="PATH",
        help="the program for x86-64, which also reads the traces; by default the one that .ci/run builds",
    )
    add(
        "--arm64-program",
        type=Path,
        default=CI_CACHE / "cross/aarch64-unknown-linux-gnu/debug/tracewell",
        metavar="PATH",
        help="the program for the arm64 guest; by default the one that .ci/matrix/build-arm64 builds",
    )
    add("--verbose", action="store_true", help="also say why a check failed that is not promised")
    add("--table", action="store_true", help="run nothing; print what works where, by the latest verdicts")
    arguments = parser.parse_args()
    arguments.kernels = [name for names in arguments.kernels for name in names] or kernels
    return arguments


def new_run() -> Path:
    runs = CACHE / "runs"
    folder = runs / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
    folder.mkdir(parents=True)
    for old in sorted(runs.iterdir())[:-RUNS_KEPT]:
        shutil.rmtree(old)
    return folder


def copy_program(program: Path, architecture: Architecture, folder: Path) -> Path:
    """A copy is not rebuilt during the run. It is stripped, as a released program is."""
    if not program.is_file():
        raise SystemExit(f"There is no program at {program}. See --help.")
    copy = folder / f"tracewell-{architecture.name}"
    subprocess.run([f"{architecture.name}-linux-gnu-strip", "-o", copy, program], check=True)
    return copy


def run(
    kernel: Kernel, work: Work, programs: dict[Architecture, Path], results: Path, is_verbose: bool
) -> int:
    started = time.monotonic()
    print(f"== {kernel.name}: traces and logs are in {results}", flush=True)
    results.mkdir()
    qemu.boot(kernel, programs[kernel.architecture], plan.script(work), results)
    failures = 0
    for account, verdicts in judge(work, programs[X86_64], results).items():
        failures += report(account, verdicts, results, is_verbose)
        table.keep(kernel, account, verdicts, results.parent.name)
    print(f"{kernel.name} took {time.monotonic() - started:.0f} s", flush=True)
    return failures


def main() -> int:
    arguments = parse_arguments()
    if arguments.table:
        print(table.markdown())
        print(f"The verdicts are from these runs: {', '.join(table.runs())}", file=sys.stderr)
        return 0
    accounts = [account for account in ACCOUNTS if account.name in arguments.account]
    chosen = [kernel for kernel in KERNELS if kernel.name in arguments.kernels]
    works = {kernel: work for kernel in chosen if (work := select(kernel, accounts, arguments.only))}
    if not works:
        raise SystemExit("None of those checks applies to those kernels and accounts.")
    folder = new_run()
    with tempfile.TemporaryDirectory() as copies:
        programs = {
            architecture: copy_program(
                arguments.program if architecture == X86_64 else arguments.arm64_program,
                architecture,
                Path(copies),
            )
            for architecture in {X86_64, *(kernel.architecture for kernel in works)}
        }
        failures = sum(
            run(kernel, work, programs, folder / kernel.name, arguments.verbose)
            for kernel, work in works.items()
        )
    return 1 if failures else 0

"""The size and the stacks of a recorded parallel C build, beside `perf record --call-graph dwarf -z`.

It builds the zstd sources that cargo fetched for Tracewell. Needs perf events, perf, make and a C compiler.
"""

import json
import os
import re
import subprocess
from pathlib import Path

from harness import ROOT, TRACEWELL, Command, measure, report

# One rule for both tools: a stack is complete when it holds a function that starts a program or a thread.
START = re.compile(r"(?<![\w:])(main|_start|__libc_start_\w+|_dl_start|_dl_init|start_thread|_*clone3?)\b")


def output(command: Command) -> str:
    return subprocess.run(
        command, check=True, capture_output=True, text=True, errors="replace", cwd=ROOT
    ).stdout


def write_makefile(scratch: Path) -> None:
    packages = json.loads(output(["cargo", "metadata", "--format-version", "1"]))["packages"]
    manifest = next(Path(package["manifest_path"]) for package in packages if package["name"] == "zstd-sys")
    sources = sorted((manifest.parent / "zstd/lib").glob("*/*.c"))
    (scratch / "sources").mkdir()
    rules = ["all: " + " ".join(f"{source.stem}.o" for source in sources)]
    rules += [f"{source.stem}.o:\n\tcc -O2 -c '{source}'" for source in sources]
    (scratch / "sources/Makefile").write_text("\n".join(rules) + "\n")


def our_stacks(trace: Path) -> list[tuple[str, int]]:
    lines = output([TRACEWELL, "stacks", trace, "--format", "folded"]).splitlines()
    return [(stack, round(float(ns) / 1e6)) for stack, _, ns in (line.rpartition(" ") for line in lines)]


def perf_stacks(trace: Path) -> list[tuple[str, int]]:
    text = output(["perf", "script", "-i", trace, "-F", "tid,ip,sym", "--no-inline", "--max-stack", "10000"])
    return [(stack, 1) for stack in text.split("\n\n") if stack.strip()]


def describe(tool: str, trace: Path, stacks: list[tuple[str, int]], cpu_s: float) -> float:
    """Reports on one recording, and returns its percentage of complete stacks."""
    samples = sum(count for _, count in stacks)
    complete = 100 * sum(count for stack, count in stacks if START.search(stack)) / samples
    report(f"{tool}: the build and the recorder", cpu_s, "CPU s")
    report(f"{tool}: file of {samples:,} samples", trace.stat().st_size / 1e6, "MB")
    report(f"{tool}: complete stacks", complete, "%")
    return complete


def run(scratch: Path) -> None:
    write_makefile(scratch)
    make: Command = ["make", "-B", f"-j{max(2, os.cpu_count() or 1)}", "-C", scratch / "sources"]
    ours, theirs = scratch / "trace.twl", scratch / "perf.data"
    our_usage = measure([TRACEWELL, "record", "-o", ours, "--", *make])
    perf: Command = ["perf", "record", "-e", "cpu-clock", "-F", "1000", "-N", "-B", "--no-bpf-event"]
    perf_usage = measure([*perf, "--call-graph", "dwarf", "-z", "-o", theirs, "--", *make])

    our_share = describe("tracewell", ours, our_stacks(ours), our_usage.cpu_s)
    perf_share = describe("perf", theirs, perf_stacks(theirs), perf_usage.cpu_s)
    report("smaller than perf's file by", theirs.stat().st_size / ours.stat().st_size, "times", at_least=20)
    report("more complete stacks than perf by", our_share - perf_share, "points", at_least=0)

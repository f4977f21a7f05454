"""The memory and the time of importers, on a generated file and on one ten times its size.

The larger has 200 MB, or TRACEWELL_BENCH_MB. Needs 2 GB of scratch space.
"""

import os
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from harness import TRACEWELL, Usage, measure, report
from large_files import WRITERS as PROFILES
from large_traces import WRITERS as TRACES

WRITERS = PROFILES | TRACES
LARGE_BYTES = int(os.environ.get("TRACEWELL_BENCH_MB", "200")) * 10**6


def write(name: str, path: Path, size: int) -> None:
    WRITERS[name](path, size)


def imported(name: str, path: Path, size: int) -> tuple[float, Usage]:
    """The file's megabytes, and what reading it cost."""
    # By another process, since a command's peak memory is at least that of the one that starts it.
    with ProcessPoolExecutor(1) as writer:
        writer.submit(write, name, path, size).result()
    # A cache folder that cannot be made: every run imports.
    usage = measure([TRACEWELL, "report", "processes", path], {"TRACEWELL_CACHE": os.devnull})
    return path.stat().st_size / 1e6, usage


def compare_sizes(names: Iterable[str], scratch: Path, least_mb_per_s: float | None = None) -> None:
    for name in names:
        small_mb, small = imported(name, scratch / "trace", LARGE_BYTES // 10)
        large_mb, large = imported(name, scratch / "trace", LARGE_BYTES)
        what = f"{name}, {large_mb:.0f} MB"
        report(what, large_mb / large.wall_s, "MB/s", at_least=least_mb_per_s)
        report(f"{what}: peak memory", large.peak_mb, "MB", at_most=max(300, 2 * round(large_mb)))
        growth = (large.cpu_s / large_mb) / (small.cpu_s / small_mb)
        report(f"{what}: CPU time per byte, over that at a tenth of the size", growth, "times", at_most=1.5)


def run(scratch: Path) -> None:
    compare_sizes(PROFILES, scratch)

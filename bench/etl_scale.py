"""Generated ETL files at scale: file events on reused handles, 50 million switches, and a 10 GB trace.

Needs prlimit, and 15 GB of scratch space.
"""

import shutil
import subprocess
from pathlib import Path

from harness import TRACEWELL, Usage, example, measure, median, report

MEMORY_CAP_BYTES = 2_000_000_000


def generate(name: str, trace: Path, *arguments: str) -> None:
    subprocess.run([example(name), trace, *arguments], check=True, stdout=subprocess.DEVNULL)


def first_opening(trace: Path) -> Usage:
    """Imports into an empty cache, with the program's writable memory capped."""
    cache = trace.with_name("cache")
    shutil.rmtree(cache, ignore_errors=True)
    command: list[str | Path] = ["prlimit", f"--data={MEMORY_CAP_BYTES}", TRACEWELL]
    return measure([*command, "report", "processes", trace], {"TRACEWELL_CACHE": str(cache)})


def show(what: str, usage: Usage, most_s: float | None = None, most_mb: float | None = None) -> None:
    report(f"{what}: import", usage.wall_s, "s", at_most=most_s)
    report(f"{what}: CPU time", usage.cpu_s, "s")
    report(f"{what}: peak memory", usage.peak_mb, "MB", at_most=most_mb)


def file_events(trace: Path) -> None:
    for millions, most_s in [(3, 3), (30, None)]:
        generate("generate_events", trace, "files", str(millions * 1_000_000))
        show(f"{millions} million file events", first_opening(trace), most_s)


def switches(trace: Path) -> None:
    generate("generate_events", trace, "switches", "50000000")
    show("50 million switches", first_opening(trace), most_mb=1000)


def samples_switches_and_stacks(trace: Path) -> None:
    for gigabytes in [1, 10]:
        generate("generate", trace, str(gigabytes * 1000), "300000", "switches")
        show(f"{gigabytes} GB", first_opening(trace), most_mb=MEMORY_CAP_BYTES / 1e6)
        again = median([TRACEWELL, "info", trace], 3, {"TRACEWELL_CACHE": str(trace.with_name("cache"))})
        report(f"{gigabytes} GB: reopening with info", again.wall_s, "s", at_most=1)


def run(scratch: Path) -> None:
    for part in [file_events, switches, samples_switches_and_stacks]:
        part(scratch / "large.etl")

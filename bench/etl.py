"""Reading ETL files: real traces, one beside dissect.etl, and the import of a generated 2 GB one.

Needs dissect.etl, taskset, two cores, 3 GB of scratch space, and the corpus in TRACEWELL_CORPUS.
"""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

from harness import TRACEWELL, Usage, example, median, report

REAL_TRACE = "etl/microsoft-perfview/net.4.5.2.x64.etl.zip"
KERNEL_TRACES = [
    REAL_TRACE,
    "etl/microsoft-perfview/net.4.5.x86.etl.zip",
    "etl/Siemens-Healthineers-ETWAnalyzer/TraceLoggingTester.etl.zip",
]
ITERATE = """
import sys
from dissect.etl import ETL
with open(sys.argv[1], "rb") as file:
    for record in ETL(file):
        pass
"""


def beside_dissect(scratch: Path) -> None:
    with zipfile.ZipFile(Path(os.environ["TRACEWELL_CORPUS"]) / REAL_TRACE) as archive:
        trace = archive.extract("net.4.5.2.x64.etl", scratch)
    cache = scratch / "cache"
    ours = median([TRACEWELL, "stacks", trace], 11, {"TRACEWELL_CACHE": str(cache)})
    if any(cache.rglob("*.twl")):
        raise RuntimeError("the trace was cached, so later runs did not read it")
    theirs = median([sys.executable, "-c", ITERATE, trace], 3)
    report("net.4.5.2.x64: tracewell stacks", ours.wall_s * 1000, "ms")
    report("net.4.5.2.x64: dissect.etl iterating its records", theirs.wall_s * 1000, "ms")
    report("speed-up", theirs.wall_s / ours.wall_s, "times", at_least=60)


def on(cores: int) -> list[str | Path]:
    return ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))]


def convert_on(cores: int, trace: Path, runs: int = 3) -> Usage:
    command = [*on(cores), TRACEWELL, "convert", trace, "-o", trace.with_suffix(".twl")]
    # A cache folder that cannot be made: every run imports.
    return median(command, runs, {"TRACEWELL_CACHE": os.devnull})


def real_imports(scratch: Path) -> None:
    for name in KERNEL_TRACES:
        with zipfile.ZipFile(Path(os.environ["TRACEWELL_CORPUS"]) / name) as archive:
            entry = next(entry for entry in archive.namelist() if entry.endswith(".etl"))
            trace = Path(archive.extract(entry, scratch))
        records, seconds = map(
            float, subprocess.check_output([*on(1), example("import"), trace, "21"]).split()
        )
        what, unit = Path(name).name, "million records/s"
        report(f"{what}: the reader alone, warm, on one core", records / seconds / 1e6, unit, at_least=3)
        report(f"{what}: converting, on one core", records / convert_on(1, trace, 11).wall_s / 1e6, unit)


def large_import(scratch: Path, nodes: int, has_targets: bool) -> None:
    trace = scratch / "large.etl"
    records = int(subprocess.check_output([example("generate"), trace, "2000", str(nodes)]))
    # Writing the file back to disk would otherwise compete with the import.
    with trace.open("rb") as file:
        os.fsync(file.fileno())
    one, two = convert_on(1, trace), convert_on(2, trace)
    rate, gain, memory = (2, 1.6, 500) if has_targets else (None, None, None)
    what = f"2 GB, {nodes:,} stack nodes"
    report(f"{what}: one core", records / one.wall_s / 1e6, "million records/s", at_least=rate)
    report(f"{what}: two cores", records / two.wall_s / 1e6, "million records/s")
    report(f"{what}: two cores over one", one.wall_s / two.wall_s, "times", at_least=gain)
    report(f"{what}: peak memory", max(one.peak_mb, two.peak_mb), "MB", at_most=memory)


def run(scratch: Path) -> None:
    beside_dissect(scratch)
    real_imports(scratch)
    large_import(scratch, 300_000, has_targets=True)
    large_import(scratch, 5_000_000, has_targets=False)

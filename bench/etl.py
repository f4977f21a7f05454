"""Reading ETL files: a real trace beside dissect.etl, and the import of a generated 2 GB one.

Needs dissect.etl, taskset, two cores, 3 GB of scratch space, and the corpus in TRACEWELL_CORPUS.
"""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

from harness import TRACEWELL, Usage, example, median, report

REAL_TRACE = "etl/microsoft-perfview/net.4.5.2.x64.etl.zip"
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
    report("speed-up", theirs.wall_s / ours.wall_s, "times", at_least=25)


def convert_on(cores: int, trace: Path) -> Usage:
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    command: list[str | Path] = ["taskset", "-c", cpus, TRACEWELL, "convert", trace]
    # A cache folder that cannot be made: every run imports.
    return median([*command, "-o", trace.with_suffix(".twl")], 3, {"TRACEWELL_CACHE": os.devnull})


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
    large_import(scratch, 300_000, has_targets=True)
    large_import(scratch, 5_000_000, has_targets=False)

"""Importing nettrace files: a generated one of 10 million events, and the corpus's largest."""

import json
import os
import subprocess
import zipfile
from pathlib import Path

from harness import TRACEWELL, example, median, report

REAL_TRACE = "nettrace/microsoft-perfview/HeartRateMonitor.10068.nettrace.zip"


def show(what: str, trace: Path, target: float) -> None:
    # A cache folder that cannot be made: every run imports.
    uncached = {"TRACEWELL_CACHE": os.devnull}
    command: list[str | Path] = [TRACEWELL, "info", trace, "--no-symbols", "--format", "json"]
    events = json.loads(subprocess.check_output(command, env={**os.environ, **uncached}))["records"]
    usage = median([TRACEWELL, "report", "processes", trace], 5, uncached)
    report(f"{what}, {events:,} events", events / usage.wall_s / 1e6, "million events/s", at_least=target)
    report(f"{what}: by CPU time", events / usage.cpu_s / 1e6, "million events/s")
    report(f"{what}: peak memory", usage.peak_mb, "MB")


def run(scratch: Path) -> None:
    trace = scratch / "large.nettrace"
    subprocess.run([example("generate_nettrace"), trace, "10000000"], check=True)
    show("generated", trace, target=3)
    with zipfile.ZipFile(Path(os.environ["TRACEWELL_CORPUS"]) / REAL_TRACE) as archive:
        show("HeartRateMonitor", Path(archive.extract(archive.namelist()[0], scratch)), target=2)

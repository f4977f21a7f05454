"""From a perf.data of a million samples to a call tree, beside `perf script | inferno-collapse-perf`.

Needs gcc, perf with the right to record, and inferno (`cargo install inferno`).
"""

import json
import os
import subprocess
from pathlib import Path

from harness import ROOT, TRACEWELL, measure, median, report

SAMPLES = 1_000_000
HERTZ = 50_000


def record(scratch: Path) -> Path:
    program, data = scratch / "calls", scratch / "perf.data"
    source = ROOT / "bench" / "perf_data" / "calls.c"
    subprocess.run(["gcc", "-O1", "-fno-omit-frame-pointer", "-o", program, source], check=True)
    options = ["--quiet", "--no-buildid-cache", "-g", "-e", "cpu-clock", "-F", str(HERTZ), "-m", "8M"]
    subprocess.run(["perf", "record", *options, "-o", data, program, str(SAMPLES / HERTZ)], check=True)
    return data


def compare(data: Path) -> None:
    # A cache folder that cannot be made: every run imports.
    uncached = {"TRACEWELL_CACHE": os.devnull}
    info = subprocess.check_output([TRACEWELL, "info", data, "--format", "json"], env=uncached)
    samples = next(view["rows"] for view in json.loads(info)["views"] if view["name"] == "samples")
    ours = median([TRACEWELL, "stacks", data, "--view", "tree"], 5, uncached)
    pipeline = 'perf script -i "$0" | inferno-collapse-perf'
    theirs = measure(["bash", "-o", "pipefail", "-c", pipeline, data])
    # It is slow on so many stacks, and its memory so far is a floor for the whole run's.
    stopped_early = 'timeout -s KILL --foreground 8 perf report --stdio -i "$0"; [[ $? =~ ^(0|137)$ ]]'
    perf_report = measure(["bash", "-c", stopped_early, data])
    report("samples", samples / 1e6, "million")
    report("tracewell stacks --view tree", ours.wall_s, "s")
    report("perf script | inferno-collapse-perf", theirs.wall_s, "s")
    report("speed-up of the tree", theirs.wall_s / ours.wall_s, "times", at_least=20)
    report("perf report: peak memory in its first 8 s", perf_report.peak_mb, "MB")
    report("tracewell: peak memory", ours.peak_mb, "MB", at_most=perf_report.peak_mb)


def run(scratch: Path) -> None:
    compare(record(scratch))

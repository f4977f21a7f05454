"""From a perf.data of a million samples to a call tree, beside perf with inferno, and samply.

Needs gcc, perf with the right to record, inferno (`cargo install inferno`) and samply.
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
    options = ["--quiet", "--no-buildid-cache", "-g", "-e", "cpu-clock", "-F", str(HERTZ), "-m", "64M"]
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
    samply = measure(["samply", "import", "--save-only", "-o", data.with_suffix(".json"), data])
    report("samples", samples / 1e6, "million")
    report("tracewell stacks --view tree", ours.wall_s, "s")
    report("perf script | inferno-collapse-perf", theirs.wall_s, "s")
    report("speed-up over that", theirs.wall_s / ours.wall_s, "times", at_least=25)
    report("samply import", samply.wall_s, "s")
    report("speed-up over that", samply.wall_s / ours.wall_s, "times", at_least=20)
    report("samply import: peak memory", samply.peak_mb, "MB")
    report("tracewell: peak memory", ours.peak_mb, "MB")


def run(scratch: Path) -> None:
    compare(record(scratch))

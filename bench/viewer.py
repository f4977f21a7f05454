"""The viewer in Chromium, on a generated trace of 20 million CPU samples.

Needs chromium, `npm ci` in crates/viewer/web, and 7 GB of scratch space.
"""

import json
import math
import os
import statistics
import subprocess
from pathlib import Path

from harness import ROOT, TARGET, TRACEWELL, measure, report

ETL_MEGABYTES = 6100
STACK_NODES = 300_000
TARGETED = ("zoom", "select", "regroup", "expand", "stack window: regroup", "stack window: expand")


def generate(scratch: Path) -> Path:
    generator = TARGET / "release" / "examples" / "generate"
    if not generator.exists():
        subprocess.run(["cargo", "build", "--release", "--example", "generate"], cwd=ROOT, check=True)
    etl, trace = scratch / "large.etl", scratch / "large.twl"
    measure([generator, etl, str(ETL_MEGABYTES), str(STACK_NODES)])
    measure([TRACEWELL, "convert", etl, "-o", trace], {"TRACEWELL_CACHE": os.devnull})
    etl.unlink()
    return trace


def drive(trace: Path, figures: Path) -> None:
    paths = {"TRACEWELL_BIN": TRACEWELL, "TRACEWELL_TRACE": trace, "TRACEWELL_FIGURES": figures}
    subprocess.run(
        ["npx", "playwright", "test", "--project", "benchmark", "--reporter", "dot"],
        cwd=ROOT / "crates" / "viewer" / "web",
        env={**os.environ, **{name: str(path) for name, path in paths.items()}},
        check=True,
    )
    found = json.loads(figures.read_text())
    report("rows", found["rows"] / 1e6, "million", at_least=20)
    times: dict[str, list[float]] = found["times"]
    for name, runs in times.items():
        target = 1000 if name == "first screen" else None
        report(f"{name}: median of {len(runs)}", statistics.median(runs), "ms", at_most=target)
        if name in TARGETED:
            slow = sorted(runs)[math.ceil(0.95 * len(runs)) - 1]
            report(f"{name}: 95th percentile", slow, "ms", at_most=200)
    report("the tab's peak resident memory", found["tab_mb"], "MB", at_most=300)


def run(scratch: Path) -> None:
    drive(generate(scratch), scratch / "figures.json")

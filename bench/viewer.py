"""The viewer in Chromium, on a generated trace of 100 million CPU samples and on a simulated night's build.

Needs chromium, `npm ci` in crates/viewer/web, and 7 GB of scratch space.
"""

import json
import math
import os
import statistics
import subprocess
from pathlib import Path

from harness import ROOT, TRACEWELL, example, measure, report

SAMPLES = 100_000_000
STACK_NODES = 300_000
# With fewer runs there is no 95th percentile to speak of.
MANY_RUNS = 20


def generate(scratch: Path) -> Path:
    trace = scratch / "large.twl"
    measure([example("samples"), trace, str(SAMPLES), str(STACK_NODES)])
    return trace


def drive(scenario: str, trace: Path, rows: int, opening_ms: int) -> None:
    """Runs one scenario of crates/viewer/web/bench/measure.ts."""
    figures = trace.with_suffix(".json")
    paths = {"TRACEWELL_BIN": TRACEWELL, "TRACEWELL_TRACE": trace, "TRACEWELL_FIGURES": figures}
    subprocess.run(
        ["npx", "playwright", "test", "--project", "benchmark", "--reporter", "dot", "--grep", scenario],
        cwd=ROOT / "crates" / "viewer" / "web",
        env={**os.environ, **{name: str(path) for name, path in paths.items()}},
        check=True,
    )
    found = json.loads(figures.read_text())
    report(f"{scenario}: rows", found["rows"] / 1e6, "million", at_least=rows / 1e6)
    times: dict[str, list[float]] = found["times"]
    for name, runs in times.items():
        target = opening_ms if name in ("first screen", "stack window: open") else None
        report(f"{name}: median of {len(runs)}", statistics.median(runs), "ms", at_most=target)
        if len(runs) >= MANY_RUNS:
            slow = sorted(runs)[math.ceil(0.95 * len(runs)) - 1]
            report(f"{name}: 95th percentile", slow, "ms", at_most=100)
    report("the tab's peak resident memory", found["tab_mb"], "MB", at_most=250)
    report("the most that was its own, and not Chromium's code or shared", found["tab_own_mb"], "MB")


def run(scratch: Path) -> None:
    drive("samples", generate(scratch), rows=SAMPLES, opening_ms=1000)
    night = scratch / "night.twl"
    measure([example("night"), night])
    drive("night", night, rows=300_000, opening_ms=2000)

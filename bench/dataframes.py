"""10 million rows from a `.twl` into polars, through the Python package; and into a Parquet file.

Needs the `pyarrow` and `polars` modules.
"""

import os
import statistics
import subprocess
import sys
from pathlib import Path

from harness import ROOT, TRACEWELL, example, measure, median, report

ROWS = 10_000_000
RUNS = 5
# In a process of its own, so that no memory is warm.
INTO_POLARS = """
import polars, sys, time, tracewell
start = time.perf_counter()
table = tracewell.open(sys.argv[1]).table(sys.argv[2])
frame = eval(sys.argv[3])
print(time.perf_counter() - start, frame.height, frame.width)
"""


def into_polars(trace: Path, view: str, conversion: str, target_s: float | None) -> None:
    env = os.environ | {"TRACEWELL": str(TRACEWELL), "PYTHONPATH": str(ROOT / "python")}
    command = [sys.executable, "-c", INTO_POLARS, str(trace), view, conversion]
    runs = [subprocess.check_output(command, env=env, text=True).split() for _ in range(RUNS)]
    _, rows, columns = runs[0]
    wall_s = statistics.median(float(seconds) for seconds, _, _ in runs)
    report(f"{int(rows):,} {view}, {columns} columns, by {conversion}", wall_s, "s", at_most=target_s)


def run(scratch: Path) -> None:
    trace = scratch / "rows.twl"
    # Slices of 2,000 threads; and samples with stacks 30 deep, from a tree of 300,000 nodes.
    for view, size in [("slices", 2000), ("samples", 300_000)]:
        for rows, target_s in [(ROWS // 10, None), (ROWS, 1.0)]:
            measure([example(view), trace, str(rows), str(size)])
            into_polars(trace, view, "table.to_polars()", target_s)
        into_polars(trace, view, "polars.DataFrame(table)", None)
        usage = median([TRACEWELL, "report", view, trace, "--format", "parquet"], 1)
        report(f"{ROWS:,} {view} as Parquet", usage.wall_s, "s")
        report("peak memory", usage.peak_mb, "MB")

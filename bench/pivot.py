"""A pivot of 20 million rows into 2,000 groups, from a `.twl`, as a whole process."""

import subprocess
from pathlib import Path

from harness import TRACEWELL, example, median, report


def run(scratch: Path) -> None:
    trace = scratch / "slices.twl"
    for rows, target_s in [(2_000_000, None), (20_000_000, 0.5)]:
        subprocess.run([example("slices"), trace, str(rows), "2000"], check=True)
        by_thread = ["--by", "process,tid", "--measure", "sum(duration_ns),count,max(duration_ns)"]
        usage = median([TRACEWELL, "report", "slices", trace, *by_thread, "--format", "csv"], 5)
        report(f"{rows:,} rows into 2,000 groups", usage.wall_s, "s", at_most=target_s)
        report("peak memory", usage.peak_mb, "MB")

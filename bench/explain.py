"""`explain`, `chain` and `report locks` on millions of context switches, each as a whole process."""

import subprocess
from pathlib import Path

from harness import TRACEWELL, example, median, report


def run(scratch: Path) -> None:
    trace = scratch / "switches.twl"
    for scale in [1, 10]:
        switches = 5_000_000 * scale
        subprocess.run([example("switches"), trace, str(switches)], check=True)
        usage = median([TRACEWELL, "explain", trace], 3)
        report(f"explain, {switches:,} switches", usage.wall_s, "s", at_most=2 * scale)
        report("peak memory", usage.peak_mb, "MB", at_most=300 * scale)
        for command in [["chain"], ["report", "locks"]]:
            usage = median([TRACEWELL, *command, trace], 1)
            report(" ".join(command), usage.wall_s, "s")
            report("peak memory", usage.peak_mb, "MB")

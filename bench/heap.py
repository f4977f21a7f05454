"""From a generated `.gcdump` to the retained size of each type, as a whole process with no import cache."""

import os
import subprocess
from pathlib import Path

from harness import TRACEWELL, example, median, report


def run(scratch: Path) -> None:
    dump = scratch / "cache.gcdump"
    for objects, target_s, target_mb in [(1_000_000, None, None), (10_000_000, 10, 1500)]:
        subprocess.run([example("heap"), dump, str(objects)], check=True)
        usage = median([TRACEWELL, "heap", dump], 3, {"TRACEWELL_CACHE": os.devnull})
        report(f"{objects:,} objects, with twice as many references", usage.wall_s, "s", at_most=target_s)
        report("peak memory", usage.peak_mb, "MB", at_most=target_mb)

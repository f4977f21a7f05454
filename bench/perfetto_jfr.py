"""How fast Perfetto's traces and flight recordings import, and whether that holds at ten times the size.

The larger has 200 MB, or TRACEWELL_BENCH_MB. Needs 2 GB of scratch space.
"""

from pathlib import Path

from importers import compare_sizes
from large_traces import WRITERS


def run(scratch: Path) -> None:
    compare_sizes(WRITERS, scratch, least_mb_per_s=100)

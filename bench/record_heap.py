"""What `--preset memory` costs a program that does little but allocate. Needs root and heaptrack."""

import subprocess
from pathlib import Path

from harness import ROOT, TRACEWELL, median, report


def run(scratch: Path) -> None:
    program = scratch / "churn"
    subprocess.run(["cc", "-O2", ROOT / "bench/record/churn.c", "-o", program], check=True)
    alone = median([program], 3)
    ours = median([TRACEWELL, "record", "--preset", "memory", "-o", scratch / "a.twl", "--", program], 3)
    peer = median(["heaptrack", "-o", scratch / "peer", program], 1)
    report("alone", alone.wall_s, "s")
    report("under heaptrack", peer.wall_s, "s")
    report("under tracewell, start and saving included", ours.wall_s, "s", at_most=peer.wall_s)
    report("CPU time under heaptrack", peer.cpu_s, "s")
    report("CPU time under tracewell", ours.cpu_s, "s", at_most=peer.cpu_s)

"""How closely samples and waits follow a workload that is known. Needs root, and an idle machine."""

import statistics
import subprocess
from pathlib import Path

from harness import ROOT, TRACEWELL, Command, measure, report
from record_scope import rows

SLEEP_MS = 3


def shares(launcher: Command, program: Command, trace: Path) -> dict[str, float]:
    """Each function's inclusive time as a percentage of the program's CPU time."""
    measure([*launcher, TRACEWELL, "record", "-o", trace, "--", *program])
    cpu_ns = sum(row["cpu_ns"] for row in rows("report", "processes", trace))
    return {row["name"].split("!")[-1]: 100 * row["inc"] / cpu_ns for row in rows("stacks", trace)}


def run(scratch: Path) -> None:
    trace = scratch / "trace.twl"
    split, deep, refuse = scratch / "split", scratch / "deep", scratch / "refuse"
    compile_split: Command = ["cc", "-O2", "-fno-optimize-sibling-calls", ROOT / "bench/record/split.c"]
    subprocess.run([*compile_split, "-o", split], check=True)
    subprocess.run([*compile_split, "-DFRAME_BYTES=1000", "-o", deep], check=True)
    subprocess.run(["cc", ROOT / "bench/record/refuse.c", "-o", refuse], check=True)

    for route, launcher, allowed in [("BPF", [], 3), ("ptrace", [refuse], 9)]:
        found = shares(launcher, [split, "2000"], trace)
        heavy = 100 * found["heavy"] / (found["heavy"] + found["light"])
        report(f"{route}: error in a split of 75 to 25", abs(heavy - 75), "points", at_most=allowed)
        report(f"{route}: CPU time in whole stacks", found["main"], "%", at_least=95)
    report(
        "CPU time in whole stacks, 400 kB deep",
        shares([], [deep, "1000", "400"], trace)["main"],
        "%",
        at_least=90,
    )

    sleeper = f"import time\nfor _ in range(200): time.sleep({SLEEP_MS / 1000})"
    measure([TRACEWELL, "record", "--preset", "waits", "-o", trace, "--", "python3", "-c", sleeper])
    sleeps = rows("report", "waits", trace, "--where", "woken_by = timer")
    blocked_ms = statistics.median(row["duration_ns"] - row["ready_ns"] for row in sleeps) / 1e6
    report(f"error in the median sleep of {SLEEP_MS} ms", abs(blocked_ms - SLEEP_MS), "ms", at_most=0.5)

"""What recording costs a CPU-bound run, beside the cost of merely being sampled. Needs perf events.

The cost is CPU time, of the workload and the recorder together, over that of the workload alone.
"""

import os
import statistics
from pathlib import Path

from harness import ROOT, TRACEWELL, Command, measure, report

SECONDS = 10.2
ROUNDS = int(os.environ.get("TRACEWELL_BENCH_ROUNDS", "5"))


def build(name: str, scratch: Path) -> Path:
    measure(["cc", "-O2", "-fomit-frame-pointer", ROOT / f"bench/record/{name}.c", "-o", scratch / name])
    return scratch / name


def run(scratch: Path) -> None:
    split, bare_sampler = build("split", scratch), build("bare_sampler", scratch)
    workload: Command = [split, str(round(200 * SECONDS / measure([split, "200"]).cpu_s))]
    recorders: list[Command] = [[], [bare_sampler], [TRACEWELL, "record", "-o", scratch / "trace.twl", "--"]]

    # Each round is compared within itself, since a machine's speed drifts.
    rounds = [[measure([*recorder, *workload]).cpu_s for recorder in recorders] for _ in range(ROUNDS)]
    report("the workload alone, 60 calls deep", statistics.median(alone for alone, _, _ in rounds), "CPU s")
    bare = [100 * (sampled / alone - 1) for alone, sampled, _ in rounds]
    ours = [100 * (recorded / alone - 1) for alone, _, recorded in rounds]
    report("bare sampling at 1 kHz, no stacks", statistics.median(bare), "%")
    report("tracewell record", statistics.median(ours), "%", at_most=5)
    more = [recorded - sampled for recorded, sampled in zip(ours, bare, strict=True)]
    report("tracewell record, more than bare sampling", statistics.median(more), "points", at_most=1.5)
    report("the same, in the worst round", max(more), "points")

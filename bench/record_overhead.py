"""What recording costs a CPU-bound run, beside the cost of merely being sampled. Needs perf events.

The cost is CPU time, of the workload and the recorder together, for each second of undisturbed work, over
the same figure for the workload alone. record/steady.c says how that cancels the machine's drift.
"""

import os
import statistics
from pathlib import Path

from harness import ROOT, TRACEWELL, Command, measure, median, report

ROUNDS = int(os.environ.get("TRACEWELL_BENCH_ROUNDS", "3"))


def build(name: str, scratch: Path) -> Path:
    measure(["cc", "-O2", "-fomit-frame-pointer", ROOT / f"bench/record/{name}.c", "-o", scratch / name])
    return scratch / name


def run(scratch: Path) -> None:
    fixed = median([TRACEWELL, "record", "-o", scratch / "trace.twl", "--", "true"], 11)
    report("CPU time to record `true`", 1000 * fixed.cpu_s, "ms", at_most=50)
    steady, bare_sampler = build("steady", scratch), build("bare_sampler", scratch)
    recorders: list[Command] = [[], [bare_sampler], [TRACEWELL, "record", "-o", scratch / "trace.twl", "--"]]

    def cost(recorder: Command) -> float:
        cpu_s = measure([*recorder, steady, scratch / "seconds"]).cpu_s
        return cpu_s / float((scratch / "seconds").read_text())

    rounds = [[cost(recorder) for recorder in recorders] for _ in range(ROUNDS)]
    bare = [100 * (sampled / alone - 1) for alone, sampled, _ in rounds]
    ours = [100 * (recorded / alone - 1) for alone, _, recorded in rounds]
    report("bare sampling at 1 kHz, no stacks", statistics.median(bare), "%")
    report("tracewell record", statistics.median(ours), "%", at_most=2.5)
    more = [recorded - sampled for recorded, sampled in zip(ours, bare, strict=True)]
    report("tracewell record, more than bare sampling", statistics.median(more), "points")
    report("the same, in the worst round", max(more), "points")

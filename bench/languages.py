"""Programs with a known 60/30/10 split in each language: the shares found, and the cost. Needs root.

`TRACEWELL_BENCH_PROGRAMS` lists the programs to try, such as `python3.12 /opt/jdk21/bin/java node go`.
py-spy and JFR are measured beside Python and Java. The workloads count their own CPU time, so the cost
here is the recorder's; `record_overhead.py` has what sampling costs a program.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

from harness import ROOT, TRACEWELL, Command, measure, report

SOURCES = ROOT / "bench" / "runtimes"
SECONDS = os.environ.get("TRACEWELL_BENCH_SECONDS", "10")
SHARES = {"sixty": 60, "thirty": 30, "ten": 10}


def commands(program: str, scratch: Path) -> tuple[Command, Command | None]:
    """The workload, and the same under its usual profiler."""
    name = Path(program).name
    if name.startswith("python"):
        python: Command = [program, SOURCES / "split.py", SECONDS]
        spy: Command = ["py-spy", "record", "--rate", "1000", "-o", scratch / "spy.svg", "--", *python]
        return python, spy if shutil.which("py-spy") else None
    if name == "java":
        measure([f"{program}c", "-d", scratch, SOURCES / "Split.java"])
        rest: Command = ["-cp", scratch, "Split", SECONDS]
        return [program, *rest], [
            program,
            f"-XX:StartFlightRecording=settings=profile,filename={scratch}/a.jfr",
            *rest,
        ]
    if name == "go":
        measure([program, "build", "-ldflags=-s -w", "-o", scratch / "split", SOURCES / "split.go"])
        return [scratch / "split", SECONDS], None
    return [program, SOURCES / "split.js", SECONDS], None


def report_stacks(trace: Path) -> None:
    rows = json.loads(subprocess.check_output([TRACEWELL, "stacks", trace, "--top", "0", "--format", "json"]))

    def percent(*endings: str) -> float:
        return float(sum(row["inc_percent"] for row in rows if row["name"].endswith(endings)))

    errors = [abs(percent(f"!{name}", f".{name}") - share) for name, share in SHARES.items()]
    report("the largest error of a share", max(errors), "points", at_most=3)
    report("whole stacks", 100 - percent("BROKEN"), "%", at_least=98)


def run(scratch: Path) -> None:
    trace = scratch / "trace.twl"
    for program in os.environ.get("TRACEWELL_BENCH_PROGRAMS", "python3 java node go").split():
        print(f" {program}", flush=True)
        workload, with_peer = commands(program, scratch)
        alone = measure(workload)
        recorded = measure([TRACEWELL, "record", "-o", trace, "--", *workload])
        report_stacks(trace)
        report("the recorder's CPU time", 100 * (recorded.cpu_s / alone.cpu_s - 1), "%", at_most=5)
        report("peak memory, its own or the program's", recorded.peak_mb, "MB", at_most=250)
        if with_peer:
            report("the usual profiler's CPU time", 100 * (measure(with_peer).cpu_s / alone.cpu_s - 1), "%")

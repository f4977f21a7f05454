"""What the presets `general` and `waits` cost, the second beside perf. Needs root and perf."""

import json
import os
import re
import statistics
from pathlib import Path

from harness import TRACEWELL, Command, measure, report
from record_size import output, write_makefile

ROUNDS = int(os.environ.get("TRACEWELL_BENCH_ROUNDS", "3"))
PIPE: Command = ["taskset", "-c", "0", "perf", "bench", "sched", "pipe", "-l", "150000"]


def lost(trace: Path) -> float:
    return float(json.loads(output([TRACEWELL, "info", trace, "--format", "json"]))["lost_events"])


def pipe_seconds(recorder: Command) -> float:
    return float(re.findall(r"Total time: ([\d.]+)", output([*recorder, *PIPE]))[0])


def switches(scratch: Path) -> None:
    trace = scratch / "waits.twl"
    ours: Command = [TRACEWELL, "record", "--preset", "waits", "-o", trace, "--"]
    # perf needs tracefs, which is mounted where no one else sees it.
    mount = '[ -d /sys/kernel/tracing/events ] || mount -t tracefs none /sys/kernel/tracing; exec "$@"'
    perf: Command = ["unshare", "--mount", "sh", "-c", mount, "sh", "perf", "record", "-N", "-B", "-g"]
    events = ["-e", "cpu-clock/period=1000000/", "-e", "sched:sched_switch", "-e", "sched:sched_waking"]
    theirs: Command = [*perf, "--no-bpf-event", *events, "-o", scratch / "perf.data", "--"]
    rounds = [[pipe_seconds(recorder) for recorder in ([], ours, theirs)] for _ in range(ROUNDS)]
    by_perf = statistics.median(row[2] / row[0] for row in rounds)
    report("sched pipe: slowed by perf with frame-pointer stacks", by_perf, "times")
    by_us = statistics.median(row[1] / row[0] for row in rounds)
    report("sched pipe: slowed by --preset waits", by_us, "times", at_most=by_perf)
    report("sched pipe: peak memory", measure([*ours, *PIPE]).peak_mb, "MB", at_most=250)
    report("sched pipe: lost events", lost(trace), "")


def build(scratch: Path) -> None:
    write_makefile(scratch)
    trace = scratch / "general.twl"
    make: Command = ["make", "-B", f"-j{max(2, os.cpu_count() or 1)}", "-C", scratch / "sources"]
    ours: Command = [TRACEWELL, "record", "--preset", "general", "-o", trace, "--", *make]
    rounds = [(measure(make), measure(ours), lost(trace)) for _ in range(ROUNDS)]
    added = statistics.median(100 * (recorded.cpu_s / alone.cpu_s - 1) for alone, recorded, _ in rounds)
    report("build: CPU time added by --preset general", added, "%", at_most=6)
    report("build: lost events", sum(row[2] for row in rounds), "", at_most=0)
    report("build: peak memory, of the recorder or a compiler", max(row[1].peak_mb for row in rounds), "MB")


def run(scratch: Path) -> None:
    switches(scratch)
    build(scratch)
